"""Turns addresses into frames for one worker, without changing the table that all of them read."""

from __future__ import annotations

import cython

from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.machine.spaces import AddressSpaces
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.session.workers.entry_frames import UNKNOWN, EntryFrames
    from reperf.unwind.base import NO_ENTRY, Unwinder

FLAG_BITS = len(FrameFlag)
KERNEL = int(FrameFlag.KERNEL)
# In place of flags, for an address that may be the kernel's or not, such as an end of a branch.
EITHER_SIDE = int(FrameFlag.RETURN | FrameFlag.IN_CALL)
CACHE_BITS = 14
BIAS = 1 << 31  # lets an unsigned word hold a local id


class FrameLocator:
    def __init__(self, spaces: AddressSpaces, frames: FrameTable, known: EntryFrames) -> None:
        self.spaces = spaces
        self.frames = frames
        # Pairs of words: an address; then its space and flags above its frame.
        self.cache = WordList()
        self.cache.resize(2 << CACHE_BITS, ALL_BITS)
        self.local_id_slots = IntList()
        self.known = known
        self.kernel_space = 0

    def begin(self) -> I32:
        """Starts on another batch, in which the local ids of the last mean nothing."""
        index: I64
        for index in range(self.local_id_slots.count):
            self.cache.items[self.local_id_slots.items[index] + 1] = ALL_BITS
        self.local_id_slots.count = 0
        return 0

    def use_kernel(self, space: I32) -> I32:
        self.kernel_space = space
        self.cache.count = 0
        self.cache.resize(2 << CACHE_BITS, ALL_BITS)
        return 0

    def locate(self, batch: SampleBatch, space: I32, address: U64, flags: I32) -> I32:
        """The frame; or, for one that is new, a negative local id that `renumber` replaces."""
        tag: U64 = cython.cast(U64, space) << FLAG_BITS | flags
        slot: I64 = 2 * (((address + tag) * GOLDEN_RATIO & ALL_BITS) >> (64 - CACHE_BITS))
        entry: U64 = self.cache.items[slot + 1]
        if self.cache.items[slot] == address and entry >> 32 == tag:
            return cython.cast(I64, entry & LOW_HALF) - BIAS
        frame: I32 = self.look_up(batch, space, address, flags)
        self.cache.items[slot] = address
        self.cache.items[slot + 1] = (tag << 32 | (frame + BIAS)) & ALL_BITS
        if frame < 0:
            self.local_id_slots.append(slot)
        return frame

    def add_frames(self, batch: SampleBatch, space: I32, unwinder: Unwinder, thread: I32) -> I32:
        """Appends the unwinder's to the batch's stacks. Returns the flags that any of them has.

        Its entries are those of that thread.
        """
        first: I64 = batch.frames.count
        count: I64 = unwinder.addresses.count
        if unwinder.entries.count < count:
            unwinder.entries.resize(count, NO_ENTRY)
        if first + count > len(batch.frames.items):
            batch.frames.reserve(first + count)
        batch.frames.count = first + count
        batch.addresses.extend(unwinder.addresses)
        all_flags: I32 = 0
        any_frame: I32 = 0  # negative if one of them is
        index: I64
        for index in range(count):
            place: I64 = self.place_of(unwinder.entries.items[index], thread)
            frame: I32 = (
                self.known.frames.items[place] if place < self.known.frames.count else UNKNOWN
            )
            batch.frames.items[first + index] = frame
            any_frame |= frame
            all_flags |= unwinder.flags.items[index]
        if any_frame < 0:
            self.locate_unknown(batch, space, unwinder, thread)
        return all_flags

    def locate_unknown(
        self, batch: SampleBatch, space: I32, unwinder: Unwinder, thread: I32
    ) -> I32:
        """Among the frames that `add_frames` has just appended."""
        first: I64 = batch.frames.count - unwinder.addresses.count
        index: I64
        for index in range(unwinder.addresses.count):
            if batch.frames.items[first + index] == UNKNOWN:
                address: U64 = unwinder.addresses.items[index]
                frame: I32 = self.locate(batch, space, address, unwinder.flags.items[index])
                batch.frames.items[first + index] = frame
                entry: I32 = unwinder.entries.items[index]
                if entry != NO_ENTRY:
                    self.known.remember(self.place_of(entry, thread), frame)
        return 0

    def place_of(self, entry: I32, thread: I32) -> I64:
        """In `known`."""
        return entry * self.known.threads + thread

    def object_at(self, space: I32, address: U64) -> I32:
        """For an address that may lie on either side."""
        mapping: I32 = self.spaces.find(space, address)
        return self.spaces.objects.items[mapping or self.spaces.find(self.kernel_space, address)]

    def look_up(self, batch: SampleBatch, space: I32, address: U64, flags: I32) -> I32:
        mapping: I32 = self.spaces.find(space, address)
        if flags == EITHER_SIDE:
            flags = 0
            if not mapping:
                mapping = self.spaces.find(self.kernel_space, address)
                flags = KERNEL if mapping else 0
        owner: I32 = self.spaces.objects.items[mapping]
        offset: U64 = self.spaces.offset_of(mapping, address)
        frame: I32 = self.frames.find(owner, offset, flags)
        return frame if frame >= 0 else -1 - batch.new_frames.intern(owner, offset, flags)
