"""Reads a JIT's code in its process, to find the frames that its frame pointer does not lead to.

A sample is up to a round older than what is read of its code, which may have been replaced since.
"""

from collections import deque

from reperf.live.process_memory import PAGE_SIZE, TRAPS, ProcessMemory
from reperf.objects.identity import ProcessLife
from reperf.unwind.arch import X86_64, FrameShape
from reperf.unwind.code_reader import CodeReader
from reperf.unwind.x86.records import RecordSearch

MOST_SEARCHES = 100  # in a round, so that a JIT that warms up cannot swamp the recorder
_USER_SPACE = 1 << 56
_MOST_PAGES = 4096
_COMPARED = 4  # bytes at a sampled address
_ALIKE = 64  # code is the same as before if so many bytes are
_WARY_ROUNDS = 20  # for so long after a process replaces sampled code, its new code is in doubt

# By the offset of a sampled address or a return address, and whether it is the former.
Shapes = dict[tuple[int, bool], FrameShape | None]


class Page:
    def __init__(self, data: bytes, round_number: int) -> None:
        self.data = data
        self.earlier = TRAPS  # what the read before gave
        self.read_in = round_number
        self.sampled: set[int] = set()  # offsets
        self.shapes: Shapes = {}
        self.sources: dict[tuple[int, bool], slice] = {}  # the bytes from which each shape follows
        self.earlier_shapes: Shapes = {}  # of the code that has changed since that read

    def is_new_at(self, offset: int, size: int = _ALIKE) -> bool:
        return self.data[offset : offset + size] != self.earlier[offset : offset + size]

    def update(self, data: bytes | None) -> bool:
        """Whether sampled code was replaced. A process that has ended keeps what it had."""
        self.earlier, self.earlier_shapes = TRAPS if data is None else self.data, {}
        if data is None or data == self.data:
            return False
        self.data = data
        for key in [key for key, part in self.sources.items() if data[part] != self.earlier[part]]:
            self.earlier_shapes[key] = self.shapes.pop(key)
            del self.sources[key]
        replaced = {offset for offset in self.sampled if self.is_new_at(offset, _COMPARED)}
        self.sampled -= replaced
        return bool(replaced)


class Pages:
    """A file whose offsets are addresses in `life`. A page is read once in a round."""

    path = ""
    size = _USER_SPACE

    def __init__(self) -> None:
        self.life = ProcessLife(0, 0, 0.0)
        self.reads: list[tuple[int, int]] = []  # the start and end of each, until it is cleared
        self._memory = ProcessMemory()
        self._round_number = 0
        self._pages: dict[tuple[ProcessLife, int], Page] = {}
        self._wary_until: dict[ProcessLife, int] = {}  # a round

    def start_round(self) -> int:
        self._round_number += 1
        self._memory.close()
        if len(self._pages) > _MOST_PAGES:
            self._pages.clear()
            self._memory.refusing.clear()
            self._wary_until = {
                life: until
                for life, until in self._wary_until.items()
                if until > self._round_number
            }
        return self._round_number

    def is_wary(self) -> bool:
        """A process that has lately replaced sampled code may have done so since a sample."""
        return self._round_number < self._wary_until.get(self.life, 0)

    def page_at(self, address: int) -> Page:
        start = address - address % PAGE_SIZE
        page = self._pages.get((self.life, start))
        if page is None:
            data = self._memory.page(self.life, start) or TRAPS
            page = self._pages[self.life, start] = Page(data, self._round_number)
        elif page.read_in != self._round_number:
            page.read_in = self._round_number
            if page.update(self._memory.page(self.life, start)):
                self._wary_until[self.life] = self._round_number + _WARY_ROUNDS
        return page

    def read(self, offset: int, size: int) -> bytes:
        self.reads.append((offset, offset + size))
        skipped = offset % PAGE_SIZE
        if skipped + size <= PAGE_SIZE:
            return self.page_at(offset).data[skipped : skipped + size]
        starts = range(offset - skipped, offset + size, PAGE_SIZE)
        return b"".join([self.page_at(start).data for start in starts])[skipped : skipped + size]


class RunningCode:
    """For x86-64."""

    def __init__(self) -> None:
        self._pages = Pages()
        self._reader = CodeReader(self._pages, deque())
        self._search = RecordSearch(self._reader, X86_64)
        self._searches = 0  # in this round

    def start_round(self) -> int:
        """Returns its number."""
        self._searches = 0
        return self._pages.start_round()

    def shape_at(self, life: ProcessLife, address: int, exact: bool) -> FrameShape | None:
        """None if the code does not tell, or if it takes its frame down by the frame pointer.

        Where the answer must wait for a later round, it is the shape of a guess by that register.
        """
        position = address + (not exact)  # past a call, since that may be patched
        if position >= _USER_SPACE:
            return None
        self._pages.life = life
        page, offset = self._pages.page_at(position), position % PAGE_SIZE
        page.sampled.add(offset)
        key, is_in_doubt = (offset, exact), self._pages.is_wary() and page.is_new_at(offset)
        if is_in_doubt and key not in page.earlier_shapes:
            return X86_64.guessed_shape
        if key not in page.shapes:
            if self._searches == MOST_SEARCHES:
                return X86_64.guessed_shape
            page.shapes[key], page.sources[key] = self._find(address, exact, position - offset)
        # If the old code and the new agree, it does not matter which of them ran.
        if is_in_doubt and page.shapes[key] != page.earlier_shapes[key]:
            return X86_64.guessed_shape
        return page.shapes[key]

    def _find(self, address: int, exact: bool, page_start: int) -> tuple[FrameShape | None, slice]:
        """Also gives the part of that page which was read."""
        self._searches += 1
        self._reader.forget()
        self._pages.reads.clear()
        shape = self._search.generated_shape(address, exact, _USER_SPACE)
        starts, ends = zip((address, address), *self._pages.reads, strict=True)
        return shape, slice(max(min(starts) - page_start, 0), max(max(ends) - page_start, 0))
