"""Records come out in runs, wherever chunks and rounds end."""

from support.perfdata_builder import BASIC, PerfDataBuilder

from reperf.perfdata.constants import SampleType
from reperf.perfdata.reader import Recording

LARGE = bytes(40_004)


def add_large_samples(data, count):
    for index in range(count):
        data.sample(7, 0x1000 + index, raw=LARGE)
    return data


def test_rounds_that_span_chunks_give_no_empty_run(tmp_path):
    """The workers would be idle until the next."""
    data = PerfDataBuilder(BASIC | SampleType.RAW)
    for _ in range(4):
        add_large_samples(data, 200).round()
    with Recording.open(str(data.write(tmp_path / "data"))) as recording:
        sizes = [len(window) for window in recording.windows()]
    assert sum(sizes) == 800
    assert 0 not in sizes
