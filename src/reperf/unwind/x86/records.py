"""Follows x86 code to tell whether the frame pointer leads to the function's own frame record.

It does not in a prologue, in an epilogue, or in a function that makes no record.
"""

from __future__ import annotations

import re

import cython

from reperf.unwind.arch import Architecture, FrameShape
from reperf.unwind.code_reader import as_numbers

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I64, U64
    from reperf.unwind.code_reader import CodeReader
    from reperf.unwind.x86.code import CHECK_STEPS, ReturnSearch
    from reperf.unwind.x86.path import BP, LOADED, LOST, Path

GENERATED_STEPS = 4000  # how many instructions to follow in a JIT's code
PROLOGUE_SIZE = 24  # from where a prologue saves the frame pointer to where it sets it
_SAVES_POINTER = re.compile(
    rb"""(?sx)
    (   \x55                                # push %rbp
        (\x41[\x54-\x57] | [\x50\x53])*     # push %r12 to %r15, %rax or %rbx
        (\x48\x83\xec. | \x48\x81\xec....)? # sub $N,%rsp
        (\xc5\xf8\x77)?                     # vzeroupper
    |   \x48\x89(\x6c\x24. | \xac\x24....)  # mov %rbp,N(%rsp)
    )\Z"""
)
# Other indirect jumps may go through a table, to the same function.
_ENDS_DISPATCH_STUB = re.compile(
    rb"""(?sx)
    (   \x48\x8b\x40\x10 \x5a \xff\xe0      # .NET: mov 16(%rax),%rax; pop %rdx; jmp *%rax
    |   [\x48-\x4b]\x8b(\x98.... | \x58. | \x1c. | \x5c..)  # HotSpot: load the method into %rbx
        \xff\x63.                           # jmp *N(%rbx)
    )\Z"""
)
_SETS_POINTER = bytes.fromhex("488bec4883c5")  # HotSpot's mov %rsp,%rbp; add $N,%rbp
_COPY_SIZE = 3  # of the first of those


class RecordSearch(ReturnSearch):
    """A path also ends where it makes the record, since that too shows the frame."""

    def __init__(self, reader: CodeReader, arch: Architecture) -> None:
        super().__init__(reader, arch)
        self.scratch = 0
        self.reader = reader
        self.call_values, self.call_masks = as_numbers(arch.calls)
        self.is_generated = False
        # Between these, the frame pointer may have been saved before the path began.
        self.prologue_start = self.prologue_end = 0

    def find_no_record(self, offset: U64, exact: cython.bint, start: U64, end: U64) -> cython.bint:
        """For a function that is meant to have one. It follows no call."""
        self.is_generated = False
        self.prologue_start, self.prologue_end = 0, ALL_BITS
        self.begin(offset if exact else offset + 1, 0)
        self.found.has_called = not exact
        return self.search(start, end, False, CHECK_STEPS) and self.uses_stack_pointer()

    def shape_without_record(self, offset: U64, start: U64, end: U64) -> FrameShape | None:
        """At a sampled address."""
        return self.found_shape() if self.find_no_record(offset, True, start, end) else None

    def generated_shape(self, address: U64, exact: bool, end: U64) -> FrameShape | None:
        """For x86-64 code of which nothing is known. It may keep other data in the frame pointer.

        So this also gives the frame of a function that has a record, if that is of a fixed size.
        """
        # Between HotSpot's two instructions, the register is neither the old one nor the new.
        if exact and self.reader.read(address - _COPY_SIZE, len(_SETS_POINTER)) == _SETS_POINTER:
            address -= _COPY_SIZE
        if not exact and not self.reader.ends_with(address, self.call_values, self.call_masks):
            return None  # other code has taken the place of the call
        self.is_generated = True
        self.prologue_start = self.prologue_end = address
        if exact and self.follows(_SAVES_POINTER, address):
            self.prologue_end += PROLOGUE_SIZE
        self.begin(address if exact else address + 1, self.word_size)
        self.found.has_called = not exact
        is_found = self.search(0, end, True, GENERATED_STEPS) and self.uses_stack_pointer()
        return self.found_shape() if is_found else None

    def follows(self, pattern: re.Pattern[bytes], address: U64) -> bool:
        size: I64 = min(address, PROLOGUE_SIZE)
        return pattern.search(self.reader.read(address - size, size)) is not None

    def take_instruction(self, path: Path) -> cython.bint:
        path.needs_pointer = path.needs_pointer or self.uses_pointer(path)
        was_on_stack: cython.bint = path.points_at_stack()
        path.apply(self.instruction)
        if self.instruction.is_padding() or self.shows_record(path):
            self.steps = 0  # no other path can show that there is none
            return False
        return path.points_at_stack() and not was_on_stack and self.take_record(path)

    def uses_pointer(self, path: Path) -> cython.bint:
        """Whether the next instruction shows that the frame pointer is the function's own.

        V8's tail calls load the caller's through it. HotSpot's interpreter reads through it in
        local subroutines, which are no frames of their own.
        """
        if self.instruction.base != BP or path.bp_base != BP or path.bp_is_loaded:
            return False
        return path.has_called or self.instruction.loads(BP)

    def shows_record(self, path: Path) -> cython.bint:
        """LLVM's code uses and restores the register like any other, so only its return tells."""
        if path.sp_base == BP:
            return True
        return not self.is_generated and (path.needs_pointer or path.bp_is_loaded)

    def take_record(self, path: Path) -> cython.bint:
        """Whether the path, which has just pointed the register at the stack, has made a record.

        If so, it is taken down again. HotSpot adds to the register first.
        """
        is_in_prologue: cython.bint = self.prologue_start < path.position <= self.prologue_end
        if self.instruction.decode(path.position) and self.instruction.adds_to(BP):
            path.position = self.instruction.end
            path.apply(self.instruction)
        if not (path.slot_offset == path.bp_offset if path.has_saved else is_in_prologue):
            return False  # it is the address of a local variable
        if path.has_called:  # the call never returns, and this is the next function
            path.sp_base = LOST
        else:
            path.leave()
        return True

    def is_tail_call(self, path: Path) -> cython.bint:
        if not self.is_generated or path.has_called:
            return False
        with cython.gil:
            return self.follows(_ENDS_DISPATCH_STUB, path.position)

    def is_sound_return(self, path: Path) -> cython.bint:
        """The caller must get its frame pointer back, and each call must have had a frame."""
        if path.points_at_stack() or (path.needs_pointer and not path.bp_is_loaded):
            self.steps = 0
            return False
        if path.has_called and path.sp_offset - path.highest_call < self.least_frame:
            return False
        return path.sp_base not in (LOST, LOADED) and path.sp_offset >= 0
