"""Compilation units: finding them, and resolving their strings, addresses and references."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

import cython

from reperf.dwarf.info.inputs import DwarfFile
from reperf.dwarf.info.page_cache import PageCache
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.info.abbreviations import (
        ADDRESSES_BASE,
        FOLDER,
        LANGUAGE,
        LOW_PC,
        RANGE_LISTS_BASE,
        SPLIT_ID,
        SPLIT_NAME,
        SPLIT_RANGES_BASE,
        STRINGS_BASE,
        Abbreviations,
    )
    from reperf.dwarf.info.constants import (
        DW_UT_compile,
        DW_UT_skeleton,
        DW_UT_split_compile,
        DW_UT_split_type,
        DW_UT_type,
    )
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.forms import (
        ADDRESS_INDEX,
        INLINE_STRING,
        LINE_STRING_OFFSET,
        SECTION_REFERENCE,
        SHARED_REFERENCE,
        SHARED_STRING,
        STRING_INDEX,
        STRING_OFFSET,
        UNIT_REFERENCE,
        layout_of,
    )
    from reperf.dwarf.info.sections import Section

_file_numbers = count()


def join_path(folder: bytes, name: bytes) -> bytes:
    """As `posixpath.join`, at a tenth of the cost."""
    if not folder or name.startswith(b"/"):
        return name
    return folder + name if folder.endswith(b"/") else folder + b"/" + name


class Part(NamedTuple):
    """The share of a package's sections that came from one `.dwo` file. By default, everything."""

    start: int = 0
    end: int | None = None
    abbreviations: int = 0
    string_offsets: int = 0
    range_lists: int = 0


class DebugSections:
    """The sections of one file. `open_shared` gives the units of its dwz file, if that is found."""

    def __init__(
        self,
        file: DwarfFile,
        cache: PageCache,
        root: Entry,
        is_split: bool = False,
        open_shared: Callable[[], UnitList | None] = lambda: None,
    ) -> None:
        suffix = ".dwo" if is_split else ""
        self.info = Section(file, ".debug_info" + suffix, cache)
        self.strings = Section(file, ".debug_str" + suffix, cache)
        self.string_offsets = Section(file, ".debug_str_offsets" + suffix, cache)
        self.range_lists = Section(file, ".debug_rnglists" + suffix, cache)
        self.abbreviations = Abbreviations(Section(file, ".debug_abbrev" + suffix, cache))
        self.line_strings = Section(file, ".debug_line_str", cache)
        self.addresses = Section(file, ".debug_addr", cache)
        self.ranges = Section(file, ".debug_ranges", cache)
        self.locations = Section(file, ".debug_loc", cache)
        self.location_lists = Section(file, ".debug_loclists", cache)
        self.lines = Section(file, ".debug_line", cache)
        self.root = root  # scratch, so that opening a unit disturbs no walk
        self.is_split = is_split
        self.open_shared = open_shared
        self.number = next(_file_numbers)

    def usual(self, lines: bool) -> list[Section]:
        """The sections that nearly any lookup reads."""
        for_names = [self.info, self.abbreviations.section, self.range_lists, self.strings]
        return [*for_names, self.lines] if lines else for_names


class UnitList:
    """The units of one file, or of one part of a package. Each is opened when first asked for."""

    def __init__(self, sections: DebugSections, part: Part | None = None) -> None:
        self.sections = sections
        self.part = part or Part()
        self.start, _, self.abbreviations_base, self.strings_base, self.range_lists_base = self.part
        self.scanned = self.start
        self.offsets = WordList()
        self.units: dict[int, Unit] = {}

    def at(self, offset: U64) -> Unit:
        if offset not in self.units:
            self.units[offset] = Unit(self, offset)
        return self.units[offset]

    def containing(self, offset: U64) -> Unit:
        self.scan_past(offset)
        index: I64 = self.offsets.count_at_most(offset)
        if index == 0:
            raise self.sections.info.damage(f"no unit holds the entry at {offset:#x}")
        return self.at(self.offsets.items[index - 1])

    def all_offsets(self) -> WordList:
        self.scan_past(ALL_BITS)
        return self.offsets

    def scan_past(self, offset: U64) -> I32:
        if cython.cast(U64, self.scanned) > offset:
            return 0
        info: Section = self.sections.info
        end: I64 = info.length() if self.part.end is None else self.part.end
        while self.scanned < end and cython.cast(U64, self.scanned) <= offset:
            info.seek(self.scanned)
            following: I64 = info.enter_record()
            if following > info.position:  # some linkers pad with zeros between units
                self.offsets.append(self.scanned)
            self.scanned = following
        return 0


class Unit:
    def __init__(self, siblings: UnitList, offset: U64, is_for_root: cython.bint = False) -> None:
        self.siblings = siblings
        self.sections = siblings.sections
        self.addresses = self.sections.addresses
        self.ranges = self.sections.ranges
        self.ranges_base = 0
        self.split_id = 0
        self.sections.info.seek(offset)
        self.offset = offset
        self.read_header()
        if not is_for_root:
            self.sections.abbreviations.read_whole(self.table, self.layout)
        self.read_root()

    def read_header(self) -> I32:
        info: Section = self.sections.info
        self.end = info.enter_record()
        version: I32 = info.read_unsigned(2)
        if not 2 <= version <= 5:
            raise info.damage(f"unknown DWARF version {version}")
        kind: I32 = DW_UT_compile
        address_size: I32 = 0
        if version == 5:
            kind = info.u8()
            address_size = info.u8()
        table_offset: U64 = info.read_unsigned(info.offset_size)
        if version < 5:
            address_size = info.u8()
        if address_size not in (4, 8):
            raise info.damage(f"addresses of {address_size} bytes")
        if kind in (DW_UT_skeleton, DW_UT_split_compile):
            self.split_id = info.read_unsigned(8)
        elif kind in (DW_UT_type, DW_UT_split_type):
            info.skip(8 + info.offset_size)
        self.is_compiled = kind != DW_UT_type and kind != DW_UT_split_type
        self.root_offset = info.position
        self.layout = layout_of(version, address_size, info.offset_size)
        table_offset = (table_offset + self.siblings.abbreviations_base) & ALL_BITS
        self.table = self.sections.abbreviations.table(table_offset, self.layout)
        return 0

    def read_root(self) -> I32:
        root: Entry = self.sections.root
        self.read(root, self.root_offset)
        self.language = root.constant(LANGUAGE)
        self.is_skeleton = root.has(SPLIT_NAME) and not self.sections.is_split
        if root.has(SPLIT_ID):
            self.split_id = root.constant(SPLIT_ID)
        self.addresses_base = root.constant(ADDRESSES_BASE)
        self.split_ranges_base = root.constant(SPLIT_RANGES_BASE)
        if self.sections.is_split:  # its tables start right after their headers
            length_size: I32 = 4 if self.layout.offset_size == 4 else 12
            self.strings_base = self.siblings.strings_base
            if self.layout.version == 5:
                self.strings_base += length_size + 4
            self.range_lists_base = self.siblings.range_lists_base + length_size + 8
            self.base_address = 0
        else:
            self.strings_base = root.constant(STRINGS_BASE)
            self.range_lists_base = root.constant(RANGE_LISTS_BASE)
            self.base_address = self.address(root, LOW_PC) if root.has(LOW_PC) else 0
        return 0

    def read(self, entry: Entry, offset: U64) -> I32:
        info: Section = self.sections.info
        if not cython.cast(U64, self.root_offset) <= offset < cython.cast(U64, self.end):
            raise info.damage(f"the entry at {offset:#x} is outside its unit")
        if entry.end != self.end or entry.table != self.table or entry.info is not info:
            entry.attach(info, self.sections.abbreviations, self.table, self.layout, self.end)
        return entry.read(offset)

    def adopt(self, split: Unit) -> I32:
        """A split unit uses its skeleton's addresses and ranges, which the linker relocated."""
        split.addresses = self.addresses
        split.addresses_base = self.addresses_base
        split.base_address = self.base_address
        split.ranges = self.ranges
        split.ranges_base = self.split_ranges_base
        return 0

    def split_path(self) -> bytes:
        root: Entry = self.sections.root
        self.read(root, self.root_offset)
        return join_path(self.string(root, FOLDER), self.string(root, SPLIT_NAME))

    def string(self, entry: Entry, slot: I32) -> bytes:
        """Empty if the attribute is absent, or lies in a dwz file that we lack."""
        if not entry.has(slot):
            return b""
        sections: DebugSections = self.sections
        meaning: I32 = entry.meanings.items[slot]
        value: U64 = entry.values.items[slot]
        if meaning == STRING_INDEX:
            size: I32 = self.layout.offset_size
            sections.string_offsets.seek(self.strings_base + value * size)
            return sections.strings.string_at(sections.string_offsets.read_unsigned(size))
        if meaning == STRING_OFFSET:
            return sections.strings.string_at(value)
        if meaning == LINE_STRING_OFFSET:
            return sections.line_strings.string_at(value)
        if meaning == INLINE_STRING:
            return entry.info.string_at(value)
        if meaning == SHARED_STRING:
            shared: UnitList | None = sections.open_shared()
            if shared is not None:
                return shared.sections.strings.string_at(value)
        return b""

    def address(self, entry: Entry, slot: I32) -> U64:
        if entry.meanings.items[slot] == ADDRESS_INDEX:
            return self.indexed_address(entry.values.items[slot])
        return entry.values.items[slot]

    def indexed_address(self, index: U64) -> U64:
        self.addresses.seek(self.addresses_base + index * self.layout.address_size)
        return self.addresses.read_unsigned(self.layout.address_size)

    def referred_unit(self, entry: Entry, slot: I32) -> Unit | None:
        """The unit that an attribute points into. None if that is in a dwz file that we lack."""
        meaning: I32 = entry.meanings.items[slot]
        if meaning == UNIT_REFERENCE:
            return self
        if meaning == SECTION_REFERENCE:
            return self.siblings.containing(self.referred_offset(entry, slot))
        if meaning == SHARED_REFERENCE:
            shared: UnitList | None = self.sections.open_shared()
            if shared is not None:
                return shared.containing(entry.values.items[slot])
        return None

    def referred_offset(self, entry: Entry, slot: I32) -> U64:
        base: U64 = self.siblings.start
        if entry.meanings.items[slot] == UNIT_REFERENCE:
            base = self.offset
        return (base + entry.values.items[slot]) & ALL_BITS
