"""The long tables of a thread in the Firefox Profiler's format: samples, stacks and frames."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import cython

from reperf.objects.identity import ObjectRef
from reperf.perfdata.events import OFF_CPU_NAME, WALL_CLOCK_NAME, Event
from reperf.profile.calls import Calls, by_name_and_object, function_calls
from reperf.profile.model import Profile
from reperf.profile.names import FrameNames
from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList, filled_ints, filled_words
    from reperf.base.tally import Tally
    from reperf.base.types import I32, I64, U64
    from reperf.export.firefox_functions import renumbered
    from reperf.export.stream import Stream
    from reperf.profile.call_stacks import CallStacks
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.sample_log import SampleLog
    from reperf.profile.stacks import StackTable

GUESSED = int(FrameFlag.GUESSED)
# The profiler takes the grey one for its default.
CATEGORIES = {
    "Other": "grey",
    "User": "yellow",
    "Kernel": "orange",
    "Guessed": "purple",
    "Cut": "red",
}
_OTHER, _USER, _KERNEL, _GUESSED, _CUT = range(len(CATEGORIES))


def is_cpu_time(event: Event) -> bool:
    return event.is_clock and event.name not in (OFF_CPU_NAME, WALL_CLOCK_NAME)


@cython.final
@cython.cclass
class _Frames:
    """What the profiler calls a frame: a line of a function, at one depth of inlining."""

    numbers: Interner
    calls: IntList
    lines: IntList  # -1 if unknown
    depths: IntList
    categories: IntList

    def __init__(self) -> None:
        self.numbers = Interner()
        self.calls = IntList()
        self.lines = IntList()
        self.depths = IntList()
        self.categories = IntList()

    @cython.ccall
    def number(self, call: I32, line: I32, depth: I32, category: I32) -> I32:
        key: U64 = cython.cast(U64, max(line, 0)) << 32 | depth << 3 | category
        number: I32 = self.numbers.intern(call, key)
        if number == self.calls.count:
            self.calls.append(call)
            self.lines.append(line if line > 0 else -1)
            self.depths.append(depth)
            self.categories.append(category)
        return number


class ThreadTables:
    """`calls` are the profiler's functions. Each has a source file or 0, and an object or -1."""

    def __init__(self, profile: Profile, log: SampleLog) -> None:
        calls = Calls(by_name_and_object)
        function_numbers = list(map(calls.number, function_calls(profile)))
        owners = _first_alike(profile.objects)
        # Static functions of one name may be in several files, and in objects of one name.
        sources: Interner = Interner()
        level_sources = _level_sources(profile.names, sources)
        keys = (
            (function_numbers[function], file, owners[profile.names.functions[function].object])
            for function, file in zip(sources.owners, sources.keys, strict=True)
        )
        numbers: dict[tuple[int, int, int], int] = {}
        functions = IntList([numbers.setdefault(key, len(numbers)) for key in keys])
        level_calls = functions.picked(level_sources)
        stop_calls = [
            numbers.setdefault((call, 0, -1), len(numbers)) if call >= 0 else -1
            for call in calls.of_stops()
        ]
        self.calls = [calls.items[call] for call, _, _ in numbers]
        self.files = IntList([file for _, file, _ in numbers])
        self.objects = IntList([owner for _, _, owner in numbers])
        known: _Frames = _Frames()
        self._frames = known
        level_frames = _level_frames(profile, known, level_calls, self.files)
        stops = [known.number(call, 0, 0, _CUT) if call >= 0 else -1 for call in stop_calls]
        self._stacks = CallStacks(profile, level_frames, IntList(stops), StackTable())
        self._log = log
        # For each frame, its index among those of the last thread that used it.
        self._places = filled_ints(len(known.calls), 0)

    def stacks_of(self, samples: IntList) -> tuple[IntList, StackTable]:
        """The stack of each of a thread's samples, in a new table. Another thread may call it."""
        log: SampleLog = self._log
        stacks: CallStacks = self._stacks
        stacks.projection.restart()
        nodes: IntList = filled_ints(samples.count, 0)
        index: I64
        with cython.nogil:
            for index in range(samples.count):
                sample: I32 = samples.items[index]
                stop: I32 = log.stops.items[sample]
                nodes.items[index] = stacks.node_of(log.stacks.items[sample], stop, 0)
        return nodes, stacks.projection.table

    def add_samples(
        self, stream: Stream, samples: IntList, nodes: IntList, start: U64, event: Event
    ) -> None:
        """Times count from `start`."""
        log: SampleLog = self._log
        times: WordList = filled_words(samples.count, 0)
        weights: WordList = filled_words(samples.count, 0)
        index: I64
        for index in range(samples.count):
            times.items[index] = log.times.items[samples.items[index]] - start
            weights.items[index] = log.periods.items[samples.items[index]]
        stream.add(b',"samples":')
        weight_type = "tracing-ms" if event.is_clock else "samples"
        stream.open_object({"length": samples.count, "weightType": weight_type})
        stream.add_indexes(b"stack", nodes, -1)
        stream.add_amounts(b"time", times, True)
        stream.add_amounts(b"weight", weights, event.is_clock)
        if is_cpu_time(event):  # the profiler draws a thread's activity from this
            stream.add_amounts(b"threadCPUDelta", weights, False)
        stream.add(b"}")

    def add_stacks_and_frames(self, stream: Stream, table: StackTable) -> IntList:
        """Those of a thread's samples. Returns the call of each of the thread's functions."""
        known: _Frames = self._frames
        used: IntList = IntList()
        places: IntList = self._places
        callers: IntList = filled_ints(table.count - 1, 0)
        frames: IntList = filled_ints(table.count - 1, 0)
        categories: IntList = filled_ints(table.count - 1, 0)
        node: I64
        for node in range(1, table.count):
            frame: I32 = table.frame(node)
            if places.items[frame] >= used.count or used.items[places.items[frame]] != frame:
                places.items[frame] = used.append(frame)
            callers.items[node - 1] = table.caller(node)
            frames.items[node - 1] = places.items[frame]
            categories.items[node - 1] = known.categories.items[frame]
        stream.add(b',"stackTable":{"length":%d' % frames.count)
        stream.add_indexes(b"prefix", callers, -1)
        stream.add_indexes(b"frame", frames)
        stream.add_indexes(b"category", categories)
        stream.add_repeated(b"subcategory", b"0", frames.count)

        functions: Interner = Interner()
        numbers: IntList = renumbered(known.calls.picked(used), functions)
        stream.add(b'},"frameTable":{"length":%d' % numbers.count)
        stream.add_indexes(b"func", numbers)
        stream.add_indexes(b"line", known.lines.picked(used))
        stream.add_indexes(b"inlineDepth", known.depths.picked(used))
        stream.add_indexes(b"category", known.categories.picked(used))
        stream.add_repeated(b"subcategory", b"0", numbers.count)
        stream.add_repeated(b"address", b"-1", numbers.count)
        for key in (b"nativeSymbol", b"innerWindowID", b"implementation", b"column"):
            stream.add_repeated(key, b"null", numbers.count)
        stream.add(b"}")
        return IntList(functions.keys)


def _first_alike(objects: Sequence[ObjectRef]) -> list[int]:
    """A perf map may be many objects."""
    firsts: dict[Hashable, int] = {}
    return [firsts.setdefault((ref.path, ref.build_id), index) for index, ref in enumerate(objects)]


def _level_sources(names: FrameNames, sources: Interner) -> IntList:
    """Numbers each level's function and file. All that is inlined under one name is a function."""
    functions: IntList = names.level_functions
    files: IntList = names.level_files
    usual: IntList = _usual_files(functions, files, len(names.functions))
    is_inlined: IntList = IntList([each.inlined for each in names.functions])
    numbers: IntList = filled_ints(functions.count, 0)
    level: I64
    for level in range(functions.count):
        function: I32 = functions.items[level]
        file: I32 = files.items[level] if is_inlined.items[function] else 0
        numbers.items[level] = sources.intern(function, file or usual.items[function])
    return numbers


def _usual_files(level_functions: IntList, level_files: IntList, count: int) -> IntList:
    """The format gives a function one file, though its lines may come from several."""
    tally: Tally = Tally()
    level: I64
    for level in range(level_functions.count):
        if level_files.items[level]:
            tally.add(level_functions.items[level], level_files.items[level])
    files: IntList = filled_ints(count, 0)
    most: WordList = filled_words(count, 0)
    pair: I64
    for pair in range(tally.counts.count):
        function: I32 = tally.pairs.owners.items[pair]
        if tally.counts.items[pair] > most.items[function]:
            most.items[function] = tally.counts.items[pair]
            files.items[function] = tally.pairs.keys.items[pair]
    return files


def _level_frames(
    profile: Profile, known: _Frames, level_calls: IntList, files: IntList
) -> IntList:
    frames: FrameTable = profile.frames
    starts: IntList = profile.names.level_starts
    level_files: IntList = profile.names.level_files
    level_lines: IntList = profile.names.level_lines
    categories: IntList = IntList([_KERNEL if ref.in_kernel else _USER for ref in profile.objects])
    level_frames: IntList = IntList()
    frame: I32
    level: I64
    for frame in range(starts.count - 1):
        category: I32 = categories.items[frames.object_of(frame)]
        if frames.flags_of(frame) & GUESSED:
            category = _GUESSED
        end: I64 = starts.items[frame + 1]
        for level in range(starts.items[frame], end):
            call: I32 = level_calls.items[level]
            line: I32 = (
                level_lines.items[level] if level_files.items[level] == files.items[call] else 0
            )
            level_frames.append(known.number(call, line, end - 1 - level, category))
    return level_frames
