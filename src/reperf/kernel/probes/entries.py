"""The functions that have symbols, and whether a probe at one's entry fires once for each call."""

import logging
import re
from collections.abc import Callable
from functools import cached_property

from reperf.dwarf.info.dies import Die
from reperf.errors import ReperfError
from reperf.kernel.probes import forwarding, go_calls
from reperf.kernel.probes.flow import instructions, predecessors
from reperf.kernel.probes.linking import resolvers
from reperf.kernel.probes.naming import is_named, linkage_name
from reperf.objects.code import CodeObject, Symbol
from reperf.objects.control_flow import Instruction
from reperf.objects.elf.file import ElfFile
from reperf.objects.symbols.demangle import Demangler

log = logging.getLogger(__name__)

_PIECE = re.compile(r"\.(?:cold|part)\b")


class Entries:
    """`mangled` gives the same code, with its names left as they are."""

    def __init__(self, file: ElfFile, code: CodeObject, mangled: Callable[[], CodeObject]) -> None:
        self._file = file
        self._code = code
        self._mangled = mangled

    def named(self, name: str, in_any_scope: bool) -> dict[int, Symbol]:
        """By address."""
        found = self._code.find_symbols(name)
        found += (each for each in self._functions if is_named(each.name, name, in_any_scope))
        return {
            address: symbol
            for symbol in reversed(found)
            if _PIECE.search(name) or not _PIECE.search(symbol.name)
            if (address := self._file.link_address(symbol.offset)) is not None
        }

    def check(self, name: str, address: int, symbol: Symbol) -> None:
        if address in self._resolvers:
            cause = "it is an IFUNC, which runs once to pick the function that gets the calls"
            raise ReperfError(f"cannot probe '{name}': {cause}; probe that (see -F '*{name}*')")
        go_code = self.go_code(address)
        if go_code and go_calls.past_stack_check(go_code) != address:
            return
        if go_code == {}:
            log.warning("'%s' also fires when Go grows the stack and starts it again", name)
        ranges = [(address, address + symbol.size)]
        if predecessors(ranges, self._code, self._file.machine).get(address):
            cause = "a loop begins at its first instruction, so a probe would fire on each turn"
            raise ReperfError(f"cannot probe '{name}': {cause}; {address:#x} probes that")

    def warn_of_aliases(self, name: str, symbols: list[Symbol]) -> None:
        """Compilers and linkers fold equal functions. A library's own names begin with `_`."""
        offsets = {symbol.offset for symbol in symbols}
        own = Demangler()(name).partition("@")[0]
        aliases = {
            each.name.partition("@")[0] for each in self._functions if each.offset in offsets
        }
        others = sorted(
            alias
            for alias in aliases
            if not (alias.startswith("_") or is_named(alias, own, in_any_scope=True))
            and not alias.endswith(".localalias")
        )
        if others and not own.startswith("_"):
            more = f" and {len(others) - 1} more" if len(others) > 1 else ""
            log.warning(
                "'%s' has the same code as %s%s, whose calls fire too", name, others[0], more
            )

    def forwards(self, symbol: Symbol | None, entry: Die | None, by_inlining: bool) -> bool:
        """Whether this copy of a function only leads to another."""
        name = linkage_name(entry) if entry else ""
        ranges = entry.reader.ranges(entry) if entry else []
        if symbol and not name and "(" in symbol.name:
            name = (self._mangled().symbol_at(symbol.offset) or symbol).name
            address = self._file.link_address(symbol.offset) or 0
            ranges = [(address, address + symbol.size)]
        if not forwarding.may_forward(name):
            return False
        if by_inlining and entry and forwarding.inlines_next(name, entry):
            return True
        return forwarding.calls_next(name, ranges, self._mangled(), self._file.machine)

    def past_stack_check(self, address: int) -> int:
        """The address itself, unless a Go function starts there."""
        function = self.go_code(address)
        return go_calls.past_stack_check(function) if function else address

    def go_code(self, entry: int) -> dict[int, Instruction] | None:
        """None unless a Go function starts there. Empty if it cannot be decoded."""
        offset = self._file.file_offset(entry) or 0
        symbol = self._code.symbol_at(offset)
        if symbol and symbol.offset == offset and go_calls.is_go(symbol, self._file, self._code):
            return instructions([(entry, entry + symbol.size)], self._code, self._file.machine)
        return None

    @cached_property
    def _functions(self) -> list[Symbol]:
        return list(self._code.functions())

    @cached_property
    def _resolvers(self) -> set[int]:
        debug_file = self._code.debug_file()
        return resolvers(self._file) | (resolvers(debug_file) if debug_file else set())
