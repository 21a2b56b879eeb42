"""`stalls` on histories that are built in code."""

import pytest
from support.perfdata_builder import PerfDataBuilder
from support.tools import refusal, reperf
from support.wait_builder import (
    AT_END,
    HARD_IRQ,
    MS,
    SLEEPING,
    SOFT_IRQ,
    WaitBuilder,
    moment,
    time_flag,
)

import reperf as api
from reperf.perfdata.fields.waits import WaitKind
from reperf.profile.frame_details import Frame
from reperf.report.stalls.reasons import reason_for

FUNCTIONS = ("mutex_lock", "mutex_unlock", "look_up", "get", "put", "nap", "pack", "sort", "main")
LOCKING, UNLOCKING = "futex_wait mutex_lock look_up main", "futex_wake mutex_unlock main"


@pytest.fixture
def data(tmp_path):
    return WaitBuilder(tmp_path, *FUNCTIONS)


def opened(data):
    return api.open(data.save(), kallsyms=data.kallsyms, symfs=data.folder)


def text(data, *flags):
    return reperf("stalls", "-i", data.save(), *data.symbol_flags, *flags)


def names(frames):
    return " ".join(frame.name for frame in frames)


def chain(data):
    """7 waits for the lock of 8, which waits for a pipe from 9, which naps."""
    data.thread(7, "reader").thread(8, "filler").thread(9, "backend")
    data.sleep(9, 0, 195, "do_nanosleep nap main").wakes(9, 8, 196, "put main")
    data.sleep(8, 1, 197, "pipe_read get main").wakes(8, 7, 198, UNLOCKING)
    return data.sleep(7, 2, 202, LOCKING)


@pytest.mark.parametrize("like_perf", [False, True])
def test_a_chain_of_wakers_is_followed_to_its_cause(tmp_path, like_perf):
    lock, pipe, nap = opened(chain(WaitBuilder(tmp_path, *FUNCTIONS, like_perf=like_perf))).stalls()
    assert lock.waits == (api.api.Wait((7, 7, "reader"), moment(2), 200 * MS, 4 * MS, True),)
    assert (lock.state, lock.reason, names(lock.frames)) == ("sleeping", "a lock", LOCKING)
    assert [(each.thread.tid, each.time) for each in lock.wakers] == [
        (8, moment(198)),
        (9, moment(196)),
    ]
    assert names(lock.wakers[0].frames) == f"try_to_wake_up {UNLOCKING}"
    assert names(lock.wakers[0].meanwhile[0].frames) == "pipe_read get main"
    assert (lock.cause.thread.tid, lock.cause.duration) == (9, 193 * MS)
    assert names(lock.cause.frames) == "do_nanosleep nap main"
    assert [(each.reason, each.idle) for each in (pipe, nap)] == [
        ("a pipe", False),
        ("a timer", True),
    ]


def test_the_text_names_the_cause_first(data):
    assert text(chain(data), "--comms", "reader,backend").stdout.splitlines() == [
        "# Waits of 20.0 ms or more, with --comms backend,reader: 1 stall, and 1 idle sleep",
        "",
        "1. reader 7 waited 200.0 ms for a lock",
        "   cause      backend 9 slept for 193.0 ms in nap",
        "   when       --time 100.002000,100.202000; the last 4.0 ms were a wait for a CPU",
        "   stack      futex_wait [k] < mutex_lock < look_up < main",
        "   woken by   filler 8 at 100.198000",
        "              futex_wake [k] < mutex_unlock < main",
        "     which    slept for 194.0 ms",
        "              pipe_read [k] < get < main",
        "     woken by backend 9 at 100.196000",
        "              put < main",
        "     which    slept for 193.0 ms",
        "              do_nanosleep [k] < nap < main",
        "",
        "# Idle sleeps",
        "#   Longest      Total  Waits  Thread           Waited for",
        "   195.0 ms   195.0 ms      1  backend          a timer in nap",
    ]


def test_filters_choose_waits_and_leave_their_wakers(data):
    profile = opened(chain(data))
    (stall,) = profile.filter(tid=7, time=(moment(50), moment(150))).stalls()
    assert stall.waits[0][1:] == (moment(50), 100 * MS, 0, False)
    assert (stall.cause.thread.tid, stall.cause.duration) == (9, 100 * MS)
    assert len(profile.filter(focus="look_up").stalls()) == 1
    assert len(profile.stalls(over=196 * MS)) == 2
    shown = text(
        data, "--focus", "look_up", "--time", time_flag((50, 150), (60, 150)), "--over", "0.05 S"
    )
    assert "1. reader 7 waited at least 100.0 ms for a lock" in shown.stdout
    assert "1 stall, and no idle sleeps" in shown.stdout


def test_a_queue_for_a_lock_is_one_stall_whose_cause_is_all_the_holders(data):
    tids = range(10, 18)
    for turn, tid in enumerate(tids):
        data.thread(tid, "worker").run(tid, 30 * turn, 30 * turn + 30, "pack look_up main")
        data.wakes(tid, tid + 1, 30 * turn + 30, UNLOCKING)
        if turn:
            data.sleep(tid, 1, 30 * turn + 0.001, LOCKING)
    (stall,) = opened(data).stalls()
    assert [wait.thread.tid for wait in stall.waits] == [17, 16, 15, 14, 13, 12, 11]
    assert (stall.cause.state, stall.cause.threads) == ("running", 7)
    assert stall.cause.duration == pytest.approx(209 * MS, abs=MS / 10)
    assert names(stall.cause.frames) == "pack look_up main"
    assert "more like it in turn" in text(data).stdout


def test_waits_with_different_causes_stay_apart(data):
    data.run(8, 0, 20, "pack put main").run(8, 20, 40, "sort put main").wakes(8, 7, 40, UNLOCKING)
    data.sleep(8, 50, 99, "io_schedule folio_wait_bit put main").wakes(8, 7, 100, UNLOCKING)
    data.sleep(7, 1, 41, LOCKING).sleep(7, 50, 101, LOCKING)
    on_disk, computing = opened(data).filter(tid=7).stalls()
    assert on_disk.cause.state == "disk wait"
    assert names(computing.cause.frames).endswith("put main")


def test_tries_for_a_lock_that_time_out_are_one_wait(data):
    data.run(8, 0, 30, "pack main").wakes(8, 7, 30, UNLOCKING)
    for start in (1, 11, 21):
        data.sleep(7, start, start + 9.9, LOCKING).sleep(9, start, start + 9.9, "do_nanosleep nap")
    (stall,) = opened(data).stalls()
    assert (stall.duration, stall.cause.thread.tid) == (29_900_000, 8)
    (part,) = opened(data).filter(tid=7, time=(moment(12), moment(18))).stalls(over=0)
    assert (part.duration, part.cause.thread.tid) == (6 * MS, 8)


@pytest.mark.parametrize(
    ("flags", "stack", "waker"),
    [
        (HARD_IRQ, "hrtimer_wakeup pack", None),
        (SOFT_IRQ, "net_rx_action pack", None),
        (SOFT_IRQ, "net_rx_action __local_bh_enable_ip put", (8, 8, "t8")),
    ],
)
def test_a_thread_that_was_only_interrupted_is_no_waker(data, flags, stack, waker):
    data.run(8, 0, 50, "pack").sleep(7, 1, 51, "pipe_read get").wakes(8, 7, 50, stack, flags=flags)
    (stall,) = opened(data).stalls()
    assert stall.wakers[0].thread == waker
    assert (stall.cause is None) == (waker is None)


def test_a_signal_does_not_end_a_wait_for_a_lock(data):
    data.run(8, 0, 198, "pack main").run(9, 0, 100, "sort main")
    data.sleep(7, 2, 101, LOCKING).wakes(9, 7, 100, "complete_signal main")
    data.sleep(7, 101.1, 202, LOCKING).wakes(8, 7, 198, UNLOCKING)
    (stall,) = opened(data).stalls()
    assert (stall.duration, stall.cause.thread.tid) == (200 * MS, 8)


@pytest.mark.parametrize("waiting", [LOCKING, "pipe_read get main"])
@pytest.mark.parametrize("killing", ["complete_signal", "zap_other_threads"])
def test_a_killer_is_no_cause(data, waiting, killing):
    data.sleep(9, 0, 99, "do_nanosleep nap main").wakes(9, 7, 100, f"{killing} main")
    data.sleep(7, 2, 101, waiting).sleep(7, 101.1, 110, "irqentry_exit", state="R+")
    stall = opened(data.exit(7, time=moment(110.1))).stalls()[0]
    assert (stall.cause, stall.ended, stall.wakers[0].meanwhile) == (None, False, ())
    assert ("it never got the lock" in text(data).stdout) == (waiting == LOCKING)


@pytest.mark.parametrize(("waking", "exit_at"), [(UNLOCKING, 101.1), ("complete_signal main", 150)])
def test_a_thread_that_exits_later_or_unsignalled_was_not_killed(data, waking, exit_at):
    data.run(9, 0, 100, "pack main").wakes(9, 7, 100, waking).sleep(7, 2, 101, LOCKING)
    (stall,) = opened(data.exit(7, time=moment(exit_at))).stalls()
    assert (stall.cause.thread.tid, stall.ended) == (9, True)


def test_a_cause_has_the_name_that_it_had_then(data):
    data.thread(8, "guilty").run(8, 0, 198, "pack main")
    data.sleep(7, 2, 202, LOCKING).wakes(8, 7, 198, UNLOCKING)
    data.comm(8, "innocent", time=moment(210)).run(8, 210, 220, "sort main")
    assert opened(data).stalls()[0].cause.thread.comm == "guilty"


def test_a_sleeping_cause_has_the_name_that_it_slept_under(data):
    data.thread(8, "starting").run(8, 0, 1, "pack main").comm(8, "backend", time=moment(1.5))
    data.sleep(8, 2, 197, "do_nanosleep nap main").wakes(
        9, 8, 190, "hrtimer_wakeup", flags=HARD_IRQ
    )
    data.sleep(7, 2, 202, LOCKING).wakes(8, 7, 198, UNLOCKING)
    assert opened(data).stalls()[0].cause.thread.comm == "backend"


@pytest.mark.parametrize("like_perf", [False, True])
def test_wake_ups_in_a_pid_namespace_are_not_matched(tmp_path, like_perf):
    data = WaitBuilder(tmp_path, *FUNCTIONS, like_perf=like_perf).run(8, 0, 198, "pack main")
    data.sleep(7, 2, 202, LOCKING).wakes(8, 6, 198, UNLOCKING, id_shift=1)
    result = text(data.sleep(7, 202.1, 210, LOCKING))
    assert "PID namespace" in result.stderr
    assert "waited 200.0 ms" in result.stdout
    assert "woke" not in result.stdout


def test_a_stop_during_a_nap_is_a_stall(data):
    data.sleep(7, 0, 100, "do_signal_stop do_nanosleep nap main")
    assert [(each.reason, each.idle) for each in opened(data).stalls()] == [
        ("a stop to end", False)
    ]


def test_nothing_is_claimed_of_a_waker_that_was_not_watched(data):
    data.sleep(7, 1, 51, LOCKING).wakes(8, 7, 50, UNLOCKING).wakes(8, 7, 50.001, "put")
    (stall,) = opened(data).stalls()
    assert (stall.cause, stall.wakers[0].meanwhile) == (None, ())
    assert stall.wakers[0].time == moment(50)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_parent_stands_for_a_waker_that_was_not_yet_born(data, is_sampled):
    data.sleep(8, 0, 297, "do_nanosleep nap main").thread(6, "other").fork(6, 10, time=moment(0.5))
    data.exit(10, time=moment(0.6)).fork(8, 9, time=moment(297.5)).fork(9, 10, time=moment(298))
    data.known.add(10)
    data.run(10, 298, 298 + 2 * is_sampled, "pack main").wakes(10, 7, 300, "put main")
    stall = opened(data.sleep(7, 1, 301, "pipe_read get main")).stalls()[0]
    assert (stall.cause.thread.tid, stall.cause.duration) == (8, 296 * MS)
    assert stall.wakers[0].thread.tid == 10


def test_the_little_that_is_known_of_a_waker_is_no_cause(data):
    data.run(8, 270, 300, "pack main").wakes(8, 7, 300, "put main")
    (stall,) = opened(data.sleep(7, 1, 301, "pipe_read get main")).stalls()
    assert stall.cause is None
    assert "the recording does not show what delayed t8 8" in text(data).stdout


def test_a_wait_for_a_cpu_names_who_ran(data):
    data.sleep(7, 1, 41, "irqentry_exit sort", state="R+").run(8, 0, 41, "pack main")
    (stall,) = opened(data).stalls()
    assert (stall.state, stall.waits[0].runnable) == ("waiting for a CPU", 40 * MS)
    assert [(each.thread.tid, names(each.frames)) for each in stall.rivals] == [(8, "pack main")]


def test_a_hang_ranks_before_longer_idle_sleeps(data):
    data.snapshot(8, 0, "ep_poll main").leave(7, 400, LOCKING)
    data.snapshot(7, 500, LOCKING, SLEEPING | AT_END)
    hang, idle = opened(data).stalls()
    assert (hang.ended, hang.idle, hang.duration, idle.idle) == (False, False, 100 * MS, True)
    assert "1. t7 7 waited at least 100.0 ms for a lock" in text(data).stdout


def test_it_says_what_a_recording_lacks(tmp_path):
    result = text(WaitBuilder(tmp_path, *FUNCTIONS, wake_ups=False).sleep(7, 0, 50, LOCKING))
    assert "waited 50.0 ms for a lock" in result.stdout
    assert "has no wake-ups, so no waker or cause is known; record with" in result.stderr
    plain = PerfDataBuilder().sample(7, 0x10).write(tmp_path / "plain")
    assert refusal("stalls", "-i", plain).endswith("when threads waited; record with --off-cpu")
    with pytest.raises(api.ReperfError, match="record with --off-cpu"):
        api.open(plain).stalls()
    assert "'50' is not a time such as 50ms" in refusal("stalls", "-i", plain, "--over", "50")
    assert "--cpu 1: stalls chooses" in refusal("stalls", "-i", plain, "-C", "1")


@pytest.mark.parametrize(
    ("library", "own", "reason"),
    [
        ("clock_nanosleep@GLIBC_2.2.5", "hold_lock", "a timer"),
        ("read", "copy_under_lock", "input or output"),
        ("__vfork", "main", "a child"),
        ("clone3 __spawnix posix_spawn", "main", "a child"),
        ("read start_thread clone3", "", "input or output"),
        ("__libc_recv", "query", "a socket"),
        ("epoll_wait", "WaitLatch ProcSleep LockAcquireExtended", "a lock"),
        ("epoll_wait", "WaitLatch unblock read", "events"),
        ("syscall", "std::sys::sync::mutex::futex::Mutex::lock_contended", "a lock"),
        ("pthread_cond_wait", "Queue::pop<std::unique_lock<std::mutex>>", "a condition"),
        ("__futex_abstimed_wait_common __pthread_clockjoin_ex", "main", "a thread to end"),
    ],
)
def test_the_stack_tells_what_a_thread_waits_for(library, own, reason):
    frames = [
        Frame(name, dso, 1, None, None, False, False, False)
        for text, dso in ((library, "libc.so.6"), (own, "app"))
        for name in text.split()
    ]
    assert reason_for(WaitKind.SLEEP, frames).text == reason
