"""The JSON of `perf data convert --to-json`: the header, then each sample with its callchain."""

import json
import time
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import BinaryIO

from reperf.perfdata import machine_features, run_features
from reperf.perfdata.constants import Feature
from reperf.perfdata.reader import Recording
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.session.session import Session
from reperf.session.tracepoints import tracepoint_events
from reperf.text import printable
from reperf.tracepoints.fields import FieldValue

_TEXTS = {
    "hostname": Feature.HOSTNAME,
    "os-release": Feature.OSRELEASE,
    "arch": Feature.ARCH,
    "cpu-desc": Feature.CPUDESC,
    "cpuid": Feature.CPUID,
    "perf-version": Feature.VERSION,
}
_SAMPLE_KEYS = ("timestamp", "pid", "tid", "comm", "event", "period", "callchain")


def write_json(session: Session, output: BinaryIO) -> int:
    """Returns the number of samples. Each has a line of its own."""
    headers = json.dumps(_headers(session.recording))
    output.write(f'{{"linux-perf-json-version": 1,\n"headers": {headers},\n"samples": ['.encode())
    samples = _Samples(session, output)
    session.run(samples)
    output.write(b"\n]}\n")
    return samples.count


def _headers(recording: Recording) -> dict[str, object]:
    header = recording.header
    offset, size = (header.data_offset, header.data_size) if header else (0, 0)
    available, online = machine_features.cpu_counts(recording)
    headers: dict[str, object] = {
        "header-version": 1,
        "captured-on": time.strftime("%FT%TZ", time.gmtime(recording.modified)),
        "data-offset": offset,
        "data-size": size,
        "feat-offset": offset + size,
        **{name: printable(recording.text(feature)) for name, feature in _TEXTS.items()},
        "nrcpus-online": online,
        "nrcpus-avail": available,
        "cmdline": list(map(printable, run_features.command_line(recording))),
    }
    if Feature.CLOCK_DATA in recording.features:
        clock, time_of_day, reference = run_features.reference_time(recording)
        headers |= {"clockid": clock, "clock-time": reference, "real-time": time_of_day}
    return headers


def _field_value(value: FieldValue) -> str | list[int]:
    """As in perf, a number is a string: it may be too large for a reader's numbers."""
    if isinstance(value, bytes | list):
        return list(value)
    return printable(value) if isinstance(value, str) else str(int(value))


def _members(values: Mapping[str, object]) -> str:
    """An object's text, without its braces."""
    return json.dumps(values)[1:-1]


class _Samples(Sink):
    """Most of a sample's text repeats, so each part is encoded once."""

    def __init__(self, session: Session, output: BinaryIO) -> None:
        super().__init__(Needs(stacks=True, symbols=True, names_early=True))
        self._session = session
        self._output = output
        self._formats = tracepoint_events(session, "*")
        self._who = cache(self._who_text)
        self._entry = lru_cache(maxsize=1 << 17)(self._entry_text)
        self.count = 0

    def add(self, batch: SampleBatch) -> None:
        starts, frames = batch.stack_starts.to_array(), batch.frames.to_array()
        entries = list(map(self._entry, frames, batch.addresses.to_array()))
        for index in range(len(batch)):
            event, cpu = batch.events[index], batch.cpus[index]
            ids, names = self._who(batch.threads[index], event)
            place = f'"cpu": {cpu}, ' if cpu >= 0 else ""
            chain = ", ".join(entries[starts[index] : starts[index + 1]])
            fields = self._fields(event, batch.raw(index), cpu) if event in self._formats else ""
            text = (
                f'{{"timestamp": {batch.times[index]}, {ids}, {place}{names}, '
                f'"period": {batch.periods[index]}, "callchain": [{chain}]{fields}}}'
            )
            self._output.write(f"{',' if self.count else ''}\n{text}".encode())
            self.count += 1

    def _who_text(self, thread: int, event: int) -> tuple[str, str]:
        pid, tid, comm, _, _ = self._session.threads[thread]
        names = {"comm": printable(comm), "event": printable(self._session.events[event].name)}
        return _members({"pid": pid, "tid": tid}), _members(names)

    def _entry_text(self, frame: int, address: int) -> str:
        entry, symbol = {"ip": f"{address:#x}"}, self._session.names.symbol(frame)
        if symbol.name:
            owner = self._session.objects[symbol.object]
            entry |= {"symbol": printable(symbol.name), "dso": printable(owner.name)}
        return json.dumps(entry)

    def _fields(self, event: int, raw: bytes, cpu: int) -> str:
        fields: dict[str, object] = {}
        for name, value in self._formats[event].fields(raw).items():
            # perf writes such a name twice, and a reader then loses one of its values.
            is_taken = name in _SAMPLE_KEYS or name in fields or (name == "cpu" and cpu >= 0)
            fields[f"field_{name}" if is_taken else name] = _field_value(value)
        return f", {_members(fields)}" if fields else ""
