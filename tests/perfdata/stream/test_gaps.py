"""The times in which records were lost."""

import gc

from support.trace_builder import SYSCALLS, TraceBuilder

from reperf.perfdata.reader import Recording
from reperf.perfdata.stream.gaps import Gap


def test_gaps_that_nobody_follows_are_not_kept(tmp_path):
    data = TraceBuilder(*SYSCALLS)
    for _ in range(100):
        data.call(7, 0).lost(1).round()
    with Recording.open(str(data.write(tmp_path / "perf.data"))) as recording:
        before = sum(isinstance(each, Gap) for each in gc.get_objects())
        for _ in recording.windows():
            recording.queue.discard_ready()
        assert sum(isinstance(each, Gap) for each in gc.get_objects()) <= before
