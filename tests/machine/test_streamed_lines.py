"""A stream brings the lines of a perf map while its JIT runs."""

import random
from time import CLOCK_MONOTONIC

import pytest
from support.objects import JitDumpBuilder
from support.perfdata_builder import PerfDataBuilder
from support.tools import reperf

from reperf.objects.jit_files import LoadTimes, NewLines, SkippedLines
from reperf.perfdata.constants import AttrFlag
from reperf.perfdata.encoding import Encoder
from reperf.perfdata.notes import encode_map_note, encode_streams_maps
from reperf.session.session import ReadOptions, Session

PID = 7
DUMP_NAME = f"jit-{PID}.dump"


def lines(*batches):
    """Each batch is a text, and its earliest and latest times."""
    text, times = b"", []
    for more, earliest, latest in batches:
        text += more
        times.append(LoadTimes(len(text), earliest, latest))
    return NewLines(PID, 0, text, times)


def stream(notes, samples):
    """`samples` has an address for each time."""
    flags = AttrFlag.SAMPLE_ID_ALL | AttrFlag.USE_CLOCKID
    builder = PerfDataBuilder(flags=flags, clockid=CLOCK_MONOTONIC)
    encoder = Encoder(big_endian=False)
    builder.records.append(encode_streams_maps(encoder))
    builder.comm(PID, "jit", time=1).mmap(PID, 0x1000, "//anon", time=2)
    builder.mmap(PID, 0x100000, f"/{DUMP_NAME}", time=3)
    builder.records += [record for note in notes for record in encode_map_note(encoder, note)]
    for time, address in samples.items():
        builder.sample(PID, address, time=time)
    return builder.build(pipe=True)


def read(data, command, *flags):
    result = reperf(command, "-i", "-", *flags, input=data, text=False)
    return [line.split() for line in result.stdout.decode().splitlines()], result.stderr.decode()


def names(data, *flags):
    return [name for _, name in read(data, "script", "-F", "ip,sym", *flags)[0]]


@pytest.mark.parametrize("key", ["sym", "dso,sym"])
def test_a_function_is_one_row_before_its_line_and_when_it_comes_back(tmp_path, key):
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text("1000 8 f\n")
    notes = [lines((b"1000 8 f\n2000 8 f\n", 20, 20)), lines((b"1000 8 g\n", 40, 40))]
    notes.append(lines((b"1000 8 f\n", 60, 60)))
    data = stream(notes, {10: 0x1000, 30: 0x1001, 31: 0x2000, 50: 0x1002, 70: 0x1003})
    rows, _ = read(data, "report", "--stdio", "-n", "-q", "--sort", key, "--symfs", tmp_path)
    assert sorted((row[-1], row[1]) for row in rows if row) == [("f", "1"), ("f", "3"), ("g", "1")]


def test_the_lines_of_one_note_name_an_address_in_turn():
    note = lines(
        (b"1000 8 a\n", 10, 20), (b"1000 16 b\n1004 4 c\n", 30, 40), (b"1000 8 d\n", 50, 60)
    )
    data = stream([note], dict.fromkeys((15, 25, 35, 45, 65), 0x1004) | {66: 0x1010})
    assert names(data) == ["a", "a", "[unknown]", "c", "d", "b"]


def test_skipped_lines_leave_code_nameless_until_it_is_listed_again():
    notes = [lines((b"1000 8 old\n1010 8 other\n", 10, 20)), SkippedLines(PID, 0, 30)]
    notes.append(lines((b"1000 8 new\n", 40, 50)))
    data = stream(notes, {25: 0x1000, 35: 0x1000, 55: 0x1000, 56: 0x1010})
    assert names(data) == ["old", "[unknown]", "new", "[unknown]"]
    assert "grew by too much at once" in read(data, "report", "--stdio")[1]


def names_with_dump(folder, dump, batches, samples):
    dump.write(folder / DUMP_NAME)
    return names(stream([lines(batch) for batch in batches], samples), "--symfs", folder)


def test_a_dump_that_ends_within_a_batch_does_not_outlast_it(tmp_path):
    dump = JitDumpBuilder().load("old", 0x1000, bytes(8), 20).load("last", 0x1008, bytes(8), 30)
    batch = b"1000 8 old\n1008 8 last\n1000 8 new\n", 10, 50
    samples = dict.fromkeys((15, 25, 40, 55), 0x1000)
    assert names_with_dump(tmp_path, dump, [batch], samples)[1:] == ["old", "[unknown]", "new"]


@pytest.mark.parametrize("seed", range(12))
def test_code_has_its_own_name_or_none_wherever_the_dump_and_the_batches_end(tmp_path, seed):
    draw = random.Random(seed)
    dump, dumped = JitDumpBuilder(), draw.randrange(30)
    batches, text, earliest, live, samples, truth = [], b"", 5, {}, {}, []
    for number in range(40):
        time, name, start = 10 + 10 * number, f"f{number}", 0x1000 + 8 * draw.randrange(12)
        code = range(start, start + 8 * draw.randint(1, 3))
        live = {other: at for other, at in live.items() if set(at).isdisjoint(code)} | {name: code}
        if number < dumped:
            dump.load(name, start, bytes(len(code)), time)
        text += f"{start:x} {len(code):x} {name}\n".encode()
        if draw.random() < 0.1 or number == 39:
            batches.append((text, earliest, time + 2))
            text, earliest = b"", time + 2
        for moment in (time + 1, time + 3, time + 4, time + 5):
            truth.append(draw.choice(list(live)))
            samples[moment] = draw.choice(live[truth[-1]])
    found = names_with_dump(tmp_path, dump, batches, samples)
    assert {name for name, true in zip(found, truth, strict=True) if name != true} <= {"[unknown]"}
    assert found[-3:] == truth[-3:]


def test_a_reader_that_copies_no_records_keeps_no_notes(tmp_path):
    (tmp_path / "pipe").write_bytes(stream([lines((b"1000 8 f\n", 10, 20))], {30: 0x1000}))
    with Session.open(str(tmp_path / "pipe"), ReadOptions()) as session:
        assert session.profile().names.symbol(0).name == "f"
        assert not session.recording.tool_records
