"""A tracepoint that was recorded twice counts once."""

import re
import struct

import pytest
from support.perfdata_builder import KERNEL_START
from support.trace_builder import SYSCALLS, TraceBuilder

GETPPID = 110


def with_copies(wanted):
    """Three calls that fail alike, but for the last. `wanted` is each further event's filter."""
    data = TraceBuilder(*SYSCALLS).comm(7, "app")
    attr = data.events[1][1]
    for _ in wanted:
        data.event(SYSCALLS[1], attr.sample_type, type=2, config=2, flags=attr.flags)
    for result in (-1, -1, 0):
        data.enter(7, GETPPID).leave(7, GETPPID, result)
        raw = struct.pack("<HBBiqq4x", 2, 0, 0, 7, GETPPID, result)
        for event, passes in enumerate(wanted, len(SYSCALLS)):
            if passes(result):
                data.sample(7, KERNEL_START, event=event, raw=raw, period=1)
    return data


@pytest.mark.parametrize(
    "wanted",
    [[], [bool], [lambda _: True], [lambda _: True, bool]],
    ids=["once", "filtered", "twice", "three times"],
)
def test_each_call_counts_once(tmp_path, command, wanted):
    printed = command("trace", "-s", "-i", with_copies(wanted).write(tmp_path / "perf.data"))
    assert re.findall(r"getppid +(\d+) +(\d+)", printed.out + printed.err) == [("3", "2")]
