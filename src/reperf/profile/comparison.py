"""The same event in several recordings, matched by name, so that binaries may be rebuilt."""

from collections.abc import Sequence

from reperf.profile.table import KeyColumn, Table


def side_by_side(tables: Sequence[Table]) -> Table:
    """One row for each distinct text of the keys, with a column of weights for each table."""
    numbers: dict[tuple[str, ...], int] = {}
    ranks: list[list[object]] = []
    joined_rows = []
    for table in tables:
        columns = table.keys.values()
        joined = []
        for row in range(table.row_count):
            joined.append(
                numbers.setdefault(tuple(key.texts[row] for key in columns), len(numbers))
            )
            if len(numbers) > len(ranks):
                ranks.append([key.ranks[row] for key in columns])
        joined_rows.append(joined)
    keys = {
        name: KeyColumn(
            key.header,
            [texts[index] for texts in numbers],
            [row_ranks[index] for row_ranks in ranks],
            max(table.keys[name].width for table in tables),
            key.ragged,
        )
        for index, (name, key) in enumerate(tables[0].keys.items())
    }
    weights = [
        table.weights[0].moved(joined, len(numbers))
        for table, joined in zip(tables, joined_rows, strict=True)
    ]
    return Table(weights, keys)
