"""The sink that every session has: it counts cut stacks, guesses and nameless samples."""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.objects.code import CodeObject
from reperf.profile.model import Profile
from reperf.profile.names import FrameNames
from reperf.profile.quality.summary import Interpreter, MissingNames, tallied_stops
from reperf.profile.sinks.needs import Needs
from reperf.unwind.languages import Language, language_of
from reperf.unwind.outcome import FrameFlag, StopReason

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.prefetch import prefetch_int, prefetch_word
    from reperf.base.tally import Tally
    from reperf.base.types import I32, I64
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.sink import Sink
    from reperf.unwind.base import cause_of_guess

GUESSED = int(FrameFlag.GUESSED)
KERNEL = int(FrameFlag.KERNEL)
SEARCHED = int(FrameFlag.SEARCHED)
ASLEEP = int(StopReason.ASLEEP)
_FILLING_SHARE = 0.25  # of the samples, in an interpreter that fills a profile


class QualityCounts(Sink):
    def __init__(
        self, needs: Needs, frames: FrameTable, open_object: Callable[[int], CodeObject]
    ) -> None:
        """`needs` are those of the other sinks: names that none shows are not missed."""
        Sink.__init__(self, needs)
        self.needs_gil = False
        self.frames = frames
        self.open_object = open_object
        self.leaf_samples = WordList()  # by frame
        self.stops = Tally()  # by reason and object
        self.guesses = Tally()
        self.samples = 0
        # By frame: its flags, and the pair of `stops` that the last stack to end there went to.
        self.flags = IntList()
        self.stop_pairs = IntList()

    def add_without_gil(self, batch: SampleBatch) -> I32:
        sample: I64
        self.samples += batch.count
        frame_count: I32 = self.frames.numbers.keys.count
        self.leaf_samples.resize(frame_count, 0)
        self.stop_pairs.resize(frame_count, -1)
        frame: I32
        for frame in range(self.flags.count, frame_count):
            self.flags.append(self.frames.flags_of(frame))
        for sample in range(batch.count):
            prefetch_int(batch.frames, batch.stack_starts.items[sample + 1] - 1)
            prefetch_word(self.leaf_samples, batch.leaves.items[sample])
        for sample in range(batch.count):
            self.leaf_samples.items[batch.leaves.items[sample]] += 1
            end: I64 = batch.stack_starts.items[sample + 1]
            if batch.stops.items[sample] or end - batch.stack_starts.items[sample] > 1:
                last: I64 = end - 1 - batch.junk_counts.items[sample]
                self.add_stop(batch, sample, batch.frames.items[last])
            if batch.stack_flags.items[sample] & GUESSED:
                self.add_guess(batch, sample)
        return 0

    def add_stop(self, batch: SampleBatch, sample: I64, last: I32) -> I32:
        stop: I32 = batch.stops.items[sample]
        pair: I32 = self.stop_pairs.items[last]
        if pair >= 0 and self.stops.pairs.owners.items[pair] == stop:
            self.stops.counts.items[pair] += 1
            return 0
        owner: I32 = self.frames.object_of(last)
        if owner:
            self.stop_pairs.items[last] = self.stops.add(stop, owner)
            return 0
        # Inside execve, the user registers still point into a program that is gone.
        leaf: I32 = batch.leaves.items[sample]
        in_kernel: cython.bint = self.flags.items[leaf] & KERNEL != 0
        return self.stops.add(stop, self.frames.object_of(leaf) if in_kernel else 0)

    def add_guess(self, batch: SampleBatch, sample: I64) -> I32:
        """It counts under the frame whose caller was guessed."""
        start: I64 = batch.stack_starts.items[sample]
        user_frames: I64 = 0  # before `entry`
        entry: I64
        for entry in range(start + 1, batch.stack_starts.items[sample + 1]):
            callee: I32 = batch.frames.items[entry - 1]
            if not self.flags.items[callee] & KERNEL:
                user_frames += 1
            flags: I32 = self.flags.items[batch.frames.items[entry]]
            if flags & GUESSED:
                reason: I32 = cause_of_guess(flags, self.flags.items[callee], user_frames <= 1)
                if batch.stack_flags.items[sample] & SEARCHED:
                    reason = ASLEEP
                return self.guesses.add(reason, self.frames.object_of(callee))
        return 0

    def finish(self, profile: Profile) -> Profile:
        missing = []
        for owner, samples in self._nameless(profile.names).items() if self.needs.symbols else ():
            code = self.open_object(owner)
            # A file that is mapped only as data, such as a database's, has no names to miss.
            is_data = self.needs.data_frames and not (samples or code.ref.build_id)
            if (cause := code.why_nameless) and not is_data:
                missing.append(MissingNames(owner, cause, code.is_missing, samples))
        quality = profile.quality._replace(
            samples=self.samples,
            stops=tallied_stops(self.stops, self.open_object, profile.threads),
            guesses=tallied_stops(self.guesses, self.open_object, profile.threads),
            missing_names=missing,
        )
        if self.needs.symbols and quality.stops:  # an interpreted function is never the leaf
            quality = quality._replace(interpreters=self._interpreters(profile))
        return profile._replace(quality=quality)

    def _interpreters(self, profile: Profile) -> list[Interpreter]:
        """node and the JVM generate code in any case, so their names are missed as the JIT's."""
        samples: WordList = WordList([0] * len(profile.objects))
        frame: I32
        for frame in range(self.leaf_samples.count):
            samples.items[self.frames.object_of(frame)] += self.leaf_samples.items[frame]
        found = []
        for owner, count in enumerate(samples):
            if count > _FILLING_SHARE * self.samples and not profile.objects[owner].in_kernel:
                language = language_of(self.open_object(owner), ())
                if language in (Language.PYTHON, Language.OLD_PYTHON):
                    found.append(Interpreter(owner, count, language))
        if found and any([each.name.startswith("py::") for each in profile.names.functions]):  # noqa: C419
            return []
        return found

    def _nameless(self, names: FrameNames) -> dict[int, int]:
        """For each object that has nameless frames, the samples that fell in those."""
        symbols: IntList = names.symbols()
        named: IntList = IntList([bool(function.name) for function in names.functions])
        found: dict[int, int] = {}
        frame: I32
        for frame in range(min(symbols.count, self.leaf_samples.count)):
            owner: I32 = self.frames.object_of(frame)
            if owner and not named.items[symbols.items[frame]]:
                found[owner] = found.get(owner, 0) + self.leaf_samples.items[frame]
        return found
