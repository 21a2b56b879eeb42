"""What `--reltime`, `--deltatime` and `--stop-bt` change in a batch before it is printed."""

from collections.abc import Sequence
from functools import cache

from reperf.profile.sinks.batch import SampleBatch
from reperf.session.session import Session
from reperf.views.script.fields import Fields
from reperf.views.script.sample_text import ScriptOptions


class BatchEdits:
    """It must see the batches in order."""

    def __init__(self, session: Session, options: ScriptOptions, fields: Sequence[Fields]) -> None:
        """`fields` are those of each event."""
        self._session = session
        self._options = options
        self._is_timed = ["time" in own for own in fields]
        self._origin = 0
        self._ends_stack = cache(self._has_last_function)

    def apply(self, batch: SampleBatch) -> dict[int, int]:
        """Returns the time to show for each side record whose own is not shown."""
        if self._options.last_functions:
            self._cut_stacks(batch)
        record_times: dict[int, int] = {}
        if self._options.times_since:
            first = 0
            for index, (following, record) in enumerate(batch.side_records):
                is_wanted = record.type in self._options.side_records
                if is_wanted and self._session.options.filters.keeps_cpu(record.sample_id.cpu):
                    self._shift_times(batch, first, following)
                    record_times[index] = self._shown(record.sample_id.time)
                    first = following
            self._shift_times(batch, first, len(batch))
        return record_times

    def _shift_times(self, batch: SampleBatch, first: int, end: int) -> None:
        for sample in range(first, end):
            if self._is_timed[batch.events[sample]]:
                batch.times[sample] = self._shown(batch.times[sample])

    def _shown(self, time: int) -> int:
        """Records that the recorder made up have the time 0, which starts no count."""
        passed = max(time - self._origin, 0) if self._origin else 0
        if self._options.times_since == "previous" or not self._origin:
            self._origin = time
        return passed

    def _has_last_function(self, frame: int) -> bool:
        levels = self._session.names.levels(frame)
        return any(level.function.name in self._options.last_functions for level in levels)

    def _cut_stacks(self, batch: SampleBatch) -> None:
        starts, kept = batch.stack_starts.to_array(), 0
        for sample in range(len(batch)):
            for entry in range(starts[sample], starts[sample + 1]):
                frame = batch.frames[kept] = batch.frames[entry]
                batch.addresses[kept] = batch.addresses[entry]
                kept += 1
                if self._ends_stack(frame):
                    break
            batch.stack_starts[sample + 1] = kept
