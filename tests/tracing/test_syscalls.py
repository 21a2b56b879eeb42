"""`trace -i`, on recordings built in code."""

import re

import pytest
from support.tools import refusal
from support.trace_builder import SCHED, SYSCALLS, TraceBuilder, called, kallsyms
from support.tracefs import traced_perf

from reperf.profile.sinks.needs import Needs
from reperf.session.session import ReadOptions, Session
from reperf.tracing.syscalls.calls import SyscallTimes
from reperf.tracing.syscalls.choice import CallChoice

READ, WRITE, CLOSE, MMAP, DUP2, CLONE, EXECVE, FCNTL, FUTEX = 0, 1, 3, 9, 33, 56, 59, 72, 202
CLONE, FORK, UNSHARE, IO_URING_ENTER = 56, 57, 272, 426
CLONE_FILES, CLONE_THREAD = 0x400, 0x10000
WITH_PATHS = (*SYSCALLS, "syscalls:sys_enter_openat")


@pytest.fixture
def output(command, tmp_path):
    def read(data, *flags):
        return command("trace", "-i", data.write(tmp_path / "perf.data"), "-o-", *flags).out

    return read


@pytest.fixture
def calls(output):
    def read(data, *flags):
        lines = output(data, *flags).splitlines()
        return [" ".join(line.partition("): ")[2].split()[1:]) for line in lines]

    return read


@pytest.mark.heavy
@pytest.mark.parametrize("flags", ["-s", "--errno-summary --max-summary 3"])
def test_summary_is_perfs(output, tmp_path, flags):
    ours = output(called(600), *flags.split())
    assert ours.count("events,") == 8
    assert ours == traced_perf("trace", "-i", tmp_path / "perf.data", *flags.split()).stderr


@pytest.mark.heavy
@pytest.mark.parametrize("flags", ["", "--failure -T", "--duration 0.1 --show-cpu --no-comm"])
def test_lines_are_perfs(output, tmp_path, flags):
    ours = output(called(300, seed=3), *flags.split()).splitlines()
    # perf takes the names of arguments from this machine, and names no errno in a recording.
    traced_perf("trace", "-i", "perf.data", "-o", "lines", *flags.split(), cwd=tmp_path)
    theirs = (tmp_path / "lines").read_text().splitlines()

    def alike(line):
        line = re.sub(r", __\w+_val: -?\d+", "", re.sub(r"-1 \S+ \(", "-1 (", line))
        return line if "write(fd" not in line else line.partition("write(")[0]

    assert len(theirs) > 10
    assert list(map(alike, ours[: len(theirs)])) == list(map(alike, theirs))


def test_arguments_and_results(calls):
    data = TraceBuilder(*SYSCALLS).comm(7, "app").comm(8, "child")
    data.call(7, MMAP, [0, 8192, 3, 0x22, -1], 0x7F00_0000).call(7, READ, [0, 0x10, 1], -11)
    data.call(7, 257, [-100, 0x10, 0o2001102, 0o644], -2).call(7, 257, [3, 0x10, 0, 0o777], 4)
    data.call(7, FUTEX, [0x10, 0x81, 1, 9, 9, 9], 1).call(7, FCNTL, [4, 3, 77], 0o4002)
    data.call(7, CLONE, [0x1200011, 0, 9, 0x20], 8).call(7, 62, [8, 9]).call(7, 7, [0x10, 1, -1])
    data.call(7, 8, [4, -60, 0]).call(7, 999, [1], -38).call(7, READ, [4], -512).enter(7, 231, [3])
    assert calls(data) == [
        "mmap(len: 8192, prot: READ|WRITE, flags: PRIVATE|ANONYMOUS) = 0x7f000000",
        "read(fd: 0, buf: 0x10, count: 1) = -1 EAGAIN (Resource temporarily unavailable)",
        "openat(dfd: CWD, filename: 0x10, flags: RDWR|CLOEXEC|CREAT|TRUNC, mode: IRUGO|IWUSR)"
        " = -1 ENOENT (No such file or directory)",
        "openat(dfd: 3, filename: 0x10, flags: RDONLY) = 4",
        "futex(uaddr: 0x10, op: WAKE|PRIVATE_FLAG, val: 1) = 1",
        "fcntl(fd: 4, cmd: GETFL) = RDWR|NONBLOCK",
        "clone(clone_flags: CHILD_CLEARTID|CHILD_SETTID|SIGCHLD, child_tidptr: 0x20) = 8 (child)",
        "kill(pid: 8 (child), sig: KILL) = 0",
        "poll(ufds: 0x10, nfds: 1, timeout_msecs: -1) = 0 (Timeout)",
        "lseek(fd: 4, offset: -60, whence: SET) = 0",
        "syscall_999(arg0: 0x1) = -1 ENOSYS (Function not implemented)",
        "read(fd: 4) = -1 ERESTARTSYS (To be restarted if SA_RESTART is set)",
        "exit_group(error_code: 3) = ?",
    ]


@pytest.mark.parametrize(
    ("machine", "openat", "directory", "pread", "position"),
    [
        ({"arch": "aarch64"}, 56, 0o40000, 67, [2**32 + 1]),
        ({"arch": "riscv64"}, 56, 0o200000, 67, [2**32 + 1]),
        ({"arch": "s390x", "big_endian": True}, 288, 0o200000, 180, [2**32 + 1]),
        ({"arch": "ppc64le"}, 286, 0o40000, 179, [2**32 + 1]),
        ({"arch": "i686", "long_size": 4}, 295, 0o200000, 180, [1, 1]),
        ({"arch": "armv7l", "long_size": 4}, 322, 0o40000, 180, [9, 1, 1]),
    ],
)
def test_names_follow_the_recording(calls, machine, openat, directory, pread, position):
    data = TraceBuilder(*SYSCALLS, **machine).call(7, openat, [-100, 0, directory], 3)
    assert calls(data.call(7, pread, [3, 0, 0, *position])) == [
        "openat(dfd: CWD, flags: RDONLY|DIRECTORY) = 3",
        "pread64(fd: 3, pos: 4294967297) = 0",
    ]


def test_32_bit_program_has_its_own_numbers(calls):
    data = TraceBuilder(*SYSCALLS, arch="aarch64").call(7, 57, [1]).enter(7, 221)
    data.comm(7, "old", is_exec=True).mmap(7, 0xF700_0000, "[sigpage]").leave(7, 221)
    data.fork(7, 8).call(8, 6, [2]).call(8, 45, [], 0xF000_0000 - 2**32).call(9, 57, [3])
    assert calls(data) == [
        "close(fd: 1) = 0",
        "execve() = 0",
        "close(fd: 2) = 0",
        "brk() = 0xf0000000",
        "close(fd: 3) = 0",
    ]


def test_descriptor_has_its_path_only_while_that_is_sure(calls):
    data = TraceBuilder(*WITH_PATHS).open(7, "/etc/a\n", 3).call(8, READ, [3], pid=7)
    data.call(7, DUP2, [3, 1], 1).enter(7, FORK).fork(7, 9).call(7, CLOSE, [3]).call(7, READ, [3])
    data.call(9, READ, [3]).comm(9, "new", is_exec=True).call(9, READ, [3]).call(9, READ, [1])
    data.now += 10**7
    data.lost(1).call(9, READ, [1])
    path = "</etc/a\\x0a>"
    assert calls(data, "-e", "openat")[0].startswith('openat(dfd: CWD, filename: "/etc/a')
    assert calls(data, "-e", "dup2", "-t", "7")[0] == "dup2(oldfd: 3, newfd: 1) = 1"
    reads = [line for line in calls(data, "-e", "read") if line]
    assert reads == [f"read(fd: {fd}) = 0" for fd in (f"3{path}", 3, f"3{path}", 3, 1, 1)]


@pytest.mark.parametrize(
    ("call", "flags", "is_sure"),
    [
        (IO_URING_ENTER, 9, False),
        (UNSHARE, CLONE_FILES, False),
        (CLONE, CLONE_FILES, False),
        (CLONE, CLONE_THREAD, False),
        (CLONE, CLONE_FILES | CLONE_THREAD, True),
        (CLONE, 17, True),
    ],
)
def test_descriptor_that_may_change_unseen_has_no_path_until_exec(calls, call, flags, is_sure):
    data = TraceBuilder(*WITH_PATHS).open(7, "/a", 3).call(7, call, [flags]).open(7, "/b", 4)
    data.call(7, READ, [3]).call(7, READ, [4]).comm(7, "new", is_exec=True)
    data.leave(7, 59).open(7, "/c", 3).call(7, READ, [3])
    shown = ("3</a>", "4</b>", "3</c>") if is_sure else (3, 4, "3</c>")
    assert calls(data, "-e", "read") == [f"read(fd: {fd}) = 0" for fd in shown]


def test_child_lacks_what_was_opened_during_its_fork(calls):
    data = TraceBuilder(*WITH_PATHS).open(7, "/a", 3).enter(7, FORK).open(8, "/b", 4, pid=7)
    data.fork(7, 9).call(9, READ, [3]).call(9, READ, [4])
    assert calls(data, "-e", "read") == ["read(fd: 3</a>) = 0", "read(fd: 4) = 0"]


def test_call_that_never_ends_is_shown(calls):
    data = TraceBuilder(*SYSCALLS).enter(7, READ, [4]).call(8, CLOSE, [5]).leave(7, READ, 1)
    assert calls(data.enter(8, FUTEX, [0x10, 0x80])) == [
        "read(fd: 4) ...",
        "close(fd: 5) = 0",
        "... [continued]: read()) = 1",
        "futex(uaddr: 0x10, op: WAIT|PRIVATE_FLAG) ...",
    ]


def test_exit_past_a_loss_is_not_that_of_the_last_entry(calls):
    data = TraceBuilder(*SYSCALLS).enter(7, READ, [4], time=2 * 10**9)
    data.lost(2, time=3 * 10**9 + 1).leave(7, READ, 1, time=3 * 10**9)
    assert "read(fd: 4) = 1" not in calls(data) and "... [continued]: read()) = 1" in calls(data)


def test_descriptor_has_no_path_from_the_first_record_past_a_loss(calls):
    data = TraceBuilder(*WITH_PATHS).open(7, "/a", 3).call(7, READ, [3])
    data.lost(2, time=3 * 10**9 + 2).enter(8, READ, [3], pid=7, time=3 * 10**9)
    data.now = 4 * 10**9
    data.open(7, "/b", 4).call(7, READ, [4])
    shown = ["read(fd: 3</a>) = 0", "read(fd: 3) ...", "read(fd: 4</b>) = 0"]
    assert list(filter(None, calls(data, "-e", "read"))) == shown


def test_sinks_of_one_session_each_see_a_loss(tmp_path):
    data = TraceBuilder(*SYSCALLS).enter(7, READ, time=2 * 10**9)
    data.lost(2, time=3 * 10**9 + 1).leave(7, READ, time=3 * 10**9)
    with Session.open(str(data.write(tmp_path / "perf.data")), ReadOptions()) as session:
        sinks = [SyscallTimes(session, CallChoice(), {}, Needs()) for _ in range(2)]
        session.run(*sinks)
    assert [sink.durations.of(0).most for sink in sinks] == [0, 0]


def test_exit_without_its_entry_has_no_duration(output):
    data = TraceBuilder(*SYSCALLS).call(7, READ).leave(7, WRITE, -1, time=9 * 10**9)
    assert re.search(r"write +1 +1( +\?){5}\n", output(data, "-s"))
    data.enter(7, WRITE, time=10**10).leave(7, WRITE, time=10**10 + 2 * 10**6)
    assert re.search(r"write +2 +1( +2\.000){4} +0\.00%", output(data, "-s"))


def test_total_counts_a_fork_once(output):
    data = TraceBuilder(*SYSCALLS).call(7, CLONE, result=8).fork(7, 8).leave(8, CLONE)
    assert re.search(r"clone +1 ", output(data, "-s", "--summary-mode", "total"))


def test_exec_by_another_thread_ends_under_the_id_of_the_leader(output, calls):
    data = TraceBuilder(*SYSCALLS).comm(7, "app").fork(7, 7, tid=8).enter(7, READ, time=2 * 10**9)
    data.enter(8, EXECVE, [16], pid=7, time=3 * 10**9)
    data.comm(7, "new", is_exec=True, time=3 * 10**9 + 1).leave(7, EXECVE, time=3_004_000_000)
    assert re.search(r"execve +1 +0( +4\.000){4}", output(data, "-s"))
    (line,) = calls(data, "--duration", "1")
    assert line.startswith("execve(filename: 0x10")


def test_choosing_calls(output, calls):
    data = TraceBuilder(*SYSCALLS).call(7, READ).call(7, 19).call(8, CLOSE).call(7, 4)
    for flags, expected in {
        "-e READ*": "read readv",
        "-e !read,close": "readv stat",
        "-e file": "stat",
        "-p 8": "close",
        "--filter-pids 7": "close",
        "--max-events 1": "read",
    }.items():
        names = [line.partition("(")[0] for line in calls(data, *flags.split())]
        assert names == expected.split()
    assert " total, 8 events" in output(data, "-S", "--summary-mode", "total")


def test_pipe_with_stacks_and_a_damaged_sample(command, refused, tmp_path):
    data = TraceBuilder(*SYSCALLS, stacks=True).call(7, CLOSE, callers=[1, 2]).round()
    path = data.comm(7, "app").call(7, CLOSE).write(tmp_path / "pipe.data", pipe=True)
    assert re.search(r"app \(7\), 4 events(?s:.*)close +2 ", command("trace", "-si", path).err)
    data.records[-1] = data.records[-1].replace(data.pack("IH", 28, 2), data.pack("IH", 900, 2))
    assert "run past its record" in refused("trace", "-si", data.write(path))


@pytest.mark.heavy
def test_many_batches_are_those_that_workers_make(output):
    """A filter takes the path through the workers."""
    data = called(400)
    data.records += data.records[16:] * 400
    assert output(data, "-s") == output(data, "-s", "-C", "0")


def test_tracepoints(output, calls):
    data = TraceBuilder(*WITH_PATHS, SCHED[0]).comm(7, "app").open(7, "/a", 3).switch_to(7, 0, "R")
    assert output(data, "--no-comm", "-e", "syscalls:*,sched:sched_switch").splitlines() == [
        '     0.000 7 syscalls:sys_enter_openat(filename: "/a", tail: "/a")',
        '     0.002 7 sched:sched_switch(prev_comm: "a", prev_pid: 7, prev_prio: 120, '
        'next_comm: "b", next_prio: 120)',
    ]
    lines = calls(data, "-e", "close,sched:*", "--libtraceevent_print")
    assert lines == ["sched:sched_switch(prev_comm=a prev_state=R)"]


def test_stacks(output, tmp_path):
    ip, *callers = kallsyms(tmp_path / "kallsyms")[0]
    data = TraceBuilder(*SYSCALLS, stacks=True).kernel().call(7, CLOSE, ip=ip, callers=callers)
    lines = output(data, "--kallsyms", tmp_path / "kallsyms", "--max-stack", "2")
    names = ("__schedule", "schedule")
    assert lines.splitlines()[1:] == [f"{'':39}{name} ([kernel.kallsyms])" for name in names]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-e opne", "'opne' is neither"),
        ("-e read,!write", "goes before the whole list"),
        ("--duration soon", "not a number of milliseconds"),
        ("-- true", "cannot go with a command"),
        ("-o perf.data", "that is an input"),
    ],
)
def test_refusals(tmp_path, flags, cause):
    called(4).write(tmp_path / "perf.data")
    assert cause in refusal("trace", "-i", "perf.data", *flags.split(), cwd=tmp_path)


def test_output_is_replaced_only_by_a_trace(command, refused, tmp_path):
    path, data = tmp_path / "calls.txt", tmp_path / "perf.data"
    path.write_text("earlier")
    refused("trace", "-o", path, "-i", TraceBuilder(SYSCALLS[0]).enter(7, READ).write(data))
    assert path.read_text() == "earlier"
    command("trace", "-o", path, "-i", TraceBuilder(*SYSCALLS).call(7, READ).write(data))
    assert re.fullmatch(r" +0\.000 .* read\(.*\n", path.read_text())
