"""Names each sample's data address by what its process had mapped there at that moment."""

from functools import cache
from itertools import starmap

from reperf.base.lists import IntList
from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectKind
from reperf.perfdata import machine_features
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.report.derived import DATA_ADDRESS, DataAddress
from reperf.session.session import Session
from reperf.text import printable

_USUAL_LINE_SIZE = 64
_SMALLEST_PAGE, _LARGEST_PAGE = 1 << 12, 1 << 16


class DataAddresses:
    def __init__(self, session: Session) -> None:
        self.needs = Needs(data_frames=True, computed=frozenset({(DATA_ADDRESS, self._numbers)}))
        self._session = session
        self._spaces = session.machine.spaces
        self._found: dict[tuple[int, int, int], int] = {}  # by address, frame and file mapping

    def _numbers(self, batch: SampleBatch) -> IntList:
        number = cache(self._number)
        return IntList(map(number, batch.data_spaces, batch.data_addresses, batch.data_frames))

    def _number(self, space: int, address: int, frame: int) -> int:
        """Anonymous memory may be the rest of the `.bss` of the mapping below."""
        spaces = self._spaces
        mapping = spaces.find(space, address)
        is_anonymous = self._session.objects[spaces.objects[mapping]].kind is ObjectKind.UNKNOWN
        if mapping and is_anonymous and spaces.starts[mapping]:
            mapping = spaces.find(space, spaces.starts[mapping] - 1)
        return self._found.setdefault((address, frame, mapping), len(self._found))

    def named(self) -> list[DataAddress]:
        """By their numbers."""
        session, spaces = self._session, self._spaces
        line_size = machine_features.cache_line_size(session.recording) or _USUAL_LINE_SIZE
        name_of = cache(lambda owner: printable(session.objects[owner].name))

        @cache
        def zeroed(mapping: int) -> tuple[range, int]:
            end = spaces.offset_of(mapping, spaces.ends[mapping])
            return _zeroed_offsets(session.code(spaces.objects[mapping]), end)

        def zeroed_variable(address: int, mapping: int) -> tuple[str, int] | None:
            offsets, to_link_address = zeroed(mapping)
            if (offset := spaces.offset_of(mapping, address)) not in offsets:
                return None
            variable = session.code(spaces.objects[mapping]).variable_at(offset + to_link_address)
            return variable if variable[0] else None

        def name(address: int, frame: int, mapping: int) -> DataAddress:
            symbol = session.names.symbol(frame)
            owner, text = symbol.object, symbol.name
            distance = session.frames.offset_of(frame) - symbol.offset
            if not text and (variable := zeroed_variable(address, mapping)):
                owner, (text, distance) = spaces.objects[mapping], variable
            return DataAddress(address, name_of(owner), printable(text), distance, line_size)

        return list(starmap(name, self._found))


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
