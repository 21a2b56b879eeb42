"""Stacks merged from the outermost caller inwards, with the weight that passes through each call.

A *site* is what a view tells apart: usually a function, sometimes a line or an address.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.native.interner import Interner
    from reperf.native.lists import IntList, WordList
    from reperf.native.types import I32, I64, U64

ALL_BITS = 0xFFFF_FFFF_FFFF_FFFF
# Most nodes have one child or two, which a short scan finds with fewer cache misses than a hash.
LISTED_CHILDREN = 3


class CallTrie:
    """Columns by node. A parent is numbered before its children, and -1 means none.

    A root has neither parent nor site. `periods` and `samples` include the node's descendants.
    """

    def __init__(self) -> None:
        self.parents = IntList()
        self.sites = IntList()
        self.first_children = IntList()
        self.next_siblings = IntList()
        self.periods = WordList()
        self.samples = WordList()
        self.crowd = Interner()  # (parent, site) of the children past the listed ones
        self.crowd_nodes = IntList()

    def __len__(self) -> int:
        return self.parents.count

    def add(self, parent: I32, site: I32) -> I32:
        """A new node, which its parent does not list yet."""
        self.sites.append(site)
        self.first_children.append(-1)
        self.next_siblings.append(-1)
        self.periods.append(0)
        self.samples.append(0)
        return self.parents.append(parent)

    def add_first(self, parent: I32, site: I32) -> I32:
        """A new first child, for a caller who knows that the site is new there."""
        node: I32 = self.add(parent, site)
        self.next_siblings.items[node] = self.first_children.items[parent]
        self.first_children.items[parent] = node
        return node

    def child(self, parent: I32, site: I32) -> I32:
        """The parent's child for this site, added if it is new."""
        node: I32 = self.first_children.items[parent]
        last: I32 = -1
        listed: I32 = 0
        while listed < LISTED_CHILDREN:
            if node < 0:
                return self.add_first(parent, site)
            if self.sites.items[node] == site:
                return node
            last = node
            node = self.next_siblings.items[node]
            listed += 1
        number: I32 = self.crowd.intern(parent, site)
        if number == self.crowd_nodes.count:
            added: I32 = self.add(parent, site)
            self.crowd_nodes.append(added)
            self.next_siblings.items[added] = node
            self.next_siblings.items[last] = added
        return self.crowd_nodes.items[number]

    def weigh(self, node: I32, period: U64, samples: U64) -> I32:
        self.periods.items[node] = (self.periods.items[node] + period) & ALL_BITS
        self.samples.items[node] += samples
        return 0

    def accumulate(self) -> I32:
        """Passes each node's weight on to its ancestors. No child is added after this."""
        node: I64
        self.crowd = Interner()
        self.crowd_nodes = IntList()
        for node in range(self.parents.count - 1, 0, -1):
            parent: I32 = self.parents.items[node]
            if parent >= 0:
                self.weigh(parent, self.periods.items[node], self.samples.items[node])
        return 0
