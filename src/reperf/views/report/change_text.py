"""`diff --children` as text, Markdown and JSON."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from reperf.profile.event_choice import unit_of
from reperf.report.comparison.changes import Change, Comparison
from reperf.text import printable
from reperf.tuples import NamedTuple

JSON_VERSION = 1
MARKDOWN_ROWS = 15
_LONGEST_MARKDOWN_NAME = 200
_HEADERS = ("Old", "New", "Change", "Of total", "Noise", "Self", "Verdict")


class Outcome(NamedTuple):
    comparisons: Sequence[Comparison]  # one for each event
    names: tuple[str, str]  # of the old side and the new
    notices: Sequence[str]
    limit: float | None = None  # --fail-above
    quiet: bool = False
    gaps: Sequence[str] = ()  # what the sides lack of their recordings

    def regressions(self, comparison: Comparison) -> list[Change]:
        return [] if self.limit is None else comparison.regressions(self.limit)

    def failures(self, quote: Callable[[str], str] = str) -> list[str]:
        """A sentence for each event that fails the gate, and for each gap, which may hide one."""
        sentences = [] if self.limit is None else list(self.gaps)
        for comparison in self.comparisons:
            if found := self.regressions(comparison):
                worst = found[0]
                name = "the total" if worst is comparison.total else quote(worst.call.name)
                sentences.append(
                    f"{quote(printable(comparison.event.name))}: {name} grew by"
                    f" {comparison.percent(worst.change):.1f}% of the old total"
                    f" (noise: {comparison.percent(worst.margin):.1f}%),"
                    f" and the limit is {self.limit:g}%"
                )
        return sentences


def amount(comparison: Comparison, period: float, sign: str = "") -> str:
    """Every time in a comparison has the same unit."""
    if not comparison.event.is_clock:
        return f"{period:{sign},.0f}"
    total = max(comparison.total.old, comparison.total.new)
    size, unit = (1e9, "s") if total >= 1e11 else (1e6, "ms") if total >= 1e7 else (1e3, "us")
    return f"{period / size:{sign},.1f} {unit}"


def total_text(comparison: Comparison) -> str:
    total = comparison.total
    return (
        f"{amount(comparison, total.old)} -> {amount(comparison, total.new)}:"
        f" {comparison.percent(total.change):+.1f}%,"
        f" {'within' if total.is_noise else 'beyond'} the noise of"
        f" {comparison.percent(total.margin):.1f}%"
    )


def _cells(comparison: Comparison, row: Change) -> list[str]:
    return [
        amount(comparison, row.old),
        amount(comparison, row.new),
        amount(comparison, row.change, "+"),
        f"{comparison.percent(row.change):+.2f}%",
        f"{comparison.percent(row.margin):.2f}%",
        f"{comparison.percent(row.own_change):+.2f}%",
        f"{row.verdict}, cause" if row.is_cause else row.verdict,
    ]


def _sides(outcome: Outcome, comparison: Comparison, quote: Callable[[str], str]) -> Iterator[str]:
    sides = zip(outcome.names, comparison.recordings, comparison.samples, strict=True)
    for title, (name, recordings, samples) in zip(("Old", "New"), sides, strict=True):
        mean = f"the mean of {recordings} recordings, " if recordings > 1 else ""
        yield f"{title}: {quote(printable(name))} ({mean}{samples:,} samples)"


def _noise_text(comparison: Comparison) -> str:
    source = "assumed" if comparison.recordings == (1, 1) else "estimated from the repeats"
    return f"Percentages are of the old total. Runs vary by {comparison.run_noise:.1%} ({source})."


def text_lines(outcome: Outcome) -> Iterator[str]:
    for index, comparison in enumerate(outcome.comparisons):
        rows = [_cells(comparison, row) for row in comparison.functions]
        widths = [max(map(len, column)) for column in zip(_HEADERS, *rows, strict=True)]
        layout = "  ".join(f"{{:>{width}}}" for width in widths[:-1]) + f"  {{:{widths[-1]}}}  {{}}"
        if not outcome.quiet:
            if index:
                yield ""
            yield f"# Event '{printable(comparison.event.name)}'"
            yield from (f"# {side}" for side in _sides(outcome, comparison, str))
            yield from (f"# Total: {total_text(comparison)}", f"# {_noise_text(comparison)}", "#")
            yield "# " + layout.format(*_HEADERS, "Symbol")
            yield "# " + layout.format(*("." * width for width in widths), "......")
            yield "#"
        for cells, row in zip(rows, comparison.functions, strict=True):
            yield "  " + layout.format(*cells, row.call.name)


def markdown_lines(outcome: Outcome) -> Iterator[str]:
    if outcome.limit is not None:
        failures = [f"**Failed.** {text}." for text in outcome.failures(_code)]
        passed = f"**Passed.** Nothing grew by more than {outcome.limit:g}%, beyond noise."
        for text in failures or [passed]:
            yield from (text, "")
    for comparison in outcome.comparisons:
        yield from (f"### {_code(printable(comparison.event.name))}", "")
        yield from (f"Total: {total_text(comparison)}.", "")
        yield f"| Function | {' | '.join(_HEADERS)} |"
        yield "|---|" + "--:|" * (len(_HEADERS) - 1) + "---|"
        for row in comparison.functions[:MARKDOWN_ROWS]:
            name = f"**{_code(row.call.name)}**" if row.is_cause else _code(row.call.name)
            yield f"| {name} | {' | '.join(_cells(comparison, row))} |"
        sides = ". ".join(_sides(outcome, comparison, _code))
        yield from ("", f"{sides}. {_noise_text(comparison)}", "")
    yield from (f"- {_code(text, len(text))}" for text in outcome.notices)


def _code(name: str, longest: int = _LONGEST_MARKDOWN_NAME) -> str:
    """Renderers disagree on how to escape a bar or a backtick in a table's code."""
    if len(name) > longest:
        name = name[:longest] + "..."
    if "|" not in name and "`" not in name:
        return f"`{name}`"
    return "<code>" + re.sub(r"[^A-Za-z0-9 ]", lambda mark: f"&#{ord(mark[0])};", name) + "</code>"


def json_lines(outcome: Outcome) -> Iterator[str]:
    document = {
        "version": JSON_VERSION,
        "old": printable(outcome.names[0]),
        "new": printable(outcome.names[1]),
        "fail_above": outcome.limit,
        "failed": bool(outcome.failures()),
        "notices": outcome.notices,
        "events": [_event_json(outcome, comparison) for comparison in outcome.comparisons],
    }
    yield json.dumps(document, indent=1)


def _event_json(outcome: Outcome, comparison: Comparison) -> dict[str, object]:
    failing = set(outcome.regressions(comparison))

    def figures(row: Change) -> dict[str, object]:
        return {
            "old": round(row.old),
            "new": round(row.new),
            "change": round(row.change),
            "noise": round(row.margin),
            "change_percent": round(comparison.percent(row.change), 3),
            "noise_percent": round(comparison.percent(row.margin), 3),
            "verdict": row.verdict,
            "failed": row in failing,
        }

    return {
        "event": printable(comparison.event.name),
        "unit": unit_of(comparison.event),
        "recordings": dict(zip(("old", "new"), comparison.recordings, strict=True)),
        "samples": dict(zip(("old", "new"), comparison.samples, strict=True)),
        "run_noise_percent": round(100 * comparison.run_noise, 3),
        "total": figures(comparison.total),
        "functions": [
            {"name": row.call.name, "dso": row.call.object, "cause": row.is_cause}
            | figures(row)
            | {"self_change": round(row.own_change)}
            for row in comparison.functions
        ],
    }


FORMATS = {"text": text_lines, "markdown": markdown_lines, "json": json_lines}
