"""Empties the sample rings on a thread that never takes the GIL, so nothing else can delay it.

The kernel reserves the whole size of a stack copy in the ring, so a ring lasts only milliseconds.
The buffers here last far longer, since they keep only the part of each copy that was filled.
"""

from __future__ import annotations

import mmap
import os
import select
import signal
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import cast

import cython

from reperf.base.cursor import Cursor
from reperf.kernel.syscall import BIG_ENDIAN
from reperf.perfdata.constants import RecordType
from reperf.perfdata.layouts import SampleLayouts
from reperf.record.ring import HEAD_OFFSET, LEAST_ROOM, TAIL_OFFSET, Ring

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, LOW_HALF, U64, U64s
    from reperf.perfdata.samples import SampleDecoder

SAMPLE = int(RecordType.SAMPLE)
HEAD_WORD = HEAD_OFFSET // 8
TAIL_WORD = TAIL_OFFSET // 8
SIZE_SHIFT = 0 if BIG_ENDIAN else 48  # of a record's size, in its first word

_BUFFER_SIZE_FOR_A_CPU = 16 << 20
_STEADY_RESERVE = 8 << 20
_BURST_RESERVE = 128 << 20
_LARGEST_BUFFER_SIZE = 320 << 20
_HIGHEST_PRIORITY = -20


class RecordBuffer:
    """Whole records, one after another. Only the part that is used takes up memory."""

    def __init__(self, size: int, reserve: int) -> None:
        """Past `size` bytes, the `reserve` takes samples without their stack copies."""
        self.memory = mmap.mmap(-1, size + reserve, mmap.MAP_PRIVATE)
        self.reserve_start = size // 8
        self.words: U64s = cast("U64s", memoryview(self.memory).cast("Q"))
        self.count = 0

    def add(self, source: RingReader, first: I64, count: I64) -> I32:
        """Appends words of a ring."""
        if cython.compiled:
            if count > 0:  # the two ends are checked, and so is all between them
                self.words[self.count + count - 1] = source.words[first + count - 1]
                target = cython.address(self.words[self.count])
                memcpy(target, cython.address(source.words[first]), 8 * count)  # noqa: F821
        else:
            self.words[self.count : self.count + count] = source.words[first : first + count]
        self.count += count
        return 0

    def is_worth_taking(self) -> cython.bint:
        return 8 * self.count > self.reserve_start

    def records(self) -> memoryview:
        return memoryview(self.memory)[: 8 * self.count]

    def clear(self) -> None:
        """Gives back the memory that only a backlog needed."""
        usual = 8 * self.reserve_start // 2
        if 8 * self.count > usual:
            self.memory.madvise(mmap.MADV_DONTNEED, usual)
        self.count = 0


class RingReader:
    """The readers form a linked list, since a Python list cannot be read without the GIL."""

    def __init__(
        self, ring: Ring, layouts: SampleLayouts, shrinks: IntList, following: RingReader | None
    ) -> None:
        self.ring = ring
        self.control: U64s = ring.control
        self.words: U64s = ring.words
        self.full_at: U64s = ring.full_at
        self.most_unread = ring.size - LEAST_ROOM
        self.sample = SampleDecoder(Cursor(ring.data, "a ring", BIG_ENDIAN), layouts)
        self.shrinks = shrinks
        self.following = following
        self.tail = self.unread = 0

    def fence(self) -> I32:
        if cython.compiled:
            memory_fence()  # noqa: F821
        else:
            self.ring.fence()
        return 0

    def note_heads(self) -> I32:
        """All at one moment, so that whatever stays in the rings is newer than what is moved."""
        self.unread = (self.control[HEAD_WORD] - self.tail) & LOW_HALF
        return self.following.note_heads() if self.following is not None else self.fence()

    def move_to(self, buffer: RecordBuffer) -> I32:
        """Moves all that `note_heads` saw, or as much as fits."""
        while self.unread:
            first: I64 = (self.tail >> 3) & (len(self.words) - 1)
            size: I64 = (self.words[first] >> SIZE_SHIFT) & 0xFFFF
            if size >> 3 > len(buffer.words) - buffer.count:
                break
            self.move_record(first, size >> 3, buffer)
            head: U64 = self.control[HEAD_WORD] & LOW_HALF
            if (head - self.tail) & LOW_HALF > self.most_unread:
                self.full_at[0] = head
            self.unread -= size
            self.tail += size
            self.fence()
            self.control[TAIL_WORD] = self.tail
        return self.following.move_to(buffer) if self.following is not None else 0

    def move_record(self, first: I64, count: I64, buffer: RecordBuffer) -> I32:
        before_end: I64 = len(self.words) - first
        if count > before_end:  # it wraps, which is too rare to be worth shrinking
            buffer.add(self, first, before_end)
            return buffer.add(self, 0, count - before_end)
        if self.sample.data.u32_at(8 * first) == SAMPLE:
            event: I32 = self.sample.read_head(8 * first)
            if event >= 0 and self.shrinks.items[event]:
                return self.move_sample(first, count, buffer)
        return buffer.add(self, first, count)

    def move_sample(self, first: I64, count: I64, buffer: RecordBuffer) -> I32:
        """A stack copy is its size; then, unless that is 0, the bytes and how many are filled."""
        self.sample.read_rest()
        stack: I64 = self.sample.stack_at >> 3
        reserved: I64 = self.words[stack - 1] >> 3
        if not reserved:
            return buffer.add(self, first, count)
        # A spare word shows that the copy ended early, and was not too small.
        kept: I64 = min((self.sample.stack_size >> 3) + 1, reserved)
        rest: I64 = stack + reserved
        # The kernel's chain of frame pointers is still better than a lost sample.
        if buffer.count > buffer.reserve_start:
            kept = 0
            rest += 1
        start: I64 = buffer.count
        buffer.add(self, first, stack - first + kept)
        buffer.add(self, rest, first + count - rest)
        buffer.words[start + stack - first - 1] = 8 * kept
        buffer.words[start] -= cython.cast(U64, 8 * (count - (buffer.count - start))) << SIZE_SHIFT
        return 0


class Drainer:
    """It fills one buffer while the caller works on the other.

    They share no lock, which the caller might hold while it waits for a CPU.
    """

    def __init__(
        self, rings: Sequence[Ring], layouts: SampleLayouts, shrinks: Iterable[bool], bursts: bool
    ) -> None:
        """`shrinks` says, for each event, whether its stack copies may be cut down."""
        chosen = IntList(shrinks)
        self.poller = select.epoll()
        self.poller_descriptor = self.poller.fileno()
        self.request, self.reply = os.eventfd(0), os.eventfd(0)
        # Readable while a buffer is worth taking. Each read takes back one write.
        self.alarm = os.eventfd(0, os.EFD_SEMAPHORE)
        self.poller.register(self.request, select.EPOLLIN | select.EPOLLET)
        readers = None
        for ring in rings:
            self.poller.register(ring.descriptor, select.EPOLLIN)
            readers = RingReader(ring, layouts, chosen, readers)
        assert readers is not None
        self.readers = readers
        size = min(max(len(rings), 2) * _BUFFER_SIZE_FOR_A_CPU, _LARGEST_BUFFER_SIZE)
        reserve = _BURST_RESERVE if bursts else _STEADY_RESERVE
        self.first, self.second = RecordBuffer(size, reserve), RecordBuffer(size, reserve)
        self.fills_second = self.is_asked = self.is_closing = False
        self.failure: BaseException | None = None
        self.thread = threading.Thread(target=self.run, name="drainer", daemon=True)
        self.thread.start()

    def take(self) -> memoryview:
        """All the records up to this moment. They are good until the next call."""
        filled: RecordBuffer = self.second if self.fills_second else self.first
        (self.first if self.fills_second else self.second).clear()
        self.is_asked = True
        os.eventfd_write(self.request, 1)
        os.read(self.reply, 8)  # unlike eventfd_read, it goes on after a signal
        if self.failure:
            raise self.failure
        if filled.is_worth_taking():
            os.eventfd_read(self.alarm)
        return filled.records()

    def close(self) -> None:
        self.is_closing = True
        os.eventfd_write(self.request, 1)
        self.thread.join()
        self.poller.close()
        for descriptor in self.request, self.reply, self.alarm:
            os.close(descriptor)

    def run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with suppress(PermissionError):  # on Linux, this is for the calling thread alone
            os.setpriority(os.PRIO_PROCESS, 0, _HIGHEST_PRIORITY)
        try:
            with cython.nogil:
                while self.wait():
                    self.drain()
        except Exception as error:  # the caller must not wait for ever
            self.failure = error
            os.eventfd_write(self.reply, 1)

    def wait(self) -> I32:
        """Until a ring reaches its watermark, or the caller asks. False if it is time to end."""
        if cython.compiled:
            epoll_wait(self.poller_descriptor, cython.address(self.event), 1, -1)  # noqa: F821
        else:
            self.poller.poll()
        return not self.is_closing

    def drain(self) -> I32:
        hands_over: cython.bint = self.is_asked
        self.readers.fence()
        self.readers.note_heads()
        if self.fills_second:
            self.fill(self.second)
        else:
            self.fill(self.first)
        if hands_over:
            self.is_asked = False
            self.fills_second = not self.fills_second
            _notify(self.reply)
        return 0

    def fill(self, buffer: RecordBuffer) -> I32:
        has_alarmed: cython.bint = buffer.is_worth_taking()
        self.readers.move_to(buffer)
        if buffer.is_worth_taking() and not has_alarmed:
            _notify(self.alarm)
        return 0


def _notify(descriptor: I32) -> I32:
    if cython.compiled:
        eventfd_write(descriptor, 1)  # noqa: F821
    else:
        os.eventfd_write(descriptor, 1)
    return 0
