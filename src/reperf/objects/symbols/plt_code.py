"""Finds the stubs in a PLT section, and the GOT slot through which each one jumps."""

import re
import struct
from collections.abc import Iterator

from reperf.base.bits import arm_immediate, sign_extend
from reperf.objects.elf.file import (
    EM_386,
    EM_AARCH64,
    EM_ARM,
    EM_RISCV,
    EM_S390,
    EM_X86_64,
    ElfFile,
    Section,
)

# [endbr] [mov $index, %reg (mold)] [bnd] jmp *slot
_X86_STUB = re.compile(
    rb"(?:\xf3\x0f\x1e[\xfa\xfb])?(?:\x41\xbb....|\xb9....)?\xf2?\xff([\x25\xa3])(....)", re.DOTALL
)
# With lld's `-z retpolineplt`: mov slot, %r11; or on i386: push %eax; mov slot, %eax
_X86_RETPOLINE_STUB = re.compile(rb"(\x4c\x8b\x1d|\x50\x8b\x83|\x50\xa1)(....)", re.DOTALL)
_I386_ABSOLUTE = (b"\x25", b"\x50\xa1")
_X86_STUB_ALIGNMENT = 8
_MOLD_I386_HEADER = (b"\xf3\x0f\x1e\xfb\x51\x8d\x8b", b"\x51\x8d\x8b")  # [endbr] push; lea
_ARM64_BTI = 0xD503245F
_ARM_THUMB_ENTRY = 0x4778  # bx pc

# A stub's position in its section, and the link address of its slot.
Stubs = Iterator[tuple[int, int]]


def _words(code: bytes) -> list[int]:
    """Instructions are little-endian on ARM and RISC-V, whatever the data is. Ends in padding."""
    return [word for (word,) in struct.iter_unpack("<I", code + bytes(-len(code) % 4 + 16))]


def _x86_stubs(file: ElfFile, code: bytes, address: int) -> Stubs:
    table = _i386_table(file)
    for at in range(0, len(code), _X86_STUB_ALIGNMENT):
        if found := _X86_STUB.match(code, at) or _X86_RETPOLINE_STUB.match(code, at):
            operand = int.from_bytes(found[2], "little", signed=True)
            if file.machine == EM_X86_64:
                yield at, address + found.end() + operand
            elif found[1] in _I386_ABSOLUTE:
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


DECODERS = {
    EM_386: _x86_stubs,
    EM_X86_64: _x86_stubs,
    EM_AARCH64: _arm64_stubs,
    EM_ARM: _arm_stubs,
    EM_RISCV: _riscv_stubs,
    EM_S390: _s390_stubs,
}
