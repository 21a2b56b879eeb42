"""Address spaces over time. One space at one moment is one integer.

That integer is the root of a persistent search tree (a treap) of mappings. Changing a space copies
only the path that it touches, so a sample keeps the space that it saw, and a fork costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable

import cython

if not cython.compiled:
    from reperf.base.interner import mix
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, U64

EMPTY_SPACE = 0


class AddressSpaces:
    """Mapping `m` puts `offsets[m]` of object `objects[m]` at `starts[m]`, up to `ends[m]`.

    Mapping 0 stands for "nothing is mapped here": object 0, whose offsets are the addresses.
    """

    def __init__(self) -> None:
        self.starts = WordList([0])
        self.ends = WordList([0])
        self.offsets = WordList([0])
        self.objects = IntList([0])
        self.node_mappings = IntList([0])
        self.lower = IntList([0])
        self.higher = IntList([0])
        self.frozen_nodes = 1
        self.before_growing: Callable[[], None] = lambda: None  # since growth moves the columns

    def __len__(self) -> int:
        """How many nodes all spaces have together."""
        return self.node_mappings.count

    def find(self, space: I32, address: U64) -> I32:
        """The mapping that holds `address`, or 0."""
        node: I32 = space
        while node:
            mapping: I32 = self.node_mappings.items[node]
            if address < self.starts.items[mapping]:
                node = self.lower.items[node]
            elif address >= self.ends.items[mapping]:
                node = self.higher.items[node]
            else:
                return mapping
        return 0

    def offset_of(self, mapping: I32, address: U64) -> U64:
        return (address - self.starts.items[mapping] + self.offsets.items[mapping]) & ALL_BITS

    def freeze(self) -> I32:
        """Keeps every space as it is now. Until then, a change may reuse the space that it gets."""
        self.frozen_nodes = self.node_mappings.count
        return 0

    def add(self, space: I32, start: U64, end: U64, offset: U64, owner: I32) -> int:
        """The space after a new mapping, which replaces whatever it overlaps."""
        if end <= start:
            return space
        low, high = self.around(space, start, end)
        added: I32 = self.new_node(self.new_mapping(start, end, offset, owner), 0, 0)
        return self.join(self.join(low, added), high)

    def without(self, space: I32, start: U64, end: U64) -> int:
        """The space with nothing mapped in a range."""
        low, high = self.around(space, start, end)
        return self.join(low, high)

    def around(self, space: I32, start: U64, end: U64) -> tuple[I32, I32]:
        """What lies below a range, and what lies above it."""
        first: I32 = self.find(space, start)
        last: I32 = self.find(space, end - 1)
        low, rest = self.split(space, self.starts.items[first] if first else start)
        _, high = self.split(rest, end)
        if first and self.starts.items[first] < start:
            low = self.join(low, self.remainder(first, self.starts.items[first], start))
        if last and self.ends.items[last] > end:
            high = self.join(self.remainder(last, end, self.ends.items[last]), high)
        return low, high

    def overlapping(self, space: I32, start: U64, end: U64) -> list[int]:
        """The mappings that reach into a range, lowest first."""
        if not space:
            return []
        mapping: I32 = self.node_mappings.items[space]
        below: cython.bint = start < self.starts.items[mapping]
        above: cython.bint = end > self.ends.items[mapping]
        found = self.overlapping(self.lower.items[space], start, end) if below else []
        if start < self.ends.items[mapping] and end > self.starts.items[mapping]:
            found.append(mapping)
        if above:
            found += self.overlapping(self.higher.items[space], start, end)
        return found

    def reaches_into(self, space: I32, start: U64, end: U64) -> cython.bint:
        """Whether `overlapping` would find any."""
        node: I32 = space
        while node:
            mapping: I32 = self.node_mappings.items[node]
            if end <= self.starts.items[mapping]:
                node = self.lower.items[node]
            elif start >= self.ends.items[mapping]:
                node = self.higher.items[node]
            else:
                return True
        return False

    def keep_only(self, spaces: list[int]) -> list[int]:
        """Frees all other spaces, and returns the new numbers of these."""
        kept: AddressSpaces = AddressSpaces()
        copies: IntList = IntList([0] * self.node_mappings.count)
        spaces = [self.copy_to(kept, space, copies) for space in spaces]
        self.starts, self.ends, self.offsets = kept.starts, kept.ends, kept.offsets
        self.objects, self.node_mappings = kept.objects, kept.node_mappings
        self.lower, self.higher = kept.lower, kept.higher
        self.freeze()
        return spaces

    def copy_to(self, other: AddressSpaces, node: I32, copies: IntList) -> I32:
        if node and not copies.items[node]:
            old: I32 = self.node_mappings.items[node]
            mapping: I32 = other.new_mapping(
                self.starts.items[old],
                self.ends.items[old],
                self.offsets.items[old],
                self.objects.items[old],
            )
            lower: I32 = self.copy_to(other, self.lower.items[node], copies)
            higher: I32 = self.copy_to(other, self.higher.items[node], copies)
            copies.items[node] = other.new_node(mapping, lower, higher)
        return copies.items[node]

    def new_mapping(self, start: U64, end: U64, offset: U64, owner: I32) -> I32:
        if self.starts.count == len(self.starts.items):
            self.before_growing()
        self.starts.append(start)
        self.ends.append(end)
        self.offsets.append(offset)
        return self.objects.append(owner)

    def new_node(self, mapping: I32, lower: I32, higher: I32) -> I32:
        if self.lower.count == len(self.lower.items):
            self.before_growing()
        self.lower.append(lower)
        self.higher.append(higher)
        return self.node_mappings.append(mapping)

    def remainder(self, mapping: I32, start: U64, end: U64) -> I32:
        """A tree of the part of `mapping` that a newer one left uncovered."""
        offset: U64 = self.offset_of(mapping, start)
        return self.new_node(
            self.new_mapping(start, end, offset, self.objects.items[mapping]), 0, 0
        )

    def editable(self, node: I32) -> I32:
        if node >= self.frozen_nodes:
            return node
        mapping: I32 = self.node_mappings.items[node]
        return self.new_node(mapping, self.lower.items[node], self.higher.items[node])

    def split(self, node: I32, address: U64) -> tuple[I32, I32]:
        """The trees of the mappings that start below `address`, and of the others."""
        if not node:
            return 0, 0
        if self.starts.items[self.node_mappings.items[node]] < address:
            low, high = self.split(self.higher.items[node], address)
            if low != self.higher.items[node]:
                node = self.editable(node)
                self.higher.items[node] = low
            return node, high
        low, high = self.split(self.lower.items[node], address)
        if high != self.lower.items[node]:
            node = self.editable(node)
            self.lower.items[node] = high
        return low, node

    def join(self, low: I32, high: I32) -> I32:
        if not low or not high:
            return low or high
        root: I32
        child: I32
        # Hashing twice scatters the priorities well enough to keep the tree shallow.
        if self.priority(low) > self.priority(high):
            child = self.join(self.higher.items[low], high)
            root = self.editable(low)
            self.higher.items[root] = child
        else:
            child = self.join(low, self.lower.items[high])
            root = self.editable(high)
            self.lower.items[root] = child
        return root

    def priority(self, node: I32) -> U64:
        return mix(mix(self.starts.items[self.node_mappings.items[node]]))
