"""Reads a JIT's code in its process, to tell whether a function has its frame record.

Without one, the frame pointer is the caller's, and following it would skip that caller.
"""

import errno
import os
from collections import deque

from reperf.kernel.targets import threads_of
from reperf.objects.identity import ProcessLife
from reperf.unwind.arch import X86_64, FrameShape
from reperf.unwind.code_reader import CodeReader
from reperf.unwind.x86.records import RecordSearch

_USER_SPACE = 1 << 56
_PAGE_SIZE = 4096
_MOST_PAGES = 4096
_TRAPS = b"\xcc" * _PAGE_SIZE  # in place of a page that cannot be read
_COMPARED = 4  # bytes at a sampled address
_ALIKE = 64  # code is the same as before if so many bytes are
_WARY_ROUNDS = 20  # for so long after a process replaces sampled code, its new code is in doubt


class Page:
    def __init__(self, data: bytes, round_number: int) -> None:
        self.data = data
        self.earlier = _TRAPS  # what the read before gave
        self.read_in = round_number
        self.sampled: set[int] = set()  # offsets
        self.shapes: dict[tuple[int, bool], FrameShape | None] = {}  # by address and exactness

    def is_new_at(self, offset: int) -> bool:
        return self.data[offset : offset + _ALIKE] != self.earlier[offset : offset + _ALIKE]

    def replaces_sampled_code(self, data: bytes) -> bool:
        return any(
            data[at : at + _COMPARED] != self.data[at : at + _COMPARED] for at in self.sampled
        )


class ProcessMemory:
    """A file whose offsets are addresses in `life`. A page is read once in a round."""

    path = ""
    size = _USER_SPACE

    def __init__(self) -> None:
        self.life = ProcessLife(0, 0, 0.0)
        self._round_number = 0
        self._pages: dict[tuple[ProcessLife, int], Page] = {}
        self._refusing: set[ProcessLife] = set()  # the kernel may log each refusal
        self._wary_until: dict[ProcessLife, int] = {}  # a round

    def start_round(self) -> int:
        self._round_number += 1
        if len(self._pages) > _MOST_PAGES:
            self._pages.clear()
            self._refusing.clear()
            self._wary_until = {
                life: until
                for life, until in self._wary_until.items()
                if until > self._round_number
            }
        return self._round_number

    def page_at(self, address: int) -> Page:
        start = address - address % _PAGE_SIZE
        page = self._pages.get((self.life, start))
        if page is None:
            page = self._pages[self.life, start] = Page(
                self._load(start) or _TRAPS, self._round_number
            )
        elif page.read_in != self._round_number:
            self._update(page, self._load(start))
        return page

    def is_in_doubt(self, page: Page, offset: int) -> bool:
        """A process that has lately replaced sampled code may have done so since this sample."""
        is_wary = self._round_number < self._wary_until.get(self.life, 0)
        return is_wary and page.is_new_at(offset)

    def read(self, offset: int, size: int) -> bytes:
        skipped = offset % _PAGE_SIZE
        starts = range(offset - skipped, offset + size, _PAGE_SIZE)
        return b"".join([self.page_at(start).data for start in starts])[skipped : skipped + size]

    def _update(self, page: Page, data: bytes | None) -> None:
        page.read_in = self._round_number
        # A process that has ended ran what was there, unless it is in doubt.
        page.earlier = _TRAPS if data is None else page.data
        if data is None or data == page.data:
            return
        if page.replaces_sampled_code(data):
            self._wary_until[self.life] = self._round_number + _WARY_ROUNDS
        page.data = data
        page.sampled.clear()
        page.shapes.clear()

    def _load(self, start: int) -> bytes | None:
        """A process whose first thread has ended shows its memory only through the others."""
        data = self._load_from(self.life.pid, start)
        if data is None and (threads := threads_of(self.life.pid)):
            return self._load_from(threads[-1], start)
        return data

    def _load_from(self, tid: int, start: int) -> bytes | None:
        """None if that thread has ended."""
        if self.life in self._refusing:
            return _TRAPS
        try:
            with open(f"/proc/{tid}/mem", "rb", buffering=0) as memory:
                return os.pread(memory.fileno(), _PAGE_SIZE, start) or None
        except PermissionError:
            self._refusing.add(self.life)
        except OSError as error:
            if error.errno in (errno.ESRCH, errno.ENOENT):
                return None
        return _TRAPS


class RunningCode:
    """For x86-64. A sample is up to a round older than what is read of its code."""

    def __init__(self) -> None:
        self._memory = ProcessMemory()
        self._reader = CodeReader(self._memory, deque())
        self._search = RecordSearch(self._reader, X86_64)

    def start_round(self) -> int:
        """Returns its number."""
        return self._memory.start_round()

    def shape_at(self, life: ProcessLife, address: int, exact: bool) -> FrameShape | None:
        """None if the code does not tell, or if it takes its frame down by the frame pointer.

        Code that may not be what ran has the shape of a guess by the frame pointer.
        """
        if address >= _USER_SPACE:
            return None
        self._memory.life = life
        page = self._memory.page_at(address)
        offset = address % _PAGE_SIZE + (not exact)  # past a call, since that may be patched
        page.sampled.add(offset)
        if self._memory.is_in_doubt(page, offset):
            return X86_64.guessed_shape
        if (address, exact) not in page.shapes:
            self._reader.forget()
            page.shapes[address, exact] = self._search.generated_shape(address, exact, _USER_SPACE)
        return page.shapes[address, exact]
