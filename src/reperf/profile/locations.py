"""Numbers the code in a profile at the detail that a view asks for: by object, function or line."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

import cython

from reperf.base.interrupts import allow_interrupt
from reperf.objects.identity import ObjectKind, first_copies
from reperf.profile.model import Profile

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64
    from reperf.profile.frames import FrameTable

LEAF = -1  # in place of a depth


class Levels:
    """An entry for each inline level of each frame. All start in one group, which `split` divides.

    With `leaves`, a frame with inlined calls first has one more entry, for a sample taken there.
    As in perf, that sample belongs to the frame's symbol, though at the innermost line.
    """

    def __init__(self, profile: Profile, leaves: cython.bint, full_paths: cython.bint) -> None:
        self.profile = profile
        self.full_paths = full_paths
        self.frame_table: FrameTable = profile.frames
        self.frames = IntList()
        self.functions = IntList()
        self.files = IntList()
        self.lines = IntList()
        self.depths = IntList()  # 0 for the symbol, and 1 for what is inlined into it
        self.groups = IntList()
        self.splits = Interner()
        starts: IntList = profile.names.level_starts
        functions: IntList = _as_first_listed(profile, profile.names.level_functions)
        files: IntList = profile.names.level_files
        lines: IntList = profile.names.level_lines
        most: I64 = functions.count + (starts.count if leaves else 0)
        for column in (
            self.frames,
            self.functions,
            self.files,
            self.lines,
            self.depths,
            self.groups,
        ):
            column.reserve(most)
        frame: I32
        level: I64
        for frame in range(starts.count - 1):
            innermost: I64 = starts.items[frame]
            outermost: I64 = starts.items[frame + 1] - 1
            if leaves and innermost < outermost:
                symbol: I32 = functions.items[outermost]
                self.append(frame, symbol, files.items[innermost], lines.items[innermost], LEAF)
            for level in range(innermost, outermost + 1):
                function: I32 = functions.items[level]
                depth: I32 = outermost - level
                self.append(frame, function, files.items[level], lines.items[level], depth)

    def __len__(self) -> int:
        return self.frames.count

    def append(self, frame: I32, function: I32, file: I32, line: I32, depth: I32) -> I32:
        self.frames.append(frame)
        self.functions.append(function)
        self.files.append(file)
        self.lines.append(line)
        self.depths.append(depth)
        self.groups.append(-1)
        return 0

    def split(self, entry: I64, value: U64) -> I32:
        """Parts the entry from those of its group that have another value."""
        self.groups.items[entry] = self.splits.intern(self.groups.items[entry], value)
        return 0

    def split_by_address(self, entry: I64) -> I32:
        self.split(entry, self.functions.items[entry])
        return self.split(entry, self.frame_table.offset_of(self.frames.items[entry]))

    def split_by(self, column: IntList, meanings: Iterable[Hashable]) -> None:
        """`column` has an index into `meanings` for each entry."""
        numbers: IntList = number_alike(meanings)
        entry: I64
        for entry in range(column.count):
            self.split(entry, numbers.items[column.items[entry]])


class Locations:
    """The groups that are left after some splits, each described by its first entry.

    `of_levels` has the location of each inline level, and `of_leaves` that of a frame's samples.
    """

    def __init__(
        self,
        profile: Profile,
        splits: Iterable[Callable[[Levels], None]],
        leaves: bool = True,
        full_paths: bool = False,
    ) -> None:
        levels: Levels = Levels(profile, leaves, full_paths)
        for split in dict.fromkeys(splits):
            allow_interrupt()
            split(levels)
        self.frames = IntList()
        self.functions = IntList()
        self.files = IntList()
        self.lines = IntList()
        self.of_levels = IntList()
        self.of_leaves = IntList()
        numbers: IntList = IntList()
        numbers.resize(levels.splits.keys.count + 1, -1)
        entry: I64
        for entry in range(levels.frames.count):
            group: I32 = levels.groups.items[entry] + 1
            if numbers.items[group] < 0:
                numbers.items[group] = self.frames.append(levels.frames.items[entry])
                self.functions.append(levels.functions.items[entry])
                self.files.append(levels.files.items[entry])
                self.lines.append(levels.lines.items[entry])
            if self.of_leaves.count == levels.frames.items[entry]:
                self.of_leaves.append(numbers.items[group])
            if levels.depths.items[entry] != LEAF:
                self.of_levels.append(numbers.items[group])

    def __len__(self) -> int:
        return self.frames.count


def _as_first_listed(profile: Profile, functions: IntList) -> IntList:
    """One index for a function in several objects: a streamed perf map's, or a file's copies."""
    owners = first_copies(profile.objects)
    is_streamed = any([ref.lines for ref in profile.objects])  # noqa: C419
    if not is_streamed and len(set(owners)) == len(owners):
        return functions
    known: dict[Hashable, int] = {}
    firsts: IntList = IntList()
    for index, function in enumerate(profile.names.functions):
        ref = profile.objects[function.object]
        is_listed = is_streamed and function.name and ref.kind is ObjectKind.ANONYMOUS
        owner = ref.path if is_listed else owners[function.object]
        key = owner, function.name, function.inlined, function.offset, function.size
        firsts.append(known.setdefault(key, index))
    return firsts.picked(functions)


def by_object(levels: Levels) -> None:
    """Objects go by their base name."""
    objects, functions = levels.profile.objects, levels.profile.names.functions
    names = [ref.name for ref in objects]
    levels.split_by(levels.functions, [names[function.object] for function in functions])


def by_function(levels: Levels) -> None:
    """Code that nothing gives the bounds of goes by its address."""
    bounded: IntList = bounded_functions(levels.profile)
    entry: I64
    for entry in range(levels.frames.count):
        if bounded.items[levels.functions.items[entry]]:
            levels.split(entry, levels.functions.items[entry])
        else:
            levels.split_by_address(entry)


def bounded_functions(profile: Profile) -> IntList:
    """For each function, whether a symbol or an unwind entry gives its bounds."""
    return IntList([bool(each.name or each.size) for each in profile.names.functions])


def by_symbol(levels: Levels) -> None:
    """Inlined code goes by the symbol around it."""
    symbols: IntList = _as_first_listed(levels.profile, levels.profile.names.symbols())
    entry: I64
    for entry in range(levels.frames.count):
        levels.split(entry, symbols.items[levels.frames.items[entry]])


def by_file(levels: Levels) -> None:
    paths = levels.profile.names.files
    levels.split_by(levels.files, [file_text(path, levels.full_paths) for path in paths])


def by_line(levels: Levels) -> None:
    """Code without a source line goes by its address."""
    by_file(levels)
    entry: I64
    for entry in range(levels.frames.count):
        if levels.files.items[entry]:
            levels.split(entry, levels.lines.items[entry])
        else:
            levels.split_by_address(entry)


def by_address(levels: Levels) -> None:
    entry: I64
    for entry in range(levels.frames.count):
        levels.split_by_address(entry)


def number_alike(values: Iterable[Hashable]) -> IntList:
    """For each value, a number that equal values share."""
    numbers: dict[Hashable, int] = {}
    return IntList([numbers.setdefault(value, len(numbers)) for value in values])


def file_text(path: str, full: bool) -> str:
    return path if full else path.rpartition("/")[2]
