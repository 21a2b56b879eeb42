"""Rows and trees against their plain definition, on stacks with recursion, inlining and skid."""

from contextlib import closing
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reperf.base.lists import IntList
from reperf.machine.threads import Thread
from reperf.objects.identity import UNKNOWN_OBJECT, ObjectKind, ObjectRef
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import SampleType
from reperf.perfdata.events import Event
from reperf.profile.frames import FrameTable
from reperf.profile.measures import measures
from reperf.profile.model import EventCounts, Profile
from reperf.profile.names import FrameNames, Function
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals
from reperf.report.options import RowOptions
from reperf.report.sample_rows import SampleRows
from reperf.report.tabulator import Tabulator
from reperf.views.report.tree_style import TreeStyle
from reperf.views.report.tree_text import TreeText

COMMS = ("one", "two", "one")
# Each frame's functions, outermost first. Lower case is inlined.
FRAMES = ("A", "A", "Ax", "B", "Bx", "Bxy", "C", "D", "E", "F")


def profile_of(samples):
    """Each sample is (thread, leaf frame, frames from the outermost, period)."""
    frames, names, stacks, totals = FrameTable(), FrameNames(), StackTable(), Totals()
    letters = sorted(set("".join(FRAMES)))
    names.functions = [Function(name, 1, name.islower(), ord(name)) for name in letters]
    for offset, chain in enumerate(FRAMES):
        frames.intern(1, offset, 0)
        for name in reversed(chain):
            names.level_functions.append(letters.index(name))
        names.level_starts.append(len(names.level_functions))
    names.level_files = names.level_lines = IntList([0] * len(names.level_functions))
    for thread, leaf, chain, period in samples:
        stack = 0
        for frame in chain:
            stack = stacks.push(stack, frame)
        totals.add(0, thread, 0, 0, leaf, stack, 1, period)
    return Profile(
        events=[Event("cycles", EventAttr(sample_type=SampleType.CALLCHAIN))],
        counts=[EventCounts(len(samples), sum(sample[-1] for sample in samples))],
        threads=[Thread(7, 7 + task, comm, task, 0) for task, comm in enumerate(COMMS)],
        task_names=list(COMMS),
        objects=[UNKNOWN_OBJECT, ObjectRef(ObjectKind.FILE, "/app", "app")],
        frames=frames,
        names=names,
        stacks=stacks,
        totals=totals,
    )


frame_numbers = st.integers(0, len(FRAMES) - 1)


@st.composite
def one_sample(draw):
    chain = draw(st.lists(frame_numbers, min_size=1, max_size=6))
    leaf = draw(st.one_of(st.just(chain[-1]), frame_numbers))
    return draw(st.integers(0, 2)), leaf, chain, draw(st.integers(0, 9))


some_samples = st.lists(one_sample(), min_size=1, max_size=25)


def chains_in(node, before=""):
    """The samples and period of each chain of a tree."""
    path = before + "".join(name[0] for name in node.names)
    found = {path: (node.self_samples, node.self_period)} if node.self_samples else {}
    children = node.children()
    assert node.period == node.self_period + sum(child.period for child in children)
    assert [child.period for child in children] == sorted(c.period for c in children)[::-1]
    assert len({child.names[0] for child in children}) == len(children)
    assert len(children) != 1 or node.self_samples or not node.names, "a run stops too soon"
    for child in children:
        found |= chains_in(child, path)
    return found


def defined_chains(samples, order, children, whole_own=True):
    """By row, the samples and period of each chain: the definition that perf goes by."""
    rows = {}
    for thread, leaf, frames, period in samples:
        calls = [(FRAMES[frame][0], name) for frame in frames for name in FRAMES[frame]]
        calls = calls if order == "caller" else calls[::-1]
        starts = {call: calls.index(call) for call in calls} if children else {}
        if whole_own:
            starts[FRAMES[leaf][0], FRAMES[leaf][0]] = 0
        for call, start in starts.items():
            chains = rows.setdefault((COMMS[thread], *call), {})
            path = "".join(name for _, name in calls[start:])
            count, weight = chains.get(path, (0, 0))
            chains[path] = (count + 1, weight + period)
    return rows


def row_name(rows, row):
    symbol = rows.keys.profile.names.symbol(rows.frame(row))
    return rows.table.keys["comm"].texts[row], symbol.name, rows.function(row).name


def rows_of(samples, **options):
    profile = profile_of(samples)
    return SampleRows(Tabulator(profile, RowOptions(**options)), measures(profile)[0])


@pytest.mark.parametrize("children", [True, False])
@pytest.mark.parametrize("order", ["caller", "callee"])
@given(samples=some_samples)
def test_rows_and_trees_follow_the_definition(samples, order, children):
    rows = rows_of(samples, children=children, tree_order=order)
    expected = defined_chains(samples, order, children)
    found = {row_name(rows, row): chains_in(rows.table.tree(row)) for row in range(len(rows))}
    assert found == expected
    assert len(rows) == len(expected)
    for row in range(len(rows)):
        chains = expected[row_name(rows, row)]
        assert rows.table.leading_periods[row] == sum(period for _, period in chains.values())
        assert abs(rows.table.call_ranks[row]) == max(map(len, chains))


@given(samples=some_samples)
def test_plain_callers_and_callees_start_at_the_function(samples):
    rows = rows_of(samples)
    for order, tree in (("caller", rows.callees), ("callee", rows.callers)):
        found = {row_name(rows, row): chains_in(tree(row)) for row in range(len(rows))}
        expected = defined_chains(samples, order, children=True, whole_own=False)
        assert {name: chains for name, chains in found.items() if chains} == expected


def heavy_part(root, min_period):
    """Each node down to that weight, with its depth."""
    nodes, pending = [], [(0, root)]
    while pending:
        depth, node = pending.pop()
        nodes.append((depth, node.names, node.period, node.self_period, node.self_samples))
        pending += [(depth + 1, child) for child in node.children(min_period)]
    return nodes


def assert_trees_ahead_are_the_usual_ones(table, rows, min_period):
    with closing(table.trees(rows, min_period)) as trees:
        ahead = [heavy_part(root, min_period) for root in trees]
    assert ahead == [heavy_part(table.tree(row), min_period) for row in rows]


@pytest.mark.parametrize("order", ["caller", "callee"])
@given(samples=some_samples, min_period=st.integers(1, 20))
def test_trees_that_are_opened_ahead_are_the_usual_ones(samples, order, min_period):
    table = rows_of(samples, tree_order=order).table
    assert_trees_ahead_are_the_usual_ones(table, range(table.row_count), min_period)


@pytest.mark.heavy
@pytest.mark.parametrize("threads", ["1", "7"])
def test_trees_that_are_too_many_or_too_large_to_open_ahead_are_whole(threads, monkeypatch):
    monkeypatch.setenv("REPERF_THREADS", threads)
    chains = product((6, 7, 8, 9), repeat=7)  # the tree of A has over 20,000 nodes
    table = rows_of([(0, chain[-1], [0, *chain], 1) for chain in chains]).table
    assert_trees_ahead_are_the_usual_ones(table, range(table.row_count), 1)
    assert_trees_ahead_are_the_usual_ones(table, [*range(table.row_count)] * 40, 500)


def deep_text(depth, shape, children):
    """A recursion that has a sample at each depth."""
    rows = rows_of([(0, 0, [0] * each, 1) for each in range(1, depth + 1)], children=children)
    style = TreeStyle(shape, min_percent=0)
    return "\n".join(TreeText(depth, style, children).lines(rows.table.tree(0), depth))


def test_a_tree_deeper_than_the_interpreters_stack_keeps_its_calls_in_bounded_lines():
    lines = deep_text(1200, "graph", children=False).splitlines()
    assert sum(line.endswith("A") for line in lines) == 1200
    assert max(map(len, lines)) < 1500


@pytest.mark.parametrize("shape", ["graph", "fractal", "flat", "folded"])
def test_where_callers_have_rows_a_tree_stops_growing_with_the_stacks(shape):
    deep, deeper = (deep_text(depth, shape, children=True) for depth in (600, 900))
    assert "[continued in that function's row]" in deep
    assert deep.count("A") == deeper.count("A")


def test_once_a_table_is_large_its_trees_have_only_a_few_calls(monkeypatch):
    monkeypatch.setattr("reperf.views.report.tree_text._AMPLE_SIZE", 1000)
    tree = rows_of([(0, 0, [0] * 100, 1)]).table.tree(0)
    for has_caller_rows, counts in ((True, [100, 8]), (False, [100, 100])):
        text = TreeText(1, TreeStyle(), has_caller_rows)
        assert ["".join(text.lines(tree, 1)).count("A") for _ in range(2)] == counts


def test_a_print_limit_may_be_any_size():
    tree = rows_of([(0, 0, [0, 1], 1), (0, 0, [0, 2], 1)]).table.tree(0)
    limited, whole = (TreeText(2, TreeStyle(print_limit=limit), False) for limit in (10**30, 0))
    assert list(limited.lines(tree, 2)) == list(whole.lines(tree, 2)) != []


def test_a_chain_that_is_too_long_has_the_weight_of_all_that_pass():
    amounts = [line.split()[0] for line in deep_text(1024, "folded", children=True).splitlines()]
    assert amounts == ["50.00%", *["0.10%"] * 512]


def test_light_branches_are_left_out():
    rows = rows_of([(0, 6, [0, 6], 90), (0, 6, [3, 6], 9), (0, 6, [7, 6], 1)], children=False)
    assert [branch.names for branch in rows.callees(0).children(9)] == [["A", "C"], ["B", "C"]]
