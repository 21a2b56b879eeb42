"""The cells of the columns that nearly every report has: object and symbol."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import cython

from reperf.base.object_lists import picked
from reperf.profile.locations import bounded_functions
from reperf.report.labels import INLINED
from reperf.report.table import Cells
from reperf.text import printable
from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, filled_ints
    from reperf.base.types import I32, I64, U64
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
    return _shared_cells(rows, _object_cells, False)


def symbol_cells(rows: RowKeys, with_offsets: bool = False) -> Cells:
    cells = _shared_cells(rows, partial(_symbol_cells, with_offsets=with_offsets), with_offsets)
    return cells._replace(function_of=rows.function_of)


def _shared_cells(rows: RowKeys, make: Callable[[RowKeys], Cells], by_frame: cython.bint) -> Cells:
    """A function has a row in each thread and, if inlined, in each caller. They share a cell."""
    frame_table: FrameTable = rows.profile.frames
    frames: IntList = rows.table.frames
    functions: IntList = rows.table.functions
    is_bounded: IntList = bounded_functions(rows.profile)
    locations: IntList = IntList(rows.locations)
    cell_numbers: Interner = Interner()
    row_cells: IntList = filled_ints(locations.count, 0)
    cell_locations: list[int] = []
    row: I64
    for row in range(locations.count):
        frame: I32 = frames.items[locations.items[row]]
        function: I32 = functions.items[locations.items[row]]
        if by_frame or not is_bounded.items[function]:
            row_cells.items[row] = cell_numbers.intern(-1 - frame, function)
        else:
            level: U64 = frame_table.flags_of(frame) & _LEVEL_FLAGS
            row_cells.items[row] = cell_numbers.intern(function, level)
        if row_cells.items[row] == len(cell_locations):
            cell_locations.append(locations.items[row])
    cells = make(rows._replace(locations=cell_locations))
    return cells._replace(
        texts=picked(cells.texts, row_cells), ranks=picked(cells.ranks, row_cells)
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
    width: I64 = 0
    frame: I32
    for frame, index in zip(rows.frames(), rows.functions(), strict=True):
        function = functions[index]
        if function.name:
            name = rank = printable(function.name)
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
