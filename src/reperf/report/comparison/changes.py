"""The change in each function's cost, with all that it calls, and the functions behind it."""

from collections.abc import Callable, Iterator, Sequence

from reperf.errors import ReperfError
from reperf.perfdata.events import Event
from reperf.profile.calls import ROOT_CALL, Call, CallKind, calls_by_name
from reperf.profile.event_choice import paired_events, recorded_parts, sampled_events
from reperf.profile.model import Profile
from reperf.report.comparison.function_sums import Cost, FunctionSums
from reperf.report.comparison.noise import DEFAULT_RUN_NOISE, Noise, Side
from reperf.tuples import NamedTuple

MOST_CAUSES = 5
_LEAST_TESTED_SAMPLES = 10  # with fewer, no function can stand out from the noise
_LEAST_CAUSE = 0.05  # of the largest change
_LEAST_PART = 0.2  # of the largest that is still unexplained
_NEARLY_ALL = 0.8
_INLINED_HANDICAP = 1.5  # an inlined helper says less than the function around it


class Change(NamedTuple):
    """Its figures are periods, and means over each side's recordings."""

    call: Call
    old: float
    new: float
    margin: float  # a change up to this size is noise
    own_change: float
    depth: float
    is_cause: bool = False

    @property
    def change(self) -> float:
        return self.new - self.old

    @property
    def is_noise(self) -> bool:
        return abs(self.change) <= self.margin

    @property
    def verdict(self) -> str:
        if self.is_noise:
            return "noise"
        if not (self.old and self.new):
            return "new" if self.new else "gone"
        return "grew" if self.change > 0 else "shrank"


class Comparison(NamedTuple):
    event: Event
    recordings: tuple[int, int]  # the old side comes first
    samples: tuple[int, int]
    run_noise: float
    total: Change
    functions: list[Change]  # the causes, the other changes, the causes' callers, and noise

    def percent(self, period: float) -> float:
        """Of the old total."""
        return 100 * period / (self.total.old or self.total.new or 1)

    def regressions(self, limit: float) -> list[Change]:
        """What has grown beyond noise, and by more than `limit` percent of the old total."""
        return [
            each
            for each in (*self.functions, self.total)
            if not each.is_noise and self.percent(each.change) > limit
        ]


def common_events(old: Profile, new: Profile) -> dict[int, int]:
    """For each event that both have recorded, its number in `new` and in `old`."""

    def recorded(profile: Profile) -> dict[int, Event]:
        pairs = enumerate(zip(profile.events, profile.counts, strict=True))
        return {index: event for index, (event, counts) in pairs if counts.samples}

    sampled = recorded(old)
    twins = paired_events(recorded(new), sampled)
    if not twins:
        return {}
    # An event that never fired in the old run, such as a major fault, has grown from nothing.
    silent = {event.name: n for n, event in enumerate(old.events) if n not in sampled}
    for ours, event in recorded(new).items():
        if event.name in silent:
            twins.setdefault(ours, silent[event.name])
    kept_new, kept_old = sampled_events(new), sampled_events(old)
    kept = {
        ours: theirs for ours, theirs in twins.items() if ours in kept_new or theirs in kept_old
    }
    if not kept:
        raise ReperfError("no samples: the filters keep none")
    return kept


def compare(
    old: Profile, new: Profile, events: tuple[int, int], run_noise: float = DEFAULT_RUN_NOISE
) -> Comparison:
    """The profiles have been made `comparable`, and `events` has the event's number in each."""
    profiles = old, new
    if old.events[events[0]].has_callchains != new.events[events[1]].has_callchains:
        raise ReperfError(
            "only one side has call chains, so every caller would seem to change;"
            " record both in the same way"
        )
    for side, profile, event in zip(("old", "new"), profiles, events, strict=True):
        lack_chains = any(event in each.chainless_events for each in profile.merged)
        if lack_chains and profile.events[event].has_callchains:
            raise ReperfError(
                f"only some of the {side} recordings have call chains, so every caller would seem"
                " to change; record all in the same way"
            )
    calls = calls_by_name([new, old])
    levels = [calls.of_levels(profile) for profile in profiles]
    count = len(calls.items)
    sums = [
        FunctionSums(profile, event, level_calls, calls.items)
        for profile, event, level_calls in zip(profiles, events, levels, strict=True)
    ]
    old_side, new_side = map(_side, profiles, events, (each.cost(count) for each in sums))
    costs = [(sums[0].cost(number), sums[1].cost(number)) for number in range(count)]
    tests = sum(sum(map(_sample_count, pair)) >= _LEAST_TESTED_SAMPLES for pair in costs)
    noise = Noise(old_side, new_side, tests, run_noise)

    def change(call: Call, before: Cost, after: Cost) -> Change:
        depth = (before.depth_sum + after.depth_sum) / (sum(before.periods + after.periods) or 1)
        margin = noise.margin(before, after)
        return Change(call, before.mean, after.mean, margin, after.own - before.own, depth)

    def remaining(number: int) -> Change:
        return change(calls.items[number], sums[0].cost(number), sums[1].cost(number))

    changes = {
        number: change(calls.items[number], *pair)
        for number, pair in enumerate(costs)
        if pair[0].mean or pair[1].mean
    }
    explained = dict(_causes(changes, remaining, sums))
    causes = sorted(explained, key=lambda number: -abs(explained[number]))
    rows = [changes.pop(number)._replace(is_cause=True) for number in causes]
    leading = rows[0].old + rows[0].new if rows else 0

    def rank(number: int) -> tuple[bool, bool, float, float]:
        each = changes[number]
        # Its change went with the causes' samples, and it is too large to lie inside the first.
        is_caller = (
            not each.is_noise and each.old + each.new >= leading and remaining(number).is_noise
        )
        return each.is_noise, is_caller, -abs(each.change), -each.depth

    rows += [changes[number] for number in sorted(changes, key=rank)]
    return Comparison(
        new.events[events[1]],
        (len(old_side.total.periods), len(new_side.total.periods)),
        (sums[0].samples(), sums[1].samples()),
        noise.run_noise,
        change(ROOT_CALL, old_side.total, new_side.total),
        rows,
    )


def _side(profile: Profile, event: int, total: Cost) -> Side:
    counts = profile.counts[event]
    lost = sum(profile.counts[part].lost_samples for part in recorded_parts(profile.events, event))
    samples = counts.samples or 1
    return Side(total, counts.period / len(total.periods), counts.period / samples, lost / samples)


def _sample_count(cost: Cost) -> float:
    return cost.mean**2 / cost.squares * len(cost.periods) if cost.squares else 0


def _causes(
    changes: dict[int, Change], remaining: Callable[[int], Change], sums: Sequence[FunctionSums]
) -> Iterator[tuple[int, float]]:
    """Each cause, with the change that it explains. Its samples then leave, to bare the next."""
    suspects = {number: each for number, each in changes.items() if not each.is_noise}
    least = _LEAST_CAUSE * max((abs(each.change) for each in suspects.values()), default=0)
    for _ in range(MOST_CAUSES):
        suspects = {
            number: each
            for number, each in suspects.items()
            if not each.is_noise
            and abs(each.change) >= least
            and each.change * changes[number].change > 0
        }
        if not suspects:
            return
        cause = _deepest(suspects)
        yield cause, suspects.pop(cause).change
        for side in sums:
            side.take_out(cause)
        suspects = {number: remaining(number) for number in suspects}


def _deepest(suspects: dict[int, Change]) -> int:
    """Finds where the change is densest, and then the least code that holds nearly all of that.

    A caller has the same change in more cost. Each of many callees has the density of their
    caller, but only a part of its change.
    """

    def density(each: Change) -> float:
        sure_change: float = (abs(each.change) - each.margin / 3) ** 1.25
        return sure_change / (each.old + each.new)

    def extent(number: int) -> tuple[float, float]:
        each = suspects[number]
        handicap = _INLINED_HANDICAP if each.call.kind is CallKind.INLINED else 1
        return (each.old + each.new) * handicap, -each.depth

    least = _LEAST_PART * max(abs(each.change) for each in suspects.values())
    densest = max((each for each in suspects.values() if abs(each.change) >= least), key=density)
    holders = (n for n, each in suspects.items() if each.change / densest.change >= _NEARLY_ALL)
    return min(holders, key=extent)
