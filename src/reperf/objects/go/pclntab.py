"""Reads Go's function table: each function's range and name, and the lines and inlines in it."""

from __future__ import annotations

from itertools import islice

import cython

from reperf.dwarf.info.source import InlineChains
from reperf.errors import CorruptInput
from reperf.objects.elf.file import ElfFile
from reperf.objects.go.module import GoModule

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.dwarf.info.names import Strings
    from reperf.objects.symbols.sources import CODE, GLOBAL
    from reperf.objects.symbols.table import SymbolTable

# The fields of `runtime._func`, in bytes after its entry address.
NAME_OFFSET, PCSP, PCFILE, PCLN, NPCDATA, CU_OFFSET = 0, 12, 16, 20, 24, 28
START_LINE = 32  # from Go 1.20 on
PCDATA_INLINE_INDEX = 2
FUNCDATA_INLINE_TREE = 3

MAX_INLINE_DEPTH = 1024
MAX_VALUE = 0x7FFF_FFFF
TREES_TO_CHECK = 8
TREE_PAGE_SIZE = 1 << 16


class Pclntab:
    """For one thread at a time. Damage raises CorruptInput."""

    def __init__(self, file: ElfFile, module: GoModule) -> None:
        self.file = file
        self.module = module
        self.cursor = Cursor(module.data, f"{file.path}: .gopclntab", file.big_endian)
        self.version = module.version
        self.word_size = file.bits // 8
        self.entry_size = self.word_size if module.version == 16 else 4
        self.pcdata_offset = 40 if module.version >= 20 else 36
        self.instruction_size = module.instruction_size
        self.functab = module.functab
        self.pctab = module.pctab
        self.strings = Strings(file.path)
        self.numbers: dict[int, int] = {}
        self.gofunc: int | None = None
        self.call_layout = file.layout("4xIII" if module.version >= 20 else "12xII")
        self.known_start_lines: dict[int, int] = {}  # by the number of the name
        self.tree_pages: dict[int, bytes] = {}  # by file offset; each read opens the file
        self.starts = WordList()  # of each function, and then the end of the last
        text: U64 = module.text
        function: I64
        for function in range(module.function_count + 1):
            row: I64 = self.functab + 2 * self.entry_size * function
            self.starts.append((text + self.cursor.unsigned_at(row, self.entry_size)) & ALL_BITS)
            if function and self.starts.items[function] < self.starts.items[function - 1]:
                raise CorruptInput(f"{self.cursor.origin}: the functions are out of order")

    def add_symbols(self, table: SymbolTable, name_base: U64) -> bytes:
        """Returns the text that holds their names."""
        names = bytes(self.module.data[self.module.funcnametab : self.module.cutab])
        function: I64
        for function in range(self.starts.count - 1):
            start: U64 = self.starts.items[function]
            size: U64 = self.starts.items[function + 1] - start
            name: I64 = self.cursor.u32_at(self.fields(function) + NAME_OFFSET)
            if size and name < len(names):
                table.add(start, size, start, name_base + name, CODE | GLOBAL)
        return names

    def inline_chains(self, link_addresses: WordList, lines: bool) -> InlineChains:
        columns = (IntList([0]), IntList(), IntList(), IntList(), IntList())
        chains = InlineChains(*columns, self.strings.texts)
        if self.gofunc is None:
            self.gofunc = next(filter(self._leads_to_trees, self.module.gofunc_candidates), -1)
        index: I64
        for index in range(link_addresses.count):
            address: U64 = link_addresses.items[index]
            function: I64 = self.starts.count_at_most(address) - 1
            if 0 <= function < self.starts.count - 1:
                self._add_levels(function, address - self.starts.items[function], lines, chains)
            chains.starts.append(len(chains.names))
        return chains

    def start_lines(self, link_addresses: WordList) -> dict[str, int]:
        """The line of `func`, for each function that these addresses lie in, inlined or not."""
        chains = self.inline_chains(link_addresses, False)
        known = self.known_start_lines
        return {chains.strings[name]: known[name] for name in set(chains.names) if name in known}

    def frame_size(self, address: U64) -> int | None:
        """How far the function has moved the stack pointer by this instruction."""
        function: I64 = self.starts.count_at_most(address) - 1
        if not 0 <= function < self.starts.count - 1:
            return None
        table: U64 = self.cursor.u32_at(self.fields(function) + PCSP)
        size: I64 = self.value_at(table, address - self.starts.items[function])
        return size if size >= 0 else None

    def _add_levels(self, function: I64, distance: U64, lines: bool, chains: InlineChains) -> None:
        """Each inlined call names an instruction of its caller that has the call's line."""
        fields: I64 = self.fields(function)
        tree = self.inline_tree(fields)
        if tree is not None and self.gofunc == -1:
            return  # the line may be that of an inlined function, which we cannot name
        for _ in range(MAX_INLINE_DEPTH):
            call: I64 = -1 if tree is None else self.value_at(self.inline_table(fields), distance)
            line: I64 = self.value_at(self.cursor.u32_at(fields + PCLN), distance) if lines else -1
            chains.files.append(self.file_number(fields, distance) if line >= 0 else -1)
            chains.lines.append(max(line, 0))
            chains.discriminators.append(0)
            name: I64 = self.cursor.u32_at(fields + NAME_OFFSET)
            start_line: I64 = self.cursor.u32_at(fields + START_LINE) if self.version >= 20 else 0
            if tree is not None and call >= 0:
                name, distance, start_line = self._inlined_call((self.gofunc or 0) + tree, call)
            number: I32 = self.string_number(self.module.funcnametab + name)
            chains.names.append(number)
            # An ABI wrapper has the name of the function that it calls, and starts at line 1.
            if number >= 0 and start_line > self.known_start_lines.get(number, 0):
                self.known_start_lines[number] = start_line
            if call < 0:
                return
        raise CorruptInput(f"{self.cursor.origin}: inlined calls contain each other")

    def _inlined_call(self, tree: int, call: int) -> tuple[int, int, int]:
        """The name's offset, the `parentPc` and the `startLine` or 0 of a `runtime.inlinedCall`."""
        layout = self.call_layout
        offset = self.file.file_offset(tree + call * layout.size)
        if offset is None or offset + layout.size > self.file.size:
            raise CorruptInput(f"{self.cursor.origin}: an inlined call lies outside the file")
        start = offset - offset % TREE_PAGE_SIZE
        if start not in self.tree_pages:
            size = min(TREE_PAGE_SIZE + layout.size, self.file.size - start)
            self.tree_pages[start] = self.file.read(start, size)
        values = layout.unpack_from(self.tree_pages[start], offset - start)
        return values[0], values[1], values[2] if self.version >= 20 else 0

    def _leads_to_trees(self, gofunc: int) -> bool:
        """Whether the first inline trees make sense if their offsets count from this address."""
        functions = filter(self._has_inlines, range(self.starts.count - 1))
        for function in islice(functions, TREES_TO_CHECK):
            try:
                tree = self.inline_tree(self.fields(function)) or 0
                name, parent, _ = self._inlined_call(gofunc + tree, 0)
            except CorruptInput:
                return False
            position = self.module.funcnametab + name
            starts_name = (
                name and position < self.module.cutab and not self.module.data[position - 1]
            )
            if not starts_name or self.starts[function] + parent >= self.starts[function + 1]:
                return False
        return True

    def _has_inlines(self, function: I64) -> bool:
        return self.inline_tree(self.fields(function)) is not None

    def fields(self, function: I64) -> I64:
        """Where the function's record goes on after its entry address."""
        row: I64 = self.functab + 2 * self.entry_size * function
        offset: U64 = self.cursor.unsigned_at(row + self.entry_size, self.entry_size)
        return self.functab + min(offset, LOW_HALF) + self.entry_size

    def value_at(self, table: U64, distance: U64) -> I64:
        """What a pc-value table gives the instruction that far into the function, or -1.

        The table is a run of pairs: a zigzag change of the value, and a count of instructions.
        """
        if table == 0:
            return -1
        self.cursor.position = self.pctab + table
        value: I64 = -1
        end: U64 = 0
        while end <= distance:
            change: I64 = self.cursor.uleb() & LOW_HALF
            if change == 0 and end != 0:
                return -1
            value += ~(change >> 1) if change & 1 else change >> 1
            end += (self.cursor.uleb() & LOW_HALF) * self.instruction_size
        return value if 0 <= value <= MAX_VALUE else -1

    def inline_table(self, fields: I64) -> U64:
        """The pc-value table of indexes into the inline tree, or 0."""
        count: I64 = self.cursor.u32_at(fields + NPCDATA)
        if count <= PCDATA_INLINE_INDEX:
            return 0
        return self.cursor.u32_at(fields + self.pcdata_offset + 4 * PCDATA_INLINE_INDEX)

    def inline_tree(self, fields: I64) -> int | None:
        """Its offset from `gofunc`, if the function has one."""
        pcdata: I64 = fields + self.pcdata_offset
        funcdata_count: I64 = self.cursor.unsigned_at(pcdata - 1, 1)
        if funcdata_count <= FUNCDATA_INLINE_TREE:
            return None
        pcdata_count: I64 = self.cursor.u32_at(fields + NPCDATA)
        funcdata: I64 = pcdata + 4 * pcdata_count
        funcdata += -funcdata % self.entry_size
        position: I64 = funcdata + self.entry_size * FUNCDATA_INLINE_TREE
        tree: U64 = self.cursor.unsigned_at(position, self.entry_size)
        absent: U64 = 0 if self.version == 16 else LOW_HALF
        return None if tree == absent else tree

    def string_number(self, position: I64) -> I32:
        if position not in self.numbers:
            self.cursor.position = position
            self.numbers[position] = self.strings.number(self.cursor.string())
        return self.numbers[position]

    def file_number(self, fields: I64, distance: U64) -> I32:
        index: I64 = self.value_at(self.cursor.u32_at(fields + PCFILE), distance)
        if index < 0:
            return -1
        index += self.cursor.u32_at(fields + CU_OFFSET)
        offset: U64 = self.cursor.u32_at(self.module.cutab + 4 * index)
        return -1 if offset == LOW_HALF else self.string_number(self.module.filetab + offset)
