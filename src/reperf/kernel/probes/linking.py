"""What the dynamic linker decides: the code of an IFUNC, and the place of an exported variable."""

from collections.abc import Iterator

from reperf.objects.disassembly import STT_GNU_IFUNC
from reperf.objects.elf.file import (
    EM_386,
    EM_AARCH64,
    EM_X86_64,
    SHT_DYNSYM,
    SHT_REL,
    SHT_RELA,
    SHT_SYMTAB,
    ElfFile,
    Section,
)
from reperf.objects.symbols.named import symbol_section, table_contents, whole_rows

_GLOB_DAT = {EM_X86_64: 6, EM_386: 6, EM_AARCH64: 1025}
_SHN_UNDEF = 0


def resolvers(file: ElfFile) -> set[int]:
    """The addresses of IFUNC symbols."""
    tables = filter(None, (symbol_section(file, kind) for kind in (SHT_SYMTAB, SHT_DYNSYM)))
    return {
        address
        for table in tables
        for kind, address in _symbols(file, table)
        if kind == STT_GNU_IFUNC and address is not None
    }


def got_slots(file: ElfFile) -> dict[int, int]:
    """By a variable's address, that of the pointer through which the file's own code reaches it.

    A program may have its own copy of a library's variable. The library's is then unused.
    """
    table = symbol_section(file, SHT_DYNSYM)
    addresses = [address for _, address in _symbols(file, table)] if table else []
    slots = {}
    for section in file.sections:
        if (
            section.type in (SHT_REL, SHT_RELA)
            and table
            and file.sections.index(table) == section.link
        ):
            layout = file.layout("WWW" if section.type == SHT_RELA else "WW")
            for slot, info, *_ in whole_rows(layout, table_contents(file, section)):
                number, kind = divmod(info, 1 << (32 if file.bits == 64 else 8))
                is_pointer = kind == _GLOB_DAT.get(file.machine) and number < len(addresses)
                if is_pointer and (address := addresses[number]):
                    slots[address] = slot
    return slots


def _symbols(file: ElfFile, table: Section) -> Iterator[tuple[int, int | None]]:
    """The type of each, and its address if this file defines it."""
    layout = file.layout("4xBxHQ8x" if file.bits == 64 else "4xI4xBxH")
    for row in whole_rows(layout, table_contents(file, table)):
        info, section, address = row if file.bits == 64 else (*row[1:], row[0])
        yield info & 0xF, None if section == _SHN_UNDEF else address
