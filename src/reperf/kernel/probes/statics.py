"""Which symbol a name meant to the assembler, when several source files have one of that name."""

import posixpath

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.locations import LINK_ADDRESS
from reperf.dwarf.info.scope import Scope
from reperf.kernel.probes.fetch import Unfetchable
from reperf.objects.disassembly import STT_FUNC
from reperf.objects.elf.file import ElfFile
from reperf.objects.symbols.named import (
    UP_TO_NUL,
    linked_section,
    symbol_section,
    table_contents,
    whole_rows,
)
from reperf.text import decode_name

STT_FILE, STB_LOCAL, STV_DEFAULT = 4, 0, 0
_GLOBAL = 0  # in place of the number of a symbol's file


def address_of(name: str, file: ElfFile, address: int, scope: Scope | None) -> int:
    """For the code at `address`. An STT_FILE symbol comes before the local ones of each file."""
    section = symbol_section(file)
    if section is None:
        raise Unfetchable(f"there is no symbol table to find '{name}' in")
    strings = table_contents(file, linked_section(file, section))
    wanted = name.encode() + b"\0"
    files = [""]
    found: dict[int, int] = {}  # by address, the number of the file
    own, has_locals = None, False
    layout = file.layout("IBB2xQQ" if file.bits == 64 else "IIIBB2x")
    for at, *row in whole_rows(layout, table_contents(file, section)):
        info, other, value, size = row if file.bits == 64 else row[2:] + row[:2]
        # A linker makes hidden symbols local, and keeps their visibility or gives them no file.
        is_local = info >> 4 == STB_LOCAL and other & 3 == STV_DEFAULT
        number = len(files) - 1 if is_local and files[-1] else _GLOBAL
        if info & 0xF == STT_FILE:
            text = UP_TO_NUL.match(strings, at)
            files.append(posixpath.basename(decode_name(bytes(text[0]))) if text else "")
        elif info & 0xF == STT_FUNC and is_local:
            has_locals = True
            if number and value <= address < value + size:
                own = number
        elif strings.startswith(wanted, at):
            found[value] = number
    if own == len(files) - 1 and file.section(".note.gnu.gold-version"):
        own = None  # gold puts what a version script hides after the last file's symbols
    if scope:
        for variable in (*scope.variables(), *scope.unit_variables()):
            location = scope.location(variable)
            is_static = location and location.base == LINK_ADDRESS and location.loads == 1
            if location and is_static and location.offset in found:
                return location.offset
    if own:
        possible = [own if own in found.values() else _GLOBAL]
    else:
        unit = posixpath.basename(scope.root().text(dw.DW_AT_name)) if scope else ""
        is_known = unit != "" and unit in files
        possible = [n for n, each in enumerate(files) if each == unit or not (n and is_known)]
    addresses = [value for value, number in found.items() if number in possible]
    if len(addresses) != 1 or not has_locals:
        raise Unfetchable(f"the symbols do not show which '{name}' it is")
    return addresses[0]
