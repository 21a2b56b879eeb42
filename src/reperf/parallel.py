"""How many threads to work with, and Python work that another does meanwhile."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import RLock, Thread
from typing import Generic, TypeVar

from reperf.errors import ReperfError, UsageError

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


def thread_count() -> int:
    """One for each core that this process may use, unless REPERF_THREADS says otherwise."""
    chosen = os.environ.get("REPERF_THREADS")
    if not chosen:
        return len(os.sched_getaffinity(0))
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 1024:
        raise UsageError(f"REPERF_THREADS={chosen}: not a number from 1 to 1024")
    return int(chosen)


def start_helper(work: Callable[[], object], name: str) -> Thread | None:
    """None at a limit on threads. The caller then does the work itself, when it is needed."""
    thread = Thread(target=work, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def run_ahead(items: Iterator[T], most: int) -> Generator[T, None, None]:
    """While one item is in use, another thread makes up to `most + 1` later ones."""
    if thread_count() == 1:
        yield from items
        return
    ready: SimpleQueue[tuple[T] | Exception | None] = SimpleQueue()
    turns: SimpleQueue[None] = SimpleQueue()
    is_wanted = True

    def make() -> None:
        try:
            for item in items:
                ready.put((item,))
                turns.get()
                if not is_wanted:
                    break
            ready.put(None)
        except Exception as error:  # the reader raises it
            ready.put(error)

    for _ in range(most):
        turns.put(None)
    thread = start_helper(make, "ahead")
    if thread is None:
        yield from items
        return
    try:
        while outcome := ready.get():
            if isinstance(outcome, Exception):
                raise outcome
            turns.put(None)
            yield outcome[0]
    finally:
        is_wanted = False
        turns.put(None)
        thread.join()


class Once(Generic[T_co]):
    """A value that is worked out on first use, by whichever thread comes first."""

    def __init__(self, make: Callable[[], T_co]) -> None:
        self._make = make
        self._lock = RLock()
        self._made: list[T_co] = []

    @property
    def is_made(self) -> bool:
        return bool(self._made)

    def __call__(self) -> T_co:
        if not self._made:
            with self._lock:
                if not self._made:
                    self._made.append(self._make())
        return self._made[0]


class EarlyWork:
    """Works values out on threads that nothing waits for. Whoever needs one meets its failure."""

    def __init__(self) -> None:
        self._values: deque[Callable[[], object]] = deque()
        self._threads: list[Thread] = []

    def add(self, values: Sequence[Callable[[], object]]) -> None:
        self._values += values
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        is_wanted = values and len(self._threads) < thread_count() - 1
        if is_wanted and (thread := start_helper(self._work, "early")):
            self._threads.append(thread)
        if not self._threads:  # nothing would ever take them out
            self._values.clear()

    def _work(self) -> None:
        while True:
            try:
                value = self._values.popleft()
            except IndexError:
                return
            with suppress(ReperfError, OSError, MemoryError):
                value()
