"""Source lines and chains of inlined functions, for addresses in one object."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from reperf.base.lists import IntList, WordList
from reperf.dwarf.info.addr2line import Addr2Line
from reperf.dwarf.info.address_maps import AddressMaps
from reperf.dwarf.info.entries import Entry
from reperf.dwarf.info.inputs import DwarfFile, SplitFiles
from reperf.dwarf.info.names import Strings
from reperf.dwarf.info.page_cache import PageCache
from reperf.dwarf.info.section_bytes import SectionBytes
from reperf.dwarf.info.sections import Section
from reperf.dwarf.info.split_units import OutsideUnits
from reperf.dwarf.info.units import DebugSections, UnitList
from reperf.parallel import Once
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.dwarf.info.scope import Scope, SourceLine

SHF_EXECINSTR = 0x4


class InlineChains(NamedTuple):
    """Address `i` has the levels `starts[i]` up to `starts[i + 1]`; none if nothing covers it.

    The innermost inlined function comes first and the real function last. The first level's line
    is the address's own, and each later one's is where it calls the level before it. `names` and
    `files` index `strings`, or are -1. An unknown line is 0.
    """

    starts: IntList
    names: IntList
    files: IntList
    lines: IntList
    discriminators: IntList
    strings: list[str]


def _code_bounds(file: DwarfFile) -> tuple[int, int]:
    """Empty for a file that was never linked, whose debug sections still await relocation."""
    code = [part for part in file.sections if part.flags & SHF_EXECINSTR and part.address]
    end = max((part.address + part.size for part in code), default=0)
    return min((part.address for part in code), default=0), min(end, (1 << 64) - 1)


class DebugInfo:
    """Decodes only the units that addresses hit. For one thread at a time.

    Damage raises CorruptInput, after which the object is of no further use.
    """

    def __init__(
        self, file: DwarfFile, split_files: SplitFiles, cache: PageCache | None = None
    ) -> None:
        self._file = file
        self._cache, root = cache or PageCache(), Entry()
        self._outside = outside = OutsideUnits(file, split_files, self._cache, root)
        self._sections = DebugSections(file, self._cache, root, open_shared=lambda: outside.shared)
        self._strings = Strings(file.path)
        self.strings = self._strings.texts

    def inline_chains(self, link_addresses: WordList, lines: bool) -> InlineChains:
        """Without `lines`, no line table is decoded and only the names are filled in."""
        starts, names, files, numbers, discriminators = self._resolver.resolve(
            link_addresses, lines
        )
        return InlineChains(starts, names, files, numbers, discriminators, self.strings)

    def compressed_sections(self, lines: bool) -> list[Once[SectionBytes]]:
        """Those that `inline_chains` will have to inflate. Any thread may do that for it."""
        packed = {section.name for section in self._file.sections if section.compressed}
        return [each.contents for each in self._sections.usual(lines) if each.name in packed]

    def function_scope(self, link_address: int) -> "Scope | None":
        from reperf.dwarf.info.line2addr import function_scope

        return function_scope(self._resolver, link_address)

    def copies_of_lines(self, file: str, first: int, last: int) -> "dict[SourceLine, list[Scope]]":
        """Each line's statement rows, in each function and inlined copy that has code for it.

        `file` is a whole path, or any number of its last components.
        """
        from reperf.dwarf.info.line2addr import copies_of_lines

        return copies_of_lines(self._resolver, file, first, last)

    def inlined_copies(self, function: str, demangle: Callable[[str], str] = str) -> "list[Scope]":
        """Where each inlined copy of a function is entered.

        `function` is its bare name, its linkage name, or its qualified name with or without
        parameters.
        """
        from reperf.dwarf.info.line2addr import inlined_copies

        def is_wanted(bare: str, full: str) -> bool:
            if function in (bare, full):
                return True
            if bare.partition("<")[0] not in function:  # spares demangling nearly every name
                return False
            name = demangle(full)
            return name == function or name.startswith(function + "(")

        return inlined_copies(self._resolver, is_wanted)

    @cached_property
    def _resolver(self) -> Addr2Line:
        maps = AddressMaps(*_code_bounds(self._file), self._file.path)
        aranges = Section(self._file, ".debug_aranges", self._cache)
        return Addr2Line(
            UnitList(self._sections), aranges, maps, self._strings, self._outside.split
        )
