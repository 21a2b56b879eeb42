"""The lines of a page: its rows, and under each as much of its call tree as has been opened."""

from collections.abc import Hashable, Iterator, Sequence

from reperf.profile.names import Function
from reperf.report.table import TreeNode
from reperf.tuples import NamedTuple
from reperf.views.browser.pages import Page
from reperf.views.report.columns import row_lines
from reperf.views.report.table_text import TableStyle, table_columns
from reperf.views.report.tree_style import TreeStyle

# What is open, by name rather than by number, so that it outlasts a live page's next refresh.
Folds = dict[object, "Folds"]

_INDENT = "   "
_DEEPEST_INDENT = 100


class Line(NamedTuple):
    row: int
    depth: int = 0  # 0 for the row itself
    run: TreeNode | None = None
    position: int = 0  # in the run
    name: str = ""
    folds: Folds | None = None  # of it and its siblings; None if it cannot be opened
    parent_period: int = 0  # 0 if it shows no share, being all of its parent


class Filters(NamedTuple):
    zooms: tuple[tuple[str, str], ...] = ()  # a column, and the text that it must have
    search: str = ""
    kernel_only: bool = False
    min_percent: float = 0


class Outline:
    """`lines` holds a row as its bare number, since there may be very many."""

    def __init__(self, page: Page, style: TableStyle, filters: Filters) -> None:
        self.filters = filters
        self.tree_number = 0
        self._style = style
        self._tree_style = style.tree or TreeStyle()
        self._folds: Folds = {}
        self.lines: list[int | Line] = []
        self.show(page)

    def show(self, page: Page) -> None:
        self.page = page
        self._sorted_rows = page.table.sorted_rows(self._style.layout.order)
        self._columns = table_columns(page.table, self._style)
        self._name_column = next(
            (
                page.table.keys[key].texts
                for key in ("symbol", "function")
                if key in page.table.keys
            ),
            None,
        )
        self.rebuild()

    @property
    def header(self) -> str:
        return "  " + "  ".join(column.header for column in self._columns)

    @property
    def tree_title(self) -> str:
        titles = list(self.page.trees)
        return titles[self.tree_number % len(titles)] if titles else ""

    def rebuild(self) -> None:
        self.rows = self._filtered_rows()
        self.lines = []
        for row in self.rows:
            self.lines.append(row)
            if self._folds and self.identity(row) in self._folds:
                self.lines += self._below(self._line(row))

    def identity(self, row: int) -> tuple[Hashable, ...]:
        return tuple(column.identity(row) for column in self.page.table.keys.values())

    def find(self, identity: tuple[Hashable, ...]) -> int | None:
        rows = self.rows
        for column, wanted in zip(self.page.table.keys.values(), identity, strict=True):
            rows = [row for row in rows if column.identity(row) == wanted]
        return rows[0] if rows else None

    def line_at(self, index: int) -> Line:
        entry = self.lines[index]
        return self._line(entry) if isinstance(entry, int) else entry

    def text(self, line: Line) -> str:
        sign = " " if line.folds is None else "-" if self._key(line) in line.folds else "+"
        if line.run is None:
            return sign + row_lines(self._columns, [line.row], None)[0][1:]
        amount = ""
        if line.parent_period:
            style = self._tree_style
            total = line.parent_period if style.shape == "fractal" else self.total_period
            amount = style.amount(line.run.period, line.run.samples, total) + " "
        return f"{_INDENT * min(line.depth, _DEEPEST_INDENT)}{sign} {amount}{line.name}"

    @property
    def total_period(self) -> int:
        return self.page.table.weights[0].total_period

    def symbol(self, line: Line) -> Function | None:
        if line.run is None:
            return self.page.symbol_of_row(line.row)
        return self.page.symbol_of_call(line.run, line.position)

    def toggle(self, index: int, whole_tree: bool = False) -> None:
        line = self.line_at(index)
        if line.folds is None or self._key(line) in line.folds:
            self.close(index)
        else:
            line.folds[self._key(line)] = {}
            period = line.run.period if line.run else self.page.table.leading_periods[line.row]
            least = self._threshold(period) if whole_tree else None
            self.lines[index + 1 : index + 1] = self._below(line, least)

    def close(self, index: int) -> None:
        line, end = self.line_at(index), index + 1
        while end < len(self.lines) and self.line_at(end).depth > line.depth:
            end += 1
        if line.folds is not None:
            line.folds.pop(self._key(line), None)
            del self.lines[index + 1 : end]

    def open_all(self) -> None:
        """Opens all that `report --stdio` would print."""
        least = self._threshold(self.total_period)
        self.lines = []
        for row in self.rows:
            self.lines.append(row)
            if self.page.trees and self.page.table.leading_periods[row] >= least:
                self._folds.setdefault(self.identity(row), {})
            if self._folds and self.identity(row) in self._folds:
                self.lines += self._below(self._line(row), least)

    def close_all(self) -> None:
        self._folds.clear()
        self.rebuild()

    def _filtered_rows(self) -> list[int]:
        table, filters, rows = self.page.table, self.filters, self._sorted_rows
        if filters.min_percent:
            periods, least = table.leading_periods, filters.min_percent * self.total_period / 100
            rows = [row for row in rows if periods[row] >= least]
        for key, wanted in filters.zooms:
            texts = table.keys[key].texts
            rows = [row for row in rows if texts[row] == wanted]
        if filters.kernel_only and (names := self._name_column):
            rows = [row for row in rows if names[row].startswith("[k]")]
        if filters.search:
            columns = (
                [self._name_column] if self._name_column else [c.texts for c in table.keys.values()]
            )
            fold_case = str.lower if filters.search.islower() else str
            found = {
                row for texts in columns for row in rows if filters.search in fold_case(texts[row])
            }
            rows = [row for row in rows if row in found]
        return rows

    def _line(self, row: int) -> Line:
        return Line(row, folds=self._folds if self.page.trees else None)

    def _key(self, line: Line) -> object:
        return line.name if line.run else self.identity(line.row)

    def _below(self, top: Line, opening_from: int | None = None) -> Iterator[Line]:
        """The open lines under an open one. It first opens all that weigh `opening_from`."""
        pending = [self._children(top)]  # trees can be deeper than the interpreter's stack
        while pending:
            line = next(pending[-1], None)
            if line is None:
                pending.pop()
                continue
            yield line
            if line.run is None or line.folds is None:
                continue
            if opening_from is not None and line.run.period >= opening_from:
                line.folds.setdefault(line.name, {})
            if line.name in line.folds:
                pending.append(self._children(line))

    def _children(self, parent: Line) -> Iterator[Line]:
        assert parent.folds is not None
        row, depth, folds = parent.row, parent.depth + 1, parent.folds[self._key(parent)]
        run, shown = parent.run, parent.position + 1
        if run is None:
            run = self.page.trees[self.tree_title](row)
            if run is None:
                return
            first, *others = self._branches(run) or [run]
            if not others and first.period == run.period and self._names_the_row(first, row):
                run = first
        for position, name in enumerate(run.names[shown:], shown):
            yield Line(row, depth, run, position, name)
        for child in self._branches(run):
            names = child.names
            opens = len(names) > 1 or child.self_samples < child.samples
            yield Line(row, depth, child, 0, names[0], folds if opens else None, run.period)

    def _threshold(self, period: int) -> int:
        return int(period * self._tree_style.min_percent / 100)

    def _branches(self, run: TreeNode) -> Sequence[TreeNode]:
        """The threshold is of the parent, not of the total, so that light rows open too."""
        return run.children(self._threshold(run.period)) or run.children()

    def _names_the_row(self, run: TreeNode, row: int) -> bool:
        column = self._name_column
        return column is not None and run.names[:1] == [column[row].partition(" ")[2]]
