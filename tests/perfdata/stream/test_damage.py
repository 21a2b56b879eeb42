"""Recordings that are missing, foreign, cut short or damaged."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import DWARF, PRELUDE, compile_program, perf_record
from support.samples import read_samples
from support.tools import REPERF, refusal, reperf, tool

from reperf.errors import CorruptInput, LimitExceeded, ReperfError
from reperf.optional import ZSTD
from reperf.perfdata.constants import Feature, RecordType, SampleType
from reperf.profile.sinks.needs import Needs
from reperf.session.session import ReadOptions, Session


def small_recording():
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).comm(7, "app").mmap(7, 0x5000, "/no/app")
    data.build_id("/no/app", b"12345678").kernel().fork(7, 8).lost(2)
    for index in range(3):
        data.sample(7, 0x6000 + index, callers=[0x7000]).round()
    return data


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file or directory"),
        (b"", "the file is empty"),
        (b"\x7fELF and so on and so forth", "not a perf.data file"),
        (b"PERFILE2\x68", "cut short inside its header"),
    ],
)
def test_a_file_that_is_no_recording_gets_one_line(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "data").write_bytes(content)
    assert refusal("script", "-i", tmp_path / "data") == f"reperf: {tmp_path}/data: {cause}"


def test_another_users_file_needs_force(tmp_path):
    path = small_recording().write(tmp_path / "data")
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(path, 12345, 12345)
    assert "-f reads it anyway" in refusal("evlist", "-i", path)
    assert reperf("evlist", "-f", "-i", path).stdout == "cpu-clock\n"


@pytest.mark.parametrize("pipe", [False, True])
def test_a_recording_cut_at_any_byte_gives_its_whole_records(tmp_path, caplog, pipe):
    builder = small_recording()
    data = builder.build(pipe=pipe)
    samples = [record for record in builder.records if record[0] == RecordType.SAMPLE]
    ends = [data.index(record) + len(record) for record in samples]
    for size in range(len(data)):
        (tmp_path / "data").write_bytes(data[:size])
        caplog.clear()
        try:
            found = read_samples(tmp_path / "data")
        except CorruptInput:
            assert size < data.index(builder.records[0])
            continue
        assert len(found) == sum(end <= size for end in ends)
        # A pipe that ends between two records looks whole.
        assert caplog.text.count("cut short") in ((0, 1) if pipe else (1,))


@pytest.mark.heavy
def test_the_samples_of_a_killed_recorder_are_read(tmp_path):
    """The program stays out of the vdso, which nothing in such a recording identifies."""
    source = (
        PRELUDE + "KEEP int leaf() { while (++sink); return 1; } int main() { return !leaf(); }"
    )
    program, path = compile_program(tmp_path / "app", source), tmp_path / "data"
    perf_record(tmp_path / "trial", "true", *DWARF)  # skips if perf may not record stacks
    command = [tool("perf"), "record", "-q", "-e", "cpu-clock:u", *DWARF, "-o", path, program]
    with subprocess.Popen(command, start_new_session=True) as recorder:
        while recorder.poll() is None and not (path.exists() and path.stat().st_size > 10**6):
            time.sleep(0.02)
        os.killpg(recorder.pid, signal.SIGKILL)
    result = reperf("script", "-F", "ip,sym", "--no-inline", "-i", path)
    assert result.stdout.count(" main\n") > 50
    assert result.stderr.count("warning") == result.stderr.count("recorder was killed") == 1


def test_damage_amid_the_records_is_refused(tmp_path):
    data = small_recording()
    data.records.insert(3, bytes(8))
    assert "damaged record at offset 0x" in refusal("script", "-i", data.write(tmp_path / "data"))


def test_a_record_whose_size_is_too_small_is_named(tmp_path):
    data = PerfDataBuilder().mmap(7, 0, "/bin/app").sample(7, 1)
    data.records[0] = data.records[0][:6] + data.pack("H", 16) + data.records[0][8:]
    path = data.write(tmp_path / "data")
    offset = path.read_bytes().index(data.records[0])
    assert f"at offset {offset:#x}: 16 bytes are too few for MMAP2 (10)" in refusal(
        "script", "-i", path
    )


def test_a_sample_that_overruns_its_record_is_refused(tmp_path):
    data = small_recording()
    data.records[-2] = data.records[-2].replace(data.words(3), data.words(2**61))
    with pytest.raises(CorruptInput, match="run past its record"):
        read_samples(data.write(tmp_path / "data"))


def test_zeros_between_build_ids_cost_one_warning(tmp_path, caplog):
    data = small_recording()
    data.features[Feature.BUILD_ID] += bytes(12)
    data.build_id("/no/lib", b"87654321")
    with Session.open(str(data.write(tmp_path / "data")), ReadOptions()) as session:
        assert list(session.recording.build_ids) == ["/no/app", "/no/lib"]
        assert sum(map(len, session.batches(Needs(stacks=True)))) == 3
    assert len(caplog.records) == 1


@pytest.mark.heavy
def test_a_compression_bomb_is_refused(tmp_path):
    data = PerfDataBuilder()
    endless_trace = data.tool_record(RecordType.AUXTRACE, data.words(2**62)).records.pop()
    compressor = ZSTD.require("this test").ZstdCompressor()
    packed = compressor.compress(endless_trace)
    packed += b"".join(compressor.compress(bytes(1 << 20)) for _ in range(600)) + compressor.flush()
    with pytest.raises(LimitExceeded, match="holds more than 512 MiB"):
        read_samples(data.tool_record(RecordType.COMPRESSED, packed).write(tmp_path / "data"))


@pytest.mark.heavy
def test_too_many_records_are_refused_within_their_first_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr("reperf.perfdata.stream.framing.INFLATED_RECORDS_LIMIT", (1000, 1))
    data = PerfDataBuilder()
    packed = ZSTD.require("this test").compress(data.round().records.pop() * 10_000)
    with pytest.raises(LimitExceeded, match="1 records for each byte"):
        read_samples(data.tool_record(RecordType.COMPRESSED, packed).write(tmp_path / "data"))


@pytest.mark.heavy
@pytest.mark.parametrize("unit", ["records", "bytes"])
def test_a_bomb_in_many_small_parts_is_refused(tmp_path, unit):
    data = PerfDataBuilder()
    endless_trace = data.tool_record(RecordType.AUXTRACE, data.words(2**62)).records.pop()
    filler = data.round().records.pop() * 2**17 if unit == "records" else bytes(2**20)
    compressor = ZSTD.require("this test").ZstdCompressor()
    first = compressor.compress(filler if unit == "records" else endless_trace)
    first += compressor.compress(filler, compressor.FLUSH_BLOCK)
    for part in [first, *[compressor.compress(filler, compressor.FLUSH_BLOCK)] * 5000]:
        data.tool_record(RecordType.COMPRESSED, part)
    with pytest.raises(LimitExceeded, match=f"{unit} for each byte"):
        read_samples(data.write(tmp_path / "data"))


def test_a_file_that_shrinks_is_an_error(tmp_path):
    path = small_recording().write(tmp_path / "data")
    with Session.open(str(path), ReadOptions()) as session:
        os.truncate(path, 300)
        with pytest.raises(CorruptInput, match="shrank"):
            session.profile()


def test_ctrl_c_stops_a_read_that_is_waiting():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = ["env", "--default-signal=INT", *REPERF, "script", "-F", "ip", "-i", "-"]
    with subprocess.Popen(command, **pipes) as reader:
        reader.stdin.write(small_recording().round().build(pipe=True))
        reader.stdin.flush()
        assert select.select([reader.stdout], [], [], 60)[0]
        reader.send_signal(signal.SIGINT)
        assert (reader.wait(60), reader.stderr.read()) == (-signal.SIGINT, b"")


def test_a_signal_that_does_not_interrupt_the_wait_still_ends_it():
    """So it is with one that comes just before the system call."""
    code = (
        "import _thread, signal, threading\n"
        "from reperf.perfdata.stream.sources import read_pieces\n"
        "signal.signal(signal.SIGINT, lambda *_: exit(7))\n"
        "threading.Timer(0.1, _thread.interrupt_main).start()\n"
        "next(read_pieces(0))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as reader:
        assert reader.wait(60) == 7


@given(st.booleans(), st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), max_size=6))
def test_random_damage_fails_cleanly(tmp_path_factory, pipe, changes):
    data = bytearray(small_recording().build(pipe=pipe))
    for place, value in changes:
        data[place % len(data)] = value
    path = tmp_path_factory.getbasetemp() / "damaged.data"
    path.write_bytes(data)
    with suppress(ReperfError), Session.open(str(path), ReadOptions()) as session:
        assert sum(session.profile().totals.samples) <= 4
