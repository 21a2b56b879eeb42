"""Reads ahead in 32-bit ARM code, to learn what its exception table cannot say.

That table describes a function only between its prologue and its epilogue, and distributions leave
it out for most C code. Each path through a function leaves the stack alike, so any one will do.
"""

import struct
from collections import deque
from typing import NamedTuple

from reperf.unwind.arch import FrameShape
from reperf.unwind.arm_instructions import (
    LR,
    PC,
    SP,
    Effect,
    arm_effect,
    narrow_thumb_effect,
    wide_thumb_effect,
)

REACH = 4096  # bytes of code on either side
STEP_LIMIT = 400


class Outlook(NamedTuple):
    shape: FrameShape | None = None  # the whole frame, if a path led to a return
    unallocated: int = 0  # else how much of the frame the prologue has yet to build


class _Path(NamedTuple):
    position: int
    depth: int = 0  # how far the stack pointer has risen
    pushed: int = 0
    popped: tuple[tuple[int, int], ...] = ()  # each register, and the depth at which it lay
    has_called: bool = False

    def after(self, effect: Effect, size: int) -> "_Path":
        depth, popped = self.depth + effect.moves - 4 * effect.pushes.bit_count(), self.popped
        for register in range(effect.pops.bit_length()):
            if effect.pops >> register & 1:
                column = LR if register == PC else register
                if depth >= 0 and not self.pushed >> column & 1:
                    popped += ((column, depth),)
                depth += 4
        pushed, has_called = self.pushed | effect.pushes, self.has_called or effect.calls
        return _Path(self.position + size, depth, pushed, popped, has_called)

    def shape(self) -> FrameShape | None:
        """The frame, if the path ends here and has the return address."""
        saved = {register: slot - self.depth for register, slot in self.popped}
        is_lost = self.has_called and LR not in saved and not self.pushed >> LR & 1
        return None if self.depth < 0 or is_lost else FrameShape(SP, self.depth, LR, saved)


def look_ahead(code: bytes, start: int, past_calls: bool, after_call: bool = False) -> Outlook:
    """`code` begins on a word boundary. Past a call the outlook is a guess: it may not return."""
    is_arm = _is_arm(code, start)
    paths = deque([_Path(start, has_called=after_call)])
    seen: set[int] = set()
    unallocated = None
    while paths and len(seen) < STEP_LIMIT:
        path = paths.popleft()
        position = path.position
        if position in seen or not 0 <= position <= len(code) - 4:
            continue
        seen.add(position)
        effect, size = _decode(code, position, is_arm)
        if path.has_called and effect.pushes >> LR & 1:  # the next function has begun
            continue
        path = path.after(effect, size)
        is_tail_call = effect.jumps and LR in dict(path.popped)
        if effect.returns or effect.pops >> PC or is_tail_call:
            if shape := path.shape():
                return Outlook(shape)
        elif effect.calls and not past_calls:
            unallocated = max(-path.depth, 0) if unallocated is None else unallocated
        elif not effect.is_opaque:
            if not effect.jumps:
                paths.append(path)
            if effect.distance is not None:
                paths.append(path._replace(position=position + effect.distance))
    return Outlook(unallocated=unallocated or 0)


def _is_arm(code: bytes, start: int) -> bool:
    """A sample does not say which instruction set runs. Most ARM instructions are unconditional."""
    conditions = [byte >> 4 for byte in code[start + 3 : start + 32 : 4]]
    return start % 4 == 0 and 2 * conditions.count(0xE) > len(conditions)


def _decode(code: bytes, position: int, is_arm: bool) -> tuple[Effect, int]:
    first, second = struct.unpack_from("<HH", code, position)
    if is_arm:
        return arm_effect(second << 16 | first), 4
    if first < 0xE800:
        return narrow_thumb_effect(first), 2
    return wide_thumb_effect(first << 16 | second), 4
