"""Each program checks its own behaviour while it is traced, and fails if anything is amiss."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.programs import compile_program
from support.recording import wait_until
from support.tools import REPERF, perf
from support.traced import UNTIL_TRACED, trace, x86_only

from reperf.record.stepping.held_thread import hold
from reperf.record.stepping.threads import Thread

pytestmark = x86_only

CHECKS = (
    UNTIL_TRACED
    + r"""
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static void spin(unsigned turns) { while (turns--) sink++; }
static int has_time(long milliseconds) { return clock() < milliseconds * (CLOCKS_PER_SEC / 1000); }
static void expect_exit(pid_t child, int code) {
    int status;
    assert(waitpid(child, &status, WUNTRACED) == child);
    assert(WIFEXITED(status) && WEXITSTATUS(status) == code);
}
"""
)

BLOCKING_CALLS = r"""
int main(void) {
    int epoll = epoll_create1(0);
    struct epoll_event event;
    struct timespec moment = {0, 20000};
    sigset_t never;
    sigemptyset(&never);
    while (has_time(400)) {
        spin(100000);
        assert(epoll_wait(epoll, &event, 1, 1) == 0);
        spin(20000);
        assert(sigtimedwait(&never, 0, &moment) < 0 && errno == EAGAIN);
        assert(nanosleep(&moment, 0) == 0);
    }
}
"""

LARGE_WRITES = r"""
static char block[1 << 20];
int main(void) {
    int ends[2];
    assert(pipe(ends) == 0);
    pid_t reader = fork();
    if (!reader) {
        close(ends[1]);
        while (read(ends[0], block, sizeof block) > 0) {}
        return 0;
    }
    while (has_time(300)) {
        spin(100000);
        assert(write(ends[1], block, sizeof block) == sizeof block);
    }
    close(ends[1]);
    expect_exit(reader, 0);
}
"""

QUEUED_SIGNALS = r"""
static volatile long expected, done;
static void on_signal(int number, siginfo_t *info, void *context) {
    assert(info->si_code == SI_QUEUE && info->si_value.sival_int == expected++);
}
static void *receive(void *unused) { while (!done) spin(1000); return 0; }
int main(void) {
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGRTMIN, &action, 0);
    pthread_t receiver;
    pthread_create(&receiver, 0, receive, 0);
    int sent = 0;
    for (; has_time(400); usleep(2000))
        assert(pthread_sigqueue(receiver, SIGRTMIN, (union sigval){.sival_int = sent++}) == 0);
    for (int waits = 0; expected != sent; usleep(1000)) assert(++waits < 30000);
    done = 1;
    pthread_join(receiver, 0);
}
"""

OWN_TRAPS = r"""
static volatile int traps;
static void on_trap(int number) { traps++; }
int main(void) {
    signal(SIGTRAP, on_trap);
    sigset_t all, now;
    sigfillset(&all);
    for (int round = 1; has_time(300); round++) {
        sigprocmask(SIG_BLOCK, &all, 0);
        spin(20000);
        for (int i = 0; i < 2000; i++) assert(!(__builtin_ia32_readeflags_u64() & 0x100));
        sigprocmask(SIG_UNBLOCK, &all, &now);
        assert(sigismember(&now, SIGTRAP));
        __asm__ volatile("int3");
        assert(traps == round);
    }
}
"""

THREADS_FORKS_AND_EXECS = r"""
static char *program;
static void *work(void *unused) { spin(3000000); return 0; }
static void *replace(void *unused) { spin(20000000); execl(program, program, "x", NULL); abort(); }
static void *finish(void *unused) { spin(20000000); exit(7); }
int main(int count, char **arguments) {
    program = arguments[0];
    pthread_t thread;
    if (count > 1) {
        pthread_create(&thread, 0, finish, 0);
        spin(5000000);
        pthread_exit(0);
    }
    struct rusage children = {0};
    for (int round = 0; round < 300 && children.ru_nvcsw < 1000 + 10 * round; round++) {
        pid_t child = fork();
        if (!child) {
            pthread_create(&thread, 0, replace, 0);
            for (;;) sink++;
        }
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
        expect_exit(child, 7);
        getrusage(RUSAGE_CHILDREN, &children);
    }
}
"""

JOB_CONTROL = r"""
int main(void) {
    pid_t child = fork();
    if (!child) for (;;) sink++;
    clockid_t clock;
    clock_getcpuclockid(child, &clock);
    struct timespec used = {0};
    while (used.tv_sec == 0 && used.tv_nsec < 300000000) {
        int status;
        usleep(3000);
        assert(waitpid(child, &status, WUNTRACED | WNOHANG) == 0);
        kill(child, SIGSTOP);
        assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        kill(child, SIGCONT);
        clock_gettime(clock, &used);
    }
    int status;
    kill(child, SIGTERM);
    assert(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}
"""

IGNORES_TRAPS = r"""
int main(void) {
    signal(SIGTRAP, SIG_IGN);
    while (wants_steps(300)) spin(100000);
    raise(SIGTRAP);
}
"""

SPARE_SIGNALS = r"""
static void on_signal(int number) { abort(); }
int main(void) {
    sigset_t all, pending;
    signal(SIGURG, on_signal);
    signal(SIGWINCH, on_signal);
    while (wants_steps(300)) spin(100000);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, 0);
    while (wants_steps(600)) spin(100000);
    sigpending(&pending);
    assert(sigisemptyset(&pending));
}
"""

CHANGING_MASKS = r"""
static void on_signal(int number) { abort(); }
int main(void) {
    sigset_t all, before;
    sigfillset(&all);
    signal(SIGCONT, on_signal);
    while (wants_steps(2000)) {
        spin(20000);
        sigprocmask(SIG_BLOCK, &all, &before);
        spin(20000);
        assert(sigtimedwait(&all, 0, &(struct timespec){0}) < 0);
        sigprocmask(SIG_SETMASK, &before, 0);
    }
}
"""

OUTLIVES = r"""
static volatile int told;
static void on_signal(int number) { told = 1; }
int main(void) {
    signal(SIGUSR1, on_signal);
    while (wants_steps(300)) spin(100000);
    printf("%d\n", getpid());
    fflush(stdout);
    while (!told) spin(100000);
    puts("finished");
}
"""


def build(folder, source):
    return compile_program(folder / "program", CHECKS + source, "-pthread")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "source",
    [
        pytest.param(BLOCKING_CALLS, id="no call fails with EINTR"),
        pytest.param(LARGE_WRITES, id="no write comes back short"),
        pytest.param(QUEUED_SIGNALS, id="each signal arrives once and in order"),
        pytest.param(OWN_TRAPS, id="SIGTRAP keeps its handler and mask"),
        pytest.param(IGNORES_TRAPS, id="SIGTRAP stays ignored"),
        pytest.param(SPARE_SIGNALS, id="our signals are never seen"),
        pytest.param(CHANGING_MASKS, id="a mask that changes holds none back"),
        pytest.param(THREADS_FORKS_AND_EXECS, id="threads come and go"),
        pytest.param(JOB_CONTROL, id="only real stops are seen"),
    ],
)
def test_behaviour_is_unchanged(tmp_path, source):
    recording = trace(tmp_path / "perf.data", build(tmp_path, source))
    assert perf("script", "-i", recording, "-F", "tid").stdout.split()


def children_named(parent, name):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = stat.read_text().rpartition(") ")
        except OSError:
            continue
        if head.endswith(f"({name}") and int(tail.split()[1]) == parent:
            yield stat.parent


def has_ended(process):
    try:
        return (process / "stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize("kill_tracer", [False, True])
def test_the_program_outlives_a_killed_recorder(tmp_path, kill_tracer):
    command = ["record", "--trace-branches=256", "-F", "5000", "-o", tmp_path / "perf.data"]
    with subprocess.Popen(
        [*REPERF, *command, build(tmp_path, OUTLIVES)], stdout=subprocess.PIPE, text=True
    ) as recorder:
        program = int(recorder.stdout.readline())
        try:
            (tracer,) = children_named(recorder.pid, "branch-tracer")
            while "tracing stop" not in Path(f"/proc/{program}/status").read_text():
                time.sleep(0.001)
            if kill_tracer:
                os.kill(int(tracer.name), signal.SIGKILL)
            recorder.kill()
            while not has_ended(tracer):
                time.sleep(0.01)
        finally:
            os.kill(program, signal.SIGUSR1)
        assert recorder.stdout.read() == "finished\n"


DIES_AT_THE_FIRST_STOP = """
import os, sys
from reperf.kernel.syscall import ANY, open_event
from reperf.record.stepping import brake, held_thread, threads
def die(*_):
    os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOWAIT)
    os.kill(os.getpid(), 9)
pid, brake.Brake._await_stop = int(sys.argv[1]), die
held_thread.hold(threads.Thread(pid, pid), lambda *where: open_event(*where, ANY)).__enter__()
"""


def test_a_tracer_that_dies_before_it_swallows_sigstop_leaves_nothing_stopped():
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as target:
        try:
            command = [sys.executable, "-c", DIES_AT_THE_FIRST_STOP, str(target.pid)]
            assert subprocess.run(command, check=False, timeout=120).returncode == -signal.SIGKILL
            thread = Thread(target.pid, target.pid)
            later = thread.cpu_nanoseconds() + 20_000_000
            wait_until(lambda: thread.cpu_nanoseconds() > later)
        finally:
            target.kill()


def test_a_running_process_is_traced_for_as_long_as_asked(tmp_path):
    program = build(tmp_path, OUTLIVES)
    with subprocess.Popen([program], stdout=subprocess.PIPE) as target:
        try:
            waiter = ["head", "-n1", f"/proc/{target.pid}/fd/1"]  # until it has had 300 stops
            recording = trace(tmp_path / "perf.data", waiter, "-p", target.pid)
        finally:
            target.kill()
    assert len(perf("script", "-i", recording, "-F", "tid").stdout.split()) > 3


def test_a_thread_that_has_just_exited_is_no_refusal():
    with subprocess.Popen(["true"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(ProcessLookupError), hold(Thread(child.pid, child.pid), None):
            pass
