"""The full name of a function: its linkage name, or else its name inside all of its scopes.

gcc gives no linkage name to most functions with internal linkage, lambdas among them.
"""

from __future__ import annotations

import cython

from reperf.dwarf.info import constants as dw
from reperf.errors import LimitExceeded

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, U64
    from reperf.dwarf.info.abbreviations import (
        FUNCTION,
        LINKAGE_NAME,
        NAME,
        NAMESPACE,
        ORIGIN,
    )
    from reperf.dwarf.info.entries import Entry
    from reperf.dwarf.info.nesting import Nesting
    from reperf.dwarf.info.unit_walk import UnitWalk, walked
    from reperf.dwarf.info.units import Unit

MAX_REFERENCES = 16
MAX_SCOPES = 64
MAX_TEXT = 1 << 28

# Their units need no search for scopes.
_LANGUAGES_WITHOUT_SCOPES = {
    dw.DW_LANG_C89,
    dw.DW_LANG_C,
    dw.DW_LANG_C99,
    dw.DW_LANG_Go,
    dw.DW_LANG_C11,
    dw.DW_LANG_C17,
    dw.DW_LANG_Mips_Assembler,
}


class Strings:
    """Numbers the distinct names and paths of one object."""

    def __init__(self, origin: str) -> None:
        self.texts: list[str] = []
        self.numbers: dict[str, int] = {}
        self.origin = origin
        self.size = 0

    def number(self, text: bytes) -> I32:
        """-1 for the empty string."""
        if not text:
            return -1
        decoded = text.decode("utf-8", "surrogateescape")
        if decoded not in self.numbers:
            self.size += len(text)
            if self.size > MAX_TEXT:
                raise LimitExceeded(f"{self.origin}: over {MAX_TEXT} bytes of names")
            self.numbers[decoded] = len(self.texts)
            self.texts.append(decoded)
        return self.numbers[decoded]


class Names:
    def __init__(self, strings: Strings, walker: Entry) -> None:
        self.strings = strings
        self.entry = Entry()
        self.walker = walker
        self.named = Interner()  # (file, offset of the entry)
        self.numbers = IntList()
        self.nestings: dict[Unit, Nesting] = {}
        self.latest: UnitWalk | None = None  # its nesting is kept only if it is needed
        self.linkage_name = b""

    def number(self, unit: Unit, call: Entry) -> I32:
        """The number in `strings` of the name of a function or an inlined call, or -1."""
        home: Unit | None = unit
        offset: U64 = call.offset
        if call.has(ORIGIN) and not call.has(NAME) and not call.has(LINKAGE_NAME):
            home = unit.referred_unit(call, ORIGIN)
            offset = unit.referred_offset(call, ORIGIN)
        if home is None:
            return -1
        known: I32 = self.named.find(home.sections.number, offset)
        if known < 0:
            name = self.full_name(home, offset, unit.language not in _LANGUAGES_WITHOUT_SCOPES)
            known = self.numbers.append(self.strings.number(name))
            self.named.intern(home.sections.number, offset)
        return self.numbers.items[known]

    def full_name(self, unit: Unit, offset: U64, has_scopes: cython.bint) -> bytes:
        name = self.plain_name(unit, offset)
        if self.linkage_name:
            return self.linkage_name
        if name and has_scopes and self.entry.role == FUNCTION:
            return self.qualified(name)
        return name

    def plain_name(self, unit: Unit, offset: U64) -> bytes:
        """Follows an entry back to its declaration, which is left in `entry`.

        Sets `declaring_unit`, and `linkage_name` to the first one on the way.
        """
        entry: Entry = self.entry
        name = b""
        self.linkage_name = b""
        for _ in range(MAX_REFERENCES):
            unit.read(entry, offset)
            self.declaring_unit = unit
            name = name or unit.string(entry, NAME)
            self.linkage_name = self.linkage_name or unit.string(entry, LINKAGE_NAME)
            origin: Unit | None = unit.referred_unit(entry, ORIGIN) if entry.has(ORIGIN) else None
            if origin is None:
                return name
            offset = unit.referred_offset(entry, ORIGIN)
            unit = origin
        raise unit.sections.info.damage("entries refer to each other in a loop")

    def nesting_of(self, unit: Unit) -> Nesting:
        nesting: Nesting | None = self.nestings.get(unit)
        if nesting is None:
            walk: UnitWalk | None = self.latest
            if walk is None or walk.unit is not unit:
                walk = walked(unit, self.walker)
            nesting = self.nestings[unit] = walk.nesting
        return nesting

    def qualified(self, name: bytes) -> bytes:
        """Puts the scopes of the declaration in `entry` before its name."""
        parts = [name]
        for _ in range(MAX_SCOPES):
            unit: Unit = self.declaring_unit
            parent: U64 = self.nesting_of(unit).parent(self.entry.offset)
            if parent == 0:
                break
            scope = self.plain_name(unit, parent)
            if scope:
                parts.append(scope + b"()" if self.entry.role == FUNCTION else scope)
            elif self.entry.role == NAMESPACE:
                parts.append(b"(anonymous namespace)")
            elif parts[len(parts) - 1].startswith(b"operator()"):
                parts.append(b"{lambda}")
            else:
                parts.append(b"{unnamed type}")
        parts.reverse()
        return b"::".join(parts)
