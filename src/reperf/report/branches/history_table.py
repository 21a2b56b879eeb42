"""`report --branch-history`: rows whose trees show the paths that led to the samples."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

from reperf.profile.locations import number_alike
from reperf.profile.measures import Measure
from reperf.profile.model import Profile
from reperf.report.branches.events import branch_measures, require_branches
from reperf.report.branches.histories import Histories
from reperf.report.branches.history_rows import HistoryRows
from reperf.report.branches.history_tree import HistoryTrees
from reperf.report.branches.notes import Figures
from reperf.report.layout import KeyChoice
from reperf.report.options import RowOptions
from reperf.report.sort_keys import RECORDED_KEYS
from reperf.report.table import KeyColumn, Table, plain_cells
from reperf.report.tabulator import Tabulator, row_needs
from reperf.session.session import Session

# Columns that sum up the branches of a row's paths. They tell no rows apart.
_FIGURE_KEYS: dict[str, tuple[str, Callable[[Figures], str]]] = {
    "callchain_branch_predicted": ("Predicted", lambda figures: figures.predicted),
    "callchain_branch_abort": ("Abort", lambda figures: str(figures.aborts)),
    "callchain_branch_cycles": ("Cycles", lambda figures: str(figures.mean_cycles)),
}

HISTORY_KEYS = KeyChoice(
    (*RECORDED_KEYS, *_FIGURE_KEYS), ("srcline", "symbol", "dso", *_FIGURE_KEYS)
)


def history_tables(session: Session, options: RowOptions) -> tuple[Profile, list[Table]]:
    """A callee tree goes back in time from the sample, and ends with its callchain."""
    require_branches(session)
    histories = Histories(row_needs(options), session.events, session.frames, session.edges)
    profile = session.run(histories)
    tabulator = Tabulator(profile, options)
    levels = tabulator.labels.locations.of_levels.to_array()
    frame_labels = [tuple(levels[start:end]) for start, end in pairwise(profile.names.level_starts)]
    trees = HistoryTrees(
        histories,
        number_alike(frame_labels),
        cache(lambda frame: list(map(tabulator.labels.text, frame_labels[frame]))),
        oldest_first=options.tree_order == "caller",
    )
    return profile, [_table(tabulator, histories, trees, each) for each in branch_measures(profile)]


def _table(
    tabulator: Tabulator, histories: Histories, trees: HistoryTrees, measure: Measure
) -> Table:
    profile, options, keys = tabulator.profile, tabulator.options, tabulator.locations
    children = options.children and profile.events[min(measure.events)].has_callchains
    rows = HistoryRows(histories, keys.of_leaves, profile.names.level_starts, keys.of_levels)
    rows.fill(tabulator.groups(histories.contexts, measure.events), children)
    words = rows.figures.to_array()
    size = len(Figures._fields)
    figures = [Figures(*words[start : start + size]) for start in range(0, len(words), size)]

    def column(name: str) -> KeyColumn:
        header, text = _FIGURE_KEYS[name]
        return KeyColumn(header, *plain_cells(list(map(text, figures)), [0] * len(figures)))

    samples = rows.samples.to_array()
    children_periods = rows.children_periods.to_array() if children else None
    table = tabulator.table(
        [tabulator.weights(measure, rows.periods.to_array(), samples, children_periods)],
        tabulator.row_keys(histories.contexts, rows.contexts, list(rows.keys), samples),
        column,
    )
    if options.tree_order is None:
        return table
    oldest_first = options.tree_order == "caller"
    return table._replace(tree=lambda row: trees.root(*rows.members(row, oldest_first)))
