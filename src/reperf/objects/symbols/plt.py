"""Names the stubs through which a program calls libraries.

Each linker lays its stubs out differently, and not always in the order of their relocations. So we
decode which GOT slot a stub jumps through, and take the name from the relocation of that slot.
"""

import re
import struct
import sys
from array import array
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import compress, count

from reperf.base.bits import arm_immediate, sign_extend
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
from reperf.objects.symbols.named import (
    MAX_NAME_SIZE,
    NamedRange,
    linked_section,
    table_contents,
)
from reperf.text import decode_name

MAX_PLT_SIZE = 8 << 20

STUB_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")
_IRELATIVE = {EM_386: 42, EM_S390: 61, EM_ARM: 160, EM_X86_64: 37, EM_AARCH64: 1032, EM_RISCV: 58}

# [endbr] [mov $index, %reg (mold)] [bnd] jmp *slot
_X86_STUB = re.compile(
    rb"(?:\xf3\x0f\x1e[\xfa\xfb])?(?:\x41\xbb....|\xb9....)?\xf2?\xff([\x25\xa3])(....)", re.DOTALL
)
_X86_STUB_ALIGNMENT = 8
_MOLD_I386_HEADER = (b"\xf3\x0f\x1e\xfb\x51\x8d\x8b", b"\x51\x8d\x8b")  # [endbr] push; lea
_ARM64_BTI = 0xD503245F
_ARM_THUMB_ENTRY = 0x4778  # bx pc

# A stub's position in its section, and the link address of its slot.
Stubs = Iterator[tuple[int, int]]


def plt_sections(file: ElfFile) -> list[Section]:
    sections = (file.section(name) for name in STUB_SECTIONS if file.has_data(name))
    return [section for section in sections if section and section.size <= MAX_PLT_SIZE]


def plt_ranges(file: ElfFile, function_at: Callable[[int], str | None]) -> Iterator[NamedRange]:
    """Covers the stub sections. What belongs to no stub takes the name of its section."""
    decode = _DECODERS.get(file.machine)
    found = {
        section: list(
            decode(file, bytes(file.contents(section)), section.address) if decode else ()
        )
        for section in plt_sections(file)
    }
    slots = {slot for stubs in found.values() for _, slot in stubs}
    targets = dict(_targets(file, slots, function_at))
    for section, stubs in found.items():
        named = {at: f"{targets[slot]}@plt" for at, slot in stubs if slot in targets}
        unnamed = dict.fromkeys([0, *(at for at, _ in stubs)], section.name)
        if named:  # the header's own jump does not start a stub
            first = min(named)
            unnamed = {at: name for at, name in unnamed.items() if not 0 < at < first}
        pieces = sorted((unnamed | named).items())
        ends = [at for at, _ in pieces[1:]] + [section.size]
        for (at, name), end in zip(pieces, ends, strict=True):
            yield NamedRange(name, (section.address + at) % 2**64, end - at)


def _targets(
    file: ElfFile, slots: set[int], function_at: Callable[[int], str | None]
) -> Iterator[tuple[int, str]]:
    """The function to which each of these slots leads."""
    type_bits = 32 if file.bits == 64 else 8
    tables = [s for s in file.sections if s.type in (SHT_REL, SHT_RELA) and s.flags & SHF_ALLOC]
    names_in = cache(partial(_symbol_names, file))  # the tables mostly share their symbols
    for section in tables[:8]:
        for slot, info, *addend in _relocations(file, section, slots):
            symbol, kind = divmod(info, 1 << type_bits)
            if kind == _IRELATIVE[file.machine]:
                resolver = addend[0] if addend else _stored_word(file, slot)
                name = function_at(resolver & ~1 if file.machine == EM_ARM else resolver)
            elif symbol:
                name = names_in(linked_section(file, section))(symbol)
            else:
                continue
            if name:
                yield slot, name


def _relocations(file: ElfFile, section: Section, slots: set[int]) -> Iterator[list[int]]:
    """A library has a great many, and few are for these slots, so no Python code sees the rest."""
    width = 3 if section.type == SHT_RELA else 2
    words = array("Q" if file.bits == 64 else "I")
    data = table_contents(file, section)
    words.frombytes(memoryview(data)[: len(data) - len(data) % (width * words.itemsize)])
    if file.big_endian != (sys.byteorder == "big"):
        words.byteswap()
    for start in compress(count(0, width), map(slots.__contains__, words[::width])):
        yield words[start : start + width].tolist()


def _symbol_names(file: ElfFile, table: Section) -> Callable[[int], str]:
    entries = table_contents(file, table)
    strings = table_contents(file, linked_section(file, table))
    stride = 24 if file.bits == 64 else 16

    def name(index: int) -> str:
        field = entries[index * stride : index * stride + 4]
        start = int.from_bytes(field, "big" if file.big_endian else "little")
        end = strings.find(b"\0", start, start + MAX_NAME_SIZE)
        return decode_name(bytes(strings[start : max(start, end)]))

    return name


def _stored_word(file: ElfFile, address: int) -> int:
    word, offset = file.layout("W"), file.file_offset(address)
    return 0 if offset is None else int(word.unpack(file.read(offset, word.size))[0])


def _words(code: bytes) -> list[int]:
    """Instructions are little-endian on ARM and RISC-V, whatever the data is. Ends in padding."""
    return [word for (word,) in struct.iter_unpack("<I", code + bytes(-len(code) % 4 + 16))]


def _x86_stubs(file: ElfFile, code: bytes, address: int) -> Stubs:
    table = _i386_table(file)
    for at in range(0, len(code), _X86_STUB_ALIGNMENT):
        if found := _X86_STUB.match(code, at):
            operand = int.from_bytes(found[2], "little", signed=True)
            if file.machine == EM_X86_64:
                yield at, address + found.end() + operand
            elif found[1] == b"\x25":
                yield at, operand % 2**32
            elif table:  # relative to %ebx, which holds the table's address
                yield at, (table.address + operand) % 2**32


def _i386_table(file: ElfFile) -> Section | None:
    """The section whose address is in %ebx."""
    plt = file.section(".plt")
    is_by_mold = plt and file.read(plt.offset, min(plt.size, 8)).startswith(_MOLD_I386_HEADER)
    return (None if is_by_mold else file.section(".got.plt")) or file.section(".got")


def _arm64_stubs(file: ElfFile, code: bytes, address: int) -> Stubs:
    """[bti c] adrp x16, page; ldr x17, [x16, offset]"""
    words = _words(code)
    for index, word in enumerate(words[:-1]):
        load = words[index + 1]
        if word & 0x9F00001F == 0x90000010 and load & 0xFFC003FF == 0xF9400211:
            pages = sign_extend((word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3, 21)
            slot = ((address + 4 * index >> 12) + pages << 12) + 8 * (load >> 10 & 0xFFF)
            yield 4 * (index - (words[index - 1] == _ARM64_BTI)), slot


def _arm_stubs(file: ElfFile, code: bytes, address: int) -> Stubs:
    """[bx pc] add ip, pc, #a; add ip, ip, #b ...; ldr pc, [ip, #c]!, or with a literal."""
    words = _words(code)
    for index, word in enumerate(words):
        start = 4 * (index - (words[index - 1] & 0xFFFF == _ARM_THUMB_ENTRY))
        if word >> 12 == 0xE28FC:
            slot = address + 4 * index + 8 + arm_immediate(word)
            for following in words[index + 1 : index + 4]:
                if following >> 12 == 0xE5BCF:
                    yield start, (slot + (following & 0xFFF)) % 2**32
                if following >> 12 != 0xE28CC:
                    break
                slot += arm_immediate(following)
        elif words[index : index + 3] == [0xE59FC004, 0xE08CC00F, 0xE59CF000]:
            yield start, (address + 4 * index + 12 + words[index + 3]) % 2**32


def _riscv_stubs(file: ElfFile, code: bytes, address: int) -> Stubs:
    """auipc t3, upper; ld t3, lower(t3)"""
    words = _words(code)
    for index, word in enumerate(words[:-1]):
        load = words[index + 1]
        if word & 0xFFF == 0xE17 and load & 0xF8FFF == 0xE0E03:
            distance = sign_extend(word & 0xFFFFF000, 32) + sign_extend(load >> 20, 12)
            yield 4 * index, address + 4 * index + distance


def _s390_stubs(file: ElfFile, code: bytes, address: int) -> Stubs:
    """larl %r1, slot; lg %r1, 0(%r1)"""
    for found in re.finditer(rb"\xc0\x10(....)\xe3\x10\x10\x00\x00\x04", code, re.DOTALL):
        yield found.start(), address + found.start() + 2 * int.from_bytes(found[1], signed=True)


_DECODERS = {
    EM_386: _x86_stubs,
    EM_X86_64: _x86_stubs,
    EM_AARCH64: _arm64_stubs,
    EM_ARM: _arm_stubs,
    EM_RISCV: _riscv_stubs,
    EM_S390: _s390_stubs,
}
