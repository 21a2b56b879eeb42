"""Reads ahead in 32-bit ARM code, to learn what its exception table cannot say.

That table describes a function only between its prologue and its epilogue, and distributions leave
it out for most C code. Each path through a function leaves the stack alike, so any one will do.
"""

import struct
from collections import deque
from collections.abc import Mapping

from reperf.dwarf.cfi.exidx import LR, PC, SP
from reperf.tuples import NamedTuple
from reperf.unwind.arch import FrameShape
from reperf.unwind.arm.instructions import (
    Effect,
    arm_effect,
    narrow_thumb_effect,
    wide_thumb_effect,
)

REACH = 4096  # bytes of code on either side
STEP_LIMIT = 400
EPILOGUE_STEPS = 4


class Outlook(NamedTuple):
    """A path to a return gives the whole frame. One to a call says what the prologue has yet to do:
    `pending` is how far above the present stack pointer it will leave sp and any frame pointer.
    """

    shape: FrameShape | None = None
    pending: Mapping[int, int] | None = None


class _Path(NamedTuple):
    position: int
    depth: int = 0  # how far the stack pointer has risen
    pushed: int = 0
    popped: tuple[tuple[int, int], ...] = ()  # each register, and the depth at which it lay
    pointers: tuple[tuple[int, int], ...] = ()  # each register, and the depth at which it points
    lost_link: bool = False  # the link register's present value may not be the return address
    at_branch: FrameShape | None = None  # the frame, if the last branch was a tail call

    def after(self, effect: Effect, size: int) -> "_Path":
        depth, popped = self.depth + effect.moves - 4 * effect.pushes.bit_count(), self.popped
        for register in range(effect.pops.bit_length()):
            if effect.pops >> register & 1:
                column = LR if register == PC else register
                if depth >= 0 and not self.pushed >> column & 1:
                    popped += ((column, depth),)
                depth += 4
        pointers = self.pointers
        if effect.points:
            pointers += ((effect.points[0], depth + effect.points[1]),)
        pushed = self.pushed | effect.pushes
        lost_link = self.lost_link or effect.calls or effect.moves_link
        return _Path(
            self.position + size, depth, pushed, popped, pointers, lost_link, self.at_branch
        )

    def branch_to(self, position: int) -> "_Path":
        at_branch = self.at_branch if self.pushed else self.shape()
        return self._replace(position=position, at_branch=at_branch)

    def shape(self) -> FrameShape | None:
        """The frame, if the path ends here and has the return address."""
        saved = {register: slot - self.depth for register, slot in self.popped}
        is_lost = self.lost_link and LR not in saved and not self.pushed >> LR & 1
        return None if self.depth < 0 or is_lost else FrameShape(SP, self.depth, LR, saved)

    def outlook_at_call(self) -> Outlook:
        """A prologue that lies beyond a branch may be another function's."""
        if self.at_branch and self.pushed >> LR & 1:
            return Outlook(self.at_branch)
        return Outlook(pending={**dict(self.pointers), SP: min(self.depth, 0)})


def look_ahead(
    code: bytes, start: int, past_calls: bool, after_call: bool = False, steps: int = STEP_LIMIT
) -> Outlook:
    """`code` begins on a word boundary. Past a call the outlook is a guess: it may not return."""
    is_arm = _is_arm(code, start)
    paths = deque([_Path(start, lost_link=after_call)])
    seen: set[int] = set()
    at_call = None
    while paths and len(seen) < steps:
        before = paths.popleft()
        position = before.position
        if position in seen or not 0 <= position <= len(code) - 4:
            continue
        seen.add(position)
        effect, size = _decode(code, position, is_arm)
        if before.lost_link and effect.pushes >> LR & 1:  # the next function has begun
            continue
        path = before.after(effect, size)
        is_tail_call = effect.jumps and LR in dict(path.popped)
        if effect.returns or effect.pops >> PC or is_tail_call:
            if shape := path.shape():
                return Outlook(shape)
        elif effect.calls and not past_calls:
            if at_call is None and not before.lost_link:
                at_call = path.outlook_at_call()
        elif not effect.is_opaque:
            if not effect.jumps:
                paths.append(path)
            if effect.distance is not None:
                paths.append(path.branch_to(position + effect.distance))
    return at_call or Outlook()


def _is_arm(code: bytes, start: int) -> bool:
    """A sample does not say which instruction set runs. Most ARM instructions are unconditional."""

    def is_mostly_arm(first: int, end: int) -> bool:
        conditions = [byte >> 4 for byte in code[max(first, 0) + 3 : end : 4]]
        return 2 * conditions.count(0xE) > len(conditions)

    # Constants follow a function, so near its end the code before has to tell.
    return start % 4 == 0 and (
        is_mostly_arm(start, start + 32)
        or (is_mostly_arm(start, start + 4) and is_mostly_arm(start - 28, start + 4))
    )


def _decode(code: bytes, position: int, is_arm: bool) -> tuple[Effect, int]:
    first, second = struct.unpack_from("<HH", code, position)
    if is_arm:
        return arm_effect(second << 16 | first), 4
    if first < 0xE800:
        return narrow_thumb_effect(first), 2
    return wide_thumb_effect(first << 16 | second), 4
