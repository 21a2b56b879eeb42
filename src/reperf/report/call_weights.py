"""The weight of each call that a flame graph shows, and of the calls into and out of one."""

from collections.abc import Collection, Iterator

from reperf.base.lists import IntList
from reperf.profile.calls import Call, by_name_and_object, function_calls
from reperf.profile.locations import Levels, Locations
from reperf.profile.model import Profile
from reperf.report.histogram import Histogram
from reperf.report.trie_builder import CallTrie, Ends


class CallWeights:
    """Periods of one event. Recursion counts a sample once."""

    def __init__(self, profile: Profile, event: int) -> None:
        calls = function_calls(profile)

        def by_call(levels: Levels) -> None:
            levels.split_by(levels.functions, map(by_name_and_object, calls))

        locations = Locations(profile, [by_call])
        # One group, so that neither threads nor kinds of wait split a function's row.
        groups = IntList(0 if each == event else -1 for each in profile.totals.events)
        self._trie = CallTrie(profile, groups, locations, locations)
        self.calls = [calls[function] for function in locations.functions]

    def own_and_total(self) -> Iterator[tuple[Call, int, int]]:
        return self._weigh(self._trie.keys, self._trie.ends)

    def beside(self, names: Collection[str], callers: bool) -> Iterator[tuple[Call, int]]:
        """The calls just outside those of these names, or else just inside."""
        chosen = {key for key, call in enumerate(self.calls) if call.name in names}
        inner = self._trie.keys.to_array()
        outer = [inner[caller] for caller in self._trie.callers]
        pairs = zip(outer, inner, strict=True) if callers else zip(inner, outer, strict=True)
        keys = IntList(key if neighbour in chosen else -1 for key, neighbour in pairs)
        return ((call, total) for call, _, total in self._weigh(keys, Ends(0)))

    def _weigh(self, node_keys: IntList, ends: Ends) -> Iterator[tuple[Call, int, int]]:
        rows = Histogram(self._trie, ends, node_keys, len(self.calls))
        calls = [self.calls[key] for key in rows.keys]
        return zip(calls, rows.periods, rows.children_periods, strict=True)
