"""What the rest of reperf sees of one binary, kernel, module or piece of JIT code."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from operator import sub
from typing import TYPE_CHECKING, TypeVar

from reperf.base.lists import IntList, WordList
from reperf.errors import ReperfError
from reperf.objects.elf.file import ElfFile
from reperf.objects.identity import ObjectRef
from reperf.objects.symbols.named import Demangle, Symbols, bare_name
from reperf.objects.symbols.table import translated
from reperf.parallel import Once
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.dwarf.cfi.index import FrameIndex
    from reperf.dwarf.info.source import DebugInfo, InlineChains
    from reperf.objects.jitdump import CodeLoad, JitDump
    from reperf.objects.locate.cache import Part
    from reperf.objects.perf_map.reuse import MapLoad

log = logging.getLogger(__name__)

T = TypeVar("T")

EVERYWHERE = 2**64 - 1
NO_SYMBOLS = Symbols.of([])


class Symbol(NamedTuple):
    name: str  # empty for a function that is known only by its unwind entry
    offset: int
    size: int


class Span(NamedTuple):
    """`size` bytes that start at an offset into the object, and at a link address."""

    offset: int
    size: int
    address: int


class CodeObject:
    """Reads nothing until it is asked, and never raises for a missing or damaged file.

    This base stands for code of which nothing is known. Each kind of object has a subclass.
    """

    def __init__(self, ref: ObjectRef, demangle: Demangle) -> None:
        self.ref = ref
        self._demangle = demangle
        self._damage: str | None = None
        self._spans = Once(self._find_spans)
        self._symbols = Once(lambda: self._guarded(self._read_symbols, "names") or NO_SYMBOLS)

    def binary(self) -> ElfFile | None:
        """The verified file with the code and `.eh_frame`."""
        return None

    def any_file(self) -> ElfFile | None:
        """The binary, or else a debug file, which has the same segments."""
        return None

    def debug_file(self) -> ElfFile | None:
        """The verified file with the DWARF sections, which may be the binary itself."""
        return None

    def debug_info(self) -> DebugInfo | None:
        """The reader of the debug file's lines, by link address. Damage makes it raise."""
        return None

    def eh_frame(self) -> FrameIndex | None:
        """The binary's unwind entries, indexed once. Damage may make it raise."""
        return None

    def go_frame_size(self, offset: int) -> int | None:
        """From Go's function table, which even a stripped binary has."""
        return None

    def go_start_lines(self, offsets: WordList) -> dict[str, int]:
        """By name, the first lines of the Go functions at these offsets. From Go 1.20 on."""
        return {}

    def jitdump(self) -> JitDump | None:
        return None

    def link_address(self, offset: int) -> int | None:
        for span in self._spans():
            if (distance := (offset - span.offset) % 2**64) < span.size:
                return (span.address + distance) % 2**64
        return None

    def link_addresses(self, offsets: WordList) -> WordList:
        """All ones for an offset that has none."""
        addresses = translated(offsets, 0, 0, 0, WordList())
        for span in reversed(self._spans()):
            translated(offsets, span.offset, span.size, span.address, addresses)
        return addresses

    def offset_of(self, link_address: int) -> int | None:
        for span in self._spans():
            if (distance := (link_address - span.address) % 2**64) < span.size:
                return (span.offset + distance) % 2**64
        return None

    def code(self, offset: int, size: int) -> bytes | None:
        """The bytes at `offset`: fewer than `size` where the file ends first."""
        file, address = self.binary(), self.link_address(offset)
        start = None if file is None or address is None else file.file_offset(address)
        if file is None or start is None or start >= file.size:
            return None
        return self._guarded(lambda: file.read(start, min(size, file.size - start)), "code")

    def symbol_indexes(self, offsets: WordList) -> IntList:
        """For each offset an index for `symbol`, or -1."""
        return self._symbols().table.find_all(self.link_addresses(offsets), 0, IntList())

    def symbol(self, index: int) -> Symbol:
        return self.symbols(IntList([index]))[0]

    def symbols(self, indexes: IntList) -> list[Symbol]:
        """The indexes rise."""
        return self._symbols_in(self._symbols(), indexes)

    def function_at(self, offset: int) -> Symbol | None:
        """With or without a name."""
        index = self.symbol_indexes(WordList([offset]))[0]
        return None if index < 0 else self.symbol(index)

    def symbol_at(self, offset: int) -> Symbol | None:
        """Only one with a name."""
        symbol = self.function_at(offset)
        return symbol if symbol and symbol.name else None

    def is_declared_function(self, offset: int) -> bool:
        """Whether the symbol there has that type, which a plain label lacks."""
        index, symbols = self.symbol_indexes(WordList([offset]))[0], self._symbols()
        return 0 <= index < len(symbols) and symbols.is_function(index)

    def ends_function(self, offset: int) -> bool:
        """Whether a declared function's size ends just before this offset. No name is read.

        One without a size does not count: it reaches only to the next label.
        """
        index, symbols = self.symbol_indexes(WordList([offset - 1]))[0], self._symbols()
        if not 0 <= index < len(symbols):
            return False
        is_last = symbols.table.ends[index] - 1 == self.link_address(offset - 1)
        return is_last and symbols.table.has_size(index) and symbols.is_function(index)

    def variable_at(self, link_address: int) -> tuple[str, int]:
        """The name, or none, and the distance into it. One in `.bss` has no offset to go by."""
        symbols = self._symbols()
        if (group := symbols.table.find(link_address)) < 0:
            return "", 0
        return symbols.name_of(group, self._demangle), link_address - symbols.start_of(group)

    def functions(self) -> Iterator[Symbol]:
        """Every function under each of its names, by address."""
        symbols = self._symbols()
        indexes = IntList(symbols.functions())
        for index, symbol in zip(indexes, self.symbols(indexes), strict=True):
            for alias in dict.fromkeys(symbols.aliases(index)):
                yield symbol._replace(name=self._demangle(alias))

    def find_symbols(self, name: str) -> list[Symbol]:
        """By any alias: mangled, as printed, or without its version, parameters or template."""
        symbols = self._symbols()
        aliases = [(n, alias) for n in range(len(symbols)) for alias in symbols.aliases(n)]
        found = [n for n, alias in aliases if name in (alias, alias.partition("@")[0])]
        if not found:
            word = max(re.findall(r"\w+", bare_name(name).rpartition("::")[2]), key=len, default="")
            word = "" if "operator" in name or name.startswith("std::") else word
            texts = ((n, self._demangle(alias)) for n, alias in aliases if word in alias)
            found = [n for n, text in texts if name in (text, bare_name(text))]
        return self.symbols(IntList(dict.fromkeys(found)))

    def inline_chains(self, offsets: WordList, lines: bool) -> InlineChains | None:
        """Inlined functions and source lines, with names demangled. None if there are none."""
        return None

    def slow_parts(self, chains: bool, lines: bool) -> list[Once[object]]:
        """What naming will need, and another thread can work out with little use of the GIL."""
        return []

    def try_ahead(self, asking: Callable[[], None]) -> bool:
        """Calls `asking`. If that meets damage in the lines, it ends there and this gives False.

        The damage is then neither reported nor remembered. So what is said of it, and which names
        it costs, do not depend on how far ahead of need a reader was.
        """
        asking()
        return True

    @property
    def is_missing(self) -> bool:
        """Whether a file that the recording depends on was not found, or was not the right one."""
        return False

    @property
    def problem(self) -> str | None:
        """Why it lacks names, and the remedy."""
        self._symbols()
        return self._damage or self._explain()

    @property
    def why_nameless(self) -> str | None:
        """Why sampled code in it has no name, and the remedy."""
        return self.problem

    def map_loads(self, dumped: Sequence[CodeLoad] = ()) -> list[MapLoad]:
        """A perf map's code in reused memory, or all that follows the code in its JIT's dump."""
        return []

    def is_whole_map(self) -> bool:
        """Whether it is a perf map that has all the lines that its JIT wrote."""
        return False

    def newer_code(self) -> list[tuple[int, int]]:
        """The addresses that a JIT has listed since its file was read, or since the last call."""
        return []

    def fetch(self) -> None:
        """Finds the files now, downloading them if that is allowed."""

    def parts(self) -> Iterator[Part]:
        """The files that another machine needs to give the same answers."""
        return iter(())

    def _find_spans(self) -> list[Span]:
        return [Span(0, EVERYWHERE, 0)]

    def _read_symbols(self) -> Symbols | None:
        return None

    def _explain(self) -> str | None:
        return None

    def _symbols_in(self, symbols: Symbols, groups: IntList) -> list[Symbol]:
        names, table = symbols.names_of(groups, self._demangle), symbols.table
        return self._symbols_of(names, table.starts.picked(groups), table.ends.picked(groups))

    def _symbols_of(self, names: list[str], starts: WordList, ends: WordList) -> list[Symbol]:
        offsets = starts.part(0, len(starts))  # one that lies in no span keeps its link address
        for span in reversed(self._spans()):
            translated(starts, span.address, span.size, span.offset, offsets)
        return list(map(Symbol._make, zip(names, offsets, map(sub, ends, starts), strict=True)))

    def _guarded(self, read: Callable[[], T], lost: str) -> T | None:
        """None if the file is damaged, which is reported once. `lost` names what was being read."""
        try:
            return read()
        except ReperfError as error:
            if self._damage is None:
                log.warning("no %s for %s: %s", lost, self.ref.name, error)
            self._damage = str(error)
            return None
