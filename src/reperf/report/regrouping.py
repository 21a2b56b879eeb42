"""Changes a finished profile before it is tabulated: its stacks, weights and values."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate

from reperf.base.lists import IntList
from reperf.base.types import ALL_BITS
from reperf.errors import UsageError
from reperf.profile.model import Profile
from reperf.profile.projection import Projection
from reperf.profile.sinks.needs import Column
from reperf.profile.stacks import StackTable
from reperf.profile.totals import Totals
from reperf.report.derived import CPU, DATA_ADDRESS, DataAddress, Sampled
from reperf.report.options import Regrouping, RowOptions
from reperf.report.sort_keys import SORT_KEYS
from reperf.report.surroundings import Surroundings
from reperf.report.tabulator import sort_keys
from reperf.unwind.outcome import FrameFlag

_KERNEL = int(FrameFlag.KERNEL)
_LATENCY_SCALE = 5040  # so that even a period of 1 can be shared among threads
_NO_ADDRESS = DataAddress()

# For each further column of weights: what so many samples, with this period in all, add to it.
_PARTS: dict[str, Callable[[Sampled, int, int], int]] = {
    "overhead_sys": lambda sampled, _, period: period if sampled.in_kernel else 0,
    "overhead_us": lambda sampled, _, period: 0 if sampled.in_kernel else period,
    "latency": lambda sampled, _, period: period * _LATENCY_SCALE // sampled.parallelism,
    "weight1": lambda sampled, samples, _: samples * sampled.weight,
    "weight2": lambda sampled, samples, _: samples * sampled.latency(2),
    "weight3": lambda sampled, samples, _: samples * sampled.latency(3),
}


def regrouped(
    profile: Profile, options: RowOptions, changes: Regrouping, surroundings: Surroundings | None
) -> tuple[Profile, dict[str, Profile]]:
    """The new profile; and for each of `changes.parts` one with its rows, but other periods."""
    if surroundings is None:
        _refuse_what_needs_surroundings(options, changes)
        surroundings = Surroundings()
    old, functions = profile.totals, profile.names.functions
    names = [functions[symbol].name for symbol in profile.names.symbols()]
    parents = _matching_stacks(profile.stacks, names, changes.parent, outermost=False)
    ends = _matching_stacks(profile.stacks, names, changes.ignore_callees, outermost=True)
    resolved = _without_nameless(profile.stacks, names) if changes.resolved_only else None
    value_sets = _ValueSets(profile, options, surroundings)
    totals, parts = Totals(), {name: Totals() for name in changes.parts}
    counts = [each._replace(period=0) if changes.by_weight else each for each in profile.counts]
    latencies = [0] * len(counts)
    columns = (old.events, old.threads, old.value_sets, old.stops, old.leaves, old.stacks)
    for event, thread, value_set, stop, leaf, stack, samples, period in zip(
        *columns, old.samples, old.periods, strict=True
    ):
        parent = names[profile.stacks.frame(parents[stack])] if parents[stack] else ""
        if ends[stack]:
            stack, leaf = ends[stack], profile.stacks.frame(ends[stack])
        in_kernel = bool(profile.frames.flags_of(leaf) & _KERNEL)
        number, sampled = value_sets.find(value_set, in_kernel, parent)
        parallelism = sampled.parallelism
        count = counts[event]
        if changes.by_weight:
            period = (samples * max(sampled.weight, 1)) & ALL_BITS
            count = counts[event] = count._replace(period=count.period + period)
        if resolved and not names[leaf]:  # as in perf, these leave the total too
            counts[event] = count._replace(
                samples=count.samples - samples, period=count.period - period
            )
            continue
        latencies[event] += period * _LATENCY_SCALE // parallelism
        if changes.parallelism and parallelism not in changes.parallelism:
            continue
        if changes.sampled_name not in names[leaf] or (changes.exclude_other and not parent):
            continue
        keys = (
            event,
            thread,
            number,
            stop,
            leaf,
            resolved.node_of(stack, 0) if resolved else stack,
        )
        totals.add(*keys, samples, period)
        for name, part in parts.items():
            part.add(*keys, samples, _PARTS[name](sampled, samples, period) & ALL_BITS)
    changed = profile._replace(
        counts=counts,
        stacks=resolved.table if resolved else profile.stacks,
        totals=totals,
        value_sets=value_sets.items,
    )
    variants = {name: changed._replace(totals=part) for name, part in parts.items()}
    if "latency" in variants:
        passed = [each._replace(period=time) for each, time in zip(counts, latencies, strict=True)]
        variants["latency"] = variants["latency"]._replace(counts=passed)
    return changed, variants


def _refuse_what_needs_surroundings(options: RowOptions, changes: Regrouping) -> None:
    if changes.counts_threads(options):
        raise UsageError("latency and parallelism take one recording, read here")
    for name in options.keys:
        derived = name in SORT_KEYS and SORT_KEYS[name].derived
        if derived and not {CPU, DATA_ADDRESS}.isdisjoint(derived.sources):
            raise UsageError(f"--sort {name} takes one recording, read here")


def _matching_stacks(
    stacks: StackTable, names: Sequence[str], pattern: re.Pattern[str] | None, outermost: bool
) -> list[int]:
    """For each stack, its part that ends in the innermost or outermost match; 0 if none matches."""
    found = [0] * len(stacks)
    if pattern is None:
        return found
    matches = list(map(cache(lambda name: bool(name and pattern.search(name))), names))
    callers, frames = (column.to_array() for column in stacks.columns())
    for stack in range(1, len(stacks)):
        outer = found[callers[stack]]
        found[stack] = stack if matches[frames[stack]] and not (outermost and outer) else outer
    return found


def _without_nameless(stacks: StackTable, names: Sequence[str]) -> Projection:
    starts = IntList(accumulate(map(bool, names), initial=0))
    named = IntList(frame for frame, name in enumerate(names) if name)
    return Projection(stacks, starts, named, StackTable())


class _ValueSets:
    """Numbers the sets of values that the keys tell apart, with those that are derived."""

    def __init__(self, profile: Profile, options: RowOptions, surroundings: Surroundings) -> None:
        self._recorded = profile.value_sets
        self._surroundings = surroundings
        keys = sort_keys(options.keys)
        self._columns = [key.sample(options) for key in keys if key.sample]
        self._derived = [key.derived for key in keys if key.derived]
        self._numbers: dict[tuple[int | str, ...], int] = {}
        self.items: list[dict[Column, int | str]] = []
        self.find = cache(self._find)

    def _find(self, value_set: int, in_kernel: bool, parent: str) -> tuple[int, Sampled]:
        recorded, (addresses, sockets) = self._recorded[value_set], self._surroundings
        data = addresses[int(recorded[DATA_ADDRESS])] if addresses else _NO_ADDRESS
        sampled = Sampled(recorded, in_kernel, parent, data, sockets)
        values = {column: recorded[column] for column in self._columns}
        values |= {derived.column: derived.value(sampled) for derived in self._derived}
        number = self._numbers.setdefault(tuple(values.values()), len(self.items))
        if number == len(self.items):
            self.items.append(values)
        return number, sampled
