"""Names frames: once each, and all those of one object at a time."""

from __future__ import annotations

from time import perf_counter

import cython

from reperf.machine.machine import Machine
from reperf.parallel import EarlyWork, Once
from reperf.profile.names import FrameNames, Function

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64
    from reperf.profile.frames import FrameTable
    from reperf.session.object_names import ObjectNames

# What an index that an object gave us refers to.
SYMBOL, INLINED, FILE = 0, 1, 2
FEWEST_AHEAD = 256  # frames of one object that are worth the cost of asking about
_STEP_SECONDS = 0.001  # after much longer than this, the workers have run out of samples


class Symbolizer:
    def __init__(self, frames: FrameTable, machine: Machine, inline: bool, lines: bool) -> None:
        self.frames = frames
        self.machine = machine
        self.inline_frames = inline
        self.lines = lines
        self.names = FrameNames()
        self.functions, self.paths = self.names.functions, self.names.files
        self.level_functions = self.names.level_functions
        self.level_files = self.names.level_files
        self.level_lines = self.names.level_lines
        self.level_discriminators = self.names.level_discriminators
        self.seen = Interner()
        self.numbers = IntList()
        self.inlined_functions: dict[tuple[int, str], int] = {}
        self.files = {"": 0}
        self.early_work = EarlyWork()
        self.gathered = 0  # how many frames have been handed to their objects
        self.answers: dict[int, ObjectNames] = {}  # by object
        self.unnamed: dict[int, ObjectNames] = {}  # those of them that have frames to name
        self.opening: dict[int, list[Once[object]]] = {}  # the slow parts of each object

    def work_ahead(self) -> bool:
        """Does a little of what `catch_up` will have to. False if there is nothing to do yet."""
        if self.level_functions.count:  # answers that have been given could not be taken back
            return False
        self.gather()
        answers: ObjectNames
        if closed := self.unopened():
            self.open_early(closed[0])
            return True
        for answers in self.unnamed.values():
            count: I64 = answers.unasked()
            if not count or (count < FEWEST_AHEAD and answers.step >= FEWEST_AHEAD):
                continue  # an object's first answers cost most, so those are not put off
            if not answers.is_damaged and not self.is_opening(answers):
                start = perf_counter()
                answers.ask_ahead(min(count, answers.step))
                is_quick = perf_counter() - start < _STEP_SECONDS
                answers.step = (
                    min(2 * answers.step, 4 * FEWEST_AHEAD) if is_quick else answers.step // 2 + 1
                )
                return True
        return False

    def unopened(self) -> list[ObjectNames]:
        return [each for owner, each in self.unnamed.items() if owner not in self.opening]

    def open_early(self, answers: ObjectNames) -> None:
        """Has another thread do the slow parts of opening the object."""
        parts = answers.code.slow_parts(answers.wants_chains, self.lines)
        self.opening[answers.owner] = parts
        self.early_work.add(parts)

    def is_opening(self, answers: ObjectNames) -> bool:
        return False in [part.is_made for part in self.opening.get(answers.owner, ())]

    def gather(self) -> I32:
        """Hands the new frames to their objects."""
        frame: I32
        last: I32 = len(self.frames)
        for frame in range(self.gathered, last):
            owner: I32 = self.frames.object_of(frame)
            answers: ObjectNames | None = self.unnamed.get(owner)
            if answers is None:
                answers = self.unnamed[owner] = self.answers_of(owner)
            answers.offsets.append(self.frames.code_offset_of(frame))
            answers.shown_offsets.append(self.frames.offset_of(frame))
        self.gathered = last
        return 0

    def answers_of(self, owner: I32) -> ObjectNames:
        if owner not in self.answers:
            code, wants_chains = self.machine.code(owner), self.inline_frames or self.lines
            self.answers[owner] = ObjectNames(owner, code, wants_chains, self.lines)
        return self.answers[owner]

    def catch_up(self, opens_early: bool) -> None:
        """Extends `names` to every frame in the table. With `opens_early`, other threads help."""
        level_starts: IntList = self.names.level_starts
        if level_starts.count - 1 == len(self.frames):
            return
        self.gather()
        self.machine.store.prefetch([self.machine.objects[number] for number in self.unnamed])
        answers: ObjectNames
        if opens_early:
            for answers in self.unopened():
                self.open_early(answers)
        for answers in sorted(self.unnamed.values(), key=self.is_opening):
            code = self.machine.code(answers.owner)
            if code is not answers.code:  # the recording has said more about it since
                answers.code = code
                answers.forget_answers()
            answers.ask_rest()
        frame: I32
        for frame in range(level_starts.count - 1, self.gathered):
            self.add_levels(self.unnamed[self.frames.object_of(frame)])
            level_starts.append(self.level_functions.count)
        for answers in self.unnamed.values():
            answers.forget_frames()
        self.unnamed.clear()

    def add_levels(self, answers: ObjectNames) -> I32:
        """Adds those of the object's next frame."""
        position: I64 = answers.taken
        answers.taken += 1
        symbol: I32 = self.number_of(answers, SYMBOL, answers.symbols.items[position])
        if answers.starts.items[position] == answers.starts.items[position + 1]:
            return self.add_level(answers, symbol, -1)
        innermost: I64 = answers.starts.items[position]
        if not self.inline_frames:
            return self.add_level(answers, symbol, innermost)
        outermost: I64 = answers.starts.items[position + 1] - 1
        level: I64
        for level in range(innermost, outermost):
            if answers.names.items[level] >= 0:
                self.add_level(
                    answers, self.number_of(answers, INLINED, answers.names.items[level]), level
                )
        return self.add_level(answers, symbol, outermost)

    def add_level(self, answers: ObjectNames, function: I32, level: I64) -> I32:
        has_line: cython.bint = self.lines and level >= 0 and answers.files.items[level] >= 0
        self.level_functions.append(function)
        self.level_files.append(
            self.number_of(answers, FILE, answers.files.items[level]) if has_line else 0
        )
        self.level_lines.append(answers.lines.items[level] if has_line else 0)
        self.level_discriminators.append(answers.discriminators.items[level] if has_line else 0)
        return 0

    def number_of(self, answers: ObjectNames, kind: I32, index: I32) -> I32:
        """Our number for the function or file that the object knows by `index`."""
        known: I32 = self.seen.intern(answers.owner, cython.cast(U64, index + 1) << 2 | kind)
        if known < self.numbers.count:
            return self.numbers.items[known]
        functions, files = self.functions, self.paths
        number: I32 = len(functions)
        if kind == FILE:
            number = self.files.setdefault(answers.strings[index], len(files))
            if number == len(files):
                files.append(answers.strings[index])
        elif kind == INLINED:
            number = self.inlined_functions.setdefault(
                (answers.owner, answers.strings[index]), number
            )
            if number == len(functions):
                functions.append(Function(answers.strings[index], answers.owner, True))
        else:
            functions.append(answers.functions[index])
        self.numbers.append(number)
        return number
