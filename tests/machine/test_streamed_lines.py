"""A stream brings the lines of a perf map while its JIT runs."""

import pytest
from support.perfdata_builder import PerfDataBuilder
from support.tools import reperf

from reperf.objects.jit_files import LoadTimes, NewLines, SkippedLines
from reperf.perfdata.encoding import Encoder
from reperf.perfdata.notes import encode_map_note, encode_streams_maps
from reperf.session.session import ReadOptions, Session

PID = 7


def lines(*batches):
    """Each batch is a text, and its earliest and latest times."""
    text, times = b"", []
    for more, earliest, latest in batches:
        text += more
        times.append(LoadTimes(len(text), earliest, latest))
    return NewLines(PID, 0, text, times)


def stream(notes, samples):
    """`samples` has an address for each time."""
    builder, encoder = PerfDataBuilder(), Encoder(big_endian=False)
    builder.records.append(encode_streams_maps(encoder))
    builder.comm(PID, "jit", time=1).mmap(PID, 0x1000, "//anon", time=2)
    builder.records += [record for note in notes for record in encode_map_note(encoder, note)]
    for time, address in samples.items():
        builder.sample(PID, address, time=time)
    return builder.build(pipe=True)


def read(data, command, *flags):
    result = reperf(command, "-i", "-", *flags, input=data, text=False)
    return [line.split() for line in result.stdout.decode().splitlines()], result.stderr.decode()


def names(data):
    return [name for _, name in read(data, "script", "-F", "ip,sym")[0]]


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


def test_a_reader_that_copies_no_records_keeps_no_notes(tmp_path):
    (tmp_path / "pipe").write_bytes(stream([lines((b"1000 8 f\n", 10, 20))], {30: 0x1000}))
    with Session.open(str(tmp_path / "pipe"), ReadOptions()) as session:
        assert session.profile().names.symbol(0).name == "f"
        assert not session.recording.tool_records
