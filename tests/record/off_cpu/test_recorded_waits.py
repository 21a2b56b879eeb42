"""Programs that time their own waits, from `record --off-cpu` through to `stalls`."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.programs import compile_program
from support.recording import as_ordinary_user, running, wait_until
from support.tools import REPERF, newest_perf, refusal, reperf, tool
from support.tracefs import traced_reperf, with_tracefs, without_tracefs
from support.waiting_program import assert_chain, build, measured, own_names, stall_of

import reperf as api

pytestmark = pytest.mark.heavy
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="/proc shows no link register")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("waiting"))


@pytest.fixture
def data(tmp_path):
    return tmp_path / "perf.data"


@pytest.mark.parametrize("mode", ["auto", "fp", "dwarf"])
def test_a_chain_has_its_true_times_and_wakers(program, data, mode):
    result = traced_reperf(
        "record", "--off-cpu", "--call-graph", mode, "-o", data, program, "chain"
    )
    assert_chain(data, result.stdout, has_whole_stacks=mode != "fp")


def test_perfs_recording_serves_too(program, data):
    events = ("-e", "sched:sched_switch,sched:sched_waking", "--switch-events", "-k", "mono")
    command = (tool("perf-new"), "record", *events, "--call-graph", "dwarf", "-o", data)
    assert_chain(data, with_tracefs(*command, program, "chain").stdout)
    stats = reperf("report", "-i", data, "--unwind-stats").stdout
    samples = newest_perf("script", "-i", data, "-G", "-F", "tid").stdout.split()
    assert f"Unwound stacks: {len(samples)}\n" in stats


def test_the_cause_of_a_wait_for_a_lock_is_what_its_holder_computed(program, data):
    output = traced_reperf("record", "--off-cpu", "-o", data, program, "lock").stdout
    reader, (holder,) = measured(output, "look_up")[0], measured(output, "compress_all")
    stall = stall_of(data, reader)
    assert stall.cause.thread.tid == holder.tid
    waker = next(each for each in stall.wakers if each.thread.tid == holder.tid)
    activities = {each.state: each for each in waker.meanwhile}
    assert own_names(activities["running"].frames)[-2:] == ["compress_all", "compressor"]
    # On a busy machine the holder may wait for a CPU for longer than it runs.
    assert stall.cause.state in ("running", "waiting for a CPU")
    assert stall.cause.frames == activities[stall.cause.state].frames
    stats = reperf("report", "-i", data, "--unwind-stats").stdout
    counted = int(re.search(r"Unwound stacks: (\d+)", stats)[1])
    assert counted <= len(newest_perf("script", "-i", data, "-G", "-F", "tid").stdout.split())


def switches(pid):
    """Of each thread, once all are asleep."""
    texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    blocked = [text for text in texts if "\nState:\tS" in text]
    waiting = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm")]
    if len(blocked) < 3 or not {"left\n", "right\n"} <= set(waiting):
        return None
    return sorted(re.findall(r"_ctxt_switches:\s(\d+)", "".join(texts)))


@on_x86
@pytest.mark.parametrize("flags", [(), ("--call-graph", "dwarf"), ("--off-cpu-thresh", "50")])
def test_a_deadlock_counts_throughout_with_its_stacks(program, data, flags):
    with running(program, "deadlock") as process:
        wait_until(lambda: switches(process.pid))
        before, started = switches(process.pid), time.monotonic()
        reperf("record", "--off-cpu", *flags, "-o", data, "-p", process.pid, "sleep", "0.3")
        elapsed = time.monotonic() - started
        assert switches(process.pid) == before
    stalls = api.open(data).stalls()
    assert sorted((each.idle, own_names(each.frames)) for each in stalls) == [
        (False, ["take_second", "take_both", "left"]),
        (False, ["take_second", "take_both", "right"]),
        (True, ["main"]),
    ]
    assert not any(each.ended or any(f.guessed for f in each.frames) for each in stalls)
    (duration,) = {each.duration for each in stalls}
    assert 0.3e9 <= duration <= elapsed * 1e9
    half = reperf("export", "--format", "folded", "-i", data, "-o", "-", "--time", "0%-50%").stdout
    total = sum(int(line.split()[-1]) for line in half.splitlines())
    assert total == pytest.approx(1.5 * duration, rel=0.001)


@on_x86
def test_each_file_of_a_flight_recorder_has_the_deadlock(program, data):
    with running(program, "deadlock") as process:
        wait_until(lambda: switches(process.pid))
        flags = ("--off-cpu", "--switch-output=200ms", "-o", data, "-p", process.pid)
        command = map(str, (*REPERF, "record", *flags))
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as recorder:
            wait_until(lambda: len(list(data.parent.glob("perf.data.2*"))) >= 2)
            recorder.send_signal(signal.SIGINT)
    first, second = (api.open(path).stalls() for path in sorted(data.parent.glob("*.2*"))[:2])
    assert [len(first), len(second)] == [3, 3]
    earlier, later = first[0].waits[0], second[0].waits[0]
    assert later.start == earlier.start + earlier.duration


@on_x86
def test_an_ordinary_user_gets_true_times_and_the_stacks_of_long_sleeps(program, data):
    output = as_ordinary_user(*REPERF, "record", "-N", "--off-cpu", "-o", data, program, "chain")
    (reader,) = measured(output.stdout, "look_up")
    stall = stall_of(data, reader)
    assert own_names(stall.frames) == ["look_up", "reader"]


STALE_CALL = r"""
#include <unistd.h>
#define KEEP __attribute__((noipa))
KEEP void use(char *room) { __asm__ volatile("" : : "r"(room) : "memory"); }
KEEP void sleeper(int size) { char room[size]; if (size > 16) usleep(300000); use(room); }
KEEP void finished(void) { char room[512]; use(room); sleeper(16); __asm__(""); }
KEEP void true_caller(void) { sleeper(4096); use(0); }
int main(int count, char **words) { usleep(1); if (count > 1) finished(); true_caller(); }
"""


@on_x86
@pytest.mark.parametrize(
    ("words", "ending"),
    [([], "true_caller (guessed)"), (["stale"], "[stack cut: several callers fit]")],
)
@pytest.mark.parametrize("mode", ["auto", "dwarf"])
def test_a_call_that_has_ended_is_no_sleepers_caller(tmp_path, data, words, ending, mode):
    app = compile_program(tmp_path / "app", STALE_CALL)
    flags = "--off-cpu", "--off-cpu-thresh", "20", "--call-graph", mode
    reperf("record", *flags, "-o", data, app, *words)
    text = reperf("script", "-i", data, "-F", "ip,sym,unwind").stdout
    assert re.search(rf"usleep\n.* sleeper\n.*{re.escape(ending)}", text), text
    assert "record from before the thread sleeps" in reperf("report", "--stdio", "-i", data).stderr


@on_x86
def test_converted_chains_keep_the_cause_of_a_sleepers_guess(tmp_path, data):
    app, plain = compile_program(tmp_path / "app", STALE_CALL), tmp_path / "plain.data"
    flags = "--off-cpu", "--off-cpu-thresh", "20", "--call-graph", "dwarf"
    reperf("record", *flags, "-o", data, app)
    reperf("inject", "--convert-callchain", "-i", data, "-o", plain)
    assert "guessed caller (already asleep" in reperf("report", "--stdio", "-i", plain).stderr


@on_x86
def test_a_sleepers_unknown_frame_pointer_is_not_a_missing_rule(tmp_path, data):
    """Its call of `sleeper` lies further up than the stack is read."""
    app = compile_program(tmp_path / "app", STALE_CALL.replace("(4096)", "(1 << 18)"))
    reperf("record", "--off-cpu", "--off-cpu-thresh", "20", "-o", data, app)
    text = reperf("script", "-i", data, "-F", "ip,sym,unwind").stdout
    assert re.search(r" sleeper\n.*\[stack cut: already asleep\]", text), text


def test_the_file_tells_of_a_stop_at_which_no_thread_sleeps(data):
    with running("sh", "-c", "echo; while :; do :; done") as process:
        try:
            reperf("record", "--off-cpu", "-o", data, "-p", process.pid, "true")
        finally:
            process.kill()
    text = newest_perf("script", "-i", data, "-G", "-F", "tid,event").stdout
    assert text.split()[-2:] == ["0", "offcpu-time:"]


VFORK = r"""
#include <unistd.h>
__attribute__((noipa)) void nap(void) { usleep(300000); __asm__(""); }
int main(void) { nap(); if (!vfork()) { usleep(300000); _exit(0); } }
"""


@on_x86
@pytest.mark.parametrize("mode", ["auto", "dwarf"])
def test_registers_that_proc_lacks_are_no_missing_rules(tmp_path, data, mode):
    app = compile_program(tmp_path / "app", VFORK, "-fno-omit-frame-pointer")
    reperf("record", "--off-cpu-thresh", "20", "--call-graph", mode, "-o", data, app)
    result = reperf("stalls", "-i", data)
    assert "no rule" not in result.stderr
    assert "already asleep" in result.stderr
    assert "a child" in result.stdout
    assert "the disk" not in result.stdout


FLOOD = r"""
#include <unistd.h>
int main(void) {
    char byte;
    write(1, "\n", 1);
    read(0, &byte, 1);
    for (int i = 0; i < 8000; i++) usleep(1);
}
"""


@pytest.mark.parametrize("flags", [("--off-cpu",), ("--off-cpu-thresh", "20")])
def test_a_loss_that_no_record_follows_is_told_of(tmp_path, data, flags):
    app = compile_program(tmp_path / "app", FLOOD)
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    with running(*one_cpu, *REPERF, "record", *flags, "-m", "32", "-o", data, app) as recorder:
        child = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()[0]
        recorder.send_signal(signal.SIGSTOP)
        try:
            recorder.stdin.close()
            wait_until(lambda: "\nState:\tZ" in Path(f"/proc/{child}/status").read_text())
        finally:
            recorder.send_signal(signal.SIGCONT)
        recorder.wait(120)
    assert "LOST lost 0" in newest_perf("script", "-i", data, "--show-lost-events", "-G").stdout


ORPHAN = r"""
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    char byte;
    if (!fork()) {
        pid_t parent = getpid();
        if (fork()) return 0;
        while (getppid() == parent) {}
        dprintf(1, "%d\n", getpid());
    }
    return read(0, &byte, 1);
}
"""


def test_an_orphan_is_still_watched(tmp_path, data):
    app = compile_program(tmp_path / "app", ORPHAN)
    command = map(str, (*REPERF, "record", "--off-cpu-thresh", "20", "-o", data, app))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        orphan = int(recorder.stdout.readline())
        wait_until(lambda: "\nState:\tS" in Path(f"/proc/{orphan}/status").read_text())
        recorder.send_signal(signal.SIGINT)
        recorder.wait(120)
    stalls = api.open(data).filter(tid=orphan).stalls(over=0)
    assert "input or output" in [each.reason for each in stalls]


def test_without_tracefs_it_records_and_says_what_is_missing(data):
    errors = without_tracefs(*REPERF, "record", "--off-cpu", "-o", data, "sleep", "0.05").stderr
    assert "will name no wakers: tracefs is not mounted; run: sudo mount" in errors
    assert "a timer" in reperf("stalls", "-i", data).stdout


@pytest.mark.skipif(os.cpu_count() < 2, reason="it needs two CPUs")
def test_some_cpus_alone_would_overstate_waits(program, data):
    line = refusal("record", "--off-cpu", "-C", "0", "-o", data, "-p", os.getpid(), "true")
    assert "--off-cpu cannot go with -C" in line
