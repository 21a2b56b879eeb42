"""`sched`: perf's text on the same file, and the right answer where perf has none."""

import re

import pytest
from support.tools import newest_perf, reperf
from support.trace_builder import SCHED, SYSCALLS, TraceBuilder, kallsyms, scheduled

from reperf.perfdata.constants import Feature, RecordType

MS = 10**6


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sched")
    stacks = kallsyms(folder / "kallsyms")
    scheduled(400, cpus=3).write(folder / "perf.data")
    scheduled(200, stacks=stacks).write(folder / "stacks.data")
    return folder


def both(folder, flags):
    words = ["sched", *flags.split()]
    return reperf(*words, cwd=folder).stdout, newest_perf(*words, cwd=folder).stdout


@pytest.mark.heavy
@pytest.mark.parametrize(
    "flags",
    [
        "latency",
        "-i perf.data lat -p -s runtime",
        "timehist -w -M -V --state -P",
        "timehist -n --show-prio -C 0,2 --prio 118-119",
        "timehist -w -p 104 --time 1.03,1.1",
        "timehist -i stacks.data --kallsyms kallsyms --max-stack 3",
        "map",
        "map --compact",
        "map --task-name app1,app3",
    ],
)
def test_lines_are_perfs(folder, flags):
    ours, theirs = both(folder, flags)
    assert ours.count("\n") > 10
    assert ours == theirs


@pytest.mark.heavy
@pytest.mark.parametrize(
    "flags",
    [
        "timehist -s -M",
        "timehist -S --state --time 1.03,1.1",
        "timehist -S -M -t 102,103",
        "timehist -I -S -M -i stacks.data --kallsyms kallsyms",
    ],
)
def test_summaries_are_perfs_but_for_their_order(folder, flags):
    ours, theirs = both(folder, flags)
    assert "summary" in ours
    assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def one_wait(**options):
    """Thread 7 sleeps for 30 ms, of which it waits 10 for thread 8, and then runs for 5."""
    data = TraceBuilder(*SCHED, **options)
    data.switch_to(0, 7, "R", time=1000 * MS, names=("swapper/0", "waiter"))
    data.switch_to(7, 8, "D", time=1001 * MS, names=("waiter", "hog"))
    data.wake(8, 7, time=1021 * MS)
    return data.switch_to(8, 7, "R+", time=1031 * MS, names=("hog", "waiter"))


@pytest.fixture
def text(command, tmp_path):
    return lambda data, *words: command("sched", *words, "-i", data.write(tmp_path / "t.data")).out


@pytest.mark.parametrize("options", [{}, {"big_endian": True, "long_size": 4}])
def test_known_times(text, options):
    data = one_wait(**options).switch_to(7, 0, time=1036 * MS)
    lines = text(data, "timehist", "-S", "--state")
    assert re.search(r"1\.036000 \[0000\]  waiter\[7\] +30\.000 +10\.000 +5\.000 +S", lines)
    assert re.search(r"waiter\[7\] +-1 +2 +6\.000 +0\.000 +30\.000 +0\.000 +10\.000", lines)
    row = r"waiter:7 .*\| +2 \| avg: +5\.000 ms \| max: +10\.000 ms \| max start: +1\.021000 s"
    assert re.search(row, text(data, "latency"))


def test_thread_that_exits_keeps_its_name_and_its_row(text):
    data = one_wait().exit(7, time=1035 * MS).switch_to(7, 0, time=1036 * MS, sampled_tid=-1)
    lines = text(data, "timehist", "-S")
    assert re.search(r"waiter\[7\] +-1 +2 +6\.000", lines)
    assert "[-1]" not in lines


def test_reused_id_is_another_thread(text):
    data = one_wait().switch_to(7, 8, time=1036 * MS).fork(8, 7, time=1040 * MS)
    data.switch_to(8, 7, time=1050 * MS).switch_to(7, 0, time=1052 * MS)
    assert re.search(
        r"1\.052000 \[0000\]  hog\[7\] +0\.000 +0\.000 +2\.000", text(data, "timehist")
    )


def test_ids_of_a_pid_namespace_name_no_other_thread(text):
    data = TraceBuilder(*SCHED).comm(7, "inside")
    data.switch_to(5000, 7, sampled_tid=7, names=("inside", "kworker"))
    data.switch_to(7, 5000, names=("kworker", "inside"))
    assert re.findall(r"\w+\[\d+\]", text(data, "timehist")) == [
        "inside[5000]",
        "kworker[7]",
    ]


def test_busy_cpu_is_not_called_idle_and_moves_always_count(text):
    data = TraceBuilder(*SCHED).switch_to(7, 8, "R").trace(SCHED[4], 8, "a", 7, 120, 0, 1)
    lines = text(data.switch_to(8, 7, "R"), "timehist", "-s")
    assert "CPU  0 idle for      0.000" in lines
    assert re.search(r"a\[7\] .* 1$", lines, re.MULTILINE)


def one_process(arrivals, stacks=False):
    """Only thread 7 is recorded. It is preempted for 4 ms, runs for 2, sleeps 100, and runs 3."""
    data = TraceBuilder(*SCHED, stacks=stacks).comm(7, "app")
    data.trace(SCHED[3], 7, "app", 7, 6 * MS, time=999 * MS)
    data.switch_to(7, 8, "R+", time=1000 * MS)
    for arrival, end, following in ((1004, 1006, 0), (1106, 1109, 9)):
        if arrivals:
            data.switch(7, out=False, time=arrival * MS)
        data.switch_to(7, following, time=end * MS)
    return data


@pytest.mark.parametrize("stacks", [False, True])
def test_runs_of_one_process_begin_where_it_arrived(text, stacks):
    lines = text(one_process(True, stacks), "timehist", "-S")
    assert re.search(r"1\.006000 \S+  app\[7\] +4\.000 +4\.000 +2\.000", lines)
    assert re.search(r"1\.109000 \S+  app\[7\] +100\.000 +\? +3\.000", lines)
    assert re.search(r"app\[7\] +-1 +3 +5\.000", lines)
    assert "idle" not in lines.lower()
    table = text(one_process(True), "latency")
    assert re.search(r"app:7 +\| +6\.000 ms \| +1 \| avg: +4\.000 ms", table)
    assert table.count("avg:") == 1
    assert "bugs" not in table


def test_run_whose_start_is_unknown_has_no_times(tmp_path):
    path = one_process(False).write(tmp_path / "perf.data")
    runs, delays = (reperf("sched", *w, "-i", path) for w in (["timehist", "-S"], ["latency"]))
    assert len(re.findall(r"app\[7\] +\? +\? +\? ", runs.stdout)) == 2
    assert re.search(r"app\[7\] +-1 +3 +0\.000", runs.stdout)
    assert re.findall(r"(\S+) +\| +([\d.]+) ms \| +(\d+) \| avg", delays.stdout) == [
        ("app:7", "6.000", "0")
    ]
    for result in (runs, delays):
        assert "when 2 of its runs began" in result.stderr


def test_lost_formats_are_the_cause(refused, tmp_path):
    data = one_wait()
    del data.features[Feature.TRACING_DATA]
    assert "lacks the formats" in refused("sched", "map", "-i", data.write(tmp_path / "perf.data"))


def test_no_time_is_taken_across_a_loss(text):
    """The kernel stamps a LOST record after the record that follows it."""
    data = one_wait().switch_to(7, 8, time=1032 * MS).switch_to(8, 7, "R+", time=1033 * MS)
    data.lost(9, time=1500 * MS + 1).switch_to(7, 8, time=1500 * MS)
    assert re.search(r"waiter:7 .* max: +10\.000 ms", text(data, "latency"))
    assert "467.000" not in text(data, "latency") + text(data, "timehist")


@pytest.mark.parametrize("is_partial", [False, True])
def test_run_goes_on_under_the_id_that_an_exec_gives(text, is_partial):
    data = TraceBuilder(*SCHED).comm(7, "app").fork(7, 7, tid=8).switch_to(7, 0, time=1010 * MS)
    data.switch_to(0, 8, time=1011 * MS).switch_to(8, 7, "R+", pid=7, time=1020 * MS)
    if is_partial:
        data.record(RecordType.SWITCH, b"", 0, 7, 8, time=1022 * MS)
    else:
        data.switch_to(7, 8, time=1022 * MS)
    data.comm(7, "new", is_exec=True, time=1023 * MS).switch_to(7, 0, time=1027 * MS)
    assert re.search(r"new\[7\] +2\.000 +2\.000 +5\.000", text(data, "timehist"))
    assert "context switch bugs" not in text(data, "latency")


def test_script(text):
    assert text(one_wait(), "script").count("sched:sched_switch") == 3


def test_names_stay_text(text):
    data = TraceBuilder(*SCHED).switch_to(7, 8, names=("\x1b[2J", "a\nb")).switch_to(8, 7)
    for words in (["timehist", "-nS"], ["latency"], ["map"]):
        lines = text(data, *words)
        assert "\x1b" not in lines
        assert "a\\x0ab" in lines


@pytest.mark.parametrize(
    ("data", "words", "cause"),
    [
        (TraceBuilder(*SYSCALLS).call(7, 0), "latency", "has no sched:sched_switch events"),
        (TraceBuilder(*SCHED).switch_to(7, 8, cpu=9000), "map", "the limit is 8192 CPUs"),
        (one_wait(), "latency -s speed", "the keys are"),
        (one_wait(), "timehist -s -w", "cannot go with"),
        (one_wait(), "timehist --prio high", "not a priority"),
    ],
)
def test_refusals(refused, tmp_path, data, words, cause):
    assert cause in refused("sched", *words.split(), "-i", data.write(tmp_path / "perf.data"))
