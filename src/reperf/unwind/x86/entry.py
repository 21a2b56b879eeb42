"""Follows x86 code from a function's entry, to learn what frame it has built by some address.

That serves where no return can be reached, and where a rule leaves the frame pointer out.
"""

from __future__ import annotations

import cython

from reperf.unwind.arch import Architecture, FrameShape

if not cython.compiled:
    from reperf.base.borrowed import borrowed, size_of_list
    from reperf.base.interner import Interner
    from reperf.base.types import I32, U64
    from reperf.unwind.code_reader import CodeReader
    from reperf.unwind.x86.instructions import LEA, Decoder
    from reperf.unwind.x86.path import BP, SP, Path

PROLOGUE_STEPS = 64
FUNCTION_STEPS = 16000
# In place of a frame's size.
HAS_RECORD = -2  # then the size does not matter
UNKNOWN_SIZE = -3
LARGEST_SIZE = 1 << 30


class EntrySearch:
    """A function lies from `start` to `end`, and `offset` is any byte of an instruction in it."""

    def __init__(self, reader: CodeReader, arch: Architecture) -> None:
        self.arch = arch
        self.word_size = arch.word_size
        self.instruction = Decoder(reader, arch.word_size)
        self.branches: list[Path] = []  # the first `branch_count` are yet to be followed
        self.branch_count = 0
        self.joins = Interner()
        self.steps = 0
        self.path = Path(arch.word_size)
        self.found = Path(arch.word_size)
        self.has_found = False
        self.highest_table = 0  # the stack pointer's greatest offset at a jump through a table

    def keeps_pointer(self, offset: U64, start: U64, end: U64) -> cython.bint:
        """Whether the frame pointer points at this function's frame record."""
        if not self.sets_up_frame(offset, start):
            return False
        # Some code lies past the prologue and yet runs before it, or without it.
        return not self.reach(offset, start, end) or self.found.has_frame_record()

    def is_landing(self, offset: U64, start: U64, end: U64) -> cython.bint:
        """Whether a handler starts at `offset`, and is about to restore the frame pointer.

        OCaml's does so first. Until then the register points into frames that have been dropped.
        """
        if not self.instruction.decode(offset) or self.instruction.opcode != LEA:
            return False
        if self.instruction.reg != BP or self.instruction.base != SP:
            return False
        return self.sets_up_frame(offset, start) and not self.reach(offset, start, end)

    def sets_up_frame(self, offset: U64, start: U64) -> cython.bint:
        """Whether a frame record is the first thing to be pushed, by the code before `offset`.

        A stack check, a probe, an early return or room for a patch may come before it.
        """
        self.path.begin(start, 0)
        for _ in range(PROLOGUE_STEPS):
            if not self.step_straight(offset):
                break
            if self.path.has_frame_record():
                return True
            if self.path.sp_offset != (-self.word_size if self.path.has_saved else 0):
                break
        return False

    def omits_pointer(self, start: U64, end: U64) -> bool:
        """Whether the function builds no frame, or one with no record that is not realigned."""
        has_frame = False
        self.path.begin(start, 0)
        for _ in range(PROLOGUE_STEPS):
            if not self.step_straight(end):
                break
            if self.path.has_frame_record() or self.path.sp_base != SP:
                return False
            has_frame = has_frame or self.path.sp_offset < 0
        return has_frame or self.path.position == end

    def step_straight(self, end: U64) -> cython.bint:
        """Takes `path` past one instruction and follows no branch. False if that passes `end`."""
        if not self.instruction.decode(self.path.position) or self.instruction.end > end:
            return False
        self.path.position = self.instruction.end
        if not self.instruction.is_branch():
            self.path.apply(self.instruction)
        return True

    def shape_at(self, offset: U64, start: U64, end: U64) -> FrameShape | None:
        if not self.reach(offset, start, end):
            return None
        path: Path = self.found
        if path.has_frame_record():
            return self.arch.guessed_shape
        if path.sp_base != SP or path.sp_offset > 0:
            return None
        # A call with more on the stack may never return. What follows it is then a table's target.
        if path.lowest_call < self.highest_table:
            return None
        entry, pointer = self.arch.entry_shape, self.arch.frame_pointer
        saved, lost = dict(entry.saved), self.arch.callee_saved
        if not path.has_saved:
            if path.bp_base != BP or path.bp_offset or path.bp_is_loaded:
                lost += (pointer,)
        elif path.slot_base != SP:
            lost += (pointer,)
        elif path.slot_offset >= path.sp_offset:  # else it has been restored
            saved[pointer] = path.slot_offset - self.word_size
        return entry._replace(cfa_offset=self.word_size - path.sp_offset, saved=saved, lost=lost)

    def reach(self, offset: U64, start: U64, end: U64) -> cython.bint:
        """Sets `found`, if the paths that it finds to `offset` build the same frame.

        They differ after a loop that pushes, and after a call that does not return. It finds none
        through a jump table, or into an exception's handler.
        """
        self.joins.clear()
        self.branch_count = 0
        self.has_found = False
        self.highest_table = -LARGEST_SIZE
        self.steps = FUNCTION_STEPS
        self.path.begin(start, 0)
        while self.follow(offset, start, end):
            if not self.branch_count:
                return self.has_found
            self.branch_count -= 1
            self.resume(cython.cast(Path, borrowed(self.branches, self.branch_count)))
        return False

    def follow(self, offset: U64, start: U64, end: U64) -> cython.bint:
        """To the end of `path`. False if the search has failed."""
        while start <= self.path.position < end and self.instruction.decode(self.path.position):
            self.steps -= 1
            if self.steps < 0:
                return False
            if self.path.position <= offset < self.instruction.end and not self.arrive():
                return False
            self.path.position = self.instruction.end
            if not self.instruction.is_branch():
                self.path.apply(self.instruction)
            elif self.instruction.is_call():
                self.path.lowest_call = min(self.path.lowest_call, self.path.sp_offset)
            else:
                if self.instruction.has_target():
                    self.add_branch(self.instruction.target())
                elif not self.instruction.is_return() and self.may_use_table():
                    self.highest_table = max(self.highest_table, self.path.sp_offset)
                # What follows may be a target too, so it is a branch like any other.
                if self.instruction.is_conditional_jump():
                    self.add_branch(self.instruction.end)
                break
        return True

    def may_use_table(self) -> cython.bint:
        """For an indirect jump. One that follows an epilogue is a tail call."""
        had_frame: cython.bint = self.path.pushed != 0 or self.path.lowest_call < 0
        return self.path.sp_base == SP and (self.path.sp_offset < 0 or not had_frame)

    def arrive(self) -> cython.bint:
        """False if an earlier path came with another frame."""
        if not self.has_found:
            self.has_found = True
            self.found.branch_from(self.path, self.path.position)
        return self.frame_size(self.path) == self.frame_size(self.found)

    def frame_size(self, path: Path) -> I32:
        if path.has_frame_record():
            return HAS_RECORD
        is_known: cython.bint = path.sp_base == SP and -LARGEST_SIZE < path.sp_offset <= 0
        return cython.cast(I32, -path.sp_offset) if is_known else UNKNOWN_SIZE

    def add_branch(self, target: U64) -> I32:
        size: I32 = self.frame_size(self.path)
        if self.joins.find(size, target) >= 0:
            return 0
        self.joins.intern(size, target)
        if self.branch_count == size_of_list(self.branches):
            with cython.gil:
                self.branches.append(Path(self.word_size))
        cython.cast(Path, borrowed(self.branches, self.branch_count)).branch_from(self.path, target)
        self.branch_count += 1
        return 0

    def resume(self, branch: Path) -> I32:
        return self.path.branch_from(branch, branch.position)
