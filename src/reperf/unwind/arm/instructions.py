"""What ARM and Thumb instructions do to the stack and to the flow of control."""

from reperf.base.bits import arm_immediate, rotate_right, sign_extend
from reperf.dwarf.cfi.exidx import LR, PC, SP
from reperf.tuples import NamedTuple


class Effect(NamedTuple):
    moves: int = 0  # bytes added to the stack pointer
    pushes: int = 0  # one bit a register
    pops: int = 0
    calls: bool = False
    returns: bool = False
    jumps: bool = False  # always, so that the next instruction does not follow
    distance: int | None = None  # to the target of a branch, from this instruction
    points: tuple[int, int] | None = None  # it sets this register to sp plus this offset
    moves_link: bool = False  # to or from memory, but not by a push or a pop
    is_opaque: bool = False  # it changes sp or pc in a way that we do not follow


def arm_effect(word: int) -> Effect:
    condition, target = word >> 28, word >> 12 & 0xF
    if effect := _multiple_transfer(word):
        return effect
    if word & 0x0FFF_0FFF == 0x052D_0004:
        return Effect(pushes=1 << target)
    if word & 0x0FFF_0FFF == 0x049D_0004:
        return Effect(pops=1 << target)
    if word & 0x0FFF_F000 in (0x028D_D000, 0x024D_D000):  # add or sub sp, sp, #n
        size = arm_immediate(word)
        return Effect(moves=size if word & 0x0080_0000 else -size)
    if word & 0x0FFF_0000 == 0x028D_0000 and target < SP:
        return Effect(points=(target, arm_immediate(word)))
    if word & 0x0FFF_0FFF == 0x01A0_000D and target < SP:
        return Effect(points=(target, 0))
    if word & 0x0FEF_F000 == 0x058D_E000:
        return Effect(moves_link=True)
    if word & 0x0FFF_FFFF in (0x012F_FF1E, 0x01A0_F00E):  # bx lr; mov pc, lr
        return Effect(returns=True)
    if word & 0x0FFF_FFF0 == 0x012F_FF30:  # blx to a register
        return Effect(calls=True)
    if word & 0x0E00_0000 == 0x0A00_0000:  # bl, blx and b
        if condition == 0xF or word & 0x0100_0000:
            return Effect(calls=True)
        return Effect(jumps=condition == 0xE, distance=8 + 4 * sign_extend(word, 24))
    if word & 0x0E10_0000 == 0x0810_0000:  # an ldm that is not a pop
        return Effect(is_opaque=bool(word & (1 << SP | 1 << PC)), moves_link=bool(word >> LR & 1))
    is_transfer = word & 0x0C00_0000 == 0x0400_0000 or word & 0x0E00_0090 == 0x90
    writes_back = is_transfer and word >> 16 & 0xF == SP and word & 0x0120_0000 != 0x0100_0000
    return Effect(is_opaque=writes_back or (not word & 0x0800_0000 and target in (SP, PC)))


def narrow_thumb_effect(half: int) -> Effect:
    if half & 0xFE00 == 0xB400:
        return Effect(pushes=half & 0xFF | (half & 0x100) << 6)
    if half & 0xFE00 == 0xBC00:
        return Effect(pops=half & 0xFF | (half & 0x100) << 7)
    if half & 0xFF00 == 0xB000:  # add or sub sp, #n
        return Effect(moves=(-4 if half & 0x80 else 4) * (half & 0x7F))
    if half & 0xF800 == 0xA800:
        return Effect(points=(half >> 8 & 7, 4 * (half & 0xFF)))
    if half & 0xFF78 == 0x4668 and (target := half >> 4 & 8 | half & 7) < SP:
        return Effect(points=(target, 0))
    if half in (0x4770, 0x46F7):  # bx lr; mov pc, lr
        return Effect(returns=True)
    if half & 0xFF00 == 0x4700:  # blx or bx to a register
        return Effect(calls=True) if half & 0x80 else Effect(jumps=True)
    if half & 0xF800 == 0xE000:
        return Effect(jumps=True, distance=4 + 2 * sign_extend(half, 11))
    if 0xD000 <= half < 0xDE00:
        return Effect(distance=4 + 2 * sign_extend(half, 8))
    if half & 0xF500 == 0xB100:  # cbz, cbnz
        return Effect(distance=4 + (half >> 3 & 0x40 | half >> 2 & 0x3E))
    return Effect(is_opaque=half >> 8 == 0xDE or half & 0xFD85 == 0x4485)  # udf; into sp or pc


def wide_thumb_effect(word: int) -> Effect:
    """The first halfword is the upper half of `word`."""
    if word >> 28 == 0xE and (effect := _multiple_transfer(word)):
        return effect
    if word & 0xFFFF_0FFF == 0xF84D_0D04:
        return Effect(pushes=1 << (word >> 12 & 0xF))
    if word & 0xFFFF_0FFF == 0xF85D_0B04:
        return Effect(pops=1 << (word >> 12 & 0xF))
    if word & 0xFBFF_8F00 in (0xF10D_0D00, 0xF1AD_0D00, 0xF20D_0D00, 0xF2AD_0D00):
        return Effect(moves=_wide_addend(word))
    if word & 0xFBFF_8000 in (0xF10D_0000, 0xF20D_0000):
        return Effect(points=(word >> 8 & 0xF, _wide_addend(word)))
    if word & 0xFFEF_F000 == 0xF8CD_E000 or word & 0xFFEF_0F00 == 0xE9CD_0E00:  # one word or two
        return Effect(moves_link=True)
    if word & 0xF800_8000 == 0xF000_8000:
        return _wide_branch(word)
    writes_sp = word & 0xFE00_0F00 == 0xEA00_0D00 or word & 0xF800_8F00 == 0xF000_0D00
    writes_back = word & 0xFE2F_0000 == 0xE82D_0000 or word & 0xFE8F_0900 == 0xF80D_0900
    loads_pc = word & 0xFFF0_FFE0 == 0xE8D0_F000 or word & 0xFF70_F000 == 0xF850_F000  # tbb, ldr
    return Effect(is_opaque=writes_sp or writes_back or loads_pc)


def _wide_addend(word: int) -> int:
    size = word >> 15 & 0x800 | word >> 4 & 0x700 | word & 0xFF
    if not word & 0x0200_0000 and size > 0xFF:  # add.w and sub.w rotate; addw and subw do not
        size = rotate_right(0x80 | size & 0x7F, size >> 7)
    return -size if word & 0x0080_0000 else size


def _wide_branch(word: int) -> Effect:
    if word & 0x4000:
        return Effect(calls=True)
    if not word & 0x1000 and word & 0x0380_0000 == 0x0380_0000:  # barriers and hints
        return Effect()
    # Only a near target is of use, and there the scattered upper bits all equal the sign.
    distance = 4 + 2 * sign_extend(word >> 5 & 0x1_F800 | word & 0x7FF, 17)
    is_backward = bool(word & 0x0400_0000)
    if word & 0x1000:
        is_near = word & 0x03C0_2800 == (0x03C0_2800 if is_backward else 0x2800)
    else:
        is_near = word & 0x2800 == (0x2800 if is_backward else 0)
    is_near = is_near and is_backward == bool(word & 0x0020_0000)
    return Effect(jumps=bool(word & 0x1000), distance=distance if is_near else None)


def _multiple_transfer(word: int) -> Effect | None:
    """The encodings that both instruction sets share, less ARM's condition."""
    if word & 0x0FFF_0000 == 0x092D_0000:
        return Effect(pushes=word & 0xFFFF)
    if word & 0x0FFF_0000 == 0x08BD_0000:
        return Effect(pops=word & 0xFFFF)
    if word & 0x0FBF_0E00 == 0x0D2D_0A00:  # vpush
        return Effect(moves=-4 * (word & 0xFF))
    if word & 0x0FBF_0E00 == 0x0CBD_0A00:  # vpop
        return Effect(moves=4 * (word & 0xFF))
    return None
