"""pprof's profile.proto, before it is gzipped. An id is our own number plus one."""

from __future__ import annotations

from typing import BinaryIO

import cython

from reperf.errors import ReperfError
from reperf.objects.elf.file import PF_X, ElfFile
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.profile.calls import function_call
from reperf.profile.event_choice import distinct_names, unit_of
from reperf.profile.model import Profile
from reperf.profile.quality.notices import notices
from reperf.text import printable
from reperf.unwind.outcome import FrameFlag, StopReason

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.export.protobuf import Message
    from reperf.export.stream import Stream
    from reperf.profile.frames import FrameTable
    from reperf.profile.stacks import StackTable
    from reperf.profile.totals import Totals

GUESSED = int(FrameFlag.GUESSED)

# Field numbers
SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = 1, 2, 3, 4, 5, 6
COMMENT, DEFAULT_SAMPLE_TYPE = 13, 14
SAMPLE_LOCATIONS, SAMPLE_VALUES, SAMPLE_LABEL = 1, 2, 3
LABEL_KEY, LABEL_TEXT, LABEL_NUMBER = 1, 2, 3
LOCATION_ID, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE = 1, 2, 3, 4
LINE_FUNCTION, LINE_NUMBER = 1, 2

# A frame is an offset in a file, whatever address it ran at, so each file gets a made-up range.
_RANGE_BITS = 36
_BY_ADDRESS = (ObjectKind.UNKNOWN, ObjectKind.KERNEL, ObjectKind.ANONYMOUS)
_PAGE_MASK = 0xFFF


def write_pprof(profile: Profile, events: list[int], output: BinaryIO) -> None:
    """Each event has two values, its samples and their period. The first period is the default."""
    writer = _Writer(profile, output)
    names = distinct_names(profile.events)
    for event in events:
        name = names[event]
        samples = f"{name}_samples" if len(events) > 1 else "samples"
        writer.add_fields(SAMPLE_TYPE, [samples, "count"])
        writer.add_fields(SAMPLE_TYPE, [name, unit_of(profile.events[event])])
    writer.add_samples(events)
    writer.lay_out_objects()
    writer.add_locations()
    writer.add_functions()
    writer.add_mappings()
    writer.finish(names[events[0]])


def _code_layout(ref: ObjectRef) -> tuple[int, int] | None:
    """What turns its code's file offsets into link addresses, and the code's first page.

    Only the file at the recorded path is tried, since that is the one which pprof opens.
    """
    if ref.kind is not ObjectKind.FILE:
        return None
    try:
        file = ElfFile.open(ref.path)
        if ref.build_id and not (file.build_id and ref.build_id.matches(file.build_id)):
            return None
    except (OSError, ReperfError):
        return None
    for segment in file.loads:
        if segment.flags & PF_X and segment.address >= segment.offset:
            return segment.address - segment.offset, segment.offset & ~_PAGE_MASK
    return None


@cython.final
@cython.cclass
class _Writer:
    profile: Profile
    stream: Stream
    out: Message
    outer: Message
    inner: Message
    strings: dict[str, int]
    functions: Interner  # pprof's have a file, so they are pairs of our function and file
    object_weights: WordList  # the samples that fell in each object
    order: list[int]  # of the objects
    bases: WordList  # what is added to an object's offsets to make addresses
    code_offsets: WordList  # where each object's mapping begins in its file
    lowest: WordList
    highest: WordList

    def __init__(self, profile: Profile, output: BinaryIO) -> None:
        self.profile = profile
        self.stream = Stream(output)
        self.out = Message(self.stream.text)
        self.outer = Message()
        self.inner = Message()
        self.strings = {"": 0}
        self.functions = Interner()
        self.object_weights = WordList([0] * len(profile.objects))
        self.bases = WordList([0] * len(profile.objects))
        self.code_offsets = WordList([0] * len(profile.objects))
        self.lowest = WordList([ALL_BITS] * len(profile.objects))
        self.highest = WordList([0] * len(profile.objects))

    def string(self, text: str) -> int:
        return self.strings.setdefault(printable(text), len(self.strings))

    def add_fields(self, field: int, values: list[int | str]) -> None:
        """A message whose fields are numbered from 1."""
        for number, value in enumerate(values, 1):
            self.outer.add_number(number, self.string(value) if isinstance(value, str) else value)
        self.out.take(field, self.outer)
        self.stream.spill()

    @cython.cfunc
    def add_label(self, key: I32, field: I32, value: I32) -> I32:
        if value > 0:
            self.inner.add_number(LABEL_KEY, key)
            self.inner.add_number(field, value)
            self.outer.take(SAMPLE_LABEL, self.inner)
        return 0

    def add_samples(self, events: list[int]) -> None:
        profile = self.profile
        totals: Totals = profile.totals
        stacks: StackTable = profile.stacks
        frames: FrameTable = profile.frames
        chosen: IntList = IntList(events)
        comms: IntList = IntList([self.string(each.comm) for each in profile.threads])
        pids: IntList = IntList([each.pid for each in profile.threads])
        tids: IntList = IntList([each.tid for each in profile.threads])
        wanted: IntList = IntList([index in events for index in range(len(profile.events))])
        for stop in StopReason:
            self.string(stop.label)
        cuts: IntList = IntList(
            [self.string(stop.label) if stop.is_early else 0 for stop in StopReason]
        )
        comm_key: I32 = self.string("comm")
        pid_key: I32 = self.string("pid")
        tid_key: I32 = self.string("tid")
        cut_key: I32 = self.string("cut")
        guessed_key: I32 = self.string("guessed")
        yes: I32 = self.string("yes")
        row: I64
        column: I64
        for row in range(totals.samples.count):
            if not wanted.items[totals.events.items[row]]:
                continue
            flags: I32 = 0
            stack: I32 = totals.stacks.items[row]
            while stack:
                self.inner.add_varint(stacks.frame(stack) + 1)
                flags |= frames.flags_of(stacks.frame(stack))
                stack = stacks.caller(stack)
            self.outer.take(SAMPLE_LOCATIONS, self.inner)
            for column in range(chosen.count):
                is_own: cython.bint = chosen.items[column] == totals.events.items[row]
                self.inner.add_varint(totals.samples.items[row] if is_own else 0)
                self.inner.add_varint(totals.periods.items[row] if is_own else 0)
            self.outer.take(SAMPLE_VALUES, self.inner)
            thread: I32 = totals.threads.items[row]
            self.add_label(comm_key, LABEL_TEXT, comms.items[thread])
            self.add_label(pid_key, LABEL_NUMBER, pids.items[thread])
            self.add_label(tid_key, LABEL_NUMBER, tids.items[thread])
            self.add_label(cut_key, LABEL_TEXT, cuts.items[totals.stops.items[row]])
            self.add_label(guessed_key, LABEL_TEXT, yes if flags & GUESSED else 0)
            self.out.take(SAMPLE, self.outer)
            self.stream.spill()
            owner: I32 = frames.object_of(totals.leaves.items[row])
            self.object_weights.items[owner] += totals.samples.items[row]

    def lay_out_objects(self) -> None:
        """pprof takes the first mapping for the program, and Go's wants that one unmoved."""
        objects = self.profile.objects
        ranks = [
            (ref.kind is not ObjectKind.FILE, ".so" in ref.name, -weight, index)
            for index, (ref, weight) in enumerate(zip(objects, self.object_weights, strict=True))
        ]
        self.order = [index for *_, index in sorted(ranks)]
        for index in self.order:
            if objects[index].kind in _BY_ADDRESS:
                continue
            self.bases[index] = index << _RANGE_BITS
            if index == self.order[0] and (code := _code_layout(objects[index])):
                self.bases[index], self.code_offsets[index] = code

    def add_locations(self) -> None:
        names = self.profile.names
        frames: FrameTable = self.profile.frames
        starts: IntList = names.level_starts
        functions: IntList = names.level_functions
        files: IntList = names.level_files
        lines: IntList = names.level_lines
        named: IntList = IntList([bool(each.name or each.size) for each in names.functions])
        frame: I32
        level: I64
        for frame in range(starts.count - 1):
            owner: I32 = frames.object_of(frame)
            address: U64 = (self.bases.items[owner] + frames.code_offset_of(frame)) & ALL_BITS
            self.lowest.items[owner] = min(self.lowest.items[owner], address)
            self.highest.items[owner] = max(self.highest.items[owner], address)
            self.outer.add_number(LOCATION_ID, frame + 1)
            self.outer.add_number(LOCATION_MAPPING, owner + 1)
            self.outer.add_number(LOCATION_ADDRESS, address)
            for level in range(starts.items[frame], starts.items[frame + 1]):
                if named.items[functions.items[level]]:
                    function: I32 = self.functions.intern(
                        functions.items[level], files.items[level]
                    )
                    self.inner.add_number(LINE_FUNCTION, function + 1)
                    self.inner.add_number(LINE_NUMBER, max(lines.items[level], 0))
                    self.outer.take(LOCATION_LINE, self.inner)
            self.out.take(LOCATION, self.outer)
            self.stream.spill()

    def add_functions(self) -> None:
        names = self.profile.names
        pairs = zip(self.functions.owners, self.functions.keys, strict=True)
        for number, (function, file) in enumerate(pairs, 1):
            # Without a system name, pprof leaves the name as it is.
            each = names.functions[function]
            name = each.name or function_call(self.profile, each).name
            self.add_fields(FUNCTION, [number, name, "", names.files[file], each.start_line])

    def add_mappings(self) -> None:
        objects, functions = self.profile.objects, self.profile.names.functions
        named = {function.object for function in functions if function.name}
        pairs = zip(self.functions.owners, self.functions.keys, strict=True)
        lined = {functions[function].object for function, file in pairs if file}
        for index in self.order:
            if self.lowest[index] > self.highest[index]:
                continue
            ref, base = objects[index], self.bases[index]
            start = self.lowest[index] & ~_PAGE_MASK
            offset = 0
            if ref.kind not in _BY_ADDRESS:
                start = min(start, base + self.code_offsets[index])
                offset = (start - base) & ALL_BITS
            limit = min((self.highest[index] | _PAGE_MASK) + 1, ALL_BITS)
            extent: list[int | str] = [start, limit, offset, ref.path, str(ref.build_id or "")]
            self.add_fields(MAPPING, [index + 1, *extent, index in named, *[index in lined] * 3])

    def finish(self, default_type: str) -> None:
        for notice in notices(self.profile):
            self.out.add_number(COMMENT, self.string(notice))
        self.out.add_number(DEFAULT_SAMPLE_TYPE, self.string(default_type))
        for text in self.strings:
            self.out.add_bytes(STRING, text.encode())
        self.stream.flush()
