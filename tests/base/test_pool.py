import os
import threading
from itertools import pairwise

import pytest

from reperf.base.pool import IN_SEQUENCE, URGENT, Pool
from reperf.errors import CorruptInput
from reperf.perfdata.stream.arena import Arena
from reperf.perfdata.stream.chunk_read import ArenaFile, ChunkRead

CONTENTS = bytes(range(256)) * 64


@pytest.fixture(params=["1", "3", "32"], autouse=True)
def threads(request, monkeypatch):
    monkeypatch.setenv("REPERF_THREADS", request.param)
    return int(request.param)


@pytest.fixture
def read(tmp_path):
    """Makes a job that reads a part of CONTENTS into an unused part of an arena."""
    (tmp_path / "file").write_bytes(CONTENTS)
    descriptor = os.open(tmp_path / "file", os.O_RDONLY)
    arena, used = Arena("file", False, Pool()), 0
    file = ArenaFile(descriptor, "file", arena)

    def make(offset, size):
        nonlocal used
        position, used = used, used + size
        return ChunkRead(file, offset, size, position), arena.memory[position:used]

    yield make
    os.close(descriptor)


def test_every_job_is_done_when_the_block_ends(read):
    pool = Pool()
    for size in range(1, 100):
        jobs, rooms = zip(*(read(number * size, size) for number in range(40)), strict=True)
        with pool.running(jobs):
            pass
        assert b"".join(rooms) == CONTENTS[: 40 * size]


def test_a_failure_reaches_whoever_finishes_that_job_and_no_other(read):
    pool = Pool()
    (failing, _), (sound, room) = read(len(CONTENTS) - 1, 2), read(7, 3)
    pool.start(failing)
    pool.start(sound)
    pool.finish(sound)
    assert room == bytes([7, 8, 9])
    with pytest.raises(CorruptInput, match="file: the file shrank"):
        pool.finish(failing)


def test_the_jobs_of_a_sequence_run_in_their_order(tmp_path):
    """All of them write to one place, so the bytes of the last remain only if it ran last."""
    (tmp_path / "file").write_bytes(b"".join(bytes([number]) * 65536 for number in range(30)))
    pool = Pool()
    arena = Arena("file", False, pool)
    with open(tmp_path / "file", "rb") as opened:
        file = ArenaFile(opened.fileno(), "file", arena)
        for _ in range(20):
            jobs = [ChunkRead(file, number * 65536, 65536, 0) for number in range(30)]
            for earlier, job in pairwise([None, *jobs]):
                pool.start(job, IN_SEQUENCE, earlier)
            for job in reversed(jobs):
                pool.finish(job)
                assert arena.memory[:65536] == bytes([29]) * 65536


def test_an_urgent_job_is_taken_before_an_earlier_one(read, monkeypatch):
    monkeypatch.setenv("REPERF_THREADS", "1")
    pool = Pool()
    (usual, _), (urgent, room), (last, _) = read(1, 1), read(2, 1), read(3, 1)
    pool.start(usual)
    pool.start(urgent, URGENT)
    pool.start(last, IN_SEQUENCE, usual)
    pool.finish(last)
    assert room == bytes([2])


def test_a_cancelled_job_is_either_whole_or_never_begins(read):
    pool = Pool()
    jobs, rooms = zip(*(read(1, 200) for _ in range(50)), strict=True)
    with pytest.raises(KeyboardInterrupt), pool.running(jobs):
        raise KeyboardInterrupt
    as_left = [bytes(room) for room in rooms]
    assert set(as_left) <= {bytes(200), CONTENTS[1:201]}
    with pool.running([read(0, 1)[0] for _ in range(50)]):
        pass
    assert as_left == list(rooms)


def test_a_closed_pool_leaves_no_thread(read, threads):
    before = set(threading.enumerate())
    pool = Pool()
    with pool.running([read(0, 1)[0] for _ in range(40)]):
        pass
    helpers = set(threading.enumerate()) - before
    assert len(helpers) == threads - 1
    pool.close()
    for helper in helpers:
        helper.join(60)  # on a busy machine, `close` may not have waited long enough
        assert not helper.is_alive()
