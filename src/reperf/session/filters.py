"""Which samples to keep."""

import re
import shlex
from contextlib import suppress

from reperf.base.types import ALL_BITS
from reperf.errors import ReperfError, UsageError
from reperf.machine.threads import Thread
from reperf.objects.identity import ObjectRef
from reperf.perfdata.constants import AttrFlag
from reperf.perfdata.reader import Recording
from reperf.perfdata.run_features import sample_times
from reperf.profile.function_names import NamePatterns
from reperf.tuples import NamedTuple

_SECONDS = re.compile(r"(\d{1,10})(?:\.(\d{0,9}))?")
_PERCENT = r"(\d+(?:\.\d+)?)%"
_FLAGS = {"pids": "--pid", "tids": "--tid", "cpus": "--cpu", "branch_dso": "--branch-dso"}


class Filters(NamedTuple):
    """An empty field keeps everything. `dsos` and `symbols` judge the sampled address."""

    comms: frozenset[str] = frozenset()
    pids: frozenset[int] = frozenset()
    tids: frozenset[int] = frozenset()
    cpus: frozenset[int] = frozenset()
    time: str = ""  # as perf's --time takes it
    dsos: frozenset[str] = frozenset()
    symbols: frozenset[str] = frozenset()
    branch_dso: str = ""  # keeps the branches that start and end in this object
    # Regular expressions for the functions on a stack.
    focus: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()

    def __str__(self) -> str:
        """As the flags that ask for them."""
        words = []
        for field, value in self._asdict().items():
            flag = _FLAGS.get(field, f"--{field}")
            if isinstance(value, tuple):
                words += [f"{flag} {shlex.quote(pattern)}" for pattern in value]
            elif value:
                text = value if isinstance(value, str) else ",".join(map(str, sorted(value)))
                words.append(f"{flag} {text}")
        return " ".join(words)

    @property
    def judges_stacks(self) -> bool:
        return bool(self.focus or self.ignore or self.hide)

    def stack_patterns(self) -> tuple[NamePatterns, NamePatterns, NamePatterns]:
        return (
            NamePatterns("--focus", self.focus),
            NamePatterns("--ignore", self.ignore),
            NamePatterns("--hide", self.hide),
        )

    def sole_values(self) -> dict[str, str]:
        """By sort key, the value of each list that has just one."""
        lists = {"comm": self.comms}
        if not self.hide:  # which can move a sample to another function
            lists |= {"dso": self.dsos, "symbol": self.symbols}
        return {key: min(values) for key, values in lists.items() if len(values) == 1}

    def keeps_thread(self, thread: Thread) -> bool:
        return (
            (not self.comms or thread.comm in self.comms)
            and (not self.pids or thread.pid in self.pids)
            and (not self.tids or thread.tid in self.tids)
        )

    def keeps_cpu(self, cpu: int) -> bool:
        """For a record that is no sample. It is kept if it does not tell its CPU."""
        return not self.cpus or cpu < 0 or cpu in self.cpus

    def keeps_object(self, ref: ObjectRef) -> bool:
        return not self.dsos or ref.name in self.dsos or ref.path in self.dsos


def time_ranges(text: str, recording: Recording) -> list[tuple[int, int]]:
    """The first and last nanosecond of each range: "START,STOP ...", "10%-20%,..." or "10%/2"."""
    if "%" in text:
        return _shares_of_time(list(map(_percentages, text.split(","))), recording)
    ranges = []
    # A space may follow the comma, unless what comes next is a range of its own.
    for part in re.sub(r",\s+(?=[^,\s]+(?:\s|$))", ",", text).split():
        start, _, stop = part.partition(",")
        ranges.append((_nanoseconds(start or "0"), _nanoseconds(stop or "0") or ALL_BITS))
        if ranges[-1][0] > ranges[-1][1]:
            raise UsageError(f"--time {part}: it ends before it starts")
    return ranges


def disjoint(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Joins those that meet, so that no part of a wait is in two. No range stands for all time."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges or [(0, ALL_BITS)]):
        if joined and start <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def _nanoseconds(text: str) -> int:
    match = _SECONDS.fullmatch(text)
    if not match:
        raise UsageError(f"--time: '{text}' is not a time in seconds, such as 1234.567")
    return int(match[1]) * 10**9 + int((match[2] or "").ljust(9, "0"))


def _percentages(text: str) -> tuple[float, float]:
    if match := re.fullmatch(rf"{_PERCENT}-{_PERCENT}", text.strip()):
        low, high = float(match[1]), float(match[2])
    elif match := re.fullmatch(rf"{_PERCENT}(?:/([1-9]\d*))?", text.strip()):
        high = float(match[1]) * int(match[2] or 1)
        low = high - float(match[1])
    if not match or not low <= high <= 100:
        raise UsageError(f"--time: '{text}' is not a share such as 10%/2 or 10%-20%")
    return low, high


def _shares_of_time(
    shares: list[tuple[float, float]], recording: Recording
) -> list[tuple[int, int]]:
    first, last = sample_times(recording)
    end = last
    if _may_have_waits(recording) and not recording.is_live:
        # The header knows only when waits began. One that never ends outlasts every switch.
        with recording.reopened() as again, suppress(ReperfError):  # replay reports the damage
            for _ in again.windows():
                again.queue.discard_ready()
        again.arena.release()
        first = min(first or ALL_BITS, again.queue.first_switch)
        last, end = max(last, again.queue.last_switch), ALL_BITS
    if last <= first:
        raise UsageError(f"--time: {recording.name} does not state its first and last times")

    def moment(percent: float) -> int:
        return first + round((last - first) * percent / 100)

    # Neighbouring shares must not both hold the moment between them.
    return [(moment(low), max(moment(high) - 1, 0) if high < 100 else end) for low, high in shares]


def _may_have_waits(recording: Recording) -> bool:
    attrs = [event.attr for event in recording.events]
    has_switches = any(AttrFlag.CONTEXT_SWITCH in attr.flags for attr in attrs)
    return has_switches and any(attr.sample_period == 1 for attr in attrs)
