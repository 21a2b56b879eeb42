"""A run of samples in time order, as columns."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.cursor import Cursor
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I64
    from reperf.profile.edges import EdgeTable
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.side_records import no_side_records
    from reperf.profile.stacks import StackTable


class SampleBatch:
    """Its memory is used again once the sinks have seen it."""

    def __init__(self, data: Cursor) -> None:
        self.data = data
        self.count = 0

        self.events = IntList()  # indexes into the session's events
        self.threads = IntList()  # and into its threads
        self.cpus = IntList()  # -1 if not recorded
        self.times = WordList()
        self.periods = WordList()
        self.ips = WordList()
        self.leaves = IntList()  # the frame of the sampled address
        self.data_addresses = WordList()
        self.data_frames = IntList()  # the frames of those addresses, if they were asked for
        self.data_spaces = IntList()  # and the address spaces that they were found in
        self.stops = IntList()  # StopReason
        self.stack_flags = IntList()  # the FrameFlag bits that any frame of the stack has
        self.junk_counts = IntList()  # how many entries of a raw chain lie past its stop
        self.values = WordList()  # of the columns that were asked for, a sample at a time
        self.value_sets = IntList()  # the same, as an index into the session's
        self.positions = WordList()  # of the record, in `data`
        self.raw_positions = WordList()
        self.raw_sizes = IntList()
        self.sample_columns: tuple[IntList | WordList, ...] = (
            self.events,
            self.threads,
            self.cpus,
            self.times,
            self.periods,
            self.ips,
            self.leaves,
            self.data_addresses,
            self.stops,
            self.stack_flags,
            self.junk_counts,
            self.value_sets,
            self.positions,
            self.raw_positions,
            self.raw_sizes,
        )

        # Sample i's stack is entries stack_starts[i] up to stack_starts[i + 1], leaf first.
        # It is never empty: without a callchain it is the sampled address alone.
        self.stack_starts = IntList([0])
        self.frames = IntList()
        self.addresses = WordList()

        # Each sample's stack as one number, if a sink has asked for that. See `Sink.stack_table`.
        self.stack_table: StackTable | None = None
        self.stacks = IntList()
        self.unnumbered = IntList()  # how many inner frames of each the table lacked at first

        # Its branches are laid out in the same way, newest first, if they were asked for.
        self.branch_starts = IntList([0])
        self.branch_edges = IntList()
        self.branch_flags = WordList()  # as a little-endian machine lays them out
        # These three are filled only if details were asked for.
        self.sources = WordList()
        self.targets = WordList()
        self.branch_counters = WordList()

        # While a worker fills it: the frames and edges that the session has yet to number.
        self.new_frames = FrameTable()
        self.new_edges = EdgeTable()

        self.side_records = no_side_records()

    def __len__(self) -> int:
        return self.count

    def reset(self, count: I64) -> None:
        """Makes room for `count` samples, whose stacks and branches are then appended."""
        self.count = count
        for column in self.sample_columns:
            column.resize(count, 0)
        self.stack_starts.resize(count + 1, 0)
        self.branch_starts.resize(count + 1, 0)
        self.values.count = self.frames.count = self.addresses.count = 0
        self.data_frames.count = self.data_spaces.count = 0
        self.branch_edges.count = self.branch_flags.count = 0
        self.sources.count = self.targets.count = self.branch_counters.count = 0
        self.side_records = no_side_records()
        self.forget_stack_numbers()

    def forget_stack_numbers(self) -> None:
        self.stack_table = None
        self.stacks.count = self.unnumbered.count = 0
        self.stacks.resize(self.count, 0)
        self.unnumbered.resize(self.count, 0)

    def raw(self, sample: I64) -> bytes:
        """A tracepoint's fields."""
        start: I64 = self.raw_positions.items[sample]
        return bytes(self.data.source[start : start + self.raw_sizes.items[sample]])

    def record(self, sample: I64) -> bytes:
        """The sample's whole record, in the recording's byte order. Only for `verbatim` batches."""
        start: I64 = self.positions.items[sample]
        return bytes(self.data.source[start : start + self.data.u16_at(start + 6)])
