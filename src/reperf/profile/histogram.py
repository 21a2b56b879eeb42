"""The rows of a report: what each key costs itself, and together with all that it calls."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.native.interner import Interner
    from reperf.native.lists import IntList, WordList
    from reperf.native.types import I32, I64, U64
    from reperf.profile.call_trie import CallTrie

ALL_BITS = 0xFFFF_FFFF_FFFF_FFFF


class Ends:
    """Samples, totalled by the node where their stack ends and the key of the sampled address.

    That key need not be the node's: an inlined call's time belongs to the function around it,
    and skid can make a stack start elsewhere.
    """

    def __init__(self) -> None:
        self.places = Interner()
        self.periods = WordList()
        self.samples = WordList()

    def add(self, node: I32, key: I32, period: U64, samples: U64) -> I32:
        end: I32 = self.places.intern(node, key)
        if end == self.periods.count:
            self.periods.append(0)
            self.samples.append(0)
        self.periods.items[end] = (self.periods.items[end] + period) & ALL_BITS
        self.samples.items[end] += samples
        return 0


class Histogram:
    """One row for each key under each root of a trie.

    `site_keys` gives each site's key, or -1 where being on the stack earns no row.
    """

    def __init__(self, trie: CallTrie, ends: Ends, site_keys: IntList, key_count: int) -> None:
        self.trie = trie
        self.ends = ends
        self.roots = IntList()
        self.keys = IntList()
        self.periods = WordList()
        self.samples = WordList()
        self.children_periods = WordList()
        # The longest chain in each row's tree of callees, and in its tree of callers.
        self.heights = IntList()
        self.depths = IntList()
        # Each row's nodes and ends as linked lists, and the nearest of its nodes around each.
        self.first_nodes = IntList()
        self.next_nodes = _unset(len(trie))
        self.outer_nodes = _unset(len(trie))
        self.first_ends = IntList()
        self.next_ends = _unset(ends.periods.count)
        self.end_outer_nodes = _unset(ends.periods.count)
        _Census(self, site_keys, key_count).take()

    def __len__(self) -> int:
        return self.keys.count


def _unset(count: I64) -> IntList:
    values: IntList = IntList()
    values.resize(count, -1)
    return values


@cython.final
@cython.cclass
class _Census:
    """One walk over the trie, which knows at each node which keys are on the stack."""

    histogram: Histogram
    trie: CallTrie
    site_keys: IntList
    node_ends: IntList
    open_nodes: IntList
    key_rows: IntList
    deepest: IntList
    root: I32

    def __init__(self, histogram: Histogram, site_keys: IntList, key_count: I64) -> None:
        self.histogram = histogram
        self.trie = histogram.trie
        self.site_keys = site_keys
        self.node_ends = _unset(self.trie.parents.count)
        self.open_nodes = _unset(key_count)  # by key: its innermost node on the stack
        self.key_rows = _unset(key_count)
        self.deepest = IntList()  # by depth: the greatest depth seen below that open node
        self.root = -1

    def take(self) -> None:
        index: I64
        end_nodes: IntList = self.histogram.ends.places.owners
        for index in range(end_nodes.count):
            node: I32 = end_nodes.items[index]
            self.histogram.next_ends.items[index] = self.node_ends.items[node]
            self.node_ends.items[node] = index
        for index in range(self.trie.parents.count):
            if self.trie.parents.items[index] < 0:
                self.root = index
                self.walk()

    @cython.cfunc
    def walk(self) -> I32:
        node: I32 = self.root
        self.deepest.count = 0
        while True:
            self.enter(node)
            following: I32 = self.trie.first_children.items[node]
            while following < 0:
                if node == self.root:
                    return 0
                self.leave(node)
                following = self.trie.next_siblings.items[node]
                node = self.trie.parents.items[node]
            node = following

    @cython.cfunc
    def enter(self, node: I32) -> I32:
        rows: Histogram = self.histogram
        depth: I32 = self.deepest.count
        self.deepest.append(depth)
        key: I32 = self.site_keys.items[self.trie.sites.items[node]] if depth else -1
        if key >= 0:
            row: I32 = self.row(key)
            rows.outer_nodes.items[node] = self.open_nodes.items[key]
            rows.next_nodes.items[node] = rows.first_nodes.items[row]
            rows.first_nodes.items[row] = node
            rows.depths.items[row] = max(rows.depths.items[row], depth)
            if self.open_nodes.items[key] < 0:  # recursion counts once
                self.add_children(row, self.trie.periods.items[node])
            self.open_nodes.items[key] = node
        end: I32 = self.node_ends.items[node]
        while end >= 0:
            following: I32 = rows.next_ends.items[end]
            self.count_end(end, depth)
            end = following
        return 0

    @cython.cfunc
    def leave(self, node: I32) -> I32:
        depth: I32 = self.deepest.count - 1
        deepest: I32 = self.deepest.items[depth]
        self.deepest.count = depth
        self.deepest.items[depth - 1] = max(self.deepest.items[depth - 1], deepest)
        key: I32 = self.site_keys.items[self.trie.sites.items[node]]
        if key >= 0:
            self.open_nodes.items[key] = self.histogram.outer_nodes.items[node]
            row: I32 = self.key_rows.items[key]
            if deepest - depth >= self.histogram.heights.items[row]:
                self.histogram.heights.items[row] = deepest - depth + 1
        return 0

    @cython.cfunc
    def count_end(self, end: I32, depth: I32) -> I32:
        rows: Histogram = self.histogram
        key: I32 = rows.ends.places.keys.items[end]
        period: U64 = rows.ends.periods.items[end]
        row: I32 = self.row(key)
        rows.periods.items[row] = (rows.periods.items[row] + period) & ALL_BITS
        rows.samples.items[row] += rows.ends.samples.items[end]
        rows.heights.items[row] = max(rows.heights.items[row], depth)
        rows.depths.items[row] = max(rows.depths.items[row], depth)
        rows.next_ends.items[end] = rows.first_ends.items[row]
        rows.first_ends.items[row] = end
        rows.end_outer_nodes.items[end] = self.open_nodes.items[key]
        if self.open_nodes.items[key] < 0:
            self.add_children(row, period)
        return 0

    @cython.cfunc
    def add_children(self, row: I32, period: U64) -> I32:
        total: U64 = self.histogram.children_periods.items[row] + period
        self.histogram.children_periods.items[row] = total & ALL_BITS
        return 0

    @cython.cfunc
    def row(self, key: I32) -> I32:
        """The key's row under the root being walked."""
        row: I32 = self.key_rows.items[key]
        if row >= 0 and self.histogram.roots.items[row] == self.root:
            return row
        rows: Histogram = self.histogram
        self.key_rows.items[key] = rows.keys.append(key)
        rows.roots.append(self.root)
        rows.periods.append(0)
        rows.samples.append(0)
        rows.children_periods.append(0)
        rows.heights.append(0)
        rows.depths.append(0)
        rows.first_nodes.append(-1)
        rows.first_ends.append(-1)
        return self.key_rows.items[key]
