"""All stacks of a selection merged by function, for flame graphs and exports."""

from collections.abc import Iterator
from typing import NamedTuple

from reperf.profile.call_trie import CallTrie
from reperf.profile.folding import fold
from reperf.profile.model import Profile
from reperf.profile.selection import Folding, Selection
from reperf.profile.sites import Sites
from reperf.profile.sort_keys import CallLabels


class FunctionTrie(NamedTuple):
    trie: CallTrie  # its sites are labels
    labels: CallLabels
    root_rows: dict[int, int]  # for each root, a row of the profile's totals that is under it

    def children(self, node: int) -> Iterator[int]:
        child = self.trie.first_child(node)
        while child >= 0:
            yield child
            child = self.trie.next_sibling(child)


def function_trie(profile: Profile, selection: Selection, folding: Folding) -> FunctionTrie:
    """Inlined calls are nodes like any other. Code without a name is told apart by address."""
    sites = Sites(profile, (), ("function",))
    trie, _, root_rows = fold(profile, sites, selection, folding)
    return FunctionTrie(trie, CallLabels(profile, sites.labels, False, False), root_rows)
