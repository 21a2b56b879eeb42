"""The threads that help the one that uses them. With one thread in all, there are none."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Thread, current_thread

from reperf.base.jobs import Job, JobQueue
from reperf.parallel import thread_count

_CLOSING_SECONDS = 1


class Pool:
    def __init__(self) -> None:
        self._queue = JobQueue()
        self._helpers: list[Thread] = []
        self.threads = thread_count()

    def start(self, job: Job, is_urgent: bool = False) -> None:
        """The caller must `finish` or `cancel` it."""
        self._queue.add(job, is_urgent)
        if len(self._helpers) < self.threads - 1:
            self._helpers.append(Thread(target=self._queue.serve, name="worker", daemon=True))
            with suppress(RuntimeError):  # at a limit on threads, the caller does the work
                self._helpers[-1].start()

    def finish(self, job: Job) -> None:
        self._queue.finish(job)

    def cancel(self, job: Job) -> None:
        self._queue.cancel(job)

    @contextmanager
    def running(self, jobs: Sequence[Job]) -> Iterator[None]:
        """They start at once, and are finished when the block ends."""
        try:
            for job in reversed(jobs):
                self.start(job, is_urgent=True)
            yield
            for job in reversed(jobs):  # other threads take them from the first on
                self.finish(job)
        except BaseException:
            for job in jobs:
                self.cancel(job)
            raise

    def close(self) -> None:
        """Waits for its threads, since the caller may fork next, but not for a download."""
        self._queue.close()
        for helper in self._helpers:
            if helper.is_alive() and helper is not current_thread():
                helper.join(_CLOSING_SECONDS)

    def __del__(self) -> None:
        self._queue.close()
