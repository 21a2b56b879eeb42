"""Chooses what to believe of x86 code that has no rule."""

from functools import cached_property

from reperf.objects.code import CodeObject, Symbol
from reperf.unwind.arch import I386, Architecture, FrameShape
from reperf.unwind.code_reader import CodeReader
from reperf.unwind.x86.code import ReturnSearch
from reperf.unwind.x86.entry import EntrySearch

SEARCH_STEPS = 16000  # how many instructions to follow
_EVERYWHERE = 0, 2**64 - 1


class Guesses:
    """`offset` is a sampled or interrupted address if `exact`, else a return address less one."""

    def __init__(self, code: CodeObject, arch: Architecture, reader: CodeReader) -> None:
        self._code = code
        self._arch = arch
        self._reader = reader

    @cached_property
    def _returns(self) -> ReturnSearch:
        return ReturnSearch(self._reader, self._arch)

    @cached_property
    def _entries(self) -> EntrySearch:
        return EntrySearch(self._reader, self._arch, self._returns)

    def in_binary(self, offset: int, exact: bool) -> FrameShape | None:
        """None if even the frame pointer is not to be followed."""
        # i386 code leaves the arguments of a call that never returns on the stack. That misleads
        # the search for a return, which runs on into the next block.
        is_i386 = self._arch is I386
        if is_i386 and (shape := self._from_entry(offset, exact)):
            return shape
        shape = self._returns.shape_at(offset, exact, *_EVERYWHERE, True, SEARCH_STEPS)
        # Past the end of a function that never returns lies the start of another, with no frame.
        if shape and (exact or shape[:2] != self._arch.entry_shape[:2]):
            return shape
        if not is_i386:
            return self._from_entry(offset, exact) or self._arch.guessed_shape
        # An epilogue that uses the frame pointer would have given a shape. So this code keeps none,
        # or has realigned its stack, as `main` does.
        return None if self._returns.has_met_return() else self._arch.guessed_shape

    def in_jitdump(self, offset: int, exact: bool) -> FrameShape | None:
        """None where the frame pointer is the best guess.

        A JIT may have a stub build or drop its frames, so neither end of a function is enough.
        """
        function = self._code.function_at(offset)
        if function is None or self._entries.sets_up_frame(offset, function.offset):
            return None
        return self._from_both_ends(offset, exact, function)

    def _from_entry(self, offset: int, exact: bool) -> FrameShape | None:
        function = self._code.symbol_at(offset)
        if function is None:
            return None
        # A name with a dot may be no entry, as with GCC's cold parts and NASM's local labels.
        if "." in function.name:
            return self._from_both_ends(offset, exact, function)
        return self._entries.shape_at(offset, *_bounds(function))

    def _from_both_ends(self, offset: int, exact: bool, function: Symbol) -> FrameShape | None:
        """The frame that the function has built, if it is also the one that it will take down."""
        bounds = _bounds(function)
        shape = self._entries.shape_at(offset, *bounds)
        if shape is None or shape.cfa_register != self._arch.stack_pointer:
            return None
        cfa_offset = self._returns.returns_to(offset, exact, *bounds, SEARCH_STEPS)
        return shape if cfa_offset == shape.cfa_offset else None


def _bounds(function: Symbol) -> tuple[int, int]:
    return function.offset, min(function.offset + function.size, _EVERYWHERE[1])
