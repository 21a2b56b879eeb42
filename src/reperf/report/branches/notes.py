"""What a branch history says beside each of its lines."""

from collections.abc import Collection

from reperf.perfdata.fields.branch_flags import TRAITS
from reperf.tuples import NamedTuple

CALL_NOTE = " (calltrace)"
_LEAST_ABORT_PERCENT = 0.1


class Figures(NamedTuple):
    """Sums over some branches, in the order of the words in `loops`."""

    takes: int
    cycles: int
    mispredictions: int
    aborts: int
    trips: int
    runs: int
    loop_cycles: int
    cut_trips: int
    cut_runs: int
    cut_loop_cycles: int
    judged_takes: int  # those that are known to be either predicted or mispredicted

    @property
    def predicted(self) -> str:
        if not self.judged_takes:
            return "N/A"
        return f"{100 - 100 * self.mispredictions / self.judged_takes:.1f}%"

    @property
    def mean_cycles(self) -> int:
        return self.cycles // max(self.takes, 1)


def target_note(figures: Figures, traits: Collection[str]) -> str:
    words = [trait for trait in TRAITS if trait in traits and trait != "COND"]
    if figures.mispredictions:
        words.append(f"predicted:{figures.predicted}")
    if 100 * figures.aborts >= _LEAST_ABORT_PERCENT * figures.takes:
        words.append(f"abort:{100 * figures.aborts / figures.takes:.1f}%")
    return _in_brackets(words)


def source_note(figures: Figures) -> str:
    words = [f"cycles:{figures.mean_cycles}"] if figures.mean_cycles else []
    trips, runs, cycles = figures.trips, figures.runs, figures.loop_cycles
    if not runs:  # no sample saw both ends of the loop
        trips, runs, cycles = figures.cut_trips, figures.cut_runs, figures.cut_loop_cycles
    if runs:
        words.append(f"iter:{round(trips / runs)}{'' if figures.runs else '+'}")
        if cycles:
            words.append(f"avg_cycles:{cycles // trips}")
    return _in_brackets(words)


def _in_brackets(words: list[str]) -> str:
    return f" ({' '.join(words)})" if words else ""
