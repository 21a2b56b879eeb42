"""`lock contention`: perf's table on the same file, and the true caller."""

import pytest
from support.tools import newest_perf, refusal, reperf
from support.trace_builder import LOCKS, TraceBuilder, contended, kallsyms

SPIN = 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locks")
    contended(400, kallsyms(folder / "kallsyms")).write(folder / "perf.data")
    return folder


@pytest.mark.heavy
@pytest.mark.parametrize(
    "flags",
    [
        "--stack-skip 0",
        "--stack-skip 4 -k wait_min -E 5",
        "-t -F contended,avg_wait -k wait_max",
        "-l -Y mutex,rwsem:W,pcpu-sem",
        "-l -x , -L lock1,ffffffff81002200",
        "-t -x ; -S caller1 --max-stack 4",
        "--stack-skip 0 -q -x ,",
    ],
)
def test_table_is_perfs(folder, flags):
    words = ["lock", "con", "--kallsyms", "kallsyms", *flags.split()]
    ours = reperf(*words, cwd=folder).stdout
    assert ours.count("\n") > 2
    assert ours == newest_perf(*words, cwd=folder).stderr.partition("# debug")[0]


@pytest.fixture
def rows(command, tmp_path):
    def read(data, *flags):
        lines = command("lock", "con", "-i", data.write(tmp_path / "t.data"), "-qx,", *flags).out
        return [line.split(", ") for line in lines.splitlines()]

    return read


def test_caller_is_the_first_frame_outside_the_locking_code(rows, tmp_path):
    ip, *callers = kallsyms(tmp_path / "kallsyms")[0]
    data = TraceBuilder(*LOCKS, stacks=True).kernel()
    data.trace(LOCKS[0], 7, 0x100, SPIN, ip=ip, callers=callers, time=1000)
    data.trace(LOCKS[1], 7, 0x100, 0, ip=ip + 1, time=3500)
    (row,) = rows(data, "--kallsyms", tmp_path / "kallsyms", "-v")
    assert row[:6] == ["1", "2500", "2500", "2500", "spinlock", "caller1+0x10"]
    assert row[6].startswith(f"{ip:#x} __schedule+0x4: ")
    assert rows(data)[0][5] == "Unknown"


def test_nested_waits_and_those_of_idle_cpus_stay_apart(rows):
    data = TraceBuilder(*LOCKS)
    for time, (kind, cpu, lock) in enumerate(
        [(0, 0, 1), (0, 1, 1), (0, 0, 2), (1, 0, 2), (1, 0, 1), (1, 1, 1)], 1
    ):
        data.trace(LOCKS[kind], 0, lock, SPIN, cpu=cpu, time=100 * time)
    assert [row[:2] for row in rows(data, "-l")] == [["2", "800"], ["1", "100"]]


def test_wait_whose_end_may_be_lost_is_not_timed(rows):
    data = TraceBuilder(*LOCKS).trace(LOCKS[0], 7, 1, SPIN).lost(1)
    data.trace(LOCKS[0], 7, 1, SPIN).trace(LOCKS[1], 7, 1, 0)
    assert rows(data, "-t")[0][:2] == ["2", "1000"]
    data = TraceBuilder(*LOCKS).trace(LOCKS[0], 7, 1, SPIN, time=2 * 10**9)
    data.lost(2, time=3 * 10**9 + 1).trace(LOCKS[1], 7, 1, 0, time=3 * 10**9)
    assert rows(data, "-t") == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("-t -l", "give one"), ("-Y futex", "the types are"), ("-F speed", "the fields are")],
)
def test_refusals(folder, flags, cause):
    assert cause in refusal("lock", "contention", *flags.split(), cwd=folder)
