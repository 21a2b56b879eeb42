"""Samples that are unwound as they are read get the stacks that they would have got in turn."""

import os
import platform
import struct
import tempfile

import pytest
from support.outputs import command_output
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import compile_program
from support.tools import run

from reperf.perfdata.constants import RecordType, SampleType
from reperf.session.early import plan

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86's")

LIBRARY = """
    .macro caller name
\\name: .cfi_startproc
    .cfi_undefined rip
    call leaf
.Lafter_\\name: ud2
    .cfi_endproc
    .type \\name, @function
    .size \\name, . - \\name
    .endm
    caller left
    caller right
leaf: .cfi_startproc
    sub $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    nop
    add $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    ret
    .cfi_endproc
    .type leaf, @function
    .size leaf, . - leaf
"""
BASE = 0x7000_0000
CALL_SIZE = 5
SUB_SIZE = 4
BP_SP_IP = 0x1C0
COPY_SIZE = 32768
FIELDS = BASIC | SampleType.REGS_USER | SampleType.STACK_USER | SampleType.DATA_SRC


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """Their code lies at the same offsets, but each finds another caller in the same stack copy."""
    folder = tmp_path_factory.mktemp("early")
    return {
        caller: compile_program(
            folder / f"{caller}.so", LIBRARY, f"-DFRAME={frame}", "-shared", suffix=".S"
        )
        for caller, frame in (("left", 8), ("right", 24))
    }


@pytest.fixture(params=["1", "2", "7"])
def shortened(request, monkeypatch):
    """Gives how many chunks have been made shorter."""
    monkeypatch.setenv("REPERF_THREADS", request.param)
    reads, real = [], plan.UnwindingRead

    def new_read(*arguments):
        reads.append(real(*arguments))
        return reads[-1]

    monkeypatch.setattr(plan, "UnwindingRead", new_read)
    return lambda: sum(read.filled < read.size // 2 for read in reads)


class Process:
    def __init__(self, libraries):
        self.libraries = libraries
        rows = (line.split() for line in run("nm", libraries["left"]).stdout.splitlines())
        self.addresses = {row[2]: BASE + int(row[0], 16) for row in rows if len(row) == 3}
        self.data = PerfDataBuilder(FIELDS, sample_regs_user=BP_SP_IP, sample_stack_user=COPY_SIZE)
        self.expected = []
        self.load("left")

    def load(self, caller):
        self.caller = caller
        self.data.mmap(7, BASE, str(self.libraries[caller]))
        return self

    def spin(self, samples, rest=b"", rounds=True):
        """`rest` lies in the part of each stack copy that no frame uses."""
        returns = [self.addresses[name] + CALL_SIZE for name in ("left", "right")]
        stack = (struct.pack("<8xQ8xQ", *returns) + rest).ljust(COPY_SIZE, b"\0")
        ip = self.addresses["leaf"] + SUB_SIZE
        for _ in range(samples):
            self.data.sample(7, ip, registers=(0, 0x7FFF_0000, ip), stack=stack)
            if rounds:
                self.data.round()
        self.expected += [["leaf", self.caller]] * samples
        return self

    def write(self, folder):
        return self.data.write(folder / "perf.data")


def stacks_of(path):
    status, text = command_output("script -F ip,sym --symfs /", path)
    samples = text.decode().strip().split("\n\n")
    return status, [[line.split()[1] for line in each.splitlines() if line] for each in samples]


def test_a_sample_follows_a_mapping_that_was_read_after_it_was_unwound(
    libraries, shortened, tmp_path
):
    process = Process(libraries).spin(1100).load("right").spin(30).load("left").spin(5)
    process.load("right").spin(300)
    assert stacks_of(process.write(tmp_path)) == (0, process.expected)
    assert shortened() > 4


def test_other_processes_may_map_much_meanwhile(libraries, shortened, tmp_path):
    process = Process(libraries).spin(700)
    for other in range(100, 160):
        for page in range(20):
            process.data.mmap(other, BASE + (page << 20), f"/no/lib{page}.so")
        process.spin(10)
    assert stacks_of(process.write(tmp_path)) == (0, process.expected)
    assert shortened() > 4


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_stack_copy_may_hold_what_looks_like_a_sample(libraries, shortened, tmp_path, is_sound):
    process = Process(libraries).spin(1100)
    stale = Process(libraries)
    stale.data.now *= 2  # so that it passes for the real one
    record = stale.spin(1).data.records[-2]
    if not is_sound:  # its stack copy runs past its end
        record = record[:6] + struct.pack("<H", 2048) + record[8:2048] + record[:8]
    process.spin(300, rest=bytes(20000) + record[:4096])
    assert stacks_of(process.write(tmp_path)) == (0, process.expected)
    assert shortened() > 4


def test_bytes_that_follow_a_record_are_not_taken_for_records(libraries, shortened, tmp_path):
    process = Process(libraries).spin(1100)
    payload = b"".join(process.data.records[-200:])
    process.data.tool_record(RecordType.AUXTRACE, struct.pack("<Q32x", len(payload)), payload)
    assert stacks_of(process.spin(100).write(tmp_path)) == (0, process.expected)
    assert shortened() > 4


def test_damage_is_reported_in_its_turn(libraries, shortened, tmp_path, monkeypatch, capsys):
    process = Process(libraries).spin(1400)
    sample = process.data.records[-2]
    process.data.records[-2] = sample[:6] + struct.pack("<H", 2048) + sample[8:2048]
    path = process.spin(300).write(tmp_path)
    status, stacks = stacks_of(path)
    assert (status, stacks) == (1, process.expected[: len(stacks)])
    assert capsys.readouterr().err == f"reperf: {path}: a sample's fields run past its record\n"
    assert shortened() > 4
    monkeypatch.setattr(plan, "plan_early_unwinding", lambda *_: None)
    assert stacks_of(path) == (status, stacks)


def test_a_file_that_was_cut_short_keeps_its_whole_samples(libraries, shortened, tmp_path):
    process = Process(libraries).spin(1200)
    path = process.write(tmp_path)
    last_sample = path.read_bytes().rindex(process.data.records[-2])
    os.truncate(path, last_sample + 100)
    assert stacks_of(path) == (0, process.expected[:-1])
    assert shortened() > 4


@pytest.mark.heavy
def test_a_long_round_needs_no_temporary_file(libraries, shortened, tmp_path, monkeypatch):
    process = Process(libraries).spin(700).spin(4000, rounds=False).load("right").spin(100)
    files, real = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda *mode: files.append(mode) or real(*mode))
    assert stacks_of(process.write(tmp_path)) == (0, process.expected)
    assert files == [("w+",)]  # the one that takes the output
    assert shortened() > 20
