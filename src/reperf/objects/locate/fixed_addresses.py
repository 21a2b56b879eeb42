"""Where in its file the code of a program lay, if that program runs at its link addresses.

patchelf may move such code a page into the file. The copy keeps the build id and the addresses, so
only its mappings tell it from the original.
"""

from reperf.objects.elf.file import ET_EXEC, PF_X, ElfFile, Segment
from reperf.objects.fingerprint import Fingerprint
from reperf.objects.identity import ObjectRef

_LOW_END = 1 << 32  # such programs lie below, and what lies above differs in each process
_MOST_MAPPINGS = 64  # of one file; a 32-bit library has one for each place that it is loaded at


class FixedAddresses:
    def __init__(self) -> None:
        self._mappings: dict[tuple[str, Fingerprint | None], frozenset[tuple[range, int]]] = {}

    def add(self, ref: ObjectRef, start: int, size: int, offset: int) -> None:
        """Takes an executable mapping."""
        if start < _LOW_END:
            key, mapping = (ref.path, ref.fingerprint), (range(start, start + size), offset)
            if len(known := self._mappings.get(key, frozenset())) < _MOST_MAPPINGS:
                self._mappings[key] = known | {mapping}  # a worker may be reading the old set

    def offsets(self, ref: ObjectRef, file: ElfFile, code: Segment) -> set[int]:
        """Those from which this segment of `file` was mapped. Empty if that is not known."""
        if file.type != ET_EXEC:
            return set()
        mappings = self._mappings.get((ref.path, ref.fingerprint), ())
        return {offset + code.address - at.start for at, offset in mappings if code.address in at}

    def contradict(self, ref: ObjectRef, file: ElfFile) -> bool:
        """Whether the code of this binary lies elsewhere in it than in the file that ran.

        One mapping that agrees is enough: a loader may first map all segments as one.
        """
        segments = (load for load in file.loads if load.flags & PF_X)
        found = ((code.offset, self.offsets(ref, file, code)) for code in segments)
        return any(offsets and own not in offsets for own, offsets in found)
