"""Which files of a process were loaded at its start. Unlike plugins, those are never unloaded."""

from collections.abc import Mapping
from contextlib import suppress

from reperf.errors import ReperfError
from reperf.objects.code import CodeObject
from reperf.objects.elf.file import ET_EXEC, ElfFile
from reperf.objects.symbols.named import linked_section, table_contents
from reperf.text import decode_name
from reperf.tuples import NamedTuple

_PT_INTERP = 3
_DT_NEEDED, _DT_SONAME, _DT_FLAGS_1 = 1, 14, 0x6FFF_FFFB
_DF_1_PIE = 0x0800_0000
_MAX_NAME_SIZE = 4096


class _Links(NamedTuple):
    is_program: bool
    names: set[str]  # by which others may ask for it
    needed: set[str]


class Dependencies:
    def __init__(self) -> None:
        self._links: dict[int, _Links] = {}

    def loaded_at_start(self, objects: Mapping[int, CodeObject]) -> set[int]:
        """Of these numbered objects: the program, and the libraries that it needs."""
        for number in objects.keys() - self._links.keys():
            self._links[number] = _links_of(objects[number])
        found: set[int] = set()
        fresh = {number for number in objects if self._links[number].is_program}
        while fresh:
            found |= fresh
            needed = {name for number in fresh for name in self._links[number].needed}
            fresh = {each for each in objects.keys() - found if self._links[each].names & needed}
        return found


def _links_of(code: CodeObject) -> _Links:
    links = _Links(False, {code.ref.name, code.ref.path}, set())
    if binary := code.binary():
        with suppress(ReperfError):
            return _read_links(binary, links)
    return links


def _read_links(binary: ElfFile, links: _Links) -> _Links:
    is_program = binary.type == ET_EXEC
    can_run = any(each.type == _PT_INTERP for each in binary.segments)
    if dynamic := binary.section(".dynamic"):
        strings = table_contents(binary, linked_section(binary, dynamic))
        entries, entry = table_contents(binary, dynamic), binary.layout("WW")
        for tag, value in entry.iter_unpack(entries[: len(entries) - len(entries) % entry.size]):
            if tag in (_DT_NEEDED, _DT_SONAME):
                name = decode_name(bytes(strings[value : value + _MAX_NAME_SIZE]))
                (links.needed if tag == _DT_NEEDED else links.names).add(name)
                # Some libraries can be run. libc counts, since the program's file may be gone.
                if tag == _DT_SONAME and not name.startswith("libc.so"):
                    can_run = False
            elif tag == _DT_FLAGS_1 and value & _DF_1_PIE:
                is_program = True
    return links._replace(is_program=is_program or can_run)
