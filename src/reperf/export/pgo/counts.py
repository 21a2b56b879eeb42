"""The flow of control inside one binary, by link address, for the tools that optimise it."""

import logging
import os
from collections import Counter
from collections.abc import Iterable

from reperf.base.lists import WordList
from reperf.errors import ReperfError
from reperf.export.pgo.flow import FlowTotals
from reperf.objects.elf.file import ElfFile
from reperf.objects.fingerprint import difference, difference_between
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.store import ObjectStore, SymbolOptions
from reperf.perfdata.constants import BranchSampleType
from reperf.report.branches.events import require_branches
from reperf.session.session import Session
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

# Branches that the hardware hides, such as interrupts, make ranges that never ran.
LONGEST_RANGE = 1 << 20
_SOME_KINDS = (
    BranchSampleType.ANY_CALL
    | BranchSampleType.ANY_RETURN
    | BranchSampleType.IND_CALL
    | BranchSampleType.COND
    | BranchSampleType.IND_JUMP
    | BranchSampleType.CALL
)


class BranchCounts(NamedTuple):
    """None stands for an address in another object."""

    binary: ElfFile
    addresses: Counter[int]
    branches: Counter[tuple[int | None, int | None]]
    mispredictions: Counter[tuple[int | None, int | None]]
    # Straight runs: first and last instruction, and whether control came from the same function.
    ranges: Counter[tuple[int, int, bool]]


def count_branches(sessions: Iterable[Session], binary: str) -> BranchCounts:
    """Raises ReperfError if a recording ran another build of `binary`, or none ran it."""
    file = ElfFile.open(binary)
    if not file.loads:
        raise ReperfError(f"{binary}: neither a program nor a shared library")
    if not file.has_code:
        raise ReperfError(f"{binary}: holds only debug information; give the file with the code")
    counts = BranchCounts(file, Counter(), Counter(), Counter(), Counter())
    for session in sessions:
        require_branches(session)
        _require_every_kind(session)
        flow = FlowTotals(session.events, session.edges)
        session.run(flow)
        _add(counts, flow, _LinkedFrames(session, _own_objects(session, file), file))
    if not counts.branches:
        raise ReperfError(f"{binary}: no recorded branch starts or ends in this file")
    return counts


def _require_every_kind(session: Session) -> None:
    """Otherwise the code between two recorded branches did not run straight through."""
    for event in session.events:
        kinds = event.attr.branch_sample_type
        if event.has_branches and kinds & _SOME_KINDS and not kinds & BranchSampleType.ANY:
            raise ReperfError(
                f"{session.recording.name}: has only some kinds of branch, so it cannot show "
                "what code ran; record with -b or -j any,u"
            )


def _own_objects(session: Session, file: ElfFile) -> set[int]:
    """The recording's objects that are this file, under any name."""
    recording, actual = session.recording.name, file.build_id
    files = {n: ref for n, ref in enumerate(session.objects) if ref.kind is ObjectKind.FILE}
    if same := {
        n for n, ref in files.items() if actual and ref.build_id and ref.build_id.matches(actual)
    }:
        return _same_builds(session, same, file)
    path = os.path.realpath(file.path)
    names = (os.path.basename(path), os.path.basename(file.path))
    namesakes = {n for n, ref in files.items() if ref.path == path} or {
        n for n, ref in files.items() if os.path.basename(ref.path) in names
    }
    for index in namesakes:
        if recorded := files[index].build_id:
            raise ReperfError(
                f"{file.path}: its build id is {actual or 'absent'}, but {recording} ran {recorded}"
            )
    if not namesakes:
        log.info("%s never ran %s", recording, file.path)
    elif not all(files[index].fingerprint for index in namesakes):
        log.warning("%s has no build id for %s: going by the name alone", recording, file.path)
    return _same_builds(session, namesakes, file)


def _same_builds(session: Session, candidates: set[int], file: ElfFile) -> set[int]:
    """Builds may share an id, or have none. All that BOLT makes of one program has the same."""
    differences = {}
    for index in sorted(candidates):
        fingerprint = session.objects[index].fingerprint
        if fingerprint and (found := difference(fingerprint, file)):
            differences[index] = found
    if differences and len(differences) == len(candidates):
        reason = differences[min(differences)]
        raise ReperfError(f"{file.path}: {session.recording.name} ran another build ({reason})")
    return candidates.difference(differences)


class _LinkedFrames:
    """The link address and the function of each frame that lies in the binary."""

    def __init__(self, session: Session, objects: set[int], file: ElfFile) -> None:
        table = session.frames
        frames = [frame for frame in range(len(table)) if table.object_of(frame) in objects]
        layouts = {owner: _as_it_ran(session, owner, file) for owner in objects}
        self.addresses = {
            frame: layouts[table.object_of(frame)].link_address(table.offset_of(frame))
            for frame in frames
        }
        ref = ObjectRef(ObjectKind.FILE, os.path.abspath(file.path), file.path, file.build_id)
        code = ObjectStore(SymbolOptions(), RecordedHost()).open(ref)
        offsets = WordList(code.offset_of(each or 0) or 0 for each in self.addresses.values())
        self.functions = dict(zip(frames, code.symbol_indexes(offsets), strict=True))


def _as_it_ran(session: Session, owner: int, file: ElfFile) -> ElfFile:
    """Copies of one build share their link addresses, but patchelf may change the file offsets."""
    ran = session.code(owner).binary()
    if ran and ran.has_code and not difference_between(ran, file):
        return ran
    if session.machine.store.fixed_addresses.contradict(session.objects[owner], file):
        raise ReperfError(f"{file.path}: its code lies at another offset than in the copy that ran")
    return file


def _add(counts: BranchCounts, flow: FlowTotals, linked: _LinkedFrames) -> None:
    address, function = linked.addresses.get, linked.functions.get
    for frame, _, count in flow.leaves:
        if (sampled := address(frame)) is not None:
            counts.addresses[sampled] += count
    for tally, totals in (
        (flow.branches, counts.branches),
        (flow.mispredictions, counts.mispredictions),
    ):
        for source, target, count in tally:
            if (ends := (address(source), address(target))) != (None, None):
                totals[ends] += count
    for origin, first, last, count in flow.ranges():
        start, end = address(first), address(last)
        if start is not None and end is not None and 0 <= end - start < LONGEST_RANGE:
            counts.ranges[start, end, function(origin) == function(first)] += count
