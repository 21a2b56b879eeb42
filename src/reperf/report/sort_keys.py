"""The sort keys. Each is one entry of `SORT_KEYS`: what it needs, tells apart, and shows."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import count
from operator import attrgetter, mul
from typing import Any

from reperf.base.object_lists import mapped
from reperf.base.types import ALL_BITS
from reperf.machine.threads import Thread
from reperf.perfdata.constants import RecordType, SampleType
from reperf.perfdata.fields import data_source
from reperf.perfdata.fields.waits import WaitKind
from reperf.perfdata.records import Cgroup, Record
from reperf.profile.locations import (
    Levels,
    Locations,
    by_address,
    by_file,
    by_function,
    by_line,
    by_object,
    by_symbol,
    file_text,
)
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import WAIT_KIND, Column, Needs, TraceField
from reperf.report.code_cells import ADDRESS_WIDTH, object_cells, symbol_cells
from reperf.report.derived import (
    CPU,
    DATA_ADDRESS,
    LATENCIES,
    PARALLELISM,
    WEIGHT,
    Derived,
    Sampled,
    shown_part,
)
from reperf.report.labels import source_line
from reperf.report.options import RowOptions
from reperf.report.table import Cells, plain_cells
from reperf.text import printable
from reperf.tuples import NamedTuple

_ID_WIDTH = 7
_WEIGHT_WIDTH = 12
_PAGE_SIZE_WIDTH = 22


class RowKeys(NamedTuple):
    """Where each row's samples were. Each sequence has an entry for each row."""

    profile: Profile
    options: RowOptions
    threads: Sequence[int]
    value_sets: Sequence[int]
    locations: Sequence[int]  # indexes into `table`
    table: Locations
    samples: Sequence[int]

    def frames(self) -> list[int]:
        return list(map(self.table.frames.to_array().__getitem__, self.locations))

    def functions(self) -> list[int]:
        return list(map(self.table.functions.to_array().__getitem__, self.locations))

    def function_of(self, row: int) -> Hashable:
        """It has no number of a table in it, so it outlasts a live session's forgetting."""
        function = self.profile.names.functions[self.table.functions[self.locations[row]]]
        ref = self.profile.objects[function.object]
        return ref.path, ref.build_id, function.offset

    def values(self, column: Column) -> list[int | str]:
        return self.profile.values_in(column, self.value_sets)

    def numbers(self, column: Column) -> list[int]:
        return mapped(int, self.values(column))


class SortKey(NamedTuple):
    """It parts threads by a value, samples by a column or a derived value, or code by splits."""

    header: str
    cells: Callable[[RowKeys], Cells]
    thread: Callable[[Thread], Hashable] | None = None
    sample: Callable[[RowOptions], Column] | None = None
    code: Sequence[Callable[[Levels], None]] = ()
    needs: Needs = Needs()  # besides its column
    unrecorded: str = ""  # what a recording without that column lacks, and the remedy
    derived: Derived | None = None

    def sources(self, options: RowOptions) -> Sequence[Column]:
        return (
            [self.sample(options)] if self.sample else self.derived.sources if self.derived else []
        )


def _comm(rows: RowKeys) -> Cells:
    names = {index: printable(rows.profile.threads[index].comm) for index in set(rows.threads)}
    texts = [names[index] for index in rows.threads]
    return Cells(texts, texts, max(map(len, names.values()), default=0))


def _task_key(header: str, identify: Callable[[Thread], tuple[int, int]]) -> SortKey:
    """`identify` gives an id and its task."""

    def cells(rows: RowKeys) -> Cells:
        ids = {index: identify(rows.profile.threads[index]) for index in set(rows.threads)}
        names = {
            index: f"{number:{_ID_WIDTH}}:{printable(rows.profile.task_names[task])}"
            for index, (number, task) in ids.items()
        }
        texts = [names[index] for index in rows.threads]
        return plain_cells(texts, [ids[index] for index in rows.threads])

    return SortKey(f"{header:>{_ID_WIDTH}}:Command", cells, thread=identify)


def _cpu(rows: RowKeys) -> Cells:
    cpus = [-1 if cpu == ALL_BITS else cpu for cpu in rows.numbers(CPU)]
    texts = [f"{cpu:03}" if cpu >= 0 else "-001" for cpu in cpus]
    return Cells(texts, cpus, len(str(max(cpus, default=0))))


def _time_column(options: RowOptions) -> Column:
    return Column(SampleType.TIME, options.time_quantum)


def _time(rows: RowKeys) -> Cells:
    times = rows.numbers(_time_column(rows.options))
    digits = 9 if rows.options.nanoseconds or rows.options.time_quantum % 1000 else 6
    texts = {
        time: f"{time // 10**9}.{time % 10**9 // 10 ** (9 - digits):0{digits}}"
        for time in set(times)
    }
    width = max([16 if digits == 9 else 12, *map(len, texts.values())])
    return Cells(list(map(texts.__getitem__, times)), times, width, ragged=True)


def _weight_key(header: str, is_total: bool) -> SortKey:
    def cells(rows: RowKeys) -> Cells:
        weights = rows.numbers(WEIGHT)
        texts = mapped(str, map(mul, weights, rows.samples) if is_total else weights)
        return Cells(texts, weights, _WEIGHT_WIDTH, is_total=is_total)

    return SortKey(header, cells, sample=lambda _: WEIGHT, unrecorded="weights: record with -W")


_NO_CPUS = "CPU numbers: record with --sample-cpu"
_NO_DATA = "memory accesses: record with `reperf mem record`, or -d"
_DERIVED_NUMBERS = count(1)


def _derived_key(
    header: str,
    source: Column,
    derive: Callable[[Sampled], Sequence[int | str]],
    unrecorded: str = _NO_DATA,
    width: int = 0,
    is_total: bool = False,
    text: Callable[[Any], str] = str,
) -> SortKey:
    """With `is_total`, a row shows its value times its samples."""
    column = Column(SampleType(0), next(_DERIVED_NUMBERS))

    def cells(rows: RowKeys) -> Cells:
        values = rows.values(column)
        shown = map(mul, values, rows.samples) if is_total else values
        plain = plain_cells(mapped(text, shown), values)
        return plain._replace(width=max(plain.width, width), is_total=is_total)

    return SortKey(header, cells, unrecorded=unrecorded, derived=Derived(column, [source], derive))


def _source_key(header: str, part: Callable[[int], str], width: int) -> SortKey:
    source = Column(SampleType.DATA_SRC)
    text = cache(part)
    return _derived_key(
        header, source, lambda rows: mapped(text, rows.numbers(source)), width=width
    )


def _variable_key(header: str, whole_line: bool) -> SortKey:
    return _derived_key(
        header, DATA_ADDRESS, lambda rows: rows.data_texts(whole_line), text=shown_part
    )


def _latency_key(header: str, number: int, is_total: bool) -> SortKey:
    unrecorded = "latencies: record with -W on a CPU that has them"
    return _derived_key(
        header, LATENCIES, lambda rows: rows.latencies(number), unrecorded, is_total=is_total
    )


def _page_size_key(header: str, field: SampleType, width: int) -> SortKey:
    unrecorded = f"page sizes: record with --{str(field.name).lower().replace('_', '-')}"
    size, text = Column(field), cache(data_source.page_size)
    return _derived_key(
        header, size, lambda rows: mapped(text, rows.numbers(size)), unrecorded, width
    )


_PHYSICAL = Column(SampleType.PHYS_ADDR)
_IP = Column(SampleType.IP)


def _address(rows: RowKeys) -> Cells:
    addresses = rows.numbers(_IP)
    return Cells([f"{address:#x}" for address in addresses], addresses, ADDRESS_WIDTH + 2)


def _symbol_size(rows: RowKeys) -> Cells:
    sizes = [rows.profile.names.symbol(frame).size for frame in rows.frames()]
    texts = [f"{size or 'unknown':>11}" for size in sizes]
    return plain_cells(texts, [-size for size in sizes])._replace(function_of=rows.function_of)


def _without_digits(thread: Thread) -> str:
    return re.sub("[0-9]+", "<N>", thread.comm)


def _comm_without_digits(rows: RowKeys) -> Cells:
    texts = [printable(_without_digits(rows.profile.threads[index])) for index in rows.threads]
    return plain_cells(texts, texts)


def _cgroup_path(record: Record) -> tuple[int, str] | None:
    return record.body if isinstance(record.body, Cgroup) else None


_CGROUP = Column(SampleType.CGROUP, naming=_cgroup_path)


def _cgroup(rows: RowKeys) -> Cells:
    paths = rows.values(_CGROUP)
    texts = [
        printable(path) if isinstance(path, str) else "unknown" if path else "N/A" for path in paths
    ]
    return plain_cells(texts, texts)


def _wait(rows: RowKeys) -> Cells:
    texts = [WaitKind.in_misc(misc).label for misc in rows.numbers(WAIT_KIND)]
    return plain_cells(texts, texts)


def _srcline(rows: RowKeys) -> Cells:
    @cache
    def text(location: int) -> str:
        function = rows.profile.names.functions[rows.table.functions[location]]
        line = source_line(rows.profile, rows.table, location, rows.options.full_paths)
        return printable(function.name + line if line.startswith("+") else line)

    def function_without_lines(row: int) -> Hashable:
        return None if rows.table.files[rows.locations[row]] else rows.function_of(row)

    texts = list(map(text, rows.locations))
    return plain_cells(texts, texts)._replace(ragged=True, function_of=function_without_lines)


def _srcfile(rows: RowKeys) -> Cells:
    full = rows.options.full_paths
    names = [printable(file_text(path, full)) for path in rows.profile.names.files]
    texts = [names[rows.table.files[location]] for location in rows.locations]
    return plain_cells(texts, texts)._replace(ragged=True)


def _trace_key(field: TraceField) -> SortKey:
    column = Column(SampleType.RAW, trace=field)

    def cells(rows: RowKeys) -> Cells:
        values = rows.values(column)
        absent = "" if field.name else "N/A"
        texts = [value if isinstance(value, str) else absent for value in values]
        if not field.name:
            return plain_cells(texts, texts)._replace(ragged=True)
        width = max(map(len, texts), default=0)
        texts = [text.rjust(max(width, len(field.name))) for text in texts]
        return Cells(texts, texts, width)

    header = field.name or "Trace output"
    return SortKey(header, cells, sample=lambda _: column, unrecorded="tracepoints")


def sort_key(name: str) -> SortKey | None:
    """A name with a dot is a tracepoint's field."""
    return _trace_key(TraceField.parse(name)) if "." in name else SORT_KEYS.get(name)


# In the order in which abbreviations are tried.
SORT_KEYS = {
    "pid": _task_key("Pid", attrgetter("tid", "task")),
    "comm": SortKey("Command", _comm, thread=attrgetter("comm")),
    "dso": SortKey("Shared Object", object_cells, code=[by_object]),
    "symbol": SortKey("Symbol", symbol_cells, code=[by_function, by_symbol]),
    "cpu": SortKey("CPU", _cpu, sample=lambda _: CPU, unrecorded=_NO_CPUS),
    "srcline": SortKey("Source:Line", _srcline, code=[by_line], needs=Needs(lines=True)),
    "srcfile": SortKey("Source File", _srcfile, code=[by_file], needs=Needs(lines=True)),
    "tgid": _task_key("Tgid", attrgetter("pid", "process_task")),
    "function": SortKey("Symbol", symbol_cells, code=[by_function]),
    "time": SortKey("Time", _time, sample=_time_column, unrecorded="times: record with -T"),
    "weight": _weight_key("Weight", is_total=True),
    "local_weight": _weight_key("Local Weight", is_total=False),
    "symoff": SortKey("Symbol Offset", lambda rows: symbol_cells(rows, True), code=[by_address]),
    "wait": SortKey(
        "Wait", _wait, sample=lambda _: WAIT_KIND, unrecorded="waits: record with --off-cpu"
    ),
    "cgroup": SortKey(
        "Cgroup",
        _cgroup,
        sample=lambda _: _CGROUP,
        needs=Needs(side_records=frozenset({RecordType.CGROUP})),
        unrecorded="cgroups: record with --all-cgroups",
    ),
    "trace": _trace_key(TraceField()),
    "comm_nodigit": SortKey("CommandNoDigit", _comm_without_digits, thread=_without_digits),
    "addr": SortKey("Address", _address, sample=lambda _: _IP, unrecorded="addresses"),
    "symbol_size": SortKey("Symbol size", _symbol_size, code=[by_symbol]),
    "symbol_iaddr": SortKey(
        "Code Symbol", lambda rows: symbol_cells(rows, True), code=[by_address]
    ),
    "parent": _derived_key(
        "Parent symbol",
        Column(SampleType.CALLCHAIN),
        lambda rows: [printable(parent) or "[other]" for parent in rows.parents],
        "call chains: record with -g",
    )._replace(needs=Needs(stacks=True)),
    "socket": _derived_key("Socket", CPU, Sampled.sockets, _NO_CPUS),
    "parallelism": _derived_key(
        "Parallelism",
        PARALLELISM,
        lambda rows: mapped("{:11}".format, rows.parallelisms),
        "times: record with -T",
    ),
    "mem": _source_key("Memory access", data_source.level, 39),
    "snoop": _source_key("Snoop", data_source.snoop, 12),
    "tlb": _source_key("TLB access", data_source.tlb, 22),
    "locked": _source_key("Locked", data_source.locked, 6),
    "blocked": _source_key("Blocked", data_source.blocked, 10),
    "symbol_daddr": _variable_key("Data Symbol", whole_line=False),
    "dso_daddr": _derived_key("Data Object", DATA_ADDRESS, Sampled.data_objects),
    "dcacheline": _variable_key("Data Cacheline", whole_line=True)._replace(
        thread=attrgetter("process_task")
    ),
    "phys_daddr": _derived_key(
        "Data Physical Address",
        _PHYSICAL,
        lambda rows: rows.address_texts(_PHYSICAL),
        "physical addresses: record with --phys-data",
        ADDRESS_WIDTH + 6,
    ),
    "data_page_size": _page_size_key("Data Page Size", SampleType.DATA_PAGE_SIZE, _PAGE_SIZE_WIDTH),
    "code_page_size": _page_size_key("Code Page Size", SampleType.CODE_PAGE_SIZE, 0),
    "ins_lat": _latency_key("INSTR Latency", 2, is_total=True),
    "local_ins_lat": _latency_key("Local INSTR Latency", 2, is_total=False),
    "retire_lat": _latency_key("Retire Latency", 3, is_total=True),
    "local_retire_lat": _latency_key("Local Retire Latency", 3, is_total=False),
    "p_stage_cyc": _latency_key("Retire Latency", 3, is_total=True),
    "local_p_stage_cyc": _latency_key("Local Retire Latency", 3, is_total=False),
}
# Only `report` of samples works out derived values.
RECORDED_KEYS = tuple(name for name, key in SORT_KEYS.items() if not key.derived)
