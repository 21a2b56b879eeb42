"""The three commands on real processes: live, and on recordings that perf reads too."""

import re
import signal
import subprocess

import pytest
from support.programs import compile_program
from support.tools import REPERF, newest_perf, reperf, unavailable
from support.trace_builder import MAPPERS
from support.tracefs import MOUNT_POINT, traced_perf, traced_reperf, with_tracefs

pytestmark = pytest.mark.heavy

CALLS = r"""
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
__attribute__((noinline)) int opens_nothing(void) { return open("/no/such/file", O_RDONLY) + 1; }
int main(int argc, char **argv) {
    char byte;
    int zero = open("/dev/zero", O_RDONLY);
    if (argc > 1) {
        puts("ready");
        fflush(stdout);
        while (read(zero, &byte, 1)) usleep(10000);
    }
    for (int i = 0; i < 100; i++) pread(zero, &byte, 1, 77);
    opens_nothing();
    usleep(60000);
    return 3;
}
"""

# It fills one ring while the recorder is stopped, and makes no further call until it is killed.
FLOOD = r"""
#include <sched.h>
#include <signal.h>
#include <unistd.h>
int main(void) {
    cpu_set_t cpus = {0};
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    alarm(1);
    kill(getppid(), SIGSTOP);
    for (int i = 0; i < 20000; i++) getppid();
    kill(getppid(), SIGCONT);
    for (;;) {}
}
"""


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("calls") / "calls", CALLS, "-O1")


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("threads") / "threads", MAPPERS, "-pthread")


def copies_strings():
    return (
        "_val;"
        in with_tracefs("cat", f"{MOUNT_POINT}/events/syscalls/sys_enter_openat/format").stdout
    )


def test_live_lines_and_summary(calls):
    result = traced_reperf("trace", "-S", "-e", "pread64,*sleep", calls, check=False)
    assert result.returncode == 3
    file = "</dev/zero>" if copies_strings() else ""
    reads = re.findall(
        rf"calls/\d+ pread64\(fd: 3{file}, \S+ \S+ count: 1, pos: 77\) += 1", result.stderr
    )
    assert len(reads) == 100
    assert float(re.search(r"\( *([\d.]+) ms\): calls/\d+ \w*sleep", result.stderr)[1]) >= 60
    assert not re.search(r"close|openat", result.stderr)


@pytest.mark.parametrize("mode", ["dwarf", "auto"])
def test_live_failures_with_their_stacks(calls, mode):
    flags = "-e", "openat", "--failure", "--call-graph", mode
    text = traced_reperf("trace", *flags, calls, check=False).stderr
    assert re.search(r"= -1 ENOENT .*\n(.*\n){1,2} +opens_nothing \(.*\n +main \(", text)
    assert "kernel" not in text
    assert ('"/no/such/file"' in text) == copies_strings()


def test_attaching_names_open_files_and_ends_with_ctrl_c(calls):
    with_tracefs("true")
    script = f'mount -t tracefs nodev {MOUNT_POINT} 2> /dev/null; exec "$@"'
    with subprocess.Popen([calls, "on"], stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        words = ["unshare", "-m", "sh", "-c", script, "sh", *REPERF, "trace", "-S", "-e", "read"]
        try:
            with subprocess.Popen([*words, "-p", str(target.pid)], stderr=subprocess.PIPE) as trace:
                first = trace.stderr.readline() + trace.stderr.readline()
                trace.send_signal(signal.SIGINT)
                rest = trace.stderr.read()
        finally:
            target.kill()
    assert b"read(fd: 3</dev/zero>, " in first
    assert b"Summary of events" in rest
    assert trace.returncode == 0


def test_full_ring_that_falls_quiet_is_told_of(tmp_path):
    app = compile_program(tmp_path / "app", FLOOD, "-D_GNU_SOURCE")
    traced_reperf("trace", "record", "-N", "-m", "8", app, cwd=tmp_path, check=False)
    assert "LOST lost 0" in reperf("script", "--show-lost-events", cwd=tmp_path).stdout


def test_ring_that_is_only_nearly_full_is_not_told_of(tmp_path):
    """Some burst leaves less room than a large record needs."""
    source = """#include <unistd.h>
    int main(void) {
        for (int n = 8; n < 18; n++) { usleep(50000); for (int i = n; i--;) getppid(); }
    }"""
    app = compile_program(tmp_path / "app", source, "-static")
    traced_reperf("trace", "record", "-N", "-m", "1", app, cwd=tmp_path)
    result = reperf("script", "--show-lost-events", cwd=tmp_path)
    assert "lost" in result.stderr or "LOST" not in result.stdout


def test_summary_in_the_minimal_build(calls, minimal):
    command = *minimal, "trace", "-s", "-e", "pread64"
    count = re.search(r"pread64 +(\d+) +0 ", with_tracefs(*command, calls, check=False).stderr)[1]
    assert 100 <= int(count) < 110  # the loader makes a few


def test_32_bit_program(tmp_path):
    program = compile_program(tmp_path / "calls", CALLS, "-m32")
    text = traced_reperf("trace", "-e", "pread64", program, check=False).stderr
    assert len(re.findall(r"pread64\(fd: 3, \S+ \S+ count: 1, pos: 77\) += 1", text)) == 100


@pytest.mark.parametrize("recorder", [traced_reperf, traced_perf])
def test_summary_of_a_recording_is_perfs(threads, tmp_path, recorder):
    recorder("trace", "record", "-N", "-o", "perf.data", threads, cwd=tmp_path)
    words = "trace", "-s", "-i", "perf.data"
    ours, theirs = (run(*words, cwd=tmp_path).stderr for run in (reperf, traced_perf))
    assert re.search(r"munmap +30\d ", ours)
    ours = ours.replace("         ?" * 5, "     0.000" * 4 + "      0.00%")  # perf's for no entry
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())  # ties go in any order


def test_latencies_of_a_recording_are_perfs(threads, tmp_path):
    events = "sched:sched_switch,sched:sched_waking,sched:sched_stat_runtime"
    traced_reperf("record", "-N", "-e", events, threads, cwd=tmp_path)
    ours, theirs = (run("sched", "latency", cwd=tmp_path).stdout for run in (reperf, newest_perf))
    rows = [re.findall(r"^  threads:.*? ms \| +\d+ ", text, re.M) for text in (ours, theirs)]
    assert len(rows[0]) == 1
    assert rows[0] == rows[1]


def test_sleeps_of_one_process_are_no_runs(calls, tmp_path):
    with subprocess.Popen([calls, "on"], stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        try:
            traced_reperf("sched", "record", "-N", "-p", target.pid, "sleep", "0.3", cwd=tmp_path)
        finally:
            target.kill()
    text = reperf("sched", "timehist", cwd=tmp_path).stdout
    times = re.findall(r"calls\[\d+\] +([\d.]+) +\S+ +([\d.]+)", text)
    assert len(times) > 2
    assert sum(float(run) for _, run in times) < sum(float(wait) for wait, _ in times) / 2


def test_contention_of_a_recording_is_perfs(threads, tmp_path):
    if with_tracefs(
        "test", "-d", f"{MOUNT_POINT}/events/lock/contention_end", check=False
    ).returncode:
        unavailable("this kernel does not trace lock contention")
    traced_reperf("lock", "record", "-N", threads, cwd=tmp_path)
    words = "lock", "contention", "-t", "-q", "-x,"
    ours, theirs = reperf(*words, cwd=tmp_path).stdout, newest_perf(*words, cwd=tmp_path).stderr
    rows = [sorted(re.findall(r"^(.*, [1-9]\d*), \S+$", text, re.M)) for text in (ours, theirs)]
    assert rows[0] == rows[1]
    assert ours.count(", threads") >= len(rows[0]) > 0
