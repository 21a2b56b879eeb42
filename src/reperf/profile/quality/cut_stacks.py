"""How many stacks end early or have a guess, where, and what to do about it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from reperf.objects.identity import ObjectRef
from reperf.perfdata.events import Event
from reperf.profile.quality.remedies import (
    FRAMED_JITS,
    Culprit,
    guess_remedy,
    remedy,
    unwinding_remedy,
)
from reperf.profile.quality.summary import Quality, Stop
from reperf.text import printable
from reperf.unwind.languages import Language
from reperf.unwind.outcome import StopReason

WARNING_SHARE = 0.01
_MINOR_SHARE = 0.05  # of the stacks with one reason: an object with fewer is not named


class Stacks(Protocol):
    """A profile, or what the recorder knows of the one that it makes."""

    @property
    def events(self) -> Sequence[Event]: ...

    @property
    def objects(self) -> Sequence[ObjectRef]: ...

    @property
    def quality(self) -> Quality: ...


def sorted_stops(stops: Iterable[Stop], stacks: Stacks) -> list[Stop]:
    """By reason, and then the most samples first."""
    return sorted(
        stops, key=lambda stop: (stop.reason, -stop.samples, stacks.objects[stop.object].path)
    )


def cut_stack_notices(stacks: Stacks) -> Iterator[str]:
    """One line for each reason that matters, where over 1% of the stacks are cut, or guessed."""
    total = stacks.quality.unwound()
    for reason, samples in notable_cuts(stacks):
        share = f"{samples / total:.1%}"
        yield f"{share} of stacks end early ({reason.label}): {cut_remedy(reason, stacks)}"
    for reason, samples in notable_guesses(stacks):
        yield f"{samples / total:.1%} of stacks {guess_text(reason, stacks)}"


def notable_cuts(stacks: Stacks) -> list[tuple[StopReason, int]]:
    """A process in exit or execve has no user stack to lose, and a chosen depth is wanted."""
    quality = stacks.quality
    depth_was_chosen = quality.depth_was_chosen or any(
        event.attr.sample_max_stack and event.attr.sample_stack_user and not event.has_stack_copies
        for event in stacks.events
    )
    cuts = (
        stop
        for stop in quality.stops
        if stop.reason.is_early
        and not stacks.objects[stop.object].in_kernel
        and not (stop.reason is StopReason.DEPTH_LIMIT and depth_was_chosen)
    )
    return _notable(cuts, stacks)


def notable_guesses(stacks: Stacks) -> list[tuple[StopReason, int]]:
    return _notable(_doubtful_guesses(stacks), stacks)


def cut_remedy(reason: StopReason, stacks: Stacks) -> str:
    """What to do about the stacks that end for this reason. Empty if nothing is wrong."""
    culprits = _culprits(stacks.quality.stops, reason, stacks)
    return remedy(reason, culprits, [event.attr for event in stacks.events])


def guess_text(reason: StopReason, stacks: Stacks, with_remedy: bool = True) -> str:
    """What is wrong with the stacks that have a guess for this reason, and what to do."""
    culprits = _culprits(_doubtful_guesses(stacks), reason, stacks)
    where = printable(culprits[0].ref.name) if culprits else "the kernel"
    if culprits and culprits[0].language is Language.OCAML and reason is not StopReason.ASLEEP:
        cause = "OCaml has no frame where C calls it, or at either end of a function"
        return f"may lack a caller in {where}: {cause}"
    if reason is StopReason.NO_FRAME_POINTER:
        text = f"skip a caller (no frame pointer in {where})"
        advice = unwinding_remedy([event.attr for event in stacks.events])
    elif reason is StopReason.OTHER_STACK:  # under sigaltstack, only the chain leads on
        return f"may lack the caller of a function in {where} that a signal interrupted"
    elif reason is StopReason.ASLEEP:
        text = f"have a guessed caller (already asleep in {where})"
        advice = remedy(reason, culprits, [event.attr for event in stacks.events])
    elif culprits and culprits[0].language is Language.GO:  # all its other frames have rules
        return f"may lack a frame of Go's runtime, where {where} switches stacks"
    else:
        text = f"have a guessed caller (no rule in {where})"
        advice = guess_remedy(reason, culprits, [event.attr for event in stacks.events])
    return f"{text}: {advice}" if with_remedy else text


def _doubtful_guesses(stacks: Stacks) -> list[Stop]:
    return [guess for guess in stacks.quality.guesses if not _is_by_design(guess, stacks)]


def _is_by_design(guess: Stop, stacks: Stacks) -> bool:
    """This code has no rules, but its frames have a known shape, so a guess there is no fault."""
    is_trampoline = guess.language is Language.PYTHON and bool(stacks.objects[guess.object].life)
    may_lack_rule = guess.reason in (StopReason.NO_RULE, StopReason.OTHER_STACK)
    return may_lack_rule and (is_trampoline or guess.language in FRAMED_JITS)


def _notable(stops: Iterable[Stop], stacks: Stacks) -> list[tuple[StopReason, int]]:
    counts: Counter[StopReason] = Counter()
    for stop in sorted_stops(stops, stacks):
        counts[stop.reason] += stop.samples
    least = WARNING_SHARE * stacks.quality.unwound()
    if counts.total() <= least:
        return []
    first, *others = counts.most_common()
    return [first, *(each for each in others if each[1] > least / 2)]


def _culprits(stops: Iterable[Stop], reason: StopReason, stacks: Stacks) -> list[Culprit]:
    found = [
        stop
        for stop in sorted_stops(stops, stacks)
        if stop.reason is reason and not stacks.objects[stop.object].in_kernel
    ]
    least = _MINOR_SHARE * sum(stop.samples for stop in found)
    notable = [stop for stop in found if stop.samples >= least] or found
    return [Culprit(stacks.objects[stop.object], stop.language) for stop in notable]
