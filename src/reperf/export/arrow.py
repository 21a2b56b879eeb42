"""One row for each sample, as an Arrow table or a Parquet file."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib import import_module
from typing import TYPE_CHECKING, Any, BinaryIO

from reperf import optional
from reperf.base.lists import IntList, WordList
from reperf.export.arrow_fields import FieldStructs, arrow_array
from reperf.export.stack_columns import stack_columns
from reperf.parallel import run_ahead
from reperf.profile.call_stacks import CallStacks
from reperf.profile.calls import Calls, by_name, function_calls
from reperf.profile.event_choice import distinct_names
from reperf.profile.quality.notices import notices
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.stacks import StackTable
from reperf.session.samples import Samples
from reperf.text import printable
from reperf.unwind.outcome import StopReason

if TYPE_CHECKING:
    import pyarrow

_ROWS_WITH_FIELDS = 1 << 16  # in a run, since each row takes room for every tracepoint's fields


def arrow_table(samples: Samples, chosen: IntList) -> "pyarrow.Table":
    arrow = optional.PYARROW.require("to_arrow()")
    return arrow.Table.from_batches(_Columns(arrow, samples, chosen).batches())


def write_parquet(samples: Samples, chosen: IntList, output: BinaryIO) -> None:
    batches = _Columns(optional.PYARROW.require("Parquet"), samples, chosen).batches()
    first = next(batches)
    # Without Arrow's own schema, readers see plain strings. Some cannot read lists of dictionaries.
    writer = import_module("pyarrow.parquet").ParquetWriter(
        output, first.schema, compression="zstd", store_schema=False
    )
    with writer, closing(run_ahead(batches, 0)) as later:
        if texts := notices(samples.profile):
            writer.add_key_value_metadata({"reperf.notices": "\n".join(texts)})
        writer.write_batch(first)
        for batch in later:
            writer.write_batch(batch)


class _Columns:
    def __init__(self, arrow: Any, samples: Samples, chosen: IntList) -> None:
        self._arrow = arrow
        self._samples = samples
        self._chosen = chosen
        profile = samples.profile
        calls = function_calls(profile)
        self._symbols = profile.names.symbols()
        self._pids = self._array(IntList(thread.pid for thread in profile.threads))
        self._tids = self._array(IntList(thread.tid for thread in profile.threads))
        self._comms = self._texts(thread.comm for thread in profile.threads)
        self._events = self._texts(distinct_names(profile.events))
        self._functions = self._texts(call.name for call in calls)
        self._objects = self._texts(call.object for call in calls)
        self._cuts = self._texts(stop.label if stop.is_early else None for stop in StopReason)

    def batches(self) -> Iterator["pyarrow.RecordBatch"]:
        """At least one. Each is made only when it is asked for, to save memory."""
        arrow, (profile, log, _) = self._arrow, self._samples
        calls = Calls(by_name)
        stacks = CallStacks(profile, calls.of_levels(profile), IntList(), StackTable())
        names = arrow.array([call.name for call in calls.items], "string")
        fields = self._field_structs()
        first, count = 0, len(self._chosen)
        while True:
            end = min(first + _ROWS_WITH_FIELDS, count) if fields else count
            starts, levels, guessed = stack_columns(stacks, log, self._chosen, first, end)
            texts = arrow.DictionaryArray.from_arrays(self._array(levels), names)
            rows = self._chosen.part(first, first + len(guessed))
            yield arrow.RecordBatch.from_pydict(
                self._plain_columns(rows)
                | {"guessed": self._array(guessed).cast("bool")}
                | {"stack": arrow.ListArray.from_arrays(self._array(starts), texts)}
                | self._field_columns(fields, rows)
            )
            first += len(guessed)
            if first == count:
                return

    def _plain_columns(self, rows: IntList) -> dict[str, Any]:
        log = self._samples.log
        threads, cpus, events, stops = (
            self._array(column.picked(rows))
            for column in (log.threads, log.cpus, log.events, log.stops)
        )
        symbols = self._array(self._symbols.picked(log.leaves.picked(rows)))
        compute = import_module("pyarrow.compute")
        return {
            "time": self._array(log.times.picked(rows)),
            "pid": self._pids.take(threads),
            "tid": self._tids.take(threads),
            "comm": self._comms.take(threads),
            "cpu": compute.if_else(compute.less(cpus, 0), None, cpus),
            "event": self._events.take(events),
            "period": self._array(log.periods.picked(rows)),
            "ip": self._array(log.ips.picked(rows)),
            "symbol": self._functions.take(symbols),
            "dso": self._objects.take(symbols),
            "cut": self._cuts.take(stops),
        }

    def _field_structs(self) -> dict[str, FieldStructs]:
        """By the name of its column, each tracepoint that has fields in the chosen samples."""
        profile, _, formats = self._samples
        if not formats:
            return {}
        by_event = {
            event: FieldStructs(self._arrow, event, layout) for event, layout in formats.items()
        }
        count = len(self._chosen)
        for first in range(0, count, _ROWS_WITH_FIELDS):
            samples = self._raw(self._chosen.part(first, min(first + _ROWS_WITH_FIELDS, count)))
            for event in by_event.keys() & set(samples.events.to_array()):
                by_event[event].survey(samples)
        names = distinct_names(profile.events)
        return {
            printable(names[event]): fields
            for event, fields in by_event.items()
            if not fields.is_empty
        }

    def _field_columns(self, fields: dict[str, FieldStructs], rows: IntList) -> dict[str, Any]:
        if not fields:
            return {}
        samples = self._raw(rows)
        return {name: each.structs(samples) for name, each in fields.items()}

    def _raw(self, rows: IntList) -> SampleBatch:
        _, log, formats = self._samples
        return log.raw_batch(rows, next(iter(formats.values())).kernel.big_endian)

    def _array(self, column: IntList | WordList) -> Any:
        return arrow_array(self._arrow, column)

    def _texts(self, texts: Iterable[str | None]) -> Any:
        distinct = self._arrow.array([text and printable(text) for text in texts], "string")
        return distinct.dictionary_encode()
