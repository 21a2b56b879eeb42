"""`perf_db_export_mode`: samples as the rows of tables, each row before any that refers to it."""

from collections import defaultdict
from collections.abc import Callable, Hashable

from reperf.base.bits import sign_extend
from reperf.base.types import ALL_BITS
from reperf.machine.naming import shown_path
from reperf.perfdata.constants import Misc, RecordType
from reperf.perfdata.records import Comm, Record, Task
from reperf.tuples import NamedTuple
from reperf.views.handlers.sample_dicts import SampleDicts

HOST = -1  # perf's number for the machine that is no guest
NAMING_RECORDS = frozenset({RecordType.COMM, RecordType.FORK})
_UNKNOWN_BINDING = -1


class _Name(NamedTuple):
    text: str
    time: int = 0
    is_of_exec: bool = False


class Tables:
    def __init__(self, sample: SampleDicts, call: Callable[..., None], with_paths: bool) -> None:
        """`call` takes the name of a handler, and its arguments."""
        self._sample, self._session = sample, sample.session
        self._call, self._with_paths = call, with_paths
        self._ids: defaultdict[str, dict[Hashable, int]] = defaultdict(dict)
        self._counts: defaultdict[str, int] = defaultdict(int)
        # By thread id. The time of its fork tells a thread from an earlier one with that id.
        self._forks: dict[int, int] = {}
        self._names: dict[int, _Name] = {0: _Name("swapper")}
        self._programs: dict[int, _Name] = {}  # the name that it had from its last exec

    def begin(self) -> None:
        self._call("branch_type_table", 0, "no branch")  # the others are of hardware traces

    def follow(self, record: Record) -> None:
        """Takes in one of `NAMING_RECORDS`."""
        body = record.body
        if isinstance(body, Comm):
            is_exec = bool(record.misc & Misc.COMM_EXEC)
            name = self._names[body.tid] = _Name(body.name, record.sample_id.time, is_exec)
            if is_exec:
                self._programs[body.tid] = name
        elif isinstance(body, Task):
            self._forks[body.tid] = body.time
            self._programs.pop(body.tid, None)
            self._names.pop(body.tid, None)
            if parent := self._names.get(body.parent_tid):
                self._names[body.tid] = _Name(parent.text, body.time)

    def add_sample(self) -> None:
        sample, batch, index = self._sample, self._sample.batch, self._sample.index
        fields = sample.fields_recorded()
        event = self._row("evsel", sample.event, self._session.events[sample.event].name)
        thread, program = self._thread(fields["pid"], fields["tid"])
        place = self._place(batch.leaves[index])
        has_data_place = "addr_correlates_sym" in fields
        data_place = self._place(batch.data_frames[index]) if has_data_place else (0, 0, 0)
        self._add(
            "sample",
            *(event, self._machine(), thread, program, *place),
            *(fields["ip"], fields["time"], fields["cpu"], *data_place, fields["addr"]),
            *(fields["period"], fields["weight"], fields["transaction"], fields["datasrc"]),
            *(0, 0, self._call_path(), 0, 0, 0),  # the zeros are for hardware traces
            *(fields["id"], fields["stream_id"], fields["ins_lat"]),
        )

    def add_switch(self, record: Record, other: tuple[int, int], flags: int) -> None:
        """`other` is the process and thread on the other side. Bit 0 of `flags` is set for out."""
        _, pid, tid, time, cpu = record.sample_id
        sides = [self._thread(pid, tid), self._thread(*other) if other[0] >= 0 else (0, 0)]
        if max(pid, other[0]) > 0:
            leaving, coming = sides if flags & 1 else reversed(sides)
            self._add("context_switch", self._machine(), time, cpu, *leaving, *coming, flags)

    def _add(self, table: str, *columns: object) -> int:
        """A database's integers are signed."""
        self._counts[table] += 1
        signed = (
            sign_extend(each & ALL_BITS, 64) if isinstance(each, int) else each for each in columns
        )
        self._call(f"{table}_table", self._counts[table], *signed)
        return self._counts[table]

    def _row(self, table: str, key: Hashable, *columns: object) -> int:
        ids = self._ids[table]
        if key not in ids:
            ids[key] = self._add(table, *columns)
        return ids[key]

    def _machine(self) -> int:
        return self._row("machine", HOST, HOST, "")

    def _thread(self, pid: int, tid: int) -> tuple[int, int]:
        """Its row, and that of the name of the program that its process runs."""
        key = pid, self._forks.get(pid), pid, self._forks.get(pid)
        # A process is the row of its first thread, which therefore refers to itself.
        process = self._row("thread", key, self._machine(), self._counts["thread"] + 1, pid, pid)
        key = pid, self._forks.get(pid), tid, self._forks.get(tid)
        thread = self._row("thread", key, self._machine(), process, pid, tid)
        program = self._comm(process, self._programs.get(pid) or self._name(pid))
        self._row("comm_thread", (program, thread), program, thread)
        self._comm(thread, self._name(tid))
        return thread, program

    def _name(self, tid: int) -> _Name:
        return self._names.get(tid) or _Name(f":{tid}")

    def _comm(self, thread: int, name: _Name) -> int:
        return self._row("comm", (thread, name), name.text, thread, name.time, name.is_of_exec)

    def _place(self, frame: int) -> tuple[int, int, int]:
        """The rows of its object and symbol, and its offset into that."""
        symbol = self._session.names.symbol(frame)
        if not symbol.object:
            return 0, 0, 0
        ref = self._session.objects[symbol.object]
        names = ref.name, shown_path(ref), str(ref.build_id or "")
        dso = self._row("dso", symbol.object, self._machine(), *names)
        offset = self._session.frames.offset_of(frame)
        start, size = (symbol.offset, symbol.size) if symbol.name else (offset, 0)
        columns = dso, start, start + size, _UNKNOWN_BINDING, symbol.name or "unknown"
        return dso, self._row("symbol", columns, *columns), offset - start

    def _call_path(self) -> int:
        """A path ends in a symbol, or in an address where there is none."""
        sample, batch = self._sample, self._sample.batch
        if not (self._with_paths and self._session.events[sample.event].has_callchains):
            return 0
        path = self._row("call_path", None, 0, 0, 0)
        entries = range(batch.stack_starts[sample.index], batch.stack_starts[sample.index + 1])
        for entry in reversed(entries):
            frame = batch.frames[entry]
            is_named = self._session.names.symbol(frame).name
            step = (self._place(frame)[1], 0) if is_named else (0, batch.addresses[entry])
            path = self._row("call_path", (path, *step), path, *step)
        return path
