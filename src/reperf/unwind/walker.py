"""Walks the stacks of one architecture.

Nearly every frame takes the fast path, which follows only the stack and frame pointers. The other
registers are restored only when a rule needs more: the frames since the last such rule are then
stepped through again, in full.
"""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.base.cursor import Cursor
from reperf.machine.spaces import AddressSpaces
from reperf.objects.code import CodeObject
from reperf.unwind.arch import Architecture
from reperf.unwind.code_reader import CodeReaders

if not cython.compiled:
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.dwarf.cfi.expression import COLUMNS, FrameState
    from reperf.dwarf.cfi.rules import GUESS, RuleSet
    from reperf.unwind.base import (
        DEPTH_LIMIT,
        GUESSED,
        IN_CALL,
        KERNEL_DEPTH_LIMIT,
        NO_ENTRY,
        NO_FRAME_POINTER,
        NO_REGISTERS,
        NO_RULE,
        OTHER_STACK,
        PAGE_ABSENT,
        RECORDED,
        RETURN,
        ROOT,
        STACK_TOO_SMALL,
        UserState,
    )
    from reperf.unwind.callers import CallerFinder
    from reperf.unwind.fast_path import GO_ON, FastPath, Frame
    from reperf.unwind.frame_pointers import TOO_SHORT, ChainJudge
    from reperf.unwind.object_rules import STOP, ObjectRules
    from reperf.unwind.pointer_use import JUMPS, KEEPS, LEAVES, MAY_KEEP, NO_BINARY, REUSES
    from reperf.unwind.return_addresses import ReturnAddresses
    from reperf.unwind.rule_cache import OTHER_WORD_SIZE, UNMAPPED, RuleCache
    from reperf.unwind.stepper import FARTHEST_FRAME, Stepper

FRAME_LIMIT = 16_384  # the largest stack copy holds no more return addresses than this
SMALLEST_PAGE: I32 = cython.declare(I32, 4096)


class Walker:
    def __init__(
        self,
        arch: Architecture,
        spaces: AddressSpaces,
        open_object: Callable[[int], CodeObject],
        readers: CodeReaders,
        addresses: WordList,
        flags: IntList,
        entries: IntList,
    ) -> None:
        self.arch = arch
        self.addresses = addresses
        self.flags = flags
        self.entries = entries
        self.rule_set = RuleSet()
        self.cache = RuleCache(arch, self.rule_set, spaces, open_object, readers)
        self.state = FrameState(Cursor(b"", "stack"), arch.word_size)
        self.frame = Frame()
        self.fast_path = FastPath(arch, self.cache, addresses, flags, entries)
        self.stepper = Stepper(arch, self.rule_set, self.state)
        self.stack_column = arch.stack_pointer
        self.pointer_column = arch.frame_pointer
        self.returns = ReturnAddresses(arch, self.fast_path)
        self.callers = CallerFinder(arch, self.frame, self.stepper, self.returns)
        self.judge = ChainJudge(arch, self.fast_path, self.returns)
        self.root_stack = 0
        self.register_indexes = IntList()
        self.use_mask(0)

    def use_mask(self, mask: int) -> None:
        """Works out where each register lies among a sample's, or -1."""

        def index_of(number: int) -> int:
            return (mask & ((1 << number) - 1)).bit_count() if (mask >> number) & 1 else -1

        self.register_mask = mask
        self.pc_index = index_of(self.arch.perf_pc)
        self.register_indexes = IntList(
            [index_of(self.arch.perf_registers.get(n, 64)) for n in range(COLUMNS)]
        )

    def attach(self, sample: UserState) -> I32:
        if sample.register_mask != self.register_mask or sample.data is not self.state.memory:
            with cython.gil:
                self.state.memory = sample.data
                if sample.register_mask != self.register_mask:
                    self.use_mask(sample.register_mask)
        self.fast_path.space = sample.space
        return 0

    def read_register(self, sample: UserState, index: I64) -> cython.bint:
        """Leaves the value in `state.value`, if it was recorded."""
        if index >= 0:
            self.state.value = sample.data.u64_at(sample.registers_at + 8 * index)
            self.state.value &= self.state.word_mask
        return index >= 0

    def prefetch(self, sample: UserState) -> I32:
        """It stops where the last whole stack ended: only arguments and the environment follow."""
        stack_index: I64 = self.register_indexes.items[self.stack_column]
        if sample.register_mask != self.register_mask or not sample.has_registers():
            return 0
        if self.read_register(sample, self.pc_index):
            self.fast_path.prefetch(sample.space, self.state.value)
        if self.read_register(sample, stack_index):
            to_root: U64 = (self.root_stack - self.state.value) & ALL_BITS
            sample.data.prefetch(sample.stack_at, min(to_root, cython.cast(U64, sample.stack_size)))
        return 0

    def walk(self, sample: UserState, max_frames: I32) -> I32:
        self.attach(sample)
        if not self.read_register(sample, self.pc_index):
            return NO_REGISTERS
        self.frame.address = self.state.value
        self.frame.flags = 0
        if not self.read_register(sample, self.register_indexes.items[self.stack_column]):
            return NO_REGISTERS
        self.frame.stack_pointer = self.state.value
        self.frame.has_frame_pointer = self.read_register(
            sample, self.register_indexes.items[self.pointer_column]
        )
        self.frame.frame_pointer = self.state.value
        first_pointer: U64 = self.frame.frame_pointer
        self.state.begin(self.frame.stack_pointer, sample.stack_at, sample.stack_size)
        self.stepper.stack_pointer_is_rough = self.registers_loaded = False
        first: I64 = self.addresses.count
        self.restored = first
        self.limit = first + (max_frames if max_frames < FRAME_LIMIT else FRAME_LIMIT)
        self.addresses.reserve(self.limit)
        self.flags.reserve(self.limit)
        self.entries.reserve(self.limit)
        self.entries.count = 0
        self.entries.resize(first, NO_ENTRY)
        stop: I32 = GO_ON
        while stop == GO_ON:
            if self.frame.has_frame_pointer and not self.stepper.stack_pointer_is_rough:
                stop = self.fast_path.run(self.frame, self.state, self.limit)
            if stop == GO_ON:
                stop = self.take_step(sample, first)
        if stop == ROOT:
            self.root_stack = self.frame.stack_pointer
            return ROOT
        distance: U64 = (self.frame.stack_pointer - self.state.stack_address) & ALL_BITS
        if stop == STACK_TOO_SMALL and distance > FARTHEST_FRAME:
            stop = OTHER_STACK
        if stop != DEPTH_LIMIT and sample.chain_size and self.frame.has_frame_pointer:
            stop = self.go_on_along_chain(sample, first, first_pointer, stop)
        if stop == STACK_TOO_SMALL and sample.stack_at >= 8:
            asked: I64 = sample.data.u64_at(sample.stack_at - 8)  # it comes just before the copy
            end: U64 = self.state.stack_address + sample.stack_size
            if sample.stack_size < asked and not end & (SMALLEST_PAGE - 1):
                return PAGE_ABSENT
        return stop

    def take_step(self, sample: UserState, first: I64) -> I32:
        """Appends `frame`, and makes it its caller."""
        exact: cython.bint = not self.frame.flags & IN_CALL
        entry: I32 = self.fast_path.entry_at(self.frame.address, exact)
        if entry == UNMAPPED and self.addresses.count > first:
            self.frame.has_frame_pointer = False  # it is not that of the last frame
            return NO_RULE
        if self.addresses.count >= self.limit:
            return DEPTH_LIMIT
        callee: I32 = entry
        if self.addresses.count > first:
            callee = self.entry_of_frame(self.addresses.count - 1)
        self.restore_registers(sample)
        if not exact and self.cache.is_signal_rule(self.cache.rules.items[entry]):
            self.frame.address += 1  # no call leads to a trampoline
            self.frame.flags &= ~IN_CALL
        self.addresses.append(self.frame.address)
        self.restored = self.flags.append(self.frame.flags) + 1
        stop: I32 = self.callers.step(entry, callee)
        if self.callers.fiber_start and self.addresses.count < self.limit:
            self.addresses.append(self.callers.fiber_start)
            self.flags.append(0)
        self.entries.resize(self.addresses.count, NO_ENTRY)
        return stop

    def entry_of_frame(self, index: I64) -> I32:
        exact: cython.bint = not self.flags.items[index] & IN_CALL
        return self.fast_path.entry_at(self.addresses.items[index], exact)

    def go_on_along_chain(
        self, sample: UserState, first: I64, first_pointer: U64, stop: I32
    ) -> I32:
        """Adds the rest of the kernel's chain, if that passes through the last frame's record."""
        joined_at: I64 = self.addresses.count
        if not self.judge.has_frame_pointers or not joined_at:
            return stop
        position: I64 = self.judge.join(sample, self.state, first_pointer, self.frame)
        if not position:  # the usual case, which spares learning the function's use of the pointer
            return stop
        entry: I32 = self.entry_of_frame(joined_at - 1)
        use: I32 = self.judge.use_of(entry)
        if use not in (KEEPS, MAY_KEEP) and not (use == LEAVES and self.is_brief(entry)):
            return stop
        if position == TOO_SHORT and stop == STACK_TOO_SMALL:
            return KERNEL_DEPTH_LIMIT
        if position <= 0 or (joined_at - first > 1 and self.misses_callee(sample, position)):
            return stop
        end: I64 = sample.chain_at + 8 * sample.chain_size
        verdict: I32 = self.judge.follow_from(sample, entry, position, end, self.limit)
        is_ended: cython.bint = verdict in (ROOT, DEPTH_LIMIT, KERNEL_DEPTH_LIMIT)
        if use == MAY_KEEP and not is_ended and self.may_be_an_object(joined_at):
            self.addresses.count = self.flags.count = joined_at
        index: I64
        for index in range(joined_at, self.addresses.count):
            skips_a_caller: cython.bint = use in (LEAVES, REUSES) and not self.is_brief(entry)
            if skips_a_caller or use == NO_BINARY:  # past that, nothing has been checked
                self.addresses.count = self.flags.count = index
                return NO_FRAME_POINTER if skips_a_caller and self.is_in_go(entry) else stop
            if use == MAY_KEEP:
                self.flags.items[index] |= GUESSED
            if self.flags.items[index] & RETURN:
                self.addresses.items[index] = (self.addresses.items[index] - 1) & ALL_BITS
                self.flags.items[index] ^= RETURN | IN_CALL
            entry = self.entry_of_frame(index)
            use = self.judge.use_of(entry)
        return verdict if is_ended else stop

    def may_be_an_object(self, joined_at: I64) -> cython.bint:
        """Whether the frame pointer lies off the stack, and has led to just one record.

        A JIT may run on stacks of its own, but PyPy's and QEMU's keep an object in that register.
        """
        distance: U64 = (self.frame.frame_pointer - self.frame.stack_pointer) & ALL_BITS
        return distance > FARTHEST_FRAME and self.addresses.count == joined_at + 1

    def misses_callee(self, sample: UserState, position: I64) -> cython.bint:
        """Whether the chain comes to `position` without the record of the last frame's callee.

        Only a rule that restores the frame pointer vouches for it. Where an OCaml exception lands,
        it still points into the frames that have been dropped.
        """
        last: I64 = self.addresses.count - 1
        callee: I32 = self.entry_of_frame(last - 1)
        rule: I32 = self.cache.rules.items[callee]
        if rule < 0 or self.rule_set.register_rule(rule, self.pointer_column) >= 0:
            return False
        is_passed: cython.bint = sample.data.u64_at(position - 8) - 1 == self.addresses.items[last]
        use: I32 = self.judge.use_of(callee)
        return use == JUMPS or (use == KEEPS and not is_passed)

    def is_in_go(self, entry: I32) -> cython.bint:
        """There only the runtime's assembly keeps no frame, so no way of building would help."""
        return cython.cast(ObjectRules, self.cache.rules_of(entry)).is_go

    def is_brief(self, entry: I32) -> cython.bint:
        """A leaf, or a runtime's stack switch: without a frame, it has its caller's."""
        return self.cache.is_exact(entry) or self.cache.rules.items[entry] < STOP

    def has_other_word_size(self, sample: UserState) -> cython.bint:
        """For a sample with a user chain, but no registers to tell its architecture by."""
        self.attach(sample)
        entry: I32 = self.fast_path.entry_at(sample.data.u64_at(sample.user_chain_at), True)
        return self.cache.flags.items[entry] & OTHER_WORD_SIZE != 0

    def follow_chain(self, sample: UserState, count: I64, max_frames: I32) -> I32:
        if not self.judge.has_frame_pointers:
            return RECORDED
        self.attach(sample)
        caller: U64 = 0
        if sample.has_registers() and max_frames > 1:
            caller = self.leaf_caller(sample, sample.data.u64_at(sample.user_chain_at))
        return self.judge.follow(sample, count, caller, max_frames)

    def restore_registers(self, sample: UserState) -> I32:
        """Brings all the registers up to `frame`."""
        column: I32
        index: I64
        if not self.registers_loaded:
            self.registers_loaded = True
            for column in range(COLUMNS):
                if self.read_register(sample, self.register_indexes.items[column]):
                    self.state.assign(column, self.state.value)
        for index in range(self.restored, self.addresses.count):
            entry: I32 = self.entry_of_frame(index)
            self.stepper.find_return_address(self.cache.rules.items[entry])
            self.stepper.step(self.cache.rules.items[entry])
        return 0

    def leaf_caller(self, sample: UserState, leaf: U64) -> U64:
        link_register: I32 = self.callers.link_register
        if link_register < 0:
            return 0
        self.attach(sample)
        entry: I32 = self.fast_path.entry_at(leaf, True)
        rule: I32 = self.cache.rules.items[entry]
        if rule < 0 or not self.read_register(sample, self.register_indexes.items[link_register]):
            return 0
        caller: U64 = self.returns.strip(self.state.value)
        is_unsaved: cython.bint = (
            self.rule_set.return_column(rule) == link_register
            and self.rule_set.register_rule(rule, link_register) < 0
        )
        if is_unsaved and self.rule_set.flags(rule) != GUESS:
            return caller if self.returns.follows_call(caller) else 0
        # Assembly often saves the link register, and builds no frame record.
        is_guess: cython.bint = self.rule_set.flags(rule) & GUESS != 0
        return caller if is_guess and self.returns.lies_elsewhere(caller, leaf) else 0
