"""Follows x86 code to a return, to learn where the return address lies now.

Each path through a function leaves the stack alike, so the first one that returns will do.
"""

from __future__ import annotations

import cython

from reperf.unwind.arch import Architecture, FrameShape

if not cython.compiled:
    from reperf.base.borrowed import borrowed, size_of_list
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.unwind.code_reader import CodeReader
    from reperf.unwind.x86.instructions import TWO_BYTE, Decoder

SP, BP = 4, 5  # x86's numbers, which are not DWARF's
LOST = -1  # in place of a register, for a value that we do not know

# Opcodes. Those of a push, a pop and a conditional jump each begin a range.
COMPARE = 0x38  # those below it are arithmetic
PUSH, POP, PUSH_WORD, PUSH_BYTE, PUSHF, POPF = 0x50, 0x58, 0x68, 0x6A, 0x9C, 0x9D
WITH_WORD, WITH_BYTE, XCHG, STORE, LOAD, LEA, POP_TO = 0x81, 0x83, 0x87, 0x89, 0x8B, 0x8D, 0x8F
RET_AND_POP, RET, LEAVE, CALL, JMP, JMP_SHORT = 0xC2, 0xC3, 0xC9, 0xE8, 0xE9, 0xEB
JCC_SHORT, JCC, LOOP, INDIRECT = 0x70, TWO_BYTE + 0x80, 0xE0, 0xFF
# What the `reg` field selects for WITH_WORD and WITH_BYTE, and for INDIRECT.
ADD, SUB, CMP = 0, 5, 7
CALL_INDIRECT, PUSH_INDIRECT = 2, 6


class Path:
    """What the code so far has done to the stack and frame pointers.

    A value is a base and an offset. The base is a register as the path found it, or LOST.
    """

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
        return 0

    def branch_from(self, other: Path, position: U64) -> I32:
        self.position = position
        self.intact = other.intact
        self.has_called = other.has_called
        self.sp_base, self.sp_offset = other.sp_base, other.sp_offset
        self.has_saved, self.saved_is_loaded = other.has_saved, other.saved_is_loaded
        self.slot_base, self.slot_offset = other.slot_base, other.slot_offset
        self.saved_base, self.saved_offset = other.saved_base, other.saved_offset
        return self.set_bp(other.bp_base, other.bp_offset, other.bp_is_loaded)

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
        elif source >= 0 and (self.intact >> source) & 1:
            base, offset = source, distance
        if target == SP:
            self.sp_base, self.sp_offset = base, offset
        elif target == BP:
            self.set_bp(base, offset, False)
        elif target >= 0:
            self.intact &= ~(1 << target)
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


class ReturnSearch:
    def __init__(self, reader: CodeReader, arch: Architecture) -> None:
        self.arch = arch
        self.word_size = arch.word_size
        # DWARF gives these registers x86's numbers.
        self.callee_saved = sum(1 << each for each in arch.callee_saved)
        self.least_frame = 0
        self.instruction = Decoder(reader, arch.word_size)
        self.paths: list[Path] = []  # they are used again, since making one takes the GIL
        self.path_count = 0
        self.joins = Interner()
        self.branches = IntList()  # the paths to follow next, the last one first
        self.after_calls = IntList()  # and those to follow when there are none, in order
        self.steps = 0
        self.found = Path()

    def shape_at(
        self, position: U64, start: U64, end: U64, past_calls: cython.bint, steps: I64
    ) -> FrameShape | None:
        """The frame at a file offset, by code between `start` and `end`."""
        if not self.find_return(position, start, end, past_calls, steps):
            return None
        path: Path = self.found
        entry = self.arch.entry_shape
        saved = dict(entry.saved)
        # The function is yet to restore these, so the caller must not take them as they are.
        lost = [each for each in self.arch.callee_saved if not (path.intact >> each) & 1]
        if path.bp_is_loaded and path.bp_base == path.sp_base:
            saved[self.arch.frame_pointer] = path.bp_offset - self.cfa_offset()
        pointers = {SP: self.arch.stack_pointer, BP: self.arch.frame_pointer}
        base = pointers.get(path.sp_base, path.sp_base)
        return FrameShape(base, self.cfa_offset(), entry.return_column, saved, tuple(lost))

    def has_no_frame(self, position: U64, start: U64, end: U64, steps: I64) -> bool:
        """Whether a function leaves the stack pointer alone up to here, and then returns.

        No compiler makes such a function if it calls another, but assembly may.
        """
        path: Path = Path()
        path.begin(start, 0)
        while path.position < position and position - start <= cython.cast(U64, steps):
            if not self.instruction.decode(path.position):
                return False
            path.position = self.instruction.end
            if not self.is_call():
                self.apply(path)
            if path.sp_base != SP or path.sp_offset:
                return False
        if path.position != position or not self.search(position, start, end, True, steps, 0):
            return False
        return self.uses_stack_pointer() and self.cfa_offset() == self.word_size

    def find_return(
        self, position: U64, start: U64, end: U64, past_calls: cython.bint, steps: I64
    ) -> cython.bint:
        """A function that calls has a frame. Without one, the call ran on into other code."""
        return self.search(position, start, end, past_calls, steps, self.word_size)

    def search(
        self, position: U64, start: U64, end: U64, past_calls: cython.bint, steps: I64, least: I64
    ) -> cython.bint:
        """Paths with the fewest calls are tried first, since a call may never return.

        One that has a call must take at least `least` bytes off the stack.
        """
        self.least_frame = least
        self.path_count = self.branches.count = self.after_calls.count = 0
        self.joins.clear()
        self.steps = steps
        self.found.begin(position, self.callee_saved)
        self.add_branch(self.found, position)
        resumed: I64 = 0
        while self.steps > 0 and (self.branches.count or resumed < self.after_calls.count):
            if self.branches.count:
                self.branches.count -= 1
                number: I32 = self.branches.items[self.branches.count]
            else:
                number = self.after_calls.items[resumed]
                resumed += 1
            if self.follow(
                cython.cast(Path, borrowed(self.paths, number)), number, start, end, past_calls
            ):
                return True
        return False

    def uses_stack_pointer(self) -> cython.bint:
        """Whether the CFA that was found follows from that, and not from another register."""
        return self.found.sp_base == SP

    def cfa_offset(self) -> I64:
        return self.found.sp_offset + self.word_size

    def follow(
        self, path: Path, number: I32, start: U64, end: U64, past_calls: cython.bint
    ) -> cython.bint:
        """Up to a jump or a call. True if it returns first."""
        while self.steps > 0 and start <= path.position < end:
            self.steps -= 1
            if not self.instruction.decode(path.position):
                break
            path.position = self.instruction.end
            opcode: I32 = self.instruction.opcode
            if opcode in (RET, RET_AND_POP):
                self.found.branch_from(path, path.position)
                least: I64 = self.least_frame if path.has_called else 0
                return path.sp_base != LOST and path.sp_offset >= least
            if opcode in (JMP, JMP_SHORT) or is_conditional_jump(opcode):
                target: U64 = (path.position + self.instruction.immediate) & ALL_BITS
                if self.joins.find(0, target) < 0:
                    self.joins.intern(0, target)
                    self.add_branch(path, target)
                if opcode in (JMP, JMP_SHORT):
                    break
            elif self.is_call():
                if past_calls:
                    path.has_called = True
                    self.after_calls.append(number)
                break
            elif opcode == INDIRECT and CALL_INDIRECT < self.instruction.reg < PUSH_INDIRECT:
                break  # a jump to we know not where
            else:
                self.apply(path)
        return False

    def add_branch(self, path: Path, target: U64) -> I32:
        if self.path_count == size_of_list(self.paths):
            with cython.gil:
                self.paths.append(Path())
        cython.cast(Path, borrowed(self.paths, self.path_count)).branch_from(path, target)
        self.branches.append(self.path_count)
        self.path_count += 1
        return 0

    def is_call(self) -> cython.bint:
        if self.instruction.opcode == CALL:
            return self.instruction.immediate != 0  # a call of the next instruction is a push
        return self.instruction.opcode == INDIRECT and self.instruction.reg == CALL_INDIRECT

    def apply(self, path: Path) -> I32:
        """Follows an instruction that is no branch."""
        opcode: I32 = self.instruction.opcode
        reg: I32 = self.instruction.reg
        rm: I32 = self.instruction.rm
        base: I32 = self.instruction.base
        if PUSH <= opcode < POP:
            path.sp_offset -= self.word_size
            if self.instruction.opcode_register() == BP:
                path.store_bp(0)
        elif POP <= opcode < POP + 8:
            self.pop(path, self.instruction.opcode_register())
        elif opcode in (PUSH_WORD, PUSH_BYTE, PUSHF, CALL) or (
            opcode == INDIRECT and reg == PUSH_INDIRECT
        ):
            path.sp_offset -= self.word_size
        elif opcode in (POP_TO, POPF):
            self.pop(path, rm)
        elif opcode == LEAVE:
            path.point(SP, BP, 0)
            self.pop(path, BP)
        elif opcode in (WITH_WORD, WITH_BYTE):
            if reg in (ADD, SUB):
                amount: I64 = self.instruction.immediate
                path.point(rm, rm, amount if reg == ADD else -amount)
            elif reg != CMP:
                path.point(rm, LOST, 0)
        elif opcode == LEA:
            path.point(reg, base, self.instruction.displacement)
        elif opcode == STORE and reg == BP and base == SP:
            path.store_bp(self.instruction.displacement)
        elif opcode == LOAD and reg == BP and base == SP:
            path.load_bp(self.instruction.displacement)
        elif opcode == STORE:
            path.point(rm, reg, 0)
        elif opcode == LOAD:
            path.point(reg, rm, 0)
        elif opcode == XCHG:
            path.point(reg, LOST, 0)
            path.point(rm, LOST, 0)
        elif opcode < COMPARE and opcode & 1:  # arithmetic on whole registers
            path.point(reg if opcode & 2 else rm, LOST, 0)
        return 0

    def pop(self, path: Path, register: I32) -> I32:
        if register == BP:
            path.load_bp(0)
        else:
            path.point(register, LOST, 0)
        path.sp_offset += self.word_size
        return 0


def is_conditional_jump(opcode: I32) -> cython.bint:
    return opcode & ~0xF in (JCC_SHORT, JCC) or opcode & ~3 == LOOP
