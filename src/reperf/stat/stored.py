"""Counts in a recording: `stat record` writes them, and `stat report` and `script` read them."""

from collections.abc import Iterator, Mapping
from typing import BinaryIO

from reperf.errors import ReperfError
from reperf.kernel.event_names import Event
from reperf.kernel.syscall import BIG_ENDIAN
from reperf.kernel.targets import parse_cpu_list
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import Feature, SampleType
from reperf.perfdata.encoding import StoredEvent
from reperf.perfdata.machine_features import cpu_topology, numa_nodes
from reperf.perfdata.reader import Recording
from reperf.perfdata.stat_records import (
    StatConfig,
    StatEncoder,
    StoredCounts,
    StoredReading,
    StoredRound,
)
from reperf.perfdata.writer import FileWriter, PipeWriter
from reperf.stat.aggregation import Host, Readings, with_unit
from reperf.stat.counters import READ_FORMAT, Place, Reading
from reperf.stat.metrics import TOOL_EVENTS, is_tool_event
from reperf.stat.run import Round

_TOOL_TYPE = 0xFFFF_FFFE  # perf's, for the times that it takes itself
_ATTR_SIZE = 128  # the largest that perf 6.1 knows
_ENCODER = StatEncoder(BIG_ENDIAN)


class CountWriter:
    """Starts with the first round, since only then is it known which events opened."""

    def __init__(
        self, output: BinaryIO, is_pipe: bool, config: StatConfig, features: Mapping[int, bytes]
    ) -> None:
        self._output, self._is_pipe, self._config = output, is_pipe, config
        self._features = {**features, Feature.STAT: b""}
        self._writer: FileWriter | PipeWriter | None = None
        self._threads: list[int] = []

    def add(self, counted: Round) -> None:
        # As in the text, an event that this machine lacks is left out if nobody asked for it.
        kept = [each for each in counted.readings if each.supported or not each.event.metric_id]
        writer = self._writer = self._writer or self._start(kept, counted)
        readings = [
            StoredReading(index, place.cpu, place.thread, *reading)
            for index, each in enumerate(kept)
            if each.supported
            for place, reading in each.by_place.items()
        ]
        stored = StoredRound(readings, round(counted.elapsed * 1e9), not self._config.interval)
        writer.write(_ENCODER.round(stored, self._threads))
        self._output.flush()

    @property
    def has_rounds(self) -> bool:
        return self._writer is not None

    def finish(self) -> None:
        if isinstance(self._writer, FileWriter):
            self._writer.finish(self._features)

    def _start(self, kept: list[Readings], counted: Round) -> FileWriter | PipeWriter:
        events = [with_unit(each.event) for each in kept]
        if not events:
            raise ReperfError("stat record: this machine has none of the events")
        stored = [StoredEvent(_stored_attr(each), [id]) for id, each in enumerate(events, 1)]
        names = [event.name for event in events]
        self._features[Feature.EVENT_DESC] = _ENCODER.event_descriptions(stored, names)
        writer = (
            PipeWriter(self._output, stored, self._features, BIG_ENDIAN)
            if self._is_pipe
            else FileWriter(self._output, stored, BIG_ENDIAN)
        )
        for index, event in enumerate(events):
            writer.write(_ENCODER.event_updates(index, event.name, event.unit, event.scale))
        self._threads = list(counted.thread_names)
        writer.write(
            _ENCODER.thread_map(counted.thread_names),
            _ENCODER.cpu_map(sorted({place.cpu for each in kept for place in each.by_place})),
            _ENCODER.config(self._config),
        )
        return writer


def _stored_attr(event: Event) -> bytes:
    attr = event.attr
    if is_tool_event(event):
        attr = EventAttr(type=_TOOL_TYPE, config=TOOL_EVENTS.index(event.name) + 1)
    attr = attr._replace(sample_type=SampleType.IDENTIFIER, read_format=READ_FORMAT)
    return attr.pack(BIG_ENDIAN, _ATTR_SIZE)


class RecordedHost(Host):
    def __init__(self, recording: Recording, stored: StoredCounts) -> None:
        self._recording, self._names = recording, stored.thread_names
        self._topology = cpu_topology(recording)

    def comm(self, thread: int) -> str:
        return self._names.get(thread, "")

    def topology_id(self, cpu: int, name: str) -> int:
        ids, dies = self._topology.core_and_socket_ids, self._topology.die_ids
        if not 0 <= cpu < len(ids):
            raise ReperfError(f"{self._recording.name}: it does not say where CPU {cpu} is")
        core, socket = ids[cpu]
        die = dies[cpu] if dies else 0
        return {"core_id": core, "physical_package_id": socket, "die_id": die}[name]

    def node_of(self, cpu: int) -> int:
        for node, _, _, cpus in numa_nodes(self._recording):
            if cpu in parse_cpu_list(cpus):
                return node
        raise ReperfError(f"{self._recording.name}: it does not say which node has CPU {cpu}")


def recorded_rounds(recording: Recording, stored: StoredCounts) -> Iterator[Round]:
    """Each has what was counted since the one before."""
    events = [
        Event(name, attr, unit=stored.units.get(index, ""), scale=stored.scales.get(index) or 1)
        for index, (name, attr, *_) in enumerate(recording.events[: len(recording.stored_attrs)])
    ]
    totals: dict[tuple[int, Place], Reading] = {}
    for each in stored.rounds:
        added: list[dict[Place, Reading]] = [{} for _ in events]
        for event, cpu, thread, *counts in each.readings:
            place, total = Place(thread, cpu), Reading(*counts)
            added[event][place] = total.since(totals.get((event, place), Reading()))
            totals[event, place] = total
        pairs = zip(events, added, strict=True)
        readings = [
            Readings(event, bool(by_place), by_place)
            for event, by_place in pairs
            if by_place or event.attr.type != _TOOL_TYPE
        ]
        yield Round(readings, stored.thread_names, each.time / 1e9)
