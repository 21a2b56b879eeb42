"""The flags of `stat`, beside perf's. Those that watch whole CPUs are in tests/board/pc_stat.py."""

import os
import re
import signal
import subprocess
import sys

import pytest
from support.recording import running
from support.stat_text import counts, shape
from support.tools import REPERF, newest_perf, reperf, run
from support.tracefs import traced_reperf

pytestmark = pytest.mark.heavy  # none of this is compiled

EVENTS = ("-e", "faults,task-clock")
BRIEF = ("sleep", 0.5)  # perf prints no interval for a command that ends before it first looks
# Touches pages of memory in turns, and before each turn sends a command to `stat`.
CLIENT = """
import mmap, os, sys
commands, acks = (os.open(path, os.O_RDWR) for path in sys.argv[1:])
for command, pages in ((b"ping", 4000), (b"enable", 1000), (b"disable", 2000)):
    os.write(commands, command + b"\\n")
    assert os.read(acks, 5) == b"ack\\n\\0"
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
    for page in range(pages):
        memory[page * mmap.PAGESIZE] = 1
"""


def both(*flags, **options):
    return [each("stat", *flags, **options).stderr for each in (reperf, newest_perf)]


@pytest.mark.parametrize(
    "flags",
    [
        "-I 60000 --summary",
        "-I 60000 --summary -x,",
        "-I 60000 --summary -x, --no-csv-summary",
        "-I 60000 --summary -j",
        "--all-user -S",
        "--quiet",
    ],
)
def test_layout_is_perfs(flags):
    ours, theirs = both(*flags.split(), *EVENTS, *BRIEF)
    assert shape(ours) == shape(theirs)


@pytest.mark.parametrize("layout", ["", "-x,", "-j", "-I 60000"])
def test_each_thread_has_its_line(layout):
    with running("sh", "-c", "echo; read line") as target:
        ours, theirs = both("--per-thread", "-p", target.pid, *layout.split(), *EVENTS, *BRIEF)
    assert f"sh-{target.pid}" in ours
    assert shape(ours) == shape(theirs)


@pytest.mark.parametrize("layout", ["", "-x,", "-j"])
def test_metrics_alone_are_laid_out_as_perfs(layout):
    ours, theirs = both("--metric-only", "-M", "page_faults_per_second", *layout.split(), "true")
    assert str(shape(ours)).split() == str(shape(theirs)).split()  # perf's columns drift


def test_a_metric_is_the_ratio_of_its_counts():
    rows = reperf("stat", "-j", "-M", "page_faults_per_second", "true").stderr
    clock, faults, rate = map(float, re.findall(r'-value" : "(.*?)"', rows))
    assert rate == pytest.approx(1000 * faults / clock, rel=1e-3)


def test_the_table_lists_each_run():
    for text in both("-r", 3, "--table", *EVENTS, "true"):
        rows = re.findall(r"^ {7}(\d\.\d{9}) \(([+-]\d\.\d{9})\) #+$", text, re.MULTILINE)
        mean = float(re.search(r"# Final result:\n +(\S+)", text)[1])
        assert [float(time) - float(excess) for time, excess in rows] == pytest.approx(
            [mean] * 3, abs=1e-8
        )


def test_the_summary_is_the_sum_of_the_intervals():
    command = (sys.executable, "-c", "import decimal, json")
    *intervals, summary = reperf(
        "stat", "-x,", "-I", 5, "--summary", "-e", "faults", *command
    ).stderr.splitlines()
    values = [line.split(",")[1] for line in intervals]
    assert sum(int(value) for value in values if value.isdigit()) == int(summary.split(",")[1]) > 0


def test_no_interval_has_the_user_time_of_the_whole_command():
    flags = ("-x,", "-I", 50, "--summary", "-e", "user_time")
    *intervals, summary = reperf("stat", *flags, *BRIEF).stderr.splitlines()
    assert {line.split(",")[1] for line in intervals} == {"<not counted>"}
    assert summary.split(",")[1].isdigit()


def test_user_and_kernel_faults_are_told_apart():
    if os.getuid():
        pytest.skip("it counts in the kernel")
    command = ("dd", "if=/dev/zero", "of=/dev/null", "bs=400k", "count=1", "status=none")
    for level in "--all-kernel", "--all-user":
        ours, theirs = (
            int(counts(text)["faults"]) for text in both("-x,", level, "-e", "faults", *command)
        )
        assert ours == pytest.approx(theirs, abs=15)


@pytest.mark.parametrize("stat", [reperf, newest_perf])
def test_control_counts_only_between_enable_and_disable(stat, tmp_path):
    fifos = tmp_path / "commands", tmp_path / "acks"
    for fifo in fifos:
        os.mkfifo(fifo)
    flags = ("-D", -1, "--control", f"fifo:{fifos[0]},{fifos[1]}", "-x,", "-e", "faults")
    last = stat("stat", *flags, sys.executable, "-c", CLIENT, *fifos).stderr.splitlines()[-1]
    assert 1000 <= int(counts(last)["faults"]) < 1100


def test_a_delay_leaves_out_the_start():
    text = reperf("stat", "-D", 60000, "-x,", "-e", "faults", "true").stderr
    assert counts(text.splitlines()[-1]) == {"faults": "<not counted>"}
    for text in both("-D", 1, "-e", "task-clock", "sleep", 0.1):
        assert re.search("Events disabled\n.*Events enabled\n", text)


def test_pre_and_post_run_around_each_run():
    flags = ("stat", "-r", 2, "--pre", "echo pre", "--post", "echo post", "-n", "echo", "run")
    assert reperf(*flags).stdout == newest_perf(*flags).stdout == "pre\nrun\npost\n" * 2


def test_the_counts_can_go_to_a_descriptor():
    ours, theirs = (
        each("stat", "--log-fd", 1, "-x,", *EVENTS, "true") for each in (reperf, newest_perf)
    )
    assert (shape(ours.stdout), ours.stderr) == (shape(theirs.stdout), "")


def test_verbose_shows_the_raw_readings():
    for text in both("-v", "-e", "faults:u", "true"):
        assert re.search(r"faults:u: \d+ (\d+) \1$", text, re.MULTILINE)


def test_a_filter_narrows_a_tracepoint():
    events = ("-e", "syscalls:sys_enter_write", "--filter", "count == 3")
    result = traced_reperf("stat", "-x,", *events, "sh", "-c", "echo a; echo bb; echo cc")
    assert counts(result.stderr) == {"syscalls:sys_enter_write": "2"}


def test_no_number_of_runs_means_until_ctrl_c():
    command = [*REPERF, "stat", "-r", "0", "-x,", "-e", "faults", "true"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as stat:
        lines = [stat.stderr.readline() for _ in range(3)]
        stat.send_signal(signal.SIGINT)
        stat.communicate(timeout=60)
    assert (stat.returncode, [set(counts(line)) for line in lines]) == (
        -signal.SIGINT,
        [{"faults"}] * 3,
    )


def test_each_interval_can_clear_the_screen():
    text = run(
        *REPERF, "stat", "-I", 5, "--interval-count", 2, "--interval-clear", *EVENTS, "sleep", 100
    ).stderr
    assert text.count("\x1b[H\x1b[2J#           time") == 2
