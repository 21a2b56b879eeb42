"""--focus, --ignore and --hide: the filters that judge a whole stack."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import cython

from reperf.errors import UsageError
from reperf.profile.calls import call_in
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.sink import Sink

log = logging.getLogger(__name__)

FOCUSED, IGNORED, HIDDEN = 1, 2, 4


class StackFilter(Sink):
    """It edits each batch, and the names of the frames, before the sinks that follow see them.

    --focus and --ignore judge a stack as it was, so they also see what --hide takes out.
    """

    def __init__(self, session: Session, shown: Needs) -> None:
        """`shown` is what those other sinks need."""
        Sink.__init__(self, Needs(stacks=True, symbols=True, inlines=True, names_early=True))
        self.session = session
        self.focus, self.ignore, self.hide = session.options.filters.stack_patterns()
        if self.hide and shown.branches and not shown.stacks:
            raise UsageError("--hide takes frames out of stacks, and this shows branches")
        self.required = FOCUSED if self.focus else 0
        self.shows_stacks = shown.stacks
        self.shows_inlines = shown.inlines
        self.names = session.names
        self.function_marks = IntList()
        self.frame_marks = IntList()
        self.kept = IntList()  # the samples of the batch that pass

    def add(self, batch: SampleBatch) -> None:
        sample: I64
        self.mark_new_frames()
        self.kept.count = 0
        for sample in range(batch.count):
            if self.passes(batch, sample):
                self.kept.append(sample)
        self.cut_stacks(batch)
        keep_samples(batch, self.kept)

    def finish(self, profile: Profile) -> Profile:
        recording = self.session.recording
        if recording.is_live:
            return profile
        for patterns in (self.focus, self.ignore, self.hide):
            patterns.warn_of_unmatched(recording.name)
        if not any(event.has_callchains for event in profile.events):
            log.warning(
                "%s has no call chains, so the filters saw no callers; record with -g",
                recording.name,
            )
        return profile

    def mark_new_frames(self) -> None:
        if self.names is not self.session.names:  # a live session has forgotten its frames
            self.names = self.session.names
            self.function_marks.count = self.frame_marks.count = 0
        for function in self.names.functions[self.function_marks.count :]:
            name = call_in(self.session.objects[function.object], function).name
            self.function_marks.append(
                (FOCUSED if self.focus.match(name) else 0)
                | (IGNORED if self.ignore.match(name) else 0)
                | (HIDDEN if self.hide.match(name) else 0)
            )
        starts: IntList = self.names.level_starts
        functions: IntList = self.names.level_functions
        first: I64 = starts.items[self.frame_marks.count]
        start: I64 = first
        levels: IntList = IntList()  # those that stay
        frame: I64
        for frame in range(self.frame_marks.count, starts.count - 1):
            end: I64 = starts.items[frame + 1]
            self.frame_marks.append(self.mark_levels(functions, start, end, levels))
            starts.items[frame + 1] = first + levels.count
            start = end
        names = self.names
        for column in (functions, names.level_files, names.level_lines, names.level_discriminators):
            keep_ints(column, first, levels)

    def mark_levels(self, functions: IntList, start: I64, end: I64, levels: IntList) -> I32:
        """Lists the levels of one frame that stay. The frame is hidden if all of them are."""
        marks: I32 = 0
        first: I64 = levels.count
        level: I64
        for level in range(start, end):
            own: I32 = self.function_marks.items[functions.items[level]]
            marks |= own & ~HIDDEN
            if own & HIDDEN:
                continue
            if self.shows_inlines or levels.count == first:
                levels.append(level)
            else:  # without inlined calls, a frame has its outermost name and its innermost line
                functions.items[levels.items[first]] = functions.items[level]
        if levels.count == first:
            levels.append(end - 1)  # it can still be the end of a branch
            marks |= HIDDEN
        return marks

    def passes(self, batch: SampleBatch, sample: I64) -> bool:
        in_any: I32 = self.frame_marks.items[batch.leaves.items[sample]]
        in_all: I32 = in_any
        entry: I64
        for entry in range(batch.stack_starts.items[sample], batch.stack_starts.items[sample + 1]):
            marks: I32 = self.frame_marks.items[batch.frames.items[entry]]
            in_any |= marks
            in_all &= marks
        return in_any & (self.required | IGNORED) == self.required and not in_all & HIDDEN

    def cut_stacks(self, batch: SampleBatch) -> I32:
        """Leaves the shown frames of the kept samples. A hidden leaf gives way to its caller."""
        count: I64 = 0
        index: I64
        entry: I64
        ends: IntList = IntList([0])
        for index in range(self.kept.count):
            sample: I32 = self.kept.items[index]
            first: I64 = count
            start: I64 = batch.stack_starts.items[sample]
            for entry in range(start, batch.stack_starts.items[sample + 1]):
                if not self.frame_marks.items[batch.frames.items[entry]] & HIDDEN:
                    batch.frames.items[count] = batch.frames.items[entry]
                    batch.addresses.items[count] = batch.addresses.items[entry]
                    count += 1
            if self.frame_marks.items[batch.leaves.items[sample]] & HIDDEN:
                batch.leaves.items[sample] = batch.frames.items[first]
                batch.ips.items[sample] = batch.addresses.items[first]
            if count == first or not self.shows_stacks:
                batch.frames.items[first] = batch.leaves.items[sample]
                batch.addresses.items[first] = batch.ips.items[sample]
                count = first + 1
            ends.append(count)
        for index in range(ends.count):
            batch.stack_starts.items[index] = ends.items[index]
        batch.stack_starts.count = ends.count
        batch.frames.count = batch.addresses.count = count
        return 0


def keep_samples(batch: SampleBatch, kept: IntList) -> I32:
    """Leaves only these samples, in all columns but those of their stacks."""
    if kept.count == batch.count:
        return 0
    batch.side_records.keep_samples(kept)
    values: IntList = IntList()
    branches: IntList = IntList()
    width: I64 = batch.values.count // batch.count
    index: I64
    entry: I64
    for index in range(kept.count):
        sample: I32 = kept.items[index]
        for entry in range(sample * width, (sample + 1) * width):
            values.append(entry)
        start: I64 = batch.branch_starts.items[sample]
        end: I64 = batch.branch_starts.items[sample + 1]
        batch.branch_starts.items[index] = branches.count
        for entry in range(start, end):
            branches.append(entry)
    batch.branch_starts.items[kept.count] = branches.count
    batch.branch_starts.count = kept.count + 1
    _keep((*batch.sample_columns, batch.data_frames, batch.data_spaces), kept)
    _keep((batch.values,), values)
    _keep((batch.branch_edges, batch.branch_flags), branches)
    _keep((batch.sources, batch.targets, batch.branch_counters), branches)
    batch.count = kept.count
    return 0


def _keep(columns: tuple[IntList | WordList, ...], kept: IntList) -> None:
    """A column that nobody asked for is empty."""
    for column in filter(len, columns):
        if isinstance(column, IntList):
            keep_ints(column, 0, kept)
        else:
            keep_words(column, kept)


def keep_ints(column: IntList, first: I64, kept: IntList) -> I32:
    """From `first` on, leaves the entries that have these rising indexes."""
    index: I64
    for index in range(kept.count):
        column.items[first + index] = column.items[kept.items[index]]
    column.count = first + kept.count
    return 0


def keep_words(column: WordList, kept: IntList) -> I32:
    index: I64
    for index in range(kept.count):
        column.items[index] = column.items[kept.items[index]]
    column.count = kept.count
    return 0
