"""The named tuples that the Python API returns."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from reperf.perfdata.fields.branch_flags import MISPREDICTED, PREDICTED, cycles_of
from reperf.profile.frame_details import Frame
from reperf.profile.sinks.sample_log import SampleLog


class Event(NamedTuple):
    """What was counted. `period` is the sum of the samples' periods, in `unit`."""

    name: str
    unit: str  # "nanoseconds" or "count"
    samples: int
    period: int


class Function(NamedTuple):
    """`self` is the period of the samples that fell in it; `total` adds all that it called."""

    name: str
    dso: str
    self: int
    total: int


class Call(NamedTuple):
    """A caller or callee, with the period of the samples whose stacks have that call."""

    name: str
    dso: str
    period: int


class Branch(NamedTuple):
    """A branch that was taken. What the hardware did not tell is None."""

    source: Frame
    target: Frame
    source_address: int
    target_address: int
    mispredicted: bool | None
    cycles: int | None
    counters: int  # as recorded by `-j counter`: a few bits for each counter


class Sample(NamedTuple):
    """One sample, with its stack from the sampled function outwards."""

    time: int  # nanoseconds on the recording's clock; 0 if times were not recorded
    pid: int
    tid: int
    comm: str
    cpu: int | None
    event: str
    period: int
    ip: int
    frames: tuple[Frame, ...]
    cut: str | None  # why the stack ends before its root, if unwinding found that it does
    branches: tuple[Branch, ...]  # the newest first
    fields: Mapping[str, int | bool | str | bytes | list[int]]  # a tracepoint's


def branch_of(log: SampleLog, branch: int, frames_of: Callable[[int], list[Frame]]) -> Branch:
    flags = log.branch_flags[branch]
    return Branch(
        frames_of(log.source_frames[branch])[-1],
        frames_of(log.target_frames[branch])[-1],
        log.sources[branch],
        log.targets[branch],
        bool(flags & MISPREDICTED) if flags & (MISPREDICTED | PREDICTED) else None,
        cycles_of(flags) or None,
        log.branch_counters[branch],
    )
