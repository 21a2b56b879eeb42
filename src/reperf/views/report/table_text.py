"""The text of `report --stdio`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TextIO

from reperf.base.object_lists import padded
from reperf.report.layout import LATENCY_FIELDS, MEAN_PARTS, Layout
from reperf.report.table import Table, Weights, share
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.report.colour import coloured, with_coloured_trees
from reperf.views.report.columns import Column, header_lines, key_column, row_lines
from reperf.views.report.tree_style import TreeStyle
from reperf.views.report.tree_text import TreeText

_LINES_AT_ONCE = 512
_WRITE_SIZE = 1 << 14  # a terminal's stream makes a system call for each write
_PERCENT_WIDTH = 8
_COUNT_WIDTH = 12
_TIP = "# (Tip: To see the same profile as a picture: reperf flamegraph -o profile.html)"


class TableStyle(NamedTuple):
    layout: Layout
    tree: TreeStyle | None = None
    min_percent: float = 0
    separator: str | None = None
    widths: Sequence[int] = ()  # by column; 0 fits the contents
    quiet: bool = False
    time_slices: str | None = None
    coloured: bool = False
    levels: Sequence[Sequence[str]] = ()  # the keys of each, for a hierarchy
    by_weight: str | None = None  # the sort order to state, where samples count for their weights


def write_lines(lines: Iterable[str], out: TextIO) -> None:
    chunk: list[str] = []
    size = 0
    for line in lines:
        chunk.append(line)
        size += len(line)
        if size >= _WRITE_SIZE:
            out.write("\n".join([*chunk, ""]))
            chunk, size = [], 0
    out.write("\n".join([*chunk, ""]))


def report_lines(
    tables: Sequence[Table], lost: int, chosen: Mapping[str, str], style: TableStyle
) -> Iterator[str]:
    """`chosen` has the keys that a filter limits to one value, which stands in for the column."""
    constant = [name for name in style.layout.keys if name in chosen and _is_constant(tables, name)]
    if len(constant) == len(style.layout.keys) or style.levels:
        constant = []
    if not style.quiet:
        yield from (f"# {name}: {printable(chosen[name])}" for name in constant)
        yield from ("#", f"# Total Lost Samples: {lost}", "#")
    for table in tables:
        if not style.quiet:
            yield from _heading(table, style)
        if style.levels:
            from reperf.views.report.hierarchy_text import hierarchy_lines

            lines = hierarchy_lines(table, style)
        else:
            lines = _table_lines(table, constant, style)
        yield from with_coloured_trees(lines) if style.coloured else lines
        yield from ("", "")
    if not style.quiet:
        yield from ("#", _TIP, "#")


def _is_constant(tables: Sequence[Table], name: str) -> bool:
    """Filters test the sampled address, so the callers of a chosen symbol still need naming."""
    return all(len(set(table.keys[name].texts)) <= 1 for table in tables)


def _heading(table: Table, style: TableStyle) -> list[str]:
    count, unit = sum(weights.total_samples for weights in table.weights), " "
    for larger in "KMG":
        if count > 1000:
            count, unit = count // 1000, larger
    events = ", ".join(weights.event for weights in table.weights)
    if table.group is not None:
        events = f"{table.group} {{ {events} }}"
    noun = "events" if len(table.weights) > 1 or table.group is not None else "event"
    slices = f" (time slices: {style.time_slices})" if style.time_slices else ""
    total = sum(weights.total_period for weights in table.weights)
    totals = [f"# Event count (approx.): {total}"]
    if style.by_weight is not None:
        totals = [f"# Total weight : {total}", f"# Sort order   : {printable(style.by_weight)}"]
    return [
        printable(f"# Samples: {count}{unit} of {noun} '{events}'{slices}"),
        *totals,
        "#",
    ]


def table_columns(table: Table, style: TableStyle, hidden: Sequence[str] = ()) -> list[Column]:
    names = list(style.layout.columns)
    if table.weights[0].children_periods is None and not style.layout.asks_for_children:
        names = [name for name in names if not name.endswith("_children")]
    widths = dict(zip(names, style.widths, strict=False))
    absent = [name for name, column in table.keys.items() if not column.header]
    names = [name for name in names if name not in (*hidden, *absent)]
    return [
        key_column(table.keys[name], style.separator, name == names[-1], widths.get(name, 0))
        if name in table.keys
        else _weight_column(table, name, style, name == names[-1], widths.get(name, 0))
        for name in names
    ]


def _table_lines(table: Table, hidden: Sequence[str], style: TableStyle) -> Iterator[str]:
    columns = table_columns(table, style, hidden)
    if not style.quiet:
        yield from header_lines(columns, style.separator)
    rows = table.sorted_rows(style.layout.order, style.min_percent)
    tree_lines = row_trees(table, style, rows)
    for start in range(0, len(rows), _LINES_AT_ONCE):
        chunk = rows[start : start + _LINES_AT_ONCE]
        lines = row_lines(columns, chunk, style.separator)
        if not _rows_with_trees(table, style, chunk):
            yield "\n".join(lines)
            continue
        for row, line in zip(chunk, lines, strict=True):
            yield line
            yield from tree_lines(row)


def _rows_with_trees(table: Table, style: TableStyle, rows: Sequence[int]) -> list[int]:
    if table.tree is None or style.tree is None:
        return []
    periods, least = table.leading_periods, style.tree.min_period(table.weights[0].total_period)
    return [row for row in rows if periods[row] >= least]


def row_trees(
    table: Table, style: TableStyle, order: Sequence[int] = ()
) -> Callable[[int], Iterable[str]]:
    """What gives the lines under each row. It is quicker if told the `order` of all its calls."""
    tree, total = table.tree, table.weights[0].total_period
    if tree is None or style.tree is None:
        return lambda row: ()
    text = TreeText(total, style.tree, table.weights[0].children_periods is not None)
    periods, min_period = table.leading_periods, style.tree.min_period(total)
    roots = None
    if order and min_period and table.trees:
        roots = table.trees(_rows_with_trees(table, style, order), min_period)

    def lines(row: int) -> Iterable[str]:
        if periods[row] < min_period:
            return ()
        root = next(roots) if roots else tree(row)
        return () if root is None else text.lines(root, periods[row])

    return lines


def _weight_column(
    table: Table, name: str, style: TableStyle, last: bool, asked_width: int
) -> Column:
    cumulative = table.weights[0].children_periods is not None
    header = {
        "overhead": "Self" if cumulative and not style.layout.is_whole else "Overhead",
        "overhead_children": "Children",
        "sample": "Samples",
        "period": "Period",
        "overhead_sys": "sys",
        "overhead_us": "usr",
        "latency_children": "Latency",
    }.get(name, name.title())
    natural = _COUNT_WIDTH if name in ("sample", "period") else _PERCENT_WIDTH
    width = max(asked_width, natural * len(table.weights))
    each = max(asked_width, len(header)) if asked_width else natural
    members = [
        _member_cells(weights, name, 1 if style.separator else each, style.coloured)
        for weights in table.weights
    ]

    def cells(rows: Sequence[int]) -> list[str]:
        parts = [map(text, map(values.__getitem__, rows)) for values, text in members]
        texts = parts[0] if len(parts) == 1 else map("".join, zip(*parts, strict=True))
        return list(texts) if last else padded(texts, width)

    return Column(header.rjust(width), cells)


def _member_cells(
    weights: Weights, name: str, width: int, in_colour: bool
) -> tuple[Sequence[Any], Callable[[Any], str]]:
    """One event's values for a column, and how to write one."""

    total = weights.total_latency if name in LATENCY_FIELDS else weights.total_period

    @cache  # most rows share a few small weights
    def percent(period: int) -> str:
        part = share(period, total)
        text = " " + f"{part:.2f}%".rjust(width - 1)
        return coloured(text, part) if in_colour else text

    def count(value: int) -> str:
        return " " + str(value).rjust(width - 1)

    if name == "sample":
        return weights.samples, count
    if name in ("overhead", "period"):
        return weights.periods, percent if name == "overhead" else count
    sums = weights.children_periods if name == "overhead_children" else weights.parts.get(name)
    if sums is None:
        return weights.periods, lambda _: "N/A".rjust(width)
    if name in MEAN_PARTS:
        return weights.means(name), lambda mean: " " + f"{mean:.1f}".rjust(width - 1)
    return sums, percent
