"""Follows x86 code to a return, to learn where the return address lies now.

Each path through a function leaves the stack alike, so the first one that returns will do.
"""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.dwarf.cfi.constants import X86_64_REGISTERS
from reperf.unwind.arch import Architecture, FrameShape

if not cython.compiled:
    from reperf.base.borrowed import borrowed, size_of_list
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64
    from reperf.unwind.code_reader import CodeReader
    from reperf.unwind.x86.instructions import Decoder
    from reperf.unwind.x86.path import LOADED, LOST, SP, Path

CHECK_STEPS = 400  # how many instructions to follow, where there is a rule to fall back on
_SCRATCH = 0b1111_1100_0111  # x86-64's registers that a callee need not save


class ReturnSearch:
    """A call is not followed if `ends_function` holds for the offset that it would return to.

    With `passes_tables`, a jump through a table is taken to lead to the code after it.
    """

    def __init__(
        self,
        reader: CodeReader,
        arch: Architecture,
        ends_function: Callable[[int], bool] | None = None,
        passes_tables: bool = False,
    ) -> None:
        self.arch = arch
        self.ends_function = ends_function
        self.word_size = arch.word_size
        # DWARF gives these registers x86's numbers.
        self.callee_saved = sum(1 << each for each in arch.callee_saved)
        self.scratch = _SCRATCH if arch.word_size == 8 else 0
        self.passes_tables = passes_tables
        self.least_frame = 0
        self.instruction = Decoder(reader, arch.word_size)
        self.paths: list[Path] = []  # they are used again, since making one takes the GIL
        self.path_count = 0
        self.joins = Interner()
        self.branches = IntList()  # the paths to follow next, the last one first
        self.after_calls = IntList()  # and those to follow when there are none, in order
        self.steps = 0
        self.found = Path(arch.word_size)

    def shape_at(
        self,
        offset: U64,
        exact: cython.bint,
        start: U64,
        end: U64,
        past_calls: bool,
        steps: I64,
        frameless: bool = False,
    ) -> FrameShape | None:
        """The frame at a file offset, by code between `start` and `end`."""
        self.begin(offset if exact else offset + 1, 0 if frameless else self.word_size)
        return self.found_shape() if self.search(start, end, past_calls, steps) else None

    def found_shape(self) -> FrameShape:
        path: Path = self.found
        entry = self.arch.entry_shape
        saved = {**self.popped_slots(), **entry.saved}
        # The function is yet to restore these, so the caller must not take them as they are.
        changed = [each for each in self.arch.callee_saved if not (path.intact >> each) & 1]
        if path.bp_is_loaded and path.bp_base == path.sp_base:
            saved[self.arch.frame_pointer] = path.bp_offset - self.cfa_offset()
        base, slot = path.sp_base, None
        if base == LOADED:
            base, slot = path.source_base, path.source_offset
        lost = tuple([each for each in changed if each not in saved])
        register = X86_64_REGISTERS[base] if self.word_size == 8 else base
        return FrameShape(register, self.cfa_offset(), entry.return_column, saved, lost, slot)

    def popped_slots(self) -> dict[int, int]:
        """Where the registers lie that are popped just before the return, if they lie there yet."""
        path: Path = self.found
        pops: int = path.pops if path.popped_to == path.sp_offset else 0
        slots: dict[int, int] = {}
        for index, byte in enumerate(pops.to_bytes(8, "little")):
            if byte - 1 in self.arch.callee_saved and not (path.pushed >> (byte - 1)) & 1:
                slots.setdefault(byte - 1, -self.word_size * (index + 2))
        return slots

    def returns_to(self, offset: U64, exact: bool, start: U64, end: U64, steps: I64) -> int | None:
        """The CFA's offset from the stack pointer, even in code that calls without a frame."""
        self.begin(offset if exact else offset + 1, 0)
        is_found = self.search(start, end, True, steps) and self.uses_stack_pointer()
        return self.cfa_offset() if is_found else None

    def find_return(
        self, position: U64, start: U64, end: U64, past_calls: cython.bint, steps: I64
    ) -> cython.bint:
        """A function that calls has a frame. Without one, the call ran on into other code."""
        self.begin(position, self.word_size)
        return self.search(start, end, past_calls, steps)

    def begin(self, position: U64, least_frame: I64) -> I32:
        """A path must take at least `least_frame` bytes off the stack after its calls."""
        self.least_frame = least_frame
        self.path_count = self.branches.count = self.after_calls.count = 0
        self.joins.clear()
        return self.found.begin(position, self.callee_saved | self.scratch)

    def search(self, start: U64, end: U64, past_calls: cython.bint, steps: I64) -> cython.bint:
        """Paths with the fewest calls are tried first, since a call may never return."""
        self.steps = steps
        self.add_branch(self.found, self.found.position)
        resumed: I64 = 0
        while self.steps > 0 and (self.branches.count or resumed < self.after_calls.count):
            if self.branches.count:
                self.branches.count -= 1
                number: I32 = self.branches.items[self.branches.count]
            else:
                number = self.after_calls.items[resumed]
                resumed += 1
                if self.never_returns(cython.cast(Path, borrowed(self.paths, number))):
                    continue
            if self.follow(
                cython.cast(Path, borrowed(self.paths, number)), number, start, end, past_calls
            ):
                return True
        return False

    def never_returns(self, path: Path) -> cython.bint:
        """For a path that has just passed a call."""
        if self.ends_function is None:
            return False
        with cython.gil:
            return self.ends_function(path.position)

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
            if not self.instruction.is_branch():
                if self.take_instruction(path):
                    return self.take_return(path)
            elif self.instruction.is_return():
                return self.take_return(path)
            elif self.instruction.is_call():
                if past_calls:
                    path.call()
                    self.after_calls.append(number)
                break
            else:
                if self.instruction.has_target():
                    target: U64 = self.instruction.target()
                    if self.joins.find(0, target) < 0:
                        self.joins.intern(0, target)
                        self.add_branch(path, target)
                elif self.is_tail_call(path):
                    return self.take_return(path)
                elif self.passes_tables:
                    continue
                if not self.instruction.is_conditional_jump():
                    break
        return False

    def take_instruction(self, path: Path) -> cython.bint:
        """Follows one that is no branch. True if the path is then as it would be at its return."""
        path.apply(self.instruction)
        return False

    def is_tail_call(self, path: Path) -> cython.bint:
        """For an indirect jump: whether it is known to leave the function."""
        return (
            self.passes_tables
            and path.sp_base != LOST
            and (path.sp_base != SP or path.sp_offset > 0)
        )

    def take_return(self, path: Path) -> cython.bint:
        self.found.branch_from(path, path.position)
        return self.is_sound_return(path)

    def is_sound_return(self, path: Path) -> cython.bint:
        if path.sp_base in (LOST, LOADED):
            return path.sp_base == LOADED and path.sp_offset >= 0
        if (self.scratch >> path.sp_base) & 1 and path.sp_base != path.spilled_base:
            return path.sp_offset == 0  # a switch of fibers goes on to pop the other's registers
        if path.has_called and path.sp_base == SP:
            return path.sp_offset >= max(path.highest_call + self.least_frame, 0)
        return path.sp_offset >= (self.least_frame if path.has_called else 0)

    def add_branch(self, path: Path, target: U64) -> I32:
        if self.path_count == size_of_list(self.paths):
            with cython.gil:
                self.paths.append(Path(self.word_size))
        cython.cast(Path, borrowed(self.paths, self.path_count)).branch_from(path, target)
        self.branches.append(self.path_count)
        self.path_count += 1
        return 0
