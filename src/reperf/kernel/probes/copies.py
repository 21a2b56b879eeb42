"""Finds each copy of a function or of a source line in a binary."""

import logging
import os
import re
from collections.abc import Callable, Iterator

from reperf.base.lists import WordList
from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.line2addr import is_same_file
from reperf.dwarf.info.scope import Scope, SourceLine
from reperf.dwarf.info.source import DebugInfo
from reperf.errors import ReperfError
from reperf.kernel.probes import forwarding, go_calls
from reperf.kernel.probes.flow import instructions, predecessors
from reperf.kernel.probes.naming import event_name, inlined_calls, is_named, linkage_name
from reperf.kernel.probes.repeats import Repeats
from reperf.kernel.probes.syntax import LAST_LINE, ProbeRequest
from reperf.objects.code import CodeObject, Symbol
from reperf.objects.control_flow import Instruction
from reperf.objects.elf.file import PF_X, ElfFile
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

_PIECE = re.compile(r"\.(?:cold|part)\b")


class Copy(NamedTuple):
    """Of a function or a line."""

    address: int
    scope: Scope | None = None  # that of the entry, for an address just past Go's stack check
    symbol: Symbol | None = None  # None for an inlined copy


class CopyFinder:
    """`mangled` gives the same code, with its names left as they are."""

    def __init__(
        self,
        path: str,
        file: ElfFile,
        code: CodeObject,
        mangled: Callable[[], CodeObject],
        inlines: bool,
    ) -> None:
        self.path = path
        self._file = file
        self._code = code
        self._mangled = mangled
        self._inlines = inlines

    def has_function(self, name: str) -> bool:
        return bool(self._entry_symbols(name, in_any_scope=False))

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
                    self._check_entry(address, symbol)
                    copies.append(self.copy_at(address, symbol))
        copies = [copy for copy in copies if not self._forwards(copy)]
        for name in {entry.text(dw.DW_AT_name) for entry in entries}:
            calls = self._debug_info().inlined_copies(name)
            copies += self._entries(name, [call for call in calls if call.declaration() == line])
        for repeats, rows in self._by_function([each for each in scopes if each not in declared]):
            copies += self._copies(repeats.line_starts(line, rows))
        return _distinct([self._past_stack_check(copy) for copy in copies])

    def _entries(self, name: str, calls: list[Scope]) -> list[Copy]:
        scopes: list[Scope] = []
        for repeats, group in self._by_function(calls):
            parts = [call for call in group if _is_inlined_part(name, call)]
            scopes += repeats.entries([call for call in group if call not in parts], parts)
        return [copy for copy in self._copies(scopes) if not self._forwards(copy)]

    def _forwards(self, copy: Copy, by_inlining: bool = True) -> bool:
        """Whether it only leads to another copy of its function."""
        entry = copy.scope.entry if copy.scope else None
        name = linkage_name(entry) if entry else ""
        ranges = entry.reader.ranges(entry) if entry else []
        if copy.symbol and not name and "(" in copy.symbol.name:
            name = (self._mangled().symbol_at(copy.symbol.offset) or copy.symbol).name
            ranges = [(copy.address, copy.address + copy.symbol.size)]
        if not forwarding.may_forward(name):
            return False
        if by_inlining and self._inlines and entry and forwarding.inlines_next(name, entry):
            return True
        return forwarding.calls_next(name, ranges, self._mangled(), self._file.machine)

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
            self.copy_at(self._file.link_address(symbol.offset) or 0, symbol)
            for symbol in self._entry_symbols(name, in_any_scope)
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
        for copy in copies:
            probes_returns = request.at_return and self._go_code(copy.address) is not None
            if not (request.offset or probes_returns):
                self._check_entry(copy.address, copy.symbol)
        if not (request.offset or request.at_return):
            entries = [self._past_stack_check(copy) for copy in copies]
            return _distinct(entries + self._entries(name, calls))
        whole = [(copy.address, copy.symbol) for copy in copies if copy.symbol]
        if not whole:
            raise ReperfError(f"'{name}' is always inlined, so it has no offsets and no return")
        if request.offset and len(whole) > 1:
            raise ReperfError(f"'{name}' has {len(whole)} copies, and an offset suits only one")
        if request.offset >= max(size := whole[0][1].size, 1):
            raise ReperfError(f"'{name}' is only {size} bytes long")
        if inlined := sum(not call.is_inlined_part() for call in calls):
            log.warning("%s misses the %d inlined copies of the function", request.point, inlined)
        return [self.copy_at(address + request.offset) for address, _ in sorted(whole)]

    def _check_entry(self, address: int, symbol: Symbol | None) -> None:
        go_code = self._go_code(address)
        if symbol is None or (go_code and go_calls.past_stack_check(go_code) != address):
            return
        if go_code == {}:
            log.warning("'%s' also fires when Go grows the stack and starts it again", symbol.name)
        ranges = [(address, address + symbol.size)]
        if predecessors(ranges, self._code, self._file.machine).get(address):
            cause = "a loop begins at its first instruction, so a probe would fire on each turn"
            raise ReperfError(f"cannot probe '{symbol.name}': {cause}; {address:#x} probes that")

    def go_returns(self, name: str, entry: int) -> list[int] | None:
        """None unless a Go function starts there."""
        function = self._go_code(entry)
        return None if function is None else go_calls.returns(name, function)

    def _past_stack_check(self, copy: Copy) -> Copy:
        function = self._go_code(copy.address)
        return copy._replace(address=go_calls.past_stack_check(function)) if function else copy

    def _go_code(self, entry: int) -> dict[int, Instruction] | None:
        """None unless a Go function starts there. Empty if it cannot be decoded."""
        offset = self._file.file_offset(entry) or 0
        symbol = self._code.symbol_at(offset)
        if symbol and symbol.offset == offset and go_calls.is_go(symbol, self._file, self._code):
            return instructions([(entry, entry + symbol.size)], self._code, self._file.machine)
        return None

    def _entry_symbols(self, name: str, in_any_scope: bool) -> list[Symbol]:
        found = self._code.find_symbols(name)
        found += (s for s in self._code.functions() if is_named(s.name, name, in_any_scope))
        found = [s for s in found if _PIECE.search(name) or not _PIECE.search(s.name)]
        by_address = {self._file.link_address(symbol.offset): symbol for symbol in reversed(found)}
        return [symbol for at, symbol in by_address.items() if at is not None and self.is_code(at)]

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
