"""Names each sample's data address by what its process had mapped there at that moment."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import cython

from reperf.objects.identity import ObjectKind
from reperf.perfdata import machine_features
from reperf.profile.sinks.needs import Needs
from reperf.report.derived import DATA_ADDRESS, DataNames
from reperf.text import printable

if TYPE_CHECKING:
    from reperf.objects.code import CodeObject
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.batch import SampleBatch

_UNKNOWN = ObjectKind.UNKNOWN
_USUAL_LINE_SIZE = 64
_SMALLEST_PAGE, _LARGEST_PAGE = 1 << 12, 1 << 16


class DataAddresses:
    def __init__(self, session: Session) -> None:
        self.needs = Needs(data_frames=True, computed=frozenset({(DATA_ADDRESS, self.numbers)}))
        self.session = session
        self.objects = session.objects
        self.spaces = session.machine.spaces
        self.places = Interner()  # a frame, and the file mapping that may name it instead
        self.found = Interner()  # one of those, and an address

    def numbers(self, batch: SampleBatch) -> IntList:
        numbers: IntList = IntList()
        sample: I64
        for sample in range(batch.count):
            address: U64 = batch.data_addresses.items[sample]
            mapping: I32 = self.file_mapping(batch.data_spaces.items[sample], address)
            place: I32 = self.places.intern(batch.data_frames.items[sample], mapping)
            numbers.append(self.found.intern(place, address))
        return numbers

    def file_mapping(self, space: I32, address: U64) -> I32:
        """Anonymous memory may be the rest of the `.bss` of the mapping below."""
        mapping: I32 = self.spaces.find(space, address)
        start: U64 = self.spaces.starts.items[mapping]
        is_anonymous = self.objects[self.spaces.objects.items[mapping]].kind is _UNKNOWN
        return self.spaces.find(space, start - 1) if mapping and start and is_anonymous else mapping

    def named(self) -> DataNames:
        session, known = self.session, self.session.names.functions
        frames: FrameTable = session.frames
        functions: IntList = session.names.symbols()
        shown = cache(printable)
        zeroed = cache(self.zeroed)
        objects, symbols, distances = [], [], []
        number: I64
        for number in range(len(self.found)):
            place: I32 = self.found.owners.items[number]
            frame: I32 = self.places.owners.items[place]
            mapping: I32 = self.places.keys.items[place]
            symbol = known[functions.items[frame]]
            owner, text, distance = (
                symbol.object,
                symbol.name,
                frames.offset_of(frame) - symbol.offset,
            )
            offset = self.spaces.offset_of(mapping, self.found.keys.items[number])
            if not text and offset in zeroed(mapping)[0]:
                holder = self.spaces.objects[mapping]
                if (variable := session.code(holder).variable_at(offset + zeroed(mapping)[1]))[0]:
                    owner, (text, distance) = holder, variable
            objects.append(shown(self.objects[owner].name))
            symbols.append(shown(text))
            distances.append(distance)
        line_size = machine_features.cache_line_size(session.recording) or _USUAL_LINE_SIZE
        return DataNames(self.found.keys.to_array(), objects, symbols, distances, line_size)

    def zeroed(self, mapping: I32) -> tuple[range, int]:
        end = self.spaces.offset_of(mapping, self.spaces.ends[mapping])
        return _zeroed_offsets(self.session.code(self.spaces.objects[mapping]), end)


def _zeroed_offsets(code: CodeObject, mapped_end: int) -> tuple[range, int]:
    """Those of `.bss`, and what to add to get a link address.

    It lies past the part of a segment that the file holds. A loader's mapping ends in the last
    page of that part; any other is of the file's own bytes.
    """
    binary = None if code.ref.in_kernel else code.binary()
    for load in binary.loads if binary else ():
        page_size = min(max(load.alignment, _SMALLEST_PAGE), _LARGEST_PAGE)
        start, end = load.offset + load.file_size, load.offset + load.memory_size
        if start < end and 0 <= mapped_end - start < page_size:
            return range(start, end), load.address - load.offset
    return range(0), 0
