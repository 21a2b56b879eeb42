"""Fills a symbol table in bulk: from ELF symbols, from kallsyms, or from a perf-PID.map."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64, Bytes
    from reperf.objects.symbols.table import SymbolTable

# The traits of an entry.
CODE, UNTYPED, GLOBAL, WEAK = 1, 2, 4, 8

MAX_KERNEL_SYMBOL = 1 << 20  # kallsyms has no sizes, and wide gaps hold code that it does not list
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_GNU_IFUNC = 0, 1, 2, 10
STB_GLOBAL, STB_WEAK = 1, 2
STV_INTERNAL, STV_HIDDEN = 1, 2
SHN_LORESERVE = 0xFF00
SPACE, TAB, NEWLINE, LOWER_CASE = 0x20, 0x09, 0x0A, 0x20
USUAL_LINE_SIZE = 40  # of kallsyms


def is_code(traits: I32) -> bool:
    return traits & CODE != 0


def is_local(traits: I32) -> bool:
    return traits & (GLOBAL | WEAK | UNTYPED) == 0


def precedence(traits: I32) -> tuple[bool, bool, bool]:
    """Among aliases, the greater one is the better name."""
    return not traits & UNTYPED, not traits & WEAK, traits & GLOBAL != 0


def add_elf_symbols(
    table: SymbolTable,
    symbols: Cursor,
    strings: Cursor,
    bits: I32,
    thumb: cython.bint,
    section_ends: WordList,
    label_ends: WordList,
    name_base: U64,
) -> None:
    """Adds functions, variables and labels.

    The two lists give each section's end address, or 0 where its symbols, or its labels, are to be
    left out. With `thumb`, bit 0 of a function's address only tells its instruction set.
    """
    word: I32 = bits // 8
    stride: I64 = 24 if bits == 64 else 16
    info_at: I64 = 4 if bits == 64 else 12
    strings_size: U64 = len(strings)
    table.reserve(len(symbols) // stride)
    index: I64
    for index in range(len(symbols) // stride):
        at: I64 = index * stride
        section: I64 = symbols.u16_at(at + info_at + 2)
        name: U64 = symbols.u32_at(at)
        if section >= min(section_ends.count, SHN_LORESERVE) or not 0 < name < strings_size:
            continue
        info: I32 = symbols.unsigned_at(at + info_at, 1)
        kind: I32 = info & 0xF
        address: U64 = symbols.unsigned_at(at + word, word)
        limit: U64 = section_ends.items[section]
        traits: I32 = GLOBAL if info >> 4 == STB_GLOBAL else WEAK if info >> 4 == STB_WEAK else 0
        if kind == STT_FUNC or kind == STT_GNU_IFUNC:  # noqa: SIM109
            traits |= CODE
            if thumb:
                address -= address & 1
        elif kind == STT_NOTYPE:
            visibility: I32 = symbols.unsigned_at(at + info_at + 1, 1) & 3
            if STV_INTERNAL <= visibility <= STV_HIDDEN or is_assembler_note(strings, name):
                continue
            limit = label_ends.items[section]
            traits |= UNTYPED
        elif kind != STT_OBJECT:
            continue
        if address < limit:
            size: U64 = symbols.unsigned_at(at + 2 * word, word)
            table.add(address, size, limit, name_base + name, traits)


def is_assembler_note(strings: Cursor, at: I64) -> cython.bint:
    """Mapping symbols ($x, $t, $xrv64i2p1) and local labels (.L2) name no function."""
    first: I32 = strings.unsigned_at(at, 1)
    if first == ord(".") and at + 1 < len(strings):
        return strings.unsigned_at(at + 1, 1) == ord("L")
    return first == ord("$")


class Lines:
    """Walks the fields of a text's lines. `position` and `end` bound the rest of the line."""

    def __init__(self, text: bytes, start: I64, stop: I64) -> None:
        self.text = text
        self.data: Bytes = text
        self.position = start
        self.end = self.next_line = start
        self.stop = stop

    def advance(self) -> cython.bint:
        self.position = self.next_line
        if self.position >= self.stop:
            return False
        self.end = self.line_end()
        self.next_line = self.end + 1
        while self.end > self.position and self.data[self.end - 1] <= SPACE:
            self.end -= 1
        self.skip_blanks()
        return True

    def line_end(self) -> I64:
        if cython.compiled:  # calling a method of `bytes` costs more than the rest of a line
            start = cython.address(self.data[self.position])
            found = memchr(start, NEWLINE, len(self.data) - self.position)  # noqa: F821
            end: I64 = self.position + (found - start) if found else -1
        else:
            end = self.text.find(NEWLINE, self.position)
        return end if end >= 0 else len(self.data)

    def skip_blanks(self) -> cython.bint:
        """Whether there were any, and a field follows them."""
        start: I64 = self.position
        while self.position < self.end:
            byte: I32 = self.data[self.position]
            if byte != SPACE and byte != TAB:
                return self.position > start
            self.position += 1
        return False

    def hexadecimal(self) -> U64:
        """Reads a number and the blanks after it. 0 if there is none, or no field follows."""
        value: U64 = 0
        at: I64 = self.position
        if at + 1 < self.end and self.data[at + 1] | LOWER_CASE == ord("x"):
            at += 2
        while at < self.end:
            byte: I32 = self.data[at]
            if ord("0") <= byte <= ord("9"):
                value = (value << 4 | byte & 0xF) & ALL_BITS
            elif ord("a") <= byte | LOWER_CASE <= ord("f"):
                value = (value << 4 | (byte & 0xF) + 9) & ALL_BITS
            else:
                break
            at += 1
        self.position = at
        return value if self.skip_blanks() else 0


def read_kallsyms(text: bytes, module: bytes) -> SymbolTable:
    """The symbols of one module, such as b"[ext4]", or for b"" those of the kernel itself."""
    table: SymbolTable = SymbolTable()
    start = text.rfind(b"\n", 0, max(text.find(module), 0)) + 1
    lines: Lines = Lines(text, start, text.rfind(module))
    table.reserve((lines.stop - start) // USUAL_LINE_SIZE)
    if module:
        while lines.advance():
            if module.endswith(b"]") and text.endswith(module, 0, lines.end):
                add_kallsyms_line(table, lines)
    else:
        with cython.nogil:
            while lines.advance():
                if lines.position < lines.end and lines.data[lines.end - 1] != ord("]"):
                    add_kallsyms_line(table, lines)
    table.seal()
    return table


def add_kallsyms_line(table: SymbolTable, lines: Lines) -> I32:
    address: U64 = lines.hexadecimal()
    if address == 0:
        return 0
    letter: I32 = lines.data[lines.position]
    kind: I32 = letter | LOWER_CASE
    lines.position += 1
    if not lines.skip_blanks() or lines.data[lines.position] == ord("$"):
        return 0
    traits: I32 = WEAK if letter == ord("W") else 0 if letter == kind else GLOBAL
    if kind == ord("t") or kind == ord("w"):
        traits |= CODE
    elif kind != ord("d") and kind != ord("b"):
        return 0
    limit: U64 = address + min(MAX_KERNEL_SYMBOL, ALL_BITS - address)
    return table.add(address, 0, limit, lines.position, traits)


def read_perf_map(text: bytes) -> SymbolTable:
    """Lines of START SIZE NAME. A JIT reuses memory, so a later line hides an earlier one."""
    table: SymbolTable = SymbolTable(newest_wins=True)
    lines: Lines = Lines(text, 0, len(text))
    while lines.advance():
        address: U64 = lines.hexadecimal()
        size: U64 = lines.hexadecimal()
        if address and size:
            table.add(address, size, 0, lines.position, CODE)
    table.seal()
    return table
