"""The names of reused memory, where a JIT's files tell less than all, or more."""

import os
import subprocess
from time import CLOCK_MONOTONIC

import pytest
from support.objects import JitDumpBuilder
from support.perfdata_builder import PerfDataBuilder
from support.tools import REPERF, reperf

from reperf.objects.jit_files import STILL_RUNNING, CapturedFile, LoadTimes, NewLines, times_file
from reperf.perfdata.constants import AttrFlag, Feature
from reperf.perfdata.encoding import Encoder
from reperf.perfdata.notes import (
    encode_captured,
    encode_map_note,
    encode_streams_maps,
    encode_trailer,
)

PID = 5_000_007  # no process can have it
MAP, DUMP = f"/tmp/perf-{PID}.map", f"/jit-{PID}.dump"
ENCODER = Encoder(big_endian=False)
UNKNOWN = "[unknown]"


def started_jit(has_dump=False):
    flags = AttrFlag.SAMPLE_ID_ALL | AttrFlag.USE_CLOCKID
    data = PerfDataBuilder(flags=flags, clockid=CLOCK_MONOTONIC)
    data.comm(PID, "jit", time=1).mmap(PID, 0x1000, "//anon", time=2)
    return data.mmap(PID, 0x100000, DUMP, time=3) if has_dump else data


def timed_map(text, times, until=1000):
    copy = CapturedFile(PID, MAP, until, [text])
    return copy, times_file(copy, times)


def names_in_file(path, data, *files):
    notes = [record for file in files for record in encode_captured(ENCODER, file)]
    data.records += [*notes, encode_trailer(ENCODER, sum(map(len, notes)))]
    path.write_bytes(data.build())
    return reperf("script", "-i", path, "-F", "ip,sym").stdout.split()[1::2]


def test_no_code_of_a_program_is_loaded_after_its_exec(tmp_path):
    """The next program has written the dump anew, by the time that the recorder copies it."""
    dump = JitDumpBuilder().load("next", 0x1000, bytes(8), 60)
    text = b"1000 8 other\n1000 8 old\n"
    data = started_jit(has_dump=True).comm(PID, "next", is_exec=True, time=50)
    data.mmap(PID, 0x1000, "//anon", time=51).sample(PID, 0x1000, time=70)
    files = timed_map(text, [LoadTimes(len(text), 10, 20)], until=50)
    copy = CapturedFile(PID, DUMP, 50, [dump.data])
    assert names_in_file(tmp_path / "data", data, *files, copy) == [UNKNOWN]


def live_names(folder, data, path, *contents):
    """Those of two addresses, while the file has each of its contents."""
    (folder / "tmp").mkdir()
    command = [*REPERF, "script", "-i", "-", "-F", "ip,sym", "--symfs", folder]
    file, found, sent = folder / path.lstrip("/"), [], 0
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        for turn, content in enumerate(contents, 1):
            if content is None:
                file.unlink()
            else:
                file.write_bytes(content)
            data.sample(PID, 0x1000, time=100 * turn).sample(PID, 0x1010, time=100 * turn + 1)
            stream = data.round().round().build(pipe=True)
            sent += script.stdin.write(stream[sent:])
            script.stdin.flush()
            found.append([script.stdout.readline().split()[1].decode() for _ in range(2)])
    return found


def test_perfs_pipe_drops_the_names_that_a_map_replaces_after_it_was_read(tmp_path):
    first = b"1000 8 old\n1010 8 kept\n10"
    contents = first, first + b"00 8 new\n", b"1010 8 written anew\n"
    found = live_names(tmp_path, started_jit(), MAP, *contents)
    assert found == [["old", "kept"], [UNKNOWN, "kept"], [UNKNOWN, UNKNOWN]]


def test_a_buffered_map_names_a_streams_code_until_it_lists_other_code_there(tmp_path):
    data = started_jit()
    data.records.append(encode_streams_maps(ENCODER))
    first = b"1000 8 old\n1010 8 kept\n".ljust(4094, b"\n") + b"10"
    found = live_names(tmp_path, data, MAP, first, first + b"00 8 new\n")
    assert found == [["old", "kept"], [UNKNOWN, "kept"]]


def two_functions():
    return JitDumpBuilder().load("old", 0x1000, bytes(8), 10).load("kept", 0x1010, bytes(8), 20)


def test_a_pipe_drops_the_names_that_a_dump_replaces_after_it_was_read(tmp_path):
    data, first = started_jit(has_dump=True), two_functions().data
    data.records.append(encode_streams_maps(ENCODER))
    grown = two_functions().load("new", 0x1000, bytes(8), 250)
    second = grown.data
    moved = grown.record(1, grown.pack("II5Q", 7, 7, 0x1010, 0x1000, 0x1010, 8, 3), 350).data
    found = live_names(tmp_path, data, DUMP, first, second[:-1], second, moved)
    assert found == [["old", "kept"], ["old", "kept"], [UNKNOWN, "kept"], [UNKNOWN, UNKNOWN]]


def test_a_dump_that_is_gone_may_have_replaced_any_name(tmp_path):
    """As a container's does when its process ends."""
    found = live_names(tmp_path, started_jit(has_dump=True), DUMP, two_functions().data, None)
    assert found == [["old", "kept"], [UNKNOWN, UNKNOWN]]


def test_the_growth_of_a_dump_leaves_the_names_of_streamed_lines(tmp_path):
    data, text = started_jit(has_dump=True), b"1000 8 new\n"
    lines = NewLines(PID, 0, text, [LoadTimes(len(text), 140, 160)])
    data.records += [encode_streams_maps(ENCODER), *encode_map_note(ENCODER, lines)]
    grown = two_functions().load("new", 0x1000, bytes(8), 150).data
    found = live_names(tmp_path, data, DUMP, two_functions().data, two_functions().data, grown)
    assert found == [["old", "kept"], ["new", "kept"], ["new", "kept"]]


@pytest.mark.parametrize(("first", "last"), [("old", "kept"), ("own", UNKNOWN)])
def test_a_running_jits_last_buffer_is_read_from_its_file(tmp_path, first, last):
    """With another first function, the file is a later process's."""
    whole, path = two_functions().data, tmp_path / DUMP.lstrip("/")
    path.write_bytes(whole.replace(b"old", first.encode()))
    data = started_jit().mmap(PID, 0x100000, str(path), time=3)
    data.text_feature(Feature.HOSTNAME, os.uname().nodename)
    data.text_feature(Feature.OSRELEASE, os.uname().release)
    data.sample(PID, 0x1000, time=30).sample(PID, 0x1010, time=31)
    copy = CapturedFile(PID, str(path), STILL_RUNNING, [whole[:-20]])
    assert names_in_file(tmp_path / "data", data, copy) == ["old", last]
    reperf("archive", tmp_path / "data", "-o", tmp_path / "bundle.tar")
    path.unlink()
    packed = reperf("script", "-i", tmp_path / "bundle.tar", "-F", "ip,sym").stdout
    assert packed.split()[1::2] == ["old", last]


def damaged_dump(address):
    """It also lists code in its binary."""
    dump = JitDumpBuilder().load("builtin", 0x200000, bytes(8), 5).load("a", 0x1000, bytes(8), 10)
    dump.load("b", address, bytes(8), 20).load("c", 0x1020, bytes(8), 40)
    return CapturedFile(PID, DUMP, 1000, [dump.data + bytes(100)])


@pytest.mark.parametrize(
    ("address", "has_map", "last"),
    [(0x1000, False, UNKNOWN), (0x1010, False, "b"), (0x1000, True, "lost")],
    ids=["memory is reused", "none is", "a map has the rest"],
)
def test_a_dump_whose_last_loads_are_damaged(tmp_path, address, has_map, last):
    data = started_jit().mmap(PID, 0x200000, "/jit", time=2).mmap(PID, 0x100000, DUMP, time=3)
    data.sample(PID, address, time=30).sample(PID, address, time=60).sample(PID, 0x200000, time=61)
    text = b"1000 8 a\n1000 8 b\n1020 8 c\n1000 8 lost\n"
    files = timed_map(text, [LoadTimes(len(text), 4, 55)]) if has_map else ()
    found = names_in_file(tmp_path / "data", data, damaged_dump(address), *files)
    assert found == ["b", last, "builtin"]


@pytest.mark.parametrize(("address", "last"), [(b"1000", UNKNOWN), (b"1020", "kept")])
def test_a_map_that_lacks_its_last_buffer(tmp_path, address, last):
    text = (b"1000 8 a\n%b 8 b\n1010 8 kept\n" % address).ljust(4086, b"\n") + b"1030 8 hal"
    data = started_jit().sample(PID, 0x1010, time=30).sample(PID, 0x1010, time=60)
    data.sample(PID, 0x1030, time=61)
    files = timed_map(text, [LoadTimes(2048, 5, 10), LoadTimes(4096, 40, 45)])
    assert names_in_file(tmp_path / "data", data, *files) == ["kept", last, UNKNOWN]


def test_a_dump_that_only_lacks_its_last_buffer_keeps_its_names(tmp_path):
    """Or node would have no names once it has settled, if it is interrupted or attached to."""
    dump = two_functions().load("new", 0x1000, bytes(8), 30).load("lost", 0x2000, bytes(4096), 50)
    data = started_jit(has_dump=True).sample(PID, 0x1000, time=60)
    copy = CapturedFile(PID, DUMP, 1000, [dump.data[:4096]])
    assert names_in_file(tmp_path / "data", data, copy) == ["new"]
