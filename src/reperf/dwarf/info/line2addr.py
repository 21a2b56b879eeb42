"""The reverse questions, which probes ask: where is this line, and where was this inlined?"""

from __future__ import annotations

import posixpath
from collections.abc import Callable

import cython

from reperf.dwarf.info.scope import Scope, SourceLine
from reperf.text import decode_name

if not cython.compiled:
    from reperf.base.types import I32, I64, U64
    from reperf.dwarf.info.abbreviations import CALL_FILE, CALL_LINE, ENTRY_PC, FUNCTION, INLINED
    from reperf.dwarf.info.addr2line import Addr2Line, HitUnit
    from reperf.dwarf.info.address_maps import AddressMaps
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.forms import CONSTANT
    from reperf.dwarf.info.lines import LineTable
    from reperf.dwarf.info.ranges import add_ranges
    from reperf.dwarf.info.units import Unit


def is_same_file(path: str, wanted: str) -> bool:
    """`wanted` is a whole path, or any number of its last components."""
    path, wanted = posixpath.normpath(path), posixpath.normpath(wanted)
    return path == wanted or (not posixpath.isabs(wanted) and path.endswith("/" + wanted))


def function_scope(resolver: Addr2Line, address: U64) -> Scope | None:
    resolver.renew()
    number: I32 = resolver.index.find(address)
    if number < 0:
        return None
    return Scope(resolver, resolver.hit(resolver.index.unit(number)), address)


def copies_of_lines(
    resolver: Addr2Line, file: str, first: U64, last: U64
) -> dict[SourceLine, list[Scope]]:
    found: dict[SourceLine, list[Scope]] = {}
    index: I64
    for offset in resolver.units.all_offsets():
        unit: Unit = resolver.units.at(offset)
        table: LineTable | None = resolver.line_table(unit) if _has_code(resolver, unit) else None
        if table is None:
            continue
        indexes: dict[str, set[int]] = {}
        for index in range(table.files.count()):
            number: I32 = table.files.number(index)
            if number >= 0 and is_same_file(resolver.strings.texts[number], file):
                path = posixpath.normpath(resolver.strings.texts[number])
                indexes.setdefault(path, set()).add(index)
        for path, files in indexes.items():
            for line, addresses in table.statements(files, first, last).items():
                rows = [at for at in addresses if _owns(resolver, unit, at)]
                if copies := _scopes_of_rows(resolver, resolver.hit(unit), rows, files, line):
                    found.setdefault(SourceLine(path, line), []).extend(copies)
    return found


def _scopes_of_rows(
    resolver: Addr2Line, hit: HitUnit, addresses: list[int], files: set[int], line: int
) -> list[Scope]:
    """Each of a line's rows, in the function or inlined call that it belongs to.

    A statement with no code of its own shares its address with the next, which may belong to
    another inlined call. So a row goes to the call in its chain that stands nearest to the line.
    """
    scopes: dict[int, list[Scope]] = {}
    exact = set()
    enclosed: dict[int, set[int]] = {}
    for address in sorted(addresses):
        chain = _calls_at(resolver, hit, address)
        distances = [abs(at - line) if file in files else 1 << 32 for _, file, at in chain]
        level = distances.index(min(distances))
        call = chain[level][0]
        scopes.setdefault(call, []).append(Scope(resolver, hit, address, call))
        if distances[level] == 0:
            exact.add(chain[level][0])
            for caller, _, _ in chain[level + 1 :]:
                enclosed.setdefault(caller, set()).add(call)
    found = []
    for call, rows in scopes.items():
        # Where a caller has a row but no code for the line, the row is that of a call in it.
        inner = [] if call in exact else sorted(enclosed.get(call, ()))
        found += [
            scopes[inner[0]][0].at(row.address, len(inner) > 1) if inner else row for row in rows
        ]
    return found


def _calls_at(resolver: Addr2Line, hit: HitUnit, address: U64) -> list[tuple[int, int, int]]:
    """Innermost first: each call's entry, and the file and line at which it stands."""
    table: LineTable | None = resolver.line_table(hit.main)
    file: U64 = 0
    line: U64 = 0
    if table is not None and table.find(address):
        file, line = table.file, table.line
    entry: Entry = resolver.entry
    chain = []
    call: I32 = resolver.innermost_call(hit, address)
    while call >= 0:
        hit.tree.read(entry, resolver.functions.call_offsets.items[call])
        chain.append((entry.offset, file, line))
        file, line = entry.constant(CALL_FILE), entry.constant(CALL_LINE)
        call = resolver.functions.callers.items[call]
    return chain or [(0, file, line)]


def inlined_copies(resolver: Addr2Line, is_wanted: Callable[[str, str], bool]) -> list[Scope]:
    verdicts: dict[int, bool] = {}
    found: list[Scope] = []
    entry: Entry = resolver.entry
    maps: AddressMaps = resolver.maps
    for offset in resolver.units.all_offsets():
        unit: Unit = resolver.units.at(offset)
        if not _has_code(resolver, unit):
            continue
        hit: HitUnit = resolver.hit(unit)
        candidates = []
        hit.tree.read(entry, hit.tree.root_offset)
        while entry.advance():
            maps.renew()
            if entry.role == FUNCTION:
                entry.claim(add_ranges(hit.tree, entry, maps, 0))
            elif entry.role == INLINED and entry.owner and add_ranges(hit.tree, entry, maps, 0):
                name: I32 = resolver.names.number(hit.tree, entry)
                if name >= 0 and name not in verdicts:
                    plain = decode_name(resolver.names.plain_name(hit.tree, entry.offset))
                    verdicts[name] = is_wanted(plain, resolver.strings.texts[name])
                if verdicts.get(name):
                    candidates.append((_entry_address(hit.tree, entry, maps), entry.offset))
        maps.abandon()
        for address, call in candidates:
            if _owns(resolver, unit, address):
                found.append(Scope(resolver, hit, address, call))
    return found


def _has_code(resolver: Addr2Line, unit: Unit) -> bool:
    resolver.renew()
    unit.read(resolver.entry, unit.root_offset)
    has_code: cython.bint = add_ranges(unit, resolver.entry, resolver.maps, 0)
    resolver.maps.abandon()
    return has_code or resolver.index.offsets.find(0, unit.offset) >= 0


def _owns(resolver: Addr2Line, unit: Unit, address: U64) -> bool:
    """False if the linker kept another unit's copy of the function at the address."""
    number: I32 = resolver.index.find(address)
    return number >= 0 and resolver.index.unit(number) is unit


def _entry_address(unit: Unit, entry: Entry, maps: AddressMaps) -> int:
    """Where an inlined call begins. Its ranges are pending in `maps`."""
    start = maps.bounds.items[0]
    if not entry.has(ENTRY_PC):
        return start
    if entry.meanings.items[ENTRY_PC] == CONSTANT:
        offset = int(entry.constant(ENTRY_PC))
        return start + offset if offset < 1 << 32 else start
    return unit.address(entry, ENTRY_PC)
