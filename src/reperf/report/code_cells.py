"""The cells of the columns that nearly every report has: object and symbol."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import cython

from reperf.profile.locations import number_alike
from reperf.report.labels import INLINED
from reperf.report.table import Cells
from reperf.text import printable
from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.types import I32, I64
    from reperf.profile.frames import FrameTable

if TYPE_CHECKING:
    from reperf.report.sort_keys import RowKeys

ADDRESS_WIDTH = 16
AFTER_ALL_NAMES = "\U0010ffff"
_LEVEL_FLAGS = int(FrameFlag.GUEST | FrameFlag.KERNEL)
_LEVELS = {
    0: "[.] ",
    int(FrameFlag.KERNEL): "[k] ",
    int(FrameFlag.GUEST): "[u] ",
    _LEVEL_FLAGS: "[g] ",
}


def object_cells(rows: RowKeys) -> Cells:
    return _for_each_location(rows, _object_cells)


def symbol_cells(rows: RowKeys, with_offsets: bool = False) -> Cells:
    return _for_each_location(rows, partial(_symbol_cells, with_offsets=with_offsets))


def _for_each_location(rows: RowKeys, make: Callable[[RowKeys], Cells]) -> Cells:
    """Rows of other threads or times share a location, and then share its cells."""
    distinct = list(dict.fromkeys(rows.locations))
    cells = make(rows._replace(locations=distinct))
    if len(distinct) == len(rows.locations):
        return cells
    of_rows = list(number_alike(rows.locations))
    return cells._replace(
        texts=list(map(cells.texts.__getitem__, of_rows)),
        ranks=list(map(cells.ranks.__getitem__, of_rows)),
    )


def _object_cells(rows: RowKeys) -> Cells:
    all_functions = rows.profile.names.functions
    functions = [all_functions[index] for index in rows.functions()]
    objects = [function.object for function in functions]
    names = {index: printable(rows.profile.objects[index].name) for index in set(objects)}
    width = max(map(len, names.values()), default=0)
    if "" in [function.name for function in functions]:
        width = max(width, ADDRESS_WIDTH)
    ranks = [names[index] if index else AFTER_ALL_NAMES for index in objects]
    return Cells([names[index] for index in objects], ranks, width)


def _symbol_cells(rows: RowKeys, with_offsets: cython.bint) -> Cells:
    frames: FrameTable = rows.profile.frames
    functions = rows.profile.names.functions
    texts, ranks = [], []
    names: list[str | None] = [None] * len(functions)  # an inlined one has a row in each caller
    width: I64 = 0
    frame: I32
    for frame, index in zip(rows.frames(), rows.functions(), strict=True):
        function = functions[index]
        if function.name:
            name = rank = names[index] = names[index] or printable(function.name)
            if with_offsets:
                distance = frames.offset_of(frame) - rows.profile.names.symbol(frame).offset
                name, rank = f"{name}+{distance:#x}", f"{name} {distance:16x}"
            width = max(width, len(name))
        else:
            is_whole = function.size and not with_offsets
            offset = function.offset if is_whole else frames.offset_of(frame)
            name = f"0x{offset:016x}" if offset else "0" * ADDRESS_WIDTH
            rank = AFTER_ALL_NAMES + name
            width = max(width, ADDRESS_WIDTH + 2)
        level = _LEVELS[frames.flags_of(frame) & _LEVEL_FLAGS]
        texts.append(level + name + INLINED if function.inlined else level + name)
        ranks.append(rank)
    return Cells(texts, ranks, width and width + len("[.] "), ragged=True)
