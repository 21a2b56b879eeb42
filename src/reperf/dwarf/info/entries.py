"""Reads debugging information entries into one reused record, and walks their trees."""

from __future__ import annotations

import cython

from reperf.errors import LimitExceeded

if not cython.compiled:
    from reperf.base.lists import filled_ints, filled_words
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.info.abbreviations import (
        FIXED_SIZE_SHIFT,
        HAS_ADDRESSES,
        HAS_CHILDREN,
        IGNORED,
        NO_FIXED_SIZE,
        SLOT_COUNT,
        Abbreviations,
    )
    from reperf.dwarf.info.forms import (
        BLOCK,
        CONSTANT,
        FIXED,
        IMPLICIT,
        INDIRECT,
        MEANING_SHIFT,
        SIZE_SHIFT,
        SLEB,
        SLOT_SHIFT,
        STRING,
        ULEB,
        UNUSED,
        Layout,
    )
    from reperf.dwarf.info.sections import Section, next_uleb

MAX_NESTING = 1024
_TOO_DEEP = f"entries nest over {MAX_NESTING} deep"


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def storage_of(step: U64) -> I32:
    return step & 0xFF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def slot_of(step: U64) -> I32:
    return (step >> SLOT_SHIFT) & 0xFF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def meaning_of(step: U64) -> I32:
    return (step >> MEANING_SHIFT) & 0xFF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def fixed_size_of(head: U64) -> I32:
    return (head >> FIXED_SIZE_SHIFT) & NO_FIXED_SIZE


class Entry:
    """The entry read last: its `offset`, its `role`, and its attributes by slot.

    After `read`, `advance` visits the entry's descendants. A visitor may `claim` one with a number
    of its choice, which the entries below it then see as their `owner`.
    """

    def __init__(self) -> None:
        self.values = filled_words(SLOT_COUNT, 0)
        self.meanings = filled_ints(SLOT_COUNT, 0)
        self.owners = filled_words(MAX_NESTING + 1, 0)
        self.present = 0
        self.role = IGNORED
        self.has_children = self.has_addresses = False
        self.depth = 0
        self.offset = 0
        self.following = 0
        self.owner = 0
        self.end = 0  # of its unit, so it has none yet

    def attach(
        self, info: Section, abbreviations: Abbreviations, table: I32, layout: Layout, end: I64
    ) -> I32:
        """Sets the unit to read from."""
        self.info = info
        self.abbreviations = abbreviations
        self.layout = layout
        self.table = table
        self.end = end
        self.run_first = 0
        self.run_size = 0  # the codes up to this need no search
        return 0

    def read(self, offset: U64) -> I32:
        self.info.seek(offset)
        self.decode(True)
        self.following = self.info.position
        self.depth = 1 if self.has_children else 0
        self.owner = 0
        self.owners.items[1] = 0
        return 0

    def advance(self) -> cython.bint:
        """Moves to the next descendant that is not ignored, if there is one."""
        return self.move_on(True)

    def skim(self) -> cython.bint:
        """As `advance`, but much quicker. Of the attributes it tells only `has_addresses`."""
        return self.move_on(False)

    def move_on(self, wants_values: cython.bint) -> cython.bint:
        self.info.position = self.following
        while self.depth > 0 and self.info.position < self.end:
            if not self.decode(wants_values):
                self.depth -= 1
                continue
            self.owner = self.owners.items[self.depth]
            if self.has_children:
                if self.depth == MAX_NESTING:
                    with cython.gil:
                        raise self.info.damage(_TOO_DEEP, LimitExceeded)
                self.depth += 1
                self.owners.items[self.depth] = self.owner
            if self.role != IGNORED:
                self.following = self.info.position
                return True
        return False

    def claim(self, owner: U64) -> I32:
        if self.has_children:
            self.owners.items[self.depth] = owner
        return 0

    def has(self, slot: I32) -> cython.bint:
        return (self.present >> slot) & 1 != 0

    def constant(self, slot: I32) -> U64:
        """0 if the attribute is absent."""
        if self.has(slot) and self.meanings.items[slot] == CONSTANT:
            return self.values.items[slot]
        return 0

    def decode(self, wants_values: cython.bint) -> I32:
        """Returns 0 for the null entry that ends a list of children."""
        self.offset = self.info.position
        self.present = 0
        code: U64 = next_uleb(self.info)
        if code == 0:
            self.role = IGNORED
            self.has_children = False
            return 0
        start: I64
        if code <= self.run_size:
            start = self.abbreviations.starts.items[self.run_first + code - 1]
        else:
            start = self.abbreviations.find(self.table, code, self.layout)
            if start < 0:
                self.info.fail("an entry uses the unknown abbreviation {}", code)
            self.run_first = self.abbreviations.run_firsts.items[self.table]
            self.run_size = self.abbreviations.run_sizes.items[self.table]
        head: U64 = self.abbreviations.programs.items[start]
        self.role = head & 0xFF
        self.has_children = head & HAS_CHILDREN != 0
        self.has_addresses = head & HAS_ADDRESSES != 0
        size: U64 = fixed_size_of(head)
        if size == NO_FIXED_SIZE or (wants_values and self.role != IGNORED):
            self.run_steps(start + 1, head >> SIZE_SHIFT, wants_values)
        else:
            self.info.position += size
        if self.info.position > self.end:
            self.info.fail("an entry runs past the end of its unit")
        return 1

    def run_steps(self, first: I64, count: I64, wants_values: cython.bint) -> I32:
        index: I64
        for index in range(first, first + count):
            step: U64 = self.abbreviations.programs.items[index]
            if storage_of(step) == FIXED and not (wants_values and slot_of(step)):
                self.info.position += step >> SIZE_SHIFT  # the commonest, so no call
            else:
                self.read_value(self.info, step)
        return 0

    def read_value(self, section: Section, step: U64) -> I32:
        storage: I32 = storage_of(step)
        slot: I32 = slot_of(step)
        meaning: I32 = meaning_of(step)
        size: U64 = step >> SIZE_SHIFT
        value: U64
        if storage == FIXED:
            if slot == 0 or meaning == UNUSED:
                return section.skip(size)
            value = section.read_unsigned(size)
        elif storage == ULEB:
            value = next_uleb(section)
        elif storage == BLOCK:
            return section.skip(section.read_unsigned(size) if size else next_uleb(section))
        elif storage == STRING:
            value = section.skip_string()
        elif storage == IMPLICIT:
            value = size
        elif storage == SLEB:
            value = cython.cast(U64, section.sleb()) & ALL_BITS
        else:
            step = self.layout.step(section.uleb())
            storage = storage_of(step)
            if step == 0 or storage in (INDIRECT, IMPLICIT):
                section.fail("an indirect attribute has no usable form")
            return self.read_value(section, step | slot << SLOT_SHIFT)
        self.values.items[slot] = value
        self.meanings.items[slot] = meaning
        self.present |= 1 << slot
        return 0
