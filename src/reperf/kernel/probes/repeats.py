"""Finds where a line or an inlined call starts, in a function whose code may be duplicated.

Unrolling, unswitching and jump threading copy code, with its line and column. But the statements
of a macro share those too, and so do instructions that were scheduled apart. Only the jumps
between them tell these cases apart.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.scope import Row, Scope, SourceLine
from reperf.errors import ReperfError

# For an address, the calls of one function that hold it, from the outermost.
Covering = Callable[[int], list[Scope]]


def _is_shared(call: Scope) -> bool:
    """LLVM describes code that two calls share as a third call, which stands on no line."""
    return call.entry is not None and not call.entry.number(dw.DW_AT_call_line)


class Repeats:
    """Of one real function. Without `predecessors`, only the first of each is found."""

    def __init__(self, scope: Scope, predecessors: dict[int, list[int]]) -> None:
        self._predecessors = predecessors
        self._calls = scope.calls()
        self._declarations = sorted({declared for declared, _ in self._calls if declared})
        rows = scope.rows()
        self._entry = rows[0] if rows else None
        self._rows = [row for row in rows if row.is_statement]
        self._rows_at: dict[int, list[Row]] = {}
        for row in self._rows:
            self._rows_at.setdefault(row.address, []).append(row)
        # When gcc 8 or later optimizes, `is_stmt` marks just where each statement begins. In some
        # functions under LTO it does not, and then each change of position has the mark.
        has_columns = any(row.column for row in rows)
        moves_unmarked = any(
            not row.is_statement and (row.line, row.column) != (before.line, before.column)
            for before, row in pairwise(rows)
        )
        self._marks_entries = scope.is_gcc() and has_columns and len(rows) > len(self._rows)
        self._marks_statements = self._marks_entries and moves_unmarked

    def line_starts(self, line: SourceLine, scopes: list[Scope]) -> list[Scope]:
        """Those of a line's statement rows at which its first statement begins."""
        by_address = {scope.address: scope for scope in scopes}
        copies: dict[int, list[Row]] = {}
        for row in self._rows:
            if row.line == line and (scope := by_address.get(row.address)):
                copies.setdefault(scope.call, []).append(row)
        every = [row for rows in copies.values() for row in rows]
        guessed = [row for row in every if by_address[row.address].is_guess]
        starts = []
        for rows in copies.values():
            if rows[0] is self._entry or not self._predecessors:
                starts.append(rows[0])
            elif self._marks_statements:
                column = min(row.column for row in every)
                for row in rows:
                    peers = every if row in guessed else rows + guessed
                    if row.column == column and self._is_new(row, peers):
                        starts.append(row)
            else:
                starts += self._copies_of_first(rows)
        return [by_address[row.address] for row in starts] or scopes[:1]

    def entries(self, calls: list[Scope], parts: list[Scope]) -> Iterator[Scope]:
        """Of one function's inlined calls. Each names one entry, however often it was copied."""
        ordered = sorted(calls + parts, key=lambda call: call.call)
        ranges = {call: die.reader.ranges(die) for call in ordered if (die := call.entry)}

        @cache
        def covering(address: int) -> list[Scope]:
            return [
                call
                for call, pairs in ranges.items()
                if any(low <= address < high for low, high in pairs)
            ]

        named = {call.address for call in ordered}
        for call in calls:
            if not self._predecessors:
                yield call
            elif self._marks_entries:
                yield call
                declared = call.declaration()
                column = call.entry and call.entry.number(dw.DW_AT_decl_column)
                rows = [row for row in self._rows if (row.line, row.column) == (declared, column)]
                # An entry's row may lie in the caller's code, where it could be that of any call.
                namesakes = sum(each == declared for each, sites in self._calls if sites)
                default = calls[:1] if namesakes == len(calls) else []
                rows = [row for row in rows if (covering(row.address) or default)[-1:] == [call]]
                is_caller = any(call in covering(each.address)[:-1] for each in calls)
                for row in rows:
                    if row.address not in named and row != self._entry and self._is_new(row, rows):
                        is_guess = is_caller if covering(row.address) else namesakes > 1
                        yield call.at(row.address, is_guess)
            elif not (self._is_merged_piece(call, covering) or self._is_resumed(call, covering)):
                yield from self._unmarked_entries(call, covering)

    def begins_loop(self, call: Scope) -> bool:
        """Whether the call's own instructions can lead back to its entry."""
        ranges = call.entry.reader.ranges(call.entry) if call.entry else []

        def is_outside(address: int) -> bool:
            return not any(low <= address < high for low, high in ranges)

        return not is_outside(call.address) and call.address in self._before(
            call.address, is_outside
        )

    def _unmarked_entries(self, call: Scope, covering: Covering) -> list[Scope]:
        rows = [row for row in self._rows if covering(row.address)[-1:] == [call]]
        addresses = {row.address for row in rows}
        lowest = next((row for row in rows if row.address >= call.address), None)
        # Without DW_AT_entry_pc, a call's address is its lowest, which need not run first.
        candidates = [lowest, *rows] if lowest else []
        first = next((row for row in candidates if self._runs_first(row, addresses)), lowest)
        if first is None:
            return [call]
        # A call's range may begin with the padding before its caller's loop.
        sources = self._predecessors.get(first.address, [])
        if first is lowest and first.address != call.address and all(map(covering, sources)):
            return [call]
        rows = [row for row in rows if row.line == first.line]
        return [call.at(row.address) for row in self._copies_of_first(rows)]

    def _is_merged_piece(self, call: Scope, covering: Covering) -> bool:
        """Whether it is shared code in the midst of other calls, or at their end."""
        if not _is_shared(call):
            return False

        def is_in_another(address: int) -> bool:
            return covering(address) not in ([], [call])

        # If a path reaches it before any other call, it stands for their entries too.
        if self._entry and self._entry.address in self._before(call.address, is_in_another):
            return False
        return any(
            call in covering(at) + covering(source) and covering(at) != covering(source)
            for at, sources in self._predecessors.items()
            for source in sources
            if covering(at) and covering(source)
        )

    def _is_resumed(self, call: Scope, covering: Covering) -> bool:
        """Whether its start was moved into shared code, through which each path to it leads."""
        before = self._before(call.address, covering)
        earlier = {each for at in before for each in covering(at)} - {call}
        entry = self._entry and self._entry.address
        if (
            len(earlier) != 1
            or not _is_shared(*earlier)
            or (entry in before and not covering(entry))
        ):
            return False

        def positions(scope: Scope) -> list[tuple[SourceLine, int]]:
            return [(row.line, row.column) for row in self._rows if scope in covering(row.address)]

        return any(first not in positions(call) for first in positions(*earlier)[:1])

    def _runs_first(self, row: Row, addresses: set[int]) -> bool:
        """Whether a path from the function's entry reaches it before any other of `addresses`."""
        entry = self._entry and self._entry.address
        before = self._before(row.address, addresses.__contains__) - addresses
        return row.address == entry or entry in before

    def _copies_of_first(self, rows: list[Row]) -> list[Row]:
        """Where any change of line has a row, that row may only resume the line."""
        rows = [row for row in rows if row.column == rows[0].column]
        addresses = {row.address for row in rows}
        firsts = [row for row in rows if self._runs_first(row, addresses)] or rows[:1]
        later = [row for row in rows if row not in firsts and self._is_new(row, rows)]
        # An unrolled loop has another copy of its body, for the turns that are left over.
        if len(firsts) > 1 and all(row.address in self._before(row.address) for row in later):
            return firsts + later
        if len(later) > 1:
            cause = "its code is repeated, and nothing shows where each run starts; give an address"
            raise ReperfError(f"cannot probe {rows[0].line.path}:{rows[0].line.number}: {cause}")
        return firsts

    def _is_new(self, row: Row, rows: list[Row]) -> bool:
        """False if another of `rows` with its column can run just before, but for its callees."""
        declarations = self._declarations

        def function_of(other: Row) -> int:
            return bisect_right(declarations, other.line)

        callees = {
            bisect_right(declarations, declared)
            for declared, sites in self._calls
            if declared and row.line in sites
        } - {function_of(row)}

        def own(others: list[Row]) -> list[Row]:
            return [other for other in others if function_of(other) not in callees]

        def own_at(address: int) -> list[Row]:
            return own(self._rows_at.get(address, []))

        here = self._rows_at[row.address]
        previous = own(here[: here.index(row)])[-1:] or [
            other for at in self._before(row.address, own_at) for other in own_at(at)[-1:]
        ]
        return not any(
            other != row and other.column == row.column and other in rows for other in previous
        )

    def _before(self, address: int, stops: Callable[[int], object] = lambda _: False) -> set[int]:
        """The instructions that can lead to an address, as far back as those that `stops` picks."""
        found: set[int] = set()
        pending = [address]
        while pending:
            new = set(self._predecessors.get(pending.pop(), ())) - found
            found |= new
            pending += [at for at in new if not stops(at)]
        return found
