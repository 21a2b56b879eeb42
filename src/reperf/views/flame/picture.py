"""A flame graph as a static SVG picture, with its root at the top."""

import html
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from textwrap import wrap

from reperf.profile.calls import ROOT_CALL, Call, CallKind
from reperf.profile.totals import Totals
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.flame.colours import NOISE_DEPTH, change_colour, change_scale, colour, legend
from reperf.views.flame.graph import GONE_SHARE, FlameGraph
from reperf.views.flame.labels import short_name
from reperf.views.report.change_text import total_text

MOST_BOXES = 20_000
_LONGEST_TIP_NAME, _LONGEST_SLIVER_NAME = 500, 80
_WIDTH, _MARGIN, _HEAD, _ROW = 1200, 10, 68, 17
_SPAN = _WIDTH - 2 * _MARGIN
_NARROWEST = 0.25
_LETTER = 6.7
_GUESS_MARK = 'stroke="#1c1e22" stroke-width="0.7" stroke-dasharray="2 2"'
_GONE = 'fill="#eaf2fe" stroke="#1565c0" stroke-dasharray="3 2"'
_CROWD = 'fill="#888" fill-opacity="0.4"'
_NOT_IN_XML = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}


class _Box(NamedTuple):
    node: int
    depth: int
    left: float
    width: float
    is_crowd: bool = False  # it stands for all the callees of `node` that are not drawn


def flame_picture(graph: FlameGraph) -> str:
    drawing = _Drawing(graph)
    boxes = list(drawing.boxes())
    notices = [line for text in graph.notices for line in wrap(text, int(_SPAN / _LETTER))]
    top = _HEAD + _ROW * len(notices)
    height = top + _ROW * (max(box.depth for box in boxes) + 1) + _MARGIN
    event = graph.events[graph.event]
    total = f"{drawing.total / 1e9:,.3f} s" if event.is_clock else f"{drawing.total:,.0f}"
    total = total_text(drawing.comparison) if drawing.comparison else total
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"'
        f' viewBox="0 0 {_WIDTH} {height}" font-family="monospace" font-size="11" fill="#1c1e22">',
        "<style>text { pointer-events: none }</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{_MARGIN}" y="22" font-size="15" font-weight="bold">{_text(graph.title)}</text>',
        f'<text x="{_MARGIN}" y="39">{_text(f"{printable(event.name)}: {total}")}</text>',
        *(
            f'<text x="{_MARGIN}" y="{39 + _ROW * row}" fill="#a33">{_text(line)}</text>'
            for row, line in enumerate(notices, 1)
        ),
        *(drawing.draw(box, top + _ROW * box.depth) for box in boxes),
        *_legend(graph, top - 20),
        "</svg>\n",
    ]
    return "\n".join(lines)


class _Drawing:
    def __init__(self, graph: FlameGraph) -> None:
        self._graph = graph
        self._guessed = set(graph.guessed)
        self._callers = graph.table.columns()[0].to_array()
        self.comparison = graph.comparisons[graph.event] if graph.comparisons else None
        old_runs, new_runs = self.comparison.recordings if self.comparison else (1, 1)
        self._periods = self._widths = _node_periods(
            self._callers, graph.rows, graph.event, new_runs
        )
        self.total = self._periods[0]
        if self.comparison and graph.baseline is not None:
            self._before = _node_periods(self._callers, graph.baseline, graph.event, old_runs)
            self._widths = self._with_what_has_gone()
            self._scale = change_scale(self.comparison)
            changes = (self.comparison.total, *self.comparison.functions)
            self._noise = {each.call.name for each in changes if each.is_noise}

    def _with_what_has_gone(self) -> "array[float]":
        """A stack that has gone keeps the width that it had."""
        now, before, callers = self._periods, self._before, self._callers
        widths, gone = now[:], [False] * len(now)
        for node in range(1, len(now)):
            is_large = before[node] >= GONE_SHARE * before[0]
            gone[node] = gone[callers[node]] or (is_large and not now[node])
        for node in range(len(now) - 1, 0, -1):
            widths[node] = before[node] if gone[node] else widths[node]
            widths[callers[node]] += widths[node] - now[node]
        return widths

    def boxes(self) -> Iterator[_Box]:
        widths, scale = self._widths, _SPAN / max(self._widths[0], 1)
        drawn = self._widest(_NARROWEST / scale)
        callees: defaultdict[int, list[int]] = defaultdict(list)
        crowds: defaultdict[int, float] = defaultdict(float)
        for node, caller in enumerate(self._callers):
            if node in drawn and node:
                callees[caller].append(node)
            elif caller in drawn and node:
                crowds[caller] += widths[node] * scale
        pending = [_Box(0, 0, _MARGIN, _SPAN)]
        while pending:
            yield (box := pending.pop())
            left = box.left
            for node in sorted(callees[box.node], key=self._call):
                pending.append(_Box(node, box.depth + 1, left, widths[node] * scale))
                left += pending[-1].width
            if crowds[box.node] >= 2 * _NARROWEST:  # left blank, it would pass for self time
                yield _Box(box.node, box.depth + 1, left, crowds[box.node], is_crowd=True)

    def _widest(self, least: float) -> set[int]:
        """Thousands of deep stacks can each be wide enough. Of equal boxes, the outer ones win."""
        widths, depths = self._widths, {0: 0}
        for node, width in enumerate(widths):
            if width >= least and node and self._callers[node] in depths:
                depths[node] = depths[self._callers[node]] + 1
        return {0, *nsmallest(MOST_BOXES, depths, lambda node: (-widths[node], depths[node]))}

    def draw(self, box: _Box, top: int) -> str:
        if box.is_crowd:
            size = f'width="{box.width:.2f}" height="{_ROW - 1}"'
            return f'<rect x="{box.left:.2f}" y="{top}" {size} {_CROWD}/>'
        call, period = self._call(box.node), self._periods[box.node]
        look, figure = f'fill="{colour(call)}"', ""
        notes = [f"{period:,.0f}", f"{period / max(self.total, 1):.2%}"]
        if self.comparison:
            before = self._before[box.node]
            is_noise = call.name in self._noise
            depth = (period - before) / self._scale * (NOISE_DEPTH if is_noise else 1)
            change = f"{self.comparison.percent(period - before):+.1f}%"
            look = f'fill="{change_colour(depth)}"' if period else _GONE
            figure = f" gone {change}" if not period else "" if is_noise else f" {change}"
            notes += [f"was {before:,.0f}", change]
        if call.kind in (CallKind.INLINED, CallKind.KERNEL):
            notes.append(call.kind.name.lower())
        if box.node in self._guessed:
            notes.append("guessed")
            look += f" {_GUESS_MARK}"
        room = int((box.width - 5) / _LETTER)
        figure = figure if room > len(figure) + 5 else ""
        label = _label(call.name, room - len(figure)) + figure if room > 2 else ""
        tip = _text(_label(call.name, _LONGEST_TIP_NAME if label else _LONGEST_SLIVER_NAME))
        return (
            f'<rect x="{box.left:.2f}" y="{top}" width="{box.width - (box.width > 2) / 2:.2f}"'
            f' height="{_ROW - 1}" {look}><title>{tip} ({", ".join(notes)})</title></rect>'
        ) + (f'<text x="{box.left + 3:.1f}" y="{top + 11}">{_text(label)}</text>' if label else "")

    def _call(self, node: int) -> Call:
        return self._graph.calls[self._graph.table.frame(node)] if node else ROOT_CALL


def _node_periods(callers: Sequence[int], rows: Totals, event: int, runs: int) -> "array[float]":
    """For each node, the event's mean period in it and in all that it calls."""
    periods = [0] * len(callers)
    for row_event, node, period in zip(rows.events, rows.stacks, rows.periods, strict=True):
        if row_event == event:
            periods[node] += period
    for node in range(len(callers) - 1, 0, -1):
        periods[callers[node]] += periods[node]
    return array("d", [period / runs for period in periods])


def _label(name: str, room: int) -> str:
    if len(name) > room and (short := short_name(name)):
        name = short
        while len(name) > room and "::" in name:
            name = name.partition("::")[2]
    return name if len(name) <= room else name[: room - 1] + "\u2026"


def _legend(graph: FlameGraph, top: int) -> Iterator[str]:
    entries = legend()
    if graph.comparisons:
        entries = [("grew", change_colour(1)), ("shrank", change_colour(-1))]
    marks = [(name, f'fill="{fill}"') for name, fill in entries]
    marks += [("gone", _GONE)] if graph.comparisons else []
    marks += [("guessed", f'fill="none" {_GUESS_MARK}'), ("many narrow boxes", _CROWD)]
    left = float(_MARGIN)
    for name, mark in marks:
        yield f'<rect x="{left:.0f}" y="{top}" width="11" height="11" {mark}/>'
        yield f'<text x="{left + 15:.0f}" y="{top + 10}">{name}</text>'
        left += 32 + _LETTER * len(name)


def _text(name: str) -> str:
    return html.escape(name).translate(_NOT_IN_XML)
