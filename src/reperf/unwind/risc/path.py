"""Registers and memory along one path through the code, in terms of those at its start."""

from collections.abc import Iterable

from reperf.unwind.arch import Architecture, FrameShape
from reperf.unwind.risc.effects import ADD, LOAD, PC, SET, STORE, UNKNOWN, ZERO, Operation

# A register's first value plus an offset, and whether it is the word at that address instead.
Value = tuple[int, int, bool]
AFTER_CALL: Value = (UNKNOWN, 0, True)  # what a call leaves in the link register
_LARGEST_SIZE = 1 << 32  # a register that is doubled again and again would outgrow any rule


class Path:
    def __init__(self, arch: Architecture, position: int) -> None:
        self.arch = arch
        self.link = arch.entry_shape.return_column
        self.position = position
        self.values: dict[int, Value | None] = {UNKNOWN: None}
        self.memory: dict[Value, Value | None] = {}
        self.at_branch: FrameShape | None = None  # the frame, if the last one was a tail call

    def copy(self) -> "Path":
        other = Path(self.arch, self.position)
        other.values, other.memory = self.values.copy(), self.memory.copy()
        other.at_branch = self.at_branch
        return other

    def value(self, register: int) -> Value | None:
        return self.values.get(register, (register, 0, False))

    def offset(self, register: int, base: int) -> int | None:
        """How far a register's value lies above the first value of `base`, if that is known."""
        value = self.value(register)
        return value[1] if value and value[0] == base and not value[2] else None

    def run(self, operations: Iterable[Operation]) -> None:
        for kind, register, base, operand in operations:
            value = self.value(base)
            if kind >= ADD:
                if self.offset(operand, ZERO) is None and kind == ADD:
                    value, operand = self.value(operand), base
                size = self.offset(operand, ZERO)
                if size is None or abs(size) > _LARGEST_SIZE:
                    value, size = None, 0
                operand = size if kind == ADD else -size
            if value and (operand or kind != SET):
                is_memory = kind in (LOAD, STORE)
                is_lost = value[2] or (is_memory and value[0] == ZERO)
                value = None if is_lost else (value[0], value[1] + operand, is_memory)
            if kind == STORE:
                if value:
                    self.memory[value] = self.value(register)
            elif register not in (ZERO, UNKNOWN):
                is_stored = kind == LOAD and value is not None and value in self.memory
                self.values[register] = self.memory[value] if value and is_stored else value

    def slot_of(self, register: int) -> int | None:
        """Where a register's first value has been stored, from the first stack pointer."""
        for (base, offset, _), value in self.memory.items():
            if value == (register, 0, False) and base == self.arch.stack_pointer:
                return offset
        return None

    def shape_at_start(self, register: int) -> FrameShape | None:
        """The frame, if the function now leaves with its return address in `register`."""
        cfa, address = self.value(self.arch.stack_pointer), self.value(register)
        if not cfa or not address or cfa[2] or cfa[0] < 0 or address[0] < 0:
            return None
        base, size, _ = cfa
        lowest = 0 if base == self.arch.stack_pointer else -(1 << 31)
        saved = {}
        for each in self.arch.preserved:
            value = self.value(each)
            if value and value[2] and value[0] == base and lowest <= value[1] < size:
                saved[each] = value[1] - size
        if size < lowest:
            return None
        if not address[2]:
            return None if address[1] else FrameShape(base, size, address[0], saved)
        # A prologue may store by the stack pointer what the epilogue loads by the frame pointer.
        if lowest and self.slot_of(self.link) is not None:
            return FrameShape(base, size, self.link, saved)
        # Assembly may keep a return address in its caller's frame.
        is_in_reach = address[1] < size or (register == PC and not size)
        if address[0] != base or address[1] < lowest or not is_in_reach:
            return None
        return FrameShape(base, size, self.link, saved | {self.link: address[1] - size})

    def shape_at_end(self) -> FrameShape | None:
        """The frame that has been built, if the path starts at the function's entry."""
        arch = self.arch
        top = self.offset(arch.stack_pointer, arch.stack_pointer)
        saved = {}
        for each in (*arch.preserved, self.link):
            slot = self.slot_of(each)
            if slot is not None and (top is None or slot >= top):  # else it has been popped
                saved[each] = slot
            elif each in (self.link, arch.frame_pointer) and self.offset(each, each) != 0:
                return None
        for base in (arch.stack_pointer, arch.frame_pointer, *arch.preserved):
            if (offset := self.offset(base, arch.stack_pointer)) is not None:
                return FrameShape(base, -offset, self.link, saved)
        return None
