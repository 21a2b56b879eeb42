"""Numbers the frames, edges and stacks that a worker found, in place of its local ids."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.profile.edges import EdgeTable
    from reperf.profile.frames import FrameTable
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.stack_numbers import add_new_stacks


def renumber(batch: SampleBatch, frames: FrameTable, edges: EdgeTable) -> None:
    """No worker may be reading the tables."""
    if len(batch.new_frames):
        _renumber_frames(batch, frames)
    if len(batch.new_edges):
        _renumber_edges(batch, edges)
    if batch.stack_table is not None:
        add_new_stacks(batch, batch.stack_table)


def _renumber_frames(batch: SampleBatch, frames: FrameTable) -> None:
    fresh: FrameTable = batch.new_frames
    numbers: IntList = IntList()
    frame: I32
    for frame in range(len(fresh)):
        numbers.append(
            frames.intern(fresh.object_of(frame), fresh.offset_of(frame), fresh.flags_of(frame))
        )
    ends = (batch.new_edges.source_frames, batch.new_edges.target_frames)
    for column in (batch.leaves, batch.data_frames, batch.frames, *ends):
        _replace_local_ids(column, numbers)
    fresh.clear()


def _renumber_edges(batch: SampleBatch, edges: EdgeTable) -> None:
    fresh: EdgeTable = batch.new_edges
    numbers: IntList = IntList()
    edge: I32
    for edge in range(len(fresh)):
        numbers.append(
            edges.intern(
                fresh.source_frames.items[edge],
                fresh.target_frames.items[edge],
                fresh.kinds.items[edge],
                fresh.sources.items[edge],
                fresh.targets.items[edge],
            )
        )
    _replace_local_ids(batch.branch_edges, numbers)
    fresh.clear()


def _replace_local_ids(column: IntList, numbers: IntList) -> None:
    index: I64
    for index in range(column.count):
        if column.items[index] < 0:
            column.items[index] = numbers.items[-1 - column.items[index]]
