"""The times in which a ring lost records.

A loss begins after the ring's last record, and is over once the recorder has emptied the ring. Its
LOST record comes only with the ring's next one, which may be much later.
"""

from heapq import heappush

from reperf.base.lists import WordList

LOST_DELAY = 100_000  # nanoseconds by which a LOST record may be stamped after that next one


class Gaps:
    def __init__(self) -> None:
        self.heap: list[tuple[int, int, int]] = []  # the start, the end and the CPU of each
        self._told: list[tuple[int, int, int]] = []  # in this round, by the kernel
        self._untold: list[int] = []

    def add(self, last: int, time: int, cpu: int) -> None:
        """For a LOST record. `last` is the time of the ring's last record, or 0 if that is past."""
        heappush(self.heap, (max(time - LOST_DELAY, 0), time, cpu))
        if 0 < last < time:
            self._told.append((last, time, cpu))

    def add_untold(self, last: int) -> None:
        """For a ring that our recorder has found full, and that has been quiet since."""
        self._untold.append(last)

    def end_round(self, times: WordList, before: int, newest: int) -> None:
        """`times` are those of the queue. `before` is the newest of the earlier rounds."""
        # A ring that filled up in an earlier round had been emptied by this one's first record.
        emptied = min(filter(before.__lt__, times.to_array()), default=newest)
        for last, time, cpu in self._told:
            heappush(self.heap, (last, min(emptied, time) if last <= before else time, cpu))
        for last in self._untold:
            heappush(self.heap, (last, newest, -1))
        self._told, self._untold = [], []
