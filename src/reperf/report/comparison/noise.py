"""How large a change can be by chance. docs/comparing.md gives the method."""

import math
from statistics import NormalDist

from reperf.report.comparison.function_sums import Cost
from reperf.tuples import NamedTuple

# How far the cost of the same work varies from run to run, as a standard deviation.
DEFAULT_RUN_NOISE = 0.02
CHANCE = 0.01  # of calling noise a change
_PRIOR_RUNS = 2  # the assumed run noise weighs as much as this many repeats
_PRIOR_FREEDOM = 4
_LEAST_SAMPLES = 2  # a count is never surer than this: a run starts and ends between samples


class Side(NamedTuple):
    total: Cost
    recorded: float  # the mean period of a recording, before any filter
    typical_period: float  # of one sample
    lost_share: float  # lost samples, over those that were kept


class Noise:
    def __init__(self, old: Side, new: Side, tests: int, run_noise: float) -> None:
        """`tests` is the number of functions that are compared at once."""
        self._sides = (old, new)
        repeats = sum(len(side.total.periods) - 1 for side in self._sides)
        spread = sum(
            _squared_deviations(side.total) / side.total.mean**2
            for side in self._sides
            if side.total.mean
        )
        self.run_noise = math.sqrt((_PRIOR_RUNS * run_noise**2 + spread) / (_PRIOR_RUNS + repeats))
        # Each count errs on its own, so some of many err far. A slow run slows all functions alike.
        self._counting_factor = NormalDist().inv_cdf(1 - CHANCE / 2 / max(tests, 1))
        self._run_factor = _student_quantile(repeats + _PRIOR_FREEDOM if repeats else math.inf)

    def margin(self, old: Cost, new: Cost) -> float:
        """A change up to this size is noise."""
        counting = between_runs = lost = 0.0
        for cost, side in zip((old, new), self._sides, strict=True):
            runs, mean = len(cost.periods), cost.mean
            # A clock is sampled at a steady rate, so only the split among functions is random.
            variance = cost.squares * max(1 - mean / (side.recorded or 1), 0)
            variance = max(variance, _LEAST_SAMPLES * side.typical_period**2)
            seen = _squared_deviations(cost) / (runs - 1) if runs > 1 else 0
            counting += variance / runs
            between_runs += max((self.run_noise * mean) ** 2, seen - variance) / runs
            lost = max(lost, side.lost_share * mean)
        by_chance = math.hypot(
            self._counting_factor * math.sqrt(counting), self._run_factor * math.sqrt(between_runs)
        )
        # Interrupts come in bursts, with other load, so their part of a change is noise.
        direction = math.copysign(1, new.mean - old.mean)
        return by_chance + lost + max(direction * (new.interrupted - old.interrupted), 0)


def _squared_deviations(cost: Cost) -> float:
    mean = cost.mean
    return sum((period - mean) ** 2 for period in cost.periods)


def _student_quantile(freedom: float) -> float:
    """Two-sided, by the Cornish-Fisher series, which is within 1% from 5 degrees of freedom on."""
    z = NormalDist().inv_cdf(1 - CHANCE / 2)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
