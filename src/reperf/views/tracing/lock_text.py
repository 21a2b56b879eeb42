"""The table of `lock contention`."""

from array import array
from collections.abc import Iterator, Sequence

from reperf.tracing.lock_names import LOCK_TYPES
from reperf.tracing.locks import Contention
from reperf.tuples import NamedTuple

LOCK_FIELDS = {
    "contended": "contended",
    "wait_total": "total wait",
    "wait_max": "max wait",
    "wait_min": "min wait",
    "avg_wait": "avg wait",
}
_UNITS = (("h ", 3600 * 10**9), ("m ", 60 * 10**9), ("s ", 10**9), ("ms", 10**6), ("us", 10**3))
_LAST_HEADS = {
    "caller": ("type", "caller"),
    "thread": ("pid", "comm"),
    "address": ("address", "symbol"),
}


class LockStyle(NamedTuple):
    by: str
    fields: Sequence[str]
    separator: str | None = None  # times are then in nanoseconds
    heading: bool = True
    stacks: bool = False


def contention_lines(rows: Sequence[Contention], style: LockStyle) -> Iterator[str]:
    style = style._replace(stacks=style.stacks and style.by == "caller")
    return _separated(rows, style) if style.separator else _aligned(rows, style)


def _aligned(rows: Sequence[Contention], style: LockStyle) -> Iterator[str]:
    def line(cells: list[str], identity: str, name: str) -> str:
        widths = (10 if field == "contended" else 12 for field in style.fields)
        numbers = "".join(f"{cell:>{width}} " for cell, width in zip(cells, widths, strict=True))
        return f"{numbers}  {identity:>{16 if style.by == 'address' else 10}}   {name}"

    if style.heading:
        yield line([LOCK_FIELDS[field] for field in style.fields], *_LAST_HEADS[style.by])
        yield ""
    for row in rows:
        cells = [
            str(row.contended) if field == "contended" else _time(getattr(row, field))
            for field in style.fields
        ]
        if style.by == "address":
            yield line(cells, f"{row.identity:016x}", f"{row.name} ({_type_names(row)[1]})")
        else:
            yield line(cells, *_last_cells(row, style.by))
        if style.stacks:
            yield from (f"\t\t\t{address:#x}  {name}" for address, name in row.stack)


def _separated(rows: Sequence[Contention], style: LockStyle) -> Iterator[str]:
    joint = f"{style.separator} "
    if style.heading:
        heads = [*(LOCK_FIELDS[field] for field in style.fields), *_LAST_HEADS[style.by]]
        if style.stacks or style.by == "address":
            heads.append("stacktrace" if style.stacks else "type")
        yield f"# output: {joint.join(heads)}"
    for row in rows:
        cells = [*(str(getattr(row, field)) for field in style.fields), *_last_cells(row, style.by)]
        if style.stacks:
            cells.append(": ".join(f"{address:#x} {name}" for address, name in row.stack))
        yield joint.join(cells)


def _last_cells(row: Contention, by: str) -> tuple[str, ...]:
    if by == "thread":
        return str(row.identity), "Unknown" if row.identity == -1 else row.name
    if by == "address":
        return f"{row.identity:x}", row.name, _type_names(row)[1]
    return _type_names(row)[0], row.name


def _type_names(row: Contention) -> tuple[str, str]:
    return LOCK_TYPES.get(row.flags, ("unknown", "unknown"))


def _time(nanoseconds: int) -> str:
    for unit, size in _UNITS:
        if nanoseconds >= size:
            # In single precision, so that halves round as perf's do.
            (share,) = array("f", [array("f", [nanoseconds])[0] / size])
            return f"{share:.2f} {unit}"
    return f"{nanoseconds} ns"
