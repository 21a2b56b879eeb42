"""The output of `stat`, as text, CSV or JSON."""

import json
import locale
import math
from collections.abc import Iterator, Sequence

from reperf.stat.counts import Count, Counts
from reperf.stat.metrics import Metric, Row, rows
from reperf.text import CLEAR_SCREEN, printable
from reperf.tuples import NamedTuple

_INTERVALS_PER_HEADER = 25
_METRIC_WIDTH = 38
_METRIC_COLUMN_WIDTH = 20
# The aggregations that add up several counters, and say how many.
_LABEL_WIDTHS = {"core": 18, "cache": 22, "cluster": 20, "die": 12, "socket": 6, "node": 6}


class StatStyle(NamedTuple):
    separator: str | None = None
    json: bool = False
    group_digits: bool = True  # as the locale does
    aggregation: str = ""
    metrics: Sequence[Metric] = ()
    named_metrics: Sequence[Metric] = ()  # those of them that -M asked for
    metrics_only: bool = False
    table: bool = False  # of each run's time
    clears_screen: bool = False
    marks_summary: bool = True  # after the intervals of a CSV


class StatText:
    def __init__(self, style: StatStyle) -> None:
        self._style = style
        self._is_plain = style.separator is None and not style.json
        self._intervals = 0

    def summary(self, result: Counts, subject: str) -> Iterator[str]:
        if not self._is_plain:
            is_marked = self._intervals and self._style.marks_summary and not self._style.json
            yield from self._lines(result, "summary" if is_marked else "", not self._intervals)
            return
        if not self._intervals:
            runs = f" ({len(result.runs)} runs)" if result.runs else ""
            yield from ("", f" Performance counter stats for {printable(subject)}{runs}:", "")
        if result.counts:
            yield from (*self._lines(result, "", with_header=self._style.metrics_only), "")
        if result.runs and self._style.table:
            yield from _table_lines(result)
        if result.runs:
            spread = _spread_text(100 * result.elapsed_error / (result.elapsed or math.inf))
            mean = f"{result.elapsed:18.9f} +- {result.elapsed_error:.9f}"
            yield f"{mean} seconds time elapsed{spread}"
        else:
            yield f"{result.elapsed:18.9f} seconds time elapsed"
        if result.user is not None:
            yield ""
            yield f"{result.user:18.9f} seconds user"
            yield f"{result.system:18.9f} seconds sys"
            yield ""
        yield ""

    def interval(self, result: Counts, ended_at: float) -> Iterator[str]:
        is_due = self._intervals % _INTERVALS_PER_HEADER == 0 or self._style.clears_screen
        with_header = is_due if self._is_plain else not self._intervals
        self._intervals += 1
        lines = self._lines(result, f"{ended_at:.9f}", with_header)
        if self._style.clears_screen:
            yield CLEAR_SCREEN + next(lines, "")
        yield from lines

    def _lines(self, result: Counts, stamp: str, with_header: bool) -> Iterator[str]:
        style = self._style
        shown = list(rows(result, style.metrics, style.named_metrics))
        if style.metrics_only:
            yield from self._metric_lines(shown, stamp, with_header)
            return
        if with_header and self._is_plain:
            yield f"{self._heading(stamp)}{'counts':>18} unit events"
        unit_width = max([4, *(len(count.event.unit) for count in result.counts)])
        has_cgroups = any(count.event.cgroup for count in result.counts)
        for row in shown:
            cgroup = printable(row.counted.event.cgroup) if has_cgroups else None
            if style.json:
                yield _json_line(self._json_start(stamp, row.counted) | _json_members(row, cgroup))
            elif style.separator is not None:
                yield style.separator.join(
                    [*self._cells(stamp, row.counted), *_csv_cells(row, cgroup)]
                )
            else:
                start = self._plain_start(self._cells(stamp, row.counted), stamp)
                yield start + self._plain_line(row, cgroup, unit_width)

    def _metric_lines(self, shown: list[Row], stamp: str, with_header: bool) -> Iterator[str]:
        """A line for each CPU or the like, with a column for each metric."""
        lines: dict[str, tuple[Count, dict[str, str]]] = {}
        for row in shown:
            if row.metric:
                _, ratios = lines.setdefault(row.counted.label, (row.counted, {}))
                ratios[_column_title(row, row.metric)] = _ratio_text(row)
        titles = list({title: None for _, ratios in lines.values() for title in ratios})
        separator = self._style.separator
        if with_header and separator is not None:
            yield "".join(cell + separator for cell in (*self._titles(stamp), *titles))
        elif with_header and self._is_plain:
            yield self._heading(stamp) + "".join(
                f" {each:>{_METRIC_COLUMN_WIDTH}}" for each in titles
            )
        for count, ratios in lines.values():
            cells = self._cells(stamp, count)
            if self._style.json:
                values = {title: json.dumps(text or "none") for title, text in ratios.items()}
                yield _json_line(self._json_start(stamp, count) | values)
            elif separator is not None:
                cells += [ratios.get(title, "") for title in titles]
                yield "".join(cell + separator for cell in cells)
            else:
                yield self._plain_start(cells, stamp) + "".join(
                    f" {ratios.get(title) or 'nan':>{max(len(title), _METRIC_COLUMN_WIDTH)}}"
                    for title in titles
                )

    def _cells(self, stamp: str, count: Count) -> list[str]:
        """Those that start a line."""
        counters = str(count.counters) if self._style.aggregation in _LABEL_WIDTHS else ""
        return list(filter(None, (stamp, printable(count.label), counters)))

    def _titles(self, stamp: str) -> list[str]:
        mode = self._style.aggregation
        label = "comm-pid" if mode == "thread" else mode
        return list(
            filter(None, (stamp and "time", label, "ctrs" if mode in _LABEL_WIDTHS else ""))
        )

    def _heading(self, stamp: str) -> str:
        text = self._plain_start(self._titles(stamp), stamp)
        return f"#{text[1:]}" if stamp else text

    def _plain_start(self, cells: list[str], stamp: str) -> str:
        start, cells = (f"{cells[0]:>16} ", cells[1:]) if stamp else ("", cells)
        mode = self._style.aggregation
        if mode == "thread":
            comm, _, thread = cells[0].rpartition("-")
            return f"{start}{comm:>16}-{thread:7} "
        if mode in _LABEL_WIDTHS:
            return f"{start}{cells[0]:{_LABEL_WIDTHS[mode]}} {cells[1]:>4} "
        return f"{start}{cells[0]:6} " if mode else start

    def _json_start(self, stamp: str, count: Count) -> dict[str, str]:
        mode = self._style.aggregation
        members = {"interval": stamp}
        if mode:
            members[mode] = json.dumps(count.label.removeprefix("CPU" if mode == "cpu" else ""))
        if mode in _LABEL_WIDTHS:
            members["counters"] = str(count.counters)
        return members

    def _plain_line(self, row: Row, cgroup: str | None, unit_width: int) -> str:
        count, grouping = row.counted, self._style.group_digits
        value = _absence(count) or locale.format_string(_value_format(count), count.value, grouping)
        note = f" # {_ratio_text(row) or 'nan':>8} {row.metric.label}" if row.metric else ""
        line = f"{value:>18} {count.event.unit:{unit_width}} {printable(count.event.name):32}"
        if cgroup is not None:
            line += f" {cgroup:16}"
        line += note.ljust(_METRIC_WIDTH) + _spread_text(count.spread)
        return line if count.running == count.enabled else f"{line}  ({_running_share(count):.2f}%)"


def _table_lines(result: Counts) -> Iterator[str]:
    yield "       # Table of individual measurements:"
    for seconds in result.runs:
        excess = seconds - result.elapsed
        steps = int(20 * abs(excess) / (seconds or math.inf))  # of 5% each
        yield f"{seconds:18.9f} ({excess:+.9f}) {'#' * (1 + steps)}"
    yield from ("", "       # Final result:")


def _column_title(row: Row, metric: Metric) -> str:
    """A metric may be there for each kind of core, and for each cgroup."""
    event = row.counted.event
    pmu = event.name.partition("/")[0] if event.cpus else ""
    return printable(" ".join(filter(None, (metric.label, pmu, event.cgroup))))


def _ratio_text(row: Row) -> str:
    if row.metric is None or math.isnan(row.ratio):
        return ""
    return f"{row.ratio:.1f}" if row.metric.unit else f"{row.ratio:.2f}"


def _absence(count: Count) -> str:
    return "<not supported>" if not count.supported else "" if count.running else "<not counted>"


def _value_format(count: Count) -> str:
    return "%.2f" if count.event.scale % 1 else "%.0f"


def _running_share(count: Count) -> float:
    return 100 * count.running / count.enabled if count.enabled else 100


def _spread_text(percent: float | None) -> str:
    return f"  ( +-{percent:6.2f}% )" if percent else ""


def _csv_cells(row: Row, cgroup: str | None) -> Iterator[str]:
    count = row.counted
    yield _absence(count) or _value_format(count) % count.value
    yield from (count.event.unit, printable(count.event.name))
    if cgroup is not None:
        yield cgroup
    if count.spread is not None:
        yield f"{count.spread:.2f}%"
    yield from (str(count.running), f"{_running_share(count):.2f}")
    yield from (_ratio_text(row), row.metric.label if row.metric else "")


def _json_members(row: Row, cgroup: str | None) -> dict[str, str]:
    count = row.counted
    return {
        "counter-value": json.dumps(_absence(count) or f"{count.value:f}"),
        "unit": json.dumps(count.event.unit),
        "event": json.dumps(count.event.name),
        "cgroup": "" if cgroup is None else json.dumps(cgroup),
        "variance": "" if count.spread is None else f"{count.spread:.2f}",
        "event-runtime": str(count.running),
        "pcnt-running": f"{_running_share(count):.2f}",
        "metric-value": f'"{row.ratio:f}"' if row.metric else "",
        "metric-unit": json.dumps(row.metric.label) if row.metric else "",
    }


def _json_line(members: dict[str, str]) -> str:
    """The values are JSON already. An empty one is left out."""
    pairs = (f"{json.dumps(name)} : {text}" for name, text in members.items() if text)
    return "{" + ", ".join(pairs) + "}"
