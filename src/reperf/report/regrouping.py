"""Changes a finished profile before it is tabulated: its stacks, weights and values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate, compress, repeat
from operator import and_, mul, not_

import cython

from reperf.base.object_lists import distinct_rows, mapped, picked
from reperf.profile.model import EventCounts, Profile
from reperf.profile.projection import Projection
from reperf.profile.sinks.needs import Column
from reperf.profile.stacks import StackTable
from reperf.report.derived import WEIGHT, Sampled, Surroundings
from reperf.report.options import Regrouping, RowOptions
from reperf.report.tabulator import sort_keys

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I64
    from reperf.profile.totals import Totals

_LATENCY_SCALE = 5040  # so that even a period of 1 can be shared among threads


def _latencies(rows: Sampled, _: Sequence[int], periods: Sequence[int]) -> list[int]:
    pairs = zip(periods, rows.parallelisms, strict=True)
    return [period * _LATENCY_SCALE // threads for period, threads in pairs]


# For each further column of weights: what the rows, with these samples and periods, add to it.
_PARTS: dict[str, Callable[[Sampled, Sequence[int], Sequence[int]], Iterable[int]]] = {
    "overhead_sys": lambda rows, _, periods: map(mul, periods, rows.in_kernel),
    "overhead_us": lambda rows, _, periods: map(mul, periods, map(not_, rows.in_kernel)),
    "latency": _latencies,
    "weight1": lambda rows, samples, _: map(mul, samples, rows.numbers(WEIGHT)),
    "weight2": lambda rows, samples, _: map(mul, samples, rows.latencies(2)),
    "weight3": lambda rows, samples, _: map(mul, samples, rows.latencies(3)),
}


def regrouped(
    profile: Profile, options: RowOptions, changes: Regrouping, surroundings: Surroundings
) -> tuple[Profile, dict[str, Profile]]:
    """The new profile; and for each of `changes.parts` one with its rows, but other periods."""
    old, functions = profile.totals, profile.names.functions
    names = picked([function.name for function in functions], profile.names.symbols())
    leaves, stacks = _without_callees(profile, names, changes.ignore_callees)
    rows = Sampled(profile, leaves, _parents(profile, names, changes.parent), surroundings)
    leaf_names = picked(names, leaves)
    samples: Sequence[int] = old.samples.to_array()
    periods: Sequence[int] = old.periods.to_array()
    counts, table = profile.counts, profile.stacks
    if changes.by_weight:
        pairs = zip(samples, rows.numbers(WEIGHT), strict=True)
        periods = [(number * (weight or 1)) & ALL_BITS for number, weight in pairs]
        counts = _with_periods(counts, _event_sums(profile, periods))
    if changes.resolved_only:  # as in perf, those without a name leave the total too
        counts = _less(profile, counts, list(map(not_, leaf_names)), samples, periods)
        resolved = _without_nameless(table, names)
        table, stacks = resolved.table, IntList(map(resolved.node_of, stacks, repeat(0)))
    kept = _kept_rows(rows, leaf_names, changes)
    values, value_sets = _value_sets(rows, options, len(old))

    def with_periods(weights: Iterable[int]) -> Profile:
        totals = _rekeyed(old, kept, value_sets, leaves, stacks, WordList(weights))
        return profile._replace(counts=counts, stacks=table, totals=totals, values=values)

    variants = {}
    for name in changes.parts:
        weights = list(_PARTS[name](rows, samples, periods))
        variants[name] = with_periods(map(and_, weights, repeat(ALL_BITS)))
        if name == "latency":
            passed = _event_sums(profile, weights, leaf_names if changes.resolved_only else None)
            variants[name] = variants[name]._replace(counts=_with_periods(counts, passed))
    return with_periods(periods), variants


def _rekeyed(
    old: Totals,
    kept: list[bool],
    value_sets: IntList,
    leaves: IntList,
    stacks: IntList,
    periods: WordList,
) -> Totals:
    """The kept rows, with these columns in place of their own."""
    totals: Totals = Totals()
    row: I64
    for row in range(len(old)):
        if kept[row]:
            totals.add(
                old.events.items[row],
                old.threads.items[row],
                value_sets.items[row],
                old.stops.items[row],
                leaves.items[row],
                stacks.items[row],
                old.samples.items[row],
                periods.items[row],
            )
    return totals


def _kept_rows(rows: Sampled, leaf_names: Sequence[str], changes: Regrouping) -> list[bool]:
    wanted = changes.sampled_name
    kept = mapped(lambda name: wanted in name, leaf_names)
    tests: list[Iterable[object]] = []
    if changes.resolved_only:
        tests.append(leaf_names)
    if changes.parallelism:
        tests.append(map(changes.parallelism.__contains__, rows.parallelisms))
    if changes.exclude_other:
        tests.append(rows.parents)
    return list(map(all, zip(kept, *tests, strict=True))) if tests else kept


def _value_sets(
    rows: Sampled, options: RowOptions, row_count: int
) -> tuple[dict[Column, list[int | str]], IntList]:
    """The sets of values that the keys tell apart, with those that are derived; and each row's."""
    keys = sort_keys(options.keys)
    by_row = {
        **{key.sample(options): rows.values(key.sample(options)) for key in keys if key.sample},
        **{key.derived.column: key.derived.values(rows) for key in keys if key.derived},
    }
    value_sets, firsts = distinct_rows(by_row.values(), row_count)
    return {column: picked(values, firsts) for column, values in by_row.items()}, value_sets


def _event_sums(
    profile: Profile, weights: Iterable[int], chosen: Iterable[object] | None = None
) -> list[int]:
    """Of the weights of the profile's rows, or of the chosen ones."""
    sums, pairs = [0] * len(profile.counts), zip(profile.totals.events, weights, strict=True)
    for event, weight in pairs if chosen is None else compress(pairs, chosen):
        sums[event] += weight
    return sums


def _with_periods(counts: Sequence[EventCounts], periods: Sequence[int]) -> list[EventCounts]:
    return [each._replace(period=period) for each, period in zip(counts, periods, strict=True)]


def _less(
    profile: Profile,
    counts: Sequence[EventCounts],
    dropped: Sequence[bool],
    samples: Sequence[int],
    periods: Sequence[int],
) -> list[EventCounts]:
    sums = _event_sums(profile, samples, dropped), _event_sums(profile, periods, dropped)
    return [
        each._replace(samples=each.samples - number, period=each.period - period)
        for each, number, period in zip(counts, *sums, strict=True)
    ]


def _parents(profile: Profile, names: Sequence[str], pattern: re.Pattern[str] | None) -> list[str]:
    """The name of each row's innermost match."""
    if pattern is None:
        return [""] * len(profile.totals)
    matches = _matching_stacks(profile.stacks, names, pattern, outermost=False)
    found = matches.picked(profile.totals.stacks)
    return [names[profile.stacks.frame(stack)] if stack else "" for stack in found]


def _without_callees(
    profile: Profile, names: Sequence[str], pattern: re.Pattern[str] | None
) -> tuple[IntList, IntList]:
    """The leaf and the stack of each row, which end at their outermost match."""
    old = profile.totals
    if pattern is None:
        return old.leaves, old.stacks
    ends = _matching_stacks(profile.stacks, names, pattern, outermost=True).picked(old.stacks)
    frame_of = profile.stacks.frame
    leaves = (frame_of(end) if end else leaf for end, leaf in zip(ends, old.leaves, strict=True))
    stacks = (end or stack for end, stack in zip(ends, old.stacks, strict=True))
    return IntList(leaves), IntList(stacks)


def _matching_stacks(
    stacks: StackTable, names: Sequence[str], pattern: re.Pattern[str], outermost: bool
) -> IntList:
    """For each stack, its part that ends in the innermost or outermost match; 0 if none matches."""
    found = [0] * len(stacks)
    matches = list(map(cache(lambda name: bool(name and pattern.search(name))), names))
    callers, frames = (column.to_array() for column in stacks.columns())
    for stack in range(1, len(stacks)):
        outer = found[callers[stack]]
        found[stack] = stack if matches[frames[stack]] and not (outermost and outer) else outer
    return IntList(found)


def _without_nameless(stacks: StackTable, names: Sequence[str]) -> Projection:
    starts = IntList(accumulate(map(bool, names), initial=0))
    named = IntList(frame for frame, name in enumerate(names) if name)
    return Projection(stacks, starts, named, StackTable())
