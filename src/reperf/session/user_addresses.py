"""Where the program was when a sample was taken in the kernel."""

from __future__ import annotations

from collections.abc import Callable

import cython

from reperf.unwind.arch import architecture

if not cython.compiled:
    from reperf.base.types import I64, U64
    from reperf.perfdata.samples import ABI_WIDTHS, SampleDecoder
    from reperf.unwind.base import LOWEST_MARKER, USER_MARKER


class UserAddresses:
    def __init__(self, elf_machine: Callable[[], int]) -> None:
        self.elf_machine = elf_machine
        self.pc_indexes: dict[tuple[int, int], int] = {}  # by the ABI and mask of the registers

    def of(self, sample: SampleDecoder, deferred_position: I64) -> U64:
        """0 if the sample, which has been read to its end, does not say."""
        if deferred_position and sample.data.u64_at(deferred_position + 16):
            return sample.data.u64_at(deferred_position + 24)
        is_user: cython.bint = False
        index: I64
        for index in range(sample.chain_size):
            address: U64 = sample.data.u64_at(sample.chain_at + 8 * index)
            if is_user and address < LOWEST_MARKER:
                return address
            is_user = address == USER_MARKER
        if not sample.abi & ABI_WIDTHS:
            return 0
        registers = sample.abi, sample.register_mask
        if registers not in self.pc_indexes:
            self.pc_indexes[registers] = self.pc_index(*registers)
        index = self.pc_indexes[registers]
        return sample.data.u64_at(sample.registers_at + 8 * index) if index >= 0 else 0

    def pc_index(self, abi: int, mask: int) -> int:
        arch = architecture(self.elf_machine(), abi)
        if arch is None or not (mask >> arch.perf_pc) & 1:
            return -1
        return (mask & ((1 << arch.perf_pc) - 1)).bit_count()
