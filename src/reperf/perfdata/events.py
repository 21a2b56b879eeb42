"""The events of a recording, and what to call one that the recording does not name."""

import re

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, BranchSampleType, EventType, SampleType
from reperf.tuples import NamedTuple

HARDWARE_NAMES = (
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
)
SOFTWARE_NAMES = (
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
    "dummy",
    "bpf-output",
    "cgroup-switches",
)
CACHE_NAMES = ("L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node")
_CACHE_OPERATIONS = (("load", "loads"), ("store", "stores"), ("prefetch", "prefetches"))

# An event of this name is weighted by the time that its thread then spent waiting.
OFF_CPU_NAME = "offcpu-time"
WAKE_UP_NAME = "offcpu-wakeup"  # the tracepoint that `record --off-cpu` adds, to name wakers
WALL_CLOCK_NAME = "wall-clock"  # CPU time and waiting time together

# A raw code, as in cpu_core/event=0x3c/, may mean something else on another kind of core.
_NAMED_ON_PMU = r"[\w.-]+/(?!r[0-9a-fx]+[,/])([\w.:-]+)(?:,([^/]*))?/:?(\w*)"


class Event(NamedTuple):
    name: str
    attr: EventAttr
    ids: tuple[int, ...] = ()
    leader: int | None = None  # the index of its group's first event, if it is in a group
    group_name: str = ""
    parts: tuple[int, ...] = ()  # the events that it is the sum of, such as for wall-clock time

    @property
    def has_stack_copies(self) -> bool:
        both = SampleType.REGS_USER | SampleType.STACK_USER
        return both in self.attr.sample_type and self.attr.sample_stack_user > 0

    @property
    def has_branch_call_stacks(self) -> bool:
        return (
            SampleType.BRANCH_STACK in self.attr.sample_type
            and BranchSampleType.CALL_STACK in self.attr.branch_sample_type
        )

    @property
    def has_callchains(self) -> bool:
        return (
            SampleType.CALLCHAIN in self.attr.sample_type
            or self.has_stack_copies
            or self.has_branch_call_stacks
        )

    @property
    def has_branches(self) -> bool:
        """Whether its samples list the last branches taken, as against a stack of calls."""
        return SampleType.BRANCH_STACK in self.attr.sample_type and not self.has_branch_call_stacks

    @property
    def is_tracepoint(self) -> bool:
        return self.attr.type == EventType.TRACEPOINT

    @property
    def counts_faults(self) -> bool:
        faults = ("page-faults", "minor-faults", "major-faults")
        return self.attr.type == EventType.SOFTWARE and _base_name(self.attr) in faults

    @property
    def is_dummy(self) -> bool:
        """Whether it is there only to carry mappings and thread names."""
        return self.attr.type == EventType.SOFTWARE and _base_name(self.attr) == "dummy"

    @property
    def is_clock(self) -> bool:
        """Whether its periods are nanoseconds."""
        clocks = ("cpu-clock", "task-clock")
        is_software_clock = self.attr.type == EventType.SOFTWARE and _base_name(self.attr) in clocks
        return is_software_clock or self.name == OFF_CPU_NAME


def default_name(attr: EventAttr) -> str:
    modifiers = _modifiers(attr)
    return f"{_base_name(attr)}:{modifiers}" if modifiers else _base_name(attr)


def name_without_pmu(name: str) -> str:
    """What -e would call the event on all kinds of core; empty if the name has no PMU."""
    parts = re.fullmatch(_NAMED_ON_PMU, name) if "/" in name else None
    if parts is None:
        return ""
    event, terms, modifiers = parts.groups()
    if terms:
        return f"{event}/{terms}/{modifiers}"
    return f"{event}:{modifiers}" if modifiers else event


def _base_name(attr: EventAttr) -> str:
    config = attr.config & 0xFFFF_FFFF  # on a hybrid CPU the upper half names the PMU
    match attr.type:
        case EventType.HARDWARE:
            return HARDWARE_NAMES[config] if config < len(HARDWARE_NAMES) else "unknown-hardware"
        case EventType.SOFTWARE:
            return SOFTWARE_NAMES[config] if config < len(SOFTWARE_NAMES) else "unknown-software"
        case EventType.TRACEPOINT:
            return "unknown tracepoint"
        case EventType.RAW:
            return f"raw {attr.config:#x}"
        case EventType.BREAKPOINT:
            access = "".join(letter for bit, letter in enumerate("rwx") if attr.bp_type >> bit & 1)
            return f"mem:{attr.config1:#x}:{access}"
        case EventType.HW_CACHE if (
            config & 0xFF < len(CACHE_NAMES) and config >> 8 & 0xFF < 3 and config >> 16 < 2
        ):
            singular, plural = _CACHE_OPERATIONS[config >> 8 & 0xFF]
            return (
                f"{CACHE_NAMES[config & 0xFF]}-{f'{singular}-misses' if config >> 16 else plural}"
            )
    return f"unknown attr type: {attr.type}"


def _modifiers(attr: EventAttr) -> str:
    levels = {"k": AttrFlag.EXCLUDE_KERNEL, "u": AttrFlag.EXCLUDE_USER, "h": AttrFlag.EXCLUDE_HV}
    counted = "".join(letter for letter, flag in levels.items() if flag not in attr.flags)
    modifiers = ("" if len(counted) == len(levels) else counted) + "p" * attr.precise_ip
    if attr.flags & (AttrFlag.EXCLUDE_HOST | AttrFlag.EXCLUDE_GUEST):
        modifiers += "G" if AttrFlag.EXCLUDE_HOST in attr.flags else "H"
    return modifiers
