"""A table's rows nested by their keys: each row of a level sums those under it."""

import re
from collections.abc import Sequence

from reperf.report.layout import KeyChoice, Layout
from reperf.report.table import KeyColumn, Table
from reperf.tuples import NamedTuple


class Level(NamedTuple):
    keys: Sequence[str]
    table: Table  # the last level's is the one that was nested
    rows_under: dict[int, list[int]]  # in order, by the row of the level above; the top's by 0


def key_levels(sort: str | None, layout: Layout) -> list[list[str]]:
    """Each key is a level, but for those that `sort` joins with braces."""
    choice = KeyChoice(layout.keys, ())
    groups = [choice.parse(group, "--sort") for group in re.findall(r"\{(.*?)\}", sort or "")]
    levels: list[list[str]] = []
    for key in layout.keys:
        if levels and any({key, levels[-1][-1]} <= set(group) for group in groups):
            levels[-1].append(key)
        else:
            levels.append([key])
    return levels


def nested(
    table: Table, levels: Sequence[Sequence[str]], order: Sequence[str], min_percent: float
) -> list[Level]:
    found: list[Level] = []
    above = [0] * table.row_count
    for keys in levels:
        if keys is levels[-1]:
            own, rows, parents = table, list(range(table.row_count)), above
        else:
            own, rows, firsts = _summed(table, keys, above)
            parents = [above[row] for row in firsts]
        own_order = [name for name in order if name in keys or name not in table.keys]
        rows_under: dict[int, list[int]] = {}
        for row in own.sorted_rows(own_order, min_percent):
            rows_under.setdefault(parents[row], []).append(row)
        found.append(Level(keys, own, rows_under))
        above = rows
    return found


def _summed(
    table: Table, keys: Sequence[str], above: Sequence[int]
) -> tuple[Table, list[int], list[int]]:
    """Also returns the new row of each old one, and the first old row of each new one."""
    columns = [table.keys[name] for name in keys]
    identities = (
        (parent, *((each.identity(row), each.ranks[row]) for each in columns))
        for row, parent in enumerate(above)
    )
    numbers: dict[object, int] = {}
    rows = [numbers.setdefault(identity, len(numbers)) for identity in identities]
    firsts = [0] * len(numbers)
    for old in reversed(range(len(rows))):
        firsts[rows[old]] = old
    weights = [each.moved(rows, len(firsts)) for each in table.weights]
    kept = {name: _with_totals(table.keys[name].only(firsts), weights[0].samples) for name in keys}
    return table._replace(weights=weights, keys=kept, tree=None, call_ranks=None), rows, firsts


def _with_totals(column: KeyColumn, samples: Sequence[int]) -> KeyColumn:
    if not column.is_total:
        return column
    totals = [str(value * count) for value, count in zip(column.ranks, samples, strict=True)]
    return column._replace(texts=totals)
