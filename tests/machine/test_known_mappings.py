"""The shortcut for repeated mappings gives the answers of `Machine.apply`."""

import random

import pytest
from support.elf_builder import ElfBuilder
from support.perfdata_builder import PerfDataBuilder

from reperf.machine.machine import Machine
from reperf.objects.fingerprint import Fingerprint
from reperf.perfdata.constants import CpuMode, Misc, RecordType
from reperf.perfdata.encoding import Encoder
from reperf.perfdata.notes import EVERY_PLACE, FileNote, Place
from reperf.profile.sinks.needs import Needs
from reperf.session.session import ReadOptions, Session

PIDS = (7, 8, 9)
STARTS = [base + step * 0x2000 for base in (0x10_0000, 0x7F00_0000_0000) for step in range(6)]
MEMORY = ["//anon", "[vdso]", "/memfd:code (deleted)", "/tmp/jit-7.dump"]


def random_recording(chance, files):
    data = PerfDataBuilder()
    usual = [(path, 0, 1, 5, 2) for path in (*files, "[vdso]")]
    for _ in range(400):
        pid, start, roll = chance.choice(PIDS), chance.choice(STARTS), chance.random()
        if roll < 0.5:
            path, offset, inode, protection, flags = chance.choice(usual)
            if roll < 0.15:
                path, offset = chance.choice([*files, *MEMORY]), chance.choice([0, 0x1000])
                inode, flags = chance.choice([0, 1, 1, 2]), chance.choice([1, 2])
                protection = chance.choice([3, 3, 5, 0x4000])
            size = chance.choice([0, 0x2000, 0x2000, 0x5000])
            fields = pid, pid, start, size, offset, inode, protection, flags, path.encode()
            data.record(RecordType.MMAP2, data.pack("iiQQQ8xQ8xII256s", *fields), CpuMode.USER, pid)
        elif roll < 0.58:
            data.comm(pid, "app", is_exec=True)
        elif roll < 0.6:
            data.exit(pid).fork(chance.choice([each for each in PIDS if each != pid]), pid)
        elif roll < 0.61:
            marked = chance.choice([0, Misc.LOST_SIDE_BAND])
            data.record(RecordType.LOST, data.pack("QQ", 100, 1), marked)
        elif roll < 0.615:
            path, place = chance.choice(files), Place(pid, data.now + 1000, start)
            fingerprint = Fingerprint(chance.randrange(1, 3), 0, 0, 0, 0, 0, 0)
            note = FileNote(path, None, fingerprint, "", chance.choice([EVERY_PLACE, place]))
            data.round().round().records.append(note.encode(Encoder(False)))
            data.mmap(pid, start, path)
        else:
            data.sample(pid, start + 0x1008)
    return data


def places(path, records=frozenset()):
    """The object and offset of each sample."""
    with Session.open(str(path), ReadOptions()) as session:
        found = [
            batch.frames[entry]
            for batch in session.batches(Needs(side_records=records))
            for entry in range(batch.stack_starts[len(batch)])
        ]
        frames = session.frames
        refs = [session.objects[frames.object_of(frame)] for frame in found]
        files = [(*ref[:4], ref.fingerprint, ref.mapped and ref.mapped.inode) for ref in refs]
        return list(zip(files, map(frames.offset_of, found), strict=True))


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
def test_random_records(tmp_path, monkeypatch, pipe):
    files = [str(ElfBuilder().function(name, 0x1000).write(tmp_path / name)) for name in "abc"]
    applied, apply = [], Machine.apply
    monkeypatch.setattr(Machine, "apply", lambda *words: applied.append(apply(*words)))
    for seed in range(20):
        path = random_recording(random.Random(seed), files).write(tmp_path / "data", pipe=pipe)
        applied.clear()
        quick, quick_count = places(path), len(applied)
        with monkeypatch.context() as patch:
            patch.setattr(Machine, "next_code_load", 0)  # a load that is due turns the shortcut off
            assert quick == places(path), seed
        assert len(quick) > 100 and quick_count < len(applied) - quick_count
        assert quick == places(path, frozenset([RecordType.MMAP2])), seed
