"""What the recorder knows of each process, from records that come ring by ring."""

import itertools
import mmap
import os
import time
from pathlib import Path

import pytest

from reperf.objects.identity import perf_map_path
from reperf.objects.jit_files import SkippedLines, WithheldMap
from reperf.perfdata.constants import Misc, RecordType, SampleType
from reperf.perfdata.encoding import terminated
from reperf.record.capture.jits import Captures
from reperf.record.capture.processes import Processes
from reperf.record.side_band import ENCODER, Mapping, RecordMaker

PID = os.getpid()
MAKER = RecordMaker(SampleType.TID | SampleType.TIME, 0)


def exec_at(time):
    body = ENCODER.pack("ii", PID, PID) + terminated("app") + MAKER.sample_id(PID, PID, time)
    return RecordType.COMM, ENCODER.record(RecordType.COMM, body, Misc.COMM_EXEC)


def code_at(time):
    sample_id = MAKER.sample_id(PID, PID, time)
    mapping = Mapping(PID, PID, 0x1000, 0x1000, 0, mmap.PROT_EXEC, 0, "//anon", sample_id)
    return RecordType.MMAP2, mapping.pack()


@pytest.mark.parametrize(
    "records", list(itertools.permutations([exec_at(10), exec_at(20), code_at(30)]))
)
def test_streamed_lines_are_of_the_last_program_in_any_order_of_rings(records):
    processes, path = Processes(lambda _: None, Captures()), Path(perf_map_path(PID))
    processes.streams_lines = True
    path.write_text("1000 10 compiled\n")
    try:
        for record in records:
            processes.follow(*record)
        processes.end_round([PID])
        (lines,) = processes.take_new_lines()
    finally:
        path.unlink()
    assert (lines.since, lines.text) == (20, b"1000 10 compiled\n")


@pytest.mark.parametrize("was_seen", [True, False], ids=["seen before", "seen late"])
def test_a_program_gets_no_lines_of_the_next_that_has_written_its_map_anew(was_seen):
    captures, path = Captures(), Path(perf_map_path(PID))
    captures.clock = time.CLOCK_MONOTONIC
    processes = Processes(lambda _: None, captures)
    processes.streams_lines = True
    try:
        if was_seen:
            path.write_text("1000 10 first\n")
        processes.follow(*code_at(captures.now()))
        processes.end_round([PID])
        processes.take_new_lines()
        exec_record = exec_at(captures.now())
        path.write_text("1000 10 the next program's\n")
        processes.follow(*exec_record)
    finally:
        path.unlink()
    kinds = [type(note) for note in processes.take_new_lines()]
    assert kinds == ([SkippedLines, WithheldMap] if was_seen else [WithheldMap])
    assert [file.pieces for file in processes.jit_files()] == [[]]
