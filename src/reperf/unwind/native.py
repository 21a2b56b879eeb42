"""Our own unwinder. It hands each sample to the walker for its process's architecture."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import cache

import cython

from reperf.base.lists import IntList
from reperf.machine.spaces import AddressSpaces
from reperf.objects.code import CodeObject
from reperf.unwind.arch import ABI_32, architecture

if not cython.compiled:
    from reperf.base.types import I32, I64, U64
    from reperf.unwind.base import (
        LOWEST_MARKER,
        NO_REGISTERS,
        NO_RULE,
        RECORDED,
        ROOT,
        Unwinder,
        UserState,
    )
    from reperf.unwind.walker import Walker

log = logging.getLogger(__name__)


@cache
def _warn_of_unknown(machine: int) -> None:
    log.warning(
        "reperf cannot unwind this architecture (ELF machine %d); record with --call-graph fp",
        machine,
    )


class NativeUnwinder(Unwinder):
    def __init__(
        self, machine: int, spaces: AddressSpaces, open_object: Callable[[int], CodeObject]
    ) -> None:
        Unwinder.__init__(self)
        self.machine = machine
        self.spaces = spaces
        self.open_object = open_object
        self.walkers: dict[int, Walker] = {}
        self.walker: Walker
        self.has_walker = False
        self.abi = 0
        self.abi_32 = ABI_32
        self.is_known = architecture(machine) is not None
        self.has_32_bit_mode = architecture(machine, ABI_32) is not None

    def select(self, abi: U64) -> cython.bint:
        """Sets `walker`. False if we have no table for the architecture."""
        if abi != self.abi or not self.has_walker:
            with cython.gil:
                self.change_walker(abi)
        return self.has_walker

    def change_walker(self, abi: int) -> None:
        """Apart from `select`, since a function with Python locals takes the GIL on each call."""
        arch = architecture(self.machine, abi)
        self.abi, self.has_walker = abi, arch is not None
        if arch is None:
            _warn_of_unknown(self.machine)
            return
        if arch.machine not in self.walkers:
            # Each walker has its own numbers for entries, so only the first gives them out.
            entries = IntList() if self.walkers else self.entries
            self.walkers[arch.machine] = Walker(
                arch,
                self.spaces,
                self.open_object,
                self.readers,
                self.addresses,
                self.flags,
                entries,
            )
        self.walker = self.walkers[arch.machine]

    def prefetch(self, state: UserState) -> I32:
        return self.walker.prefetch(state) if self.has_walker and state.abi == self.abi else 0

    def unwind(self, state: UserState, max_frames: I32) -> I32:
        if not state.has_registers():
            return ROOT if state.is_kernel_thread else NO_REGISTERS
        return self.walker.walk(state, max_frames) if self.select(state.abi) else NO_RULE

    def follow_chain(self, state: UserState, max_frames: I32) -> I32:
        count: I64 = state.find_user_chain()
        if not self.is_known or not count or max_frames <= 0:
            return RECORDED
        if state.data.u64_at(state.user_chain_at) >= LOWEST_MARKER:
            return RECORDED
        if not self.select(state.abi if state.has_registers() else 0):
            return RECORDED
        if self.walker.has_other_word_size(state):
            if not self.has_32_bit_mode:
                return RECORDED
            self.select(self.abi_32)
        return self.walker.follow_chain(state, count, max_frames)

    def leaf_caller(self, state: UserState, leaf: U64) -> U64:
        if not state.has_registers() or not self.select(state.abi):
            return 0
        return self.walker.leaf_caller(state, leaf)
