"""The unwinder's inner loop, which nearly every frame takes.

It follows only the stack and frame pointers, by rules that are packed into one word each and
cached by run-time address.
"""

from __future__ import annotations

from array import array

import cython

from reperf.unwind.arch import Architecture

if not cython.compiled:
    from reperf.base.cursor import u32_at, u64_at
    from reperf.base.interner import GOLDEN_RATIO
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64, U64s
    from reperf.dwarf.cfi.expression import FrameState
    from reperf.dwarf.cfi.rules import OFFSET, VAL_OFFSET, RuleSet
    from reperf.unwind.base import IN_CALL, NO_ENTRY, ROOT, STACK_TOO_SMALL
    from reperf.unwind.rule_cache import NO_CALL, RuleCache

GO_ON = 0  # in place of a StopReason, while the stack has not ended

# Words that no packed rule equals, since a return address lies below the CFA.
NOT_PACKED = 0
OUTERMOST = 1
NO_RETURN_ADDRESS = 2

# Each frame waits for its slot, so the C compiler is told that these two are constant.
SLOT_BITS: I32 = cython.declare(cython.const[I32], 15)
SLOT_WORDS: I32 = cython.declare(cython.const[I32], 4)
ADDRESS, TAG, RULE, ENTRY = range(4)  # the words of a slot


def pack(cfa_offset: U64, return_depth: U64, pointer_depth: U64, uses_pointer: cython.bint) -> U64:
    """A depth is how far below the CFA a register is saved. NOT_PACKED if a field overflows."""
    if cfa_offset >> 30 or return_depth >> 16 or pointer_depth >> 16:
        return NOT_PACKED
    return (cfa_offset << 34) | (return_depth << 18) | (pointer_depth << 2) | uses_pointer


def cfa_offset_of(rule: U64) -> U64:
    return rule >> 34


def return_address_depth(rule: U64) -> U64:
    return (rule >> 18) & 0xFFFF


def frame_pointer_depth(rule: U64) -> U64:
    """0 if the frame pointer is not saved."""
    return (rule >> 2) & 0xFFFF


def cfa_uses_frame_pointer(rule: U64) -> cython.bint:
    return rule & 1 != 0


def tag_of(space: I32, exact: cython.bint) -> U64:
    """Never 0, which is an empty slot's."""
    return (cython.cast(U64, space) << 2) | (3 if exact else 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(2_000_000_011, check=True)  # RARE, which a decorator cannot name
def word_at(state: FrameState, position: U64) -> U64:
    """`position` counts from the start of the stack copy."""
    at: I64 = state.stack_start + position
    return u64_at(state.memory, at) if state.word_size == 8 else u32_at(state.memory, at)


class Frame:
    """The frame that a walk has reached, and has yet to append."""

    def __init__(self) -> None:
        self.address = 0
        self.flags = 0
        self.stack_pointer = 0
        self.frame_pointer = 0
        self.has_frame_pointer = False


class FastPath:
    def __init__(
        self,
        arch: Architecture,
        cache: RuleCache,
        addresses: WordList,
        flags: IntList,
        entries: IntList,
    ) -> None:
        self.cache = cache
        self.rule_set: RuleSet = cache.rule_set
        self.addresses = addresses
        self.flags = flags
        self.entries = entries
        self.stack_column = arch.stack_pointer
        self.pointer_column = arch.frame_pointer
        self.cfa_bias = arch.cfa_bias
        self.code_mask = arch.code_mask
        self.space = 0
        self.packed_rules = WordList()  # for each entry of the RuleCache
        # One slot is spare, so that they can be aligned and none spans two cache lines.
        slot_size = 8 * SLOT_WORDS
        slots = array("Q", [0]) * (SLOT_WORDS * ((1 << SLOT_BITS) + 1))
        self.slots: U64s = slots
        self.first_slot = (-slots.buffer_info()[0] % slot_size) // 8

    def run(self, frame: Frame, state: FrameState, limit: I64) -> I32:
        """Appends frames until the stack ends, or until `frame` is one that needs a full step."""
        address: U64 = frame.address
        flags: I32 = frame.flags
        stack_pointer: U64 = frame.stack_pointer
        frame_pointer: U64 = frame.frame_pointer
        count: I64 = self.addresses.count
        word_size: I32 = state.word_size
        copy_address: U64 = state.stack_address
        if state.stack_size < word_size:
            return GO_ON
        last_word: U64 = state.stack_size - word_size
        stop: I32 = GO_ON
        slot: I64 = self.slot_of(address, not flags & IN_CALL)
        rule: U64 = self.slots[slot + RULE]
        entry: I32 = self.slots[slot + ENTRY] if flags in (0, IN_CALL) else NO_ENTRY
        while count < limit and rule not in (NOT_PACKED, NO_RETURN_ADDRESS):
            self.addresses.items[count] = address
            self.flags.items[count] = flags
            self.entries.items[count] = entry
            if rule == OUTERMOST:
                stop = ROOT
                break
            base: U64 = frame_pointer if cfa_uses_frame_pointer(rule) else stack_pointer
            cfa: U64 = base + cfa_offset_of(rule)
            if cfa <= stack_pointer:
                break
            # Positions count from the start of the copy, and wrap around below it.
            cfa_at: U64 = (cfa - copy_address) & ALL_BITS
            return_at: U64 = (cfa_at - return_address_depth(rule)) & ALL_BITS
            if return_at > last_word:
                if copy_address <= stack_pointer and cfa <= state.word_mask and return_at < cfa_at:
                    stop = STACK_TOO_SMALL
                break
            caller: U64 = word_at(state, return_at)
            caller = ((caller & self.code_mask) - 1) & ALL_BITS
            slot = self.slot_of(caller, False)
            caller_rule: U64 = self.slots[slot + RULE]
            if caller_rule == NO_RETURN_ADDRESS:
                break
            if frame_pointer_depth(rule):
                saved_at: U64 = (cfa_at - frame_pointer_depth(rule)) & ALL_BITS
                if saved_at <= last_word:
                    frame_pointer = word_at(state, saved_at)
                elif saved_at < cfa_at:  # past the copy; a slot below it has been popped
                    break
            count += 1
            address = caller
            rule = caller_rule
            entry = self.slots[slot + ENTRY]
            flags = IN_CALL
            stack_pointer = cfa
        frame.address = address
        frame.flags = flags
        frame.stack_pointer = stack_pointer
        frame.frame_pointer = frame_pointer
        self.addresses.count = self.flags.count = count if stop == GO_ON else count + 1
        self.entries.count = self.addresses.count
        return stop

    def entry_at(self, address: U64, exact: cython.bint) -> I32:
        """What `RuleCache.find` gives in the current space."""
        return self.slots[self.slot_of(address, exact) + ENTRY]

    def prefetch(self, space: I32, sampled_address: U64) -> I32:
        if cython.compiled:
            slot: I64 = self.home_of(sampled_address, tag_of(space, True))
            prefetch_line(cython.address(self.slots[slot]))  # noqa: F821
        return 0

    def home_of(self, address: U64, tag: U64) -> I64:
        mixed: U64 = ((address + (tag << 24)) * GOLDEN_RATIO) & ALL_BITS
        return self.first_slot + SLOT_WORDS * cython.cast(I64, mixed >> (64 - SLOT_BITS))

    def slot_of(self, address: U64, exact: cython.bint) -> I64:
        """The slot for an address of the current space. It is filled if it holds another."""
        tag: U64 = tag_of(self.space, exact)
        slot: I64 = self.home_of(address, tag)
        if self.slots[slot + ADDRESS] != address or self.slots[slot + TAG] != tag:
            self.fill(slot, address, tag, exact)
        return slot

    def fill(self, slot: I64, address: U64, tag: U64, exact: cython.bint) -> I32:
        entry: I32 = self.cache.find(self.space, address, exact)
        while self.packed_rules.count <= entry:
            self.packed_rules.append(self.packed(self.packed_rules.count))
        self.slots[slot + ADDRESS] = address
        self.slots[slot + TAG] = tag
        self.slots[slot + RULE] = self.packed_rules.items[entry]
        self.slots[slot + ENTRY] = entry
        return 0

    def packed(self, entry: I32) -> U64:
        if self.cache.flags.items[entry] & NO_CALL:
            return NO_RETURN_ADDRESS
        rule: I32 = self.cache.rules.items[entry]
        if rule < 0:
            return NOT_PACKED
        if self.rule_set.is_outermost(rule):
            return OUTERMOST
        return_column: I32 = self.rule_set.return_column(rule)
        base: I32 = self.rule_set.column(rule)
        cfa_offset: I64 = self.rule_set.operand(rule)
        return_depth: I64 = self.depth_of(rule, return_column)
        pointer_depth: I64 = self.depth_of(rule, self.pointer_column)
        if (
            self.rule_set.flags(rule)
            or base not in (self.stack_column, self.pointer_column)
            or return_column in (self.stack_column, self.pointer_column)
            or cfa_offset < 0
            or return_depth <= 0
            or pointer_depth < 0
            or not self.cfa_is_stack_pointer(rule)
        ):
            return NOT_PACKED
        return pack(cfa_offset, return_depth, pointer_depth, base != self.stack_column)

    def depth_of(self, rule: I32, column: I32) -> I64:
        """How far below the CFA a register is saved: 0 if it is not saved, -1 if elsewhere."""
        register_rule: I32 = self.rule_set.register_rule(rule, column)
        if register_rule < 0:
            return 0
        depth: I64 = -self.rule_set.operand(register_rule)
        return depth if self.rule_set.kind(register_rule) == OFFSET and depth > 0 else -1

    def cfa_is_stack_pointer(self, rule: I32) -> cython.bint:
        """Whether the caller's stack pointer is simply the CFA."""
        register_rule: I32 = self.rule_set.register_rule(rule, self.stack_column)
        return not self.cfa_bias and (
            register_rule < 0
            or (
                self.rule_set.kind(register_rule) == VAL_OFFSET
                and self.rule_set.operand(register_rule) == 0
            )
        )
