"""Address ranges in columns: which symbol covers an address. `named` adds the names."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.searching import SearchTable
    from reperf.base.sorting import sorted_order
    from reperf.base.types import ALL_BITS, I32, I64, U64

MAX_OVERLAPS = 64  # symbols that are tried for one address


def translated(
    addresses: WordList, start: U64, size: U64, target: U64, results: WordList
) -> WordList:
    """Moves the addresses in one range to `target`. Other new results are all ones."""
    index: I64
    results.resize(addresses.count, ALL_BITS)
    for index in range(addresses.count):
        distance: U64 = (addresses.items[index] - start) & ALL_BITS
        if distance < size:
            results.items[index] = (target + distance) & ALL_BITS
    return results


def fill_gaps(
    addresses: WordList, starts: WordList, ends: WordList, base: I32, results: IntList
) -> None:
    """Replaces each -1 in `results` with `base` plus the sorted range that holds its address."""
    index: I64
    for index in range(addresses.count):
        if results.items[index] < 0:
            found: I64 = starts.count_at_most(addresses.items[index]) - 1
            if found >= 0 and addresses.items[index] < ends.items[found]:
                results.items[index] = base + found


class SymbolTable:
    """Entries are added in any order. Sealing makes one *group* of those that share an address.

    Where groups overlap the innermost one wins, or with `newest_wins` the one added last.
    """

    def __init__(self, newest_wins: bool = False) -> None:
        self.newest_wins = newest_wins
        self.addresses = WordList()
        self.sizes = WordList()
        self.limits = WordList()
        self.name_places = WordList()
        self.traits = IntList()
        self.order = IntList()  # the entries, by address
        self.firsts = IntList()  # where each group begins in `order`
        self.starts = WordList()
        self.search = SearchTable(WordList())
        self.ends = WordList()
        self.outers = IntList()  # the nearest earlier group that reaches past this one's start

    def __len__(self) -> int:
        return self.starts.count

    def reserve(self, count: I64) -> None:
        """Room for that many more entries."""
        for column in (self.addresses, self.sizes, self.limits, self.name_places):
            column.reserve(self.addresses.count + count)
        self.traits.reserve(self.addresses.count + count)

    def add(self, address: U64, size: U64, limit: U64, name_offset: U64, traits: I32) -> I32:
        """An entry without a size reaches to the next one, but never past `limit`."""
        self.addresses.append(address)
        self.sizes.append(min(size, ALL_BITS - address))
        self.limits.append(limit)
        self.name_places.append(name_offset)
        self.traits.append(traits)
        return 0

    def seal(self) -> None:
        self.order = sorted_order(self.addresses)
        with cython.nogil:
            self.form_groups()
        self.limits = WordList()
        self.search = SearchTable(self.starts)

    def form_groups(self) -> I32:
        index: I64
        group: I64
        self.starts.reserve(self.order.count)
        self.firsts.reserve(self.order.count + 1)
        for index in range(self.order.count):
            address: U64 = self.addresses.items[self.order.items[index]]
            if index == 0 or address != self.starts.items[self.starts.count - 1]:
                self.starts.append(address)
                self.firsts.append(index)
        self.firsts.append(self.order.count)
        self.ends.reserve(self.starts.count)
        self.outers.reserve(self.starts.count)
        for group in range(self.starts.count):
            outer: I64 = group - 1
            while outer >= 0 and self.ends.items[outer] <= self.starts.items[group]:
                outer = self.outers.items[outer]
            self.outers.append(outer)
            self.ends.append(self.end_of(group))
        return 0

    def end_of(self, group: I64) -> U64:
        index: I64
        size: U64 = 0
        for index in range(self.firsts.items[group], self.firsts.items[group + 1]):
            entry: I32 = self.order.items[index]
            if self.newest_wins or self.sizes.items[entry] > size:
                size = self.sizes.items[entry]
        if size:
            return self.starts.items[group] + size
        end: U64 = self.limits.items[self.newest(group)]
        if group + 1 < self.starts.count:
            end = min(end, self.starts.items[group + 1])
        if self.outers.items[group] >= 0:  # a label ends with the function that it lies in
            end = min(end, self.ends.items[self.outers.items[group]])
        return max(end, self.starts.items[group])

    def has_size(self, group: I64) -> cython.bint:
        index: I64
        for index in range(self.firsts.items[group], self.firsts.items[group + 1]):
            if self.sizes.items[self.order.items[index]]:
                return True
        return False

    def all_have_sizes(self, groups: IntList) -> bool:
        """False too if any of them is -1."""
        index: I64
        for index in range(groups.count):
            if groups.items[index] < 0 or not self.has_size(groups.items[index]):
                return False
        return True

    def without_sizes(self, groups: IntList) -> set[int]:
        found = set()
        index: I64
        for index in range(groups.count):
            if groups.items[index] >= 0 and not self.has_size(groups.items[index]):
                found.add(groups.items[index])
        return found

    def bound_by(self, starts: WordList, ends: WordList) -> None:
        """Ends each group without a size with the range that holds it, or where the next begins."""
        group: I64
        for group in range(self.starts.count):
            if self.has_size(group):
                continue
            start: U64 = self.starts.items[group]
            following: I64 = starts.count_at_most(start)
            if following > 0 and start < ends.items[following - 1]:
                self.ends.items[group] = min(self.ends.items[group], ends.items[following - 1])
            elif following < starts.count:
                self.ends.items[group] = min(self.ends.items[group], starts.items[following])

    def has_aliases(self, group: I64) -> cython.bint:
        return self.firsts.items[group + 1] - self.firsts.items[group] > 1

    def has_overlaps(self) -> bool:
        """Whether any two entries do."""
        return self.starts.count < self.addresses.count or max(self.outers, default=-1) >= 0

    def places_with_aliases(self, groups: IntList) -> list[int]:
        """Indexes into `groups`."""
        return [place for place in range(groups.count) if self.has_aliases(groups.items[place])]

    def newest(self, group: I64) -> I32:
        return self.order.items[self.firsts.items[group + 1] - 1]

    def entries(self, group: I64) -> list[int]:
        """In the order that they were added."""
        positions = range(self.firsts.items[group], self.firsts.items[group + 1])
        return [self.order[position] for position in positions]

    def find(self, address: U64) -> I32:
        """The group that covers `address`, or -1."""
        group: I32 = self.search.count_at_most(address) - 1
        found: I32 = -1
        tries: I32 = 0
        while group >= 0 and tries < MAX_OVERLAPS:
            if address < self.ends.items[group]:
                if not self.newest_wins:
                    return group
                if found < 0 or self.newest(group) > self.newest(found):
                    found = group
            group = self.outers.items[group]
            tries += 1
        return found

    def find_all(self, addresses: WordList, base: I32, results: IntList) -> IntList:
        """Stores `base` plus its group for each address that has one. Other new results are -1."""
        index: I64
        results.resize(addresses.count, -1)
        for index in range(addresses.count):
            group: I32 = self.find(addresses.items[index])
            if group >= 0:
                results.items[index] = base + group
        return results

    def covers_any(self, addresses: WordList) -> bool:
        index: I64
        for index in range(addresses.count):  # noqa: SIM110 (a generator would not be compiled)
            if self.find(addresses.items[index]) >= 0:
                return True
        return False
