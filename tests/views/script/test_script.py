"""`script` and `evlist`, beside the newest perf."""

import os
import pty
import select
import subprocess

import pytest
from support.elf_builder import ElfBuilder
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import DWARF, compile_program, perf_record
from support.tools import REPERF, newest_perf, refusal, reperf, run

from reperf.perfdata.constants import SampleType

APP_ID = b"12345678"
# No sample of it falls in libc, where the two tools may rightly differ on a line.
INLINED = r"""
static volatile unsigned sink;
static inline __attribute__((always_inline)) void inner(void) {
    for (int i = 0; i < 80000000; i++) sink += i;
}
static inline __attribute__((always_inline)) void outer(void) { inner(); sink++; }
__attribute__((noinline)) int leaf(void) { outer(); return sink; }
int main(void) { return leaf() & 0; }
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    program = compile_program(folder / "my app [1]", INLINED)
    return perf_record(folder / "data", program, *DWARF, "--sample-cpu", recorder="perf-new")


@pytest.fixture
def built(tmp_path):
    app = (
        ElfBuilder(build_id=APP_ID)
        .function("f", 0x1000)
        .function("g(int, char)", 0x1010)
        .write(tmp_path / "app")
    )
    data = (
        PerfDataBuilder(BASIC | SampleType.CALLCHAIN)
        .comm(7, "a b 12")
        .mmap(7, 0, app, build_id=APP_ID)
    )
    data.fork(7, 8).comm(8, "x;y:z").lost(3).sample(7, 0x1000, time=2 * 10**9)
    data.sample(8, 0x1010, time=3 * 10**9, cpu=1).sample(7, 0x90000, tid=9, time=4 * 10**9, cpu=2)
    return data.exit(8, time=5 * 10**9).write(tmp_path / "data")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--no-inline --ns",
        "-G -F +pid,+dsoff",
        "-F +srcline",
        "-F -sym,-symoff",
        "-F ip,sym --max-stack 2",
        "-F pid,time,period,event",
        "-G --show-mmap-events --show-task-events",
    ],
)
def test_the_text_is_perfs(recorded, flags):
    """The program's path has a space and brackets."""
    command = ("script", "-i", recorded, "-S", "leaf", *flags.split())
    assert reperf(*command).stdout == newest_perf(*command).stdout != ""


@pytest.mark.heavy
@pytest.mark.parametrize("flags", ["", "-v", "-F", "-g"])
def test_evlist_is_perfs(recorded, flags):
    command = ("evlist", "-i", recorded, *flags.split())
    assert reperf(*command).stdout == newest_perf(*command).stdout != ""


def test_odd_thread_names_and_side_records_are_as_in_perf(built):
    shown = ("--show-task-events", "--show-mmap-events", "--show-lost-events")
    command = ("script", "-i", built, "-F", "comm,pid,tid,cpu,time,period,event", *shown)
    result = reperf(*command)
    assert result.stdout == newest_perf(*command).stdout
    assert "3 samples were lost" in result.stderr


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--comms", "x;y:z,nobody"], ["1010"]),
        (["--pid", "7"], ["1000", "90000"]),
        (["--tid", "8,9"], ["1010", "90000"]),
        (["--cpu", "0,2-3"], ["1000", "90000"]),
        (["--time", "2.5,4"], ["1010", "90000"]),
        (["--time", ",2 3.5,"], ["1000", "90000"]),
        (["--dsos", "app"], ["1000", "1010"]),
        (["--symbols", "g(int, char),h"], ["1010"]),
    ],
)
def test_filters(built, flags, kept):
    assert reperf("script", "-i", built, "-G", "-F", "ip", *flags).stdout.split() == kept


def test_a_list_may_come_from_a_file_saved_on_windows(built, tmp_path):
    (tmp_path / "names").write_bytes(b"\xef\xbb\xbff\r\n\r\ng(int, char) \r\n")
    result = reperf("script", "-i", built, "-G", "-F", "ip", "-S", f"file://{tmp_path}/names")
    assert result.stdout.split() == ["1000", "1010"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-F dso", "needs one of these fields too: ip, addr, brstack, brstacksym, brstackoff"),
        ("-F addr", "Record with -d"),
        ("-F synth", "-F synth: not a field"),
        ("-F +ip,sym", "give every field a + or -, or none"),
        ("--time soon", "'soon' is not a time"),
        ("--pid me", "'me' is not a number"),
        ("--gen-script perl", "only Python scripts"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(built, flags, cause):
    assert cause in refusal("script", "-i", built, *flags.split())


def test_names_cannot_steer_the_terminal(tmp_path):
    app = ElfBuilder(build_id=APP_ID).function("f\x1b[2J", 0x1000).write(tmp_path / "a\x07pp")
    data = (
        PerfDataBuilder(name="e\x1b")
        .comm(7, "\x1b]0;x\n\udcff")
        .mmap(7, 0, app, build_id=APP_ID)
        .sample(7, 0x1000)
    )
    shown = ("--show-task-events", "--show-mmap-events")
    lines = reperf("script", "-i", data.write(tmp_path / "data"), *shown).stdout.splitlines()
    assert len(lines) == 3
    assert all(line.isprintable() for line in lines)
    assert r"f\x1b[2J+0x0" in lines[2]


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN)
    for index in range(3000):
        data.mmap(7, index % 7 << 12, f"/no/lib{index % 11}.so", size=0x2000)
        data.sample(7, index * 37 % 0x8000, callers=[index % 13 << 11, 5])
    return data.write(tmp_path_factory.mktemp("long") / "data")


def test_head_ends_it_quietly(long_recording):
    pipeline = 'set -o pipefail; "$@" | head -1'
    result = run(
        "bash", "-c", pipeline, "-", *REPERF, "script", "-F", "ip,dso", "-i", long_recording
    )
    assert (result.stdout, result.stderr) == ("\n", "")


def test_slow_reading_shows_a_progress_bar_on_a_terminal():
    screen, terminal = pty.openpty()
    data = PerfDataBuilder().sample(7, 1).round()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": terminal}
    os.set_blocking(screen, False)
    shown = b""
    with subprocess.Popen([*REPERF, "script", "-i", "-"], bufsize=0, **pipes) as reader:
        reader.stdin.write(data.build(pipe=True))
        for _ in range(600):
            reader.stdin.write(data.records[-1])
            if select.select([screen], [], [], 0.1)[0]:
                shown = os.read(screen, 1000)
                break
    os.close(screen)
    os.close(terminal)
    assert b"MB read" in shown


def test_each_mapping_of_one_file_is_shown_and_takes_effect(command, tmp_path):
    app = ElfBuilder(build_id=APP_ID).function("f", 0x1000).write(tmp_path / "app")
    data = PerfDataBuilder()
    for pid, start in ((7, 0x100000), (8, 0x200000)):
        data.mmap(pid, start, app, build_id=APP_ID, time=pid)
        data.mmap(pid, start + 0x10000, app, size=pid << 12, prot=1, build_id=APP_ID, time=pid)
    path = data.sample(8, 0x201000, time=9).write(tmp_path / "perf.data")
    shown = command("script", "-i", path, "-F", "ip,sym", "--show-mmap-events").out
    file = f"@ 0 <{APP_ID.hex()}>]:"
    assert list(map(str.strip, shown.splitlines())) == [
        f"PERF_RECORD_MMAP2 7/7: [0x100000(0x10000) {file} r-xp {app}",
        f"PERF_RECORD_MMAP2 7/7: [0x110000(0x7000) {file} r--p {app}",
        f"PERF_RECORD_MMAP2 8/8: [0x200000(0x10000) {file} r-xp {app}",
        f"PERF_RECORD_MMAP2 8/8: [0x210000(0x8000) {file} r--p {app}",
        "201000 f",
    ]
