"""The records of `stat record`: what was counted where, and the readings in rounds."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

from reperf.errors import CorruptInput, LimitExceeded
from reperf.perfdata.constants import MAX_RECORD_SIZE, RECORD_HEADER_SIZE, RecordType
from reperf.perfdata.encoding import Encoder, terminated
from reperf.perfdata.reader import Recording
from reperf.text import decode_name
from reperf.tuples import NamedTuple

_UNIT, _SCALE, _NAME = range(3)  # kinds of EVENT_UPDATE
_MODE, _INTERVAL, _SCALES, _CACHE_LEVEL = range(4)  # tags of STAT_CONFIG
# perf renumbered its aggregations when it added the tag for a cache level.
_MODES = {"cpu": 0, "": 1, "socket": 2, "die": 3, "core": 6, "thread": 7, "node": 9}
_OLD_MODES = _MODES | {"core": 4, "thread": 5, "node": 7}
_CPU_LIST = 0
_THREAD = "q16s"
_MAX_THREADS = (MAX_RECORD_SIZE - 16) // struct.calcsize(_THREAD)
_READING = "QiIQQQ"


class StatConfig(NamedTuple):
    mode: str = ""  # how the counts were added up
    interval: int = 0  # in milliseconds
    scales: bool = True


class StoredReading(NamedTuple):
    """All that an event has counted so far in one place."""

    event: int
    cpu: int
    thread: int
    value: int
    enabled: int
    running: int


class StoredRound(NamedTuple):
    readings: list[StoredReading]
    time: int  # nanoseconds from the start
    is_final: bool  # and so not an interval


class StatEncoder(Encoder):
    """An event's id is its index plus one."""

    def event_updates(self, event: int, name: str, unit: str, scale: float) -> bytes:
        changes = {_NAME: terminated(name)}
        if unit:
            changes[_UNIT] = terminated(unit)
        if scale != 1:
            changes[_SCALE] = struct.pack(self._order + "d", scale)
        # perf takes a record for damaged unless it has room for the largest kind of change.
        return b"".join(
            self.record(
                RecordType.EVENT_UPDATE, self.words([kind, event + 1]) + change.ljust(24, b"\0")
            )
            for kind, change in changes.items()
        )

    def thread_map(self, names: Mapping[int, str]) -> bytes:
        if len(names) > _MAX_THREADS:
            raise LimitExceeded(f"stat record: a recording holds at most {_MAX_THREADS} threads")
        entries = (self.pack(_THREAD, tid, terminated(name)) for tid, name in names.items())
        return self.record(RecordType.THREAD_MAP, self.words([len(names)]) + b"".join(entries))

    def cpu_map(self, cpus: list[int]) -> bytes:
        body = self.pack(f"HH{len(cpus)}h", _CPU_LIST, len(cpus), *cpus)
        return self.record(RecordType.CPU_MAP, body)

    def config(self, config: StatConfig) -> bytes:
        mode = _MODES.get(config.mode, _MODES[""])
        pairs = (_MODE, mode, _INTERVAL, config.interval, _SCALES, config.scales, _CACHE_LEVEL, 0)
        return self.record(RecordType.STAT_CONFIG, self.words([len(pairs) // 2, *pairs]))

    def round(self, stored: StoredRound, threads: list[int]) -> bytes:
        """`threads` are those of the thread map."""
        indexes = {thread: index for index, thread in enumerate(threads)}
        records = (
            self.record(RecordType.STAT, self.pack(_READING, event + 1, cpu, indexes[tid], *counts))
            for event, cpu, tid, *counts in stored.readings
        )
        end = self.record(RecordType.STAT_ROUND, self.words([stored.is_final, stored.time]))
        return b"".join([*records, end])


class StoredCounts:
    """Reads all of a recording's counts, and takes them from it."""

    def __init__(self, recording: Recording) -> None:
        for _ in recording.windows():
            pass
        self.config = StatConfig()
        self.thread_names: dict[int, str] = {}
        self.units: dict[int, str] = {}
        self.scales: dict[int, float] = {}
        self.rounds: list[StoredRound] = []
        self._recording = recording
        self._threads: list[int] = []
        self._readings: list[StoredReading] = []
        records, recording.stat_records = recording.stat_records, []
        for record in (*recording.tool_records, *records):
            (kind,) = struct.unpack_from(recording.order + "I", record)
            try:
                self._add(kind, record[RECORD_HEADER_SIZE:])
            except (struct.error, IndexError):
                raise CorruptInput(f"{recording.name}: damaged record of type {kind}") from None

    def _add(self, kind: int, body: bytes) -> None:
        order, event_of = self._recording.order, self._event_of
        if kind == RecordType.STAT:
            number, cpu, thread, *counts = struct.unpack_from(order + _READING, body)
            reading = StoredReading(event_of(number), cpu, self._threads[thread], *counts)
            if number:  # perf gives its own times no id, and stores zeros for them
                self._readings.append(reading)
        elif kind == RecordType.STAT_ROUND:
            is_final, time = struct.unpack_from(order + "QQ", body)
            self.rounds.append(StoredRound(self._readings, time, bool(is_final)))
            self._readings = []
        elif kind == RecordType.THREAD_MAP:
            entries = list(self._entries(_THREAD, body))
            self._threads = [tid for tid, _ in entries]
            self.thread_names = {tid: decode_name(name) for tid, name in entries}
        elif kind == RecordType.STAT_CONFIG:
            tags = dict(self._entries("QQ", body))
            modes = _MODES if _CACHE_LEVEL in tags else _OLD_MODES
            mode = next((name for name, number in modes.items() if number == tags.get(_MODE)), "")
            self.config = StatConfig(mode, tags.get(_INTERVAL, 0), bool(tags.get(_SCALES, True)))
        elif kind == RecordType.EVENT_UPDATE:
            update, number = struct.unpack_from(order + "QQ", body)
            if number and update == _UNIT:
                self.units[event_of(number)] = decode_name(body[16:])
            elif number and update == _SCALE:
                (self.scales[event_of(number)],) = struct.unpack_from(order + "d", body, 16)

    def _entries(self, layout: str, body: bytes) -> Iterator[tuple[Any, ...]]:
        entry = struct.Struct(self._recording.order + layout)
        (count,) = struct.unpack_from(self._recording.order + "Q", body)
        return (entry.unpack_from(body, 8 + entry.size * index) for index in range(count))

    def _event_of(self, number: int) -> int:
        event: int = self._recording.layouts.event_of(number)
        if event < 0:
            raise CorruptInput(f"{self._recording.name}: it has counts of no known event")
        return event
