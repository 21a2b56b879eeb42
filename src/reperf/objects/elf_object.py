"""An object whose code is in an ELF file: a program, a library or the vdso."""

from __future__ import annotations

import logging
import os
from bisect import bisect_left
from collections.abc import Callable, Iterator
from threading import get_ident
from typing import TYPE_CHECKING

from reperf.base.lists import IntList, WordList
from reperf.dwarf.info.page_cache import PageCache
from reperf.errors import ReperfError
from reperf.objects.code import NO_SYMBOLS, CodeObject, Span, Symbol
from reperf.objects.elf.compression import inflate
from reperf.objects.elf.file import ET_REL, PF_X, ElfFile
from reperf.objects.go.module import find_module
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.locate.cache import BINARY, DEBUG, VDSO, Part
from reperf.objects.locate.finder import DebugFiles, Finder, Search
from reperf.objects.symbols.folded import alias_of, folded_aliases, linker_can_fold
from reperf.objects.symbols.named import Demangle, NamedRange, Symbols, elf_symbols, table_contents
from reperf.objects.symbols.plt import plt_ranges, plt_sections
from reperf.objects.symbols.sources import is_code, is_local
from reperf.objects.symbols.table import fill_gaps
from reperf.parallel import Once

if TYPE_CHECKING:
    from reperf.dwarf.cfi.index import FrameIndex
    from reperf.dwarf.info.source import DebugInfo, InlineChains
    from reperf.objects.go.pclntab import Pclntab
    from reperf.objects.locate.split_files import SplitFileFinder

log = logging.getLogger(__name__)

MAX_SPANS = 256


class ElfObject(CodeObject):
    def __init__(
        self, ref: ObjectRef, demangle: Demangle, finder: Finder, pages: PageCache
    ) -> None:
        super().__init__(ref, demangle)
        self._finder = finder
        self._search = Once(self._start_search)
        self._binary = Once(lambda: self._guarded(self._search().binary, "names"))
        self._debug_files = Once(self._find_debug_files)
        self._stub_sections = Once(self._find_stub_sections)
        self._stubs = Once(lambda: self._guarded(self._read_stubs, "PLT names") or NO_SYMBOLS)
        self._source = Once(self._open_source)
        self._eh_frame = Once(self._index_eh_frame)
        self._function_bounds = Once(self._find_function_bounds)
        self._bounded: set[int] = set()
        self._names_local_functions = Once(self._find_local_function)
        self._go = Once(lambda: self._guarded(self._open_go_table, "Go names"))
        self._linker_can_fold = Once(self._ask_linker)
        self._pages = pages
        self._lines_lock = pages.lock  # a name may need DWARF, and any thread may ask for a name
        self._has_lost_lines = False
        self._trying_thread: int | None = None
        self._strings: list[str] = []

    def binary(self) -> ElfFile | None:
        return self._binary()

    def debug_file(self) -> ElfFile | None:
        symbols, dwarf = self._debug_files()
        for file in (dwarf, self.binary(), symbols):
            if file and (file is dwarf or file.has_data(".debug_frame")):
                return file
        return None

    def any_file(self) -> ElfFile | None:
        return self.binary() or next(filter(None, self._debug_files()), None)

    def debug_info(self) -> DebugInfo | None:
        source = self._source()
        return source[0] if source else None

    def eh_frame(self) -> FrameIndex | None:
        return self._eh_frame()

    def go_frame_size(self, offset: int) -> int | None:
        table, address = self._go(), self.link_address(offset)
        if table is None or address is None:
            return None
        with self._lines_lock:
            return self._guarded(lambda: table.frame_size(address), "Go frames")

    def go_start_lines(self, offsets: WordList) -> dict[str, int]:
        if (table := self._go()) is None:
            return {}
        addresses = self.link_addresses(offsets)
        with self._lines_lock:
            return self._guarded(lambda: table.start_lines(addresses), "Go start lines") or {}

    def symbol_indexes(self, offsets: WordList) -> IntList:
        """Symbols come first, then the functions that have only an unwind entry, then PLT stubs."""
        addresses, table = self.link_addresses(offsets), self._symbols().table
        indexes = table.find_all(addresses, 0, IntList())
        if not table.all_have_sizes(indexes):
            starts, ends = self._function_bounds()
            if sizeless := table.without_sizes(indexes):
                for group in sizeless:
                    self._bound(group)
                indexes = table.find_all(addresses, 0, IntList())  # some may have become shorter
            fill_gaps(addresses, starts, ends, len(table), indexes)
        if self._stub_sections().table.covers_any(addresses):
            first_stub = len(table) + len(self._function_bounds()[0])
            self._stubs().table.find_all(addresses, first_stub, indexes)
        return indexes

    def symbols(self, indexes: IntList) -> list[Symbol]:
        first_entry = len(self._symbols())
        found = self._listed_symbols(indexes.part(0, bisect_left(indexes, first_entry)))
        if len(found) < len(indexes):
            starts, ends = self._function_bounds()
            first_stub = first_entry + len(starts)
            entries = indexes.part(len(found), bisect_left(indexes, first_stub))
            bounds = starts.picked(entries, -first_entry), ends.picked(entries, -first_entry)
            found += self._symbols_of([""] * len(entries), *bounds)
            if stubs := [index - first_stub for index in indexes.part(len(found), len(indexes))]:
                found += self._symbols_in(self._stubs(), IntList(stubs))
        return found

    def find_symbols(self, name: str) -> list[Symbol]:
        if not name.endswith("@plt"):
            return super().find_symbols(name)
        stubs = self._symbols_in(self._stubs(), IntList(range(len(self._stubs()))))
        return [stub for stub in stubs if stub.name == name]

    def inline_chains(self, offsets: WordList, lines: bool) -> InlineChains | None:
        with self._lines_lock:
            chains = self._mangled_chains(offsets, lines)
            if chains is None:
                return None
            self._strings += map(self._demangle, chains.strings[len(self._strings) :])
            return chains._replace(strings=self._strings)

    def slow_parts(self, chains: bool, lines: bool) -> list[Once[object]]:
        reader = self.debug_info() if chains else None
        return list(reader.compressed_sections(lines)) if reader else []

    def try_ahead(self, asking: Callable[[], None]) -> bool:
        self._trying_thread = get_ident()
        try:
            asking()
        except ReperfError:
            with self._lines_lock:
                self._source, self._strings = Once(self._open_source), []
            return False
        finally:
            self._trying_thread = None
        return True

    @property
    def is_missing(self) -> bool:
        return self.binary() is None

    def fetch(self) -> None:
        self._debug_files()

    def parts(self) -> Iterator[Part]:
        ref, binary = self.ref, self.binary()
        if binary:
            role = VDSO if ref.kind is ObjectKind.VDSO else BINARY
            yield Part.of_elf(ref.path, ref.build_id and binary.build_id, role, binary)
        symbols, dwarf = self._debug_files()
        if (debug := dwarf or symbols) and debug is not binary:
            path = ref.path if debug.build_id else f"{ref.path}.debug"
            yield Part.of_elf(path, debug.build_id, DEBUG, debug)
        if source := self._source():
            yield from source[1].opened.values()

    def _mangled_chains(self, offsets: WordList, lines: bool) -> InlineChains | None:
        reader = None if self._has_lost_lines else self.debug_info() or self._go()
        if reader is None:
            return None
        try:
            with self._lines_lock:
                return reader.inline_chains(self.link_addresses(offsets), lines)
        except ReperfError as error:
            if self._trying_thread == get_ident():
                raise
            log.warning("no lines or inline frames for %s: %s", self.ref.name, error)
            self._has_lost_lines = True
            return None

    def _listed_symbols(self, groups: IntList) -> list[Symbol]:
        """Those of the symbol table."""
        table = self._symbols().table
        for group in table.without_sizes(groups):
            self._bound(group)
        found = self._symbols_in(self._symbols(), groups)
        for place in table.places_with_aliases(groups):
            if name := self._folded_name(groups[place], found[place].offset):
                found[place] = found[place]._replace(name=name)
        return found

    def _folded_name(self, group: int, offset: int) -> str | None:
        """If functions were folded here, the name of the one whose lines and inlines we give."""
        symbols = self._symbols()
        if self.ref.in_kernel or self._debug_files().dwarf is None:
            return None
        aliases = folded_aliases(symbols, group, self._linker_can_fold(), self._demangle)
        if not aliases:
            return None
        chains = self._mangled_chains(WordList([offset]), lines=False)
        if chains is None or not chains.names or (name := chains.names[len(chains.names) - 1]) < 0:
            return None
        alias = alias_of(chains.strings[name], aliases, self._demangle)
        return alias and self._demangle(alias)

    def _ask_linker(self) -> bool:
        file = self._debug_files().dwarf
        return bool(file and self._guarded(lambda: linker_can_fold(file), "linker name"))

    def _index_eh_frame(self) -> FrameIndex | None:
        from reperf.objects.elf.unwind_sections import eh_frame_index

        binary = self.binary()
        return eh_frame_index(binary) if binary else None

    def _find_function_bounds(self) -> tuple[WordList, WordList]:
        """The starts and ends of the unwind entries. Symbols without a size are cut to fit them."""
        binary = self.binary()
        try:
            index = self.eh_frame() if binary and binary.loads else None
        except ReperfError as error:
            log.debug("%s", error)
            index = None
        if index is None:
            return WordList(), WordList()
        self._symbols().table.bound_by(index.starts, index.ends)
        return index.starts, index.ends

    def _bound(self, group: int) -> None:
        """Ends a symbol that has no size with its unwind entry, or else with its code."""
        table = self._symbols().table
        if group in self._bounded:
            return
        (starts, ends), start = self._function_bounds(), table.starts[group]
        entry = starts.count_at_most(start) - 1
        if (entry < 0 or start >= ends[entry]) and not self._names_local_functions():
            size = self._reached_size(start, table.ends[group] - start)
            if size is not None:
                table.ends[group] = min(table.ends[group], start + size)
        self._bounded.add(group)

    def _find_local_function(self) -> bool:
        """If the table has those too, then the next symbol shows where a function ends."""
        kinds = set(self._symbols().table.traits.to_array())
        return any(is_code(traits) and is_local(traits) for traits in kinds)

    def _reached_size(self, address: int, limit: int) -> int | None:
        from reperf.objects.symbols.extent import MAX_FOLLOWED_SIZE, reached_size
        from reperf.objects.x86_encoding import LONGEST_INSTRUCTION

        binary, offset = self.binary(), self.offset_of(address)
        if binary is None or offset is None or self.ref.in_kernel:
            return None
        loads = (load for load in binary.loads if load.flags & PF_X)
        if not any(0 <= address - load.address < load.file_size for load in loads):
            return None
        code = self.code(offset, min(limit + LONGEST_INSTRUCTION, MAX_FOLLOWED_SIZE))
        return reached_size(code, binary.machine) if code else None

    def _open_go_table(self) -> Pclntab | None:
        binary = self.binary()
        module = find_module(binary) if binary else None
        if binary is None or module is None:
            return None
        from reperf.objects.go.pclntab import Pclntab

        return Pclntab(binary, module)

    def _start_search(self) -> Search:
        return Search(self.ref, self._finder)

    def _find_debug_files(self) -> DebugFiles:
        found = self._guarded(lambda: self._search().debug_files(self.binary()), "debug file")
        return found or DebugFiles(None, None)

    def _find_spans(self) -> list[Span]:
        if binary := self.binary():
            loads = binary.loads[:MAX_SPANS]
            return [Span(load.offset, load.file_size, load.address) for load in loads]
        symbols, dwarf = self._debug_files()
        if (debug := symbols or dwarf) is None:
            return []
        segments = [load for load in debug.loads if load.flags & PF_X][:MAX_SPANS]
        found = [
            (code, self._finder.fixed_addresses.offsets(self.ref, debug, code)) for code in segments
        ]
        if not any(offsets for _, offsets in found):
            return _code_span(debug)
        certain = [(code, min(offsets)) for code, offsets in found if len(offsets) == 1]
        return [Span(offset, code.memory_size, code.address) for code, offset in certain]

    def _read_symbols(self) -> Symbols | None:
        binary = self.binary()
        full = self._debug_files().symbols
        go = None if full else self._go()
        if full is None and binary:
            full = self._guarded(lambda: _mini_debug_info(binary), "MiniDebugInfo")
        both = self._guarded(lambda: elf_symbols(full, binary, go), "symbol table")
        return elf_symbols(None, binary) if both is None else both

    def _find_stub_sections(self) -> Symbols:
        binary = self.binary()
        sections = plt_sections(binary) if binary and binary.loads else []
        return Symbols.of(NamedRange(s.name, s.address, s.size) for s in sections)

    def _read_stubs(self) -> Symbols | None:
        binary, symbols = self.binary(), self._symbols()

        def function_at(address: int) -> str | None:
            group = symbols.table.find(address)
            if group < 0 or symbols.start_of(group) != address:
                return None
            return symbols.name_of(group, str)

        return Symbols.of(plt_ranges(binary, function_at)) if binary else None

    def _open_source(self) -> tuple[DebugInfo, SplitFileFinder] | None:
        file = self._debug_files().dwarf
        # The DWARF of a module means nothing until it is relocated.
        if file is None or not file.loads or file.type == ET_REL:
            return None
        from reperf.dwarf.info.source import DebugInfo
        from reperf.objects.locate.split_files import SplitFileFinder

        split_files = SplitFileFinder(self.ref, file, self._finder)
        return DebugInfo(file, split_files, self._pages), split_files

    def _explain(self) -> str | None:
        if self._debug_files().symbols:
            return None
        if self.binary():
            if self.ref.kind is ObjectKind.VDSO:
                return None
            if objection := self._search().debug_objection:
                return f"{objection}: add the right one with 'reperf buildid-cache -a'"
            return "stripped: install the debug package, or set DEBUGINFOD_URLS"
        if self.ref.path.endswith(".dll"):
            return "precompiled .NET code is in no perf map: set DOTNET_ReadyToRun=0"
        remedy = "pass --symfs, or run 'reperf archive' where it was recorded"
        is_unchecked = self.ref.build_id is None and not self._finder.search_paths.symfs
        if is_unchecked and os.path.isfile(self.ref.path):
            remedy = "pass --symfs DIR, or --symfs / if the file here is the one that ran"
        if objection := self._search().objection:
            return f"{objection}: {remedy}"
        if self.ref.build_id is None and not self._finder.search_paths.trusts_own_paths:
            return f"recorded elsewhere with no build id, so no file here can be trusted: {remedy}"
        return f"not found: {remedy}"


def _mini_debug_info(binary: ElfFile) -> ElfFile | None:
    """A compressed ELF file with the symbols that `.dynsym` lacks."""
    section = binary.section(".gnu_debugdata")
    packed = table_contents(binary, section) if section else None
    origin = f"{binary.path}: .gnu_debugdata"
    return ElfFile.from_bytes(inflate("xz", packed, origin), origin) if packed else None


def _code_span(debug: ElfFile) -> list[Span]:
    """Where the code lay in a binary of which only the debug file is left.

    The debug file has lost the file offsets. A linker gives each segment the first free offset that
    agrees with its address modulo its alignment, so they can be worked out again. A binary with
    several code segments was rewritten after linking, and may not follow that rule.
    """
    if sum(load.flags & PF_X for load in debug.loads) != 1:
        return []
    end = 0
    for load in debug.loads:
        offset = end + (load.address - end) % max(load.alignment, 1)
        if load.flags & PF_X and offset < 2**64:
            return [Span(offset, load.memory_size, load.address)]
        end = offset + load.memory_size
    return []
