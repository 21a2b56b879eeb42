"""The number of threads, the length of the runs and the build change no output."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.outputs import COMMANDS, command_output, digests
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import DWARF, compile_program, perf_record
from support.tools import reperf, run

from reperf.optional import ZSTD
from reperf.perfdata.constants import RecordType, SampleType
from reperf.perfdata.reader import Recording
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sample_log import SampleLog
from reperf.profile.sinks.stack_totals import StackTotals
from reperf.session.session import ReadOptions, Session

# The two callers have frames of one size, so their stacks share every stack pointer.
TWO_CALLERS = r"""
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, noclone))
static volatile unsigned sink;
KEEP void spin_left(void) { for (int i = 0; i < 9000; i++) sink += i; }
KEEP void spin_right(void) { for (int i = 0; i < 9000; i++) sink ^= i; }
KEEP int shared(void (*spin)(void), int depth) {
    depth ? shared(spin, depth - 1) : spin();
    return sink;
}
KEEP int left(int depth) { return shared(spin_left, depth) + 1; }
KEEP int right(int depth) { return shared(spin_right, depth) + 2; }
int main(void) {
    fork();
    for (int i = 0; clock() < CLOCKS_PER_SEC / 8; i++)
        sink = left(i % 7) + right(i % 7);
    return 0;
}
"""
MAIN_COMMANDS = ["report --stdio", "script", "export --format firefox", "flamegraph -o -"]


@pytest.fixture(scope="module", params=["dwarf", "compressed", "fp"])
def recording(request, tmp_path_factory):
    """Several processes, and for stack copies many runs."""
    folder = tmp_path_factory.mktemp(request.param)
    program = compile_program(folder / "app", TWO_CALLERS, "-O0")
    flags = {"dwarf": DWARF, "compressed": (*DWARF, "-z"), "fp": ("-g",)}[request.param]
    command = ["sh", "-c", f"{program} & {program}; wait"]
    path = perf_record(folder / "perf.data", command, *flags, "-F", 9999, "--sample-cpu")
    shutil.copy2(path, f"{path}.copy")
    return path


@pytest.mark.heavy
def test_neither_threads_nor_runs_change_the_main_outputs(recording, monkeypatch):
    texts = [command_output(command, recording) for command in MAIN_COMMANDS]
    monkeypatch.setattr("reperf.perfdata.reader.CHUNKS_IN_A_RUN", 1)
    monkeypatch.setattr("reperf.perfdata.reader._RECORDS_IN_A_RUN", 1)
    for threads in ("1", "2", "7", "32"):
        monkeypatch.setenv("REPERF_THREADS", threads)
        assert [command_output(command, recording) for command in MAIN_COMMANDS] == texts


@pytest.mark.heavy
@pytest.mark.parametrize("recording", ["dwarf"], indirect=True)
def test_every_output_is_the_same_on_one_thread_and_on_seven(recording, monkeypatch):
    monkeypatch.setattr("reperf.perfdata.reader.CHUNKS_IN_A_RUN", 1)
    monkeypatch.setenv("REPERF_THREADS", "1")
    expected = digests(recording)
    assert sum(status == 0 for status, _ in expected.values()) > len(COMMANDS) - 8
    monkeypatch.setenv("REPERF_THREADS", "7")
    assert digests(recording) == expected


@pytest.mark.heavy
@pytest.mark.parametrize("recording", ["dwarf", "fp"], indirect=True)
def test_the_minimal_build_gives_the_same_text(recording, minimal):
    for words in (["report", "--stdio"], ["script"]):
        words += ["--time", "0%-10%", "--no-inline", "-i", recording]
        assert run(*minimal, *words).stdout == reperf(*words).stdout != ""


@pytest.mark.heavy
def test_stacks_that_share_a_stack_pointer_keep_their_own_callers(recording):
    text = reperf("script", "-F", "ip,sym", "-i", recording).stdout
    stacks = [
        [line.split()[1] for line in each.splitlines() if line] for each in text.split("\n\n")
    ]
    folded = reperf("export", "--format", "folded", "-i", recording).stdout
    stacks += [line.split()[0].split(";") for line in folded.splitlines()]
    for side, other in (("left", "right"), ("right", "left")):
        own = [stack for stack in stacks if f"spin_{side}" in stack]
        assert sum(side in stack for stack in own) > 0.9 * len(own) > 100
        assert not any(other in stack for stack in own)


def test_a_repeated_chain_follows_the_mappings_on_any_number_of_threads(monkeypatch):
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).unwound()
    expected = []
    for library in range(6):
        data.mmap(7, 0x1000, f"/no/lib{library % 4}.so").fork(7, 8).mmap(8, 0x1000, "/no/child.so")
        for index in range(150):
            pid, caller = 7 + index % 2, 0x1100 + index % 3
            data.sample(pid, 0x1010, callers=[0x1020, caller]).round()
            name = "child" if pid == 8 else f"lib{library % 4}"
            expected += [(offset, f"{name}.so") for offset in (0x10, 0x20, caller - 0x1000)]
    stream = data.build(pipe=True)
    # A stream that comes in small pieces has many runs, so chains are met again once numbered.
    pieces = [stream[start : start + 2000] for start in range(0, len(stream), 2000)]
    for threads in ("1", "7"):
        monkeypatch.setenv("REPERF_THREADS", threads)
        log = SampleLog(Needs(stacks=True))
        with Session(Recording.from_chunks(pieces, "pieces"), ReadOptions()) as session:
            profile = session.run(log)
        frames = profile.frames
        assert [
            (frames.offset_of(frame), profile.objects[frames.object_of(frame)].name)
            for stack in log.stacks
            for frame in profile.stacks.frames_of(stack)
        ] == expected


@pytest.mark.parametrize("threads", ["1", "2", "7"])
def test_sinks_get_each_sample_of_a_file_once_and_in_order(tmp_path, monkeypatch, threads):
    """With a second thread, jobs feed them all runs but the last."""
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).unwound().mmap(7, 0x1000, "/no/lib.so")
    offsets = [index % 7 for index in range(3000)]
    for offset in offsets:
        data.sample(7, 0x1000 + offset, callers=[0x1020] * 250).round()
    monkeypatch.setattr("reperf.perfdata.reader.CHUNKS_IN_A_RUN", 1)
    monkeypatch.setattr("reperf.perfdata.reader._RECORDS_IN_A_RUN", 1)
    monkeypatch.setenv("REPERF_THREADS", threads)
    log, path = SampleLog(Needs(stacks=True)), str(data.write(tmp_path / "perf.data"))
    with Session.open(path, ReadOptions()) as session:
        profile = session.run(log)
    assert [profile.frames.offset_of(profile.stacks.frame(each)) for each in log.stacks] == offsets
    assert list(profile.totals.samples) == [offsets.count(offset) for offset in range(7)]
    assert profile.quality.samples == len(offsets)

    for base in (StackTotals, SampleLog):

        class Watching(base):
            seen = 0

            def add(self, batch):
                self.seen += len(batch)

        watching = Watching(Needs(stacks=True))
        with Session.open(path, ReadOptions()) as session:
            session.run(watching)
        assert watching.seen == len(offsets)


def test_a_sink_that_joins_a_live_session_gets_whole_stacks():
    """While the first sink is alone, the workers remember only the ends of each stack."""
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).unwound().mmap(7, 0x1000, "/no/lib.so")
    for _ in range(200):
        data.sample(7, 0x1010, callers=[0x1020, 0x1030]).round()
    stream = data.build(pipe=True)
    first, second = SampleLog(Needs(stacks=True)), SampleLog(Needs(stacks=True))

    def pieces():
        for start in range(0, len(stream), 1000):
            if len(first) > 100:
                session.go_on_with(first, second)
            yield stream[start : start + 1000]

    with Session(Recording.from_chunks(pieces(), "pieces"), ReadOptions()) as session:
        profile = session.run(first)
    assert {
        tuple(map(profile.frames.offset_of, profile.stacks.frames_of(stack)))
        for stack in second.stacks
    } == {(0x10, 0x20, 0x30)}


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), max_size=120))
def test_each_sample_gets_its_own_stack_whatever_it_shares_with_those_before(stacks):
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).unwound().mmap(7, 0x1000, "/no/lib.so")
    for stack in stacks * 2:  # the trie has them all the second time
        leaf, *callers = (0x1010 + 0x10 * function for function in stack)
        data.sample(7, leaf, callers=callers).round()
    stream = data.build(pipe=True)
    pieces = [stream[start : start + 3000] for start in range(0, len(stream), 3000)]
    log = SampleLog(Needs(stacks=True))
    with Session(Recording.from_chunks(pieces, "pieces"), ReadOptions()) as session:
        profile = session.run(log)
    offset_of = profile.frames.offset_of
    found = [
        [offset_of(each) // 0x10 - 1 for each in profile.stacks.frames_of(n)] for n in log.stacks
    ]
    assert found == stacks * 2


def test_samples_read_alike_with_a_filter_that_keeps_them_all(tmp_path):
    """Without one, they take a quicker way."""
    data = PerfDataBuilder(BASIC | SampleType.IDENTIFIER)
    data.event("other", SampleType.IDENTIFIER | SampleType.IP | SampleType.TID | SampleType.TIME)
    for index in range(300):
        pid = (7, 8, -1)[index % 3]
        if index % 40 == 0:
            data.comm(7, f"app{index}").mmap(7, 0x1000, f"/no/lib{index}.so").fork(7, 8)
        data.sample(pid, 0x1010, event=index // 7 % 2, period=index + 1)
    path = data.write(tmp_path / "perf.data")
    status, text = command_output("script", path)
    assert (status, text.count(b"\n")) == (0, 300)
    assert command_output("script --time 0.000000001,99999", path) == (0, text)


@pytest.mark.heavy
@pytest.mark.skipif(ZSTD.load() is None, reason="needs zstd")
def test_inflating_ahead_does_not_bring_the_report_of_damage_forward(tmp_path, monkeypatch, capsys):
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).unwound().mmap(7, 0x1000, "/no/lib.so")
    for index in range(3000):
        data.sample(7, 0x1010 + index, callers=[0x1020] * 500).round()
    data.compress(RecordType.COMPRESSED, block=100_000)
    path = data.tool_record(RecordType.COMPRESSED, b"\xff" * 64).write(tmp_path / "perf.data")
    monkeypatch.setattr("reperf.perfdata.reader.CHUNKS_IN_A_RUN", 1)
    outcomes = []
    for threads in ("1", "2", "7"):
        monkeypatch.setenv("REPERF_THREADS", threads)
        outcomes.append((*command_output("script -G", path), capsys.readouterr().err))
    status, text, message = outcomes[0]
    assert status == 1
    assert text.count(b"\n") > 1000
    assert "damaged compressed record" in message
    assert outcomes == [outcomes[0]] * 3


def test_the_earlier_of_two_damaged_records_is_reported_on_any_number_of_threads(
    tmp_path, monkeypatch, capsys
):
    data = PerfDataBuilder(BASIC | SampleType.STACK_USER)
    for _ in range(200):
        data.sample(7, 0x1010, stack=bytes(32768)).round()
    sample = data.records[20]
    data.records[20] = sample[:6] + data.pack("H", 2048) + sample[8:2048]
    data.records[-2] = sample[:6] + bytes(2) + sample[8:]
    path = data.write(tmp_path / "perf.data")
    for threads in ("1", "3"):
        monkeypatch.setenv("REPERF_THREADS", threads)
        assert command_output("script", path) == (1, b"")
        assert capsys.readouterr().err.endswith(": a sample's fields run past its record\n")
