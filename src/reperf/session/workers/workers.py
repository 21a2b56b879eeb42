"""One worker for each thread of a pool, made when that thread first needs it."""

from __future__ import annotations

from collections.abc import Callable

import cython

if not cython.compiled:
    from reperf.base.borrowed import borrowed
    from reperf.base.lists import filled_ints
    from reperf.base.types import I32
    from reperf.session.workers.worker import Worker


class Workers:
    def __init__(self, threads: int, new_worker: Callable[[int], Worker]) -> None:
        self.new_worker = new_worker
        self.by_thread: list[Worker | None] = [None] * threads
        self.is_made = filled_ints(threads, False)
        self.of(0)

    def made(self) -> list[Worker]:
        """The first is that of the pool's owner."""
        return [worker for worker in self.by_thread if worker is not None]

    def of(self, thread: I32) -> object:
        """Only that thread may ask. Cast the result, as with `borrowed`."""
        if not self.is_made.items[thread]:
            with cython.gil:
                self.by_thread[thread] = self.new_worker(thread)
                self.is_made.items[thread] = True
        return borrowed(self.by_thread, thread)
