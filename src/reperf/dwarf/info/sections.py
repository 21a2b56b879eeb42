"""Reads a debug section a page at a time, so that its size does not decide our memory."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

import cython

from reperf.base.types import Buffer
from reperf.dwarf.info.inputs import DwarfFile
from reperf.dwarf.info.page_cache import PageCache
from reperf.dwarf.info.section_bytes import open_section
from reperf.errors import CorruptInput, LimitExceeded
from reperf.parallel import Once

if not cython.compiled:
    from reperf.base.cursor import Cursor, u32_at
    from reperf.base.types import I32, I64, U64

PAGE_SIZE = 1 << 15
PAGE_OVERLAP = 32  # a number that starts in a page also ends in it
PAGES_IN_A_WALK = 8  # read at once, since each read checks the file, and may have to open it
MAX_STRING = 1 << 20
DWARF64_MARK = 0xFFFF_FFFF
NO_PAGE = Cursor(b"", "")


class Section:
    """A cursor over one section. Nothing is read before it is needed; an absent one is empty."""

    def __init__(self, file: DwarfFile, name: str, cache: PageCache) -> None:
        self.file = file
        self.name = name
        self.cache = cache
        self.contents = Once(partial(open_section, file, name))
        self.size = self.descriptor = -1
        self.pages: dict[int, Cursor] = {}
        self.page = NO_PAGE
        self.page_start = 0
        self.page_span = 0
        self.fetched_end = -1
        self.lender: Section | None = None
        self.position = 0
        self.offset_size = 4

    def damage(self, cause: str, kind: type[CorruptInput] = CorruptInput) -> CorruptInput:
        return kind(f"{self.file.path}: {self.name}+{self.position:#x}: {cause}")

    def fail(self, problem: str, number: U64 = 0) -> I32:
        """`problem` is a format for `number`, since making the text takes the GIL."""
        with cython.gil:
            raise self.damage(problem.format(number))

    def length(self) -> I64:
        if self.size < 0:
            size, self.fetch, self.descriptor, file_offset = self.contents()
            if (size | file_offset) >> 48:
                raise self.damage(f"a section of {size} bytes at {file_offset:#x}")
            self.size, self.file_offset = size, file_offset
        return self.size

    def seek(self, offset: U64) -> I32:
        if self.size < 0:
            with cython.gil:
                self.length()
        if offset > cython.cast(U64, self.size):
            self.fail("offset {:#x} is past the end", offset)
        self.position = offset
        return 0

    def skip(self, size: U64) -> I32:
        if size > cython.cast(U64, max(self.size - self.position, 0)):
            self.fail("{} bytes run past the end", size)
        self.position += size
        return 0

    def locate(self) -> I64:
        """Makes `page` the one that holds `position`, and returns the offset in it."""
        if not 0 <= self.position - self.page_start < self.page_span:
            with cython.gil:
                self.turn_page()
        return self.position - self.page_start

    def turn_page(self) -> I32:
        if self.position >= self.length():
            raise self.damage("the section ends too soon")
        lender: Section | None = self.lender
        if lender is not None and 0 <= self.position - lender.page_start < lender.page_span:
            self.page = lender.page
            self.page_start, self.page_span = lender.page_start, lender.page_span
            return 0
        start: I64 = self.position & -PAGE_SIZE
        if start == self.fetched_end and start not in self.pages:
            with suppress(CorruptInput):  # damage counts only in a page that is needed
                self.fetch_pages(start, PAGES_IN_A_WALK)
        if start not in self.pages:
            self.fetch_pages(start, 1)
        self.page = self.pages[start]
        self.page_start = start
        self.page_span = min(PAGE_SIZE, self.size - start)
        return 0

    def fetch_pages(self, first: I64, most: I64) -> I32:
        """It stops before any that we have, since each page keeps the whole read in memory."""
        end: I64 = first + PAGE_SIZE
        while end < min(first + most * PAGE_SIZE, self.size) and end not in self.pages:
            end += PAGE_SIZE
        data = memoryview(self.fetch(first, min(end + PAGE_OVERLAP, self.size) - first))
        for start in range(first, end, PAGE_SIZE):
            self.pages[start] = self.as_page(
                data[start - first :][: PAGE_SIZE + PAGE_OVERLAP], start
            )
            self.cache.admit(self, start)
        self.fetched_end = end
        return 0

    def as_page(self, data: Buffer, start: I64) -> Cursor:
        return Cursor(data, f"{self.file.path}: {self.name}+{start:#x}", self.file.big_endian)

    def window(self, start: I64, end: I64) -> Section:
        """A cursor for another thread. It has these bytes as one page, so it needs no GIL there.

        That thread must first `fill` it, and what it reads counts only after `check_file`.
        """
        other: Section = Section(self.file, self.name, PageCache())
        other.size, other.fetch = self.length(), self.fetch
        size: I64 = min(end + PAGE_OVERLAP, self.size) - start
        if cython.compiled and self.descriptor >= 0 and size > 0:
            other.descriptor, other.file_offset = self.descriptor, self.file_offset
            data = PyByteArray_FromStringAndSize(cython.NULL, size)  # noqa: F821
            other.room = data
        else:
            data = self.fetch(start, size)
        other.page = self.as_page(data, start)
        other.page_start, other.page_span = start, end - start
        return other

    def fill(self) -> I32:
        if cython.compiled and self.descriptor >= 0:
            size: I64 = len(self.room)
            offset: I64 = self.file_offset + self.page_start
            if pread(self.descriptor, cython.address(self.room[0]), size, offset) != size:  # noqa: F821
                self.fail("the section ends too soon")
        return 0

    def check_file(self) -> None:
        """Raises if the file has changed."""
        self.fetch(0, 0)

    def borrow_page(self, window: Section | None) -> I32:
        """Reads from that window's page too, in place of any that it borrowed before."""
        self.lender = window
        self.page, self.page_span = NO_PAGE, 0
        return 0

    def forget(self, page_start: I64) -> None:
        if self.pages.pop(page_start) is self.page:
            self.page = NO_PAGE
            self.page_span = 0

    def u8(self) -> I32:
        at: I64 = self.locate()
        self.position += 1
        return self.page.data[at]

    def read_unsigned(self, size: I32) -> U64:
        at: I64 = self.locate()
        value: U64 = u32_at(self.page, at) if size == 4 else self.page.unsigned_at(at, size)
        self.position += size
        return value

    def uleb(self) -> U64:
        at: I64 = self.locate()
        value: U64 = self.page.data[at]
        if value < 0x80:
            self.position += 1
            return value
        self.page.position = at
        value = self.page.uleb()
        self.skip_number(self.page.position - at)
        return value

    def sleb(self) -> I64:
        at: I64 = self.locate()
        value: I64 = self.page.data[at]
        if value < 0x80:
            self.position += 1
            return value if value < 0x40 else value - 0x80
        self.page.position = at
        value = self.page.sleb()
        self.skip_number(self.page.position - at)
        return value

    def skip_number(self, size: I64) -> I32:
        """Refuses one of over PAGE_OVERLAP bytes, since it might cross the end of a page."""
        if size > PAGE_OVERLAP:
            self.fail("a number is {} bytes long", size)
        self.position += size
        return 0

    def enter_record(self) -> I64:
        """Reads the length that opens a unit or a table. Sets `offset_size`; returns the end."""
        size: U64 = self.read_unsigned(4)
        self.offset_size = 4
        if size == DWARF64_MARK:
            size = self.read_unsigned(8)
            self.offset_size = 8
        start: I64 = self.position
        self.skip(size)
        self.position = start
        return start + size

    def skip_string(self) -> I64:
        """Moves past the next NUL, and returns the position before the move."""
        start: I64 = self.position
        at: I64 = self.locate()
        while at < self.page_span and self.page.data[at]:
            at += 1
        self.position = self.page_start + at
        while self.u8():  # it may go on in later pages
            if self.position - start > MAX_STRING:
                with cython.gil:
                    raise self.damage(f"a name is longer than {MAX_STRING} bytes", LimitExceeded)
        return start

    def string_at(self, offset: U64) -> bytes:
        """Leaves `position` where it was."""
        resume: I64 = self.position
        self.seek(offset)
        start: I64 = self.skip_string()
        size: I64 = self.position - 1 - start
        self.position = start
        text = self.take(size)
        self.position = resume
        return text

    def take(self, size: U64) -> bytes:
        start: I64 = self.position
        self.skip(size)
        if self.page_start <= start and self.position <= self.page_start + self.page_span:
            self.page.position = min(start - self.page_start, self.page_span)
            return self.page.take(size)
        return bytes(self.fetch(start, size))


if not cython.compiled:  # the .pxd has these in a form that other modules can inline
    next_byte, next_uleb = Section.u8, Section.uleb
