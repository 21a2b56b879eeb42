"""A function's instructions and source lines, each with the samples that fell on it."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from reperf.annotate.source_text import SourceFiles, SourceRoot
from reperf.base.lists import WordList
from reperf.objects.code import CodeObject
from reperf.objects.disassembly import Disassembler, Instruction
from reperf.objects.identity import ObjectRef
from reperf.objects.instruction_sets import Flow
from reperf.objects.store import ObjectStore
from reperf.perfdata.constants import AttrFlag
from reperf.profile.measures import Measure
from reperf.profile.model import Profile
from reperf.profile.names import Function
from reperf.tuples import NamedTuple

_ADDRESS = re.compile(r"(?:\[.*\+)?(0x[0-9a-fA-F]+)\]?")  # as a report or a flame graph has it


class Weight(NamedTuple):
    samples: int = 0
    period: int = 0

    def plus(self, other: "Weight") -> "Weight":
        return Weight(self.samples + other.samples, self.period + other.period)


NOTHING = Weight()


class SourceLine(NamedTuple):
    file: str
    number: int
    text: str  # empty when the file is not at hand


class Row(NamedTuple):
    instruction: Instruction
    line: SourceLine | None  # of the innermost inlined function
    weight: Weight
    callee: Function | None = None  # of a direct call, or of a jump out of the function


class Annotation(NamedTuple):
    function: Function
    object: ObjectRef
    event: str
    rows: list[Row]
    weight: Weight  # of the function
    total: Weight  # of the event
    frequency: int = 0  # of its samples, if one was asked for

    def line_weights(self) -> list[tuple[SourceLine, Weight]]:
        """The lines that have samples, heaviest first."""
        weights: dict[SourceLine, Weight] = {}
        for _, line, weight, _ in self.rows:
            if line and weight.samples:
                weights[line] = weights.get(line, NOTHING).plus(weight)
        return sorted(weights.items(), key=lambda item: -item[1].period)


class AnnotationOptions(NamedTuple):
    lines: bool = True
    intel_syntax: bool = False
    source_root: SourceRoot = SourceRoot()


class Annotator:
    """A bundle must stay open, since code and lines are read as they are asked for."""

    def __init__(
        self, store: ObjectStore, profile: Profile, options: AnnotationOptions | None = None
    ) -> None:
        self._store = store
        self._profile = profile
        self._options = options or AnnotationOptions()
        self._sources = SourceFiles(store.search_paths, self._options.source_root)
        self._disassemblers: dict[int, Disassembler] = {}
        self._hits: dict[Measure, dict[Function, dict[int, Weight]]] = {}

    def sampled(self, measure: Measure, name: str | None = None) -> list[tuple[Function, Weight]]:
        """The symbols that have samples of their own, heaviest first.

        `name` chooses those that go by it, or else those in which an inlined copy of it was hit.
        A function without a name goes by the offset that `report` prints.
        """
        hits = self._leaves(measure)
        chosen = [function for function in hits if function.name]
        if address := _ADDRESS.fullmatch(name or ""):
            start = int(address[1], 16)
            return self._weighed(hits, [f for f in hits if f.size and f.offset == start])
        if name is not None:
            chosen = self._called(chosen, name) or [
                function for function in chosen if self._inlines(function, hits[function], name)
            ]
        return self._weighed(hits, chosen)

    def has_symbol(self, name: str) -> bool:
        """In any object that has samples."""
        owners = {function.object for hits in self._hits.values() for function in hits}
        return any(self._code(owner).find_symbols(name) for owner in owners)

    @staticmethod
    def _weighed(
        hits: dict[Function, dict[int, Weight]], chosen: list[Function]
    ) -> list[tuple[Function, Weight]]:
        weighed = [(function, _sum(hits[function].values())) for function in chosen]
        return sorted(weighed, key=lambda item: (-item[1].period, item[0]))

    def annotate(self, function: Function, measure: Measure) -> Annotation:
        """`function` is a symbol. A ReperfError says why its code is not at hand."""
        profile, code = self._profile, self._code(function.object)
        hits = self._leaves(measure).get(function, {})
        if function.object not in self._disassemblers:
            self._disassemblers[function.object] = Disassembler(code, self._options.intel_syntax)
        disassembler = self._disassemblers[function.object]
        sampled = [profile.frames.offset_of(frame) for frame in hits]
        instructions = disassembler.function(function.offset, function.size, sampled)
        starts, weights = [each.offset for each in instructions], [NOTHING] * len(instructions)
        for frame, weight in hits.items():  # a system call's address lies past its instruction
            row = bisect_right(starts, profile.frames.code_offset_of(frame), lo=1) - 1
            weights[row] = weights[row].plus(weight)
        lines = self._lines(code, instructions)
        rows = [
            Row(each, line, weight, self._callee(function, each))
            for each, line, weight in zip(instructions, lines, weights, strict=True)
        ]
        total = Weight(measure.total_samples(profile), measure.total_period(profile))
        attr = profile.events[min(measure.events)].attr
        frequency = attr.sample_period if attr.flags & AttrFlag.FREQ else 0
        own = _sum(hits.values())
        return Annotation(function, code.ref, measure.name, rows, own, total, frequency)

    def _callee(self, caller: Function, instruction: Instruction) -> Function | None:
        target = instruction.target
        is_inside = target is not None and 0 <= target - caller.offset < caller.size
        if target is None or (is_inside and instruction.flow is Flow.JUMP):
            return None
        symbol = self._code(caller.object).function_at(target)
        return symbol and Function(symbol.name, caller.object, False, symbol.offset, symbol.size)

    def _code(self, owner: int) -> CodeObject:
        return self._store.open(self._profile.objects[owner])

    def _leaves(self, measure: Measure) -> dict[Function, dict[int, Weight]]:
        """For each symbol, the weight of each of its sampled frames."""
        if measure not in self._hits:
            totals = self._profile.totals
            by_frame: dict[int, Weight] = {}
            columns = (totals.events, totals.leaves, totals.samples, totals.periods)
            for event, frame, samples, period in zip(*columns, strict=True):
                if event in measure.events:
                    by_frame[frame] = by_frame.get(frame, NOTHING).plus(Weight(samples, period))
            hits = self._hits[measure] = {}
            for frame, weight in by_frame.items():
                hits.setdefault(self._profile.names.symbol(frame), {})[frame] = weight
        return self._hits[measure]

    def _called(self, functions: list[Function], name: str) -> list[Function]:
        """A name means the same for every event, whichever of them has its samples."""
        if any(function.name == name for function in self._profile.names.functions):
            return [function for function in functions if function.name == name]
        aliases = {
            (owner, symbol.offset)
            for owner in {function.object for function in functions}
            for symbol in self._code(owner).find_symbols(name)
        }
        return [function for function in functions if (function.object, function.offset) in aliases]

    def _inlines(self, host: Function, frames: Iterable[int], name: str) -> bool:
        offsets = WordList(map(self._profile.frames.code_offset_of, frames))
        chains = self._code(host.object).inline_chains(offsets, False)
        names = [chains.strings[text] for text in set(chains.names) - {-1}] if chains else []
        return any(full == name or full.startswith((name + "(", name + "<")) for full in names)

    def _lines(self, code: CodeObject, instructions: list[Instruction]) -> list[SourceLine | None]:
        lines: list[SourceLine | None] = [None] * len(instructions)
        offsets = WordList(instruction.offset for instruction in instructions)
        chains = code.inline_chains(offsets, True) if self._options.lines else None
        if chains is None:
            return lines
        built_at = self._sources.build_time(code)
        for index in range(len(lines)):
            level = chains.starts[index]
            if (
                level < chains.starts[index + 1]
                and chains.files[level] >= 0
                and chains.lines[level]
            ):
                file, number = chains.strings[chains.files[level]], chains.lines[level]
                lines[index] = SourceLine(file, number, self._sources.line(file, number, built_at))
        return lines


def title_of(function: Function) -> str:
    return function.name or f"{function.offset:#018x}"


def _sum(weights: Iterable[Weight]) -> Weight:
    return Weight(*map(sum, zip(*weights, strict=True)))
