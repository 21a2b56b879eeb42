"""How long each wait is, what kind it is, and whose it is."""

import re

import pytest
from support.tools import refusal, reperf
from support.wait_builder import (
    AT_END,
    MS,
    ON_DISK,
    SLEEPING,
    UNDISTURBED,
    WaitBuilder,
    moment,
    time_flag,
)

import reperf as api
from reperf.perfdata.constants import AttrFlag, ChainMarker, Feature, RecordType

FUNCTIONS = ("lock", "sync_all", "nap", "spin", "main")


def opened(data):
    return api.open(data.save(), kallsyms=data.kallsyms, symfs=data.folder)


def waits(profile):
    """Each as its thread, start and end, and its stack."""
    return sorted(
        (
            each.tid,
            (each.time - each.period - moment(0)) / MS,
            (each.time - moment(0)) / MS,
            " ".join(frame.name for frame in each.frames),
        )
        for each in profile.filter(event="offcpu-time").samples()
    )


def report(data, *flags):
    """The milliseconds of each row of the waiting time."""
    text = reperf(
        *(
            "report",
            "-i",
            data.save(),
            *data.symbol_flags,
            "--stdio",
            "--no-children",
            "-g",
            "none",
        ),
        *("--event", "offcpu-time", "--show-total-period", "-t", ";", "-q", *flags),
    ).stdout
    rows = [[cell.strip() for cell in line.split(";")] for line in text.splitlines() if line]
    return {", ".join(row[2:]): int(row[1]) / MS for row in rows}


def two_blocked(folder, **options):
    data = WaitBuilder(folder, *FUNCTIONS, **options).run(9, 0, 2, "spin main")
    data.sleep(7, 4, 200, "futex_wait lock main").sleep(8, 4, 200, "futex_wait lock main")
    return data.run(9, 208, 210, "spin main")


@pytest.mark.parametrize("like_perf", [False, True])
def test_a_range_of_time_holds_its_part_of_each_wait(tmp_path, like_perf):
    data = two_blocked(tmp_path, like_perf=like_perf)
    assert report(data, "-s", "sym", "--time", time_flag((50, 150))) == {"[.] lock": 200}
    whole = opened(data)
    for first, last, total in [(50, 150, 200), (195, 205, 10), (0, 5, 2), (200, 210, 0)]:
        part = whole.filter(time=(moment(first), moment(last)))
        found = {event.name: event.period for event in part.events}
        assert found.get("offcpu-time", 0) == total * MS
        assert sum(end - start for _, start, end, _ in waits(part)) == total
    inner = whole.filter(time=(moment(50), moment(150))).filter(time=(moment(140), None))
    assert inner.filter(event="wall-clock").top(1)[0].self == 20 * MS
    assert [wait[1:3] for wait in waits(whole)] == [(4, 200), (4, 200)]


@pytest.mark.parametrize("like_perf", [False, True])
def test_each_row_of_time_holds_its_part_of_each_wait(tmp_path, like_perf):
    data = two_blocked(tmp_path, like_perf=like_perf).sleep(7, 290, 305, "do_nanosleep nap")
    rows = {"100.000000": 192, "100.100000": 200, "100.200000": 10, "100.300000": 5}
    assert report(data, "-s", "time") == rows
    flags = "-s", "time", "--time-quantum", "50ms", "--time", time_flag((40, 100))
    assert report(data, *flags) == {"100.000000": 20, "100.050000": 100}
    flags = "-i", data.save(), "--stdio", "-s", "time", "--time-quantum", "1ns"
    assert "longer --time-quantum" in refusal("report", *flags)
    assert "--time-quantum" not in reperf("report", *flags, "-e", "cpu-clock", check=False).stderr


def test_ranges_that_overlap_count_once(tmp_path):
    ranges = time_flag((10, 30), (20, 40), (100, 110))
    assert report(two_blocked(tmp_path), "-s", "sym", "--time", ranges) == {"[.] lock": 80}


@pytest.mark.parametrize("like_perf", [False, True])
def test_shares_of_time_reach_the_end_of_the_last_wait(tmp_path, like_perf):
    data = WaitBuilder(tmp_path, *FUNCTIONS, like_perf=like_perf).thread(7, "app").back(7, 0)
    data.sleep(7, 200, 1000, "do_nanosleep nap")
    data.features[Feature.SAMPLE_TIME] = data.words(moment(200), moment(200))
    for share, total in [("0%-100%", 800), ("50%/1", 300), ("50%/2", 500)]:
        assert report(data, "-s", "sym", "--time", share) == pytest.approx({"[.] nap": total})


def test_an_export_is_clipped_too(tmp_path):
    data = two_blocked(tmp_path)
    flags = ("-i", data.save(), *data.symbol_flags, "--time", time_flag((50, 150)), "-o", "-")
    text = reperf("export", "--format", "folded", "-e", "offcpu-time", *flags).stdout
    assert sorted(text.splitlines()) == [f"t{n};main;lock;futex_wait {100 * MS}" for n in (7, 8)]


@pytest.mark.parametrize("options", [{}, {"like_perf": True}, {"big_endian": True}])
def test_kinds_are_told_apart_and_belong_to_the_function_that_blocked(tmp_path, options):
    data = WaitBuilder(tmp_path, *FUNCTIONS, **options)
    data.sleep(7, 0, 50, "futex_wait lock main").wakes(8, 7, 45, "futex_wake main")
    data.sleep(7, 60, 80, "io_schedule folio_wait_bit sync_all main")
    data.sleep(7, 90, 97, "irqentry_exit spin main", state="R+")
    assert report(data, "-s", "wait,sym") == {
        "sleeping, [.] lock": 45,
        "waiting for a CPU, [.] lock": 5,
        "disk wait, [.] sync_all": 20,
        "waiting for a CPU, [.] spin": 7,
    }
    assert [stack for *_, stack in waits(opened(data))] == [
        "futex_wait lock main",
        "folio_wait_bit sync_all main",
        "irqentry_exit spin main",
    ]


def test_the_api_gives_a_function_one_row_for_all_kinds_of_wait(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).run(7, 0, 10, "spin main")
    data.sleep(7, 10, 50, "futex_wait lock main").sleep(7, 60, 67, "spin main", state="R+")
    profile = opened(data).filter(event="wall-clock")
    assert [each.total for each in profile.top(None) if each.name == "main"] == [57 * MS]
    assert [(call.name, call.period) for call in profile.callees("main")] == [
        ("lock", 40 * MS),
        ("spin", 17 * MS),
    ]


def test_the_state_that_perf_recorded_tells_a_disk_wait(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS, like_perf=True)
    data.sleep(7, 0, 30, "futex_wait lock", state="D").sleep(8, 0, 10, "ep_poll", state="I")
    data.sleep(9, 0, 20, "kernel_clone main", state="D")
    assert report(data, "-s", "wait,sym") == {
        "disk wait, [.] lock": 30,
        "sleeping, [.] main": 20,
        "sleeping, [k] ep_poll": 10,
    }


def test_threads_that_sleep_at_the_start_or_the_end_count_throughout(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS)
    data.snapshot(7, 0, "futex_wait lock").snapshot(8, 0, "do_nanosleep nap").back(8, 100)
    data.leave(8, 101, "pipe_read main").snapshot(9, 0, "folio_wait_bit sync_all", ON_DISK)
    data.back(9, 10).snapshot(7, 300, "futex_wait lock", SLEEPING | AT_END)
    assert waits(opened(data)) == [
        (7, 0, 300, "futex_wait lock"),
        (8, 0, 100, "do_nanosleep nap"),
        (8, 101, 300, "pipe_read main"),
        (9, 0, 10, "folio_wait_bit sync_all"),
    ]


def test_without_a_snapshot_the_time_still_counts(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).run(9, 0, 1, "spin").thread(7, "old").back(7, 81)
    data.fork(9, 8, time=moment(50)).back(8, 60)
    profile = opened(data)
    assert waits(profile) == [(7, 0.999, 81, "[unknown]")]
    assert any("100.0% of the waiting time has no stack" in text for text in profile.notices)


def test_time_in_which_the_events_were_stopped_does_not_count(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).leave(7, 0, "futex_wait lock").leave(8, 5, "ep_poll")
    data.snapshot(7, 10, "futex_wait lock", SLEEPING | AT_END).snapshot(7, 90, "futex_wait lock")
    data.back(7, 95)
    assert [wait[:3] for wait in waits(opened(data))] == [(7, 0, 10), (7, 90, 95), (8, 5, 10)]


def test_a_stop_ends_waits_for_a_cpu_whatever_else_goes_on(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).leave(7, 9, "spin", state="R+").leave(9, 9, "ep_poll")
    data.snapshot(0, 10, "main", SLEEPING | ON_DISK | AT_END).wakes(8, 9, 20, "futex_wake")
    data.run(8, 30, 31, "spin").back(7, 600).leave(7, 609, "spin", state="R+")
    for time in (610, 900):
        data.snapshot(0, time, "main", SLEEPING | ON_DISK | AT_END)
    assert report(data, "-s", "wait") == {"waiting for a CPU": 2, "sleeping": 1}


def test_a_loss_overstates_no_wait_and_spares_a_thread_that_never_ran(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).snapshot(7, 0, "futex_wait lock")
    data.leave(8, 1, "do_nanosleep nap").lose(50).back(8, 60)
    data.snapshot(7, 99, "futex_wait lock", SLEEPING | AT_END | UNDISTURBED)
    assert waits(opened(data)) == [(7, 0, 99, "futex_wait lock"), (8, 50, 60, "[unknown]")]


@pytest.mark.parametrize("like_perf", [False, True])
def test_the_record_that_follows_a_loss_ends_no_wait(tmp_path, like_perf):
    """The kernel stamps that record first, and the LOST record a moment later."""
    data = WaitBuilder(tmp_path, *FUNCTIONS, like_perf=like_perf)
    data.sleep(7, 0, 1, "ep_poll").leave(7, 2, "pipe_read main")
    data.lose(200.001).back(7, 200).back(8, 400).lose(400.001).sleep(7, 401, 431, "ep_poll")
    assert [wait[:3] for wait in waits(opened(data))] == [(7, 0, 1), (7, 401, 431)]


def test_no_wait_ends_while_another_ring_loses_records(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).sleep(7, 0, 5, "ep_poll").run(9, 7, 10, "spin")
    data.sleep(7, 20, 120, "ep_poll").round().lose(200, event=data.clock)
    assert [wait[:3] for wait in waits(opened(data))] == [(7, 0, 5)]


def test_a_loss_is_over_once_its_ring_is_emptied_however_late_it_is_told(tmp_path):
    """The round that emptied it may have been slow, so the next is in doubt too."""
    data = WaitBuilder(tmp_path, *FUNCTIONS).run(9, 7, 10, "spin").sleep(7, 20, 60, "ep_poll")
    data.round().sleep(7, 61, 62, "ep_poll").round()
    data.sleep(7, 100, 900, "ep_poll").lose(2000, event=data.clock)
    assert [wait[1:3] for wait in waits(opened(data))] == [(100, 900)]


def test_a_loss_that_the_recorder_tells_of_lasts_to_the_end_of_its_round(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).sleep(7, 1, 5, "ep_poll").sleep(7, 20, 120, "ep_poll")
    data.lose(6, count=0).round().sleep(7, 121, 122, "ep_poll")
    assert [wait[1:3] for wait in waits(opened(data))] == [(1, 5), (121, 122)]


def test_an_exit_does_not_stand_for_a_return_that_was_missed(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).sleep(7, 0, 5, "ep_poll").leave(7, 6, "ep_poll")
    assert [wait[:3] for wait in waits(opened(data.exit(7, time=moment(900))))] == [(7, 0, 5)]


def test_an_idle_cpu_and_a_thread_that_has_exited_wait_for_nothing(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS).sleep(0, 0, 40, "ep_poll").sleep(7, 1, 2, "ep_poll")
    data.exit(7, time=moment(3)).leave(7, 4, "ep_poll").run(9, 50, 51, "spin")
    assert [wait[:3] for wait in waits(opened(data))] == [(7, 1, 2)]


def test_a_snapshot_gives_its_stack_to_a_wait_that_the_kernel_only_timed(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS, flags=AttrFlag.EXCLUDE_KERNEL, wake_ups=False)
    data.thread(7, "app").leave(7, 0, "").snapshot(7, 15, "lock main").back(7, 70)
    data.sleep(7, 71, 72, "")
    assert waits(opened(data)) == [(7, 0, 70, "lock main"), (7, 71, 72, "[unknown]")]


def test_a_user_chain_that_comes_after_the_wait_is_still_its_own(tmp_path):
    data = WaitBuilder(tmp_path, *FUNCTIONS, flags=AttrFlag.DEFER_CALLCHAIN).thread(7, "app")
    kernel = [data.addresses[name] + 8 for name in ("schedule", "futex_wait")]
    chain = [ChainMarker.KERNEL, *kernel, ChainMarker.USER_DEFERRED, 77]
    data.sample(7, kernel[0], chain=chain, event=2, time=moment(0)).back(7, 30)
    user = data.words(77, 1, data.addresses["lock"] + 8)
    data.record(RecordType.CALLCHAIN_DEFERRED, user, 0, 7, time=moment(31)).back(7, 90)
    assert waits(opened(data)) == [(7, 0, 30, "futex_wait lock")]


def test_report_shows_the_events_that_are_named_and_no_wake_ups(tmp_path):
    data = two_blocked(tmp_path).wakes(9, 7, 199, "futex_wake main")

    def tables(*flags):
        result = reperf("report", "-i", data.save(), *data.symbol_flags, "--stdio", *flags)
        assert "wakeup" not in result.stderr
        return re.findall(r"of event '(.*)'", result.stdout)

    assert tables() == ["cpu-clock", "offcpu-time", "wall-clock"]
    assert tables("-e", "wall-clock", "--event", "cpu-clock") == ["cpu-clock", "wall-clock"]
    assert refusal("report", "-i", data.save(), *data.symbol_flags, "-e", "cycles").endswith(
        "'cycles' is not one of the recorded events: cpu-clock, offcpu-time"
    )
