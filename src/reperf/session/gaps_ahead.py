"""Finds the gaps of one of perf's recordings beforehand, if its end says that it lost records.

When a quiet ring tells of its loss, the records of that time have long been released. Our own
recorder tells at once.
"""

from contextlib import suppress

from reperf.errors import ReperfError
from reperf.perfdata.reader import Recording
from reperf.perfdata.stream.gaps import Gap


def follow_gaps(recording: Recording) -> list[Gap]:
    """A heap, as that of `Gaps.follow`."""
    if recording.is_ours or not recording.ends_with_lost_totals():
        return recording.queue.gaps.follow()
    with recording.reopened() as again, suppress(ReperfError):  # replay reports the damage
        queue = again.queue
        queue.gaps.keeps_rounds = True
        heap: list[Gap] = queue.gaps.follow()
        for _ in again.windows():
            queue.discard_ready()
        queue.gaps.add_never_told(queue.newest + 1)
        queue.gaps.hand_out(queue.newest)
    again.arena.release()
    return heap
