"""A reader that starts from the history must see what one that saw everything sees."""

import mmap
import struct

from hypothesis import given
from hypothesis import strategies as st

from reperf.perfdata.constants import Misc, RecordType, SampleType
from reperf.perfdata.notes import FileNote, Place
from reperf.record.flight import history
from reperf.record.flight.history import SideBandHistory
from reperf.record.side_band import ENCODER, Mapping, RecordMaker

MAKER = RecordMaker(SampleType.TID | SampleType.TIME, 0)
PIDS = st.integers(1, 4)
STEPS = st.one_of(
    st.tuples(st.just("map"), PIDS, st.integers(0, 7), st.integers(1, 4), st.booleans()),
    st.tuples(st.sampled_from(["fork", "exec", "rename", "exit"]), PIDS, PIDS),
)


def record_of(step, time):
    verb, pid, *rest = step
    sample_id = MAKER.sample_id(pid, pid, time)
    if verb == "map":
        start, size, is_file = rest
        path = f"/file{time}" if is_file else "//anon"
        return Mapping(pid, pid, start, size, time, mmap.PROT_EXEC, 0, path, sample_id).pack()
    if verb in ("exec", "rename"):
        body = ENCODER.pack("ii8s", pid, pid, b"n%d" % time) + sample_id
        return ENCODER.record(RecordType.COMM, body, Misc.COMM_EXEC if verb == "exec" else 0)
    body = ENCODER.pack("iiiiQ", pid, rest[0], pid, rest[0], time) + sample_id
    return ENCODER.record(RecordType[verb.upper()], body)


def replayed(records):
    """Each process's name, and the mapping at each of its addresses."""
    processes = {}
    while records:
        kind, misc, size, pid, parent = struct.unpack_from("=IHHii", records)
        record, records = records[:size], records[size:]
        if kind == RecordType.FORK:
            processes[pid] = dict(processes.get(parent, {}))
        elif kind == RecordType.EXIT:
            processes.pop(pid, None)
        elif kind == RecordType.COMM:
            kept = {} if misc & Misc.COMM_EXEC else processes.get(pid, {})
            processes[pid] = kept | {"name": record[16:].partition(b"\0")[0]}
        else:
            mapping = Mapping.parse(record)
            span = range(mapping.start, mapping.start + mapping.size)
            processes.setdefault(pid, {}).update(dict.fromkeys(span, mapping.offset))
    return processes


@given(st.lists(STEPS, min_size=30, max_size=60), st.integers(0, 60))
def test_living_processes_keep_their_names_and_mappings(steps, settled):
    living, records = {1}, [record_of(("exec", 1), 0)]
    for step in steps:
        verb, pid, other = step[:3]
        if (pid not in living and other in living) if verb == "fork" else pid in living:
            records.append(record_of(step, len(records)))
            living = living - {pid} if verb == "exit" and pid != 1 else living | {pid}
            if verb == "exit" and pid == 1:
                records.pop()
    usual, history._FEWEST_TO_PRUNE = history._FEWEST_TO_PRUNE, 1
    try:
        kept = SideBandHistory(MAKER)
        for time, record in reversed(list(enumerate(records))):
            kept.add(time, record)
        kept.settle(settled)
    finally:
        history._FEWEST_TO_PRUNE = usual
    found = replayed(kept.records())
    assert {pid: found[pid] for pid in living} == replayed(b"".join(records))
    assert kept.threads() >= living - {1}


def test_processes_that_ended_and_mappings_that_were_replaced_take_no_room():
    kept = SideBandHistory(MAKER)
    steps = [("fork", 2, 1), ("map", 2, 0, 4, True), ("exit", 2, 1), ("map", 1, 0, 4, True)]
    for time, step in enumerate(steps * 1000):
        kept.add(time, record_of(step, time))
        kept.settle(time)
    assert len(kept.records()) < 70 * len(record_of(steps[-1], 4000))


def settled(*records):
    kept = SideBandHistory(MAKER)
    for time, record in enumerate(records):
        kept.add(time, record)
    kept.settle(len(records))
    return kept.records()


def test_the_note_of_one_mapping_lasts_as_long_as_that_does():
    def noted(pid):
        mapping = record_of(("map", pid, 4096, 1, True), pid)
        return FileNote(f"/file{pid}", None, None, "", Place(pid, pid, 4096)).encode(
            ENCODER
        ), mapping

    for_all = FileNote("/file1", None, None).encode(ENCODER)
    kept = settled(for_all, *noted(1), *noted(2), record_of(("exit", 2, 1), 3))
    assert kept == b"".join([noted(1)[0], for_all, noted(1)[1]])


def test_a_living_thread_keeps_its_fork():
    """Or perf would give it the mappings of an earlier process with its id."""
    fork, end = (
        ENCODER.record(kind, ENCODER.pack("iiiiQ", 1, 1, 2, 1, 1) + MAKER.sample_id(1, 2, 1))
        for kind in (RecordType.FORK, RecordType.EXIT)
    )
    start = record_of(("exec", 1), 0)
    assert fork in settled(start, fork) and settled(start, fork, end) == start
