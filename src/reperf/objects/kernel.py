"""The kernel and its modules. Names come from kallsyms where it fits, and else from ELF files."""

import logging
from collections.abc import Iterator

from reperf.base.lists import IntList, WordList
from reperf.dwarf.info.page_cache import PageCache
from reperf.objects.code import EVERYWHERE, CodeObject, Span, Symbol
from reperf.objects.elf.file import ElfFile
from reperf.objects.elf_object import ElfObject
from reperf.objects.host import KALLSYMS, loaded_module_id
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.locate.cache import KERNEL_NAME, SYMBOLS, Part, confined
from reperf.objects.locate.finder import Finder, Search
from reperf.objects.symbols.kallsyms import KallsymsFiles
from reperf.objects.symbols.kallsyms_text import Kallsyms
from reperf.objects.symbols.named import UP_TO_BLANK, NamedRange, Symbols, symbol_address
from reperf.objects.symbols.sources import read_kallsyms
from reperf.objects.symbols.table import translated
from reperf.parallel import Once
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

PAGE_SIZE = 4096
MAX_GENERATED_SIZE = 2**32 - 1  # its mapping has the true size
_REMEDY = "pass --kallsyms or --vmlinux, or run 'reperf archive' where it was recorded"
_BUCKET = "[kernel]"
_HIDDEN = "its addresses are all zero; read it as root, or set kernel.kptr_restrict to 0"
_UNANCHORED = (
    "the recording does not say where the kernel lay (see kernel.kptr_restrict); "
    "if the machine has not restarted since, pass --kallsyms /proc/kallsyms"
)


class Listing(NamedTuple):
    """One object's share of a kallsyms file."""

    source: Kallsyms
    symbols: Symbols
    origin: int  # the object's offset of the file's address 0


class _ListedObject(ElfObject):
    """Kernel names are not demangled, as in perf."""

    def __init__(
        self, ref: ObjectRef, finder: Finder, pages: PageCache, files: KallsymsFiles
    ) -> None:
        super().__init__(ref, str, finder, pages)
        self._files = files
        self._local_search = Search(ref, finder._replace(debuginfod=None))
        self._objection: str | None = None
        self._is_one_bucket = False
        self._listing = Once(self._find_listing)

    @property
    def is_missing(self) -> bool:
        return not self._symbols()

    def symbol_indexes(self, offsets: WordList) -> IntList:
        if listing := self._listing():
            addresses = translated(offsets, listing.origin, EVERYWHERE, 0, WordList())
            return listing.symbols.table.find_all(addresses, 0, IntList())
        return super().symbol_indexes(offsets)

    def symbols(self, indexes: IntList) -> list[Symbol]:
        if (listing := self._listing()) is None:
            return super().symbols(indexes)
        symbols = listing.symbols
        offsets = [(symbols.start_of(index) + listing.origin) % 2**64 for index in indexes]
        sizes = map(symbols.size_of, indexes)
        return list(map(Symbol, symbols.names_of(indexes, str), offsets, sizes))

    def slow_parts(self, chains: bool, lines: bool) -> list[Once[object]]:
        return [self._listing]

    def parts(self) -> Iterator[Part]:
        listing = self._listing()
        if listing:
            text = listing.source.text
            is_reusable = self.ref.anchor_address and not self._is_one_bucket
            if self.ref.kind is ObjectKind.KERNEL and self.ref.build_id and is_reusable:
                yield Part.of_bytes(KERNEL_NAME, self.ref.build_id.spellings()[0], SYMBOLS, text)
            else:
                yield Part.of_bytes(KALLSYMS, None, SYMBOLS, text)
        if not listing or self._finder.vmlinux:  # else not worth its hundreds of megabytes
            yield from super().parts()

    def _start_search(self) -> Search:
        """The kernel's debug file is far too large to download for its lines alone."""
        return self._local_search if self._listing() else super()._start_search()

    def _symbol_file_in(self, search: Search) -> ElfFile | None:
        return self._guarded(lambda: search.debug_files(search.binary()).symbols, "names")

    def _read_symbols(self) -> Symbols | None:
        listing = self._listing()
        return listing.symbols if listing else super()._read_symbols()

    def _find_listing(self) -> Listing | None:
        hidden = None
        for source in self._files:
            found = self._listing_in(source)
            if isinstance(found, Listing):
                log.debug("%s: symbols from %s", self.ref.name, source.path)
                return found
            log.debug("%s: skipped %s: %s", self.ref.name, source.path, found)
            self._objection = self._objection or f"{source.path}: {found}"
            hidden = hidden or (source if found is _HIDDEN else None)
        if hidden is None or self._symbol_file_in(Search(self.ref, self._finder)):
            return None
        # Thousands of bare addresses would bury the user's own frames.
        self._is_one_bucket = True
        self._files.warn_once(f"kernel code is shown as {_BUCKET}: {hidden.path}: {_HIDDEN}")
        bucket = NamedRange(_BUCKET, 0, EVERYWHERE)
        return Listing(hidden, Symbols.of([bucket]), 0)

    def _listing_in(self, source: Kallsyms) -> Listing | str:
        """The listing, or why this file does not give one."""
        raise NotImplementedError

    def _explain(self) -> str | None:
        if self._symbols() and not self._is_one_bucket:
            return None
        cause = self._files.mismatch() or "no symbols were found"
        return self._objection or f"{cause}: {_REMEDY}"


class KernelObject(_ListedObject):
    """KASLR moves the whole kernel on each boot. The anchor symbol tells how far."""

    def address_of(self, name: str) -> int | None:
        """Where a symbol lay in the recorded boot."""
        if listing := self._listing():
            listed = listing.source.address_of(name)
            return (listed + listing.origin) % 2**64 if listed else None
        file = self._debug_files().symbols
        linked = self._guarded(lambda: symbol_address(file, name), "names") if file else None
        return None if linked is None else self.offset_of(linked)

    def _find_listing(self) -> Listing | None:
        if named := self._finder.vmlinux:
            if (file := self._symbol_file_in(self._local_search)) and file.path == named:
                return None
            cause = self._local_search.objection or f"{named} has no symbol table"
            log.warning("--vmlinux is not used: %s", cause)
        return super()._find_listing()

    def _listing_in(self, source: Kallsyms) -> Listing | str:
        table = read_kallsyms(source.text, b"")
        anchor = source.address_of(self.ref.anchor_symbol or "_text")
        if not table:
            return _HIDDEN if anchor == 0 else "it lists no kernel symbols"
        slide = 0
        if anchor and self.ref.anchor_address:
            slide = (self.ref.anchor_address - anchor) % 2**64
        elif not source.is_vouched_for:
            return _UNANCHORED
        if slide % PAGE_SIZE:
            return f"its {self.ref.anchor_symbol} shows that it is from another kernel"
        return Listing(source, Symbols(table, [source.text], UP_TO_BLANK), slide)

    def _explain(self) -> str | None:
        listing = self._listing()
        if listing and self.ref.text_size and listing.source.address_of("_etext") is None:
            return f"{listing.source.path} is cut short, as it has no _etext: {_REMEDY}"
        return super()._explain()

    def _find_spans(self) -> list[Span]:
        symbols, dwarf = self._debug_files()
        vmlinux = symbols or dwarf or self.binary()
        if vmlinux is None:
            return [] if self._listing() is None else [Span(0, EVERYWHERE, 0)]
        anchor = self._guarded(lambda: symbol_address(vmlinux, self.ref.anchor_symbol), "lines")
        if anchor is not None and self.ref.anchor_address:
            return [Span((self.ref.anchor_address - anchor) % 2**64, EVERYWHERE, 0)]
        return [Span(0, EVERYWHERE, 0)] if vmlinux.path == self._finder.vmlinux else []


class ModuleObject(_ListedObject):
    """A module lands somewhere new on each load, so only the recorded boot's kallsyms fits."""

    def _listing_in(self, source: Kallsyms) -> Listing | str:
        return self._doubt_of_build(source) or self._listing_by_address(source)

    @property
    def _listed_name(self) -> str:
        return self.ref.name.replace("-", "_")

    def _doubt_of_build(self, source: Kallsyms) -> str | None:
        """A module that is rebuilt and loaded again often lands where it was before.

        The cache keeps one kallsyms for each kernel, which may list an earlier or a later build.
        """
        recorded, is_live = self.ref.build_id, source.path == KALLSYMS
        if recorded is None or (source.is_vouched_for and not is_live):
            return None
        loaded = None
        if self._files.mismatch() is None:
            loaded = loaded_module_id(confined(self._listed_name.strip("[]")))
        if loaded and not recorded.matches(loaded):
            return f"the loaded module has build id {loaded}, but the recording needs {recorded}"
        if is_live:
            return None
        live = (other for other in self._files if other.path == KALLSYMS)
        if loaded and any(isinstance(self._listing_by_address(each), Listing) for each in live):
            return "it may list another build, and the recorded one is still loaded"
        if self._symbol_file_in(self._local_search):
            return "it may list another build, and the module's own file is at hand"
        return None

    def _listing_by_address(self, source: Kallsyms) -> Listing | str:
        table = read_kallsyms(source.text, self._listed_name.encode(errors="surrogateescape"))
        symbols = Symbols(table, [source.text], UP_TO_BLANK)
        first = next(symbols.functions(), None)
        if first is None:
            return _HIDDEN if source.address_of("_stext") == 0 else "it does not list this module"
        if not 0 <= table.starts[first] - self.ref.anchor_address < PAGE_SIZE:
            return "it has this module at another address, so it is from another boot"
        return Listing(source, symbols, -self.ref.anchor_address % 2**64)

    def _find_spans(self) -> list[Span]:
        return [Span(0, EVERYWHERE, 0)]


class GeneratedObject(CodeObject):
    """The recording itself names this code."""

    def _read_symbols(self) -> Symbols:
        return Symbols.of([NamedRange(self.ref.anchor_symbol, 0, MAX_GENERATED_SIZE)])
