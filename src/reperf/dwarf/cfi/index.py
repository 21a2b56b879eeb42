"""The entries of `.eh_frame` and `.debug_frame`, and an index of them by address.

The index comes from the section itself. That is quick, and works alike whether the linker's search
table is there, absent or wrong.
"""

from __future__ import annotations

import cython

from reperf.base.types import Buffer
from reperf.errors import CorruptInput
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList, WordList
    from reperf.base.searching import SearchTable
    from reperf.base.sorting import sorted_order
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.dwarf.cfi import constants as dw

LONG_FORMAT = 0xFFFF_FFFF  # in place of a length, it says that a 64-bit one follows
FORMAT_BITS = 0x0F  # of a pointer encoding
BASE_BITS = 0xF0
CIE_SIZE_LIMIT = 1024  # a CIE may be read again for each of its FDEs
DAMAGE_LIMIT = 32  # faulty entries, after which the rest of a section is given up


class FrameSection(NamedTuple):
    data: Buffer
    address: int
    origin: str
    big_endian: bool
    word_size: int
    is_eh_frame: bool
    has_code_at_zero: bool = False


class EntryReader:
    """Holds the fields of the entry that it read last, and of that entry's CIE."""

    def __init__(self, section: FrameSection) -> None:
        self.cursor = Cursor(section.data, section.origin, section.big_endian)
        self.is_eh_frame = section.is_eh_frame
        self.section_address = section.address
        self.word_size = self.address_size = section.word_size
        self.word_mask = (1 << 8 * section.word_size) - 1
        self.cie_offset = -1

    def fail(self, problem: str, number: U64 = 0) -> I32:
        """`problem` is a format for `number`, since making the text takes the GIL."""
        with cython.gil:
            raise CorruptInput(
                f"{self.cursor.origin}+{self.cursor.position:#x}: {problem.format(number)}"
            )

    def read_header(self, offset: I64) -> I32:
        """Sets `end` and `is_cie`, and for an FDE `cie_pointer`. Padding counts as a CIE."""
        self.cursor.position = offset
        id_size: I32 = 4
        length: U64 = self.cursor.read_unsigned(4)
        if length == LONG_FORMAT:
            length = self.cursor.read_unsigned(8)
            id_size = 4 if self.is_eh_frame else 8
        body: I64 = self.cursor.skip(length)
        self.end: I64 = self.cursor.position
        self.is_cie = True
        if self.end - body >= id_size:
            self.cursor.position = body
            identity: U64 = self.cursor.read_unsigned(id_size)
            self.cie_pointer: I64 = identity & LOW_HALF
            if self.is_eh_frame:
                self.is_cie = identity == 0
                self.cie_pointer = body - self.cie_pointer
            else:
                self.is_cie = identity == ALL_BITS >> (64 - 8 * id_size)
        return 0

    def read_cie(self, offset: I64) -> I32:
        self.cie_offset = -1
        self.read_header(offset)
        if not self.is_cie or self.end - offset > CIE_SIZE_LIMIT:
            self.fail("an FDE names no usable CIE")
        version: I32 = self.cursor.u8()
        if version not in (1, 3, 4):
            self.fail("a CIE has version {}", version)
        letters: I64 = self.cursor.position
        while self.cursor.u8() and self.cursor.position < self.end:
            pass
        self.address_size = self.cursor.u8() if version == 4 else self.word_size
        self.segment_size = self.cursor.u8() if version == 4 else 0
        if self.address_size not in (4, 8):
            self.fail("a CIE has addresses of {} bytes", self.address_size)
        self.code_alignment = self.cursor.uleb()
        self.data_alignment = self.cursor.sleb()
        self.return_column = self.cursor.u8() if version == 1 else self.cursor.uleb()
        self.read_augmentation(letters)
        if self.cursor.position > self.end or not -0x10000 < self.data_alignment < 0x10000:
            self.fail("a CIE is malformed")
        self.cie_instructions = self.cursor.position
        self.cie_end = self.end
        self.cie_offset = offset
        return 0

    def read_augmentation(self, letters: I64) -> I32:
        self.pointer_encoding = dw.DW_EH_PE_absptr
        self.is_signal_frame = False
        self.has_augmentation_data = self.cursor.unsigned_at(letters, 1) == ord("z")
        data_end: I64 = self.cursor.position
        if self.has_augmentation_data:
            data_start: I64 = self.cursor.skip(self.cursor.uleb())
            data_end = self.cursor.position
            self.cursor.position = data_start
            letters += 1
        while letters < self.end:
            letter: I32 = self.cursor.unsigned_at(letters, 1)
            letters += 1
            if letter == ord("S"):
                self.is_signal_frame = True
            elif letter == 0:
                break
            elif not self.has_augmentation_data:
                self.fail("a CIE has an unknown augmentation")
            elif letter == ord("R"):
                self.pointer_encoding = self.cursor.u8()
            elif letter == ord("P"):
                self.read_encoded(self.cursor.u8())
            elif letter == ord("L"):
                self.cursor.u8()
        self.cursor.position = data_end
        return 0

    def read_fde(self) -> I32:
        """Follows `read_header`. Sets `start` and `size`, and stops at the instructions."""
        if self.cie_pointer != self.cie_offset or self.cie_offset < 0:
            position: I64 = self.cursor.position
            end: I64 = self.end
            self.read_cie(self.cie_pointer)
            self.cursor.position = position
            self.end = end
        self.cursor.position += self.segment_size
        self.start = self.read_address()
        self.size = self.read_encoded(self.pointer_encoding)
        if self.has_augmentation_data:
            self.cursor.skip(self.cursor.uleb())
        if self.cursor.position > self.end:
            self.fail("an FDE is cut short")
        return 0

    def eh_frame_address(self) -> int:
        """Reads the section as `.eh_frame_hdr`, which starts by saying where `.eh_frame` is."""
        self.pointer_encoding = self.cursor.unsigned_at(1, 1)
        self.cursor.position = 4
        return self.read_address()

    def read_encoded(self, encoding: I32) -> U64:
        """A value in one of the DW_EH_PE formats, before any base is added."""
        form: I32 = encoding & FORMAT_BITS
        if form in (dw.DW_EH_PE_absptr, dw.DW_EH_PE_signed):
            return self.cursor.read_unsigned(self.address_size)
        if form == dw.DW_EH_PE_uleb128:
            return self.cursor.uleb()
        if form == dw.DW_EH_PE_sleb128:
            return self.cursor.sleb() & self.word_mask
        if dw.DW_EH_PE_udata2 <= form <= dw.DW_EH_PE_udata8:
            return self.cursor.read_unsigned(2 << (form - dw.DW_EH_PE_udata2))
        if dw.DW_EH_PE_sdata2 <= form <= dw.DW_EH_PE_sdata8:
            return self.cursor.read_signed(2 << (form - dw.DW_EH_PE_sdata2)) & self.word_mask
        return self.fail("pointer encoding {:#x} is unknown", encoding)

    def read_address(self) -> U64:
        base: U64 = 0
        if self.pointer_encoding & BASE_BITS == dw.DW_EH_PE_pcrel:
            base = self.section_address + self.cursor.position
        elif self.pointer_encoding & BASE_BITS:
            self.fail("pointer encoding {:#x} cannot locate code", self.pointer_encoding)
        return (base + self.read_encoded(self.pointer_encoding)) & self.word_mask


class FrameIndex:
    """A section's FDEs in address order. It never changes, so threads may share it."""

    def __init__(self, section: FrameSection) -> None:
        self.section = section
        self.starts = WordList()
        self.ends = WordList()
        self.offsets = IntList()
        self.damage: str | None = None  # the first fault; the sound entries still serve
        try:
            self.scan(EntryReader(section), section.has_code_at_zero)
        except CorruptInput as error:
            self.damage = self.damage or str(error)
        order: IntList = sorted_order(self.starts)
        starts: WordList = WordList()
        ends: WordList = WordList()
        entry: I64
        for entry in range(order.count):
            source: I32 = order.items[entry]
            starts.append(self.starts.items[source])
            ends.append(self.ends.items[source])
            order.items[entry] = self.offsets.items[source]
        self.starts, self.ends, self.offsets = starts, ends, order
        self.search = SearchTable(starts)

    def scan(self, reader: EntryReader, has_code_at_zero: cython.bint) -> I32:
        offset: I64 = 0
        faults: I64 = 0
        size: I64 = min(len(reader.cursor), 0x7FFF_FFFF)
        while offset + 4 <= size and faults < DAMAGE_LIMIT:
            reader.read_header(offset)
            following: I64 = reader.end
            if not reader.is_cie:
                try:
                    reader.read_fde()
                except CorruptInput as error:
                    self.damage = self.damage or str(error)
                    faults += 1
                else:
                    # Linkers move the entries of discarded code to address 0 or to the very top.
                    is_kept: cython.bint = reader.start != 0 or has_code_at_zero
                    if is_kept and 0 < reader.size <= reader.word_mask - reader.start:
                        self.starts.append(reader.start)
                        self.ends.append(reader.start + reader.size)
                        self.offsets.append(offset)
            offset = following
        return 0

    def find(self, address: U64) -> I64:
        """The entry that covers an address, or -1."""
        entry: I64 = self.search.count_at_most(address) - 1
        return entry if entry >= 0 and address < self.ends.items[entry] else -1
