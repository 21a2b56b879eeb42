"""Calls a script's handlers: `process_event`, one for each tracepoint, and those of records."""

import inspect
import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from reperf.errors import UsageError
from reperf.perfdata.constants import Misc, RecordType, SampleType
from reperf.perfdata.records import Record
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.session.session import Session
from reperf.tracepoints.event_format import EventFormat
from reperf.tracepoints.print_format.text_helpers import value_tables
from reperf.tracing.syscalls.abis import abis_of
from reperf.views.handlers.loading import loaded_script
from reperf.views.handlers.modules import core, trace_context, util
from reperf.views.handlers.sample_dicts import SampleDicts
from reperf.views.handlers.tables import HOST, NAMING_RECORDS, Tables
from reperf.views.handlers.tracepoint_fields import TracepointFields
from reperf.views.script.sample_text import ScriptOptions

COMMON_FIELDS = ("cpu", "s", "ns", "pid", "comm", "callchain")
_COMMON_KEYS = [f"common_{name}" for name in COMMON_FIELDS]
_RECORD_HANDLERS: dict[int, str] = {
    RecordType.SWITCH: "context_switch",
    RecordType.SWITCH_CPU_WIDE: "context_switch",
    RecordType.THROTTLE: "throttle",
    RecordType.UNTHROTTLE: "unthrottle",
}


def handler_name(layout: EventFormat) -> str:
    return f"{layout.system}__{layout.name}"


def run_script(
    session: Session, options: ScriptOptions, path: str, arguments: Sequence[str]
) -> None:
    sample = trace_context.perf_script_context = SampleDicts(session, options)
    util.syscall_names = abis_of(session.machine.host.arch)[0].calls
    with loaded_script(path, arguments) as script:
        calls = _Calls(script, sample)
        calls.call("trace_begin")
        if calls.tables:
            calls.tables.begin()
        session.run(calls)
        calls.call("trace_end")


class _Calls(Sink):
    def __init__(self, script: dict[str, Any], sample: SampleDicts) -> None:
        events = sample.session.events
        kinds = {kind for kind, name in _RECORD_HANDLERS.items() if name in script}
        self.tables: Tables | None = None
        if script.get("perf_db_export_mode"):
            self.tables = Tables(sample, self.call, bool(script.get("perf_db_export_callchains")))
            kinds |= {*NAMING_RECORDS, RecordType.SWITCH, RecordType.SWITCH_CPU_WIDE}
        super().__init__(
            Needs(
                stacks=sample.options.chains,
                branches=any(event.has_branches for event in events),
                branch_details=True,
                data_frames=any(SampleType.ADDR in event.attr.sample_type for event in events),
                data_offsets=True,
                side_records=frozenset(kinds),
                records=True,
                symbols=True,
                inlines=True,
                lines=True,
                names_early=True,
                raw_chains=True,
            )
        )
        self._script = script
        self._sample = sample
        self._arity = cache(_arity)
        self._by_event: dict[int, Callable[[], None]] = {}
        for event, layout in sample.formats.items():
            fields = TracepointFields(event, layout)
            self._by_event[event] = partial(self._call_for_tracepoint, handler_name(layout), fields)
            _define_names(layout)

    def add(self, batch: SampleBatch) -> None:
        self._sample.batch = batch
        first = 0
        for following, record in batch.side_records:
            self._call_for_samples(first, following)
            self._call_for_record(record)
            first = following
        self._call_for_samples(first, len(batch))

    def call(self, name: str, *arguments: object) -> None:
        """A handler may take fewer than all arguments, as one written for an older perf does."""
        if not callable(handler := self._script.get(name)):
            return
        least, most = self._arity(handler)
        if least > len(arguments):
            raise UsageError(f"{name}() wants {least} arguments, but there are {len(arguments)}")
        handler(*arguments[:most])

    def _call_for_samples(self, first: int, end: int) -> None:
        sample = self._sample
        for index in range(first, end):
            sample.move_to(index)
            if sample.event in self._by_event:
                self._by_event[sample.event]()
            elif self.tables:
                self.tables.add_sample()
            elif "process_event" in self._script:
                self.call("process_event", sample.whole(sample.callchain()))

    def _call_for_tracepoint(self, event_name: str, fields: TracepointFields) -> None:
        name = event_name if event_name in self._script else "trace_unhandled"
        if not callable(handler := self._script.get(name)):
            return
        sample, batch, index = self._sample, self._sample.batch, self._sample.index
        comm, callchain = sample.session.threads[batch.threads[index]].comm, sample.callchain()
        seconds, nanoseconds = divmod(sample.time, 10**9)
        common = batch.cpus[index], seconds, nanoseconds, fields.pid(batch, index), comm, callchain
        values = [*common, *fields.values(batch, index)]
        arguments: list[object] = [event_name, sample]
        if name == event_name:
            arguments += values
        else:
            arguments.append(dict(zip(_COMMON_KEYS + fields.names, values, strict=True)))
        if self._arity(handler)[1] == len(arguments) + 1:
            arguments.append(sample.whole(callchain))
        self.call(name, *arguments)

    def _call_for_record(self, record: Record) -> None:
        if self.tables and record.type in NAMING_RECORDS:
            self.tables.follow(record)
            return
        _, pid, tid, time, cpu = record.sample_id
        if not self._sample.session.options.filters.keeps_cpu(cpu):
            return
        name, order = _RECORD_HANDLERS[record.type], self._sample.session.recording.order
        data = record.data.ljust(32, b"\0")
        if name != "context_switch":
            self.call(name, *struct.unpack_from(order + "QQQ", data, 8), cpu, pid, tid)
            return
        is_wide = record.type == RecordType.SWITCH_CPU_WIDE
        other = struct.unpack_from(order + "ii", data, 8) if is_wide else (-1, -1)
        is_out = bool(record.misc & Misc.SWITCH_OUT)
        was_preempted = is_out and bool(record.misc & Misc.SWITCH_OUT_PREEMPT)
        if self.tables:
            self.tables.add_switch(record, other, is_out | was_preempted << 1)
        else:
            self.call(name, time, cpu, pid, tid, *other, HOST, is_out, was_preempted, 0, -1)


def _arity(handler: Callable[..., object]) -> tuple[int, int | None]:
    """The least and the most arguments that it takes."""
    parameters = inspect.signature(handler).parameters.values()
    places = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    takes_any = any(each.kind is each.VAR_POSITIONAL for each in parameters)
    least = sum(each.default is each.empty for each in places)
    return least, None if takes_any else len(places)


def _define_names(layout: EventFormat) -> None:
    event = handler_name(layout)
    for table in value_tables(layout):
        define = core.define_symbolic_value if table.separator is None else core.define_flag_value
        if table.separator is not None:
            core.define_flag_field(event, table.field, table.separator)
        for value, name in table.names:
            define(event, table.field, value, name)
