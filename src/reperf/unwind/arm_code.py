"""Reads ahead in 32-bit ARM code, to learn what its exception table cannot say.

That table describes a function only between its prologue and its epilogue, and a sample may fall
anywhere. Each path through a function leaves the stack alike, so any one path will do.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from reperf.unwind.arch import FrameShape

WINDOW = 128  # bytes of code

_SP, _LR, _PC = 13, 14, 15


class Outlook(NamedTuple):
    shape: FrameShape | None = None  # the whole frame, if the path led to a return
    unallocated: int = 0  # else how much of the frame the prologue has yet to build


class _Effect(NamedTuple):
    """What an instruction does to the stack and to the flow of control."""

    moves: int = 0  # bytes added to the stack pointer
    pushes: int = 0  # one bit a register
    pops: int = 0
    returns: bool = False
    jumps: bool = False
    ends_path: bool = False  # a call, or something that we do not follow


def look_ahead(code: bytes, is_word_aligned: bool) -> Outlook:
    words = [word for (word,) in struct.iter_unpack("<I", code[: len(code) & ~3])]
    # The sample does not say which instruction set runs. Most ARM instructions are unconditional.
    is_arm = is_word_aligned and 2 * sum(word >> 28 == 0xE for word in words[:8]) > len(words[:8])
    depth = 0
    popped: dict[int, int] = {}
    pushed = 0
    for effect in map(_arm_effect, words) if is_arm else _thumb_effects(code):
        pushed |= effect.pushes
        depth += effect.moves - 4 * effect.pushes.bit_count()
        for register in range(16):
            if effect.pops >> register & 1:
                if depth >= 0 and not pushed >> register & 1:
                    popped[_LR if register == _PC else register] = depth
                depth += 4
        is_tail_call = effect.jumps and _LR in popped
        if (effect.returns or effect.pops >> _PC or is_tail_call) and depth >= 0:
            saved = {register: slot - depth for register, slot in popped.items()}
            return Outlook(shape=FrameShape(_SP, depth, _LR, saved))
        if effect.jumps or effect.ends_path or effect.returns or effect.pops >> _PC:
            break
    return Outlook(unallocated=max(-depth, 0))


def _wide_transfer(word: int) -> _Effect | None:
    """The encodings that both instruction sets share, less ARM's condition."""
    if word & 0x0FFF_0000 == 0x092D_0000:
        return _Effect(pushes=word & 0xFFFF)
    if word & 0x0FFF_0000 == 0x08BD_0000:
        return _Effect(pops=word & 0xFFFF)
    if word & 0x0FBF_0E00 == 0x0D2D_0A00:  # vpush
        return _Effect(moves=-4 * (word & 0xFF))
    if word & 0x0FBF_0E00 == 0x0CBD_0A00:  # vpop
        return _Effect(moves=4 * (word & 0xFF))
    return None


def _arm_effect(word: int) -> _Effect:
    always, target = word >> 28 == 0xE, word >> 12 & 0xF
    if effect := _wide_transfer(word):
        return effect
    if word & 0x0FFF_0FFF == 0x052D_0004:
        return _Effect(pushes=1 << target)
    if word & 0x0FFF_0FFF == 0x049D_0004:
        return _Effect(pops=1 << target)
    if word & 0x0FFF_F000 in (0x028D_D000, 0x024D_D000):  # add or sub sp, sp, #n
        size = _rotated(word & 0xFF, word >> 7 & 0x1E)
        return _Effect(moves=size if word & 0x0080_0000 else -size)
    if word & 0x0FFF_FFFF in (0x012F_FF1E, 0x01A0_F00E):  # bx lr; mov pc, lr
        return _Effect(returns=True)
    if word & 0x0E00_0000 == 0x0A00_0000:  # b, bl, blx
        return _Effect(jumps=always, ends_path=word >> 28 == 0xF or word & 0x0100_0000 != 0)
    writes_back = word & 0x080F_0000 == 0x000D_0000 and word & 0x0520_0000 in (
        0x0520_0000,
        0x0400_0000,
    )
    return _Effect(ends_path=writes_back or (word & 0x0800_0000 == 0 and target in (_SP, _PC)))


def _thumb_effects(code: bytes) -> Iterator[_Effect]:
    halves = (half for (half,) in struct.iter_unpack("<H", code[: len(code) & ~1]))
    for half in halves:
        yield _narrow_effect(half) if half < 0xE800 else _wide_effect(half << 16 | next(halves, 0))


def _narrow_effect(half: int) -> _Effect:
    if half & 0xFE00 == 0xB400:
        return _Effect(pushes=half & 0xFF | (half & 0x100) << 6)
    if half & 0xFE00 == 0xBC00:
        return _Effect(pops=half & 0xFF | (half & 0x100) << 7)
    if half & 0xFF00 == 0xB000:  # add or sub sp, #n
        return _Effect(moves=(-4 if half & 0x80 else 4) * (half & 0x7F))
    if half in (0x4770, 0x46F7):  # bx lr; mov pc, lr
        return _Effect(returns=True)
    if half & 0xF800 == 0xE000 or half & 0xFF80 == 0x4700:  # b, bx
        return _Effect(jumps=True)
    # blx; udf; an add or mov into sp or pc
    return _Effect(ends_path=half >> 8 in (0x47, 0xDE) or half & 0xFD85 == 0x4485)


def _wide_effect(word: int) -> _Effect:
    if word >> 28 == 0xE and (effect := _wide_transfer(word)):
        return effect
    if word & 0xFFFF_0FFF == 0xF84D_0D04:
        return _Effect(pushes=1 << (word >> 12 & 0xF))
    if word & 0xFFFF_0FFF == 0xF85D_0B04:
        return _Effect(pops=1 << (word >> 12 & 0xF))
    if word & 0xFFFF_FF00 in (0xF85D_FB00, 0xF85D_EB00):  # ldr pc or lr, [sp], #n
        return _Effect(ends_path=True)
    if word & 0xFBFF_8F00 in (0xF10D_0D00, 0xF1AD_0D00, 0xF20D_0D00, 0xF2AD_0D00):
        size = word >> 15 & 0x800 | word >> 4 & 0x700 | word & 0xFF
        if not word & 0x0200_0000 and size > 0xFF:  # add.w and sub.w rotate; addw and subw do not
            size = _rotated(0x80 | size & 0x7F, size >> 7)
        return _Effect(moves=-size if word & 0x0080_0000 else size)
    if word & 0xF800_8000 == 0xF000_8000:  # b.w, bl, blx, and conditional branches
        return _Effect(jumps=word & 0x5000 == 0x1000, ends_path=word & 0x4000 != 0)
    writes_sp = word & 0xFE00_0F00 == 0xEA00_0D00 or word & 0xF800_8F00 == 0xF000_0D00
    writes_back = word & 0xFE2F_0000 == 0xE82D_0000
    branches = word & 0xFFF0_FFE0 == 0xE8D0_F000 or word & 0xFF70_F000 == 0xF850_F000  # tbb, ldr pc
    return _Effect(ends_path=writes_sp or writes_back or branches)


def _rotated(value: int, right: int) -> int:
    return (value >> right | value << 32 - right) & 0xFFFF_FFFF
