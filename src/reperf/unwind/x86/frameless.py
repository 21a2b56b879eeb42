"""Follows x86-64 assembly that calls its subroutines without a frame, or jumps through a table.

A call without a frame looks like one that never returns, with the next function after it. So a
call is followed only if its target is seen to return.
"""

from reperf.unwind.arch import Architecture, FrameShape
from reperf.unwind.code_reader import CodeReader
from reperf.unwind.x86.code import ReturnSearch

_CALL = 0xE8
_CALL_SIZE = 5
_DEEPEST = 4  # subroutines within subroutines
_END = 2**64 - 1


class FramelessSearch:
    def __init__(self, reader: CodeReader, arch: Architecture, steps: int, depth: int = 0) -> None:
        self._reader = reader
        self._arch = arch
        self._steps = steps
        self._search = ReturnSearch(reader, arch, self._may_never_return, passes_tables=True)
        # A search cannot be entered twice, so each level of calls has its own.
        self._callees = (
            FramelessSearch(reader, arch, steps, depth + 1) if depth < _DEEPEST else None
        )
        self._returning: dict[int, bool] = {}

    def shape_at(self, offset: int, exact: bool) -> FrameShape | None:
        """`offset` is a return address less one, unless it is `exact`."""
        if not exact and self._may_never_return(offset + 1):
            return None
        return self._search.shape_at(offset, exact, 0, _END, True, self._steps, frameless=True)

    def returns(self, entry: int) -> bool:
        if entry not in self._returning:
            cfa_offset = self._search.returns_to(entry, True, 0, _END, self._steps)
            self._returning[entry] = cfa_offset == self._arch.entry_shape.cfa_offset
        return self._returning[entry]

    def _may_never_return(self, return_offset: int) -> bool:
        code = self._reader.read(return_offset - _CALL_SIZE, _CALL_SIZE)
        if self._callees is None or len(code) < _CALL_SIZE or code[0] != _CALL:
            return True
        target = return_offset + int.from_bytes(code[1:], "little", signed=True)
        return target < 0 or not self._callees.returns(target)
