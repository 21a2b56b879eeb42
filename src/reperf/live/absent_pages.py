"""Lets later stack copies pass the pages that a thread has never touched.

The kernel's copy ends at such a page. Reading it maps the shared page of zeros, which takes no
memory. The thread's first write there faults, as it would have anyway.
"""

import os
import time
from collections.abc import Iterable
from itertools import islice

from reperf.live.stack_copies import StackCopy, stack_around
from reperf.record.options import MAX_STACK_SIZE

_LOOKED_AT_IN_A_ROUND = 256
_REST = 100  # times as long as the work, since a process may have very many mappings
_MOST_SAVED = 1.0  # seconds of that rest
_REMEMBERED = 4096


class AbsentPages:
    def __init__(self) -> None:
        self._tried: set[tuple[int, int]] = set()  # a thread and a page
        self._refusing: set[int] = set()  # the kernel may log each refusal
        self._rested_at = 0.0

    def map_in(self, cut_short: Iterable[StackCopy]) -> None:
        if len(self._tried) > _REMEMBERED:
            self._tried.clear()
            self._refusing.clear()
        copies = islice(cut_short, _LOOKED_AT_IN_A_ROUND)
        pointers = {(tid, pointer + size): pointer for tid, pointer, size in copies}
        now = time.monotonic()
        self._rested_at = max(self._rested_at, now - _MOST_SAVED)
        for (tid, page), pointer in pointers.items():
            if self._rested_at > now:
                break
            if (tid, page) not in self._tried and tid not in self._refusing:
                self._tried.add((tid, page))
                began_at = time.thread_time()
                self._read(tid, page, stack_around(pointer, tid, only_private=True))
                self._rested_at += _REST * (time.thread_time() - began_at)

    def _read(self, tid: int, page: int, stack: range) -> None:
        """It keeps to the stack's own mapping, since reading another may have effects."""
        if page not in stack:
            return
        try:
            with open(f"/proc/{tid}/mem", "rb", buffering=0) as memory:
                os.pread(memory.fileno(), min(stack.stop - page, MAX_STACK_SIZE), page)
        except OSError:
            self._refusing.add(tid)
