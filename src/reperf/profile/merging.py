"""Many profiles as one. Code is matched by build id and offset, never by run-time address."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable

import cython

from reperf.machine.threads import Thread
from reperf.profile.model import EventCounts, MergedRecording, Profile
from reperf.profile.names import FrameNames, Function
from reperf.profile.object_matches import ObjectMatcher, slide
from reperf.profile.sinks.needs import Column, Needs
from reperf.profile.sinks.stack_totals import Numbers, StackTotals

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, U64
    from reperf.profile.frames import FrameTable


class Merger:
    """`profile` is the sum of all that was added. Events match by name; threads stay apart.

    The parts of a profile that `is_live` come from one machine, one after the other. There threads
    match by id, and the threads and objects that have no samples left are dropped.
    """

    def __init__(self, is_live: bool = False) -> None:
        self._is_live = is_live
        self._tasks: dict[tuple[int, int], int] = {}
        self._threads: dict[Thread, int] = {}
        self._sums = sums = StackTotals(Needs())
        self._values: dict[Column, list[int | str]] = {}
        self._value_set_numbers: dict[Hashable, int] = {}
        self.profile = Profile(
            [],
            [],
            [],
            [],
            [],
            FrameTable(),
            FrameNames(),
            sums.table,
            sums.totals,
            self._values,
        )
        self._events: dict[tuple[str, int], int] = {}
        self._objects = ObjectMatcher(self.profile, is_live)
        self._functions: dict[Function, int] = {}
        self._files = {"": 0}

    def add(self, part: Profile) -> None:
        used = _used_frames(part)
        objects = self._objects.add(part, self._kept_objects(part, used), used)
        targets = map(self.profile.objects.__getitem__, objects)
        slides = WordList(map(slide, part.objects, targets))
        frames = self._add_frames(part, used, objects, slides)
        events = self._add_events(part)
        threads = self._match_threads(part) if self._is_live else self._add_threads(part)
        numbers = Numbers(events, threads, self._add_value_sets(part), frames)
        self._sums.merge(part.stacks, part.totals, numbers)
        quality = self.profile.quality.merged(part.quality, objects.to_array())
        self.profile = self.profile._replace(quality=quality)
        if not self._is_live:
            merged = [*self.profile.merged, _recording_of(part, events)]
            self.profile = self.profile._replace(merged=merged)

    def _add_value_sets(self, part: Profile) -> IntList:
        """All parts have the same columns."""
        if not part.values:
            return IntList([0])
        for column in part.values:
            self._values.setdefault(column, [])
        numbers, known = IntList(), self._value_set_numbers
        for values in zip(*[part.values[column] for column in self._values], strict=True):
            if values not in known:
                known[values] = len(known)
                for kept, value in zip(self._values.values(), values, strict=True):
                    kept.append(value)
            numbers.append(known[values])
        return numbers

    def _add_events(self, part: Profile) -> IntList:
        events, counts = self.profile.events, self.profile.counts
        numbers = IntList()
        namesakes: Counter[str] = Counter()
        for event, added in zip(part.events, part.counts, strict=True):
            namesakes[event.name] += 1
            number = self._events.setdefault((event.name, namesakes[event.name]), len(events))
            numbers.append(number)
            if number == len(events):
                leader = None if event.leader is None else numbers[event.leader]
                parts = tuple([numbers[index] for index in event.parts])
                events.append(event._replace(leader=leader, parts=parts))
                counts.append(EventCounts())
            elif event.has_callchains and not events[number].has_callchains:
                events[number] = events[number]._replace(attr=event.attr)
            sums = [sum(pair) % 2**64 for pair in zip(counts[number], added, strict=True)]
            counts[number] = EventCounts(*sums)
        return numbers

    def _add_threads(self, part: Profile) -> IntList:
        first_thread, first_task = len(self.profile.threads), len(self.profile.task_names)
        self.profile.task_names.extend(part.task_names)
        self.profile.threads.extend(
            each._replace(task=each.task + first_task, process_task=each.process_task + first_task)
            for each in part.threads
        )
        return IntList(range(first_thread, len(self.profile.threads)))

    def _match_threads(self, part: Profile) -> IntList:
        def task(pid: int, tid: int, number: int) -> int:
            if self._tasks.setdefault((pid, tid), len(names)) == len(names):
                names.append("")
            names[self._tasks[pid, tid]] = part.task_names[number]
            return self._tasks[pid, tid]

        names, threads = self.profile.task_names, self.profile.threads
        numbers = IntList([0] * len(part.threads))
        for index in sorted(set(part.totals.threads)):
            pid, tid, comm, own, process = part.threads[index]
            thread = Thread(pid, tid, comm, task(pid, tid, own), task(pid, pid, process))
            numbers[index] = self._threads.setdefault(thread, len(threads))
            if numbers[index] == len(threads):
                threads.append(thread)
        return numbers

    def _kept_objects(self, part: Profile, used_frames: IntList) -> Iterable[int]:
        if not self._is_live:
            return range(len(part.objects))
        kept = {0, *map(part.frames.object_of, used_frames)}
        kept.update([each.object for each in part.quality.stops])
        kept.update([each.object for each in part.quality.missing_names])
        return sorted(kept)

    def _add_frames(
        self, part: Profile, used: IntList, objects: IntList, slides: WordList
    ) -> IntList:
        known: FrameTable = self.profile.frames
        frames: FrameTable = part.frames
        names, added = self.profile.names, part.names
        functions: dict[int, int] = {}
        numbers: IntList = IntList([0] * len(frames))
        better: dict[int, int] = {}  # of the whole's frames, those that the part knows more of
        frame: I32
        for frame in used:
            owner: I32 = frames.object_of(frame)
            offset: U64 = (frames.offset_of(frame) + slides.items[owner]) & ALL_BITS
            number: I32 = known.intern(objects.items[owner], offset, frames.flags_of(frame))
            numbers.items[frame] = number
            if number >= len(names):
                self._add_levels(added, frame, functions, objects, slides)
            elif _has_debug_info(added, frame) and not _has_debug_info(names, number):
                better[number] = frame
        if better:
            kept = list(range(len(names)))
            for number, frame in better.items():
                kept[number] = len(names)
                self._add_levels(added, frame, functions, objects, slides)
            names.keep_frames(kept)
        return numbers

    def _add_levels(
        self,
        added: FrameNames,
        frame: int,
        functions: dict[int, int],
        objects: IntList,
        slides: WordList,
    ) -> None:
        """Names one more frame of the whole."""
        names = self.profile.names
        levels = range(added.level_starts[frame], added.level_starts[frame + 1])
        # A session numbers the symbol first.
        for level in (levels.stop - 1, *levels):
            if (index := added.level_functions[level]) not in functions:
                functions[index] = self._add_function(added.functions[index], objects, slides)
        for level in levels:
            names.level_functions.append(functions[added.level_functions[level]])
            names.level_files.append(self._add_file(added.files[added.level_files[level]]))
            names.level_lines.append(added.level_lines[level])
            names.level_discriminators.append(added.level_discriminators[level])
        names.level_starts.append(len(names.level_functions))

    def _add_function(self, function: Function, objects: IntList, slides: WordList) -> int:
        functions = self.profile.names.functions
        start = (function.offset + slides[function.object]) % 2**64 if function.offset else 0
        function = function._replace(object=objects[function.object], offset=start)
        if self._functions.setdefault(function, len(functions)) == len(functions):
            functions.append(function)
        return self._functions[function]

    def _add_file(self, path: str) -> int:
        files = self.profile.names.files
        if self._files.setdefault(path, len(files)) == len(files):
            files.append(path)
        return self._files[path]


def _recording_of(part: Profile, events: IntList) -> MergedRecording:
    sampled = [index for index, each in enumerate(part.counts) if each.samples]
    chainless = [index for index in sampled if not part.events[index].has_callchains]
    return MergedRecording(
        len(part.threads),
        frozenset([events[index] for index in sampled]),
        frozenset([events[index] for index in chainless]),
    )


def _has_debug_info(names: FrameNames, frame: I32) -> bool:
    """Whether it has a line or an inlined call. One bundle of a build may lack what another has."""
    starts: IntList = names.level_starts
    lines: IntList = names.level_lines
    first: I32 = starts.items[frame]
    return starts.items[frame + 1] > first + 1 or lines.items[first] != 0


def _used_frames(part: Profile) -> IntList:
    return IntList(sorted({*part.stacks.columns()[1].to_array()[1:], *part.totals.leaves}))
