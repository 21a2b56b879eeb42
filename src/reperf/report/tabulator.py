"""Makes tables of rows, whatever they count: samples, branches or branch histories."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property

from reperf.base.lists import IntList
from reperf.profile.locations import Locations, number_alike
from reperf.profile.measures import Measure
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.profile.totals import Totals
from reperf.report.labels import CallLabels
from reperf.report.options import RowOptions
from reperf.report.sort_keys import RowKeys, SortKey, sort_key
from reperf.report.table import KeyColumn, Table, Weights
from reperf.report.trie_builder import row_groups


def sort_keys(names: Iterable[str]) -> list[SortKey]:
    """Leaves out those that only some kinds of row have."""
    return [key for name in names if (key := sort_key(name))]


def row_needs(options: RowOptions) -> Needs:
    in_trees = options.tree_order is not None and options.tree_key != "function"
    needs = Needs(symbols=True, lines=in_trees)
    for key in sort_keys(options.keys):
        needs |= key.needs | Needs(columns=frozenset([key.sample(options)] if key.sample else []))
    return needs


class Tabulator:
    def __init__(self, profile: Profile, options: RowOptions) -> None:
        self.profile = profile
        self.options = options
        identities = [key.thread for key in sort_keys(options.keys) if key.thread]
        self.thread_groups = number_alike(
            tuple(identity(thread) for identity in identities) for thread in profile.threads
        )

    @cached_property
    def locations(self) -> Locations:
        return self.locations_by(self.options.keys)

    @cached_property
    def labels(self) -> CallLabels:
        return CallLabels(self.profile, self.options)

    def locations_by(self, keys: Iterable[str]) -> Locations:
        splits = [split for key in sort_keys(keys) for split in key.code]
        return Locations(self.profile, splits, full_paths=self.options.full_paths)

    def groups(self, totals: Totals, events: Collection[int]) -> IntList:
        """A number for each row of `totals`, shared by those that no key of a thread or sample
        tells apart. Other events' rows get -1.
        """
        kept = IntList(event in events for event in range(len(self.profile.events)))
        return row_groups(totals, kept, self.thread_groups)

    def row_keys(
        self, totals: Totals, rows: IntList, locations: Sequence[int], samples: Sequence[int]
    ) -> RowKeys:
        """`rows` has, for each row of the table, a row of `totals` that is in its group."""
        threads = totals.threads.picked(rows).to_array()
        value_sets = totals.value_sets.picked(rows).to_array()
        return RowKeys(
            self.profile, self.options, threads, value_sets, locations, self.locations, samples
        )

    def weights(
        self,
        measure: Measure,
        periods: Sequence[int],
        samples: Sequence[int],
        children_periods: Sequence[int] | None,
    ) -> Weights:
        if self.options.relative:
            period, count = sum(periods), sum(samples)
        else:
            period, count = measure.total_period(self.profile), measure.total_samples(self.profile)
        return Weights(measure.name, period, count, periods, samples, children_periods)

    def table(
        self,
        weights: Sequence[Weights],
        rows: RowKeys,
        own_column: Callable[[str], KeyColumn] | None = None,
    ) -> Table:
        """`own_column` makes the columns of the keys that only this kind of row has."""

        def column(name: str) -> KeyColumn:
            if (key := sort_key(name)) is None:
                assert own_column
                return own_column(name)
            cells = key.cells(rows)
            if "." in name:  # a field is aligned right; an event that lacks it has no such column
                return KeyColumn(key.header.rjust(cells.width) if cells.width else "", *cells)
            return KeyColumn(key.header, *cells)

        return Table(weights, {name: column(name) for name in self.options.keys})
