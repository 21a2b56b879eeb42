"""The frames of HotSpot's interpreter on x86-64.

It moves its return address down, to make room for its variables. So its caller's stack pointer is
not just above its frame record. It is kept in the word below.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.types import ALL_BITS, U64
    from reperf.dwarf.cfi.expression import DONE, FrameState
    from reperf.unwind.stepper import CALL_ALIGNMENT, RECORD_SIZE

NEAR = 4096  # more than its variables, or its monitors, take up
# How far below the record a word points at the last monitor. Java 8 has the first.
OLD_MONITORS, MONITORS = 64, 72


def callers_stack_pointer(state: FrameState, cfa: U64) -> U64:
    """For a frame with a record. That is the CFA, unless the frame is the interpreter's."""
    record: U64 = (cfa - RECORD_SIZE) & ALL_BITS
    if not (has_monitors(state, record, MONITORS) or has_monitors(state, record, OLD_MONITORS)):
        return cfa
    if state.load((record - 8) & ALL_BITS, 8) != DONE:
        return cfa
    is_near: cython.bint = ((state.value - cfa) & ALL_BITS) <= NEAR
    return state.value if is_near and not state.value % CALL_ALIGNMENT else cfa


def has_monitors(state: FrameState, record: U64, depth: U64) -> cython.bint:
    """With none, the word points at itself. Newer JVMs give that as an index from the record."""
    slot: U64 = (record - depth) & ALL_BITS
    if state.load(slot, 8) != DONE:
        return False
    as_index: U64 = (record + 8 * state.value) & ALL_BITS
    is_index: cython.bint = state.value > ALL_BITS - NEAR and as_index <= slot
    return is_index or ((slot - state.value) & ALL_BITS) <= NEAR
