"""Records come out whole and in runs, wherever chunks, rounds and zstd frames end."""

import pytest
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.samples import read_samples

from reperf.optional import ZSTD
from reperf.perfdata.constants import RecordType, SampleType
from reperf.perfdata.reader import Recording
from reperf.perfdata.stream.arena import CHUNK_SIZE

LARGE = bytes(40_004)


def add_large_samples(data, count):
    for index in range(count):
        data.sample(7, 0x1000 + index, raw=LARGE)
    return data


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
