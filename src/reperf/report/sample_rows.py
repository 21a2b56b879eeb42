"""The rows of a report on samples, and each row's callers and callees."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from reperf.base.lists import filled_ints
from reperf.profile.measures import Measure, Section
from reperf.profile.names import Function
from reperf.profile.sinks.needs import Needs
from reperf.report.call_tree import CallTreeNode, CallTrees
from reperf.report.histogram import Histogram
from reperf.report.options import RowOptions
from reperf.report.sort_keys import RowKeys
from reperf.report.table import Table, Weights, joined
from reperf.report.tabulator import Tabulator, row_needs
from reperf.report.trie_builder import CallTrie


def sample_needs(options: RowOptions) -> Needs:
    stacks = options.follows_stacks
    return row_needs(options) | Needs(stacks=stacks, inlines=stacks, waits=True)


class SampleRows:
    """One measure's rows. They are numbered in no special order: see `Table.sorted_rows`."""

    def __init__(self, tabulator: Tabulator, measure: Measure) -> None:
        profile, options = tabulator.profile, tabulator.options
        self.tabulator = tabulator
        labels = tabulator.labels.locations if options.follows_stacks else None
        groups = tabulator.groups(profile.totals, measure.events)
        self._trie = trie = CallTrie(profile, groups, tabulator.locations, labels)
        keys = trie.keys if options.children else filled_ints(len(trie.keys), -1)
        self._histogram = histogram = Histogram(trie, trie.ends, keys, len(tabulator.locations))
        samples = histogram.samples.to_array()
        children_periods = histogram.children_periods.to_array() if options.children else None
        self.weights = tabulator.weights(
            measure, histogram.periods.to_array(), samples, children_periods
        )
        rows = trie.root_rows.picked(histogram.groups)
        self.keys = tabulator.row_keys(profile.totals, rows, histogram.keys.to_array(), samples)
        self._has_callchains = any(profile.events[event].has_callchains for event in measure.events)

    def __len__(self) -> int:
        return len(self._histogram)

    @cached_property
    def table(self) -> Table:
        return self.table_with([self.weights], self.keys)

    def frame(self, row: int) -> int:
        """One of the row's frames."""
        return self.keys.table.frames[self.keys.locations[row]]

    def function(self, row: int) -> Function:
        """The row's function, if the keys include the symbol; otherwise one of them."""
        index = self.keys.table.functions[self.keys.locations[row]]
        return self.keys.profile.names.functions[index]

    def callers(self, row: int) -> CallTreeNode:
        """From the row's function outwards. Without `children`, from its own samples."""
        return self._trees.callers(row, not self.tabulator.options.children)

    def callees(self, row: int) -> CallTreeNode:
        """From the row's function inwards. Without `children`, the stacks of its own samples."""
        return self._trees.callees(row, not self.tabulator.options.children)

    @cached_property
    def _trees(self) -> CallTrees:
        return CallTrees(self._histogram, self._trie, self.tabulator.labels)

    def table_with(self, weights: list[Weights], keys: RowKeys) -> Table:
        """`keys` may go on past our own rows, with those that only other events have."""
        order = self.tabulator.options.tree_order
        table = self.tabulator.table(weights, keys)
        if order is None or not self._has_callchains:
            return table
        histogram = self._histogram
        ranks = [-each for each in histogram.heights] if order == "caller" else [*histogram.depths]
        ranks += [0] * (table.row_count - len(self))

        def tree(row: int) -> CallTreeNode | None:
            if row >= len(self):
                return None
            return (self._trees.callees if order == "caller" else self._trees.callers)(row, True)

        def trees(rows: Sequence[int], min_period: int) -> Iterator[CallTreeNode]:
            return self._trees.in_turn(rows, order == "caller", min_period)

        return table._replace(tree=tree, trees=trees, call_ranks=ranks)


def section_table(tabulator: Tabulator, section: Section) -> Table:
    """One table of the section's events, in which the leader's rows keep their numbers."""
    leader, *others = members = [SampleRows(tabulator, each) for each in section.measures]
    if not others:
        return leader.table._replace(group=section.group)
    identities = []
    for member in members:
        groups = [tabulator.thread_groups[thread] for thread in member.keys.threads]
        identities.append(zip(groups, member.keys.value_sets, member.keys.locations, strict=True))
    firsts, weights = joined(identities, [member.weights for member in members])
    keys = leader.keys._replace(
        threads=[members[member].keys.threads[row] for member, row in firsts],
        value_sets=[members[member].keys.value_sets[row] for member, row in firsts],
        locations=[members[member].keys.locations[row] for member, row in firsts],
        samples=weights[0].samples,
    )
    return leader.table_with(weights, keys)._replace(group=section.group)
