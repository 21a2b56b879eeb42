"""A tracepoint's text is that of its own record, however many were formatted before."""

import re

import pytest
from support.outputs import command_output
from support.trace_builder import TraceBuilder


@pytest.mark.heavy
def test_records_that_repeat_or_not_keep_their_texts(tmp_path):
    data, expected = TraceBuilder("raw_syscalls:sys_exit"), []
    for step in range(60_000):
        value = step % 7 if step % 3 == 0 else step
        data.leave(7, 1, -value)
        expected.append(f"NR 1 = {-value}")
        if step % 1000 == 0:
            data.round()
    _, text = command_output("script -F trace", data.write(tmp_path / "perf.data"))
    assert re.findall(r"NR .*\S", text.decode()) == expected
