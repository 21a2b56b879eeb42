"""What `gzipped` writes, as gzip itself and Python's module read it."""

import gzip
import io
import random
import subprocess
import tracemalloc
import zlib

import pytest
from support.tools import tool

from reperf.base.gzip_writer import gzipped

PIECE = 1 << 19


def text(size):
    chosen = random.Random(size)
    lines = [b"main;work;leaf%d %d\n" % (n, chosen.getrandbits(20)) for n in range(500)]
    return b"".join(chosen.choices(lines, k=size // 16 + 1))[:size]


def packed(data, step=PIECE):
    output = io.BytesIO()
    with gzipped(output, 1) as stream:
        for start in range(0, len(data), step):
            part = memoryview(data)[start : start + step]
            assert stream.write(part) == len(part)
    return output.getvalue()


@pytest.mark.parametrize("size", [0, 1, PIECE - 1, PIECE, PIECE + 1, 11 * PIECE + 77])
def test_it_writes_one_member_that_gzip_reads(size):
    data = text(size)
    ours = packed(data)
    result = subprocess.run([tool("gzip"), "-d"], input=ours, capture_output=True, check=True)
    assert result.stdout == data
    first_member = zlib.decompressobj(16 + zlib.MAX_WBITS)  # a browser reads no more than that
    assert first_member.decompress(ours) == data
    assert first_member.eof
    assert not first_member.unused_data


def test_the_bytes_depend_on_neither_threads_nor_writes(monkeypatch):
    data, results = text(12 * PIECE + 5), set()
    for threads, step in (("1", 1000), ("2", len(data)), ("7", PIECE + 3), ("32", 65536)):
        monkeypatch.setenv("REPERF_THREADS", threads)
        results.add(packed(data, step))
    assert len(results) == 1
    assert len(results.pop()) < 1.05 * len(gzip.compress(data, 1))


@pytest.mark.parametrize("threads, can_start", [("1", True), ("2", True), ("2", False)])
def test_what_it_has_written_is_not_kept(request, monkeypatch, threads, can_start):
    monkeypatch.setenv("REPERF_THREADS", threads)
    if not can_start:
        request.getfixturevalue("no_new_threads")
    output = io.BytesIO()
    tracemalloc.start()
    try:
        with gzipped(output, 1) as stream:
            for _ in range(100):
                stream.write(bytes(PIECE))
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert gzip.decompress(output.getvalue()) == bytes(100 * PIECE)
    assert most < 30 * PIECE


def test_a_stream_that_was_not_finished_does_not_pass_for_whole(monkeypatch):
    monkeypatch.setenv("REPERF_THREADS", "2")
    output = io.BytesIO()
    with pytest.raises(KeyError), gzipped(output, 1) as stream:
        stream.write(text(12 * PIECE))
        raise KeyError
    with pytest.raises(EOFError):
        gzip.decompress(output.getvalue())
