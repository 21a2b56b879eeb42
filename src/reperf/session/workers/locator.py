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
    from reperf.unwind.base import NO_ENTRY, Unwinder

FLAG_BITS = len(FrameFlag)
KERNEL = int(FrameFlag.KERNEL)
# In place of flags, for an address that may be the kernel's or not, such as an end of a branch.
EITHER_SIDE = int(FrameFlag.RETURN | FrameFlag.IN_CALL)
CACHE_BITS = 14
BIAS = 1 << 31  # lets an unsigned word hold a local id
NO_FRAME = -BIAS


class FrameLocator:
    def __init__(self, spaces: AddressSpaces, frames: FrameTable) -> None:
        self.spaces = spaces
        self.frames = frames
        # Pairs of words: an address; then its space and flags above its frame.
        self.cache = WordList()
        self.cache.resize(2 << CACHE_BITS, ALL_BITS)
        self.local_id_slots = IntList()
        self.entry_frames = IntList()  # by the unwinder's entry
        self.local_id_entries = IntList()
        self.kernel_space = 0

    def begin(self) -> I32:
        """Starts on another batch, in which the local ids of the last mean nothing."""
        index: I64
        for index in range(self.local_id_slots.count):
            self.cache.items[self.local_id_slots.items[index] + 1] = ALL_BITS
        for index in range(self.local_id_entries.count):
            self.entry_frames.items[self.local_id_entries.items[index]] = NO_FRAME
        self.local_id_slots.count = self.local_id_entries.count = 0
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

    def add_frames(self, batch: SampleBatch, space: I32, unwinder: Unwinder) -> I32:
        """Appends the unwinder's to the batch's stacks. Returns the flags that any of them has."""
        first: I64 = batch.frames.count
        end: I64 = first + unwinder.addresses.count
        if end > len(batch.frames.items) or end > len(batch.addresses.items):
            batch.frames.reserve(end)
            batch.addresses.reserve(end)
        all_flags: I32 = 0
        index: I64
        for index in range(end - first):
            address: U64 = unwinder.addresses.items[index]
            flags: I32 = unwinder.flags.items[index]
            has_entry: cython.bint = index < unwinder.entries.count
            entry: I32 = unwinder.entries.items[index] if has_entry else NO_ENTRY
            frame: I32 = NO_FRAME
            if entry < self.entry_frames.count:
                frame = self.entry_frames.items[entry]
            if entry == NO_ENTRY:
                frame = self.locate(batch, space, address, flags)
            elif frame == NO_FRAME:
                frame = self.look_up(batch, space, address, flags)
                self.remember(entry, frame)
            all_flags |= flags
            batch.addresses.items[first + index] = address
            batch.frames.items[first + index] = frame
        batch.addresses.count = batch.frames.count = end
        return all_flags

    def remember(self, entry: I32, frame: I32) -> I32:
        if entry >= self.entry_frames.count:
            self.entry_frames.resize(entry + 1, NO_FRAME)
        self.entry_frames.items[entry] = frame
        if frame < 0:
            self.local_id_entries.append(entry)
        return 0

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
