"""Finds each copy of a function or of a source line in a binary."""

import logging
import os
from collections.abc import Iterator

from reperf.base.lists import WordList
from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.line2addr import is_same_file
from reperf.dwarf.info.scope import Scope, SourceLine
from reperf.dwarf.info.source import DebugInfo
from reperf.errors import ReperfError
from reperf.kernel.probes.entries import Entries
from reperf.kernel.probes.flow import predecessors
from reperf.kernel.probes.naming import event_name, inlined_calls, search_name
from reperf.kernel.probes.repeats import Repeats
from reperf.kernel.probes.syntax import LAST_LINE, ProbeRequest
from reperf.objects.code import CodeObject, Symbol
from reperf.objects.elf.file import PF_X, ElfFile
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)


class Copy(NamedTuple):
    """Of a function or a line."""

    address: int
    scope: Scope | None = None  # that of the entry, for an address just past Go's stack check
    symbol: Symbol | None = None  # None for an inlined copy


class CopyFinder:
    def __init__(
        self, path: str, file: ElfFile, code: CodeObject, entries: Entries, inlines: bool
    ) -> None:
        self.path = path
        self._file = file
        self._code = code
        self._entries = entries
        self._inlines = inlines

    def has_function(self, name: str) -> bool:
        return any(map(self.is_code, self._entries.named(name, in_any_scope=False)))

    def lines_of_file(self, file: str) -> tuple[str, set[int]]:
        """Its whole path, and the lines that can be probed."""
        lines = self._debug_info().copies_of_lines(file, 1, LAST_LINE)
        paths = sorted({line.path for line in lines})
        if len(paths) != 1:
            cause = f"several such files: {', '.join(paths)}" if paths else "no code for it"
            raise ReperfError(f"{file}: {self.path} has {cause}")
        return paths[0], {line.number for line in lines}

    def lines_of_function(self, name: str, file: str) -> tuple[str, int, set[int]]:
        """Its file, its first line, and the lines that can be probed."""
        declarations = self._declarations(name, file)
        if len(declarations) > 1:
            found = ", ".join(f"{path}:{line}" for path, line in declarations)
            raise ReperfError(f"'{name}' is defined more than once ({found}); list FILE:LINE")
        ((path, first),) = declarations
        return path, first, {first, *self._lines_within(path, first, first, LAST_LINE)}

    def copy_at(self, address: int, symbol: Symbol | None = None) -> Copy:
        if not self.is_code(address):
            raise ReperfError(f"{self.path} has no code at {address:#x}")
        debug_info = self._code.debug_info()
        return Copy(address, debug_info.function_scope(address) if debug_info else None, symbol)

    def _copies(self, scopes: list[Scope]) -> list[Copy]:
        ordered = sorted(scopes, key=lambda scope: scope.address)
        return [Copy(scope.address, scope) for scope in ordered if self.is_code(scope.address)]

    def line_copies(self, file: str, line: int) -> tuple[str, list[Copy]]:
        """With the name of the function that the line is in."""
        found = self._debug_info().copies_of_lines(file, line, line)
        copies = [copy for at, scopes in found.items() for copy in self._line_starts(scopes, at)]
        if not line or not copies:
            raise ReperfError(f"{self.path} has no code for {file}:{line}")
        offsets = WordList([self._file.file_offset(copies[0].address) or 0])
        chains = self._code.inline_chains(offsets, lines=False)
        if chains is None or not chains.names or chains.names[0] < 0:
            return os.path.basename(file), copies
        return event_name(chains.strings[chains.names[0]]), copies

    def relative_line_copies(self, request: ProbeRequest) -> list[Copy]:
        copies = []
        for path, first in self._declarations(request.function, request.file):
            line = first + request.line
            scopes = self._lines_within(path, first, line, line).get(line, [])
            copies += self._line_starts(scopes, SourceLine(path, line))
        if not copies:
            hint = f"see 'reperf probe -x {self.path} -L {request.function}'"
            raise ReperfError(f"{self.path} has no code for {request.point} ({hint})")
        return copies

    def _line_starts(self, scopes: list[Scope], line: SourceLine) -> list[Copy]:
        """One for each time that the line runs. A function's first line runs as it is entered."""
        declared = [scope for scope in scopes if scope.declaration() == line]
        entries = list({scope.call: entry for scope in declared if (entry := scope.entry)}.values())
        copies = []
        for entry in entries:
            if entry.tag == dw.DW_TAG_subprogram and (address := entry.reader.first_address(entry)):
                symbol = self._code.symbol_at(self._file.file_offset(address) or 0)
                if not (symbol and ".part." in symbol.name):
                    if symbol:
                        self._entries.check(symbol.name, address, symbol)
                    copies.append(self.copy_at(address, symbol))
        copies = [copy for copy in copies if not self._forwards(copy)]
        for name in {entry.text(dw.DW_AT_name) for entry in entries}:
            calls = self._debug_info().inlined_copies(name)
            copies += self._inlined_entries(
                name, [call for call in calls if call.declaration() == line]
            )
        for repeats, rows in self._by_function([each for each in scopes if each not in declared]):
            copies += self._copies(repeats.line_starts(line, rows))
        if missed := self._copies_without(scopes):
            cause = f"the compiler left it no code in {missed} of its function's copies"
            log.warning("%s:%d may fire too seldom: %s", *line, cause)
        return _distinct([self._past_stack_check(copy) for copy in copies])

    def _copies_without(self, rows: list[Scope]) -> int:
        """How many copies of the function around a line have none of its rows."""
        if any(map(self._is_in_part, rows)):
            return 0  # the other copies call that part
        optimized = [row.entry for row in rows if row.entry and row.is_optimized()]
        with_rows = {entry.offset for row in rows if (entry := row.entry)}
        declarations = {row.declaration() for row in rows}

        def lacks_rows(copy: Copy) -> bool:
            if copy.scope is None or (entry := copy.scope.entry) is None:
                # gcc describes no thunk, even if it holds the whole function.
                return copy.symbol is not None and " thunk to " in copy.symbol.name
            is_call = copy.symbol or entry.number(dw.DW_AT_call_line)
            is_same = copy.scope.declaration() in declarations and not copy.scope.is_inlined_part()
            return bool(is_call) and is_same and entry.offset not in with_rows

        names = set(map(search_name, optimized)) - {""}
        copies = [copy for name in names for copy in self._named(name, in_any_scope=True)]
        missed = {copy.address for copy in copies if lacks_rows(copy) and not self._forwards(copy)}
        return len(missed - {copy.address for copy in copies if not lacks_rows(copy)})

    def _is_in_part(self, scope: Scope) -> bool:
        symbol = self._code.symbol_at(self._file.file_offset(scope.address) or 0)
        return scope.is_inlined_part() or bool(symbol and ".part." in symbol.name)

    def _inlined_entries(self, name: str, calls: list[Scope]) -> list[Copy]:
        scopes: list[Scope] = []
        for repeats, group in self._by_function(calls):
            parts = [call for call in group if _is_inlined_part(name, call)]
            for entry in repeats.entries([call for call in group if call not in parts], parts):
                if repeats.begins_loop(entry):  # a caller's loop around the call looks the same
                    cause = f"a loop begins at its inlined copy at {entry.address:#x}"
                    log.warning("'%s' may fire on each turn of a loop of its own: %s", name, cause)
                scopes.append(entry)
        return [copy for copy in self._copies(scopes) if not self._forwards(copy)]

    def _forwards(self, copy: Copy, by_inlining: bool = True) -> bool:
        entry = copy.scope.entry if copy.scope else None
        return self._entries.forwards(copy.symbol, entry, by_inlining and self._inlines)

    def _past_stack_check(self, copy: Copy) -> Copy:
        return copy._replace(address=self._entries.past_stack_check(copy.address))

    def _by_function(self, scopes: list[Scope]) -> Iterator[tuple[Repeats, list[Scope]]]:
        groups: dict[int | None, list[Scope]] = {}
        for scope in scopes:
            function = scope.function
            start = function.reader.first_address(function) if function else None
            groups.setdefault(start, []).append(scope)
        for group in groups.values():
            function = group[0].function if group[0].is_optimized() else None
            ranges = function.reader.ranges(function) if function else []
            yield Repeats(group[0], predecessors(ranges, self._code, self._file.machine)), group

    def _lines_within(self, path: str, start: int, first: int, last: int) -> dict[int, list[Scope]]:
        """The copies of these lines, in the function that is declared at line `start`."""
        found = {}
        for line, scopes in self._debug_info().copies_of_lines(path, first, last).items():
            if within := [scope for scope in scopes if _declaration(scope) == (path, start)]:
                found[line.number] = within
        return found

    def _declarations(self, name: str, file: str) -> list[SourceLine]:
        self._debug_info()
        scopes = [copy.scope for copy in self._function_copies(name, file) if copy.scope]
        if not scopes:
            raise ReperfError(f"'{name}' has no source lines: build it with -g")
        found = {scope.declaration() for scope in scopes}
        declarations = sorted(each for each in found if each and each.number)
        if not declarations:
            raise ReperfError(f"nothing shows on which line '{name}' starts; name its file instead")
        return declarations

    def _function_copies(self, name: str, file: str) -> list[Copy]:
        copies = self._named(name, in_any_scope=False) or self._named(name, in_any_scope=True)
        if not copies:
            remedy = self._code.problem or f"see 'reperf probe -x {self.path} -F'"
            raise ReperfError(f"{self.path} has no function '{name}' ({remedy})")
        if file:
            paths = [(_declaration(copy.scope) or ("", 0))[0] for copy in copies]
            copies = [c for c, path in zip(copies, paths, strict=True) if is_same_file(path, file)]
            if not copies:
                raise ReperfError(f"{self.path} has no function '{name}' in {file}")
        return copies

    def _named(self, name: str, in_any_scope: bool) -> list[Copy]:
        copies = [
            self.copy_at(address, symbol)
            for address, symbol in self._entries.named(name, in_any_scope).items()
            if self.is_code(address)
        ]
        if self._inlines and (debug_info := self._code.debug_info()):
            copies += self._copies(inlined_calls(debug_info, name, in_any_scope))
        return copies

    def entry_copies(self, request: ProbeRequest) -> list[Copy]:
        name = request.function
        copies = self._function_copies(name, request.file)
        calls = [copy.scope for copy in copies if copy.scope and not copy.symbol]
        by_inlining = not (request.offset or request.at_return)
        copies = [copy for copy in copies if copy.symbol and not self._forwards(copy, by_inlining)]
        whole = [(copy.address, copy.symbol) for copy in copies if copy.symbol]
        for address, symbol in whole:
            probes_returns = request.at_return and self._entries.go_code(address) is not None
            if not (request.offset or probes_returns):
                self._entries.check(name, address, symbol)
        self._entries.warn_of_aliases(name, [symbol for _, symbol in whole])
        if not (request.offset or request.at_return):
            entries = [self._past_stack_check(copy) for copy in copies]
            return _distinct(entries + self._inlined_entries(name, calls))
        if not whole:
            raise ReperfError(f"'{name}' is always inlined, so it has no offsets and no return")
        if request.offset and len(whole) > 1:
            raise ReperfError(f"'{name}' has {len(whole)} copies, and an offset suits only one")
        if request.offset >= max(size := whole[0][1].size, 1):
            raise ReperfError(f"'{name}' is only {size} bytes long")
        if inlined := sum(not call.is_inlined_part() for call in calls):
            log.warning("%s misses the %d inlined copies of the function", request.point, inlined)
        return [self.copy_at(address + request.offset) for address, _ in sorted(whole)]

    def _debug_info(self) -> DebugInfo:
        debug_info = self._code.debug_info()
        if debug_info is None:
            raise ReperfError(f"{self.path} has no source lines: build it with -g")
        return debug_info

    def is_code(self, address: int) -> bool:
        loads = (load for load in self._file.loads if load.flags & PF_X)
        return any(0 <= address - load.address < load.file_size for load in loads)


def _is_inlined_part(name: str, scope: Scope) -> bool:
    is_part = scope.is_inlined_part()
    if is_part and scope.has_one_position():
        cause = "it is inlined into itself, and no column shows whether that is a call"
        raise ReperfError(f"cannot find each entry of '{name}': {cause}")
    return is_part


def _distinct(copies: list[Copy]) -> list[Copy]:
    first_at = {copy.address: copy for copy in reversed(copies)}
    return [first_at[address] for address in sorted(first_at)]


def _declaration(scope: Scope | None) -> SourceLine | None:
    return scope.declaration() if scope else None
