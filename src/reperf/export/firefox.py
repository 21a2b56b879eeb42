"""The Firefox Profiler's processed format, with names already resolved."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from typing import BinaryIO

from reperf.base.lists import IntList
from reperf.export.firefox_functions import FunctionTables
from reperf.export.firefox_tables import CATEGORIES, ThreadTables, is_cpu_time
from reperf.export.stream import Stream
from reperf.machine.threads import Thread
from reperf.objects.identity import ObjectRef
from reperf.parallel import run_ahead
from reperf.profile.model import Profile
from reperf.profile.quality.notices import notices
from reperf.session.samples import Samples
from reperf.text import printable

# The profiler upgrades older versions as it loads them. This is the one that samply 0.13 writes.
_PROCESSED_VERSION = 49
_GECKO_VERSION = 24
_THREADS_AHEAD = 64  # many small ones may lie between two large ones
_CPU_UNITS = {"sampleUnits": {"time": "ms", "eventDelay": "ms", "threadCPUDelta": "ns"}}
_NO_MARKERS = ("category", "data", "endTime", "name", "phase", "startTime")
_NO_SYMBOLS = ("address", "functionSize", "libIndex", "name")


def write_firefox(samples: Samples, event: int, output: BinaryIO) -> None:
    profile, log, _ = samples
    tasks = log.by_task(profile, samples.of_event(event))
    start = min(log.times[each[0]] for each in tasks.values())
    busiest = max(tasks, key=lambda task: len(tasks[task]))
    threads = {thread.task: thread for thread in profile.threads}
    pids = _unique_ids((thread.process_task, thread.pid) for thread in profile.threads)
    tids = _unique_ids((thread.task, thread.tid) for thread in profile.threads)
    tables = ThreadTables(profile, log)
    functions = FunctionTables(profile, tables.calls, tables.files, tables.objects)

    units = _CPU_UNITS if is_cpu_time(profile.events[event]) else {}
    stream = Stream(output)
    product = f"{profile.task_names[threads[busiest].process_task]} ({profile.events[event].name})"
    meta = _meta(printable(product), _interval(samples, tasks[busiest])) | units
    stream.open_object(
        {
            "meta": meta | _notices(profile),
            "libs": [_library(ref) for ref in profile.objects],
            "pages": [],
            "counters": [],
        }
    )
    with closing(run_ahead(map(tables.stacks_of, tasks.values()), _THREADS_AHEAD)) as stacks:
        for index, (task, (nodes, table)) in enumerate(zip(tasks, stacks, strict=True)):
            thread = threads[task]
            stream.add(b"," if index else b',"threads":[')
            ids = {"pid": pids[thread.process_task], "tid": tids[task]}
            stream.open_object(_thread(profile, thread) | ids)
            tables.add_samples(stream, tasks[task], nodes, start, profile.events[event])
            functions.add(stream, tables.add_stacks_and_frames(stream, table))
            stream.add(b"}")
    stream.add(b"]}\n")
    stream.flush()


def _unique_ids(tasks: Iterable[tuple[int, int]]) -> dict[int, str]:
    """An id for each task. The kernel uses its ids again, and the profiler must not see that."""
    uses: Counter[int] = Counter()
    ids = {}
    for task, number in dict(tasks).items():
        ids[task] = f"{number}.{uses[number]}" if uses[number] else str(number)
        uses[number] += 1
    return ids


def _interval(samples: Samples, chosen: IntList) -> float:
    """The usual time between a thread's samples, in milliseconds."""
    times = samples.log.times
    indexes = range(1, len(chosen), len(chosen) // 1000 + 1)
    gaps = sorted(times[chosen[index]] - times[chosen[index - 1]] for index in indexes)
    return (gaps[len(gaps) // 2] / 1e6 if gaps else 0) or 1


def _meta(product: str, interval: float) -> dict[str, object]:
    return {
        "version": _GECKO_VERSION,
        "preprocessedProfileVersion": _PROCESSED_VERSION,
        "product": product,
        "importedFrom": "reperf",
        "interval": interval,
        "startTime": 0,
        "processType": 0,
        "categories": [
            {"name": name, "color": color, "subcategories": ["Other"]}
            for name, color in CATEGORIES.items()
        ],
        "markerSchema": [],
        "symbolicated": True,  # or it would send the build ids to a symbol server
        "usesOnlyOneStackType": True,
        "doesNotUseFrameImplementation": True,
        "sourceCodeIsNotOnSearchfox": True,
    }


def _notices(profile: Profile) -> dict[str, object]:
    """The profiler shows these among the profile's details."""
    entries = [{"label": "Note", "format": "string", "value": text} for text in notices(profile)]
    return {"extra": [{"label": "reperf", "entries": entries}]} if entries else {}


def _library(ref: ObjectRef) -> dict[str, object]:
    name, path = printable(ref.name), printable(ref.path)
    code_id = str(ref.build_id) if ref.build_id else None
    # Breakpad reads the first 16 bytes as a little-endian GUID, and adds an age of 0.
    guid = bytes.fromhex(code_id or "")[:16].ljust(16, b"\0")
    guid = guid[3::-1] + guid[5:3:-1] + guid[7:5:-1] + guid[8:]
    return {
        "name": name,
        "path": path,
        "debugName": name,
        "debugPath": path,
        "breakpadId": f"{guid.hex().upper()}0",
        "codeId": code_id,
        "arch": None,
    }


def _thread(profile: Profile, thread: Thread) -> dict[str, object]:
    return {
        "name": printable(profile.task_names[thread.task]),
        "processName": printable(profile.task_names[thread.process_task]),
        "isMainThread": thread.task == thread.process_task,
        "processType": "default",
        "processStartupTime": 0,
        "processShutdownTime": None,
        "registerTime": 0,
        "unregisterTime": None,
        "pausedRanges": [],
        "markers": {"length": 0} | {column: [] for column in _NO_MARKERS},
        "nativeSymbols": {"length": 0} | {column: [] for column in _NO_SYMBOLS},
    }
