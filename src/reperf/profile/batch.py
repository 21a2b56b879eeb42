"""A run of samples in time order, as columns."""

from __future__ import annotations

import cython

from reperf.perfdata.records import Record

if not cython.compiled:
    from reperf.native.cursor import Cursor
    from reperf.native.lists import IntList, WordList
    from reperf.native.types import I32, I64
    from reperf.profile.frames import FrameTable


class SampleBatch:
    """Good until the next batch is asked for: its memory is then used again."""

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
        self.data_frames = IntList()  # the places of those addresses, if they were asked for
        self.stops = IntList()  # StopReason
        self.positions = WordList()  # of the record, in `data`
        self.raw_positions = WordList()
        self.raw_sizes = IntList()

        # Sample i's stack is entries stack_starts[i] up to stack_starts[i + 1], leaf first.
        # It is never empty: without a callchain it is the sampled address alone.
        self.stack_starts = IntList([0])
        self.frames = IntList()
        self.addresses = WordList()

        # Its branches are laid out in the same way, newest first, if they were asked for.
        self.branch_starts = IntList([0])
        self.sources = WordList()
        self.targets = WordList()
        self.source_frames = IntList()
        self.target_frames = IntList()
        self.branch_flags = WordList()  # as a little-endian machine lays them out
        self.branch_counters = WordList()

        # While a worker fills it: the frames that the session has yet to number.
        self.new_frames = FrameTable()

        # The other records that were asked for: the sample each precedes, its thread, and itself.
        self.side_records: list[tuple[int, int, Record]] = []

    def __len__(self) -> int:
        return self.count

    def clear(self) -> I32:
        self.count = 0
        self.stack_starts.count = self.branch_starts.count = 1
        self.events.count = self.threads.count = self.cpus.count = 0
        self.times.count = self.periods.count = self.ips.count = self.leaves.count = 0
        self.data_addresses.count = self.stops.count = self.positions.count = 0
        self.raw_positions.count = self.raw_sizes.count = self.data_frames.count = 0
        self.frames.count = self.addresses.count = 0
        self.side_records = []
        self.sources.count = self.targets.count = self.branch_flags.count = 0
        self.source_frames.count = self.target_frames.count = self.branch_counters.count = 0
        return 0

    def raw(self, sample: I64) -> bytes:
        """A tracepoint's fields."""
        start: I64 = self.raw_positions.items[sample]
        return bytes(self.data.source[start : start + self.raw_sizes.items[sample]])

    def record(self, sample: I64) -> bytes:
        """The sample's whole record, in the recording's byte order. Only for `verbatim` batches."""
        start: I64 = self.positions.items[sample]
        return bytes(self.data.source[start : start + self.data.u16_at(start + 6)])
