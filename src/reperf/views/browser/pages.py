"""What the browser shows for one event, whether it comes from a recording or is live."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, cast

from reperf.objects.store import ObjectStore
from reperf.profile.measures import Measure
from reperf.profile.model import Profile
from reperf.profile.names import Function
from reperf.profile.quality.notices import warnings
from reperf.report.call_tree import CallTreeNode
from reperf.report.sample_rows import SampleRows
from reperf.report.table import Table, TreeNode
from reperf.report.tabulator import Tabulator
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.annotate.annotation import Annotation, Annotator


class Page(NamedTuple):
    table: Table
    trees: Mapping[str, Callable[[int], TreeNode | None]]  # by title, the usual one first
    rows: SampleRows | None = None  # which know the functions; a table of branches has none
    annotate: "Callable[[Function], Annotation] | None" = None

    def symbol_of_row(self, row: int) -> Function | None:
        if self.rows is None or not {"symbol", "function", "symoff", "srcline"} & set(
            self.table.keys
        ):
            return None
        return self.rows.tabulator.profile.names.symbol(self.rows.frame(row))

    def symbol_of_call(self, run: TreeNode, position: int) -> Function | None:
        if self.rows is None:
            return None
        tabulator = self.rows.tabulator
        frame = tabulator.labels.frame(cast(CallTreeNode, run).labels[position])
        return tabulator.profile.names.symbol(frame)


class Tab(NamedTuple):
    """An event. Its rows are worked out when they are first shown."""

    name: str
    samples: int
    lost_samples: int
    warnings: Sequence[str]
    page: Callable[[], Page]


def profile_tabs(
    store: ObjectStore | None, tabulator: Tabulator, measures: Sequence[Measure]
) -> list[Tab]:
    profile = tabulator.profile

    @cache
    def annotator(source: ObjectStore) -> "Annotator":
        from reperf.annotate.annotation import Annotator

        return Annotator(source, profile)

    def page(measure: Measure) -> Page:
        rows = SampleRows(tabulator, measure)
        if store is None:
            return Page(rows.table, _trees(rows), rows)
        return Page(rows.table, _trees(rows), rows, lambda f: annotator(store).annotate(f, measure))

    return [
        Tab(
            measure.name,
            measure.total_samples(profile),
            sum(profile.counts[event].lost_samples for event in measure.events),
            warnings(profile),
            cache(partial(page, measure)),
        )
        for measure in measures
    ]


def table_tab(table: Table, profile: Profile) -> Tab:
    page = Page(table, {"paths": table.tree} if table.tree else {})
    event, _, samples, *_ = table.weights[0]
    return Tab(event, samples, profile.lost_samples, warnings(profile), lambda: page)


def _trees(rows: SampleRows) -> dict[str, Callable[[int], TreeNode | None]]:
    if rows.table.tree is None:
        return {}
    trees = {"call graph": rows.table.tree, "callers": rows.callers}
    return trees | {"callees": rows.callees} if rows.tabulator.options.children else trees
