"""The names of reused memory, where a JIT's files tell less than all, or more."""

from time import CLOCK_MONOTONIC

from support.objects import JitDumpBuilder
from support.perfdata_builder import PerfDataBuilder
from support.tools import reperf

from reperf.objects.jit_files import CapturedFile, LoadTimes, times_file
from reperf.perfdata.constants import AttrFlag
from reperf.perfdata.encoding import Encoder
from reperf.perfdata.notes import encode_captured, encode_trailer

PID = 7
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
