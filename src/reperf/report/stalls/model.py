"""What `stalls` finds. Times are in nanoseconds, and a stack starts with its innermost frame."""

from typing import NamedTuple

from reperf.profile.frame_details import Frame


class Task(NamedTuple):
    """A thread."""

    pid: int
    tid: int
    comm: str


class Wait(NamedTuple):
    """A time that a thread spent off the CPU."""

    thread: Task
    start: int
    duration: int
    runnable: int  # how much of that it could have run, and waited for a CPU
    is_whole: bool  # False if it reaches past the recording, or past the times that were chosen


class Activity(NamedTuple):
    """How a thread spent some of the time of a wait."""

    thread: Task
    state: str  # "running", "sleeping", "disk wait" or "waiting for a CPU"
    duration: int
    frames: tuple[Frame, ...]  # if it ran, the calls that half of its samples share
    threads: int = 1  # how many spent that time in turn; `thread` spent the most


class Waker(NamedTuple):
    """Who ended a wait."""

    thread: Task | None  # None for an interrupt
    time: int
    frames: tuple[Frame, ...]
    meanwhile: tuple[Activity, ...]  # what it did while the other waited, the longest first


class Stall(NamedTuple):
    """Waits that are alike in thread name, stack, waker and cause.

    The other fields describe the longest of them.
    """

    waits: tuple[Wait, ...]  # the longest first
    state: str  # "sleeping", "disk wait" or "waiting for a CPU"
    reason: str  # what it waited for, as its stack tells: "a lock", "a timer", and so on
    idle: bool  # the thread seems to have had nothing to do
    ended: bool  # False if it was still waiting when the recording stopped, or it was killed
    frames: tuple[Frame, ...]
    wakers: tuple[Waker, ...]  # who woke it; who woke that one, if it mostly waited too; and so on
    cause: Activity | None  # what took most of the time along that chain
    rivals: tuple[Activity, ...]  # for a wait for a CPU, the recorded threads that ran most

    @property
    def duration(self) -> int:
        """Of the longest wait."""
        return self.waits[0].duration

    @property
    def total(self) -> int:
        return sum(wait.duration for wait in self.waits)
