from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.objects import JitDumpBuilder, names_at, open_object

from reperf.base.lists import WordList
from reperf.errors import CorruptInput
from reperf.objects.identity import ObjectKind, RecordedHost
from reperf.objects.jitdump import JitDump


def perf_map(tmp_path, text, **options):
    (tmp_path / "perf-42.map").write_bytes(text.encode())
    return open_object(tmp_path / "perf-42.map", kind=ObjectKind.ANONYMOUS, **options)


def test_perf_map_as_each_jit_spells_it(tmp_path):
    text = (
        "1000 20 JS:*f a.js:1:2 \r\n\r\njunk\n0x0000000000002000 0x00AB void B.run()\n3000 10 last"
    )
    found = names_at(perf_map(tmp_path, text), 0x101F, 0x1020, 0x20AA, 0x3000)
    assert found == ["JS:*f a.js:1:2", None, "void B.run()", "last"]


def test_later_line_of_a_perf_map_hides_an_earlier_one(tmp_path):
    code = perf_map(tmp_path, "1000 40 old\n1000 10 new\n2010 10 small\n2000 40 large\n")
    assert names_at(code, 0x1008, 0x1020, 0x2018) == ["new", None, "large"]


def test_perf_map_of_this_machine_does_not_serve_another(tmp_path):
    code = perf_map(tmp_path, "1000 10 ours\n", host=RecordedHost("board", "0.1"))
    assert names_at(code, 0x1000) == [None]


@pytest.mark.heavy
def test_large_unsorted_perf_map(tmp_path):
    numbers = [number * 7919 % 100_000 + 1 for number in range(100_000)]
    code = perf_map(tmp_path, "".join(f"{number * 64:x} 30 f{number}\n" for number in numbers))
    sample = numbers[::997]
    assert names_at(code, *(n * 64 + 47 for n in sample)) == [f"f{n}" for n in sample]


def sample_dump(big_endian=False):
    builder = JitDumpBuilder(big_endian).load("A", 0x7000, b"aaaa", time=10).record(99, b"future")
    builder.lines((0x7000, 5, b"b.js"), (0x7002, 6, b"\xff")).unwinding(b"\x10frames\x01hdr", 4)
    return builder.load("B", 0x7000, b"bbb", time=20).load("empty", 1, b"").move(1, 0x8000, 30)


@pytest.mark.parametrize("big_endian", [False, True])
def test_jitdump_loads_moves_lines_and_unwinding(tmp_path, big_endian):
    path = sample_dump(big_endian).write(tmp_path / "jit-42.dump")
    code = open_object(path, kind=ObjectKind.JITDUMP)
    dump = code.jitdump()
    seen = [(ld.time, ld.address, ld.name, code.code(ld.offset, ld.size)) for ld in dump.loads]
    assert seen == [
        (10, 0x7000, "A", b"aaaa"),
        (20, 0x7000, "B", b"bbb"),
        (30, 0x8000, "A", b"aaaa"),
    ]
    first, second, _ = (load.offset for load in dump.loads)
    assert names_at(code, first + 3, first + 4, second) == ["A", None, "B"]
    assert dump.unwinding(first) is None
    assert dump.unwinding(second + 1) == (b"\x10frames", second + 8)
    sites = code.inline_chains(WordList([first, second + 1, second + 2]), True)
    assert (list(sites.starts), list(sites.lines)) == ([0, 0, 1, 2], [5, 6])
    assert [sites.strings[file] for file in sites.files] == ["b.js", "b.js"]


def test_unwinding_data_in_the_order_of_the_specification(tmp_path):
    builder = JitDumpBuilder().unwinding(b"\x01hdr\x10frames", 4).load("A", 0x7000, b"a")
    dump = JitDump(str(builder.write(tmp_path / "jit-42.dump")))
    offset = dump.loads[0].offset
    assert dump.unwinding(offset) == (b"\x10frames", offset + 12)


def test_jitdump_cut_anywhere_keeps_its_whole_records(tmp_path, caplog):
    data, path, counts = sample_dump().data, tmp_path / "jit-42.dump", []
    for size in range(40, len(data) + 1):
        path.write_bytes(data[:size])
        counts.append(len(JitDump(str(path)).loads))
    assert counts == sorted(counts) and set(counts) == {0, 1, 2, 3}
    assert not caplog.text


def five_functions():
    """The dump, and where each one's records end."""
    builder, ends = JitDumpBuilder(), []
    for number, name in enumerate("ABCDE"):
        builder.unwinding(b"\x10frames\x01hdr", 4).load(name, 0x7000 + 8 * number, b"code", number)
        ends.append(len(builder.data))
    return builder.data, ends


def test_a_buffer_that_a_forked_child_wrote_too_hides_nothing(tmp_path, caplog):
    data, ends = five_functions()
    for start in range(ends[0], ends[2]):
        (tmp_path / "dump").write_bytes(data[: ends[2]] + data[start:])
        assert [load.name for load in JitDump(str(tmp_path / "dump")).loads] == list("ABCDE")
    assert not caplog.text


def test_a_stray_zero_before_a_repeated_load_is_no_load_itself(tmp_path, caplog):
    builder, names = JitDumpBuilder(), [f"f{number}" for number in range(400)]
    start = len(builder.data)
    end = len(builder.load("first", 0x6000, b"code").data)
    for number, name in enumerate(names):
        builder.load(name, 0x7000 + 8 * number, b"code")
    (tmp_path / "dump").write_bytes(builder.data[:end] + b"\0" + builder.data[start:])
    assert [load.name for load in JitDump(str(tmp_path / "dump")).loads] == ["first", *names]
    assert not caplog.text


@pytest.mark.parametrize("junk", [b"\xff" * 8, b"\3\0\0\0\x10\0\0\0"], ids=["size", "close"])
def test_damage_that_looks_like_the_end_brings_a_warning(tmp_path, caplog, junk):
    data, ends = five_functions()
    (tmp_path / "dump").write_bytes(data[: ends[1]] + junk + data[ends[2] - 8 :])
    assert [load.name for load in JitDump(str(tmp_path / "dump")).loads] == list("AB")
    assert "later code has no names" in caplog.text


@given(st.lists(st.tuples(st.integers(0, len(sample_dump().data) - 1), st.integers(0, 255))))
def test_damaged_jitdump_fails_cleanly(tmp_path_factory, changes):
    data, path = bytearray(sample_dump().data), tmp_path_factory.getbasetemp() / "damaged.dump"
    for place, value in changes[:6]:
        data[place] = value
    path.write_bytes(data)
    with suppress(CorruptInput):
        dump = JitDump(str(path))
        for load in dump.loads:
            assert load.offset + load.size <= len(data)
            dump.unwinding(load.offset)
            dump.lines(load.offset)


@pytest.mark.parametrize("ending", ["\r", "\r\n", "\n\r"])
def test_perf_map_with_any_line_ending(tmp_path, ending):
    code = perf_map(tmp_path, f"1000 10 first{ending}2000 10 second{ending}")
    assert names_at(code, 0x1000, 0x2000) == ["first", "second"]


@pytest.mark.parametrize("shift", [0, 0x40], ids=["as specified", "as V8 writes them"])
def test_line_addresses_with_and_without_an_elf_header(tmp_path, shift):
    rows = (0x7000 + shift, 5, b"a.js"), (0x7050 + shift, 6, b"a.js")
    builder = JitDumpBuilder().lines(*rows).load("A", 0x7000, bytes(0x60))
    dump = JitDump(str(builder.write(tmp_path / "jit-42.dump")))
    start = dump.loads[0].offset
    assert [(row.offset - start, row.line) for row in dump.lines(start)] == [(0, 5), (0x50, 6)]


@pytest.mark.parametrize("file", [b"\xd7\xfa\x89(", b"ab\0\0\0\0\0\0the rest of the path.js"])
def test_lines_with_a_garbled_file_name_are_left_out(tmp_path, file):
    builder = JitDumpBuilder().lines((0x7000, 5, file), (0x7010, 6, file))
    dump = JitDump(str(builder.load("A", 0x7000, bytes(0x60)).write(tmp_path / "jit-42.dump")))
    assert dump.lines(dump.loads[0].offset) == []


def test_a_perf_map_that_lacks_sampled_code_says_so(tmp_path):
    code = perf_map(tmp_path, "1000 10 first\n")
    assert code.problem is None
    assert "its perf map lacks that code" in code.why_nameless
