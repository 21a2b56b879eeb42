"""Choosing an event by its name, and pairing the events of two recordings."""

import pytest
from support.outputs import command_output
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.tools import reperf

from reperf import api


@pytest.mark.parametrize("command", ["diff {0}.old", "flamegraph -o - --baseline {0}.old"])
def test_an_event_pairs_with_itself_at_another_rate_and_with_no_other(command, tmp_path):
    def write(name, event, **attr):
        data = PerfDataBuilder(name=event, **attr).mmap(7, 0x1000, "/no/lib.so")
        return data.sample(7, 0x1010).write(tmp_path / name)

    new = write("perf.data", "cpu-clock/freq=999/")
    write("perf.data.old", "cpu-clock/freq=99/")
    assert command_output(command, new)[0] == 0
    write("perf.data.old", "page-faults", config=2)
    assert command_output(command, new)[0] != 0


def test_the_second_event_of_one_name_can_be_chosen(tmp_path):
    data = PerfDataBuilder(name="cycles").event("cycles", BASIC).mmap(7, 0x1000, "/no/lib.so")
    data.sample(7, 0x1010, period=3).sample(7, 0x1010, period=5, event=1)
    path = data.write(tmp_path / "perf.data")
    folded = ("export", "--format", "folded", "-i", path)
    first = reperf(*folded)
    assert first.stdout.endswith(" 3\n") and "--event can choose cycles#2" in first.stderr
    assert reperf(*folded, "-e", "cycles#2").stdout.endswith(" 5\n")
    assert "cycles, cycles#2" in reperf(*folded, "-e", "cycles#3", check=False).stderr
    profile = api.open(path)
    assert [(each.name, each.period) for each in profile.events] == [("cycles", 3), ("cycles#2", 5)]
    assert [sample.event for sample in profile.samples()] == ["cycles", "cycles#2"]


def test_the_api_escapes_an_events_name_in_its_samples_too(tmp_path):
    data = PerfDataBuilder(name="red\x1b[31m").mmap(7, 0x1000, "/no/lib.so").sample(7, 0x1010)
    profile = api.open(data.write(tmp_path / "perf.data"))
    assert [sample.event for sample in profile.samples()] == ["red\\x1b[31m"]
