"""Judges the chain of return addresses that the kernel found by following frame pointers.

The kernel trusts every function to keep a frame pointer. The unwind rules say which ones do. Past
one that does not, the chain has skipped a caller or has run into junk.
"""

from __future__ import annotations

import cython

from reperf.unwind.arch import Architecture

if not cython.compiled:
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.cfi.expression import DONE, FrameState
    from reperf.dwarf.cfi.rules import RuleSet
    from reperf.unwind.base import (
        DEPTH_LIMIT,
        GUESSED,
        KERNEL_DEPTH_LIMIT,
        LOWEST_MARKER,
        NO_FRAME_POINTER,
        RECORDED,
        RETURN,
        ROOT,
        USER_MARKER,
        UserState,
    )
    from reperf.unwind.fast_path import FastPath, Frame
    from reperf.unwind.object_rules import ObjectRules
    from reperf.unwind.pointer_use import (
        INTERRUPTS,
        IS_OUTERMOST,
        JUMPS,
        KEEPS,
        LEAVES,
        MAY_KEEP,
        NO_BINARY,
        NO_FRAME,
        NON_LOCAL_JUMP,
        NOT_YET_KNOWN,
        REUSES,
        PointerUse,
    )
    from reperf.unwind.return_addresses import ReturnAddresses
    from reperf.unwind.rule_cache import (
        ANONYMOUS,
        STARTS_FUNCTION,
        STARTS_THREAD,
        UNMAPPED,
        RuleCache,
    )

KERNEL_DEPTH = 127  # the default of kernel.perf_event_max_stack
NOT_A_RAW_CHAIN = -2
TOO_SHORT = -2
SLOT_BITS = 12


def slot_of(address: U64) -> I64:
    return 2 * (((address * GOLDEN_RATIO) & ALL_BITS) >> (64 - SLOT_BITS))


class ChainJudge:
    def __init__(self, arch: Architecture, fast_path: FastPath, returns: ReturnAddresses) -> None:
        self.fast_path = fast_path
        self.cache: RuleCache = fast_path.cache
        self.rule_set: RuleSet = self.cache.rule_set
        self.returns = returns
        self.addresses: WordList = fast_path.addresses
        self.flags: IntList = fast_path.flags
        self.uses = IntList()  # of the frame pointer, for each entry of the RuleCache
        self.chain = WordList()  # the return addresses that are being judged
        # Return addresses whose function KEEPS, by run-time address; each is followed by its space.
        self.slots = WordList()
        self.slots.resize(2 << SLOT_BITS, ALL_BITS)
        self.word_size = arch.word_size
        self.pointer_use = PointerUse(arch, self.cache)
        shape = arch.frame_pointer_shape
        self.has_frame_pointers = shape is not None
        if shape is not None:  # where a frame record's two words lie, from the frame pointer
            self.cfa_offset = shape.cfa_offset
            self.saved_offset = shape.cfa_offset + shape.saved[arch.frame_pointer]
            self.return_offset = shape.cfa_offset + shape.saved[shape.return_column]

    def follow(self, sample: UserState, count: I64, leaf_caller: U64, max_frames: I32) -> I32:
        """Appends what is sound of the `count` user addresses. Returns a StopReason."""
        first: I64 = self.addresses.count
        position: I64 = sample.user_chain_at
        end: I64 = position + 8 * count
        leaf: U64 = sample.data.u64_at(position)
        entry: I32 = self.fast_path.entry_at(leaf, True)
        self.append(leaf, 0)
        position += 8
        if leaf_caller and (position == end or sample.data.u64_at(position) != leaf_caller):
            self.append(leaf_caller, RETURN)
            entry = self.fast_path.entry_at(leaf_caller - 1, False)
        stop: I32 = self.follow_from(sample, entry, position, end, first + max_frames)
        if stop == NOT_A_RAW_CHAIN:
            self.addresses.count = self.flags.count = first
            return RECORDED
        if stop == RECORDED and not leaf_caller and self.ends_at_an_object(first):
            self.addresses.count -= 1
            self.flags.count -= 1
            return NO_FRAME_POINTER
        return stop

    def ends_at_an_object(self, first: I64) -> cython.bint:
        """Whether the last address is in a JIT's memory, and from the only record in doubt.

        PyPy keeps an object in the frame pointer. Its second word points there, and its first
        leads nowhere. A JIT that runs on stacks of its own gives a longer chain.
        """
        last: I64 = self.addresses.count - 1
        if last == first or not self.cache.flags.items[self.entry_of(last)] & ANONYMOUS:
            return False
        index: I64
        for index in range(first, last):
            entry: I32 = self.entry_of(index)
            if entry == UNMAPPED or self.use_of(entry) == NO_BINARY:
                break
            if self.use_of(entry) != KEEPS:
                return index == last - 1
        return False

    def entry_of(self, index: I64) -> I32:
        if self.flags.items[index] & RETURN:
            return self.fast_path.entry_at((self.addresses.items[index] - 1) & ALL_BITS, False)
        return self.fast_path.entry_at(self.addresses.items[index], True)

    def join(self, sample: UserState, state: FrameState, first_pointer: U64, frame: Frame) -> I64:
        """Where in `sample.data` the chain has the return address of this frame's record.

        It repeats the kernel's walk in the stack copy, from the sampled frame pointer. If that does
        not lead to the frame's, the result is 0, or TOO_SHORT if the kernel gave up on the way.
        """
        pointer: U64 = frame.frame_pointer
        # OCaml's rules restore no frame pointer, so it may still be that of a callee. The frame's
        # own is then in its last callee's record, which lies just below its stack pointer.
        is_stale: cython.bint = state.stack_address <= pointer < frame.stack_pointer
        last_record: U64 = (frame.stack_pointer - self.cfa_offset) & ALL_BITS
        count: I64 = sample.find_user_chain()
        record: U64 = first_pointer
        index: I64
        for index in range(1, count):
            position: I64 = sample.user_chain_at + 8 * index
            if record == pointer and not is_stale:
                return position
            if state.load((record + self.return_offset) & ALL_BITS, self.word_size) != DONE:
                return 0
            if self.returns.strip(state.value) != self.returns.strip(sample.data.u64_at(position)):
                return 0
            if state.load((record + self.saved_offset) & ALL_BITS, self.word_size) != DONE:
                return 0
            if is_stale and record == last_record:
                pointer, is_stale = state.value, False
            record = state.value
        return TOO_SHORT if count > 1 and sample.chain_size > KERNEL_DEPTH else 0

    def follow_from(
        self, sample: UserState, entry: I32, position: I64, end: I64, limit: I64
    ) -> I32:
        """Appends the callers of `entry`, which is the last frame so far."""
        size: I64 = (end - position) >> 3
        sample.data.copy_words(position, size, self.chain)
        use: I32 = self.use_of(entry) if entry != UNMAPPED else NO_BINARY
        self.addresses.reserve(self.addresses.count + size)
        self.flags.reserve(self.addresses.count + size)
        index: I64 = 0
        while use != IS_OUTERMOST:
            if use == JUMPS:
                return NON_LOCAL_JUMP
            if use == KEEPS:
                index = self.append_known(index, min(size, index + limit - self.addresses.count))
            if index >= size:
                break
            address: U64 = self.chain.items[index]
            index += 1
            if self.addresses.count >= limit:
                return DEPTH_LIMIT
            if use == NO_BINARY:
                if address >= LOWEST_MARKER:
                    return RECORDED
                self.append(address, RETURN)
                continue
            caller: I32 = self.fast_path.entry_at((address - 1) & ALL_BITS, False)
            caller_use: I32 = self.use_of(caller)
            flags: I32 = RETURN
            if caller_use == NO_FRAME and not (use == INTERRUPTS and caller != UNMAPPED):
                if self.is_an_unwinders(address, caller):
                    return NOT_A_RAW_CHAIN
                if not (self.is_trusted(entry, use) and self.has_lost_mapping(caller, index)):
                    return self.end_at_junk(entry, use, address, caller)
                caller_use = MAY_KEEP
            elif use >= LEAVES:
                if not self.may_be_skipped_to(entry, use, caller_use):
                    break
                flags |= GUESSED
            if caller_use == NO_FRAME:
                caller_use = MAY_KEEP
            elif caller_use == KEEPS:
                self.slots.items[slot_of(address)] = address
                self.slots.items[slot_of(address) + 1] = self.fast_path.space
            self.addresses.items[self.addresses.count] = address
            self.flags.items[self.flags.count] = flags
            self.addresses.count += 1
            self.flags.count += 1
            entry, use = caller, caller_use
        if use == IS_OUTERMOST or (use == MAY_KEEP and self.starts_thread(entry)):
            return ROOT
        if use in (KEEPS, MAY_KEEP) and sample.chain_size > KERNEL_DEPTH:
            return KERNEL_DEPTH_LIMIT
        return NO_FRAME_POINTER if use >= LEAVES else RECORDED

    def append_known(self, index: I64, end: I64) -> I64:
        """The inner loop: appends the callers that are in `slots`. Returns the next index."""
        space: U64 = self.fast_path.space
        count: I64 = self.addresses.count
        while index < end:
            address: U64 = self.chain.items[index]
            slot: I64 = slot_of(address)
            if self.slots.items[slot] != address or self.slots.items[slot + 1] != space:
                break
            self.addresses.items[count] = address
            self.flags.items[count] = RETURN
            count += 1
            index += 1
        self.addresses.count = self.flags.count = count
        return index

    def append(self, address: U64, flags: I32) -> I32:
        self.addresses.append(address)
        self.flags.append(flags)
        return 0

    def is_an_unwinders(self, address: U64, entry: I32) -> cython.bint:
        """`inject` stores each caller less one, and a marker before each exact address."""
        if entry == UNMAPPED:
            return address == USER_MARKER
        return self.returns.follows_call(address + 1)

    def is_trusted(self, entry: I32, use: I32) -> cython.bint:
        """Whether its record outweighs a missing mapping. In a file without rules it does not."""
        if use != MAY_KEEP:
            return use == KEEPS
        return entry == UNMAPPED or cython.cast(ObjectRules, self.cache.rules_of(entry)).is_opaque

    def has_lost_mapping(self, entry: I32, next_index: I64) -> cython.bint:
        """An address outside all mappings is no junk if a sound one follows it."""
        return (
            entry == UNMAPPED
            and next_index < self.chain.count
            and self.returns.follows_call(self.chain.items[next_index])
        )

    def may_be_skipped_to(self, entry: I32, use: I32, caller_use: I32) -> cython.bint:
        """Other data in the frame pointer may point at a stale return address."""
        if use == REUSES and not self.cache.is_exact(entry):
            return False
        return use == INTERRUPTS or caller_use < LEAVES

    def end_at_junk(self, entry: I32, use: I32, address: U64, caller: I32) -> I32:
        """`address` came after `entry`, and follows no call."""
        if use == MAY_KEEP and self.starts_thread(entry):
            return ROOT
        if use != KEEPS:
            return NO_FRAME_POINTER
        if self.cache.examine(caller) & (STARTS_FUNCTION | STARTS_THREAD):  # a fiber began here
            self.append(address, 0)
            return ROOT
        return self.returns.why_bad(address) if address else ROOT

    def starts_thread(self, entry: I32) -> cython.bint:
        return not self.cache.is_exact(entry) and self.cache.examine(entry) & STARTS_THREAD != 0

    def use_of(self, entry: I32) -> I32:
        use: I32 = self.uses.items[entry] if entry < self.uses.count else NOT_YET_KNOWN
        return use if use != NOT_YET_KNOWN else self.learn_use(entry)

    def learn_use(self, entry: I32) -> I32:
        self.uses.resize(self.cache.rules.count, NOT_YET_KNOWN)
        use: I32 = self.pointer_use.find(entry)
        if use in (LEAVES, REUSES) and self.starts_thread(entry):
            use = IS_OUTERMOST
        self.uses.items[entry] = use
        return use
