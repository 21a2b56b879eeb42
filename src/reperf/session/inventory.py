"""Which objects a recording names, and which of them its samples touch."""

from reperf.objects.build_id import RECORDED_SIZE, BuildId
from reperf.objects.code import CodeObject
from reperf.objects.identity import KINDS_WITH_IDS, ObjectKind, ObjectRef
from reperf.perfdata.constants import AttrFlag
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.session.session import Session
from reperf.tuples import NamedTuple


class Listed(NamedTuple):
    build_id: BuildId | None
    path: str


def touched_objects(session: Session, with_lines: bool = False) -> list[CodeObject]:
    """Reads the recording. Those with a sample, a caller or a branch, in the order mapped.

    Looking up their lines opens the dwz and split files that they need.
    """
    naming = Needs(symbols=True, inlines=True, lines=True) if with_lines else Needs()
    session.run(Sink(Needs(stacks=True, branches=True) | naming), warn=False)
    return [session.code(number) for number in sorted(session.frames.objects_from(0))]


def hit_ids(session: Session) -> list[Listed]:
    refs = (code.ref for code in touched_objects(session))
    return _listed(session, [ref for ref in refs if ref.kind in KINDS_WITH_IDS])


def recorded_ids(session: Session) -> list[Listed]:
    """Reads past the header only if ids may be among the records."""
    recording = session.recording
    in_mappings = any(AttrFlag.BUILD_ID in event.attr.flags for event in recording.events)
    if in_mappings or recording.is_pipe or not recording.build_id_entries:
        session.run(Sink(Needs()), warn=False)
    refs = [
        ObjectRef(ObjectKind.FILE, entry.path, entry.path, entry.build_id)
        for entry in recording.build_id_entries
    ]
    refs += session.objects
    return _listed(session, [ref for ref in refs if ref.build_id and any(ref.build_id.data)])


def _listed(session: Session, refs: list[ObjectRef]) -> list[Listed]:
    return list(dict.fromkeys(Listed(_unpadded(session, ref), ref.path) for ref in refs))


def _unpadded(session: Session, ref: ObjectRef) -> BuildId | None:
    """An old recording's id that ends in zeros: the file knows how many of them are its own."""
    if ref.build_id is None or len(spellings := ref.build_id.spellings()) == 1:
        return ref.build_id and ref.build_id.spellings()[0]
    binary = session.machine.store.open(ref).binary()
    if binary and binary.build_id:
        return BuildId(binary.build_id.data[:RECORDED_SIZE])
    return spellings[0]
