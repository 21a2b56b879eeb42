"""Which objects of several profiles hold the same code, and so become one in their sum."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import cython

from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.profile.model import Profile

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import ALL_BITS, I32, U64
    from reperf.profile.frames import FrameTable


def slide(ref: ObjectRef, target: ObjectRef) -> int:
    """A kernel's offsets are its addresses, which change with each boot."""
    if ref.kind is ObjectKind.KERNEL and ref.anchor_address and target.anchor_address:
        return (target.anchor_address - ref.anchor_address) % 2**64
    return 0


class ObjectMatcher:
    """Objects that look alike stay apart if they are of one part, or name an offset differently.

    That happens to JIT code, to a rebuilt file, and to programs whose build id is a constant.
    """

    def __init__(self, whole: Profile, is_live: bool) -> None:
        self._whole = whole
        self._is_live = is_live
        self._alike: dict[Hashable, list[int]] = defaultdict(list)

    def add(self, part: Profile, kept: Iterable[int], used_frames: IntList) -> IntList:
        """The number in the whole of each of the part's objects; 0 for one that is not kept."""
        objects = self._whole.objects
        frames: FrameTable = part.frames
        own_frames = defaultdict(list)
        for frame in used_frames:
            own_frames[frames.object_of(frame)].append(frame)
        free: dict[Hashable, list[int]] = {}
        numbers = IntList([0] * len(part.objects))
        for index in kept:
            identity = self._identity(part.objects[index])
            if identity not in free:
                free[identity] = list(self._alike[identity])
            number = self._match(part, index, own_frames[index], free[identity])
            if number is None:
                number = len(objects)
                objects.append(part.objects[index])
                self._alike[identity].append(number)
            else:
                free[identity].remove(number)
            numbers[index] = number
        return numbers

    def _identity(self, ref: ObjectRef) -> Hashable:
        if ref.build_id:  # on one machine, a copy keeps its own name
            return ref.kind, str(ref.build_id), ref.anchor_symbol, self._is_live and ref.path
        return ref.kind, ref.path, ref.anchor_symbol, ref.layer, ref.lines

    def _match(
        self, part: Profile, index: int, frames: Sequence[int], candidates: Sequence[int]
    ) -> int | None:
        ref, objects = part.objects[index], self._whole.objects
        at_its_path = (each for each in candidates if objects[each].path == ref.path)
        elsewhere = (each for each in candidates if objects[each].path != ref.path)
        for number in chain(at_its_path, elsewhere):
            if not _are_two_builds(ref, objects[number]) and self._agrees(
                part, ref, frames, number
            ):
                return number
        return None

    def _agrees(self, part: Profile, ref: ObjectRef, own: Sequence[int], number: I32) -> bool:
        """With a build id only symbols count, since a part may lack its debug information."""
        whole = self._whole
        known: FrameTable = whole.frames
        frames: FrameTable = part.frames
        distance: U64 = slide(ref, whole.objects[number])
        describe = _symbol if ref.build_id else _levels
        frame: I32
        for frame in own:
            offset: U64 = (frames.offset_of(frame) + distance) & ALL_BITS
            twin: I32 = known.find(number, offset, frames.flags_of(frame))
            if twin >= 0 and describe(whole, twin) != describe(part, frame):
                return False
        return True


def _are_two_builds(ref: ObjectRef, other: ObjectRef) -> bool:
    """For files with one build id, which may be a constant. A checksum of 0 is unknown."""
    if not (ref.build_id and ref.fingerprint and other.fingerprint):
        return False
    ours, theirs = ref.fingerprint, other.fingerprint
    pairs = (ours.layout, theirs.layout), (ours.code, theirs.code)
    return any(first and second and first != second for first, second in pairs)


def _symbol(profile: Profile, frame: int) -> object:
    return profile.names.symbol(frame).name


def _levels(profile: Profile, frame: int) -> object:
    return [(each.function.name, each.file, each.line) for each in profile.names.levels(frame)]
