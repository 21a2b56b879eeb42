"""Text in columns, laid out as perf does it."""

from array import array
from collections.abc import Callable, Sequence

from reperf.base.lists import IntList
from reperf.base.object_lists import padded, picked
from reperf.report.table import KeyColumn
from reperf.tuples import NamedTuple


class Column(NamedTuple):
    header: str  # as wide as the column
    cells: Callable[[Sequence[int]], list[str]]  # the text for each of these rows


def key_column(key: KeyColumn, separator: str | None, last: bool, width: int = 0) -> Column:
    """A given `width` cuts whatever is longer."""
    cut = width or None
    width = width or max(key.width, len(key.header))
    padding = 0 if last and key.ragged else width

    def cells(rows: Sequence[int]) -> list[str]:
        texts = picked(key.texts, IntList(rows))
        if separator or cut:
            texts = [text.replace(separator or ".", ".")[:cut] for text in texts]
        return padded(texts, padding) if padding else texts

    return Column(key.header[:width].ljust(width), cells)


def header_lines(columns: Sequence[Column], separator: str | None) -> list[str]:
    titles = "# " + (separator or "  ").join(column.header for column in columns)
    if separator:
        return [titles]
    return [titles, "# " + "  ".join("." * len(column.header) for column in columns), "#"]


def row_lines(columns: Sequence[Column], rows: Sequence[int], separator: str | None) -> list[str]:
    indent, join = "" if separator else "  ", (separator or "  ").join
    indexes = array("i", rows)  # the quickest for each column to read
    cells = (column.cells(indexes) for column in columns)
    return [indent + join(parts) for parts in zip(*cells, strict=True)]
