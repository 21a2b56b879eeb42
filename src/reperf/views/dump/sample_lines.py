"""The fields of a sample, and of the records that are laid out like one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import cython

from reperf.perfdata.constants import ChainMarker, ReadFormat, SampleType
from reperf.perfdata.events import Event
from reperf.perfdata.fields import branch_flags
from reperf.perfdata.fields.data_source import page_size
from reperf.perfdata.fields.registers import register_name
from reperf.perfdata.sample_record import Count, Registers, SampleRecord
from reperf.session.workers.branch_reader import little_endian_flags

if not cython.compiled:
    from reperf.base.types import I64, U64
    from reperf.perfdata.samples import (
        BRANCH_STACK,
        CALLCHAIN,
        READ,
        REGS_INTR,
        REGS_USER,
        STACK_USER,
        WEIGHT,
        WEIGHT_STRUCT,
        SampleDecoder,
    )

_DATA_SRC, _PHYS_ADDR = int(SampleType.DATA_SRC), int(SampleType.PHYS_ADDR)
_DATA_PAGE_SIZE, _CODE_PAGE_SIZE = int(SampleType.DATA_PAGE_SIZE), int(SampleType.CODE_PAGE_SIZE)
_TRANSACTION = int(SampleType.TRANSACTION)
_MARKERS = {
    int(marker): f" (PERF_CONTEXT_{marker.name.replace('HYPERVISOR', 'HV')})"
    for marker in ChainMarker
    if marker is not ChainMarker.LOWEST
}
_ABIS = {1: "32-bit", 2: "64-bit"}
_BRANCH_LETTERS = (
    (branch_flags.MISPREDICTED, "M"),
    (branch_flags.PREDICTED, "P"),
    (branch_flags.ABORTED, "A"),
    (branch_flags.IN_TRANSACTION, "T"),
)
_RESERVED_SHIFT = 34


def sample_lines(
    sample: SampleRecord, event: Event, machine: int, counter_layout: tuple[int, int]
) -> list[str]:
    """The first goes on the line of the record's name."""
    decoder: SampleDecoder = sample.decoder
    fields: U64 = decoder.fields
    period: U64 = decoder.period if decoder.has_period else event.attr.sample_period
    lines = [
        f"(IP, 0x{decoder.data.u16_at(decoder.start + 4):x}): {decoder.pid}/{decoder.tid}: "
        f"{_c_hex(decoder.ip)} period: {period} addr: {_c_hex(decoder.data_address)}"
    ]
    if fields & CALLCHAIN:
        lines += chain_lines(sample.words(decoder.chain_at, decoder.chain_size))
    if fields & BRANCH_STACK:
        lines += _branch_lines(sample, event, counter_layout)
    if fields & REGS_USER:
        lines += _register_lines("user", sample.user_registers(), machine)
    if fields & REGS_INTR:
        lines += _register_lines("intr", sample.interrupt_registers(), machine)
    if fields & STACK_USER:
        size_at: I64 = decoder.stack_at - 8 - decoder.start
        lines.append(f"... ustack: size {decoder.stack_size}, offset 0x{size_at:x}")
    if fields & WEIGHT_STRUCT:
        latencies = f"{hex(sample.latency(2))},{hex(sample.latency(3))}"
        lines.append(f"... weight: {decoder.value(WEIGHT)},{latencies}")
    if fields & WEIGHT:
        lines.append(f"... weight: {decoder.value(WEIGHT)}")
    if fields & _DATA_SRC:
        lines.append(f" . data_src: 0x{decoder.value(_DATA_SRC):x}")
    if fields & _PHYS_ADDR:
        lines.append(f" .. phys_addr: 0x{decoder.value(_PHYS_ADDR):x}")
    if fields & _DATA_PAGE_SIZE:
        lines.append(f" .. data page size: {page_size(decoder.value(_DATA_PAGE_SIZE))}")
    if fields & _CODE_PAGE_SIZE:
        lines.append(f" .. code page size: {page_size(decoder.value(_CODE_PAGE_SIZE))}")
    if fields & _TRANSACTION:
        lines.append(f"... transaction: {decoder.value(_TRANSACTION):x}")
    if fields & READ and (counts := sample.counts()):
        lines += _count_lines(counts, event.attr.read_format)
    return lines


def _c_hex(value: U64) -> str:
    return f"0x{value:x}" if value else "0"


def chain_lines(chain: Sequence[int]) -> Iterator[str]:
    index: I64
    address: U64
    yield f"... FP chain: nr:{len(chain)}"
    for index, address in enumerate(chain):
        yield f"..... {index:2}: {address:016x}{_MARKERS.get(address, '')}"


def _branch_lines(
    sample: SampleRecord, event: Event, counter_layout: tuple[int, int]
) -> Iterator[str]:
    index: I64
    source: U64
    target: U64
    branches = sample.branches()
    if sample.data.big_endian:
        branches = [
            (source, target, little_endian_flags(flags)) for source, target, flags in branches
        ]
    if event.has_branch_call_stacks:
        yield f"... branch callstack: nr:{len(branches) + 1}"
        calls = [target for _, target, _ in branches[:1]] + [source for source, _, _ in branches]
        yield from _numbered(calls)
    else:
        yield f"... branch stack: nr:{len(branches)}"
        for index, (source, target, flags) in enumerate(branches):
            yield f"..... {index:2}: {source:016x} -> {target:016x} {_flags_text(flags)}"
    if start := sample.decoder.branch_counters_at:
        width, most = counter_layout
        limits = f"(counter width: {width} max counter nr:{most})"
        yield f"... branch stack counters: nr:{len(branches)} {limits}"
        yield from _numbered(sample.words(start, len(branches)))


@lru_cache(maxsize=4096)
def _flags_text(flags: int) -> str:
    letters = "".join(letter if flags & bit else " " for bit, letter in _BRANCH_LETTERS)
    outcome = branch_flags.SPECULATION_OUTCOMES[(flags >> branch_flags.SPECULATION_SHIFT) & 3]
    return (
        f"{branch_flags.cycles_of(flags)} cycles {letters} {flags >> _RESERVED_SHIFT:x} "
        f"{branch_flags.type_name(flags)} {outcome.strip('-')}"
    )


def _numbered(words: Sequence[int]) -> Iterator[str]:
    return (f"..... {index:2}: {word:016x}" for index, word in enumerate(words))


def _register_lines(kind: str, registers: Registers | None, machine: int) -> Iterator[str]:
    value: U64
    if registers:
        mask: U64 = registers.mask
        yield f"... {kind} regs: mask 0x{mask:x} ABI {_ABIS.get(registers.abi, 'unknown')}"
        for bit, value in registers.values.items():
            yield f".... {register_name(machine, bit).ljust(5)} 0x{value:016x}"


def _count_lines(counts: Sequence[Count], layout: ReadFormat) -> Iterator[str]:
    yield "... sample_read:"
    if ReadFormat.TOTAL_TIME_ENABLED in layout:
        yield f"...... time enabled {counts[0].time_enabled:016x}"
    if ReadFormat.TOTAL_TIME_RUNNING in layout:
        yield f"...... time running {counts[0].time_running:016x}"
    if ReadFormat.GROUP in layout:
        yield f".... group nr {len(counts)}"
    for count in counts:
        lost = f", lost {count.lost}" if ReadFormat.LOST in layout else ""
        yield f"..... id {count.id:016x}, value {count.value:016x}{lost}"
