"""Tells whether an address is one that a system call returns to."""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.objects.code import CodeObject
from reperf.unwind.arch import architecture
from reperf.unwind.code_reader import CodeReaders, as_numbers

if not cython.compiled:
    from reperf.base.borrowed import borrowed
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, U64
    from reperf.machine.spaces import AddressSpaces
    from reperf.unwind.code_reader import UNREADABLE, CodeReader

# What comes before an address.
SYSTEM_CALL, OTHER_CODE, UNKNOWN_CODE = range(3)


class SystemCalls:
    """Serves the thread whose readers it has."""

    def __init__(
        self, spaces: AddressSpaces, open_object: Callable[[int], CodeObject], readers: CodeReaders
    ) -> None:
        self.spaces = spaces
        self.open_object = open_object
        self.readers = readers
        self.owners = Interner()
        self.codes: list[_Code] = []  # for each of `owners`
        self.places = Interner()  # an object and an offset
        self.answers = IntList()  # for each of `places`

    def before(self, space: I32, address: U64) -> I32:
        mapping: I32 = self.spaces.find(space, address)
        if not mapping:
            return OTHER_CODE
        owner: I32 = self.spaces.objects.items[mapping]
        offset: U64 = self.spaces.offset_of(mapping, address)
        place: I32 = self.places.find(owner, offset)
        if place < 0:
            code: I32 = self.code_of(owner)
            self.answers.append(cython.cast(_Code, borrowed(self.codes, code)).before(offset))
            place = self.places.intern(owner, offset)
        return self.answers.items[place]

    def code_of(self, owner: I32) -> I32:
        if self.owners.find(owner, 0) < 0:
            with cython.gil:
                self.open(owner)
        return self.owners.intern(owner, 0)

    def open(self, owner: I32) -> I32:
        self.codes.append(_Code(self.open_object(owner), self.readers))
        return 0


class _Code:
    def __init__(self, code: CodeObject, readers: CodeReaders) -> None:
        binary = code.binary()
        arch = architecture(binary.machine) if binary else None
        calls = arch.system_calls if arch else ()
        self.reader: CodeReader = readers.of(binary if arch else None)
        self.values, self.masks = as_numbers(calls)

    def before(self, offset: U64) -> I32:
        if not offset or self.reader.byte(offset - 1) == UNREADABLE:
            return UNKNOWN_CODE
        is_call: cython.bint = self.reader.ends_with(offset - 1, self.values, self.masks)
        return SYSTEM_CALL if is_call else OTHER_CODE
