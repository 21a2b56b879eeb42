"""The text of `diff`."""

from collections.abc import Callable, Iterator, Sequence

from reperf.report.table import Table, Weights, share
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.report.columns import Column, header_lines, key_column, row_lines

_COUNT_WIDTH = 14
# The header of each way to compare, and the least width of its column.
COMPUTATIONS = {
    "delta-abs": ("Delta Abs", 7),
    "delta": ("Delta", 7),
    "ratio": ("Ratio", _COUNT_WIDTH),
    "wdiff": ("Weighted diff", _COUNT_WIDTH),
}


class DiffStyle(NamedTuple):
    computation: str = "delta-abs"
    factors: tuple[int, int] = (1, 1)  # of the baseline and the other recording, for wdiff
    order: int = 1  # the recording whose change sorts the rows; 0 sorts by the baseline
    show_periods: bool = False
    baseline_only: bool = False
    separator: str | None = None
    quiet: bool = False


def diff_lines(tables: Sequence[Table], files: Sequence[str], style: DiffStyle) -> Iterator[str]:
    """Each table has one event's weights in each of `files`, the baseline first."""
    for index, table in enumerate(tables):
        columns = _columns(table, style)
        if not style.quiet:
            if index:
                yield ""
            yield from (f"# Event '{printable(table.weights[0].event)}'", "#")
            if len(files) > 2:
                yield "# Data files:"
                for number, file in enumerate(files):
                    yield f"#  [{number}] {printable(file)} {'' if number else '(Baseline)'}"
                yield "#"
            yield from header_lines(columns, style.separator)
        yield from row_lines(columns, _sorted_rows(table, style), style.separator)


def _change(base: Weights, other: Weights, row: int, style: DiffStyle) -> float | None:
    """None where the row is in neither recording, or the computation needs it in both."""
    if not (base.samples[row] or other.samples[row]):
        return None
    old, new = base.periods[row], other.periods[row]
    if style.computation == "ratio":
        return new / old if old else None
    if style.computation == "wdiff":
        return new * style.factors[1] - old * style.factors[0]
    return share(new, other.total_period) - share(old, base.total_period)


def _sorted_rows(table: Table, style: DiffStyle) -> list[int]:
    base = table.weights[0]
    rows = table.sorted_rows(("overhead", *table.keys))
    if style.baseline_only:
        rows = [row for row in rows if base.samples[row]]

    def size(row: int) -> float:
        change = _change(base, table.weights[style.order], row, style)
        if change is None:
            return float("-inf")
        # Rounding keeps equal changes in the baseline's order, whatever their last bits.
        return round(abs(change) if style.computation == "delta-abs" else change, 9)

    return sorted(rows, key=size, reverse=True) if style.order else rows


def _columns(table: Table, style: DiffStyle) -> list[Column]:
    base, *others = table.weights

    def column(title: str, number: int, least: int, text: Callable[[int], str]) -> Column:
        header = f"{title}/{number}" if len(others) > 1 else title
        width = len(header) if style.separator else max(least, len(header))
        align = str.ljust if style.separator else str.rjust
        return Column(header.rjust(width), lambda rows: [align(text(row), width) for row in rows])

    def baseline(row: int) -> str:
        sign = "" if style.separator else "%"
        return f"{share(base.periods[row], base.total_period):.2f}{sign}" * bool(base.samples[row])

    def compared(number: int, other: Weights) -> Iterator[Column]:
        title, least = COMPUTATIONS[style.computation]
        yield column(title, number, least, lambda row: _change_text(base, other, row, style))
        if style.show_periods:
            yield column("Period", number, _COUNT_WIDTH, lambda row: str(other.periods[row]))

    columns = [column("Baseline", 0, 0, baseline)]
    if style.show_periods:
        columns.append(column("Base period", 0, _COUNT_WIDTH, lambda row: str(base.periods[row])))
    for number, other in enumerate(others, 1):
        columns += compared(number, other)
    keys = list(table.keys.values())
    return columns + [key_column(key, style.separator, key is keys[-1]) for key in keys]


def _change_text(base: Weights, other: Weights, row: int, style: DiffStyle) -> str:
    change = _change(base, other, row, style)
    if change is None:
        return "N/A" if other.samples[row] else ""
    if style.computation == "ratio":
        return f"{change:.6f}"
    return str(change) if style.computation == "wdiff" else f"{change:+.2f}%"
