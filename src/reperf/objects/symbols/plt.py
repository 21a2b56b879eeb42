"""Names the stubs through which a program calls libraries.

Each linker lays its stubs out differently, and not always in the order of their relocations. So we
decode which GOT slot a stub jumps through, and take the name from the relocation of that slot.
"""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.objects.elf.file import (
    EM_386,
    EM_AARCH64,
    EM_ARM,
    EM_RISCV,
    EM_S390,
    EM_X86_64,
    SHF_ALLOC,
    SHT_REL,
    SHT_RELA,
    ElfFile,
    Section,
)
from reperf.objects.symbols.named import MAX_NAME_SIZE, linked_section, table_contents

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.interner import Interner
    from reperf.base.types import ALL_BITS, I32, I64, U64

MAX_PLT_SIZE = 8 << 20

STUB_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")
_IRELATIVE = {EM_386: 42, EM_S390: 61, EM_ARM: 160, EM_X86_64: 37, EM_AARCH64: 1032, EM_RISCV: 58}


def plt_sections(file: ElfFile) -> list[Section]:
    sections = (file.section(name) for name in STUB_SECTIONS if file.has_data(name))
    return [section for section in sections if section and section.size <= MAX_PLT_SIZE]


def plt_ranges(
    file: ElfFile, function_at: Callable[[int], str | None]
) -> list[tuple[str, int, int]]:
    """Names, starts and sizes. What belongs to no stub takes the name of its section."""
    from reperf.objects.symbols.plt_code import DECODERS

    decode = DECODERS.get(file.machine)
    targets: _Targets = _Targets(file, function_at)
    found: dict[Section, dict[int, int]] = {}
    for section in plt_sections(file):
        stubs = decode(file, bytes(file.contents(section)), section.address) if decode else ()
        found[section] = {at: targets.add_slot(slot & ALL_BITS) for at, slot in stubs}
    tables = [s for s in file.sections if s.type in (SHT_REL, SHT_RELA) and s.flags & SHF_ALLOC]
    for table in tables[:8]:
        targets.read_relocations(table)
    ranges = []
    for section, slots in found.items():
        ranges += _ranges_in(section, slots, targets.names)
    return ranges


def _ranges_in(
    section: Section, slots: dict[int, int], names: dict[int, str]
) -> list[tuple[str, int, int]]:
    """`slots` has the slot of the stub at each position, and `names` the name of each slot."""
    # The header's own jump does not start a stub.
    first = min([at for at, slot in slots.items() if slot in names], default=0)
    starts = sorted({0, *[at for at in slots if at >= first]})
    ranges = []
    for at, end in zip(starts, [*starts[1:], section.size], strict=True):
        name = names.get(slots.get(at, -1))
        address = (section.address + at) & ALL_BITS
        ranges.append((f"{name}@plt" if name else section.name, address, end - at))
    return ranges


class _Targets:
    """Numbers GOT slots, and finds the function to which each leads."""

    def __init__(self, file: ElfFile, function_at: Callable[[int], str | None]) -> None:
        self.file = file
        self.function_at = function_at
        self.word_size = file.bits // 8
        self.slots = Interner()
        self.names: dict[int, str] = {}  # by slot
        self.symbols_index = -1  # the section that was read last; tables mostly share it

    def add_slot(self, address: U64) -> I32:
        return self.slots.intern(0, address)

    def read_relocations(self, table: Section) -> I32:
        rows: Cursor = self.cursor_on(table)
        stride: I64 = (3 if table.type == SHT_RELA else 2) * self.word_size
        row: I64
        for row in range(len(rows) // stride):
            slot: I32 = self.slots.find(0, rows.unsigned_at(row * stride, self.word_size))
            if slot >= 0 and (name := self.target_of(table, rows, row * stride)):
                self.names[slot] = name
        return 0

    def target_of(self, table: Section, rows: Cursor, at: I64) -> str | None:
        """The name of the function that the relocation at `at` refers to."""
        info: U64 = rows.unsigned_at(at + self.word_size, self.word_size)
        type_bits: I32 = 32 if self.word_size == 8 else 8
        symbol: U64 = info >> type_bits
        if info - (symbol << type_bits) != _IRELATIVE[self.file.machine]:
            return self.symbol_name(table, symbol) if symbol else None
        if table.type == SHT_RELA:
            resolver = rows.unsigned_at(at + 2 * self.word_size, self.word_size)
        else:
            resolver = _stored_word(self.file, rows.unsigned_at(at, self.word_size))
        return self.function_at(
            resolver - resolver % 2 if self.file.machine == EM_ARM else resolver
        )

    def symbol_name(self, table: Section, symbol: I64) -> str:
        if table.link != self.symbols_index:
            section = linked_section(self.file, table)
            self.symbols: Cursor = self.cursor_on(section)
            self.strings = table_contents(self.file, linked_section(self.file, section))
            self.symbols_index = table.link
        at: I64 = symbol * (24 if self.word_size == 8 else 16)
        start: I64 = self.symbols.u32_at(at) if at + 4 <= len(self.symbols) else 0
        end: I64 = self.strings.find(b"\0", start, start + MAX_NAME_SIZE)
        return self.strings[start : max(start, end)].decode("utf-8", "surrogateescape")

    def cursor_on(self, section: Section) -> Cursor:
        origin = f"{self.file.path}: {section.name}"
        return Cursor(table_contents(self.file, section), origin, self.file.big_endian)


def _stored_word(file: ElfFile, address: int) -> int:
    word, offset = file.layout("W"), file.file_offset(address)
    return 0 if offset is None else int(word.unpack(file.read(offset, word.size))[0])
