"""From the options of a recording to the attribute of each event."""

import logging
import os
from collections.abc import Callable

from reperf import COMPILED
from reperf.errors import ReperfError, UsageError
from reperf.kernel.event_names import USER_ONLY, Event, EventGroup, parse_events
from reperf.kernel.generic_events import CPU_CLOCK, DUMMY, TASK_CLOCK
from reperf.kernel.grouping import (
    has_topdown_metrics,
    is_topdown,
    with_load_auxiliaries,
    with_slots_leaders,
)
from reperf.kernel.refusals import HARDWARE_TYPES, kernel_setting
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, BranchSampleType, EventType, ReadFormat, SampleType
from reperf.perfdata.events import OFF_CPU_NAME, WAKE_UP_NAME
from reperf.record.events.sample_fields import (
    with_all_weights,
    with_branches,
    with_call_graph,
    with_registers,
)
from reperf.record.off_cpu.events import CLOCK_FREQUENCY, wait_groups
from reperf.record.options import CallGraph, RecordOptions
from reperf.unwind.arch import architecture, machine_of_uname

log = logging.getLogger(__name__)

DEFAULT_FREQUENCY = 4000
SIDE_BAND_FLAGS = (
    AttrFlag.MMAP | AttrFlag.MMAP2 | AttrFlag.COMM | AttrFlag.COMM_EXEC | AttrFlag.TASK
)

_ALWAYS_SAMPLED = SampleType.IP | SampleType.TID | SampleType.TIME
_SAMPLE_ID = SampleType.TID | SampleType.TIME | SampleType.CPU | SampleType.IDENTIFIER
_READ_TIMES = ReadFormat.TOTAL_TIME_ENABLED | ReadFormat.TOTAL_TIME_RUNNING
_EVERY_OCCURRENCE = (EventType.TRACEPOINT, EventType.BREAKPOINT)


def sampling_groups(options: RecordOptions) -> list[EventGroup]:
    """The events as we would like them, before the kernel has had its say."""
    groups = with_slots_leaders(options.events or parse_events(_default_event(options)))
    if SampleType.DATA_SRC in options.extra_fields:
        groups = [with_load_auxiliaries(group) for group in groups]
    if letters := options.modifiers:
        groups = [
            each_event(group, lambda event: event.with_modifiers(letters)) for group in groups
        ]
    asked = len(groups)
    if options.off_cpu:
        if not (options.events or options.frequency or options.period):
            options = options._replace(frequency=min(CLOCK_FREQUENCY, highest_frequency()))
        groups += wait_groups(options, can_unwind=not _obstacle_to_unwinding(options))
        if options.call_graph == CallGraph():
            options = options._replace(call_graph=CallGraph.parse("auto"))
    if options.cgroup:
        groups = [each_event(group, lambda event: _in_cgroup(event, options)) for group in groups]
    if options.call_graph.mode == "auto" and _has_no_user_frames(options):
        options = options._replace(call_graph=CallGraph("fp"))
    if options.call_graph.mode == "auto" and (obstacle := _obstacle_to_unwinding(options)):
        log.info("%s, so -g records frame pointers; --call-graph dwarf needs none", obstacle)
        options = options._replace(call_graph=CallGraph("fp"))
    if options.frequency:
        options = options._replace(frequency=_allowed_frequency(options.frequency, options))
    if groups[1:] or groups[0].events[1:]:
        options = options._replace(extra_fields=options.extra_fields | SampleType.IDENTIFIER)
    groups = [_configured_group(group, options) for group in groups]
    if options.off_cpu:
        groups[asked] = with_leader_flags(groups[asked], AttrFlag.CONTEXT_SWITCH)
    elif options.switch_events:
        kinds_of_core = {group.cpus: index for index, group in reversed(list(enumerate(groups)))}
        for index in [kinds_of_core[()]] if () in kinds_of_core else kinds_of_core.values():
            groups[index] = with_leader_flags(groups[index], AttrFlag.CONTEXT_SWITCH)
    return groups


def side_band_flags(groups: list[EventGroup], options: RecordOptions) -> AttrFlag:
    """The records about processes and mappings that these events need."""
    # perf's own unwinder finds a binary's base from its data mappings.
    attrs = [event.attr for group in groups for event in group.events]
    data = any(SampleType.ADDR in attr.sample_type or keeps_stack_copies(attr) for attr in attrs)
    wanted = {
        AttrFlag.MMAP_DATA: data if options.data_mappings is None else options.data_mappings,
        AttrFlag.CGROUP: SampleType.CGROUP in options.extra_fields,
        AttrFlag.NAMESPACES: options.namespaces,
    }
    return SIDE_BAND_FLAGS | sum(flag for flag, is_wanted in wanted.items() if is_wanted)


def side_band_attr(first: EventAttr, flags: AttrFlag, options: RecordOptions) -> EventAttr:
    """An event with no samples, whose records pass for those of the `first` event."""
    flags |= USER_ONLY | AttrFlag.DISABLED | AttrFlag.SAMPLE_ID_ALL
    flags |= first.flags & AttrFlag.USE_CLOCKID
    if not options.target.whole_machine:
        flags |= AttrFlag.INHERIT  # a thread that we do not sample may map files for one that we do
    if options.target.is_command:
        flags |= AttrFlag.ENABLE_ON_EXEC
    return DUMMY._replace(
        sample_type=first.sample_type & _SAMPLE_ID, flags=flags, clockid=first.clockid
    )


def is_unwound_live(attr: EventAttr) -> bool:
    """Only such an event asks for both a stack copy and the user's frame pointers."""
    return bool(attr.sample_stack_user) and not keeps_stack_copies(attr)


def keeps_stack_copies(attr: EventAttr) -> bool:
    return bool(attr.sample_stack_user and attr.flags & AttrFlag.EXCLUDE_CALLCHAIN_USER)


def has_frame_pointer_chains(attr: EventAttr) -> bool:
    has_other_stacks = (
        attr.sample_stack_user or attr.branch_sample_type & BranchSampleType.CALL_STACK
    )
    has_user_frames = AttrFlag.EXCLUDE_CALLCHAIN_USER not in attr.flags
    return SampleType.CALLCHAIN in attr.sample_type and has_user_frames and not has_other_stacks


def has_steady_rate(attr: EventAttr) -> bool:
    """A clock or a PMU. The others sample whenever the program does something, however often."""
    if attr.type == EventType.SOFTWARE:
        return attr.config in (CPU_CLOCK.config, TASK_CLOCK.config)
    is_dynamic = attr.type > max(EventType)  # a CPU's own PMU, or else a probe
    return attr.type in HARDWARE_TYPES or bool(is_dynamic and attr.flags & AttrFlag.FREQ)


def highest_frequency() -> int:
    return kernel_setting("perf_event_max_sample_rate") or DEFAULT_FREQUENCY


def default_frequency() -> int:
    return min(DEFAULT_FREQUENCY, highest_frequency())


def _default_event(options: RecordOptions) -> str:
    if options.traced_branches is not None:
        return "cpu-clock:u"
    if options.off_cpu:
        return "cpu-clock"  # waiting adds to time, not to cycles
    # With PEBS or IBS the address is the event's, but the stack is that of a later interrupt.
    return "cycles" if options.call_graph.stack_size else "cycles:P"


def _obstacle_to_unwinding(options: RecordOptions) -> str:
    if not COMPILED:
        return "the minimal build is too slow to unwind while it records"
    if options.traced_branches is not None:
        return "--trace-branches does not unwind while it records"
    if options.user_registers:
        return "unwinding while recording would drop the registers of --user-regs"
    if architecture(machine_of_uname(os.uname().machine)) is None:
        return f"reperf cannot unwind on {os.uname().machine}"
    return ""


def _has_no_user_frames(options: RecordOptions) -> bool:
    return AttrFlag.EXCLUDE_CALLCHAIN_USER in options.chain_exclusions


def _in_cgroup(event: Event, options: RecordOptions) -> Event:
    return event._replace(cgroup=event.cgroup or options.cgroup)


def _allowed_frequency(wanted: int, options: RecordOptions) -> int:
    most = highest_frequency()
    if wanted > most and options.is_frequency_strict:
        raise ReperfError(f"-F {wanted}: kernel.perf_event_max_sample_rate allows only {most} Hz")
    if wanted > most:
        log.warning(
            "sampling at %d Hz, the most that kernel.perf_event_max_sample_rate allows", most
        )
    return min(wanted, most)


def _common_flags(options: RecordOptions) -> AttrFlag:
    flags = AttrFlag.SAMPLE_ID_ALL | AttrFlag.USE_CLOCKID
    target = options.target
    only_threads = target.tids and not target.pids
    inherits = not only_threads if options.inherit is None else options.inherit
    if inherits and not target.whole_machine:
        flags |= AttrFlag.INHERIT
    if options.thread_counts:
        flags |= AttrFlag.INHERIT_STAT
    return flags


def _read_format(attr: EventAttr, options: RecordOptions) -> ReadFormat:
    is_read = SampleType.READ in attr.sample_type
    has_times = options.thread_counts or (options.running_time and is_read)
    return ReadFormat.ID | _READ_TIMES if has_times else ReadFormat.ID


def _configured_group(group: EventGroup, options: RecordOptions) -> EventGroup:
    leader, *others = (_configured(event, options) for event in group.events)
    attrs = [leader.attr._replace(flags=leader.attr.flags | _leader_flags(options))]
    attrs += [event.attr for event in others]
    sampler = _sole_sampler(group)
    if sampler is not None:
        # Each of its samples holds the counts of the others.
        read_format = attrs[sampler].read_format | ReadFormat.GROUP
        fields = attrs[sampler].sample_type
        attrs = [
            (attr if index == sampler else _counting(attr))._replace(
                sample_type=attr.sample_type | fields, read_format=read_format
            )
            for index, attr in enumerate(attrs)
        ]
    events = (event._replace(attr=attr) for event, attr in zip(group.events, attrs, strict=True))
    return group._replace(events=tuple(events))


def _sole_sampler(group: EventGroup) -> int | None:
    """Under :S, the index of the one event that samples: the first that can."""
    is_read = group.events[1:] and SampleType.READ in group.events[0].attr.sample_type
    if not has_topdown_metrics(group):
        return int("mem-loads-aux" in group.events[0].name) if is_read else None
    samplers = [index for index, event in enumerate(group.events) if not is_topdown(event)]
    if not (is_read and samplers):
        raise UsageError(
            "topdown events cannot be sampled; count them with 'reperf stat', or read them in the "
            "samples of another: -e '{cycles,topdown-retiring}:S'"
        )
    return samplers[0]


def _counting(attr: EventAttr) -> EventAttr:
    return attr._replace(sample_period=0, flags=attr.flags & ~AttrFlag.FREQ)


def _leader_flags(options: RecordOptions) -> AttrFlag:
    at_exec = options.target.is_command and not options.control.delay.starts_disabled
    return AttrFlag.DISABLED | AttrFlag.ENABLE_ON_EXEC if at_exec else AttrFlag.DISABLED


def _configured(event: Event, options: RecordOptions) -> Event:
    attr = _with_rate(event.attr, options)
    fields = attr.sample_type | _ALWAYS_SAMPLED | options.extra_fields
    if options.target.whole_machine or options.target.cpus:
        fields |= SampleType.CPU
    if attr.type == EventType.TRACEPOINT:
        fields |= SampleType.RAW | SampleType.CPU
    # With a fixed period, this field makes a software event sample its every occurrence.
    if attr.flags & AttrFlag.FREQ or (
        attr.type == EventType.TRACEPOINT and attr.sample_period == 1
    ):
        fields |= SampleType.PERIOD
    attr = attr._replace(
        sample_type=with_all_weights(fields),
        read_format=_read_format(attr, options),
        flags=attr.flags | _common_flags(options),
        clockid=options.clock,
    )
    if options.branches and event.name not in (OFF_CPU_NAME, WAKE_UP_NAME):
        attr = with_branches(attr, options.branches)
    call_graph = _call_graph_of(event, options.call_graph)
    if call_graph.mode == "auto" and (obstacle := _obstacle_to_unwinding(options)):
        raise UsageError(f"{event.name}: {obstacle}")
    attr = with_registers(with_call_graph(attr, call_graph), options)
    if SampleType.CALLCHAIN in attr.sample_type:
        attr = attr._replace(flags=attr.flags | options.chain_exclusions)
    if not (options.takes_samples or event.attr.sample_period):
        attr = attr._replace(sample_period=0)
    return event._replace(attr=attr)


def _with_rate(attr: EventAttr, options: RecordOptions) -> EventAttr:
    if attr.sample_period:
        return attr
    if options.period or (attr.type in _EVERY_OCCURRENCE and not options.frequency):
        return attr._replace(sample_period=options.period or 1)
    frequency = options.frequency or default_frequency()
    return attr._replace(sample_period=frequency, flags=attr.flags | AttrFlag.FREQ)


def with_leader_flags(group: EventGroup, flags: AttrFlag) -> EventGroup:
    leader, *others = group.events
    attr = leader.attr._replace(flags=leader.attr.flags | flags)
    return group._replace(events=(leader._replace(attr=attr), *others))


def with_lost_counts(group: EventGroup) -> EventGroup:
    def counting(event: Event) -> Event:
        read_format = event.attr.read_format | ReadFormat.LOST
        return event._replace(attr=event.attr._replace(read_format=read_format))

    return each_event(group, counting)


def each_event(group: EventGroup, change: Callable[[Event], Event]) -> EventGroup:
    return group._replace(events=tuple(map(change, group.events)))


def _call_graph_of(event: Event, usual: CallGraph) -> CallGraph:
    call_graph = CallGraph.parse(event.call_graph) if event.call_graph else usual
    if event.stack_size is None:
        return call_graph
    copying = CallGraph.parse(f"dwarf,{event.stack_size}")
    if call_graph.stack_size:
        return call_graph._replace(stack_size=copying.stack_size)
    if event.call_graph or call_graph.mode != "no":
        raise UsageError(f"{event.name}: the call graph {call_graph.mode} takes no stack-size")
    return copying
