"""What is in scope at one address of a function, or of an inlined copy of one."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

import cython

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.dies import Die
from reperf.dwarf.info.locations import CFA, CONSTANT, FRAME_BASE, Location, location_of
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32
    from reperf.dwarf.info.addr2line import Addr2Line, HitUnit
    from reperf.dwarf.info.lines import LineTable
    from reperf.dwarf.info.units import Unit

_VARIABLES = (dw.DW_TAG_formal_parameter, dw.DW_TAG_variable)
_BLOCKS = (dw.DW_TAG_lexical_block, dw.DW_TAG_inlined_subroutine)
_OPTIMIZATION_LEVEL = re.compile(r" -O(\w*)")


class SourceLine(NamedTuple):
    path: str
    number: int


class Row(NamedTuple):
    """Of a line table."""

    address: int
    line: SourceLine
    column: int
    is_statement: bool


class Scope:
    """`call` is the offset of the entry of the function or copy. By default it is the function."""

    def __init__(self, resolver: Addr2Line, hit: HitUnit, address: int, call: int = 0) -> None:
        self._resolver = resolver
        self._hit = hit
        self.call = call
        self.address = address
        self.is_guess = False  # the address may belong to another call of the same function

    @property
    def function(self) -> Die | None:
        """The real function, which has the stack frame."""
        resolver: Addr2Line = self._resolver
        hit: HitUnit = self._hit
        offset = resolver.function_offset(hit, self.address)
        return resolver.dies.at(hit.tree, offset) if offset else None

    @property
    def entry(self) -> Die | None:
        resolver: Addr2Line = self._resolver
        hit: HitUnit = self._hit
        return resolver.dies.at(hit.tree, self.call) if self.call else self.function

    def at(self, address: int, is_guess: bool = False) -> Scope:
        scope = Scope(self._resolver, self._hit, address, self.call)
        scope.is_guess = is_guess
        return scope

    def declaration(self) -> SourceLine | None:
        """The path and the line at which the function's definition starts."""
        hit: HitUnit = self._hit
        entry = self.entry
        for die in entry.origins() if entry else ():
            if entry and dw.DW_AT_decl_file in die.values:
                unit: Unit = hit.main if die.unit is hit.tree else die.unit
                if path := self._path(unit, die.declaration()[0]):
                    return SourceLine(path, entry.declaration()[1])
        return None

    def is_inlined_part(self) -> bool:
        """Whether gcc split this off as `f.part.0`, and then inlined it back into `f`.

        It looks like a recursive call, but one that stands where the function's name does.
        """
        entry = self.entry
        if entry is None or entry.tag != dw.DW_TAG_inlined_subroutine:
            return False
        call = entry.number(dw.DW_AT_call_line), entry.number(dw.DW_AT_call_column) or 0
        if call != (entry.number(dw.DW_AT_decl_line), entry.number(dw.DW_AT_decl_column) or 0):
            return False
        callers = [each for each in entry.parents() if each.tag != dw.DW_TAG_lexical_block]
        is_same = bool(callers) and callers[0].source().offset == entry.source().offset
        return is_same and self.is_gcc()

    def has_one_position(self) -> bool:
        """Whether statements share the position of the function's name, as those of a macro do."""
        entry = self.entry
        name = entry and (entry.number(dw.DW_AT_decl_line), entry.number(dw.DW_AT_decl_column) or 0)
        rows = [row for row in self.rows() if row.is_statement and row.address >= self.address]
        positions = [(row.line.number, row.column) for row in rows]
        return name in positions and positions[positions.index(name) :][:2] == [name, name]

    def rows(self) -> list[Row]:
        """Those of the real function, from its entry on."""
        resolver: Addr2Line = self._resolver
        hit: HitUnit = self._hit
        table: LineTable | None = resolver.line_table(hit.main)
        function = self.function
        if table is None or function is None:
            return []
        return [
            Row(address, SourceLine(self._path(hit.main, file), line), column, is_statement)
            for low, high in function.reader.ranges(function)
            for address, file, line, column, is_statement in table.rows(low, high)
        ]

    def calls(self) -> list[tuple[SourceLine | None, list[SourceLine]]]:
        """Where the real function and each inlined one is declared, and the calls on the way."""
        resolver: Addr2Line = self._resolver
        hit: HitUnit = self._hit
        function = self.function
        found = []
        pending: list[tuple[Die, list[SourceLine]]] = [(function, [])] if function else []
        while pending:
            die, sites = pending.pop()
            if die.tag == dw.DW_TAG_inlined_subroutine:
                path = self._path(hit.main, die.number(dw.DW_AT_call_file) or 0)
                sites = [*sites, SourceLine(path, die.number(dw.DW_AT_call_line) or 0)]
            if die.tag != dw.DW_TAG_lexical_block:
                found.append((Scope(resolver, hit, self.address, die.offset).declaration(), sites))
            pending += [(child, sites) for child in die.children() if child.tag in _BLOCKS]
        return found

    def _path(self, unit: Unit, file: int) -> str:
        resolver: Addr2Line = self._resolver
        table: LineTable | None = resolver.line_table(unit)
        number: I32 = -1 if table is None else table.files.number(file & ALL_BITS)
        return posixpath.normpath(resolver.strings.texts[number]) if number >= 0 else ""

    def is_gcc(self) -> bool:
        return self.root().text(dw.DW_AT_producer).startswith("GNU")

    def variables(self) -> list[Die]:
        """Parameters and locals, those of the innermost block first."""
        found: list[Die] = []
        block = self.entry
        while block is not None:
            children = list(block.children())
            own = [child for child in children if child.tag in _VARIABLES]
            # A copy leaves out its statics, and may leave out what was optimized away.
            if origin := block.referred(dw.DW_AT_abstract_origin):
                names = {each.text(dw.DW_AT_name) for each in own}
                others = [each for each in origin.children() if each.tag in _VARIABLES]
                own += [each for each in others if each.text(dw.DW_AT_name) not in names]
            found[:0] = own
            blocks = [child for child in children if child.tag == dw.DW_TAG_lexical_block]
            covering = [each for each in blocks if each.reader.covers(each, self.address)]
            block = covering[0] if covering else None
        return found

    def unit_variables(self) -> Iterator[Die]:
        """Those that the unit defines, in any namespace."""
        spaces = [self.root()]
        for space in spaces:
            for child in space.children():
                if child.tag == dw.DW_TAG_variable and dw.DW_AT_location in child.values:
                    yield child
                elif child.tag == dw.DW_TAG_namespace:
                    spaces.append(child)

    def location(self, variable: Die) -> Location | None:
        """Its base is never FRAME_BASE."""
        if (constant := variable.number(dw.DW_AT_const_value)) is not None:
            return Location(CONSTANT, constant)
        found = location_of(variable, dw.DW_AT_location, self.address)
        if found is None or found.base != FRAME_BASE:
            return found
        function = self.function
        frame = location_of(function, dw.DW_AT_frame_base, self.address) if function else None
        if frame is None or frame.loads > 1 or not (frame.base >= 0 or frame.base == CFA):
            return None
        return Location(frame.base, frame.offset + found.offset, found.loads)

    def after_prologue(self) -> Scope | None:
        """None in optimized code, which may store a parameter at any later time."""
        resolver: Addr2Line = self._resolver
        hit: HitUnit = self._hit
        table: LineTable | None = resolver.line_table(hit.main)
        if table is None or self.is_optimized():
            return None
        address = table.next_address(self.address)
        return Scope(resolver, hit, address, self.call) if address else None

    def tracks_variables(self) -> bool:
        """Whether a variable that changes its register has a list of locations."""
        flags = self.root().text(dw.DW_AT_producer).split()
        return self.is_optimized() and "-fno-var-tracking" not in flags

    def is_optimized(self) -> bool:
        function, producer = self.function, self.root().text(dw.DW_AT_producer)
        if levels := _OPTIMIZATION_LEVEL.findall(producer):
            return bool(levels[len(levels) - 1] != "0")
        for variable in self.variables():
            moves = isinstance(variable.values.get(dw.DW_AT_location), int)
            kind = variable.referred(dw.DW_AT_type)
            # An array of variable length has a list in any build.
            if moves and not (kind and kind.tag == dw.DW_TAG_array_type):
                return True
        # LLVM lists no flags, but describes calls only when it optimizes.
        call_marks = {dw.DW_AT_call_all_calls, dw.DW_AT_GNU_all_call_sites}
        describes_calls = function is not None and bool(call_marks & function.values.keys())
        return describes_calls and not producer.startswith("GNU")

    def root(self) -> Die:
        resolver: Addr2Line = self._resolver
        hit: HitUnit = self._hit
        return resolver.dies.at(hit.tree, hit.tree.root_offset)
