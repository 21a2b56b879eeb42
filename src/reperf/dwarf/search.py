"""The reverse questions, which probes ask: where is this line, and where was this inlined?"""

from __future__ import annotations

import posixpath
from collections.abc import Callable

import cython

from reperf.text import decode_name

if not cython.compiled:
    from reperf.dwarf.abbreviations import ENTRY_PC, FUNCTION, INLINED
    from reperf.dwarf.address_maps import AddressMaps
    from reperf.dwarf.entries import Entry
    from reperf.dwarf.forms import CONSTANT
    from reperf.dwarf.lines import LineTable
    from reperf.dwarf.ranges import add_ranges
    from reperf.dwarf.resolver import HitUnit, Resolver
    from reperf.dwarf.units import Unit
    from reperf.native.types import I32, I64, U64


def addresses_of_line(resolver: Resolver, file: str, line: int) -> list[int]:
    if not 0 < line < 1 << 31:
        return []
    wanted = posixpath.normpath(file)
    ending = wanted if posixpath.isabs(wanted) else "/" + wanted
    firsts: dict[tuple[int, int], int] = {}
    index: I64
    for offset in resolver.units.all_offsets():
        unit: Unit = resolver.units.at(offset)
        table: LineTable | None = resolver.line_table(unit) if _has_code(resolver, unit) else None
        if table is None:
            continue
        files = set()
        for index in range(table.files.count()):
            number: I32 = table.files.number(index)
            path = posixpath.normpath(resolver.strings.texts[number]) if number >= 0 else ""
            if path == wanted or (ending != wanted and path.endswith(ending)):
                files.add(index)
        for address in sorted(table.statements(files, line)) if files else ():
            if _owns(resolver, unit, address):
                call: I32 = resolver.innermost_call(resolver.hit(unit), address)
                copy = resolver.functions.call_offsets.items[call] if call >= 0 else 0
                firsts.setdefault((offset, copy), address)
    return sorted(firsts.values())


def inlined_copies(resolver: Resolver, is_wanted: Callable[[str, str], bool]) -> list[int]:
    verdicts: dict[int, bool] = {}
    found = set()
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
                    candidates.append(_entry_address(hit.tree, entry, maps))
        resolver.renew()
        found |= {address for address in candidates if _owns(resolver, unit, address)}
    return sorted(found)


def _has_code(resolver: Resolver, unit: Unit) -> bool:
    resolver.renew()
    unit.read(resolver.entry, unit.root_offset)
    has_code: cython.bint = add_ranges(unit, resolver.entry, resolver.maps, 0)
    resolver.renew()
    return has_code or resolver.index.offsets.find(0, unit.offset) >= 0


def _owns(resolver: Resolver, unit: Unit, address: U64) -> bool:
    """False for a unit's own idea of a function of which the linker kept another unit's copy."""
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
