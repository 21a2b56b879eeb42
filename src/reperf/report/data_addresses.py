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
    from reperf.profile.sinks.batch import SampleBatch

_UNKNOWN = ObjectKind.UNKNOWN
_USUAL_LINE_SIZE = 64
_SMALLEST_PAGE, _LARGEST_PAGE = 1 << 12, 1 << 16


class DataAddresses:
    def __init__(self, session: Session, by_address: bool) -> None:
        """Without `by_address`, only their objects are wanted."""
        self.needs = Needs(data_frames=True, computed=frozenset({(DATA_ADDRESS, self.numbers)}))
        self.session = session
        self.by_address = by_address
        self.frames = session.frames
        self.objects = session.objects
        self.spaces = session.machine.spaces
        self.first_frames = IntList()  # by object
        self.places = Interner()  # a frame, and the file mapping that may name it instead
        self.found = Interner()  # one of those, and an address

    def numbers(self, batch: SampleBatch) -> IntList:
        numbers: IntList = IntList()
        sample: I64
        for sample in range(batch.count):
            address: U64 = batch.data_addresses.items[sample]
            mapping: I32 = self.file_mapping(batch.data_spaces.items[sample], address)
            frame: I32 = batch.data_frames.items[sample]
            if not self.by_address:
                owner: I32 = self.frames.object_of(frame)
                if not mapping or self.spaces.objects.items[mapping] == owner:
                    frame, mapping, address = self.first_frame(owner, frame), 0, 0
            numbers.append(self.found.intern(self.places.intern(frame, mapping), address))
        return numbers

    def first_frame(self, owner: I32, frame: I32) -> I32:
        """It stands for all addresses that no other object can claim."""
        if owner >= self.first_frames.count:
            self.first_frames.resize(owner + 1, -1)
        if self.first_frames.items[owner] < 0:
            self.first_frames.items[owner] = frame
        return self.first_frames.items[owner]

    def file_mapping(self, space: I32, address: U64) -> I32:
        """Anonymous memory may be the rest of the `.bss` of the mapping below. 0 if none."""
        mapping: I32 = self.spaces.find(space, address)
        start: U64 = self.spaces.starts.items[mapping]
        if mapping and start and self.is_anonymous(mapping):
            mapping = self.spaces.find(space, start - 1)
        return 0 if not mapping or self.is_anonymous(mapping) else mapping

    def is_anonymous(self, mapping: I32) -> bool:
        return self.objects[self.spaces.objects.items[mapping]].kind is _UNKNOWN

    def named(self) -> DataNames:
        session, known = self.session, self.session.names.functions
        functions: IntList = session.names.symbols()
        shown, zeroed, code_of = cache(printable), cache(self.zeroed), cache(session.code)
        object_names = [printable(ref.name) for ref in self.objects]
        builds = [f"{ref.name} {ref.build_id or ref.path}" for ref in self.objects]
        objects, symbols, distances, namesakes = [], [], [], []
        variables: dict[str, dict[tuple[str, int], int]] = {}
        number: I64
        for number in range(len(self.found)):
            place: I32 = self.found.owners.items[number]
            frame: I32 = self.places.owners.items[place]
            mapping: I32 = self.places.keys.items[place]
            owner: I32 = self.frames.object_of(frame)
            symbol = known[functions.items[frame]]
            text, start, distance = symbol.name, symbol.offset, 0
            if text:
                distance = self.frames.offset_of(frame) - symbol.offset
            elif mapping:
                offsets, to_link_address = zeroed(mapping)
                offset = self.spaces.offset_of(mapping, self.found.keys.items[number])
                if offset in offsets:
                    holder: I32 = self.spaces.objects.items[mapping]
                    text, distance = code_of(holder).variable_at(offset + to_link_address)
                    owner, start = holder if text else owner, offset - distance
            objects.append(object_names[owner])
            symbols.append(text and shown(text))
            distances.append(distance)
            if text:
                alike = variables.setdefault(text, {})
                namesakes.append(alike.setdefault((builds[owner], start), len(alike)))
            else:
                namesakes.append(0)
        line_size = machine_features.cache_line_size(session.recording) or _USUAL_LINE_SIZE
        return DataNames(
            self.found.keys.to_array(), objects, symbols, distances, namesakes, line_size
        )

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
