"""Compressed records read alike through zstd's C library and its module, on any threads."""

import subprocess
import sys
from random import Random

import pytest
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.samples import read_samples
from support.tools import unavailable

from reperf import COMPILED
from reperf.base.pool import Pool
from reperf.errors import CorruptInput
from reperf.optional import ZSTD
from reperf.perfdata.constants import RecordType, SampleType
from reperf.perfdata.reader import Recording
from reperf.perfdata.stream.arena import CHUNK_SIZE, HEADROOM, Arena
from reperf.perfdata.stream.inflated_chunks import InflatedChunks, PackedRecord
from reperf.perfdata.stream.zstd_stream import ZstdStream

LIBRARY = "reperf.perfdata.stream.zstd_stream.Libzstd.__init__"


def hidden_library(self, zstd):
    raise AttributeError


@pytest.fixture(params=["library on 1", "library on 3", "module on 3"])
def any_inflater(request, monkeypatch):
    kind, _, threads = request.param.split()
    monkeypatch.setenv("REPERF_THREADS", threads)
    if kind == "module":
        monkeypatch.setattr(LIBRARY, hidden_library)


def inflated(*payloads):
    """The bytes that arrive, and the message of the error that ends them."""
    arena, size = Arena("data", False, Pool()), 0
    records = [
        PackedRecord(RecordType.COMPRESSED, len(each), memoryview(each)) for each in payloads
    ]
    message = None
    try:
        for arrival in InflatedChunks(arena, "data").arrivals(records):
            size += arrival.size
    except CorruptInput as error:
        message = str(error)
    return bytes(arena.memory[HEADROOM : HEADROOM + size]), message


@pytest.mark.skipif(not COMPILED, reason="only the compiled build calls it")
def test_the_c_library_is_used():
    if not ZstdStream("data", memoryview(bytearray(8))).stream_address:
        unavailable("this Python's zstd module does not show its C library")
    assert inflated(ZSTD.require("this test").compress(b"text")) == (b"text", None)


@pytest.mark.usefixtures("any_inflater")
def test_what_lies_before_damage_arrives_before_it_is_reported():
    sound = ZSTD.require("this test").compress(b"text")
    message = "data: damaged compressed record: Unknown frame descriptor"
    assert inflated(sound, b"\xff" * 64, sound) == (b"text", message)


@pytest.mark.heavy
def test_the_library_and_the_module_notice_the_same_damage(monkeypatch):
    random = Random(1)
    words = [random.randbytes(8) for _ in range(40)]
    packed = ZSTD.require("this test").compress(b"".join(random.choices(words, k=500)))
    damaged = [packed[:at] + b"\x55" + packed[at + 1 :] for at in range(len(packed))]
    by_library = [inflated(each) for each in damaged]
    monkeypatch.setattr(LIBRARY, hidden_library)
    assert by_library == [inflated(each) for each in damaged]
    assert any(message for _, message in by_library)


@pytest.mark.usefixtures("any_inflater")
@pytest.mark.parametrize("frame_size", [32 << 10, 512 << 10, CHUNK_SIZE, CHUNK_SIZE + 1])
def test_zstd_frames_may_end_anywhere_and_be_empty(tmp_path, frame_size):
    data = PerfDataBuilder(BASIC | SampleType.RAW)
    for index in range(120):
        data.sample(7, 0x1000 + index, raw=bytes(40_004))
    plain, data.records = b"".join(data.records), []
    compress = ZSTD.require("this test").compress
    for start in range(0, len(plain), frame_size):
        packed = compress(b"") + compress(plain[start : start + frame_size])
        data.tool_record(RecordType.COMPRESSED, packed).tool_record(RecordType.COMPRESSED)
    samples = read_samples(data.write(tmp_path / "data"))
    assert [sample.ip for sample in samples] == list(range(0x1000, 0x1000 + 120))


@pytest.mark.usefixtures("any_inflater")
def test_chunks_that_were_set_aside_for_inflating_come_back(tmp_path):
    """Each compressed record here is large enough to have a second chunk set aside for it."""
    data = PerfDataBuilder(BASIC | SampleType.RAW)
    compressor = ZSTD.require("this test").ZstdCompressor()
    for index in range(40):
        sample = data.sample(7, 0x1000, raw=Random(index).randbytes(40_004)).records.pop()
        packed = compressor.compress(sample, compressor.FLUSH_BLOCK)
        data.tool_record(RecordType.COMPRESSED, packed).comm(7, "app").round()
    with Recording.open(str(data.write(tmp_path / "data"))) as recording:
        assert sum(map(len, recording.windows())) == 80
        assert recording.arena.has_room(40)


@pytest.mark.heavy
def test_a_program_may_end_while_jobs_are_inflating(tmp_path, monkeypatch):
    data = PerfDataBuilder(BASIC | SampleType.RAW)
    for index in range(2000):
        data.sample(7, 0x1000, raw=Random(index).randbytes(400) + bytes(40_004)).round()
    path = data.compress(RecordType.COMPRESSED, block=1 << 20).write(tmp_path / "data")
    program = f"""
import sys
sys.modules["ctypes"] = None  # the module needs the GIL, which no thread gets once Python ends
from reperf.perfdata.reader import Recording
recording = Recording.open({str(path)!r})
windows = recording.windows()
next(windows), next(windows)
"""
    monkeypatch.setenv("REPERF_THREADS", "3")
    assert subprocess.run([sys.executable, "-c", program], timeout=60, check=False).returncode == 0
