"""Unwinds one recording with our unwinder and with libdw's, and sorts the stacks that differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum

from reperf.errors import UsageError
from reperf.profile.sinks.needs import Needs
from reperf.session.session import ReadOptions, Session
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import FrameFlag, StopReason

EXAMPLES_PER_CLASS = 2
_SHARED_FRAMES = 2  # how many an example shows before the stacks part
_OWN_FRAMES = 3


class Relation(Enum):
    SAME = "same"
    NATIVE_FURTHER = "native goes further"
    LIBDW_FURTHER = "libdw goes further"
    DIVERGE = "they diverge"


class DifferenceClass(NamedTuple):
    relation: Relation
    cause: str


class Example(NamedTuple):
    """Frames as text, from where the two stacks part."""

    time: int
    shared: list[str]
    native: list[str]
    libdw: list[str]


class Comparison(NamedTuple):
    counts: Counter[DifferenceClass]
    examples: dict[DifferenceClass, list[Example]]

    def stacks(self, *relations: Relation) -> int:
        return sum(count for kind, count in self.counts.items() if kind.relation in relations)


class _Stack(NamedTuple):
    time: int
    stop: StopReason
    addresses: Sequence[int]
    frames: Sequence[int]


def compare_unwinders(path: str, options: ReadOptions) -> Comparison:
    if path == "-":
        raise UsageError("--unwind-compare reads the recording twice, so it needs a file")
    comparison = Comparison(Counter(), {})
    with (
        Session.open(path, options._replace(unwind_style="libdw")) as libdw,
        Session.open(path, options._replace(unwind_style="native")) as native,
    ):
        for ours, theirs in zip(_stacks(native), _stacks(libdw), strict=True):
            if ours.stop is StopReason.RECORDED:
                continue
            if ours.addresses == theirs.addresses:
                comparison.counts[DifferenceClass(Relation.SAME, "")] += 1
                continue
            pairs = list(zip(ours.addresses, theirs.addresses, strict=False))
            depth = next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))
            kind = _classify(native, ours, libdw, theirs, depth)
            comparison.counts[kind] += 1
            examples = comparison.examples.setdefault(kind, [])
            if len(examples) < EXAMPLES_PER_CLASS:
                shared = _describe(native, ours, max(depth - _SHARED_FRAMES, 0), depth)
                own = depth, depth + _OWN_FRAMES
                rests = _describe(native, ours, *own), _describe(libdw, theirs, *own)
                examples.append(Example(ours.time, shared, *rests))
    return comparison


def _stacks(session: Session) -> Iterator[_Stack]:
    for batch in session.batches(Needs(stacks=True, symbols=True, names_early=True)):
        addresses, frames = batch.addresses.to_array(), batch.frames.to_array()
        for sample in range(len(batch)):
            span = slice(batch.stack_starts[sample], batch.stack_starts[sample + 1])
            stop = StopReason(batch.stops[sample])
            yield _Stack(batch.times[sample], stop, addresses[span], frames[span])


def _classify(
    native: Session, ours: _Stack, libdw: Session, theirs: _Stack, depth: int
) -> DifferenceClass:
    guessers = [
        name
        for name, session, stack in (("native", native, ours), ("libdw", libdw, theirs))
        if depth < len(stack.frames)
        and session.frames.flags_of(stack.frames[depth]) & FrameFlag.GUESSED
    ]
    cause = f"{' and '.join(guessers)} guessed" if guessers else ""
    if depth == len(theirs.frames):
        return DifferenceClass(Relation.NATIVE_FURTHER, cause or f"libdw: {theirs.stop.label}")
    if depth == len(ours.frames):
        return DifferenceClass(Relation.LIBDW_FURTHER, cause or f"native: {ours.stop.label}")
    return DifferenceClass(Relation.DIVERGE, cause or "both followed a rule")


def _describe(session: Session, stack: _Stack, start: int, end: int) -> list[str]:
    lines = []
    for address, frame in zip(stack.addresses[start:end], stack.frames[start:end], strict=True):
        symbol = session.names.symbol(frame)
        distance = session.frames.offset_of(frame) - symbol.offset
        name = f"{symbol.name}+{distance:#x}" if symbol.name else "[unknown]"
        lines.append(f"{address:x} {name} ({session.objects[symbol.object].name})")
    if start <= len(stack.frames) < end:
        lines.append(f"[{stack.stop.label}]")
    return lines
