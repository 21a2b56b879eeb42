"""The times in which records were lost."""

import gc

import pytest
from support.trace_builder import LOCKS, SYSCALLS, TraceBuilder

from reperf.perfdata.constants import RecordType, SampleType
from reperf.perfdata.reader import Recording
from reperf.perfdata.stream.gaps import Gap
from reperf.session.gaps_ahead import follow_gaps

SECOND = 10**9


def test_gaps_that_nobody_follows_are_not_kept(tmp_path):
    data = TraceBuilder(*SYSCALLS)
    for _ in range(100):
        data.call(7, 0).lost(1).round()
    with Recording.open(str(data.write(tmp_path / "perf.data"))) as recording:
        before = sum(isinstance(each, Gap) for each in gc.get_objects())
        for _ in recording.windows():
            recording.queue.discard_ready()
        assert sum(isinstance(each, Gap) for each in gc.get_objects()) <= before


def index_of_rings(data, *rings):
    entries = [data.words(100 + event, ring, ring, 0) for event, ring in enumerate(rings)]
    return data.tool_record(RecordType.ID_INDEX, data.words(len(rings)) + b"".join(entries))


def rounds(data, *seconds):
    """A round for each, with enough records for the reader to release it before the end."""
    for second in seconds:
        data.trace(data.names[-1], 8, 0, 0, time=second * SECOND, cpu=1)
        data.records += data.records[-1:] * 9000
        data.round()
    return data


def total(data, count):
    return data.record(RecordType.LOST_SAMPLES, data.words(count), time=0)


def doubted(data, path, **layout):
    """In whole seconds, and without the moments of the LOST records."""
    with Recording.open(str(data.write(path / "perf.data", **layout))) as recording:
        heap = follow_gaps(recording)
        for _ in recording.windows():
            recording.queue.discard_ready()
    return sorted((gap.start // SECOND, gap.end // SECOND) for gap in heap if not gap.is_told)


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("is_told", [False, True])
def test_loss_of_a_ring_that_falls_quiet_is_known_beforehand(tmp_path, is_told, pipe):
    """The first two events share a ring, and the LOST record names the one that had been silent."""
    data = index_of_rings(TraceBuilder(*LOCKS, SYSCALLS[1]), 0, 0, 1)
    data.trace(LOCKS[1], 7, 1, 0, time=2 * SECOND)
    rounds(data, *range(3, 13))
    if is_told:
        data.lost(5, time=20 * SECOND)
    assert doubted(total(data, 5), tmp_path, pipe=pipe) == [(2, 4)]


def test_without_ids_a_ring_is_known_by_its_cpu(tmp_path):
    data = TraceBuilder(SYSCALLS[1])
    name, attr, size = data.events[0]
    fields = attr.sample_type & ~(SampleType.ID | SampleType.IDENTIFIER)
    data.events[0] = name, attr._replace(sample_type=fields), size
    rounds(data.leave(7, 0, time=2 * SECOND), 3, 4, 5).lost(5, time=20 * SECOND)
    assert doubted(total(data, 5), tmp_path) == [(2, 4)]


def test_file_that_lost_nothing_is_read_once(tmp_path, monkeypatch):
    monkeypatch.delattr(Recording, "reopened")
    assert doubted(TraceBuilder(*SYSCALLS).call(7, 0).round(), tmp_path) == []
