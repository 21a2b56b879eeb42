"""Cursors in a call trie. One node of a row's tree stands for many nodes of the trie at once.

A fork is the cursors that have come by the same labels, as a linked list. A step moves each of them
one call on, and sorts them into new forks by the label that they reach.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList, filled_ints
    from reperf.base.prefetch import prefetch_int, prefetch_word
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.report.histogram import Histogram, Members
    from reperf.report.trie_builder import CallTrie

# A cursor goes to callers. Or it goes to callees, with all but the row's own samples or only those.
UP, DOWN, DOWN_OWN = 0, 1, 2
NO_CURSOR = -1
GROUP_SIZE = 24  # cursors that move together, so that their cache misses overlap


class Forks:
    """The cursors and forks of one tree."""

    def __init__(self, trie: CallTrie, histogram: Histogram, label_forks: IntList) -> None:
        """`label_forks` is scratch space, which holds 0 for each label between steps."""
        self.histogram = histogram
        self.trie = trie
        # The nodes at which the row's own samples end, and the weight of all before each.
        self.own_nodes = WordList()
        self.own_periods = WordList([0])
        self.own_samples = WordList([0])
        self.label_forks = label_forks  # a fork plus one, for each label from `first_label` on
        self.first_label = 0

        self.labels = IntList()
        self.periods = WordList()
        self.samples = WordList()
        self.first_cursors = IntList()
        # The range of forks that follow each. It starts at 0 until the fork has taken its step.
        self.next_starts = IntList()
        self.next_ends = IntList()
        self.root_end = 0  # those up to here follow the root

        self.count = 0
        self.nodes = IntList()
        self.directions = IntList()
        self.next_cursors = IntList()
        # Going up, its period and samples. Going down, the range of `own_nodes` that lie below it.
        self.firsts = WordList()
        self.seconds = WordList()
        self.spare = NO_CURSOR  # one that has just moved on, and can be used again
        self.group = filled_ints(GROUP_SIZE, 0)
        # For each of the row's nodes, the weight that reaches an inner one.
        self.inner_periods = WordList()
        self.inner_samples = WordList()

    def release_cursors(self) -> I32:
        """The forks stay as they are, and none can take a step any more."""
        self.first_cursors.release()
        self.nodes.release()
        self.directions.release()
        self.next_cursors.release()
        self.firsts.release()
        self.seconds.release()
        self.own_nodes.release()
        self.own_periods.release()
        self.own_samples.release()
        self.inner_periods.release()
        return self.inner_samples.release()

    def start_down(self, row: I32, whole_own: cython.bint) -> I32:
        """From the row's outermost call in each stack, inwards.

        With `whole_own`, as in perf, the row's own samples show their whole stack instead.
        """
        if whole_own:
            self.take_own_ends(self.histogram.row_ends, row)
        root: I32 = self.trie.roots.items[self.histogram.groups.items[row]]
        self.enter_callees(root, DOWN_OWN, 0, self.own_nodes.count)
        self.enter_outermost(self.histogram.row_nodes, row)
        self.root_end = self.labels.count
        return self.end_step(0)

    def enter_outermost(self, nodes: Members, row: I32) -> I32:
        own: I64 = 0
        last: I64 = nodes.starts.items[row + 1] - 1
        index: I64
        for index in range(nodes.starts.items[row], last + 1):
            later: I64 = min(index + GROUP_SIZE, last)
            if nodes.outers.items[later] < 0:
                self.prefetch(nodes.members.items[later])
            if nodes.outers.items[index] < 0:
                own = self.enter_callee(nodes.members.items[index], DOWN, own, self.own_nodes.count)
        return 0

    def start_up(self, row: I32, whole_own: cython.bint) -> I32:
        """From the row's innermost call in each stack, outwards. `whole_own` is as above."""
        self.enter_innermost(self.histogram.row_nodes, self.histogram.row_ends, row, whole_own)
        self.root_end = self.labels.count
        return self.end_step(0)

    def enter_innermost(
        self, nodes: Members, own_ends: Members, row: I32, whole_own: cython.bint
    ) -> I32:
        """In a recursion, an outer call keeps only the samples that reach no inner one."""
        first: I64 = nodes.starts.items[row]
        count: I64 = nodes.starts.items[row + 1] - first
        self.inner_periods.resize(count, 0)
        self.inner_samples.resize(count, 0)
        index: I64
        if whole_own:
            for index in range(own_ends.starts.items[row], own_ends.starts.items[row + 1]):
                end: I32 = own_ends.members.items[index]
                period: U64 = self.trie.ends.periods.items[end]
                samples: U64 = self.trie.ends.samples.items[end]
                self.add_inner(own_ends.outers.items[index], period, samples)
                self.enter_caller(self.trie.ends.nodes.items[end], period, samples)
        for index in range(count - 1, -1, -1):
            node: I32 = nodes.members.items[first + index]
            period, samples = self.trie.periods.items[node], self.trie.samples.items[node]
            self.add_inner(nodes.outers.items[first + index], period, samples)
            period = (period - self.inner_periods.items[index]) & ALL_BITS
            self.enter_caller(node, period, samples - self.inner_samples.items[index])
        return 0

    def add_inner(self, index: I64, period: U64, samples: U64) -> I32:
        """An index of -1 stands for none."""
        if index >= 0:
            self.inner_periods.items[index] = (self.inner_periods.items[index] + period) & ALL_BITS
            self.inner_samples.items[index] += samples
        return 0

    def take_own_ends(self, members: Members, row: I32) -> I32:
        first: I64 = members.starts.items[row]
        count: I64 = members.starts.items[row + 1] - first
        self.own_nodes.resize(count, 0)
        self.own_periods.resize(count + 1, 0)
        self.own_samples.resize(count + 1, 0)
        own: I64
        for own in range(count):
            end: I32 = members.members.items[first + own]
            period: U64 = self.own_periods.items[own] + self.trie.ends.periods.items[end]
            self.own_nodes.items[own] = self.trie.ends.nodes.items[end]
            self.own_periods.items[own + 1] = period & ALL_BITS
            self.own_samples.items[own + 1] = (
                self.own_samples.items[own] + self.trie.ends.samples.items[end]
            )
        return 0

    def step(self, fork: I64) -> I32:
        """Finds the forks that follow this one, which uses up its cursors."""
        if self.next_starts.items[fork]:
            return 0
        first: I64 = self.labels.count
        cursor: I32 = self.first_cursors.items[fork]
        while cursor != NO_CURSOR:
            size: I64 = 0
            while cursor != NO_CURSOR and size < GROUP_SIZE:
                self.prefetch(self.nodes.items[cursor] + 1)
                self.group.items[size] = cursor
                cursor = self.next_cursors.items[cursor]
                size += 1
            index: I64
            for index in range(size):
                self.move(self.group.items[index])
        self.next_starts.items[fork] = first
        self.next_ends.items[fork] = self.labels.count
        return self.end_step(first)

    def prefetch(self, node: I32) -> I32:
        prefetch_int(self.trie.afters, node)
        prefetch_int(self.trie.labels, node)
        prefetch_word(self.trie.periods, node)
        prefetch_word(self.trie.samples, node)
        return 0

    def move(self, cursor: I32) -> I32:
        node: I32 = self.nodes.items[cursor]
        direction: I32 = self.directions.items[cursor]
        one: U64 = self.firsts.items[cursor]
        other: U64 = self.seconds.items[cursor]
        self.spare = cursor
        if direction == UP:
            return self.enter_caller(self.trie.callers.items[node], one, other)
        return self.enter_callees(node, direction, one, other)

    def end_step(self, first: I64) -> I32:
        fork: I64
        for fork in range(first, self.labels.count):
            self.label_forks.items[self.first_label + self.labels.items[fork]] = 0
        return 0

    def enter_caller(self, node: I32, period: U64, samples: U64) -> I32:
        if self.trie.labels.items[node] >= 0:
            self.add(node, UP, period, samples, period, samples)
        return 0

    def enter_callees(self, node: I32, direction: I32, own: I64, own_stop: I64) -> I32:
        after: I32 = self.trie.afters.items[node]
        callee: I32 = node + 1
        while callee < after:
            if direction == DOWN_OWN and own == own_stop:
                break
            own = self.enter_callee(callee, direction, own, own_stop)
            callee = self.trie.afters.items[callee]
        return 0

    def enter_callee(self, node: I32, direction: I32, own: I64, own_stop: I64) -> I64:
        """Takes the own ends below `node` from that range. Returns where the rest start."""
        first: I64 = own
        period: U64 = 0
        samples: U64 = 0
        if own < own_stop:
            first = self.first_own_from(node, own, own_stop)
            own = self.first_own_from(self.trie.afters.items[node], first, own_stop)
            period = (self.own_periods.items[own] - self.own_periods.items[first]) & ALL_BITS
            samples = self.own_samples.items[own] - self.own_samples.items[first]
        if direction == DOWN:
            period = (self.trie.periods.items[node] - period) & ALL_BITS
            samples = self.trie.samples.items[node] - samples
        self.add(node, direction, first, own, period, samples)
        return own

    def first_own_from(self, node: U64, low: I64, high: I64) -> I64:
        """The first own end in that range that is not before `node`. It is often near its start."""
        step: I64 = 1
        while low < high:
            middle: I64 = min(low + step - 1, (low + high) >> 1)
            if self.own_nodes.items[middle] < node:
                low = middle + 1
                step *= 2
            else:
                high = middle
        return low

    def add(
        self, node: I32, direction: I32, one: U64, other: U64, period: U64, samples: U64
    ) -> I32:
        if not samples:
            return 0
        label: I32 = self.trie.labels.items[node]
        fork: I32 = self.label_forks.items[self.first_label + label] - 1
        if fork < 0:
            fork = self.new_fork(label)
        self.periods.items[fork] = (self.periods.items[fork] + period) & ALL_BITS
        self.samples.items[fork] += samples
        cursor: I32 = self.spare if self.spare != NO_CURSOR else self.new_cursor()
        self.spare = NO_CURSOR
        self.nodes.items[cursor] = node
        self.directions.items[cursor] = direction
        self.firsts.items[cursor] = one
        self.seconds.items[cursor] = other
        self.next_cursors.items[cursor] = self.first_cursors.items[fork]
        self.first_cursors.items[fork] = cursor
        return 0

    def new_fork(self, label: I32) -> I32:
        self.periods.append(0)
        self.samples.append(0)
        self.first_cursors.append(NO_CURSOR)
        self.next_starts.append(0)
        self.next_ends.append(0)
        self.label_forks.items[self.first_label + label] = self.labels.count + 1
        return self.labels.append(label)

    def new_cursor(self) -> I32:
        if self.count == len(self.nodes.items):
            capacity: I64 = 2 * self.count + 64
            self.nodes.reserve(capacity)
            self.directions.reserve(len(self.nodes.items))
            self.next_cursors.reserve(len(self.nodes.items))
            self.firsts.reserve(len(self.nodes.items))
            self.seconds.reserve(len(self.nodes.items))
        self.count += 1
        return self.count - 1
