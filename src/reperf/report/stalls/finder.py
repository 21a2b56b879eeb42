"""Groups the long waits, ranks the groups, and explains the longest wait of each."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from reperf.perfdata.fields.waits import WaitKind
from reperf.profile.model import Profile
from reperf.profile.sinks.sample_log import SampleLog
from reperf.profile.sinks.wait_log import WaitLog
from reperf.report.stalls.model import Activity, Stall, Task, Wait, Waker
from reperf.report.stalls.reasons import KERNEL_WORK, Rank
from reperf.report.stalls.stacks import Stacks
from reperf.report.stalls.timelines import Spent
from reperf.text import printable
from reperf.tuples import NamedTuple

USUAL_LENGTH = 20_000_000  # nanoseconds

_LONGEST_CHAIN = 256
_MOST_ACTIVITIES = 3
_LEAST_SHARE = 0.05  # of a wait, for an activity to be worth naming


class _Span(NamedTuple):
    """A long wait, or the part of one that lies in a chosen range of time."""

    first: int  # its first and last tries
    last: int
    start: int
    woken: int
    end: int
    kind: WaitKind  # of the longer of its two parts


class Group(NamedTuple):
    rank: Rank
    spans: list[_Span]  # the longest first


def _length(piece: tuple[int, int, int, int]) -> int:
    _, _, start, end = piece
    return end - start


class StallFinder:
    def __init__(self, profile: Profile, log: SampleLog, waits: WaitLog) -> None:
        self._profile, self._log, self._waits = profile, log, waits
        self._stacks = Stacks(profile, log, waits)
        self._timelines = self._stacks.timelines

    def groups(
        self, least: int, keeps: Callable[[int], bool], ranges: Sequence[tuple[int, int]]
    ) -> list[Group]:
        """Ranked, of the waits that last so long within a range and whose sample it `keeps`."""
        groups: dict[Hashable, Group] = {}
        for span in sorted(self._spans(least, keeps, ranges), key=lambda s: s.start - s.end):
            likeness, rank = self._judge(span)
            groups.setdefault(likeness, Group(rank, [])).spans.append(span)
        return sorted(groups.values(), key=self._order)

    def explain(self, group: Group) -> Stall:
        longest = group.spans[0]
        along_chain = self._along_chain(longest)
        return Stall(
            tuple(map(self._wait, group.spans)),
            longest.kind.label,
            self._stacks.reason(longest.first, longest.kind).text,
            group.rank is Rank.IDLE,
            not self._timelines.is_unfinished(longest.last),
            self._stacks.frames(self._waits.samples[longest.first]),
            tuple(self._wakers(longest)),
            self._activity(along_chain, along_chain.ranked()[0]) if along_chain else None,
            tuple(self._rivals(longest)) if longest.kind is WaitKind.CPU else (),
        )

    def _order(self, group: Group) -> tuple[Rank, bool]:
        """A machine has dozens of idle kernel threads, which would hide the programs'."""
        longest = group.spans[0]
        return group.rank, self._stacks.reason(longest.first, longest.kind) is KERNEL_WORK

    def _spans(
        self, least: int, keeps: Callable[[int], bool], ranges: Sequence[tuple[int, int]]
    ) -> Iterator[_Span]:
        waits = self._waits
        for first in self._timelines.long_waits(least):
            last = self._timelines.last_tries[first]
            tries = (n for n in range(first, last + 1) if self._timelines.last_tries[n] == last)
            if not any(keeps(waits.samples[wait]) for wait in tries):
                continue
            for low, high in ranges:
                start, end = max(waits.starts[first], low), min(waits.ends[last], high)
                if end - start >= max(least, 1):
                    woken = min(max(waits.wake_times[last], start), end)
                    kind = waits.kinds[last] if woken - start >= end - woken else WaitKind.CPU
                    yield _Span(first, last, start, woken, end, WaitKind(kind))

    def _judge(self, span: _Span) -> tuple[Hashable, Rank]:
        """What like waits share, and how they rank."""
        timelines, waits = self._timelines, self._waits
        reason = self._stacks.reason(span.first, span.kind)
        comm = self._profile.threads[waits.threads[span.first]].comm
        if span.kind is WaitKind.CPU:  # where it was stopped is mere chance
            return (comm, reason), Rank.STALL
        has_waker = timelines.waker_task(span.last) >= 0
        rank, cause = reason.ranks[has_waker], None
        if spent := self._along_chain(span):
            activity = spent.ranked()[0]
            cause = spent.activities.keys[activity]
            if spent.activities.owners[activity] != WaitKind.SLEEP:
                rank = reason.ranks[-1]
        place = self._stacks.place(waits.samples[span.first])
        if rank is Rank.IDLE:
            return (comm, reason, place), rank
        if cause is not None:  # one cause often holds up several paths to one call
            return (comm, reason, place, cause, rank), rank
        waker = timelines.calls_of(waits.wakers[span.last]) if has_waker else None
        calls = timelines.calls_of_wait(span.first)
        return (comm, reason, calls, waker, timelines.is_unfinished(span.last)), rank

    def _along_chain(self, span: _Span) -> Spent | None:
        """None unless an activity is worth naming, and outweighs the time that is not known."""
        if span.kind is WaitKind.CPU:
            return None
        spent = self._timelines.along_chain(span.last, span.start, span.woken)
        length, most = span.woken - span.start, max(spent.times, default=0)
        return spent if most > max(length - sum(spent.times), _LEAST_SHARE * length) else None

    def _wakers(self, span: _Span) -> Iterator[Waker]:
        timelines, waits = self._timelines, self._waits
        wait, start, end = span.last, span.start, span.woken
        for _ in range(_LONGEST_CHAIN):
            if (sample := waits.wakers[wait]) < 0 or span.kind is WaitKind.CPU:
                return
            time, frames = waits.wake_times[wait], self._stacks.frames(sample)
            if not self._stacks.is_thread(wait):
                yield Waker(None, time, tuple(frame for frame in frames if frame.kernel), ())
                return
            task = timelines.waker_task(wait)
            spent = timelines.spent(task, start, end) if task >= 0 else Spent()
            ranked = spent.ranked()[:_MOST_ACTIVITIES]
            notable = (n for n in ranked if spent.times[n] >= _LEAST_SHARE * (end - start))
            meanwhile = tuple(self._activity(spent, activity) for activity in notable)
            yield Waker(self._task(self._log.threads[sample]), time, frames, meanwhile)
            if not ranked or spent.activities.owners[ranked[0]] != WaitKind.SLEEP:
                return
            pieces = spent.pieces_of(ranked[0])
            wait = timelines.last_tries[max(pieces, key=_length)[1]]
            tries = [piece for piece in pieces if timelines.last_tries[piece[1]] == wait]
            start, end = tries[0][2], tries[-1][3]
            if timelines.waker_task(wait) < 0 or waits.wake_times[wait] >= time:
                return

    def _rivals(self, span: _Span) -> Iterator[Activity]:
        tasks = self._stacks.running_tasks(span.woken, span.end)
        for task in tasks[:_MOST_ACTIVITIES]:
            spent = self._timelines.spent(task, span.woken, span.end)
            if (activity := spent.activities.find(WaitKind.NONE, 0)) >= 0:
                yield self._activity(spent, activity)

    def _activity(self, spent: Spent, activity: int) -> Activity:
        kind, pieces = WaitKind(spent.activities.owners[activity]), spent.pieces_of(activity)
        times = Counter[int]()
        for task, _, start, end in pieces:
            times[task] += end - start
        ((most, longest_time),) = times.most_common(1)
        threads = sum(time >= _LEAST_SHARE * longest_time for time in times.values())
        if kind is WaitKind.NONE:
            frames = self._stacks.while_running((task, a, b) for task, _, a, b in pieces)
        else:
            longest = max(pieces, key=_length)
            frames = self._stacks.frames(self._waits.samples[longest[1]])
        _, wait, start, end = max((piece for piece in pieces if piece[0] == most), key=_length)
        thread = (
            self._waits.threads[wait] if wait >= 0 else self._stacks.thread_during(most, start, end)
        )
        return Activity(self._task(thread), kind.label, spent.times[activity], frames, threads)

    def _wait(self, span: _Span) -> Wait:
        waits = self._waits
        is_clipped = (span.start, span.end) != (waits.starts[span.first], waits.ends[span.last])
        is_open = waits.began_unseen(span.first) or self._timelines.is_unfinished(span.last)
        thread, duration = self._task(waits.threads[span.first]), span.end - span.start
        return Wait(
            thread, span.start, duration, span.end - span.woken, not (is_clipped or is_open)
        )

    def _task(self, number: int) -> Task:
        thread = self._profile.threads[number]
        return Task(thread.pid, thread.tid, printable(thread.comm))
