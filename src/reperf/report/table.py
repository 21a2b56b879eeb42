"""A report's rows as plain columns, whatever they count: samples, branches or histories."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from reperf.report.layout import MEAN_PARTS
from reperf.tuples import NamedTuple


class TreeNode(Protocol):
    """A run of calls that all of its samples share. A root's run is empty."""

    @property
    def names(self) -> list[str]: ...

    @property
    def period(self) -> int: ...

    @property
    def samples(self) -> int: ...

    @property
    def self_period(self) -> int:
        """The weight of the chains that end with this run."""

    @property
    def self_samples(self) -> int: ...

    def children(self, min_period: int = 0, /) -> Sequence["TreeNode"]:
        """The runs that follow and weigh at least `min_period`, heaviest first."""

    def children_by_address(self, min_period: int, /) -> Sequence["TreeNode"]:
        """The same runs, in the order that chains of equal weight are listed in."""


class Cells(NamedTuple):
    """Each sequence has an entry for each row."""

    texts: Sequence[str]  # already printable
    ranks: Sequence[Any]  # rows of equal weight go in rising order of these
    width: int  # of the contents; a wider header widens the column
    ragged: bool = False  # as the last column, it is not padded
    # For a row, what tells its function from others of that name.
    function_of: Callable[[int], Hashable] | None = None
    is_total: bool = False  # a text is the row's rank times its samples


class KeyColumn(NamedTuple):
    """What tells rows apart: a header, and the fields of `Cells`."""

    header: str
    texts: Sequence[str]
    ranks: Sequence[Any]
    width: int
    ragged: bool = False
    function_of: Callable[[int], Hashable] | None = None
    is_total: bool = False

    def identity(self, row: int) -> Hashable:
        """What the rows with one value of this key share, though other keys part them."""
        if self.is_total:
            return int(self.ranks[row])
        return self.texts[row], self.function_of and self.function_of(row)

    def only(self, rows: Sequence[int]) -> "KeyColumn":
        function_of = self.function_of
        return self._replace(
            texts=[self.texts[row] for row in rows],
            ranks=[self.ranks[row] for row in rows],
            function_of=function_of and (lambda row: function_of(rows[row])),
        )


def plain_cells(texts: Sequence[str], ranks: Sequence[Any]) -> Cells:
    return Cells(texts, ranks, max(map(len, texts), default=0))


class Weights(NamedTuple):
    """One event's share of a table. Each sequence has an entry for each row."""

    event: str
    total_period: int
    total_samples: int
    periods: Sequence[int]
    samples: Sequence[int]
    children_periods: Sequence[int] | None = None
    parts: Mapping[str, Sequence[int]] = {}  # further sums, by the column that shows them
    total_latency: int = 0

    def means(self, part: str) -> list[float]:
        sums = self.parts.get(part, [0] * len(self.samples))
        return [total / (count or 1) for total, count in zip(sums, self.samples, strict=True)]

    def only(self, rows: Sequence[int]) -> "Weights":
        return self._changed(lambda values: [values[row] for row in rows])

    def moved(self, new_rows: Sequence[int], row_count: int) -> "Weights":
        """The same weights in another table, where several rows may become one."""

        def move(values: Sequence[int]) -> list[int]:
            totals = [0] * row_count
            for row, value in zip(new_rows, values, strict=True):
                totals[row] += value
            return totals

        return self._changed(move)

    def _changed(self, change: Callable[[Sequence[int]], list[int]]) -> "Weights":
        children = self.children_periods
        return self._replace(
            periods=change(self.periods),
            samples=change(self.samples),
            children_periods=None if children is None else change(children),
            parts={name: change(sums) for name, sums in self.parts.items()},
        )


class Table(NamedTuple):
    weights: Sequence[Weights]  # several for an event group, its leader first
    keys: Mapping[str, KeyColumn]
    tree: Callable[[int], TreeNode | None] | None = None  # the leader's tree for a row
    # Among rows of equal total weight, the smaller number goes first: callers above callees.
    call_ranks: Sequence[int] | None = None
    group: str | None = None  # the name of the event group, if it was recorded as one
    sorted_by: int = 0  # the event whose weights count first
    # Quicker than `tree` for the rows that weigh at least a period above 0, if all their nodes down
    # to that period are looked at, a row at a time.
    trees: Callable[[Sequence[int], int], Iterator[TreeNode]] | None = None

    @property
    def row_count(self) -> int:
        return len(self.weights[0].periods)

    @property
    def leading_periods(self) -> Sequence[int]:
        """The weights that limits apply to, and that each row's tree adds up to."""
        leader = self.weights[0]
        return leader.periods if leader.children_periods is None else leader.children_periods

    def only(self, rows: Sequence[int]) -> "Table":
        """A column that fitted its texts fits those that are left."""
        keys, tree, trees = {}, self.tree, self.trees
        for name, column in self.keys.items():
            keys[name] = kept = column.only(rows)
            if column.width == plain_cells(column.texts, ()).width:
                keys[name] = kept._replace(width=plain_cells(kept.texts, ()).width)
        return self._replace(
            weights=[weights.only(rows) for weights in self.weights],
            keys=keys,
            tree=tree and (lambda row: tree(rows[row])),
            trees=trees and (lambda some, least: trees([rows[row] for row in some], least)),
            call_ranks=self.call_ranks and [self.call_ranks[row] for row in rows],
        )

    def sorted_rows(self, order: Sequence[str], min_percent: float = 0) -> list[int]:
        """The rows that reach `min_percent`, by these fields: weights falling, keys rising."""
        total = self.weights[0].total_period
        rows = list(range(self.row_count))
        if min_percent:
            periods = self.leading_periods
            rows = [row for row in rows if periods[row] * 100 >= min_percent * total]
        for name in reversed(order):  # each sort keeps the order of the one before among its ties
            for values, falling in reversed(self._sort_values(name)):
                rows.sort(key=values.__getitem__, reverse=falling)
        return rows

    def _sort_values(self, name: str) -> list[tuple[Sequence[Any], bool]]:
        if name in self.keys:
            return [(self.keys[name].ranks, False)]
        if name == "overhead_children":
            if self.weights[0].children_periods is None:
                return []
            by_call = [] if self.call_ranks is None else [(self.call_ranks, False)]
            return [(self.leading_periods, True), *by_call]
        first = self.weights[self.sorted_by if self.sorted_by < len(self.weights) else 0]
        members = sorted(self.weights, key=lambda each: each is not first)
        if name == "latency_children" and name not in first.parts:
            return []
        if name == "sample":
            return [(weights.samples, True) for weights in members]
        if name in MEAN_PARTS:
            return [(weights.means(name), True) for weights in members]
        return [(weights.parts.get(name, weights.periods), True) for weights in members]


def joined(
    identities: Sequence[Iterable[Hashable]], weights: Sequence[Weights]
) -> tuple[list[tuple[int, int]], list[Weights]]:
    """Joins tables, given an identity for each row of each.

    Returns the table and row in which each identity comes first, and the weights in that order.
    """
    numbers: dict[Hashable, int] = {}
    firsts: list[tuple[int, int]] = []
    moves = []
    for table, rows in enumerate(identities):
        moves.append([numbers.setdefault(identity, len(numbers)) for identity in rows])
        for row, number in enumerate(moves[-1]):
            if number == len(firsts):
                firsts.append((table, row))
    return firsts, [each.moved(to, len(firsts)) for each, to in zip(weights, moves, strict=True)]


def share(period: int, total: int) -> float:
    """As a percentage."""
    return 100.0 * period / total if total else 0.0
