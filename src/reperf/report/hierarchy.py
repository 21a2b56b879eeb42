"""A table's rows nested by their keys: each row of a level sums those under it."""

import re
from collections.abc import Sequence

from reperf.report.layout import KeyChoice, Layout
from reperf.report.table import Table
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
    identities = zip(
        above, *(each.texts for each in columns), *(each.ranks for each in columns), strict=True
    )
    numbers: dict[object, int] = {}
    rows = [numbers.setdefault(identity, len(numbers)) for identity in identities]
    firsts = [0] * len(numbers)
    for old in reversed(range(len(rows))):
        firsts[rows[old]] = old
    summed = table._replace(
        weights=[weights.moved(rows, len(firsts)) for weights in table.weights],
        keys={name: table.keys[name].only(firsts) for name in keys},
        tree=None,
        call_ranks=None,
    )
    return summed, rows, firsts
