"""Which objects of several profiles hold the same code, and so become one in their sum."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import cython

from reperf.objects.identity import ObjectKind, ObjectRef, first_copies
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
    """Objects that look alike stay apart if one part has both, or their names for an offset differ.

    That happens to JIT code, to a rebuilt file, and to programs whose build id is a constant.
    """

    def __init__(self, whole: Profile, is_live: bool) -> None:
        self._whole = whole
        self._is_live = is_live
        self._alike: dict[Hashable, list[int]] = defaultdict(list)

    def add(self, part: Profile, kept: Iterable[int], used_frames: IntList) -> IntList:
        """The number in the whole of each of the part's objects; 0 for one that is not kept."""
        firsts = first_copies(part.objects)
        frames: FrameTable = part.frames
        own_frames = defaultdict(list)
        for frame in used_frames:
            own_frames[firsts[frames.object_of(frame)]].append(frame)
        identities = {firsts[each]: self._identity(part.objects[each]) for each in kept}
        free = {identity: list(self._alike[identity]) for identity in set(identities.values())}
        numbers: dict[int, int] = {}
        for at_its_path in (True, False):  # so that a copy does not take its original's place
            for index, identity in identities.items():
                if index not in numbers:
                    ref, candidates = part.objects[index], free[identity]
                    number = self._take(candidates, at_its_path, part, ref, own_frames[index])
                    if number >= 0:
                        numbers[index] = number
        for index, identity in identities.items():
            if index not in numbers:
                numbers[index] = len(self._whole.objects)
                self._whole.objects.append(part.objects[index])
                self._alike[identity].append(numbers[index])
        return IntList([numbers.get(first, 0) for first in firsts])

    def _identity(self, ref: ObjectRef) -> Hashable:
        if ref.build_id:  # on one machine, a copy keeps its own name
            return ref.kind, str(ref.build_id), ref.anchor_symbol, self._is_live and ref.path
        return ref.kind, ref.path, ref.anchor_symbol, ref.layer, ref.lines

    def _take(
        self,
        candidates: list[int],
        at_its_path: bool,
        part: Profile,
        ref: ObjectRef,
        frames: Sequence[int],
    ) -> int:
        """Removes and returns the first that fits, or gives -1."""
        for number in candidates:
            other = self._whole.objects[number]
            may_fit = (other.path == ref.path) == at_its_path and not _are_two_builds(ref, other)
            if may_fit and self._agrees(part, ref, frames, number):
                candidates.remove(number)
                return number
        return -1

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
    """For files with one build id, which may be a constant."""
    ours, theirs = ref.fingerprint, other.fingerprint
    return bool(ref.build_id and ours and theirs and ours.has_other_code(theirs))


def _symbol(profile: Profile, frame: int) -> object:
    return profile.names.symbol(frame).name


def _levels(profile: Profile, frame: int) -> object:
    return [(each.function.name, each.file, each.line) for each in profile.names.levels(frame)]
