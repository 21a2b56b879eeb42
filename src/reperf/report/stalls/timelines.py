"""The waits of each thread in time order, and what a stretch of a thread's time went on."""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.perfdata.fields.waits import WaitKind
from reperf.profile.model import Profile

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.sorting import sorted_order
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.profile.projection import Projection
    from reperf.profile.sinks.sample_log import SampleLog
    from reperf.profile.sinks.wait_log import WaitLog
    from reperf.profile.stacks import StackTable

RUNNING, SLEEP, CPU = int(WaitKind.NONE), int(WaitKind.SLEEP), int(WaitKind.CPU)
LONGEST_RETRY = 1_000_000  # nanoseconds that a thread may run between two tries for one lock


class Spent:
    """Time by activity: a WaitKind, and some calls. For a thread that was blocked, those that it
    was in. For any other, those from which it went on to wake the next thread, if that is followed.

    Each piece of an activity's time is of one task, and of one wait unless the task ran.
    """

    def __init__(self) -> None:
        self.activities = Interner()
        self.times = WordList()
        self.piece_activities = IntList()
        self.piece_tasks = IntList()
        self.piece_waits = IntList()
        self.piece_starts = WordList()
        self.piece_ends = WordList()

    def add(self, kind: I32, calls: I32, task: I32, wait: I32, start: U64, end: U64) -> I32:
        if start < end:
            activity: I32 = self.activities.intern(kind, calls)
            self.times.resize(self.activities.keys.count, 0)
            self.times.items[activity] += end - start
            self.piece_activities.append(activity)
            self.piece_tasks.append(task)
            self.piece_waits.append(wait)
            self.piece_starts.append(start)
            self.piece_ends.append(end)
        return 0

    def ranked(self) -> list[int]:
        """The activities, the longest first."""
        return sorted(range(len(self.times)), key=self.times.__getitem__, reverse=True)

    def pieces_of(self, activity: I32) -> list[tuple[int, int, int, int]]:
        """The task, wait, start and end of each."""
        piece: I64
        found = []
        for piece in range(self.piece_activities.count):
            if self.piece_activities.items[piece] == activity:
                span = self.piece_starts.items[piece], self.piece_ends.items[piece]
                found.append((self.piece_tasks.items[piece], self.piece_waits.items[piece], *span))
        return found


class Timelines:
    """A timeout or a signal may end a try for a lock. The waker of the last try is the wait's."""

    def __init__(
        self,
        profile: Profile,
        log: SampleLog,
        waits: WaitLog,
        kernel_frames: IntList,
        is_lock: Callable[[int], bool],
        is_thread: Callable[[int], bool],
        sends_signal: Callable[[int], bool],
        may_be_killed: Callable[[int], bool],
    ) -> None:
        """`is_lock` takes a wait, and so does `is_thread`, which holds if no interrupt ended it.

        `sends_signal` takes a waker's stack, and `may_be_killed` a wait.
        """
        self.log = log
        self.waits = waits
        self.is_thread = is_thread
        self.sends_signal = sends_signal
        self.thread_tasks = IntList([thread.task for thread in profile.threads])
        self.calls = StackTable()
        self.project(profile, kernel_frames)
        self.sort_waits(len(profile.task_names))
        self.find_first_times(len(profile.task_names))
        self.find_parents(profile)
        self.last_tries = IntList(range(waits.samples.count))
        self.killed: set[int] = set()  # the waits that ended only with their threads
        if waits.wake_up_event >= 0 and not profile.quality.in_pid_namespace:
            self.find_killed(may_be_killed)
            self.join_tries(is_lock)

    def project(self, profile: Profile, kernel_frames: IntList) -> None:
        names = profile.names
        starts: IntList = names.level_starts
        functions: IntList = names.level_functions
        user_starts: IntList = IntList([0])
        user_functions: IntList = IntList()
        frame: I64
        level: I64
        for frame in range(starts.count - 1):
            if not kernel_frames.items[frame]:
                for level in range(starts.items[frame], starts.items[frame + 1]):
                    user_functions.append(functions.items[level])
            user_starts.append(user_functions.count)
        self.user_part = Projection(profile.stacks, user_starts, user_functions, self.calls)
        self.whole = Projection(profile.stacks, starts, functions, self.calls)

    def sort_waits(self, task_count: I64) -> I32:
        """Task `t` then has the waits `order[firsts[t]:firsts[t + 1]]`."""
        tasks: WordList = WordList()
        self.firsts = IntList([0] * (task_count + 1))
        index: I64
        for index in range(self.waits.samples.count):
            tasks.append(self.task_of(self.waits.samples.items[index]))
            self.firsts.items[tasks.items[index] + 1] += 1
        for index in range(task_count):
            self.firsts.items[index + 1] += self.firsts.items[index]
        self.order = sorted_order(tasks)
        return 0

    def find_first_times(self, task_count: I64) -> I32:
        """Of a thread that only woke another, nothing is known: the recording did not watch it."""
        self.first_times = WordList([ALL_BITS] * task_count)
        sample: I64
        for sample in range(self.log.events.count):
            time: U64 = self.log.times.items[sample]
            if self.log.events.items[sample] == self.waits.waiting_event:
                time -= self.log.periods.items[sample]
            if self.log.events.items[sample] != self.waits.wake_up_event:
                task: I32 = self.task_of(sample)
                self.first_times.items[task] = min(self.first_times.items[task], time)
        return 0

    def find_parents(self, profile: Profile) -> None:
        self.parents = IntList([-1] * len(profile.task_names))
        self.births = WordList([0] * len(profile.task_names))
        tasks: dict[int, int] = {}  # the latest to have each id
        for number, thread in enumerate(profile.threads):
            parent_tid, time = self.waits.forks.get(number, (0, 0))
            if time and tasks.get(parent_tid, thread.task) < thread.task:  # so there is no cycle
                self.parents[thread.task], self.births[thread.task] = tasks[parent_tid], time
            tasks[thread.tid] = thread.task

    def find_killed(self, may_be_killed: Callable[[int], bool]) -> None:
        """A signal woke the thread from its last sleep, and it exited at once."""
        waits: WaitLog = self.waits
        rank: I64
        thread: I32
        for thread, time in waits.exits.items():
            task: I32 = self.thread_tasks.items[thread]
            for rank in range(self.firsts.items[task + 1] - 1, self.firsts.items[task] - 1, -1):
                wait: I32 = self.order.items[rank]
                if waits.kinds.items[wait] != CPU:
                    if time <= waits.ends.items[wait] + LONGEST_RETRY and may_be_killed(wait):
                        self.killed.add(wait)
                    break
                time -= waits.ends.items[wait] - waits.starts.items[wait]

    def is_unfinished(self, wait: int) -> bool:
        return wait in self.killed or self.waits.is_unfinished(wait)

    def join_tries(self, is_lock: Callable[[int], bool]) -> None:
        waits: WaitLog = self.waits
        task: I64
        rank: I64
        for task in range(self.firsts.count - 1):
            following: I32 = -1
            ran_until: U64 = 0  # as if it had not been preempted before `following`
            for rank in range(self.firsts.items[task + 1] - 1, self.firsts.items[task] - 1, -1):
                wait: I32 = self.order.items[rank]
                if waits.kinds.items[wait] == CPU:
                    ran_until -= min(ran_until, waits.ends.items[wait] - waits.starts.items[wait])
                    continue
                if (
                    following >= 0
                    and ran_until <= waits.ends.items[wait] + LONGEST_RETRY
                    and self.calls_of_wait(wait) == self.calls_of_wait(following)
                    and (self.waker_task(wait) < 0 or self.is_signalled(wait))
                    and is_lock(wait)
                ):
                    self.last_tries.items[wait] = self.last_tries.items[following]
                following, ran_until = wait, waits.starts.items[wait]

    def is_signalled(self, wait: I64) -> cython.bint:
        """For a wait that a thread ended."""
        return self.sends_signal(self.log.stacks.items[self.waits.wakers.items[wait]])

    def task_of(self, sample: I64) -> I32:
        return self.thread_tasks.items[self.log.threads.items[sample]]

    def calls_of(self, sample: I64) -> I32:
        """Its stack in `calls`, which holds functions. Only a kernel thread's has the kernel's."""
        stack: I32 = self.log.stacks.items[sample]
        return self.user_part.node_of(stack, 0) or self.whole.node_of(stack, 0)

    def calls_of_wait(self, wait: I64) -> I32:
        return self.calls_of(self.waits.samples.items[wait])

    def waker_task(self, wait: I64) -> I32:
        """The thread that ended this sleep, or -1. Whoever ends a disk wait is but a messenger."""
        if self.waits.wakers.items[wait] < 0 or self.waits.kinds.items[wait] != SLEEP:
            return -1
        if wait in self.killed:
            return -1
        if self.waits.waker_flags.items[wait] and not self.is_thread(wait):
            return -1
        return self.task_of(self.waits.wakers.items[wait])

    def is_known(self, task: I32, since: U64) -> cython.bint:
        """Whether the recording watched it, or its parent can stand for it at that time."""
        return task >= 0 and (
            self.first_times.items[task] != ALL_BITS or self.births.items[task] > since
        )

    def long_waits(self, least: U64) -> IntList:
        """The first try of each that lasts so long, with all its tries."""
        found: IntList = IntList()
        is_begun: IntList = IntList([0] * self.order.count)  # by last try
        wait: I64
        for wait in range(self.order.count):
            last: I32 = self.last_tries.items[wait]
            length: U64 = self.waits.ends.items[last] - self.waits.starts.items[wait]
            if length >= least and not is_begun.items[last]:
                found.append(wait)
            is_begun.items[last] = True
        return found

    def spent(self, task: I32, start: U64, end: U64) -> Spent:
        found: Spent = Spent()
        self.add_stretch(found, task, start, end, -1)
        return found

    def along_chain(self, wait: I32, start: U64, end: U64) -> Spent:
        """What its waker did in this time, where a sleep counts as what its own waker did.

        The time before a thread was born counts as what its parent did.
        """
        found: Spent = Spent()
        self.stretches = WordList([wait, start, end])
        while self.stretches.count:
            self.stretches.count -= 3
            top: I64 = self.stretches.count
            wait, start = self.stretches.items[top], self.stretches.items[top + 1]
            end = self.stretches.items[top + 2]
            task: I32 = self.waker_task(wait)
            while task >= 0 and start < end:
                self.add_stretch(found, task, start, end, wait)
                end, task = min(end, self.births.items[task]), self.parents.items[task]
        return found

    def add_stretch(self, found: Spent, task: I32, start: U64, end: U64, ended: I32) -> I32:
        """`ended` is the wait that the task went on to end, or -1 to follow no wakers."""
        waits: WaitLog = self.waits
        goal: I32 = self.calls_of(waits.wakers.items[ended]) if ended >= 0 else 0
        # Each step along a chain goes back in time, so the chain ends.
        woke_at: U64 = waits.wake_times.items[ended] if ended >= 0 else 0
        now: U64 = max(start, self.first_times.items[task])
        rank: I64
        for rank in range(self.first_ending_after(task, now), self.firsts.items[task + 1]):
            wait: I32 = self.order.items[rank]
            if waits.starts.items[wait] >= end:
                break
            found.add(RUNNING, goal, task, -1, now, waits.starts.items[wait])
            now = max(now, waits.starts.items[wait])
            woken: U64 = max(now, min(waits.wake_times.items[wait], end))
            last: I32 = self.last_tries.items[wait]
            waker: I32 = self.waker_task(last) if waits.wake_times.items[last] < woke_at else -1
            if now < woken and self.is_known(waker, now):
                self.stretches.append(last)
                self.stretches.append(now)
                self.stretches.append(woken)
            else:
                kind: I32 = waits.kinds.items[wait]
                found.add(kind, self.calls_of_wait(wait), task, wait, now, woken)
            now = max(woken, min(waits.ends.items[wait], end))
            found.add(CPU, goal, task, wait, woken, now)
        return found.add(RUNNING, goal, task, -1, now, end)

    def first_ending_after(self, task: I32, time: U64) -> I64:
        low: I64 = self.firsts.items[task]
        high: I64 = self.firsts.items[task + 1]
        while low < high:
            middle: I64 = (low + high) >> 1
            if self.waits.ends.items[self.order.items[middle]] <= time:
                low = middle + 1
            else:
                high = middle
        return low
