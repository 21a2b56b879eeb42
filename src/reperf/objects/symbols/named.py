"""Symbol tables with their names. A name is made only when somebody asks for that symbol."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import cython

from reperf.base.cursor import Cursor
from reperf.errors import CorruptInput, LimitExceeded
from reperf.objects.elf.file import (
    EM_ARM,
    ET_REL,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHT_DYNSYM,
    SHT_SYMTAB,
    ElfFile,
    Section,
)
from reperf.objects.symbols.sources import add_elf_symbols, is_code, precedence
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I64
    from reperf.objects.symbols.table import SymbolTable

if TYPE_CHECKING:
    from reperf.objects.go.pclntab import Pclntab

MAX_NAME_SIZE = 1 << 16  # a longer name is cut
MAX_TABLE_SIZE = 1 << 30
MAX_SYMBOLS = 10_000_000
MAX_ALIASES = 1000  # that are compared

UP_TO_NUL = re.compile(rb"[^\0]*")
UP_TO_BLANK = re.compile(rb"\S*")
UP_TO_LINE_END = re.compile(rb"[^\r\n]*\S")
_BRACKETED = re.compile(r"<[^<>()]*>|\([^<>()]*\)")

Demangle = Callable[[str], str]


class NamedRange(NamedTuple):
    name: str
    start: int
    size: int


class Symbols:
    """A name's offset counts through `texts` as if they were joined, and `name_pattern` ends it."""

    def __init__(
        self, table: SymbolTable, texts: list[bytes | bytearray], name_pattern: re.Pattern[bytes]
    ) -> None:
        self.table = table
        self.texts = texts
        self.name_pattern = name_pattern
        self.bases = WordList(accumulate(map(len, texts), initial=0))

    @classmethod
    def of(cls, ranges: Iterable[tuple[str, int, int]]) -> Symbols:
        """Each is a name, a start and a size, as in `NamedRange`."""
        table = SymbolTable()
        text = bytearray()
        for name, start, size in ranges:
            table.add(start, size, start, len(text), 0)
            text += name.encode(errors="surrogateescape") + b"\0"
        table.seal()
        return cls(table, [text], UP_TO_NUL)

    def __len__(self) -> int:
        return len(self.table)

    def name_of(self, group: I64, demangle: Demangle) -> str:
        if self.table.newest_wins or not self.table.has_aliases(group):
            return demangle(self.name(self.table.newest(group)))
        return self.best_alias(group, demangle)

    def names_of(self, groups: IntList, demangle: Demangle) -> list[str]:
        return [self.name_of(group, demangle) for group in groups]

    def start_of(self, group: I64) -> int:
        return self.table.starts.items[group]

    def size_of(self, group: I64) -> int:
        return self.table.ends.items[group] - self.table.starts.items[group]

    def aliases(self, group: int) -> list[str]:
        """Every name at the group's address, as the file spells it."""
        return [self.name(entry) for entry in self.table.entries(group)]

    def functions(self) -> Iterator[int]:
        return filter(self.is_function, range(len(self.table)))

    def is_function(self, group: int) -> bool:
        return any(is_code(self.table.traits[entry]) for entry in self.table.entries(group))

    def text_number(self, entry: I64) -> I64:
        return self.bases.count_at_most(self.table.name_places.items[entry]) - 1

    def name(self, entry: I64) -> str:
        number: I64 = self.text_number(entry)
        at: I64 = self.table.name_places.items[entry] - self.bases.items[number]
        found = self.name_pattern.match(self.texts[number], at, at + MAX_NAME_SIZE)
        return found[0].decode("utf-8", "surrogateescape") if found else ""

    def best_alias(self, group: int, demangle: Demangle) -> str:
        """Chooses as perf does, so that both tools print the same name."""
        entries = self.table.entries(group)[:MAX_ALIASES]
        # perf gives a size to just one alias that has none: the last, in the first table it reads.
        first_text = self.text_number(entries[0])
        stretched = [entry for entry in entries if self.text_number(entry) == first_text].pop()
        names = {
            entry: demangle(self.name(entry))
            for entry in entries
            if entry == stretched or self.table.sizes[entry]
        }

        def merit(entry: int) -> tuple[tuple[bool, bool, bool], int, int]:
            name = names[entry]
            underscores = len(name) - len(name.lstrip("_"))
            return precedence(self.table.traits[entry]), -underscores, len(name)

        return names[max(names, key=merit)]


def bare_name(name: str) -> str:
    """`ns::f` from `void ns::f<int>(int) const [clone .cold]`."""
    name, replaced = name.replace("(anonymous namespace)::", "").partition(" [clone")[0], 1
    while replaced:
        name, replaced = _BRACKETED.subn("", name)
    words = [word for word in name.split() if word not in ("const", "volatile", "&", "&&")]
    return words.pop() if words else name  # compiled code has no negative indexes


def checked_lines(text: bytes, origin: str) -> bytes:
    """For a text with a symbol on each line."""
    if len(text) > MAX_SYMBOLS and text.count(b"\n") > MAX_SYMBOLS:
        raise LimitExceeded(f"{origin}: over {MAX_SYMBOLS} lines")
    return text


def symbol_section(file: ElfFile, kind: int = SHT_SYMTAB) -> Section | None:
    return next((section for section in file.sections if section.type == kind), None)


def linked_section(file: ElfFile, section: Section) -> Section:
    if not 0 < section.link < len(file.sections):
        raise CorruptInput(f"{file.path}: {section.name} links to no section")
    return file.sections[section.link]


def table_contents(file: ElfFile, section: Section) -> bytes | bytearray:
    if section.size > MAX_TABLE_SIZE:
        raise LimitExceeded(f"{file.path}: {section.name} is over {MAX_TABLE_SIZE >> 30} GiB")
    return file.contents(section)


def elf_symbols(
    full: ElfFile | None, dynamic: ElfFile | None, go: Pclntab | None = None
) -> Symbols:
    """The `.symtab` of one file, the `.dynsym` of another and Go's functions, by link address."""
    table = SymbolTable()
    texts: list[bytes | bytearray] = []
    for file, kind in ((full, SHT_SYMTAB), (dynamic, SHT_DYNSYM)):
        if file is None or (section := symbol_section(file, kind)) is None:
            continue
        entries = table_contents(file, section)
        if len(table.addresses) + len(entries) // (24 if file.bits == 64 else 16) > MAX_SYMBOLS:
            raise LimitExceeded(f"{file.path}: over {MAX_SYMBOLS} symbols")
        strings = table_contents(file, linked_section(file, section))
        ends = _section_ends(file)
        label_ends = (
            end if home.flags & SHF_EXECINSTR or "data" in home.name else 0
            for end, home in zip(ends, file.sections, strict=True)
        )
        add_elf_symbols(
            table,
            Cursor(entries, f"{file.path}: {section.name}", file.big_endian),
            Cursor(strings, file.path),
            file.bits,
            file.machine == EM_ARM,
            WordList(ends),
            WordList(label_ends),
            sum(map(len, texts)),
        )
        texts.append(strings)
    if go:
        texts.append(go.add_symbols(table, sum(map(len, texts))))
    table.seal()
    return Symbols(table, texts, UP_TO_NUL)


def symbol_address(file: ElfFile, name: str) -> int | None:
    """The value of the `.symtab` entry with this name, whatever its type."""
    section = symbol_section(file)
    if section is None or not name:
        return None
    strings = table_contents(file, linked_section(file, section))
    # A linker may store a name as the tail of a longer one, so every occurrence counts.
    spelled = re.escape(name.encode(errors="surrogateescape") + b"\0")
    offsets = {found.start() for found in re.finditer(spelled, strings)}
    layout = file.layout("I4xQ8x" if file.bits == 64 else "II8x")
    rows: Iterator[tuple[int, int]] = whole_rows(layout, table_contents(file, section))
    return next((value for offset, value in rows if offset in offsets), None)


def whole_rows(layout: struct.Struct, data: bytes | bytearray) -> Iterator[Any]:
    return layout.iter_unpack(memoryview(data)[: len(data) - len(data) % layout.size])


def _section_ends(file: ElfFile) -> list[int]:
    """0 for a section that is not loaded, or whose address the file does not tell."""
    ends = [min(s.address + s.size, 2**64 - 1) if s.flags & SHF_ALLOC else 0 for s in file.sections]
    if file.type != ET_REL:
        return ends
    # The kernel loads a module's code sections in order, so the first lies at its load address.
    code = (s for s in file.sections if s.flags & SHF_EXECINSTR and s.size)
    first = next((s for s in code if not s.name.startswith(".init")), None)
    known = first if first and first.name == ".text" else None
    return [
        end if section is known else 0 for end, section in zip(ends, file.sections, strict=True)
    ]
