"""Joins units, functions, names and line tables into the inline chain at each address."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing

import cython

from reperf.base.pool import Pool
from reperf.dwarf.info.dies import DieReader

if not cython.compiled:
    from reperf.base.lists import IntList, WordList, filled_ints
    from reperf.base.sorting import sorted_order
    from reperf.base.types import I32, I64, U64
    from reperf.dwarf.info.abbreviations import CALL_FILE, CALL_LINE, DISCRIMINATOR, LINE_TABLE
    from reperf.dwarf.info.address_maps import AddressMaps
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.functions import UNNAMED, Functions
    from reperf.dwarf.info.lines import FIELD_MASK, LineTable, RowScan
    from reperf.dwarf.info.names import Names, Strings
    from reperf.dwarf.info.scans import Scan, ScansAhead
    from reperf.dwarf.info.sections import Section
    from reperf.dwarf.info.unit_index import UnitIndex
    from reperf.dwarf.info.unit_walk import UnitWalk, is_worth_moving, walked
    from reperf.dwarf.info.units import Unit, UnitList


class HitUnit:
    """`tree` holds the entries: the split unit if `main` is a skeleton, and else `main` itself."""

    def __init__(self, main: Unit, tree: Unit) -> None:
        self.main = main
        self.tree = tree
        self.function_map = -1


class Addr2Line:
    def __init__(
        self,
        units: UnitList,
        aranges: Section,
        maps: AddressMaps,
        strings: Strings,
        find_split: Callable[[Unit], Unit | None],
    ) -> None:
        self.units = units
        self.index = UnitIndex(units, aranges, maps)
        self.maps = maps
        self.strings = strings
        self.find_split = find_split
        self.entry = Entry()
        self.dies = DieReader()
        walker: Entry = Entry()
        self.functions = Functions(walker, maps)
        self.names = Names(strings, walker)
        self.hit_units: dict[Unit, HitUnit] = {}
        self.line_tables: dict[Unit, LineTable | None] = {}
        self.unit_bytes = 0  # counted so that no part of a section is decoded over and over
        self.line_bytes = 0

    def renew(self) -> I32:
        self.maps.renew()
        return self.functions.renew()

    def resolve(self, addresses: WordList, lines: bool) -> tuple[IntList, ...]:
        """The columns of `InlineChains`. Addresses go in rising order, so that pages are reused."""
        self.renew()
        order: IntList = sorted_order(addresses)
        numbers: IntList = filled_ints(order.count, 0)  # of their units
        index: I64
        for index in range(order.count):
            numbers.items[index] = self.index.find(addresses.items[order.items[index]])
        found: IntList = IntList()  # four values a level
        spans: IntList = filled_ints(2 * order.count, 0)  # where each one's values start and end
        hit: HitUnit | None = None
        table: LineTable | None = None
        current: I32 = -1
        pool = Pool()
        walks: ScansAhead = ScansAhead(self.unit_walks(numbers), pool)
        rows: ScansAhead = ScansAhead(self.row_scans(numbers), pool)
        with closing(pool), closing(walks), closing(rows):
            for index in range(order.count):
                if numbers.items[index] < 0:
                    continue
                if hit is None or numbers.items[index] != current:
                    current = numbers.items[index]
                    hit = self.hit(self.index.unit(current))
                    self.prepare(hit, walks, rows if lines else None)
                    table = self.line_table(hit.main) if lines else None
                asked: I64 = order.items[index]
                spans.items[2 * asked] = found.count
                self.add_levels(hit, table, addresses.items[asked], found)
                spans.items[2 * asked + 1] = found.count
        return _as_columns(found, spans)

    def unit_walks(self, numbers: IntList) -> Iterator[Scan]:
        """One for each of these units whose functions have no map yet."""
        hit: HitUnit
        for hit in self.hits(numbers):
            if hit.function_map < 0 and is_worth_moving(hit.tree):
                yield UnitWalk(hit.tree, self.functions.entry)

    def row_scans(self, numbers: IntList) -> Iterator[Scan]:
        """One for each of these units whose line table has not been read yet."""
        hit: HitUnit
        for hit in self.hits(numbers):
            if hit.main not in self.line_tables and (table := self.open_line_table(hit.main)):
                yield RowScan(hit.main, table)

    def hits(self, numbers: IntList) -> Iterator[HitUnit]:
        for number in dict.fromkeys(numbers):
            if number >= 0:
                yield self.hit(self.index.unit(number))

    def prepare(self, hit: HitUnit, walks: ScansAhead, rows: ScansAhead | None) -> I32:
        """Takes what other threads have done for the unit."""
        if hit.function_map < 0 and (walk := walks.take(hit.tree)):
            self.index_functions(hit, cython.cast(UnitWalk, walk))
        if rows is not None and hit.main not in self.line_tables and (scan := rows.take(hit.main)):
            self.keep_line_table(hit.main, cython.cast(RowScan, scan).table)
        return 0

    def hit(self, unit: Unit) -> HitUnit:
        if unit not in self.hit_units:
            if self.unit_bytes + unit.end - unit.offset > unit.sections.info.size:
                raise unit.sections.info.damage("units overlap")
            split = self.find_split(unit) if unit.is_skeleton else None
            self.hit_units[unit] = HitUnit(unit, split or unit)
            self.unit_bytes += unit.end - unit.offset
        return self.hit_units[unit]

    def index_functions(self, hit: HitUnit, walk: UnitWalk) -> I32:
        self.names.latest = walk
        hit.function_map = self.functions.index_unit(hit.main, hit.tree, walk.functions)
        return 0

    def line_table(self, unit: Unit) -> LineTable | None:
        if unit not in self.line_tables:
            table: LineTable | None = self.open_line_table(unit)
            if table is None:
                self.line_tables[unit] = None
            else:
                table.save_checkpoints()
                self.keep_line_table(unit, table)
        return self.line_tables[unit]

    def open_line_table(self, unit: Unit) -> LineTable | None:
        unit.read(self.entry, unit.root_offset)
        if not self.entry.has(LINE_TABLE):
            return None
        offset: U64 = self.entry.constant(LINE_TABLE)
        return LineTable(unit, offset, self.maps, self.names.entry, self.strings)

    def keep_line_table(self, unit: Unit, table: LineTable) -> I32:
        """Call it after the table's `save_checkpoints`."""
        table.map_checkpoints()
        self.line_bytes += table.end - table.offset
        if self.line_bytes > 16 * table.section.size + (1 << 24):
            raise table.section.damage("line tables overlap")
        self.drop_folded_sequences(unit, table)
        self.line_tables[unit] = table
        return 0

    def drop_folded_sequences(self, unit: Unit, table: LineTable) -> I32:
        """Of the sequences at one address, keeps that of the function that we find there.

        It is the one with the first line after the function's declaration.
        """
        for address, sequences in table.folded_sequences().items():
            hit: HitUnit = self.hit(unit)
            function: U64 = self.function_offset(hit, address)
            if function == 0:
                continue
            file, line = self.dies.at(hit.tree, function).declaration()
            ranked = sorted(
                [(table.distance_from(first, file, line), first) for first in sequences]
            )
            for _, first in ranked[1:]:
                table.left_out.intern(0, table.position_of(first))
        if len(table.left_out):
            table.save_checkpoints()
            table.map_checkpoints()
        return 0

    def innermost_call(self, hit: HitUnit, address: U64) -> I32:
        if hit.function_map < 0:
            self.index_functions(hit, walked(hit.tree, self.functions.entry))
        return self.functions.innermost_call(hit.tree, hit.function_map, address)

    def function_offset(self, hit: HitUnit, address: U64) -> U64:
        """That of the entry of the real function at the address, or 0."""
        call: I32 = self.innermost_call(hit, address)
        if call < 0:
            return 0
        while self.functions.callers.items[call] >= 0:
            call = self.functions.callers.items[call]
        return self.functions.call_offsets.items[call]

    def add_levels(
        self, hit: HitUnit, table: LineTable | None, address: U64, found: IntList
    ) -> I32:
        file: I32 = -1
        line: I32 = 0
        discriminator: I32 = 0
        if table is not None and table.find(address):
            line, discriminator = table.line, table.discriminator
            file = table.files.number(table.file)
        call: I32 = self.innermost_call(hit, address)
        if call < 0:  # assembly has lines but no functions
            return _add_level(found, -1, file, line, discriminator) if file >= 0 else 0
        first: I64 = found.count
        entry: Entry = self.entry
        while call >= 0:
            name: I32 = self.functions.call_names.items[call]
            if name == UNNAMED or table is not None:
                hit.tree.read(entry, self.functions.call_offsets.items[call])
            if name == UNNAMED:
                name = self.functions.call_names.items[call] = self.names.number(hit.tree, entry)
            call = self.functions.callers.items[call]
            # An inlined call has no name when its dwz file is missing, and is then left out.
            if name >= 0 or call < 0:
                _add_level(found, name, file, line, discriminator)
            if table is not None and call >= 0 and found.count > first:
                file = table.files.number(entry.constant(CALL_FILE)) if entry.has(CALL_FILE) else -1
                line = entry.constant(CALL_LINE) & FIELD_MASK
                discriminator = entry.constant(DISCRIMINATOR) & FIELD_MASK
        return 0


@cython.cfunc
def _add_level(found: IntList, name: I32, file: I32, line: I32, discriminator: I32) -> I32:
    found.append(name)
    found.append(file)
    found.append(line)
    found.append(discriminator)
    return 0


def _as_columns(found: IntList, spans: IntList) -> tuple[IntList, ...]:
    starts: IntList = IntList([0])
    index: I64
    for index in range(0, spans.count, 2):
        count: I32 = (spans.items[index + 1] - spans.items[index]) >> 2
        starts.append(starts.items[starts.count - 1] + count)
    columns = [starts]
    field: I64
    value: I64
    for field in range(4):
        column: IntList = IntList()
        column.reserve(found.count >> 2)
        for index in range(0, spans.count, 2):
            for value in range(spans.items[index] + field, spans.items[index + 1], 4):
                column.append(found.items[value])
        columns.append(column)
    return tuple(columns)
