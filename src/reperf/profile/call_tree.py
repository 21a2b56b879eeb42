"""The tree of callers or callees of one row, worked out only as far as it is looked at.

A branch of such a tree stands for many nodes of the trie at once, so it keeps a cursor on each.
Opening it moves every cursor one call on and groups them by label. Light branches are never
opened, so the work follows what is shown.
"""

from __future__ import annotations

from typing import Protocol

import cython

if not cython.compiled:
    from reperf.native.lists import IntList, WordList
    from reperf.native.types import I32, I64, U64
    from reperf.profile.call_trie import CallTrie
    from reperf.profile.histogram import Histogram

ALL_BITS = 0xFFFF_FFFF_FFFF_FFFF

# The words of a cursor. Its place is a node and a way; its weights wrap round when negative.
PLACE, LABEL, PERIOD, SAMPLES, CURSOR_SIZE = 0, 1, 2, 3, 4
# The ways: through the trie to callers or callees, or to callees through the stacks of the row's
# own samples, adding their weight or taking it away.
UP, DOWN, OWN_DOWN, OWN_TAKEN, WAY_BITS = 0, 1, 2, 3, 2


class Labels(Protocol):
    """What trees merge by."""

    def __len__(self) -> int: ...

    def texts(self, labels: list[int]) -> list[str]: ...

    def tie_order(self, labels: list[int]) -> list[int]:
        """Siblings of equal weight, in the order to show them."""


@cython.final
@cython.cclass
class Branch:
    """A run of calls that all of its samples share. The root's run is empty."""

    labels = cython.declare(list, visibility="readonly")
    period = cython.declare(U64, visibility="readonly")
    samples = cython.declare(U64, visibility="readonly")
    self_period = cython.declare(U64, visibility="readonly")  # of the chains that end here
    self_samples = cython.declare(U64, visibility="readonly")
    trees: CallTrees
    own: CallTrie
    cursors: WordList  # one call past the run

    def __init__(self, trees: CallTrees, own: CallTrie, period: U64, samples: U64) -> None:
        self.labels = []
        self.period = self.self_period = period
        self.samples = self.self_samples = samples
        self.trees = trees
        self.own = own
        self.cursors = WordList()

    @property
    def names(self) -> list[str]:
        return self.trees.labels.texts(self.labels)

    def children(self, min_period: U64 = 0) -> list[Branch]:
        """The branches that follow and weigh at least `min_period`, heaviest first."""
        if self.self_samples == self.samples:
            return []
        return self.trees.split(self, min_period)


@cython.final
@cython.cclass
class CallTrees:
    """The trees of a histogram's rows. They share scratch space, so use them from one thread."""

    histogram: Histogram
    trie: CallTrie
    site_labels: IntList
    labels: Labels
    node_slots: IntList
    moved: WordList
    label_groups: IntList
    group_labels: IntList
    group_periods: WordList
    group_samples: WordList

    def __init__(self, histogram: Histogram, site_labels: IntList, labels: Labels) -> None:
        self.histogram = histogram
        self.trie = histogram.trie
        self.site_labels = site_labels
        self.labels = labels
        self.node_slots = IntList()
        self.node_slots.resize(self.trie.parents.count, -1)
        self.moved = WordList()
        self.label_groups = IntList()
        self.label_groups.resize(len(labels), -1)
        self.group_labels = IntList()
        self.group_periods = WordList()
        self.group_samples = WordList()

    def callees(self, row: I32, whole_own: cython.bint) -> Branch:
        """From the row's outermost place in each stack, inwards.

        With `whole_own`, as in perf, the row's own samples show their whole stack instead.
        """
        rows: Histogram = self.histogram
        own: CallTrie = CallTrie()
        copied: IntList = self.copy_own_stacks(row, own) if whole_own else IntList()
        self.moved.count = 0
        node: I32 = rows.first_nodes.items[row]
        while node >= 0:
            if rows.outer_nodes.items[node] < 0:
                self.place(self.trie, node, DOWN)
                if self.node_slots.items[node] >= 0:
                    self.place(own, self.node_slots.items[node], OWN_TAKEN)
            node = rows.next_nodes.items[node]
        index: I64
        for index in range(copied.count):
            self.node_slots.items[copied.items[index]] = -1
        if copied.count:
            self.descend(own, 0, OWN_DOWN)
        return self.root(own)

    def callers(self, row: I32, whole_own: cython.bint) -> Branch:
        """From the row's innermost place in each stack, outwards. `whole_own` is as above."""
        rows: Histogram = self.histogram
        self.moved.count = 0
        node: I32 = rows.first_nodes.items[row]
        while node >= 0:
            self.node_slots.items[node] = self.moved.count // CURSOR_SIZE
            self.place(self.trie, node, UP)
            node = rows.next_nodes.items[node]
        end: I32 = rows.first_ends.items[row] if whole_own else -1
        while end >= 0:
            period: U64 = rows.ends.periods.items[end]
            samples: U64 = rows.ends.samples.items[end]
            self.take(rows.end_outer_nodes.items[end], period, samples)
            self.ascend(rows.ends.places.owners.items[end], period, samples)
            end = rows.next_ends.items[end]
        node = rows.first_nodes.items[row]
        while node >= 0:  # inner nodes are listed before those around them
            outer: I32 = rows.outer_nodes.items[node]
            self.take(outer, self.trie.periods.items[node], self.trie.samples.items[node])
            self.node_slots.items[node] = -1
            node = rows.next_nodes.items[node]
        return self.root(CallTrie())

    @cython.cfunc
    def copy_own_stacks(self, row: I32, own: CallTrie) -> IntList:
        """Fills `own`, points `node_slots` at the copies, and returns the nodes copied."""
        rows: Histogram = self.histogram
        copied: IntList = IntList([rows.roots.items[row]])
        self.node_slots.items[rows.roots.items[row]] = own.add(-1, -1)
        index: I64
        end: I32 = rows.first_ends.items[row]
        while end >= 0:
            node: I32 = rows.ends.places.owners.items[end]
            known: I64 = copied.count
            while self.node_slots.items[node] < 0:
                copied.append(node)
                node = self.trie.parents.items[node]
            copy: I32 = self.node_slots.items[node]
            for index in range(copied.count - 1, known - 1, -1):
                node = copied.items[index]
                copy = own.add_first(copy, self.trie.sites.items[node])
                self.node_slots.items[node] = copy
            own.weigh(copy, rows.ends.periods.items[end], rows.ends.samples.items[end])
            end = rows.next_ends.items[end]
        own.accumulate()
        return copied

    @cython.cfunc
    def take(self, node: I32, period: U64, samples: U64) -> I32:
        """Takes weight from the cursor on `node`, if there is such a node."""
        if node >= 0:
            at: I64 = cython.cast(I64, self.node_slots.items[node]) * CURSOR_SIZE
            self.moved.items[at + PERIOD] = (self.moved.items[at + PERIOD] - period) & ALL_BITS
            self.moved.items[at + SAMPLES] -= samples
        return 0

    @cython.cfunc
    def root(self, own: CallTrie) -> Branch:
        self.group(self.moved)
        period: U64 = 0
        samples: U64 = 0
        group: I64
        for group in range(self.group_labels.count):
            period = (period + self.group_periods.items[group]) & ALL_BITS
            samples += self.group_samples.items[group]
        branch: Branch = Branch(self, own, period, samples)
        self.stop(branch)
        return branch

    @cython.cfunc
    def split(self, parent: Branch, min_period: U64) -> list[Branch]:
        cursors: WordList = parent.cursors
        self.group(cursors)
        branches: dict[int, Branch] = {}
        targets: list[WordList | None] = [None] * self.group_labels.count
        branch: Branch
        group: I64
        for group in range(self.group_labels.count):
            period: U64 = self.group_periods.items[group]
            if self.group_samples.items[group] and period >= min_period:
                branch = Branch(self, parent.own, period, self.group_samples.items[group])
                branches[self.group_labels.items[group]] = branch
                targets[group] = branch.cursors
        at: I64 = 0
        while at < cursors.count:
            target = targets[self.label_groups.items[cursors.items[at + LABEL]]]
            if target is not None:
                _copy_cursor(cursors, at, target)
            at += CURSOR_SIZE
        by_period: dict[int, list[int]] = {}
        for label, branch in branches.items():
            self.run(branch, label)
            by_period.setdefault(branch.period, []).append(label)
        return [
            branches[label]
            for _, tied in sorted(by_period.items(), reverse=True)
            for label in (self.labels.tie_order(tied) if len(tied) > 1 else tied)
        ]

    @cython.cfunc
    def run(self, branch: Branch, label: I32) -> I32:
        """Extends the branch for as long as all of its samples go on to the same label."""
        while True:
            branch.labels.append(label)
            self.move(branch.cursors, branch.own)
            self.group(self.moved)
            label = self.shared_label(branch.samples)
            if label < 0:
                return self.stop(branch)
            branch.cursors.count = 0
            at: I64 = 0
            while at < self.moved.count:
                if self.moved.items[at + LABEL] == cython.cast(U64, label):
                    _copy_cursor(self.moved, at, branch.cursors)
                at += CURSOR_SIZE

    @cython.cfunc
    def shared_label(self, samples: U64) -> I32:
        group: I64
        for group in range(self.group_labels.count):
            if self.group_samples.items[group] == samples:
                return self.group_labels.items[group]
        return -1

    @cython.cfunc
    def stop(self, branch: Branch) -> I32:
        """Ends the branch's run before the cursors just moved and grouped."""
        index: I64
        branch.cursors.resize(self.moved.count, 0)
        for index in range(self.moved.count):
            branch.cursors.items[index] = self.moved.items[index]
        for index in range(self.group_labels.count):
            branch.self_period = (branch.self_period - self.group_periods.items[index]) & ALL_BITS
            branch.self_samples -= self.group_samples.items[index]
        return 0

    @cython.cfunc
    def move(self, cursors: WordList, own: CallTrie) -> I32:
        """Fills `moved` with the cursors one call on."""
        self.moved.count = 0
        at: I64 = 0
        while at < cursors.count:
            node: I32 = cursors.items[at + PLACE] >> WAY_BITS
            way: I32 = cursors.items[at + PLACE] & ((1 << WAY_BITS) - 1)
            if way == UP:
                node = self.trie.parents.items[node]
                self.ascend(node, cursors.items[at + PERIOD], cursors.items[at + SAMPLES])
            elif way == DOWN:
                self.descend(self.trie, node, way)
            else:
                self.descend(own, node, way)
            at += CURSOR_SIZE
        return 0

    @cython.cfunc
    def ascend(self, node: I32, period: U64, samples: U64) -> I32:
        site: I32 = self.trie.sites.items[node]
        if site >= 0 and samples:
            self.push(node, UP, site, period, samples)
        return 0

    @cython.cfunc
    def descend(self, trie: CallTrie, parent: I32, way: I32) -> I32:
        node: I32 = trie.first_children.items[parent]
        while node >= 0:
            self.place(trie, node, way)
            node = trie.next_siblings.items[node]
        return 0

    @cython.cfunc
    def place(self, trie: CallTrie, node: I32, way: I32) -> I32:
        period: U64 = trie.periods.items[node]
        samples: U64 = trie.samples.items[node]
        if way == OWN_TAKEN:
            period = (~period + 1) & ALL_BITS
            samples = (~samples + 1) & ALL_BITS
        return self.push(node, way, trie.sites.items[node], period, samples)

    @cython.cfunc
    def push(self, node: I32, way: I32, site: I32, period: U64, samples: U64) -> I32:
        at: I64 = self.moved.count
        if at + CURSOR_SIZE > len(self.moved.items):
            self.moved.reserve(at + CURSOR_SIZE)
        self.moved.items[at + PLACE] = cython.cast(U64, node) << WAY_BITS | way
        self.moved.items[at + LABEL] = self.site_labels.items[site]
        self.moved.items[at + PERIOD] = period
        self.moved.items[at + SAMPLES] = samples
        self.moved.count = at + CURSOR_SIZE
        return 0

    @cython.cfunc
    def group(self, cursors: WordList) -> I32:
        """Totals the cursors by label."""
        group: I64
        for group in range(self.group_labels.count):
            self.label_groups.items[self.group_labels.items[group]] = -1
        self.group_labels.count = self.group_periods.count = self.group_samples.count = 0
        at: I64 = 0
        while at < cursors.count:
            label: I32 = cursors.items[at + LABEL]
            group = self.label_groups.items[label]
            if group < 0:
                group = self.label_groups.items[label] = self.group_labels.append(label)
                self.group_periods.append(0)
                self.group_samples.append(0)
            period: U64 = self.group_periods.items[group] + cursors.items[at + PERIOD]
            samples: U64 = self.group_samples.items[group] + cursors.items[at + SAMPLES]
            self.group_periods.items[group] = period & ALL_BITS
            self.group_samples.items[group] = samples & ALL_BITS
            at += CURSOR_SIZE
        return 0


@cython.cfunc
def _copy_cursor(source: WordList, at: I64, target: WordList) -> I32:
    word: I64
    if target.count + CURSOR_SIZE > len(target.items):
        target.reserve(2 * target.count + CURSOR_SIZE)
    for word in range(CURSOR_SIZE):
        target.items[target.count + word] = source.items[at + word]
    target.count += CURSOR_SIZE
    return 0
