"""Records come out whole and in runs, wherever chunks, rounds and zstd frames end."""

import sys
from random import Random

import pytest
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.samples import read_samples

from reperf.errors import CorruptInput
from reperf.optional import ZSTD
from reperf.perfdata.constants import RecordType, SampleType
from reperf.perfdata.reader import Recording
from reperf.perfdata.stream.arena import CHUNK_SIZE

LARGE = bytes(40_004)


def add_large_samples(data, count):
    for index in range(count):
        data.sample(7, 0x1000 + index, raw=LARGE)
    return data


@pytest.fixture(params=["libzstd on 1", "libzstd on 3", "module on 3"])
def any_inflater(request, monkeypatch):
    kind, _, threads = request.param.split()
    monkeypatch.setenv("REPERF_THREADS", threads)
    if kind == "module":
        monkeypatch.setitem(sys.modules, "reperf.perfdata.stream.libzstd", None)


@pytest.mark.usefixtures("any_inflater")
def test_damage_in_a_zstd_stream_is_named(tmp_path):
    data = PerfDataBuilder().tool_record(RecordType.COMPRESSED, b"\xff" * 64)
    with pytest.raises(CorruptInput, match=r"data: damaged compressed record: Unknown frame desc"):
        read_samples(data.write(tmp_path / "data"))


@pytest.mark.usefixtures("any_inflater")
def test_chunks_that_were_set_aside_for_inflating_come_back(tmp_path):
    """Each compressed record here is large enough to have a second chunk set aside for it."""
    data = PerfDataBuilder(BASIC | SampleType.RAW)
    compressor, count = ZSTD.require("this test").ZstdCompressor(), 120  # twice the arena's slots
    for index in range(count):
        sample = data.sample(7, 0x1000 + index, raw=Random(index).randbytes(40_004)).records.pop()
        packed = compressor.compress(sample, compressor.FLUSH_BLOCK)
        data.tool_record(RecordType.COMPRESSED, packed).comm(7, "app").round()
    samples = read_samples(data.write(tmp_path / "data"))
    assert [sample.ip for sample in samples] == list(range(0x1000, 0x1000 + count))


@pytest.mark.usefixtures("any_inflater")
@pytest.mark.parametrize("frame_size", [32 << 10, 512 << 10, CHUNK_SIZE, CHUNK_SIZE + 1])
def test_zstd_frames_may_end_anywhere_and_be_empty(tmp_path, frame_size):
    data = add_large_samples(PerfDataBuilder(BASIC | SampleType.RAW), 120)
    plain, data.records = b"".join(data.records), []
    compress = ZSTD.require("this test").compress
    for start in range(0, len(plain), frame_size):
        packed = compress(b"") + compress(plain[start : start + frame_size])
        data.tool_record(RecordType.COMPRESSED, packed).tool_record(RecordType.COMPRESSED)
    samples = read_samples(data.write(tmp_path / "data"))
    assert [sample.ip for sample in samples] == list(range(0x1000, 0x1000 + 120))


def test_rounds_that_span_chunks_give_no_empty_run(tmp_path):
    """The workers would be idle until the next."""
    data = PerfDataBuilder(BASIC | SampleType.RAW)
    for _ in range(4):
        add_large_samples(data, 200).round()
    with Recording.open(str(data.write(tmp_path / "data"))) as recording:
        sizes = [len(window) for window in recording.windows()]
    assert sum(sizes) == 800
    assert 0 not in sizes
