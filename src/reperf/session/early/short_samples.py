"""A short sample has its frames in place of its stack copy. It exists only in the arena.

Its stack field is empty. After its last field come the words below, and then the unwinder's
addresses, flags and entries.
"""

from __future__ import annotations

from time import perf_counter_ns

import cython

from reperf.errors import CorruptInput
from reperf.perfdata.reader import Recording

if not cython.compiled:
    from reperf.base.cursor import Cursor, u64_at
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import filled_words
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.base.writer import Writer
    from reperf.perfdata.samples import SampleDecoder
    from reperf.perfdata.stream.chunk_read import ArenaFile
    from reperf.unwind.base import NO_ENTRY, Unwinder, UserState

# The offset and size are those of the whole record in the file.
MARK, OFFSET, SIZE, SPACE, THREAD, STOP, FRAMES, WORDS = range(8)
FRAME_SIZE = 16
RECORD_SIZE_AT = 6
# No record of a file has this after its fields. `os.urandom` could block on a board that has just
# booted.
OUR_MARK = (perf_counter_ns() * GOLDEN_RATIO) & ALL_BITS


class ShortSamples:
    """Makes and reads them, for one thread."""

    def __init__(
        self, recording: Recording, data: Cursor, unwinder: Unwinder, max_stack: I32, thread: I32
    ) -> None:
        source, arena = recording.plain_file, recording.arena
        if source:  # else there are none
            self.file: ArenaFile = source.file
        self.data = data
        self.writer = Writer(arena.memory)
        self.room = arena.room_of(thread)
        self.sample = SampleDecoder(self.data, recording.layouts)
        self.state = UserState(self.data)
        self.unwinder = unwinder
        self.max_stack = max_stack
        self.thread = thread
        self.words = filled_words(WORDS, 0)
        self.words[MARK], self.words[THREAD] = OUR_MARK, thread
        self.entries_thread = thread  # whose unwinder numbered the entries that `unwind` left

    def shorten(self, space: I32, offset: I64) -> cython.bint:
        """Gives `writer`, which is no further on, the short form of `sample`, if it has one.

        The sample's head has been read. `offset` is where the file has it.
        """
        self.sample.read_rest()
        if not self.sample.stack_size or not self.sample.registers_at:
            return False
        self.prefetch_next(space)
        self.state.take(self.sample, space)
        self.unwinder.clear()
        stop: I32 = self.unwinder.unwind(self.state, self.max_stack)
        count: I64 = self.unwinder.addresses.count
        head_size: I64 = self.sample.stack_at - 8 - self.sample.start
        copy_size: I64 = u64_at(self.data, self.sample.stack_at - 8)
        tail: I64 = self.sample.stack_at + copy_size + 8
        if 8 * WORDS + FRAME_SIZE * count > copy_size:
            return False
        target: I64 = self.writer.position
        self.writer.move(self.sample.start, head_size)
        self.writer.add_word(0)
        self.writer.move(tail, self.sample.position - tail)
        self.words.items[OFFSET] = offset
        self.words.items[SIZE] = self.sample.end - self.sample.start
        self.words.items[SPACE] = space
        self.words.items[STOP] = stop
        self.words.items[FRAMES] = count
        self.writer.add_words(self.words)
        self.unwinder.entries.resize(count, NO_ENTRY)
        self.writer.add_words(self.unwinder.addresses)
        self.writer.add_ints(self.unwinder.flags)
        self.writer.add_ints(self.unwinder.entries)
        self.writer.set_u16(target + RECORD_SIZE_AT, self.writer.position - target)
        return True

    def prefetch_next(self, space: I32) -> I32:
        """The next record is mostly a sample of the same shape. If not, no harm is done."""
        self.state.take(self.sample, space)
        self.state.registers_at += self.sample.end - self.sample.start
        self.state.stack_size = 0
        return self.unwinder.prefetch(self.state)

    def is_short(self, sample: SampleDecoder) -> cython.bint:
        """For a sample that has been read to its end."""
        return sample.position + 8 * WORDS <= sample.end and self.word(sample, MARK) == OUR_MARK

    def word(self, sample: SampleDecoder, index: I64) -> U64:
        return u64_at(self.data, sample.position + 8 * index)

    def unwind(self, sample: SampleDecoder, space: I32) -> I32:
        """Does as `Unwinder.unwind`, for a short sample and an unwinder that holds no frames."""
        if self.word(sample, SPACE) != cython.cast(U64, space):
            return self.unwind_again(sample, space)
        count: I64 = self.word(sample, FRAMES)
        addresses: I64 = sample.position + 8 * WORDS
        self.data.copy_words(addresses, count, self.unwinder.addresses)
        self.data.copy_ints(addresses + 8 * count, count, self.unwinder.flags)
        self.data.copy_ints(addresses + 12 * count, count, self.unwinder.entries)
        self.entries_thread = self.word(sample, THREAD)
        return self.word(sample, STOP)

    def unwind_again(self, sample: SampleDecoder, space: I32) -> I32:
        self.file.read(self.word(sample, OFFSET), self.word(sample, SIZE), self.room)
        if self.sample.read_head(self.room) != sample.event:
            with cython.gil:
                raise CorruptInput(f"{self.data.origin}: the file changed while it was being read")
        self.sample.read_rest()
        self.state.take(self.sample, space)
        self.entries_thread = self.thread
        return self.unwinder.unwind(self.state, self.max_stack)
