"""What a run of x86 instructions does to the stack pointer, the frame pointer and the stack."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.unwind.x86.instructions import (
        ADD,
        AND,
        CALL,
        CMP,
        COMPARE,
        INDIRECT,
        LEA,
        LEAVE,
        LOAD,
        POP,
        POP_TO,
        POPF,
        PUSH,
        PUSH_BYTE,
        PUSH_INDIRECT,
        PUSH_WORD,
        PUSHF,
        STORE,
        SUB,
        WITH_BYTE,
        WITH_WORD,
        XCHG,
        Decoder,
    )

SP, BP = 4, 5  # x86's numbers, which are not DWARF's
LOST = -1  # in place of a register, for a value that we do not know
LOADED = 16  # and for the value that the path has loaded into the stack pointer
ARGUMENT_REACH = 64  # a switch of fibers has a smaller frame than this


class Path:
    """A value is a base and an offset. The base is LOST, LOADED or a register as it began."""

    def __init__(self, word_size: int) -> None:
        self.word_size = word_size

    def begin(self, position: U64, intact: I32) -> I32:
        """`intact` has a bit for each further register that can be a base."""
        self.position = position
        self.intact = intact
        self.has_called = False
        self.sp_base, self.sp_offset = SP, 0
        self.bp_base, self.bp_offset = BP, 0
        self.bp_is_loaded = False  # then its base and offset are where it was loaded from
        # Where the frame pointer was saved, and its value then.
        self.has_saved = self.saved_is_loaded = False
        self.slot_base = self.saved_base = LOST
        self.slot_offset = self.saved_offset = 0
        # Assembly that realigns its stack copies the old pointer to a register, and may spill that.
        self.is_realigned = self.has_spilled = False
        self.copy_register, self.copy_offset = LOST, 0
        self.spill_base = self.spilled_base = self.source_base = LOST
        self.spill_offset = self.spilled_offset = self.source_offset = 0
        self.pushed = 0  # a bit for each register
        # The last run of pops: a byte of register + 1 for each, and the offset that it led to.
        self.pops = self.popped_to = 0
        self.lowest_call = self.highest_call = 0  # the stack pointer's offsets at calls
        self.needs_pointer = False  # whether it has read through the frame pointer that it found
        return 0

    def branch_from(self, other: Path, position: U64) -> I32:
        self.position = position
        self.intact = other.intact
        self.has_called = other.has_called
        self.sp_base, self.sp_offset = other.sp_base, other.sp_offset
        self.has_saved, self.saved_is_loaded = other.has_saved, other.saved_is_loaded
        self.slot_base, self.slot_offset = other.slot_base, other.slot_offset
        self.saved_base, self.saved_offset = other.saved_base, other.saved_offset
        self.is_realigned, self.has_spilled = other.is_realigned, other.has_spilled
        self.copy_register, self.copy_offset = other.copy_register, other.copy_offset
        self.spill_base, self.spill_offset = other.spill_base, other.spill_offset
        self.spilled_base, self.spilled_offset = other.spilled_base, other.spilled_offset
        self.source_base, self.source_offset = other.source_base, other.source_offset
        self.pushed, self.pops, self.popped_to = other.pushed, other.pops, other.popped_to
        self.lowest_call, self.highest_call = other.lowest_call, other.highest_call
        self.needs_pointer = other.needs_pointer
        return self.set_bp(other.bp_base, other.bp_offset, other.bp_is_loaded)

    def apply(self, instruction: Decoder) -> I32:
        """Follows an instruction that is no branch."""
        opcode: I32 = instruction.opcode
        reg: I32 = instruction.reg
        rm: I32 = instruction.rm
        base: I32 = instruction.base
        if opcode == STORE and base == SP:
            self.spill(reg, instruction.displacement)
        if PUSH <= opcode < POP:
            self.sp_offset -= self.word_size
            self.pushed |= 1 << instruction.opcode_register()
            self.spill(instruction.opcode_register(), 0)
            if instruction.opcode_register() == BP:
                self.store_bp(0)
        elif POP <= opcode < POP + 8:
            self.pop(instruction.opcode_register())
        elif opcode in (PUSH_WORD, PUSH_BYTE, PUSHF, CALL) or (
            opcode == INDIRECT and reg == PUSH_INDIRECT
        ):
            self.sp_offset -= self.word_size
        elif opcode in (POP_TO, POPF):
            self.pop(rm)
        elif opcode == LEAVE:
            self.leave()
        elif opcode in (WITH_WORD, WITH_BYTE):
            if reg in (ADD, SUB):
                self.point(rm, rm, instruction.immediate if reg == ADD else -instruction.immediate)
            elif reg == AND and rm == SP:
                self.realign()
            elif reg != CMP:
                self.point(rm, LOST, 0)
        elif opcode == LEA:
            self.point(reg, base, instruction.displacement)
        elif opcode == STORE and reg == BP and base == SP:
            self.store_bp(instruction.displacement)
        elif opcode == LOAD and reg == BP and base == SP:
            self.load_bp(instruction.displacement)
        elif opcode == LOAD and reg == SP and base in (SP, BP):
            self.load_sp(base, instruction.displacement)
        elif opcode == STORE:
            self.point(rm, reg, 0)
        elif opcode == LOAD:
            self.point(reg, rm, 0)
        elif opcode == XCHG:
            self.point(reg, LOST, 0)
            self.point(rm, LOST, 0)
        elif opcode < COMPARE and opcode & 1:  # arithmetic on whole registers
            self.point(reg if opcode & 2 else rm, LOST, 0)
        return 0

    def call(self) -> I32:
        if not self.has_called or self.sp_offset > self.highest_call:
            self.highest_call = self.sp_offset
        self.has_called = True
        return 0

    def points_at_stack(self) -> cython.bint:
        """Whether the path has set the frame pointer from the stack pointer."""
        return self.bp_base == SP and not self.bp_is_loaded

    def leave(self) -> I32:
        self.point(SP, BP, 0)
        return self.pop(BP)

    def has_frame_record(self) -> cython.bint:
        """For a path from a function's entry: whether the frame pointer points at its record."""
        return (
            self.has_saved
            and not self.bp_is_loaded
            and self.slot_base == self.bp_base == SP
            and self.slot_offset == self.bp_offset == -self.word_size
        )

    def set_bp(self, base: I32, offset: I64, is_loaded: cython.bint) -> I32:
        self.bp_base, self.bp_offset, self.bp_is_loaded = base, offset, is_loaded
        return 0

    def point(self, target: I32, source: I32, distance: I64) -> I32:
        """Sets a register to another plus a distance."""
        base: I32 = LOST
        offset: I64 = 0
        if source == SP:
            base, offset = self.sp_base, self.sp_offset + distance
        elif source == BP and not self.bp_is_loaded:
            base, offset = self.bp_base, self.bp_offset + distance
        elif self.is_old_stack(source):
            base, offset = SP, self.copy_offset + distance
        elif source >= 0 and (self.intact >> source) & 1:
            base, offset = source, distance
        if target == SP:
            self.sp_base, self.sp_offset = base, offset
            self.pops = 0
        elif target == BP:
            self.set_bp(base, offset, False)
        elif target >= 0:
            self.intact &= ~(1 << target)
            if source == base == SP and not distance:
                self.copy_register, self.copy_offset = target, offset
            elif target == self.copy_register:
                self.copy_register = LOST
        return 0

    def pop(self, register: I32) -> I32:
        if register == SP:
            return self.load_sp(SP, 0)
        earlier: U64 = self.pops if self.popped_to == self.sp_offset else 0
        self.pops = ((earlier << 8) & ALL_BITS) | cython.cast(U64, register + 1)
        if register == BP:
            self.load_bp(0)
        else:
            self.point(register, LOST, 0)
        self.sp_offset += self.word_size
        self.popped_to = self.sp_offset
        return 0

    def realign(self) -> I32:
        self.is_realigned, self.has_spilled = True, False
        return self.point(SP, LOST, 0)

    def is_old_stack(self, register: I32) -> cython.bint:
        return self.is_realigned and register == self.copy_register != LOST

    def spill(self, register: I32, distance: I64) -> I32:
        """Notes where a register goes, and its value. The old stack pointer is the first to go."""
        if self.has_spilled and not self.is_old_stack(register):
            return 0
        self.has_spilled = True
        self.spill_base, self.spill_offset = self.sp_base, self.sp_offset + distance
        if self.is_old_stack(register):
            self.spilled_base, self.spilled_offset = SP, self.copy_offset
        else:
            self.spilled_base = register if (self.intact >> register) & 1 else LOST
            self.spilled_offset = 0
        return 0

    def load_sp(self, base: I32, distance: I64) -> I32:
        self.point(SP, base, distance)
        is_in_frame: cython.bint = self.sp_base == BP or (
            self.sp_base == SP and self.sp_offset >= 0
        )
        # On i386 the word may be an argument, and lead to another fiber's stack.
        if self.word_size == 4 and 0 < self.sp_offset <= ARGUMENT_REACH:
            is_in_frame = False
        if (
            self.has_spilled
            and self.sp_base == self.spill_base
            and self.sp_offset == self.spill_offset
        ):
            self.sp_base, self.sp_offset = self.spilled_base, self.spilled_offset
        elif is_in_frame and self.source_base == LOST:
            self.source_base, self.source_offset = self.sp_base, self.sp_offset
            self.sp_base, self.sp_offset = LOADED, 0
        else:
            self.point(SP, LOST, 0)
        return 0

    def store_bp(self, distance: I64) -> I32:
        """`distance` is from the stack pointer. Only the first store can be a prologue's."""
        if not self.has_saved:
            self.has_saved, self.saved_is_loaded = True, self.bp_is_loaded
            self.slot_base, self.slot_offset = self.sp_base, self.sp_offset + distance
            self.saved_base, self.saved_offset = self.bp_base, self.bp_offset
        return 0

    def load_bp(self, distance: I64) -> I32:
        offset: I64 = self.sp_offset + distance
        if self.has_saved and self.slot_base == self.sp_base and self.slot_offset == offset:
            return self.set_bp(self.saved_base, self.saved_offset, self.saved_is_loaded)
        return self.set_bp(self.sp_base, offset, True)
