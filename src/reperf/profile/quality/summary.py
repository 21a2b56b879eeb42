"""What is known about how far a profile can be trusted."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

from reperf.machine.threads import Thread
from reperf.objects.code import CodeObject
from reperf.tuples import NamedTuple
from reperf.unwind.languages import Language, language_of
from reperf.unwind.outcome import StopReason

_NEED_A_LANGUAGE = (
    StopReason.NO_RULE,
    StopReason.BAD_RETURN_ADDRESS,
    StopReason.NO_FRAME_POINTER,
    StopReason.STACK_TOO_SMALL,
    StopReason.OTHER_STACK,
    StopReason.PAGE_ABSENT,
)


class Stop(NamedTuple):
    """The stacks that end for one reason in one object."""

    reason: StopReason
    object: int
    samples: int
    language: Language = Language.OTHER


def tallied_stops(
    tally: Iterable[tuple[int, int, int]],
    open_object: Callable[[int], CodeObject],
    threads: Sequence[Thread],
) -> list[Stop]:
    """`tally` counts pairs of a StopReason and an object."""
    stops = []
    for reason, owner, samples in tally:
        stop, code = Stop(StopReason(reason), owner, samples), open_object(owner)
        if stop.reason in _NEED_A_LANGUAGE and not code.ref.in_kernel:
            stop = stop._replace(language=language_of(code, threads))
        stops.append(stop)
    return stops


class MissingNames(NamedTuple):
    """An object in which some frames have no name."""

    object: int
    cause: str  # with its remedy
    lacks_file: bool  # as against a file that is there, but stripped
    samples: int  # those that fell in its nameless code


class Interpreter(NamedTuple):
    """An object that runs a program whose own functions have no frames."""

    object: int
    samples: int
    language: Language


Count = TypeVar("Count", Stop, MissingNames, Interpreter)


class Quality(NamedTuple):
    samples: int = 0  # those that passed the filters, but for those on whole stacks
    stops: Sequence[Stop] = ()
    guesses: Sequence[Stop] = ()  # where a stack would have ended, but for its first guess
    missing_names: Sequence[MissingNames] = ()
    interpreters: Sequence[Interpreter] = ()
    filters: str = ""  # as the flags that chose them
    depth_was_chosen: bool = False
    cut_short: int = 0  # how many of its recordings lack their end
    in_pid_namespace: bool = False  # so its wake-ups name threads by other ids than its samples

    @property
    def guessed(self) -> int:
        """How many samples have a guessed frame."""
        return sum(guess.samples for guess in self.guesses)

    def unwound(self, reason: StopReason | None = None) -> int:
        return sum(stop.samples for stop in self.stops if reason in (None, stop.reason))

    def merged(self, other: "Quality", objects: Sequence[int]) -> "Quality":
        """`objects` gives our number for each object of the other."""

        def both(ours: Sequence[Count], theirs: Sequence[Count]) -> list[Count]:
            renumbered = (each._replace(object=objects[each.object]) for each in theirs)
            return _summed(chain(ours, renumbered))

        return other._replace(
            samples=self.samples + other.samples,
            cut_short=self.cut_short + other.cut_short,
            stops=both(self.stops, other.stops),
            guesses=both(self.guesses, other.guesses),
            missing_names=both(self.missing_names, other.missing_names),
            interpreters=both(self.interpreters, other.interpreters),
        )

    def faded(self, fade: Callable[[int], int]) -> "Quality":
        """With smaller counts, and without what has no samples left."""

        def fewer(counts: Sequence[Count]) -> list[Count]:
            return [each._replace(samples=kept) for each in counts if (kept := fade(each.samples))]

        return self._replace(
            samples=fade(self.samples),
            stops=fewer(self.stops),
            guesses=fewer(self.guesses),
            missing_names=fewer(self.missing_names),
            interpreters=fewer(self.interpreters),
        )


def _summed(counts: Iterable[Count]) -> list[Count]:
    sums: Counter[Count] = Counter()
    for each in counts:
        sums[each._replace(samples=0)] += each.samples
    return [each._replace(samples=samples) for each, samples in sums.items()]
