"""The JSON of `perf data convert --to-json`: the header, then each sample with its callchain."""

import json
import time
from typing import BinaryIO

from reperf.export.perf_json_samples import JsonSamples
from reperf.perfdata import machine_features, run_features
from reperf.perfdata.constants import Feature
from reperf.perfdata.reader import Recording
from reperf.session.session import Session
from reperf.text import printable

_TEXTS = {
    "hostname": Feature.HOSTNAME,
    "os-release": Feature.OSRELEASE,
    "arch": Feature.ARCH,
    "cpu-desc": Feature.CPUDESC,
    "cpuid": Feature.CPUID,
    "perf-version": Feature.VERSION,
}


def write_json(session: Session, output: BinaryIO) -> int:
    """Returns the number of samples."""
    headers = json.dumps(_headers(session.recording))
    output.write(f'{{"linux-perf-json-version": 1,\n"headers": {headers},\n"samples": ['.encode())
    samples = JsonSamples(session, output)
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
