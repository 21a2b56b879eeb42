"""Finds the units that live outside the debug file: in a dwz file, `.dwo` files or a package."""

from __future__ import annotations

import logging
from functools import cached_property

from reperf.base.cursor import Cursor
from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.entries import Entry
from reperf.dwarf.info.inputs import DwarfFile, SplitFiles
from reperf.dwarf.info.page_cache import PageCache
from reperf.dwarf.info.sections import Section
from reperf.dwarf.info.units import DebugSections, Part, Unit, UnitList
from reperf.errors import CorruptInput
from reperf.text import decode_name, printable

log = logging.getLogger(__name__)

_INDEX_HEADER_SIZE = 16
MAX_INDEX_COLUMNS = 16


def _supplement(file: DwarfFile) -> tuple[str, bytes] | None:
    """The path and checksum in `.debug_sup`."""
    data = file.section_data(".debug_sup")
    if not data:
        return None
    cursor = Cursor(data, f"{file.path}: .debug_sup")
    cursor.skip(3)  # the version, and whether this is the shared file
    return decode_name(cursor.string()), cursor.take(cursor.uleb())


class Package:
    """A `.dwp` file (DWARF 5, section 7.3.5)."""

    def __init__(self, sections: DebugSections, index: Section) -> None:
        self._sections = sections
        self._index = index
        self._is_gnu = self._read(0) == 2
        self._columns, self._units, self._slots = (self._read(at) for at in (4, 8, 12))
        if self._columns > MAX_INDEX_COLUMNS or self._slots & (self._slots - 1):
            raise index.damage("the package's index has a bad header")

    def units(self, split_id: int) -> UnitList | None:
        row = self._row(split_id)
        if not 0 < row <= self._units:
            return None
        kinds = self._cells(0)
        starts = dict(zip(kinds, self._cells(row), strict=True))
        sizes = dict(zip(kinds, self._cells(self._units + row), strict=True))
        part = Part(
            start=starts.get(dw.DW_SECT_INFO, 0),
            end=starts.get(dw.DW_SECT_INFO, 0) + sizes.get(dw.DW_SECT_INFO, 0),
            abbreviations=starts.get(dw.DW_SECT_ABBREV, 0),
            string_offsets=starts.get(dw.DW_SECT_STR_OFFSETS, 0),
            # GNU's version 2 has macros in that column.
            range_lists=0 if self._is_gnu else starts.get(dw.DW_SECT_RNGLISTS, 0),
        )
        return UnitList(self._sections, part)

    def _row(self, split_id: int) -> int:
        stride = split_id >> 32 | 1
        for probe in range(min(self._slots, 4096)):
            slot = (split_id + probe * stride) % self._slots
            row = self._read(_INDEX_HEADER_SIZE + 8 * self._slots + 4 * slot)
            if row == 0 or self._read(_INDEX_HEADER_SIZE + 8 * slot, 8) == split_id:
                return row
        return 0

    def _cells(self, row: int) -> list[int]:
        start = _INDEX_HEADER_SIZE + 12 * self._slots + 4 * self._columns * row
        return [self._read(start + 4 * column) for column in range(self._columns)]

    def _read(self, offset: int, size: int = 4) -> int:
        self._index.seek(offset)
        return self._index.read_unsigned(size)


class OutsideUnits:
    """Opens each such file when first needed, and warns once about those that are missing."""

    def __init__(self, file: DwarfFile, split_files: SplitFiles, cache: PageCache, root: Entry):
        self._file = file
        self._split_files = split_files
        self._cache = cache
        self._root = root
        self._has_warned = False

    @cached_property
    def shared(self) -> UnitList | None:
        supplement = _supplement(self._file)
        link = bytes(self._file.section_data(".gnu_debugaltlink") or b"")
        path, identity = supplement or (decode_name(link), link.partition(b"\0")[2])
        if not path:
            raise CorruptInput(f"{self._file.path}: refers to a shared debug file, but names none")
        for file in self._split_files.shared_files(path, identity):
            if not supplement or (_supplement(file) or ("", b""))[1] == identity:
                return UnitList(DebugSections(file, self._cache, self._root))
            log.debug("%s rejected: its checksum differs", printable(file.path))
        self._warn(
            f"its shared debug file {path} was not found", "install the package that holds it"
        )
        return None

    def split(self, skeleton: Unit) -> Unit | None:
        for package in self._packages:
            units = package.units(skeleton.split_id)
            if units is not None and (unit := _adopt(skeleton, units)):
                return unit
        path = decode_name(skeleton.split_path())
        for file in self._split_files.split_files(path):
            if unit := _adopt(skeleton, UnitList(self._split_sections(file))):
                return unit
            log.debug("%s rejected: it is from another build", printable(file.path))
        # Which unit is asked for first depends on timing, so the warning names none.
        log.debug("%s: no file has its unit %s", printable(self._file.path), printable(path))
        self._warn(
            ".dwo files are missing or from another build",
            "put them back, or a .dwp file beside the binary (-v lists them)",
        )
        return None

    @cached_property
    def _packages(self) -> list[Package]:
        return [
            Package(self._split_sections(file), Section(file, ".debug_cu_index", self._cache))
            for file in self._split_files.packages()
            if file.section(".debug_cu_index")
        ]

    def _split_sections(self, file: DwarfFile) -> DebugSections:
        return DebugSections(file, self._cache, self._root, is_split=True)

    def _warn(self, cause: str, remedy: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "%s lacks some inline frames, since %s: %s",
                printable(self._file.path),
                printable(cause),
                remedy,
            )


def _adopt(skeleton: Unit, candidates: UnitList) -> Unit | None:
    for offset in candidates.all_offsets():
        unit = candidates.at(offset)
        if unit.is_compiled and unit.split_id == skeleton.split_id:
            skeleton.adopt(unit)
            return unit
    return None
