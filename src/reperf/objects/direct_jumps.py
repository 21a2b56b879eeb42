"""The jumps of x86 and arm64 whose target the instruction itself gives."""

from reperf.base.bits import sign_extend
from reperf.objects.x86_encoding import MAP_0F, ONE_BYTE_MAP, Encoding
from reperf.tuples import NamedTuple

_SHORT_JCC, _NEAR_JCC, _JMP = range(0x70, 0x80), range(0x80, 0x90), (0xE9, 0xEB)
# The mask and value, the first bit and width of the distance, and whether it is conditional.
_ARM64_BRANCHES = (
    (0xFC00_0000, 0x1400_0000, 0, 26, False),  # B
    (0xFF00_0000, 0x5400_0000, 5, 19, True),  # B.cond
    (0x7E00_0000, 0x3400_0000, 5, 19, True),  # CBZ and CBNZ
    (0x7E00_0000, 0x3600_0000, 5, 14, True),  # TBZ and TBNZ
)


class Jump(NamedTuple):
    is_conditional: bool
    distance: int  # in bytes, from its own start


def x86_jump(encoding: Encoding) -> Jump | None:
    """JMP and Jcc."""
    if encoding.opcode_map == ONE_BYTE_MAP and encoding.opcode in (*_JMP, *_SHORT_JCC):
        return Jump(encoding.opcode in _SHORT_JCC, x86_distance(encoding))
    if encoding.opcode_map == MAP_0F and not encoding.is_vector and encoding.opcode in _NEAR_JCC:
        return Jump(True, x86_distance(encoding))
    return None


def x86_distance(encoding: Encoding) -> int:
    return encoding.size + int.from_bytes(encoding.operands, "little", signed=True)


def arm64_jump(word: int) -> Jump | None:
    for mask, value, first, width, is_conditional in _ARM64_BRANCHES:
        if word & mask == value:
            return Jump(is_conditional, 4 * sign_extend(word >> first, width))
    return None
