"""Decodes and unwinds a share of samples without the GIL. Each thread has one of these."""

from __future__ import annotations

from collections.abc import Sequence

import cython

from reperf.perfdata.reader import Recording
from reperf.profile.edges import EdgeTable
from reperf.profile.sinks.needs import Column, Needs
from reperf.session.options import ReadOptions
from reperf.unwind.base import Unwinder
from reperf.unwind.system_calls import SystemCalls

if not cython.compiled:
    from reperf.base.borrowed import borrowed
    from reperf.base.cursor import u16_at
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.stack_numbers import StackFinder
    from reperf.profile.stacks import StackTable
    from reperf.session.workers.branch_reader import BranchReader
    from reperf.session.workers.chain_cache import NO_HASH, ChainCache
    from reperf.session.workers.locator import EITHER_SIDE, FrameLocator
    from reperf.session.workers.pending import PendingSamples
    from reperf.session.workers.stack_reader import StackReader

GROUP_SIZE = 16  # samples that go through each step together, so that their cache misses overlap
HEAD_SIZE = 320  # of a record: enough for its fields, and its registers or a usual callchain
USUAL_DEPTH = 32


class Decoded:
    """A sample of the group in hand."""

    def __init__(self, sample: SampleDecoder) -> None:
        self.sample = sample
        self.space = 0
        self.spaces = 0  # its own and the kernel's
        self.chain_hash = NO_HASH  # unless its stack follows from its callchain alone
        self.chain_key = WordList()
        self.known_chain = 0


class Worker:
    def __init__(
        self,
        recording: Recording,
        locator: FrameLocator,
        edges: EdgeTable,
        unwinder: Unwinder,
        system_calls: SystemCalls,
        options: ReadOptions,
        thread: int,
    ) -> None:
        self.data = recording.arena.new_cursor()
        self.sample = SampleDecoder(self.data, recording.layouts)
        self.group = [
            Decoded(SampleDecoder(self.data, recording.layouts)) for _ in range(GROUP_SIZE)
        ]
        self.locator = locator
        self.stacks = StackReader(
            recording, self.data, self.locator, unwinder, system_calls, options, thread
        )
        self.branches = BranchReader(self.locator, edges)
        self.chains = ChainCache()
        self.finder = StackFinder()
        self.stack_table: StackTable | None = None

    def want(
        self,
        needs: Needs,
        columns: Sequence[Column],
        branch_objects: IntList | None,
        nameless_objects: IntList,
        stack_table: StackTable | None,
        has_only_numbers: cython.bint,
        traces_system_calls: IntList,
    ) -> None:
        """`branch_objects` says, for each object, whether the branch filter keeps it.

        `nameless_objects` says whether all data addresses in a mapping of it share a frame.
        """
        if stack_table is not self.stack_table or has_only_numbers != self.chains.keeps_only_ends:
            self.chains.clear()
        self.chains.keeps_only_ends = has_only_numbers
        self.stack_table = stack_table
        self.stacks.traces_system_calls = traces_system_calls
        self.stacks.wants_stacks = needs.stacks
        self.stacks.wants_raw_chains = needs.raw_chains
        self.stacks.wants_names = needs.symbols or needs.names_early
        self.wants_branches = needs.branches
        self.wants_data_frames = needs.data_frames
        self.nameless_objects = nameless_objects
        self.fields = WordList([column.field for column in columns])
        self.quanta = WordList([column.quantum for column in columns])
        self.branches.want(needs.branch_details, branch_objects)

    def prepare(self, batch: SampleBatch, count: I64) -> None:
        """Does what takes the GIL, so that any worker of the session can `fill` the batch."""
        batch.reset(count)
        batch.stack_table = self.stack_table
        if self.stacks.wants_stacks:
            batch.frames.reserve(USUAL_DEPTH * count)
            batch.addresses.reserve(USUAL_DEPTH * count)

    def fill(self, batch: SampleBatch, pending: PendingSamples, first: I64) -> I32:
        """Its new frames and edges have local ids, until `renumber` replaces those."""
        self.locator.begin()
        self.branches.begin()
        index: I64
        for index in range(batch.count):
            batch.positions.items[index] = pending.positions.items[first + index]
            batch.events.items[index] = pending.events.items[first + index]
            batch.threads.items[index] = pending.threads.items[first + index]
            batch.times.items[index] = pending.times.items[first + index]
            batch.periods.items[index] = pending.periods.items[first + index]
        start: I64 = 0
        while start < batch.count:
            self.add_group(batch, pending, first, start, min(GROUP_SIZE, batch.count - start))
            start += GROUP_SIZE
        if self.stack_table is not None:
            self.finder.find(batch, self.stack_table)
        return self.chains.learn(self.sample, batch)

    def add_group(
        self, batch: SampleBatch, pending: PendingSamples, first: I64, start: I64, size: I64
    ) -> I32:
        """Adds samples `start` and on. The batch's first is entry `first` of `pending`."""
        member: I64
        for member in range(size):
            self.decode(
                cython.cast(Decoded, borrowed(self.group, member)), pending, first + start + member
            )
        for member in range(size):
            self.look_up_chain(cython.cast(Decoded, borrowed(self.group, member)))
        self.prefetch_stack(cython.cast(Decoded, borrowed(self.group, 0)))
        for member in range(size):
            index: I64 = start + member
            if index + GROUP_SIZE < batch.count:
                self.data.prefetch(batch.positions.items[index + GROUP_SIZE], HEAD_SIZE)
            if member + 1 < size:
                self.prefetch_stack(cython.cast(Decoded, borrowed(self.group, member + 1)))
            if self.locator.kernel_space != pending.kernel_spaces.items[first + index]:
                self.locator.use_kernel(pending.kernel_spaces.items[first + index])
            deferred: I64 = pending.deferred_positions.items[first + index]
            self.add_sample(
                batch, index, cython.cast(Decoded, borrowed(self.group, member)), deferred
            )
        return 0

    def decode(self, each: Decoded, pending: PendingSamples, entry: I64) -> I32:
        each.sample.read_head(pending.positions.items[entry])
        each.sample.read_rest()
        if each.sample.end > each.sample.position:  # a short sample's frames
            self.data.prefetch(each.sample.position, each.sample.end - each.sample.position)
        each.space = pending.spaces.items[entry]
        each.spaces = (cython.cast(U64, pending.kernel_spaces.items[entry]) << 32) | each.space
        has_only_a_chain: cython.bint = each.sample.chain_size > 0 and not (
            each.sample.registers_at
            or each.sample.branch_count
            or pending.deferred_positions.items[entry]
        )
        each.chain_hash = NO_HASH
        if has_only_a_chain and self.stacks.wants_stacks:
            each.chain_hash = self.chains.hash_of(each.sample, each.spaces, each.chain_key)
        return 0

    def look_up_chain(self, each: Decoded) -> I32:
        if each.chain_hash != NO_HASH:
            each.known_chain = self.chains.candidate(each.chain_key, each.chain_hash)
        return 0

    def prefetch_stack(self, each: Decoded) -> I32:
        return self.stacks.prefetch(each.sample, each.space) if each.sample.stack_size else 0

    def add_sample(self, batch: SampleBatch, index: I64, each: Decoded, deferred: I64) -> I32:
        self.add_fields(batch, index, each.sample)
        if each.chain_hash == NO_HASH or not self.chains.fill(
            batch, index, each.chain_key, each.spaces, each.known_chain
        ):
            self.stacks.add(batch, index, each.sample, each.space, deferred)
        batch.stack_starts.items[index + 1] = batch.frames.count
        if self.wants_data_frames:
            address: U64 = self.address_of_data_frame(each.space, each.sample.data_address)
            batch.data_frames.append(self.locator.locate(batch, each.space, address, EITHER_SIDE))
            batch.data_spaces.append(each.space)
        if self.wants_branches:
            self.branches.add(batch, each.sample, each.space)
        batch.branch_starts.items[index + 1] = batch.branch_edges.count
        return 0

    def address_of_data_frame(self, space: I32, address: U64) -> U64:
        """A heap may have millions of addresses, and each frame has to be numbered and named."""
        mapping: I32 = self.locator.spaces.find(space, address)
        owner: I32 = self.locator.spaces.objects.items[mapping]
        if owner < self.nameless_objects.count and self.nameless_objects.items[owner]:
            return self.locator.spaces.starts.items[mapping]
        return address

    def add_fields(self, batch: SampleBatch, index: I64, sample: SampleDecoder) -> I32:
        batch.cpus.items[index] = sample.cpu
        batch.ips.items[index] = sample.ip
        batch.data_addresses.items[index] = sample.data_address
        batch.raw_positions.items[index] = sample.raw_at
        batch.raw_sizes.items[index] = sample.raw_size
        column: I64
        for column in range(self.fields.count):
            field: U64 = self.fields.items[column]
            value: U64 = sample.value(field) if field else u16_at(self.data, sample.start + 4)
            batch.values.append(value - value % self.quanta.items[column])
        return 0
