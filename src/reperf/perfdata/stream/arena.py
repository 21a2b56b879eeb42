"""Holds records in memory from when they are read until they are taken in time order.

Input is read in chunks, each into a slot of one block of memory. A position is an offset in that
block. A place packs a chunk's number and an offset in its slot, and stays valid if the chunk is
dropped. That happens when the slots run out, as in a recording without rounds: the chunk's records
are then read again one by one. A chunk that did not come from a plain file is first saved in a
temporary one.
"""

from __future__ import annotations

import mmap
import os
from typing import IO

import cython

from reperf.base.pool import Pool
from reperf.errors import CorruptInput

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, U64

SLOT_BITS = 21
SLOT_SIZE = 1 << SLOT_BITS
SLOT_COUNT = 52
SCRATCH_START = SLOT_COUNT * SLOT_SIZE
# A slot starts with room for the unfinished record that ended the chunk before.
HEADROOM = 1 << 16
CHUNK_SIZE = SLOT_SIZE - HEADROOM
CHUNKS_IN_A_RUN = 8  # threads gain more from a few long runs than from many short ones


class Arena:
    def __init__(self, name: str, big_endian: bool, pool: Pool) -> None:
        self.block = mmap.mmap(-1, self.room_of(pool.threads), mmap.MAP_PRIVATE)
        self.memory = memoryview(self.block)
        self.data = Cursor(self.memory, name, big_endian)
        self.slots = IntList()  # by chunk: its slot, or -1 once it is dropped
        self.waiting = IntList()  # by chunk: how many of its records are still to be claimed
        self.free_slots = list(reversed(range(SLOT_COUNT)))
        self.filled: list[int] = []
        self.origins: dict[int, tuple[int, int]] = {}  # by chunk: a file descriptor and offset
        self.spill: IO[bytes] | None = None
        self.scratch_used = 0
        self.pool = pool
        # Workers may still be reading records that have been claimed. Then a slot waits in
        # `late_slots`, and is freed one `recycle` later.
        self.is_read_late = False
        self.late_slots: list[int] = []

    def __len__(self) -> int:
        """How many full chunks it holds."""
        return len(self.filled)

    def new_cursor(self) -> Cursor:
        """For a worker. The main thread keeps changing the reference count of `data`, and each
        change would take it out of the worker's cache.
        """
        return Cursor(self.memory, self.data.origin, self.data.big_endian)

    def has_room(self, chunks: int = 1) -> bool:
        """Whether that many calls of `new_chunk` would leave all positions valid."""
        return len(self.free_slots) >= chunks

    def new_chunk(self) -> int:
        if not self.free_slots:
            self.await_readers()
            self.recycle()
            self._free_late_slots()
        if not self.free_slots:
            self._drop(self.filled.pop())
        self.waiting.append(0)
        return self.slots.append(self.free_slots.pop())

    def give_back(self, chunk: I64) -> None:
        """For a new chunk that was not used."""
        self.free_slots.append(self.slots[chunk])

    def start_of(self, chunk: I64) -> I64:
        return self.slots.items[chunk] * SLOT_SIZE

    def room_of(self, thread: int) -> int:
        """Where that thread alone may put one record."""
        return SCRATCH_START + SLOT_SIZE + thread * HEADROOM

    def finish_chunk(self, chunk: I64, origin: tuple[int, int] | None) -> None:
        """Marks a chunk as scanned. `origin` is a file that holds it, and its slot's offset."""
        self.filled.append(chunk)
        if origin:
            self.origins[chunk] = origin

    def recycle(self) -> None:
        """Frees the memory of claimed records. This and `new_chunk` invalidate positions."""
        self.scratch_used = 0
        self._free_late_slots()
        for chunk in [chunk for chunk in self.filled if not self.waiting[chunk]]:
            self.filled.remove(chunk)
            self.origins.pop(chunk, None)
            self.late_slots.append(self.slots[chunk])
        if not self.is_read_late:
            self._free_late_slots()

    def await_readers(self) -> None:
        if self.is_read_late:
            self.pool.settle()

    def hold(self, chunk: I64, position: I64) -> U64:
        """Keeps a record until it is claimed, and returns the place to claim it from."""
        self.waiting.items[chunk] += 1
        return (chunk << SLOT_BITS) | (position & (SLOT_SIZE - 1))

    def position_of(self, place: U64) -> I64:
        """-1 if its chunk was dropped."""
        slot: I64 = self.slots.items[place >> SLOT_BITS]
        return slot * SLOT_SIZE + cython.cast(I64, place & (SLOT_SIZE - 1)) if slot >= 0 else -1

    def prefetch(self, place: U64) -> I32:
        """Loads into the CPU's cache a record that will soon be claimed."""
        return self.data.prefetch(self.position_of(place), 65)

    def claim(self, place: U64) -> I64:
        """Returns the record's position, reading it again if its chunk was dropped."""
        chunk: I64 = place >> SLOT_BITS
        self.waiting.items[chunk] -= 1
        position: I64 = self.position_of(place)
        if position >= 0:
            return position
        offset: I64 = place & (SLOT_SIZE - 1)
        descriptor, origin = self.origins[chunk]
        record = os.pread(descriptor, 512, origin + offset)
        size = int.from_bytes(record[6:8], "big" if self.data.big_endian else "little")
        if size > len(record):
            record = os.pread(descriptor, size, origin + offset)
        if not 8 <= size <= len(record):
            raise CorruptInput(f"{self.data.origin}: the file changed while it was being read")
        return self.copy_in(record[:size])

    def copy_in(self, record: bytes) -> I64:
        """Copies a record to the scratch slot, and returns its position."""
        if not self.scratch_used:
            self.await_readers()
        position: I64 = SCRATCH_START + self.scratch_used
        self.memory[position : position + len(record)] = record
        self.scratch_used += len(record)
        return position

    def scratch_is_low(self) -> bool:
        return self.scratch_used > SLOT_SIZE // 2

    def release(self) -> None:
        """Gives its memory back, once no record is needed any more."""
        self.block.madvise(mmap.MADV_DONTNEED)

    def close(self) -> None:
        if self.spill:
            self.spill.close()

    def _free_late_slots(self) -> None:
        self.free_slots += self.late_slots
        self.late_slots = []

    def _drop(self, chunk: I64) -> None:
        if chunk not in self.origins:
            import tempfile

            self.spill = self.spill or tempfile.TemporaryFile()  # noqa: SIM115
            self.origins[chunk] = self.spill.fileno(), self.spill.tell()
            self.spill.write(self.memory[self.start_of(chunk) : self.start_of(chunk) + SLOT_SIZE])
            self.spill.flush()
        self.free_slots.append(self.slots[chunk])
        self.slots[chunk] = -1
