"""How large a stack copy would have been enough: the distance to the top of the thread's stack."""

from collections.abc import Iterable
from itertools import islice

from reperf.live.stack_copies import StackCopy, stack_around
from reperf.record.options import MAX_STACK_SIZE

_MEASURED_IN_A_ROUND = 4
_REMEMBERED_THREADS = 1024
_MARGIN = 1.25  # the deepest stack may not be among those that we see
_GRAIN = 4096


class StackSizes:
    def __init__(self) -> None:
        self._stacks: dict[int, range] = {}  # by thread
        self._deepest = 0

    def measure(self, too_small: Iterable[StackCopy]) -> None:
        for tid, pointer, _ in islice(too_small, _MEASURED_IN_A_ROUND):
            if pointer not in self._stacks.get(tid, ()):
                if len(self._stacks) >= _REMEMBERED_THREADS:
                    self._stacks.clear()
                self._stacks[tid] = stack_around(pointer, tid)
            self._deepest = max(self._deepest, self._stacks[tid].stop - pointer)

    def enough(self) -> int | None:
        """None if no copy is that large, or if the threads ended before we looked."""
        if not 0 < self._deepest <= MAX_STACK_SIZE:
            return None
        size = int(self._deepest * _MARGIN)
        return min(size + -size % _GRAIN, MAX_STACK_SIZE)
