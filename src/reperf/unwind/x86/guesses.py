"""Chooses what to believe of x86 code that has no rule."""

import re
from functools import cache, cached_property

from reperf.objects.code import CodeObject, Symbol
from reperf.objects.symbols.clones import CLONE_SUFFIX
from reperf.unwind.arch import X86_64, Architecture, FrameShape
from reperf.unwind.code_reader import CodeReader
from reperf.unwind.x86.code import ReturnSearch
from reperf.unwind.x86.entry import EntrySearch
from reperf.unwind.x86.frameless import FramelessSearch
from reperf.unwind.x86.records import RecordSearch

SEARCH_STEPS = 16000  # how many instructions to follow
_EVERYWHERE = 0, 2**64 - 1


class Guesses:
    """`offset` is a sampled or interrupted address if `exact`, else a return address less one.

    A guess is the architecture's `guessed_shape` if it goes by the frame pointer, and None if even
    that is not to be followed.
    """

    def __init__(self, code: CodeObject, arch: Architecture, reader: CodeReader) -> None:
        self._code = code
        self._arch = arch
        self._reader = reader
        self._past_calls = arch is X86_64  # an i386 callee may pop an argument
        # A call that ends a function never returns: another one follows, or a part of one.
        self._ends_function = cache(code.ends_function)

    @cached_property
    def _returns(self) -> ReturnSearch:
        return ReturnSearch(self._reader, self._arch, self._ends_function)

    @cached_property
    def _records(self) -> RecordSearch:
        return RecordSearch(self._reader, self._arch)

    @cached_property
    def _entries(self) -> EntrySearch:
        return EntrySearch(self._reader, self._arch)

    @cached_property
    def _frameless(self) -> FramelessSearch:
        return FramelessSearch(self._reader, self._arch, SEARCH_STEPS)

    def in_binary(self, offset: int, exact: bool) -> FrameShape | None:
        if not self._past_calls:
            return self._to_return(offset, exact, False) or self.by_pointer(offset)
        if exact and (shape := self._to_return(offset, exact, False)):
            return shape
        shape, built = self._to_return(offset, exact, True), self._from_entry(offset, exact)
        # A call that never returns leaves its arguments on the stack, and the code that lies after
        # it takes too little off.
        if shape and built and self._is_fixed(shape) and self._is_fixed(built):
            return built if built.cfa_offset > shape.cfa_offset else shape
        return shape or built or self._frameless.shape_at(offset, exact) or self.by_pointer(offset)

    def in_jitdump(self, offset: int, exact: bool) -> FrameShape | None:
        """A stub may build or drop a JIT's frames, so neither end of a function is enough."""
        function = self._code.function_at(offset) if self._past_calls else None
        shape = None
        if function and not self._entries.sets_up_frame(offset, function.offset):
            shape = self._from_both_ends(offset, exact, function)
        elif function and exact:
            shape = self._records.shape_without_record(offset, *_bounds(function))
        return shape or self._arch.guessed_shape

    def by_pointer(self, offset: int) -> FrameShape | None:
        """In i386 code that keeps none, the frame pointer is mostly that of `main`.

        That function realigns its stack, so its record would put libc in place of all the callers.
        """
        function = None if self._arch is X86_64 else self._code.symbol_at(offset)
        if (
            function
            and self._entries.omits_pointer(*_bounds(function))
            and self._is_entry(function)
        ):
            return None
        return self._arch.guessed_shape

    def _to_return(self, offset: int, exact: bool, past_calls: bool) -> FrameShape | None:
        if not exact and self._ends_function(offset + 1):
            return None
        shape = self._returns.shape_at(offset, exact, *_EVERYWHERE, past_calls, SEARCH_STEPS)
        # Past the end of a function that never returns lies the start of another, with no frame.
        return shape if shape and (exact or not self._has_no_frame(shape)) else None

    def _is_fixed(self, shape: FrameShape) -> bool:
        """Whether the CFA lies at a fixed distance from the stack pointer."""
        return shape.cfa_register == self._arch.stack_pointer and shape.cfa_slot is None

    def _has_no_frame(self, shape: FrameShape) -> bool:
        return self._is_fixed(shape) and shape.cfa_offset == self._arch.entry_shape.cfa_offset

    def _is_entry(self, function: Symbol) -> bool:
        """A label is none, and a name with a dot may be a part, as GCC's `f.cold` is."""
        is_part = "." in re.sub(CLONE_SUFFIX, "", function.name)
        return not is_part and self._code.is_declared_function(function.offset)

    def _from_entry(self, offset: int, exact: bool) -> FrameShape | None:
        function = self._code.symbol_at(offset)
        if function is None:
            return None
        if not self._is_entry(function):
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
