"""Chooses when to read the code, and in which direction."""

from collections.abc import Callable, Sequence

from reperf.dwarf.cfi.rules import RuleSet
from reperf.objects.code import CodeObject
from reperf.unwind.arch import Architecture, FrameShape
from reperf.unwind.risc.search import CodeSearch

_LAST_STEPS = 4
_NEAR_STEPS = 48
_PROLOGUE_SIZE = 96
_LARGEST_LEAF = 1 << 14  # a larger one is not scanned
_FIRST_STUB_SIZE = 20  # as far as it runs, on ARM and arm64


class Frames:
    """`offset` is a sampled or interrupted address if `exact`, else a return address less one."""

    def __init__(
        self,
        code: CodeObject,
        arch: Architecture,
        read: Callable[[int, int], bytes],
        stubs: Sequence[range],
    ) -> None:
        self.search = CodeSearch(arch, read, stubs)
        self._code = code
        self._arch = arch
        self._stubs = stubs
        self._leaves: dict[int, bool] = {}  # by the start of the FDE

    def guess(self, offset: int, exact: bool) -> FrameShape | None:
        """For code that has no rule."""
        position = offset if exact else offset + 1
        shape = self.search.ahead(position, True, not exact).shape
        symbol = None if shape else self._code.symbol_at(offset)
        # A label is no entry, nor is GCC's `f.cold`.
        if symbol and ".cold" not in symbol.name and self._code.is_declared_function(offset):
            shape = self.search.from_entry(symbol.offset, position)
        # A caller that borrows its frame could be found again and again.
        return None if shape and not exact and shape.is_borrowed else shape

    def epilogue(self, offset: int) -> FrameShape | None:
        if any(offset in stubs for stubs in self._stubs):
            return None
        return self.search.ahead(offset, False, steps=_LAST_STEPS).shape

    def in_first_stub(self, offset: int) -> FrameShape | None:
        for stubs in self._stubs:
            if offset in stubs[: _FIRST_STUB_SIZE + 1]:
                return self.search.from_entry(stubs.start, offset)
        return None

    def correction(
        self, offset: int, fde: range, rows: int, first: int, rule: int, rule_set: RuleSet
    ) -> FrameShape | None:
        """The frame at a sampled address, where its `rule` may be one for the function's calls.

        The FDE has so many `rows`, of which `first` is the first.
        """
        stack = self._arch.stack_pointer

        def is_empty(row: int) -> bool:
            return rule_set.column(row) == stack and not rule_set.operand(row)

        if rows == 1 and self._is_plain_leaf(fde):
            return None
        shape = self.search.ahead(offset, False, steps=_NEAR_STEPS).shape
        may_be_in_prologue = is_empty(rule) or offset - fde.start < _PROLOGUE_SIZE
        if not shape and may_be_in_prologue and is_empty(first):
            shape = self.search.from_entry(fde.start, offset, _NEAR_STEPS)
        if not shape or shape.return_column not in shape.saved:
            return shape
        # A rule that goes by the frame pointer holds until that is restored.
        cfa = rule_set.column(rule), rule_set.operand(rule)
        is_same = cfa == shape[:2] or cfa[0] in shape.saved
        return None if is_same and rule_set.register_rule(rule, shape.return_column) >= 0 else shape

    def _is_plain_leaf(self, fde: range) -> bool:
        if fde.start not in self._leaves:
            is_small = fde.stop - fde.start <= _LARGEST_LEAF
            self._leaves[fde.start] = is_small and self.search.is_plain_leaf(fde.start, fde.stop)
        return self._leaves[fde.start]
