"""The times in which a ring lost records.

A loss begins after the ring's last record, and is over once the recorder has emptied the ring. Its
LOST record comes only with the ring's next one, which may be much later.
"""

from heapq import heappush

LOST_DELAY = 100_000  # nanoseconds by which a LOST record may be stamped after that next one


class Gaps:
    def __init__(self) -> None:
        self.heap: list[tuple[int, int, int]] = []  # the start, the end and the CPU of each
        self._untold: list[int] = []

    def add(self, last: int, newest_at_round: int, time: int, cpu: int) -> None:
        """For a LOST record. `last` is the time of the ring's last record, or 0 if that is past."""
        heappush(self.heap, (max(time - LOST_DELAY, 0), time, cpu))
        if 0 < last < time:  # a ring that was full in the last round was emptied in it
            heappush(
                self.heap, (last, time if last > newest_at_round else newest_at_round + 1, cpu)
            )

    def add_untold(self, last: int) -> None:
        """For a ring that our recorder has found full, and that has been quiet since."""
        self._untold.append(last)

    def end_round(self, newest: int) -> None:
        while self._untold:
            heappush(self.heap, (self._untold.pop(), newest + 1, -1))
