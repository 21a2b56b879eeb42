"""The threads that help the one that uses them. With one thread in all, there are none."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Thread, current_thread

from reperf.base.jobs import Job, JobQueue
from reperf.parallel import start_helper, thread_count

_CLOSING_SECONDS = 1
# Priorities. A sequence comes first, since no other thread can help it to catch up.
USUAL, URGENT, IN_SEQUENCE = range(3)


def nothing_to_do() -> bool:
    return False


class Pool:
    def __init__(self) -> None:
        self._queue = JobQueue()
        self._helpers: list[Thread | None] = []
        self.threads = thread_count()
        # A little of the work that needs the GIL, which is best done while the other threads are
        # busy. It says whether it found any.
        self.meanwhile: Callable[[], bool] = nothing_to_do

    def start(self, job: Job, priority: int = USUAL, after: Job | None = None) -> None:
        """The caller must `finish` or `cancel` it, and cancel it before the one it is `after`."""
        self._queue.add(job, priority, after)
        if len(self._helpers) < self.threads - 1:
            serve = partial(self._queue.serve, len(self._helpers) + 1)
            self._helpers.append(start_helper(serve, "worker"))

    def finish(self, job: Job) -> None:
        while self._helpers and not self._queue.is_done(job) and self.meanwhile():
            pass
        self._queue.finish(job)

    def cancel(self, job: Job) -> None:
        self._queue.cancel(job)

    def settle(self) -> None:
        """Returns once no job is running or waiting."""
        self._queue.settle()

    @contextmanager
    def running(self, jobs: Sequence[Job]) -> Iterator[None]:
        """They start at once, and are finished when the block ends."""
        try:
            for job in jobs:
                self.start(job, URGENT)
            yield
            for job in reversed(jobs):  # other threads take them from the first on
                self._queue.finish(job)
        except BaseException:
            for job in jobs:
                self.cancel(job)
            raise

    def close(self) -> None:
        """Waits for its threads, since the caller may fork next, but not for a download."""
        self._queue.close()
        for helper in self._helpers:
            if helper and helper is not current_thread():
                helper.join(_CLOSING_SECONDS)

    def __del__(self) -> None:
        self._queue.close()
