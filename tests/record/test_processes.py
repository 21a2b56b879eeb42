"""What the recorder knows of each process, from records that come ring by ring."""

import itertools
import mmap
import os
import time
from pathlib import Path

import pytest

from reperf.objects.identity import perf_map_path
from reperf.objects.jit_files import STILL_RUNNING, SkippedLines, WithheldMap
from reperf.perfdata.constants import Misc, RecordType, SampleType
from reperf.perfdata.encoding import terminated
from reperf.record.capture.captures import Captures
from reperf.record.capture.compilation_log import CompilationLogs
from reperf.record.capture.processes import Processes
from reperf.record.side_band import ENCODER, Mapping, RecordMaker

PID = os.getpid()
MAKER = RecordMaker(SampleType.TID | SampleType.TIME, 0)


def exec_at(time):
    body = ENCODER.pack("ii", PID, PID) + terminated("app") + MAKER.sample_id(PID, PID, time)
    return RecordType.COMM, ENCODER.record(RecordType.COMM, body, Misc.COMM_EXEC)


def mapping_at(time, path="//anon"):
    sample_id = MAKER.sample_id(PID, PID, time)
    return Mapping(PID, PID, 0x1000, 0x1000, 0, mmap.PROT_EXEC, 0, path, sample_id)


def code_at(time):
    return RecordType.MMAP2, mapping_at(time).pack()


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


def test_an_exec_ends_a_program_though_the_next_ones_mappings_came_first(tmp_path):
    processes, dump = Processes(lambda _: None, Captures()), tmp_path / f"jit-{PID}.dump"
    dump.write_bytes(bytes(40))
    processes.end_round([PID])
    processes.follow(*code_at(10))
    mapping = mapping_at(30, str(dump))._replace(inode=dump.stat().st_ino)
    processes.jit_of(mapping).add_dump(mapping)
    processes.follow(*exec_at(20))
    files = {(file.path, file.until) for file in processes.jit_files()}
    assert {(perf_map_path(PID), 20), (str(dump), STILL_RUNNING)} <= files


def test_a_jvm_has_its_log_though_the_recorder_took_it_before_it_saw_the_exec():
    captures = Captures()
    captures.clock = time.CLOCK_MONOTONIC
    logs = captures.compilation_logs = CompilationLogs()
    processes, now = Processes(lambda _: None, captures), captures.now()
    Path(logs.pattern.replace("%p", f"pid{PID}")).write_text(
        f"<hotspot_log version='160 1' time_ms='{time.time_ns() // 10**6 + 5}'>\n"
        "<nmethod compile_id='1' size='32' address='0x1000' insts_offset='16' "
        "method='A run ()V' stamp='1.000'/>\n"
    )
    processes.end_round([PID])
    for record in (code_at(now - 10), exec_at(now), code_at(now + 10)):
        processes.follow(*record)
    logs.close()
    named = [file.until for file in processes.jit_files() if b"A.run" in b"".join(file.pieces)]
    assert named == [STILL_RUNNING]


def test_a_program_keeps_its_first_line_though_the_files_time_lags_behind_its_exec():
    captures, path = Captures(), Path(perf_map_path(PID))
    captures.clock = time.CLOCK_MONOTONIC
    processes = Processes(lambda _: None, captures)
    try:
        path.write_text("1000 10 old\n")
        processes.follow(*code_at(captures.now()))
        processes.end_round([PID])
        lagging, exec_record = time.time() - 0.004, exec_at(captures.now())
        path.write_text("1000 10 old\n1000 10 first\n")
        os.utime(path, (lagging, lagging))
        processes.follow(*exec_record)
        processes.follow(*code_at(captures.now()))
        with path.open("a") as file:
            file.write("1000 10 second\n")
        copy, _ = processes.jit_files()[-2:]
    finally:
        path.unlink()
    assert copy.pieces == [b"1000 10 first\n1000 10 second\n"]
