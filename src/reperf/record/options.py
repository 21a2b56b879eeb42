"""What to record, and the notations in which perf's flags say it."""

import mmap
import re
import time
from enum import Flag, auto

from reperf.errors import UsageError
from reperf.kernel.control import ControlOptions
from reperf.kernel.event_names import EventGroup
from reperf.kernel.targets import Target
from reperf.perfdata.constants import AttrFlag, BranchSampleType, SampleType
from reperf.record.flight.options import FlightOptions
from reperf.tuples import NamedTuple

DEFAULT_STACK_SIZE = 8192
MAX_STACK_SIZE = 65528  # a record's size has 16 bits
MAX_RING_SIZE = 1 << 30

_CLOCKS = {
    "realtime": time.CLOCK_REALTIME,
    "real": time.CLOCK_REALTIME,
    "monotonic": time.CLOCK_MONOTONIC,
    "mono": time.CLOCK_MONOTONIC,
    "monotonic_raw": time.CLOCK_MONOTONIC_RAW,
    "raw": time.CLOCK_MONOTONIC_RAW,
    "boottime": time.CLOCK_BOOTTIME,
    "boot": time.CLOCK_BOOTTIME,
    "tai": 11,
}
_BRANCH_LEVELS = BranchSampleType.USER | BranchSampleType.KERNEL | BranchSampleType.HV
_BRANCH_FILTERS = {
    "u": BranchSampleType.USER,
    "k": BranchSampleType.KERNEL,
    "hv": BranchSampleType.HV,
    "any": BranchSampleType.ANY,
    "any_call": BranchSampleType.ANY_CALL,
    "any_ret": BranchSampleType.ANY_RETURN,
    "ind_call": BranchSampleType.IND_CALL,
    "abort_tx": BranchSampleType.ABORT_TX,
    "in_tx": BranchSampleType.IN_TX,
    "no_tx": BranchSampleType.NO_TX,
    "cond": BranchSampleType.COND,
    "ind_jmp": BranchSampleType.IND_JUMP,
    "call": BranchSampleType.CALL,
    "no_flags": BranchSampleType.NO_FLAGS,
    "no_cycles": BranchSampleType.NO_CYCLES,
    "save_type": BranchSampleType.TYPE_SAVE,
    "stack": BranchSampleType.CALL_STACK,
    "hw_index": BranchSampleType.HW_INDEX,
    "priv": BranchSampleType.PRIV_SAVE,
    "counter": BranchSampleType.COUNTERS,
}


class CallGraph(NamedTuple):
    mode: str = "no"  # or auto, fp, dwarf, lbr
    stack_size: int = 0  # for auto and dwarf
    max_frames: int = 0  # for fp

    @classmethod
    def parse(cls, text: str) -> "CallGraph":
        # Deferring changes when the kernel walks a chain, and not the chain.
        plain = re.sub(r"^(fp\b.*),defer\b", r"\1", text.lower())
        parts = re.fullmatch(r"(fp|dwarf)(?:,([0-9]{1,9}))?|auto|lbr|no", plain)
        if parts is None:
            modes = "auto, fp[,DEPTH], dwarf[,SIZE] or lbr"
            raise UsageError(f"--call-graph takes {modes}, not '{text}'")
        if parts[0] == "auto":
            return cls("auto", stack_size=MAX_STACK_SIZE)
        if parts[1] == "dwarf":
            size = int(parts[2] or DEFAULT_STACK_SIZE)
            if not 0 < size <= MAX_STACK_SIZE:
                raise UsageError(f"a stack copy holds from 8 to {MAX_STACK_SIZE} bytes, not {size}")
            return cls("dwarf", stack_size=size + -size % 8)
        return cls(parts[1] or parts[0], max_frames=min(int(parts[2] or 0), 0xFFFF))


class BuildIdOptions(NamedTuple):
    collect: bool = True
    cache: bool = True
    in_mappings: bool = False  # in every MMAP2 record, not only where a path has several files
    cache_folder: str | None = None


class Synthesized(Flag):
    """What to describe of all that exists when a recording starts."""

    TASK = auto()
    MMAP = auto()
    CGROUP = auto()


class RecordOptions(NamedTuple):
    command: tuple[str, ...] = ()
    target: Target = Target()
    events: tuple[EventGroup, ...] = ()  # none means cycles, or else cpu-clock
    modifiers: str = ""  # for each of those events
    cgroup: str = ""  # for each event that has none of its own
    frequency: int | None = None
    is_frequency_strict: bool = False
    period: int | None = None
    takes_samples: bool = True
    call_graph: CallGraph = CallGraph()
    chain_exclusions: AttrFlag = AttrFlag(0)
    branches: BranchSampleType = BranchSampleType(0)
    traced_branches: int | None = None  # how many to follow
    extra_fields: SampleType = SampleType(0)
    user_registers: int = 0
    interrupt_registers: int = 0
    running_time: bool = False
    clock: int = time.CLOCK_MONOTONIC  # the one by which JITs time their code
    ring_size: int | None = None  # bytes for each CPU; the default shrinks to what we may lock
    priority: int = 0  # our own, for SCHED_FIFO
    control: ControlOptions = ControlOptions()
    inherit: bool | None = None  # by default, all targets but single threads do
    switch_events: bool = False
    thread_counts: bool = False
    namespaces: bool = False
    data_mappings: bool | None = None  # by default, if the events need them
    synthesized: Synthesized = ~Synthesized(0)
    off_cpu: bool = False
    off_cpu_threshold: float = 0  # seconds; with one, only such waits get a stack, from /proc
    jit: bool = False  # switches on the perf support of runtimes
    tries_stacks: bool = False  # with fp and dwarf, follows a few, to say how good they are
    build_ids: BuildIdOptions = BuildIdOptions()
    flight: FlightOptions = FlightOptions()


def parse_branch_filter(text: str) -> BranchSampleType:
    wanted = BranchSampleType(0)
    for word in text.lower().split(","):
        if word not in _BRANCH_FILTERS:
            raise UsageError(f"-j has no filter '{word}'; it takes {', '.join(_BRANCH_FILTERS)}")
        wanted |= _BRANCH_FILTERS[word]
    return wanted if wanted & ~_BRANCH_LEVELS else wanted | BranchSampleType.ANY


def parse_clock(text: str) -> int:
    name = text.lower().removeprefix("clock_")
    for known, number in _CLOCKS.items():
        if name in (known, str(number)):
            return number
    raise UsageError(f"-k has no clock '{text}'; it takes {', '.join(_CLOCKS)}")


def parse_synthesis(text: str) -> Synthesized:
    kinds = {
        "no": Synthesized(0),
        "all": ~Synthesized(0),
        "task": Synthesized.TASK,
        "mmap": Synthesized.TASK | Synthesized.MMAP,
        "cgroup": Synthesized.CGROUP,
    }
    wanted = Synthesized(0)
    for word in text.lower().split(","):
        if word not in kinds:
            raise UsageError(f"--synth has no kind '{word}'; it takes {', '.join(kinds)}")
        wanted |= kinds[word]
    return wanted


def parse_ring_size(text: str) -> int:
    """Pages, or bytes with a suffix; rounded up to a power of two, as the kernel demands."""
    # A second size is that of a hardware trace's buffer.
    parts = re.fullmatch(r"([0-9]{1,12})([BKMG]?)(,[0-9]+[BKMG]?)?", text.upper())
    unit = 1024 ** "BKMG".index(parts[2]) if parts and parts[2] else mmap.PAGESIZE
    size = int(parts[1]) * unit if parts else 0
    if not 0 < size <= MAX_RING_SIZE:
        raise UsageError(f"-m takes a number of pages, or a size such as 8M up to 1G, not '{text}'")
    return max(1 << (size - 1).bit_length(), mmap.PAGESIZE)
