"""A stack is one integer: a node in a trie of frames.

A view keeps its own stacks in such a trie too. Its "frames" are then functions or source lines.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import IntList, filled_ints
    from reperf.base.prefetch import prefetch_int
    from reperf.base.types import ALL_BITS, I32, I64, U64


class StackTable:
    """A caller is numbered before its callees. Stack 0 is empty.

    Most stacks directly follow their caller, and are found there without a cache miss. A hash
    table has the others.
    """

    def __init__(self) -> None:
        self.count = 1
        self.links = IntList([0, -1])  # the caller and the frame of each stack
        self.slots = filled_ints(64, 0)
        self.hashed = 0

    def __len__(self) -> int:
        return self.count

    def __reduce__(self) -> tuple[type[StackTable], tuple[()], tuple[IntList, IntList]]:
        return StackTable, (), self.columns()

    def __setstate__(self, columns: tuple[IntList, IntList]) -> None:
        callers: IntList = columns[0]
        frames: IntList = columns[1]
        stack: I64
        for stack in range(1, frames.count):
            self.push(callers.items[stack], frames.items[stack])

    def caller(self, stack: I64) -> I32:
        return self.links.items[2 * stack]

    def frame(self, stack: I64) -> I32:
        """The innermost one."""
        return self.links.items[2 * stack + 1]

    def columns(self) -> tuple[IntList, IntList]:
        """The caller and the frame of every stack."""
        links = self.links.to_array()
        return IntList(links[::2]), IntList(links[1::2])

    def find(self, caller: I32, frame: I32) -> I32:
        """The stack in which `caller` calls `frame`, or 0."""
        if caller + 1 == self.count:
            return 0
        if self.is_call(caller + 1, caller, frame):
            return caller + 1
        return self.slots.items[self.slot_of(caller, frame)]

    def find_all(self, callers: IntList, frames: IntList, count: I64) -> I32:
        """Replaces each of that many callers with what `find` gives. Their misses overlap."""
        index: I64
        for index in range(count):
            self.prefetch(callers.items[index], frames.items[index])
        for index in range(count):
            slot: I64 = self.home_of(callers.items[index], frames.items[index])
            prefetch_int(self.links, 2 * self.slots.items[slot])
        for index in range(count):
            callers.items[index] = self.find(callers.items[index], frames.items[index])
        return 0

    def push(self, caller: I32, frame: I32) -> I32:
        """The stack in which `caller` calls `frame`. It is added if it is new."""
        stack: I32 = self.find(caller, frame)
        if stack:
            return stack
        stack = self.count
        if 2 * self.count + 2 > len(self.links.items):
            self.links.reserve(2 * self.count + 2)
        self.links.items[2 * self.count] = caller
        self.links.items[2 * self.count + 1] = frame
        self.count += 1
        self.links.count = 2 * self.count
        if stack != caller + 1:
            self.slots.items[self.slot_of(caller, frame)] = stack
            self.hashed += 1
            if 3 * self.hashed > self.slots.count:
                self.rehash()
        return stack

    def push_all(self, stack: I32, frames: IntList, outermost: I64, innermost: I64) -> I32:
        entry: I64
        for entry in range(outermost, innermost - 1, -1):
            stack = self.push(stack, frames.items[entry])
        return stack

    def prefetch(self, caller: I32, frame: I32) -> I32:
        """Starts what `push` will read on its way into the CPU's cache."""
        prefetch_int(self.links, 2 * caller + 2)
        prefetch_int(self.slots, self.home_of(caller, frame))
        return 0

    def is_call(self, stack: I64, caller: I32, frame: I32) -> cython.bint:
        return self.frame(stack) == frame and self.caller(stack) == caller

    def home_of(self, caller: I32, frame: I32) -> I64:
        mixed: U64 = ((cython.cast(U64, caller) << 24) + frame) * GOLDEN_RATIO & ALL_BITS
        return (mixed >> 32) & (self.slots.count - 1)

    def slot_of(self, caller: I32, frame: I32) -> I64:
        slot: I64 = self.home_of(caller, frame)
        while self.slots.items[slot] and not self.is_call(self.slots.items[slot], caller, frame):
            slot = (slot + 1) & (self.slots.count - 1)
        return slot

    def rehash(self) -> I32:
        size: I64 = (4 if self.slots.count < 1 << 20 else 2) * self.slots.count
        self.slots.count = 0
        self.slots.resize(size, 0)
        stack: I64
        for stack in range(1, self.count):
            if self.caller(stack) != stack - 1:
                slot: I64 = self.home_of(self.caller(stack), self.frame(stack))
                while self.slots.items[slot]:
                    slot = (slot + 1) & (size - 1)
                self.slots.items[slot] = stack
        return 0

    def list_frames(self, stack: I32, frames: IntList) -> I32:
        """Appends the stack's frames, leaf first."""
        while stack:
            frames.append(self.frame(stack))
            stack = self.caller(stack)
        return 0

    def frames_of(self, stack: I32) -> list[int]:
        frames: IntList = IntList()
        self.list_frames(stack, frames)
        return list(frames)
