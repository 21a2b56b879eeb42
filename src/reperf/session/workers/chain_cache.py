"""What one worker made of the callchains that it has met before.

A busy program repeats a few thousand chains, and comparing one costs far less than judging,
locating and numbering it. Only an equal chain in the same address spaces is taken for the same.
A sample goes through `hash_of`, `candidate` and `fill`, each of which prefetches for the next.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.cursor import u16_at
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import IntList, WordList, filled_words
    from reperf.base.prefetch import prefetch_word
    from reperf.base.types import ALL_BITS, I32, I64, LOW_HALF, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.unwind.base import GUESSED

# An entry starts with these words. Its key follows, and then each frame after its address.
KEY_SIZE, DEPTH, LEAF, STOP, FLAGS, JUNK, STACK, HEAD = range(8)
KEY_TAIL = 3  # after the chain: the spaces, the sampled address, and the header's `misc`
SLOTS = 1 << 16
MOST_WORDS = 1 << 20
NO_HASH = 0
WORDS_IN_A_LINE = 8


@cython.boundscheck(False)  # a list has room for its count
def mixed(key: WordList) -> U64:
    result: U64 = 0
    word: I64
    for word in range(key.count):
        result = (result * 33 + key.items[word]) & ALL_BITS
    return result


class ChainCache:
    def __init__(self) -> None:
        # A slot has a chain's hash above where its entry starts in `words`. An empty one is 0.
        self.slots = filled_words(SLOTS, 0)
        self.count = 0
        self.words = WordList([0])
        self.keeps_only_ends = False  # of a stack with no guess: its number says the rest
        # The samples of the batch in hand that were not found, and the spaces that they were in.
        self.missed = IntList()
        self.missed_spaces = WordList()
        self.key = WordList()

    def clear(self) -> I32:
        self.slots.count = self.count = 0
        self.slots.resize(SLOTS, 0)
        self.words.count = 1
        return 0

    def hash_of(self, sample: SampleDecoder, spaces: U64, key: WordList) -> U64:
        """Fills `key` with all that the stack follows from. The hash is 32 bits, never NO_HASH."""
        size: I64 = sample.chain_size
        if size + KEY_TAIL > len(key.items):
            key.reserve(size + KEY_TAIL)
        sample.data.copy_words(sample.chain_at, size, key)
        key.items[size] = spaces
        key.items[size + 1] = sample.ip
        key.items[size + 2] = u16_at(sample.data, sample.start + 4)
        key.count = size + KEY_TAIL
        hashed: U64 = (((mixed(key) * GOLDEN_RATIO) & ALL_BITS) >> 32) or 1
        prefetch_word(self.slots, hashed & (SLOTS - 1))
        return hashed

    def slot_of(self, hashed: U64) -> I64:
        slot: I64 = hashed & (SLOTS - 1)
        while self.slots.items[slot] and self.slots.items[slot] >> 32 != hashed:
            slot = (slot + 1) & (SLOTS - 1)
        return slot

    def candidate(self, key: WordList, hashed: U64) -> I64:
        """The entry that may have this key, or 0."""
        entry: I64 = self.slots.items[self.slot_of(hashed)] & LOW_HALF
        word: I64 = entry
        while word < entry + HEAD + key.count + WORDS_IN_A_LINE:
            prefetch_word(self.words, word)
            word += WORDS_IN_A_LINE
        return entry

    def fill(
        self, batch: SampleBatch, index: I64, key: WordList, spaces: U64, entry: I64
    ) -> cython.bint:
        """Gives sample `index` of the batch its leaf and its stack, if the entry has its key."""
        if entry and self.has_key(entry, key):
            self.copy_out(entry, entry + HEAD + key.count, batch, index)
            return True
        self.missed.append(index)
        self.missed_spaces.append(spaces)
        return False

    @cython.boundscheck(False)  # the first lines cover the entry
    def has_key(self, entry: I64, key: WordList) -> cython.bint:
        if not 0 <= entry <= self.words.count - HEAD - key.count:
            return False
        difference: U64 = self.words.items[entry + KEY_SIZE] ^ key.count
        first: I64 = entry + HEAD
        word: I64
        for word in range(key.count):
            difference |= self.words.items[first + word] ^ key.items[word]
        return not difference

    def copy_out(self, entry: I64, frames_at: I64, batch: SampleBatch, index: I64) -> I32:
        start: I64 = batch.frames.count
        end: I64 = start + self.words.items[entry + DEPTH]
        if end > len(batch.frames.items) or end > len(batch.addresses.items):
            batch.frames.reserve(end)
            batch.addresses.reserve(end)
        level: I64
        for level in range(end - start):
            batch.addresses.items[start + level] = self.words.items[frames_at + 2 * level]
            batch.frames.items[start + level] = self.words.items[frames_at + 2 * level + 1]
        batch.frames.count = batch.addresses.count = end
        batch.leaves.items[index] = self.words.items[entry + LEAF]
        batch.stops.items[index] = self.words.items[entry + STOP]
        batch.stack_flags.items[index] = self.words.items[entry + FLAGS]
        batch.junk_counts.items[index] = self.words.items[entry + JUNK]
        batch.stacks.items[index] = self.words.items[entry + STACK]
        return 0

    def learn(self, sample: SampleDecoder, batch: SampleBatch) -> I32:
        """Ends a batch. A chain is kept once its frames and its stack have their last numbers."""
        miss: I64
        for miss in range(self.missed.count):
            index: I32 = self.missed.items[miss]
            if not _is_settled(batch, index):
                continue
            if self.words.count > MOST_WORDS or 4 * self.count > 3 * SLOTS:
                self.clear()
            sample.read_head(batch.positions.items[index])
            sample.read_rest()
            hashed: U64 = self.hash_of(sample, self.missed_spaces.items[miss], self.key)
            slot: I64 = self.slot_of(hashed)
            if not self.slots.items[slot]:
                self.slots.items[slot] = (hashed << 32) | self.words.count
                self.count += 1
                self.add(self.key, batch, index)
        self.missed.count = self.missed_spaces.count = 0
        return 0

    def add(self, key: WordList, batch: SampleBatch, index: I64) -> I32:
        start: I64 = batch.stack_starts.items[index]
        end: I64 = batch.stack_starts.items[index + 1]
        entry: I64 = self.words.count
        self.words.resize(entry + HEAD, 0)
        self.words.items[entry + KEY_SIZE] = key.count
        self.words.items[entry + LEAF] = batch.leaves.items[index]
        self.words.items[entry + STOP] = batch.stops.items[index]
        self.words.items[entry + FLAGS] = batch.stack_flags.items[index]
        self.words.items[entry + JUNK] = batch.junk_counts.items[index]
        self.words.items[entry + STACK] = batch.stacks.items[index]
        word: I64
        for word in range(key.count):
            self.words.append(key.items[word])
        is_brief: cython.bint = self.keeps_only_ends and not (
            batch.stack_flags.items[index] & GUESSED or batch.junk_counts.items[index]
        )
        for word in range(start, end):
            if not is_brief or word in (start, end - 1):
                self.words.append(batch.addresses.items[word])
                self.words.append(batch.frames.items[word])
                self.words.items[entry + DEPTH] += 1
        return 0


def _is_settled(batch: SampleBatch, index: I64) -> cython.bint:
    if batch.stack_table is not None and batch.unnumbered.items[index]:
        return False
    entry: I64
    for entry in range(batch.stack_starts.items[index], batch.stack_starts.items[index + 1]):
        if batch.frames.items[entry] < 0:
            return False
    return batch.leaves.items[index] >= 0
