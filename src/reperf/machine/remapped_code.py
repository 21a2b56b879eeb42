"""Code that a program copies onto huge pages, at the address where it was.

The records show anonymous memory in the place of a file's code. So they do when a JIT takes the
place of an unloaded library, since no record tells of an unmapping.
"""

from collections.abc import Callable, Iterator

from reperf.machine.code_loads import LAST_ADDRESS, CodeMapping
from reperf.objects.code import CodeObject
from reperf.objects.elf.file import PF_X

_HUGE_PAGE_SIZE = 2 << 20
_PAGE_SIZE = 4096
_MAX_DISPLACED = 256  # for each process


def _is_huge(start: int, end: int) -> bool:
    return start % _HUGE_PAGE_SIZE == end % _HUGE_PAGE_SIZE == 0


class RemappedCode:
    def __init__(
        self,
        code: Callable[[int], CodeObject],
        file_pieces: Callable[[int, int, int], list[CodeMapping]],
        loaded_at_start: Callable[[set[int]], set[int]],
    ) -> None:
        """`file_pieces` takes a process and a range. `loaded_at_start` picks from objects."""
        self._code = code
        self._file_pieces = file_pieces
        self._loaded_at_start = loaded_at_start
        self._displaced: dict[int, list[CodeMapping]] = {}

    def displace(self, process: int, start: int, end: int) -> None:
        """Memory is about to cover this range. It may become executable later."""
        for piece in self._file_pieces(process, start, end):
            pieces = self._displaced.setdefault(process, [])
            if piece not in pieces:
                pieces[:] = [*pieces[-_MAX_DISPLACED:], piece]

    def forget(self, process: int) -> None:
        self._displaced.pop(process, None)

    def within(
        self, process: int, start: int, end: int, is_writable: bool
    ) -> Iterator[CodeMapping]:
        """The parts of some executable anonymous memory that hold a file's code."""
        # The kernel aligns a JIT's large chunks too, but they are writable or change by page.
        may_be_copy = _is_huge(start, end) and not is_writable
        for piece in self._displaced.get(process, ()):
            if piece.start < end and start < piece.end:
                is_copy = may_be_copy and _is_huge(piece.start, piece.end)
                if is_copy or self._stays_loaded(process, piece):
                    yield from self._code_in(piece.cut_to(start, end))

    def _stays_loaded(self, process: int, piece: CodeMapping) -> bool:
        """`dlmopen` loads the program's libraries a second time, and those can be unloaded."""
        mapped = self._file_pieces(process, 0, LAST_ADDRESS)
        owners = {piece.owner, *(each.owner for each in mapped)}
        return piece.owner in self._loaded_at_start(owners) and not any(
            each.owner == piece.owner and self._is_another_load(each, piece) for each in mapped
        )

    def _is_another_load(self, one: CodeMapping, other: CodeMapping) -> bool:
        binary = self._code(one.owner).binary()
        shifts = [load.address - load.offset for load in binary.loads] if binary else []
        distance = abs((one.start - one.offset) - (other.start - other.offset))
        return distance > max(shifts, default=0) - min(shifts, default=0)

    def _code_in(self, piece: CodeMapping) -> Iterator[CodeMapping]:
        """A loader also puts anonymous memory over a file, for its variables."""
        binary = self._code(piece.owner).binary()
        for load in binary.loads if binary else ():
            first = piece.start - piece.offset + load.offset
            part = piece.cut_to(first - first % _PAGE_SIZE, first + load.file_size)
            if load.flags & PF_X and part.start < part.end:
                yield part
