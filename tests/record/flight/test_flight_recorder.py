"""Each file of a flight recorder must stand alone, in perf too."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import pytest
from support.programs import PRELUDE, compile_program
from support.recording import QUICK, assert_whole, cpu_seconds, running, stacks, wait_until
from support.tools import REPERF, perf, refusal, reperf, tool, unavailable
from support.tracefs import traced_reperf

from reperf.record.flight.options import SwitchOutput

# A process that has ended, after it ran in a library that it had closed by then. Its child, which
# never calls exec, lives on in its mappings. The first line comes once all of that is over.
FAMILY = (
    PRELUDE
    + r"""
#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
KEEP int leaf(void) { spin_for(5); return sink; }
KEEP int mid(void) { return leaf() + 1; }
int main(int count, char **arguments) {
    struct pollfd input = {0, POLLIN};
    int ended[2];
    char byte;
    if (pipe(ended)) return 1;
    if (fork()) {
        close(ended[1]);
        return read(ended[0], &byte, 1);
    }
    void *library = dlopen(arguments[1], RTLD_NOW);
    ((void (*)(void))dlsym(library, "in_library"))();
    dlclose(library);
    prctl(PR_SET_NAME, "heir");
    pid_t parent = getpid();
    if (fork()) _exit(0);
    while (getppid() == parent) usleep(1000);
    dprintf(1, "%d\n", getpid());
    while (!poll(&input, 1, 0)) sink = mid();
    return 0;
}
"""
)
LIBRARY = PRELUDE + "void in_library(void) { spin_for(40); }"

# One thread blocks on a lock, which the other holds until it has worked for 400 ms.
STALL = (
    PRELUDE
    + r"""
#include <pthread.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
KEEP void hold_the_lock(void) { spin_for(400); }
KEEP void *need_the_lock(void *unused) { pthread_mutex_lock(&lock); spin_for(300); return unused; }
int main(void) {
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, 0, need_the_lock, 0);
    hold_the_lock();
    pthread_mutex_unlock(&lock);
    while (pthread_tryjoin_np(thread, 0)) sink++;
    return 0;
}
"""
)


@pytest.fixture(scope="module")
def family(tmp_path_factory, can_record):
    folder = tmp_path_factory.mktemp("family")
    library = compile_program(folder / "library.so", LIBRARY, "-shared", "-fPIC")
    return compile_program(folder / "family", FAMILY), library


@contextmanager
def flying(data, *arguments):
    """Yields the recorder, the number that its command printed, and a way to save a file."""
    line = [*REPERF, "record", "-o", data, *QUICK, *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(map(str, line), text=True, **pipes) as recorder:

        def save():
            recorder.send_signal(signal.SIGUSR2)
            return next(filter(None, map(dumped, recorder.stderr)))[0]

        try:
            yield recorder, int(recorder.stdout.readline()), save
        finally:
            recorder.stdin.close()
            recorder.stderr.read()


def dumped(text):
    return re.findall(r"record: Dump (.*\.\d{16}) \]", text)


def work(pid, seconds):
    before = cpu_seconds(pid)
    wait_until(lambda: cpu_seconds(pid) >= before + seconds)


def sample_times(path):
    lines = perf("script", "-i", path, "-F", "time", "-G").stdout.split()
    return [float(line.rstrip(":")) for line in lines]


def names(path, reader=reperf):
    lines = reader("script", "-i", path, "-F", "comm,ip,sym", "-G").stdout.splitlines()
    return Counter((line.split()[0], line.split()[-1]) for line in lines)


@pytest.mark.parametrize(
    "flags",
    [
        "--call-graph dwarf",
        pytest.param("-g -z", marks=pytest.mark.heavy),
        pytest.param("-g --overwrite --tail-synthesize", marks=pytest.mark.heavy),
    ],
)
def test_each_file_has_its_own_names_and_stacks(flags, family, data):
    with flying(data, *flags.split(), "--switch-output", *family) as (_, heir, save):
        files = [save()]
        for _ in range(2):
            work(heir, 0.05)
            files.append(save())
    assert {name for _, name in names(files[0], perf)} >= {"in_library"}
    for reader in ("perf", "perf-new", "reperf"):
        assert_whole(stacks(files[2], reader))
    assert {comm for comm, _ in names(files[2])} == {"heir"}
    times = [sample_times(path) for path in files]
    assert max(times[0]) < min(times[1]) <= max(times[1]) < min(times[2])
    assert not data.exists()


@pytest.mark.heavy
def test_overwriting_keeps_the_latest_samples_with_mappings_from_long_before(family, data):
    flags = ("-g", "--overwrite", "--switch-output", "-m", "8K")
    with flying(data, *flags, *family) as (_, heir, save):
        work(heir, 1.8)  # the history lets go of what ended over a second ago
        path = save()
    for reader in perf, reperf:
        found = names(path, reader)
        assert {comm for comm, _ in found} == {"heir"}
        assert found["heir", "leaf"] > 0.9 * found.total()
    assert_whole(stacks(path))
    assert found.total() < 150 * os.cpu_count() + 500
    tasks = perf("script", "-i", path, "--show-task-events", "-F", "comm").stdout
    assert "PERF_RECORD_EXIT" not in tasks
    header = perf("report", "-i", path, "--header-only").stdout
    times = sample_times(path)
    assert [float(t) for t in re.findall(r"sample : (\S+)", header)] == [times[0], times[-1]]


def test_files_of_one_size_hold_every_sample_once(three_calls, data):
    result = reperf("record", "-o", data, *QUICK, "-m", 1, "--switch-output=1K", three_calls)
    files = dumped(result.stderr)
    assert len(files) > 1
    assert sorted(map(str, data.parent.iterdir())) == files
    times = [each for path in files for each in sample_times(path)]
    assert times == sorted(set(times))


@pytest.mark.heavy
def test_only_the_latest_files_are_kept(endless, data):
    foreign = data.with_name("perf.data.2020010100000000")
    foreign.write_text("an earlier run's")
    flags = ("--switch-output=50ms", "--switch-max-files", 2)
    with running(*REPERF, "record", "-o", data, *QUICK, *flags, endless) as recorder:
        errors = b"".join(recorder.stderr.readline() for _ in range(4))
        recorder.stdin.close()
        files = dumped((errors + recorder.stderr.read()).decode())
    assert len(files) > 4
    assert sorted(map(str, data.parent.iterdir())) == [str(foreign), *files[-2:]]


@pytest.mark.heavy
def test_a_snapshot_is_whole_once_it_is_acknowledged(endless, data, tmp_path):
    commands, acks = tmp_path / "commands", tmp_path / "acks"
    os.mkfifo(commands)
    os.mkfifo(acks)
    flags = ("--overwrite", "--switch-output", f"--control=fifo:{commands},{acks}")
    with running(*REPERF, "record", "-o", data, *QUICK, *flags, endless), acks.open() as answers:
        commands.write_text("snapshot\n")
        assert answers.readline() == "ack\n"
        (path,) = tmp_path.glob("perf.data.*")
        assert "reperf" in perf("report", "-i", path, "--header-only").stdout


@pytest.mark.heavy
def test_an_event_that_is_not_recorded_starts_another_file(data):
    script = f"cd /; until ls {data}.2*; do sleep 0.05; done"
    flags = ("--switch-output-event", "syscalls:sys_enter_chdir")
    result = traced_reperf("record", "-o", data, *QUICK, *flags, "sh", "-c", script)
    first, _ = dumped(result.stderr)
    assert perf("evlist", "-i", first).stdout.split() == ["cpu-clock:u"]


def test_the_size_limit_ends_the_recording(endless, data):
    with running(*REPERF, "record", "-o", data, *QUICK, "--max-size=4K", endless) as recorder:
        assert b"size limit" in recorder.stderr.read()
    assert recorder.returncode == 0
    assert names(data, perf)["endless", "leaf"]


def test_a_timestamp_alone_gives_one_file_and_sigusr2_does_nothing(data):
    flags = ("--timestamp-filename", "sh", "-c", "kill -USR2 $PPID")
    result = reperf("record", "-o", data, *QUICK, *flags)
    assert dumped(result.stderr) == list(map(str, data.parent.iterdir()))


@pytest.mark.heavy
def test_a_pipe_gets_the_latest_samples_at_the_end(three_calls, data):
    result = reperf("record", *QUICK, "-g", "--overwrite", "-o", "-", three_calls, text=False)
    data.write_bytes(result.stdout)
    assert_whole(stacks(data))
    assert "need a plain file" in refusal("record", "--switch-output", "-o", "-", "true")


@pytest.mark.heavy
@pytest.mark.parametrize("stacks_from", ["", "--off-cpu-thresh=20"])
def test_a_long_wait_is_saved_whole_though_the_window_is_shorter(stacks_from, data, tmp_path):
    program = compile_program(tmp_path / "stall", STALL, "-pthread", "-D_GNU_SOURCE")
    flags = ("--switch-output=wait:300ms", "-m", "4K", *stacks_from.split())
    first = dumped(reperf("record", "-o", data, *flags, program).stderr)[0]
    text = reperf("export", "-i", first, "--format=folded", "--event=offcpu-time", "-o-").stdout
    waited = sum(map(int, re.findall(r"need_the_lock.* (\d+)$", text, re.MULTILINE)))
    assert waited > 0.3e9
    assert len(list(tmp_path.glob("perf.data.*"))) > 1


NAPS = r"""
#include <poll.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
int main(int argc, char **argv) {
    struct timespec until;
    usleep(250000);
    poll(0, 0, 250);
    pthread_mutex_lock(&lock);
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec++;
    if (argc > 1) pthread_mutex_timedlock(&lock, &until);
    else pthread_cond_timedwait(&work, &lock, &until);
    usleep(400000);
}
"""


@pytest.mark.heavy
@pytest.mark.parametrize(("arguments", "files"), [((), 1), (("lock",), 2)])
def test_a_stall_is_saved_and_an_idle_sleep_is_not(arguments, files, data, tmp_path):
    program = compile_program(tmp_path / "naps", NAPS, "-pthread")
    result = reperf("record", "-o", data, "--switch-output=stall:200ms", program, *arguments)
    paths = dumped(result.stderr)
    assert len(paths) == files
    stalls = reperf("stalls", "-i", paths[0])
    if arguments and "names are missing in libc" in stalls.stderr:
        unavailable("libc6-dbg is not installed")  # only a static function's name says "lock"
    assert ("for a lock" in stalls.stdout) == bool(arguments)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("signal", SwitchOutput()),
        ("1M", SwitchOutput(size=1 << 20)),
        ("1m", SwitchOutput(seconds=60)),
        ("512kb,2h", SwitchOutput(size=512 << 10, seconds=7200)),
        ("wait:100ms", SwitchOutput(wait=10**8)),
        ("Stall:2s", SwitchOutput(wait=2 * 10**9, skips_idle=True)),
    ],
)
def test_sizes_times_and_waits_are_told_apart(text, expected):
    assert SwitchOutput.parse(text) == expected


@pytest.mark.heavy
def test_a_wait_that_spans_files_is_shared_between_them(data):
    start = time.monotonic_ns()
    result = reperf("record", "-o", data, "--off-cpu", "--switch-output=200ms", "sleep", "0.7")
    elapsed = time.monotonic_ns() - start
    folded = ("export", "--format=folded", "--event=offcpu-time", "-o-", "-i")
    texts = [reperf(*folded, path, check=False).stdout for path in dumped(result.stderr)]
    waits = [sum(map(int, re.findall(r"nanosleep.* (\d+)$", text, re.M))) for text in texts]
    assert 0.68e9 < sum(waits) < elapsed
    assert sum(map(bool, waits)) > 1


@pytest.mark.heavy
def test_a_slow_reader_still_gets_the_whole_window_after_ctrl_c(endless, data):
    flags = (*QUICK, "--call-graph", "dwarf", "--overwrite", "-o", "-")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    script = f"echo $$ >&2; exec {endless}"
    with subprocess.Popen([*REPERF, "record", *flags, "sh", "-c", script], **pipes) as recorder:
        work(int(recorder.stderr.readline()), 0.05)
        recorder.send_signal(signal.SIGINT)
        time.sleep(1.2)
        data.write_bytes(recorder.stdout.read())
        assert f"({stacks(data).total()} samples)".encode() in recorder.stderr.read()


@pytest.mark.heavy
def test_each_file_has_the_jit_names_of_a_process_that_still_runs(data):
    program = (
        "import os, select, sys\n"
        "def busy(): return sum(range(100000))\n"
        "print(os.getpid(), flush=True)\n"
        "while not select.select([0], [], [], 0)[0]: busy()\n"
        "os.unlink(f'/tmp/perf-{os.getpid()}.map')"
    )
    command = (tool("python3.13"), "-c", program)
    with flying(data, "-g", "--jit", "--switch-output", *command) as (_, pid, save):
        files = [save()]
        for _ in range(2):
            work(pid, 0.05)
            files.append(save())
    for path in files[1:]:
        assert "py::busy" in reperf("script", "-i", path, "-F", "ip,sym").stdout
    both = reperf("report", "--stdio", "-n", "-i", files[1], "-i", files[2]).stdout
    assert "py::busy" in both


# It stops its recorder for more faults than a ring holds, has it save a file, and makes a few more.
OVERFLOW = r"""
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
static void fault(int count) {
    for (volatile char *page; count--; munmap((void *)page, 1))
        *(page = mmap(0, 1, 3, 34, -1, 0)) = 1;
}
int main(void) {
    kill(getppid(), SIGSTOP);
    fault(60000);
    kill(getppid(), SIGCONT);
    dprintf(1, "0\n");
    getchar();
    fault(10);
    return 0;
}
"""


@pytest.mark.heavy
@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_a_loss_counts_once_in_the_file_that_lacks_the_samples(flags, data, tmp_path):
    program = compile_program(tmp_path / "overflow", OVERFLOW)
    pinned = (tool("taskset"), "-c", min(os.sched_getaffinity(0)), program)
    line = ("-e", "page-faults/period=1/u", "--switch-output", *flags, *pinned)
    with flying(data, *line) as (_, _, save):
        save()
    texts = [
        reperf("report", "-i", path, "--stdio").stdout for path in sorted(tmp_path.glob("*.data.*"))
    ]
    first, second = (int(re.search(r"Lost Samples: (\d+)", text)[1]) for text in texts)
    assert first > 1000 and second == 0


@pytest.mark.heavy
def test_a_round_that_is_larger_than_the_window_is_saved(family, data):
    flags = ("--call-graph", "dwarf", "--overwrite", "--switch-output", "-m", "32K")
    with flying(data, *flags, *family) as (_, heir, save):
        for _ in range(3):
            work(heir, 0.1)
            os.kill(heir, signal.SIGSTOP)
            time.sleep(0.2)  # for some empty rounds
            path = save()
            os.kill(heir, signal.SIGCONT)
            assert len(sample_times(path)) >= 3


@pytest.mark.heavy
def test_it_goes_on_when_its_messages_cannot_be_written(three_calls, data):
    line = [*REPERF, "record", "-o", data, *QUICK, "-m", 1, "--switch-output=1K", three_calls]
    with open("/dev/full", "w") as full:
        assert subprocess.run(list(map(str, line)), stderr=full, check=False).returncode == 0
    assert len(list(data.parent.glob("perf.data.*"))) > 1
