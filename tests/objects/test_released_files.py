"""What an earlier release wrote still opens whole."""

from pathlib import Path

import pytest
from support.recording import assert_whole, stacks
from support.tools import reperf, run

RELEASED = Path(__file__).parent / "released"


def test_a_recording_is_named_from_its_cache(tmp_path):
    run("tar", "-xf", RELEASED / "recording-and-cache.tar.gz", "-C", tmp_path)
    home = {"HOME": tmp_path}
    assert_whole(stacks(tmp_path / "perf.data", "reperf", env=home), ("leaf", "mid", "_start"))
    assert reperf("buildid-cache", "-l", env=home).stdout.endswith(" /srv/app\n")


@pytest.mark.parametrize(
    ("name", "leaf"), [("bundle.tar.gz", "leaf"), ("bundle-without-ids.tar.gz", "plain_leaf")]
)
def test_a_bundle_gives_stacks_and_lines(name, leaf):
    assert_whole(stacks(RELEASED / name, "reperf"), (leaf, "mid", "_start"))
    result = reperf("script", "-i", RELEASED / name, "-F", "ip,sym,srcline")
    assert "app.c:5" in result.stdout
    assert result.stderr == ""
