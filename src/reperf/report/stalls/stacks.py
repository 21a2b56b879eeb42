"""The stacks that explain a stall: those of waits and wake-ups, and where a thread ran."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import chain

from reperf.base.lists import IntList
from reperf.perfdata.constants import AttrFlag
from reperf.perfdata.events import OFF_CPU_NAME
from reperf.perfdata.fields.waits import WaitKind
from reperf.profile.frame_details import Frame, frame_details
from reperf.profile.model import Profile
from reperf.profile.sinks.sample_log import SampleLog
from reperf.profile.sinks.wait_log import IN_INTERRUPT, WaitLog
from reperf.report.stalls.reasons import (
    LOCK,
    Rank,
    Reason,
    may_kill,
    place_of,
    reason_for,
    sends_signal,
    sends_to_itself,
)
from reperf.report.stalls.timelines import Timelines
from reperf.unwind.outcome import FrameFlag


class Stacks:
    def __init__(self, profile: Profile, log: SampleLog, waits: WaitLog) -> None:
        self._profile, self._log, self._waits = profile, log, waits
        details = cache(partial(frame_details, profile))
        self._frames = cache(
            lambda stack: tuple(chain.from_iterable(map(details, profile.stacks.frames_of(stack))))
        )
        self._reason = cache(lambda kind, stack: reason_for(WaitKind(kind), self._frames(stack)))
        self._place = cache(lambda stack: place_of(self._frames(stack)))
        self._sends_to_itself = cache(lambda stack: sends_to_itself(self._frames(stack)))
        kernel = int(FrameFlag.KERNEL)
        in_kernel = IntList(profile.frames.flags_of(n) & kernel for n in range(len(profile.names)))
        signals = cache(lambda stack: sends_signal(self._frames(stack)))
        self.timelines = Timelines(
            profile,
            log,
            waits,
            in_kernel,
            self._is_lock,
            self.is_thread,
            signals,
            self._may_be_killed,
        )

    def frames(self, sample: int) -> tuple[Frame, ...]:
        return self._frames(self._log.stacks[sample])

    def place(self, sample: int) -> tuple[str, ...]:
        return self._place(self._log.stacks[sample])

    def reason(self, wait: int, kind: int) -> Reason:
        return self._reason(kind, self._log.stacks[self._waits.samples[wait]])

    def is_thread(self, wait: int) -> bool:
        """Whether its waker is the thread that was sampled, and not an interrupt of that thread."""
        flags = self._waits.waker_flags[wait]
        stack = self._log.stacks[self._waits.wakers[wait]]
        return not flags or (not flags & IN_INTERRUPT and self._sends_to_itself(stack))

    def thread_during(self, task: int, start: int, end: int) -> int:
        """The task under the name that it had in the middle of a time in which it ran."""
        samples, times = self._samples[task], self._log.times
        index = bisect_left(samples, (start + end) // 2, key=times.__getitem__)
        if index and (index == len(samples) or times[samples[index]] > end):
            index -= 1
        return self._log.threads[samples[index]]

    def running_tasks(self, start: int, end: int) -> list[int]:
        """Those that were sampled in this time, the most often first."""
        counts = Counter(
            {task: len(self._between(samples, start, end)) for task, samples in self._runs.items()}
        )
        return [task for task, count in counts.most_common() if count]

    def while_running(self, stretches: Iterable[tuple[int, int, int]]) -> tuple[Frame, ...]:
        """The calls that half the samples share, in these times of these tasks.

        If there are none, as with stacks that are cut, it is the commonest stack.
        """
        calls, examples = Counter[int](), {}
        for task, start, end in stretches:
            for sample in self._between(self._runs.get(task, IntList()), start, end):
                node = self.timelines.calls_of(sample)
                calls[node] += 1
                examples[node] = sample
        if not calls:
            return ()
        table, totals = self.timelines.calls, Counter[int]()
        for node, count in calls.most_common():
            example = examples[node]
            while node:
                totals[node] += count
                examples.setdefault(node, example)
                node = table.caller(node)
        shared = (node for node, total in totals.items() if 2 * total > calls.total())
        deepest = max(shared, default=calls.most_common(1)[0][0])  # callees have higher numbers
        return self.frames(examples[deepest])[-len(table.frames_of(deepest)) :]

    def _is_lock(self, wait: int) -> bool:
        return self.reason(wait, self._waits.kinds[wait]) is LOCK

    def _may_be_killed(self, wait: int) -> bool:
        """A signal is the usual end of an idle sleep, such as one for a child."""
        waker, reason = self._waits.wakers[wait], self.reason(wait, self._waits.kinds[wait])
        return waker >= 0 and reason.ranks[-1] is not Rank.IDLE and may_kill(self.frames(waker))

    def _between(self, samples: IntList, start: int, end: int) -> Sequence[int]:
        def time_of(index: int) -> int:
            return self._log.times[samples[index]]

        indexes = range(len(samples))
        first = bisect_left(indexes, start, key=time_of)
        return [samples[n] for n in range(first, bisect_right(indexes, end, key=time_of))]

    @cached_property
    def _samples(self) -> dict[int, IntList]:
        every_event = range(len(self._profile.events))
        return self._log.by_task(self._profile, self._log.of_events(every_event))

    @cached_property
    def _runs(self) -> dict[int, IntList]:
        """For each task, the samples of the first event that comes steadily while threads run."""
        steady = [
            index
            for index, event in enumerate(self._profile.events)
            if event.name != OFF_CPU_NAME and (event.is_clock or AttrFlag.FREQ in event.attr.flags)
        ]
        return self._log.by_task(self._profile, self._log.of_events(steady[:1]))
