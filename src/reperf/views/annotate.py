"""An annotation as text, in the layouts of `perf annotate --stdio` and `--stdio2`."""

import os
from collections.abc import Iterator

from reperf.annotate.annotation import Annotation, Row, SourceLine, Weight, title_of
from reperf.objects.instruction_sets import Flow
from reperf.report.table import share
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.views.report.colour import coloured

PERCENT_TYPES = ("local-period", "global-period", "local-hits", "global-hits")
MIN_SUMMARY_PERCENT = 0.5

_COLUMN_WIDTHS = {"Percent": 8, "Samples": 8, "Period": 12}
_ENCODING_WIDTH = 23
_UNKNOWN_LINE = SourceLine("??", 0, "")
_ARROWS = {Flow.NEXT: " ", Flow.JUMP: " ", Flow.CALL: "→", Flow.RETURN: "←"}


class AnnotationStyle(NamedTuple):
    column: str = "Percent"  # or "Samples" or "Period"
    percent_type: str = PERCENT_TYPES[0]
    source: bool = True
    print_line: bool = False
    encodings: bool = False
    full_paths: bool = False
    brief: bool = False  # the layout of --stdio2 and the browser
    colour: bool = False


class ListingLine(NamedTuple):
    text: str  # safe to print
    percent: float | None = None  # None unless the line is an instruction
    row: Row | None = None


def annotation_lines(annotation: Annotation, style: AnnotationStyle) -> Iterator[str]:
    if style.print_line or not style.brief:
        yield from summary(annotation, style)
    yield from (_brief_heading if style.brief else heading)(annotation, style)
    lines = listing(annotation, style)
    if style.brief:  # as in perf, the column's title stands in the first line, where that is free
        first = next(lines)
        if first.percent:
            yield style.column
            yield _coloured(first, style)
        else:
            yield style.column + first.text[len(style.column) :]
    for line in lines:
        yield _coloured(line, style)


def _coloured(line: ListingLine, style: AnnotationStyle) -> str:
    return coloured(line.text, line.percent or 0) if style.colour else line.text


def summary(annotation: Annotation, style: AnnotationStyle) -> list[str]:
    """The source lines with their shares, heaviest first. Empty if no line is known."""
    rows = [
        f"{percent:8.2f} {_source_text(line, style)}"
        for line, weight in annotation.line_weights()
        if (percent := _percent(annotation, weight, style)) > MIN_SUMMARY_PERCENT
    ]
    title = f"Sorted summary for file {printable(annotation.object.path)}"
    return ["", title, "-" * 46, "", *rows] if rows else []


def heading(annotation: Annotation, style: AnnotationStyle) -> list[str]:
    place = annotation.object.path if style.full_paths else annotation.object.name
    title = printable(
        f"Source code & Disassembly of {place} for {annotation.event} "
        f"({annotation.weight.samples} samples, percent: {style.percent_type.replace('-', ' ')})"
    )
    left = f" {style.column:{_COLUMN_WIDTHS[style.column]}}|"
    return [f"{left}\t{title}", "-" * (len(left.expandtabs()) + 6 + len(title))]


def _brief_heading(annotation: Annotation, style: AnnotationStyle) -> list[str]:
    samples, period = annotation.weight
    rate = f" {annotation.frequency} Hz," if annotation.frequency else ""
    lines = (
        f"Samples: {samples}  of event '{annotation.event}',{rate} Event count (approx.): {period},"
        f" [percent: {style.percent_type.replace('-', ' ')}]",
        f"{title_of(annotation.function)}() {annotation.object.path}",
    )
    return list(map(printable, lines))


def listing(annotation: Annotation, style: AnnotationStyle) -> Iterator[ListingLine]:
    width = _COLUMN_WIDTHS[style.column] - style.brief
    labels = _labels(annotation)
    label_width = len(f"{annotation.function.size:x}:")
    margin = " " * (width + label_width + 5) if style.brief else " " * width + " : "
    if not style.brief:
        start, name = annotation.rows[0].instruction.address, title_of(annotation.function)
        yield ListingLine(margin.rstrip())
        yield ListingLine(f"{margin}{start:016x} <{printable(name)}>:")
    shown = None
    for row in annotation.rows:
        if style.source and row.line != shown:
            shown = row.line
            yield ListingLine(margin + _source_text(shown or _UNKNOWN_LINE, style))
        percent = _percent(annotation, row.weight, style)
        samples, period = row.weight
        cell = {"Percent": f"{percent:.2f}", "Samples": samples, "Period": period}[style.column]
        offset, address, encoding, full, brief, *_ = row.instruction
        raw = f"{encoding.hex(' '):{_ENCODING_WIDTH}} " if style.encodings else ""
        if style.brief:
            label = f"{labels.get(offset, ''):>{label_width}}"
            text = f"{cell if samples else '':>{width}}  {label} {_arrow(row)} {raw}{brief}"
        else:
            text = f"{cell:>{width}} :   {address:x}:   {raw}{full}"
        if style.print_line and row.line and percent > MIN_SUMMARY_PERCENT:
            text += f" // {_place(row.line, style)}"
        yield ListingLine(printable(text), percent, row)


def _labels(annotation: Annotation) -> dict[int, str]:
    """By offset, for the instructions that a jump in the function leads to."""
    start = annotation.function.offset
    targets = {row.instruction.target for row in annotation.rows if not row.callee}
    return {target: f"{target - start:x}:" for target in targets if target is not None}


def _arrow(row: Row) -> str:
    instruction = row.instruction
    if row.callee:
        return _ARROWS[Flow.CALL]
    if instruction.flow is Flow.JUMP and instruction.target is not None:
        return "↓" if instruction.target > instruction.offset else "↑"
    return _ARROWS[instruction.flow]


def _percent(annotation: Annotation, weight: Weight, style: AnnotationStyle) -> float:
    whole = annotation.weight if style.percent_type.startswith("local") else annotation.total
    if style.percent_type.endswith("hits"):
        return share(weight.samples, whole.samples)
    return share(weight.period, whole.period)


def _place(line: SourceLine, style: AnnotationStyle) -> str:
    file = line.file if style.full_paths else os.path.basename(line.file)
    return f"{printable(file)}:{line.number}"


def _source_text(line: SourceLine, style: AnnotationStyle) -> str:
    text = printable(line.text) if style.source else ""
    return f"{_place(line, style)}  {text}".rstrip()
