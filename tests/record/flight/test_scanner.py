"""Which waits make a flight recorder save a file."""

import pytest
from support.wait_builder import MS, WaitBuilder

from reperf.perfdata.reader import Recording
from reperf.record.flight.scanner import RoundScanner


@pytest.mark.parametrize("has_loss", [False, True])
def test_a_wait_across_a_loss_is_no_long_wait(tmp_path, has_loss):
    data = WaitBuilder(tmp_path, "lock").sleep(7, 10, 300, "lock")
    if has_loss:
        data.lose(300.0005)
    with Recording.open(str(data.save())) as recording:
        scanner = RoundScanner(recording.layouts, data.clock + 1, 100 * MS)
    scanner.scan(b"".join(data.records))
    assert len(scanner.long_waits) == (not has_loss)
