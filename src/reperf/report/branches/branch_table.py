"""`report -b`: a row for each kind of branch, weighted by how often it was taken."""

from collections import Counter
from collections.abc import Callable

from reperf.base.lists import IntList
from reperf.perfdata.fields import branch_flags
from reperf.profile.edges import EdgeTable
from reperf.profile.measures import Measure
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.report.branches.branch_totals import BranchTotals
from reperf.report.branches.events import branch_measures, require_branches
from reperf.report.layout import KeyChoice
from reperf.report.options import RowOptions
from reperf.report.sort_keys import RECORDED_KEYS, SORT_KEYS, RowKeys
from reperf.report.table import Cells, KeyColumn, Table, Weights, plain_cells
from reperf.report.tabulator import Tabulator, row_needs
from reperf.session.session import Session
from reperf.tuples import NamedTuple


class _Row(NamedTuple):
    group: int
    source: int
    target: int
    flags: int


class _EndKey(NamedTuple):
    plain_key: str
    header: str
    of_source: bool


class _FlagKey(NamedTuple):
    header: str
    mask: int
    text: Callable[[int], str]
    order: int = 1  # -1 puts the larger value first among rows of equal weight


_END_KEYS = {
    "dso_from": _EndKey("dso", "Source Shared Object", True),
    "dso_to": _EndKey("dso", "Target Shared Object", False),
    "symbol_from": _EndKey("symbol", "Source Symbol", True),
    "symbol_to": _EndKey("symbol", "Target Symbol", False),
    "srcline_from": _EndKey("srcline", "From Source:Line", True),
    "srcline_to": _EndKey("srcline", "To Source:Line", False),
}
_FLAG_KEYS = {
    "mispredict": _FlagKey(
        "Branch Mispredicted",
        branch_flags.PREDICTED | branch_flags.MISPREDICTED,
        lambda bits: "N" if bits & branch_flags.PREDICTED else "Y" if bits else "N/A",
    ),
    "abort": _FlagKey("Transaction abort", branch_flags.ABORTED, lambda bits: "A" if bits else "."),
    "in_tx": _FlagKey(
        "Branch in transaction", branch_flags.IN_TRANSACTION, lambda bits: "T" if bits else "."
    ),
    "cycles": _FlagKey(
        "Basic Block Cycles",
        branch_flags.CYCLES_MASK << branch_flags.CYCLES_SHIFT,
        lambda bits: str(branch_flags.cycles_of(bits) or "-"),
        order=-1,
    ),
}

# As in perf, a plain key such as `symbol` means the branch's target.
BRANCH_KEYS = KeyChoice(
    (*RECORDED_KEYS, *_END_KEYS, *_FLAG_KEYS),
    ("comm", "dso_from", "symbol_from", "symbol_to", "cycles"),
)


def branch_tables(session: Session, options: RowOptions) -> tuple[Profile, list[Table], str]:
    """The text is the share of each type of branch, to print last. It is empty without types."""
    require_branches(session)
    ends = [_END_KEYS.get(name, _EndKey(name, "", False)) for name in options.keys]
    needs = row_needs(options._replace(keys=[end.plain_key for end in ends], tree_order=None))
    kept_flags = sum(key.mask for name, key in _FLAG_KEYS.items() if name in options.keys)
    totals = BranchTotals(needs | Needs(inlines=needs.lines), kept_flags)
    tabulator = Tabulator(session.run(totals), options)
    sources = tabulator.locations_by(end.plain_key for end in ends if end.of_source)
    tabulator.locations = tabulator.locations_by(end.plain_key for end in ends if not end.of_source)
    source_keys = [sources.of_leaves[frame] for frame in session.edges.source_frames]
    target_keys = [tabulator.locations.of_leaves[frame] for frame in session.edges.target_frames]

    def table(measure: Measure) -> Table:
        groups = tabulator.groups(totals.contexts, measure.events)
        counts: Counter[_Row] = Counter()
        for context, edge, flags, count in totals.rows():
            if groups[context] >= 0:
                counts[_Row(groups[context], source_keys[edge], target_keys[edge], flags)] += count
        taken = list(counts.values())
        contexts = {group: context for context, group in enumerate(groups)}
        to = tabulator.row_keys(
            totals.contexts,
            IntList(contexts[row.group] for row in counts),
            [row.target for row in counts],
            taken,
        )
        from_ = to._replace(locations=[row.source for row in counts], table=sources)

        def column(name: str) -> KeyColumn:
            if end := _END_KEYS.get(name):
                return KeyColumn(end.header, *_end_cells(end, from_ if end.of_source else to))
            key = _FLAG_KEYS[name]
            values = [row.flags & key.mask for row in counts]
            ranks = [key.order * value for value in values]
            return KeyColumn(key.header, *plain_cells(list(map(key.text, values)), ranks))

        samples = measure.total_samples(tabulator.profile)
        return tabulator.table(
            [Weights(measure.name, sum(taken), samples, taken, taken)], to, column
        )

    tables = list(map(table, branch_measures(tabulator.profile)))
    return tabulator.profile, tables, _statistics(session.edges, totals)


def _end_cells(end: _EndKey, rows: RowKeys) -> Cells:
    """Rows of equal weight go as in perf: symbols by address, and objects by falling name."""
    cells = SORT_KEYS[end.plain_key].cells(rows)._replace(ragged=False)
    if end.plain_key == "dso":
        falling = {name: -rank for rank, name in enumerate(sorted(set(cells.texts)))}
        return cells._replace(ranks=[falling[name] for name in cells.texts])
    if end.plain_key == "symbol":
        names, table = rows.profile.names, rows.profile.frames
        starts = [
            symbol.offset if (symbol := names.symbol(frame)).name else table.offset_of(frame)
            for frame in rows.frames()
        ]
        return cells._replace(ranks=starts)
    return cells


def _statistics(edges: EdgeTable, totals: BranchTotals) -> str:
    edge_counts: Counter[int] = Counter()
    for _, edge, _, count in totals.rows():
        edge_counts[edge] += count
    counts: Counter[str] = Counter()
    total = 0
    for edge, count in edge_counts.items():
        if traits := edges.traits(edge):
            total += count
            counts.update(dict.fromkeys(traits, count))
    if not total:
        return ""
    order = sorted(branch_flags.TRAITS, key=lambda trait: trait not in branch_flags.DERIVED_TRAITS)
    lines = [f"{trait:>8}: {100 * counts[trait] / total:5.1f}%" for trait in order if counts[trait]]
    return "\n".join(["", "#", "# Branch Statistics:", "#", *lines, ""])
