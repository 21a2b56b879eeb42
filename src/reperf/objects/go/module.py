"""Finds the function table (pclntab) of a Go 1.16 or later program, and its `moduledata` record."""

import re
from collections.abc import Iterator
from itertools import islice

from reperf.errors import CorruptInput
from reperf.objects.elf.file import PT_NOTE, SHF_ALLOC, SHT_RELA, ElfFile, Section
from reperf.objects.symbols.named import table_contents, whole_rows
from reperf.tuples import NamedTuple

# The table's first word, and the release of Go that brought in that layout.
_VERSIONS = {0xFFFF_FFFA: 16, 0xFFFF_FFF0: 18, 0xFFFF_FFF1: 20}
_OWN_SECTIONS = (".gopclntab", ".data.rel.ro.gopclntab")
_MAX_CANDIDATES = 16
_MAX_NOTES_SIZE = 4096

# Words of `runtime.moduledata`. Releases move `gofunc` without changing the table's version.
_TEXT_WORD = 22
_GOFUNC_WORDS = slice(38, 48)


class GoModule(NamedTuple):
    version: int  # 16, 18 or 20
    data: bytes | bytearray  # from the table's header on
    address: int  # of `data`
    instruction_size: int
    function_count: int
    # Where each part starts in `data`.
    funcnametab: int
    cutab: int
    filetab: int
    pctab: int
    functab: int
    text: int = 0  # the address that the functions' offsets count from
    gofunc_candidates: tuple[int, ...] = ()  # one is the address that funcdata offsets count from


def find_module(file: ElfFile) -> GoModule | None:
    """None unless the file is a Go program with a table that we know."""
    if section := next(filter(None, map(file.section, _OWN_SECTIONS)), None):
        areas = [(section.offset, section.size, section.address)]
    elif _is_go(file):  # a C linker merges the table of a PIE into another section
        areas = [(load.offset, load.file_size, load.address) for load in file.loads]
    else:
        return None
    tables = (
        table
        for offset, size, address in areas
        for table in _tables_in(file, file.read(offset, size), address)
    )
    candidates = list(islice(tables, 1 if section else _MAX_CANDIDATES))
    if not candidates:
        return None
    # Most linkers store a pointer's value as well as its relocation. lld stores zero.
    for relocate in (False, True):
        for load in reversed(file.loads):  # the data comes last
            data = file.read(load.offset, load.file_size)
            memory = _relocated(file, data, load.address) if relocate else data
            for table in candidates:
                if module := _with_moduledata(file, table, memory):
                    if relocate and module.version == 16:
                        return module._replace(data=_relocated(file, module.data, module.address))
                    return module
    raise CorruptInput(f"{file.path}: nothing points to Go's function table")


def _is_go(file: ElfFile) -> bool:
    """By a section's name or, if those are gone, by the note with Go's build id."""
    if file.section(".text"):
        return file.section(".go.buildinfo") is not None
    notes = [segment for segment in file.segments if segment.type == PT_NOTE][:_MAX_CANDIDATES]
    sizes = ((note.offset, min(note.file_size, _MAX_NOTES_SIZE)) for note in notes)
    return any(b"Go\0\0" in file.read(offset, size) for offset, size in sizes)


def _tables_in(file: ElfFile, contents: bytes, address: int) -> Iterator[GoModule]:
    """Each stretch that starts like a table: a magic number, two zeros and two sizes."""
    magics = {file.layout("I").pack(magic): version for magic, version in _VERSIONS.items()}
    pattern = rb"(%s)\0\0([\1\2\4])%c" % (b"|".join(magics), file.bits // 8)
    for found in re.finditer(pattern, contents):
        version = magics[found[1]]
        header = file.layout("7W" if version == 16 else "8W")
        if found.end() + header.size > len(contents):
            return
        count, *others = header.unpack_from(contents, found.end())
        parts = others[-5:]
        if parts == sorted(parts) and max(count, parts[-1]) < len(contents) - found.start():
            data = contents[found.start() :]
            yield GoModule(version, data, address + found.start(), found[2][0], count, *parts)


def _with_moduledata(file: ElfFile, table: GoModule, memory: bytes | bytearray) -> GoModule | None:
    """The record starts with pointers to the table's header and to its names."""
    pointers = (table.address, table.address + table.funcnametab)
    if pointers[1] >> file.bits:
        return None
    start = memory.find(file.layout("WW").pack(*pointers))
    record = file.layout(f"{_GOFUNC_WORDS.stop}W")
    if not 0 <= start <= len(memory) - record.size:
        return None
    words = record.unpack_from(memory, start)
    if table.version == 16:  # it has whole addresses where later versions have offsets
        return table._replace(gofunc_candidates=(0,))
    return table._replace(text=words[_TEXT_WORD], gofunc_candidates=words[_GOFUNC_WORDS])


def _relocated(file: ElfFile, data: bytes | bytearray, address: int) -> bytearray:
    """`data` as the loader would leave it, if it loaded the file at its link address."""
    memory, word = bytearray(data), file.layout("W")
    symbol_shift = 32 if file.bits == 64 else 8
    for section in filter(_is_for_loader, file.sections):
        for target, info, addend in whole_rows(file.layout("WWW"), table_contents(file, section)):
            if 0 <= target - address <= len(memory) - word.size and not info >> symbol_shift:
                word.pack_into(memory, target - address, addend)
    return memory


def _is_for_loader(section: Section) -> bool:
    return section.type == SHT_RELA and section.flags & SHF_ALLOC != 0
