"""A flame graph as one HTML page that needs nothing else. web/graph.js reads its data."""

import base64
import html
import io
import json
import re
import sys
from array import array
from collections.abc import Iterable, Iterator
from importlib import resources
from operator import sub

from reperf.base.gzip_writer import gzipped
from reperf.base.lists import IntList, WordList
from reperf.profile.totals import Totals
from reperf.report.comparison.changes import Change, Comparison
from reperf.text import printable
from reperf.views.flame import colours
from reperf.views.flame.graph import GONE_SHARE, FlameGraph
from reperf.views.flame.labels import short_name
from reperf.views.flame.rows import span_columns
from reperf.views.flame.timeline import Timeline
from reperf.views.flame.waits import STATE_COLUMNS

_IMPORT = re.compile(r'^import [^;]*"\./(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def flame_page(graph: FlameGraph) -> str:
    """Names travel inside the packed data, and the script only ever sets them as text."""
    parts = {
        "title": html.escape(graph.title),
        "notices": "".join(f"<p>{html.escape(text)}</p>" for text in graph.notices),
        "style": _resource("page.css"),
        "script": "\n".join(_modules("main.js", set())),
        "data": base64.b64encode(_compressed(_packed(graph))).decode(),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], _resource("page.html"))


def _compressed(data: bytes) -> bytes:
    output = io.BytesIO()
    with gzipped(output, level=3) as stream:
        stream.write(data)
    return output.getvalue()


def _resource(name: str) -> str:
    return resources.files("reperf.views.flame").joinpath("web", name).read_text(encoding="utf-8")


def _modules(name: str, seen: set[str]) -> Iterator[str]:
    """Each after those that it imports. They become one module, so their names must differ."""
    if name not in seen:
        seen.add(name)
        text = _resource(name)
        for imported in _IMPORT.findall(text):
            yield from _modules(imported, seen)
        yield _EXPORT.sub("", _IMPORT.sub("", text))


def _packed(graph: FlameGraph) -> bytes:
    """A line of JSON, and then the columns that it lists."""
    callers, calls = graph.table.columns()
    calls[0] = 0
    columns: dict[str, IntList | WordList] = {
        # How far before each node its caller is. It is mostly 1, which compresses well.
        "distances": IntList(map(sub, range(len(callers)), callers)),
        "calls": calls,
        "guessed": graph.guessed,
        **dict.fromkeys(STATE_COLUMNS, IntList()),
        **(graph.timeline.states if graph.timeline else {}),
    }
    arrays = {name: column.to_array() for name, column in columns.items()} | _rows(graph.rows)
    for name, values in _rows(graph.baseline or Totals()).items():
        arrays[name] += values
    planes = {name: _planes(values) for name, values in arrays.items()}
    head = _head(graph) | {
        "columns": [[name, len(values), len(planes[name])] for name, values in arrays.items()]
    }
    text = json.dumps(head, separators=(",", ":"))
    return b"".join(
        [text.encode(), b"\n", *(each for column in planes.values() for each in column)]
    )


def _rows(rows: Totals) -> "dict[str, array[int]]":
    slices, extra_slices = span_columns(rows)
    columns: dict[str, IntList | WordList] = {
        "events": rows.events,
        "threads": rows.threads,
        "slices": slices,
        "extraSlices": extra_slices,
        "nodes": rows.stacks,
        "leaves": rows.leaves,
        "periods": rows.periods,
        "samples": rows.samples,
    }
    return {name: column.to_array() for name, column in columns.items()}


def _planes(values: "array[int]") -> list[bytes]:
    """The lowest byte of every value, then the next, and so on while any is not zero."""
    if sys.byteorder == "big":
        values.byteswap()
    data = values.tobytes()
    planes = [data[place :: values.itemsize] for place in range(values.itemsize)]
    while planes and planes[-1] == bytes(len(values)):
        planes.pop()
    return planes


def _head(graph: FlameGraph) -> dict[str, object]:
    numbers = {call.name: number for number, call in enumerate(graph.calls)}
    comparisons: Iterable[object] = [_comparison(each, numbers) for each in graph.comparisons]
    return {
        "events": [
            {"name": printable(event.name), "isClock": event.is_clock, "comparison": comparison}
            for event, comparison in zip(
                graph.events, comparisons or [None] * len(graph.events), strict=True
            )
        ],
        "event": graph.event,
        "threads": [{"name": name, "id": tid} for name, tid in graph.threads],
        "calls": [
            {
                "name": call.name,
                "short": short_name(call.name),
                "object": call.object,
                "kind": colours.kind_name(call.kind),
                "colour": colours.colour(call),
            }
            for call in graph.calls
        ],
        "leaves": graph.leaves
        and [{"call": call, **line._asdict()} for call, line in graph.leaves],
        "time": graph.timeline and _time(graph.timeline),
        "firstBaselineRow": len(graph.rows),
        "legend": colours.legend(),
        "changeColours": {
            "unchanged": colours.UNCHANGED,
            "grown": colours.GROWN,
            "shrunk": colours.SHRUNK,
        },
        "noiseDepth": colours.NOISE_DEPTH,
        "goneShare": GONE_SHARE,
    }


def _comparison(comparison: Comparison, numbers: dict[str, int]) -> dict[str, object]:
    def figures(each: Change) -> dict[str, object]:
        periods = {"change": round(each.change), "margin": round(each.margin)}
        return {**periods, "verdict": each.verdict, "isCause": each.is_cause}

    return {
        "recordings": comparison.recordings,
        "total": figures(comparison.total),
        "scale": colours.change_scale(comparison),
        "changes": [
            {"call": numbers[each.call.name]} | figures(each) for each in comparison.functions
        ],
    }


def _time(timeline: Timeline) -> dict[str, object]:
    start, length, total = timeline.slicing
    waits = [
        {re.sub("_(.)", lambda word: word[1].upper(), key): value for key, value in pairs.items()}
        for pairs in (wait._asdict() for wait in timeline.long_waits)
    ]
    # JavaScript's numbers cannot hold every nanosecond of a clock.
    return {
        "start": str(start),
        "slice": length,
        "slices": total,
        "waits": waits,
        "missingWakers": timeline.missing_wakers,
    }
