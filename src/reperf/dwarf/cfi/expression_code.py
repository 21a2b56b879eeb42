"""Rewrites a DWARF expression in a small subset of DWARF's operations, each with one operand."""

import struct

import cython

from reperf.base.cursor import Cursor
from reperf.errors import CorruptInput

if not cython.compiled:
    from reperf.base.types import ALL_BITS
    from reperf.dwarf.cfi import constants as dw

Step = tuple[int, int]  # an operation and its operand

LENGTH_LIMIT = 1024
MALFORMED = 0  # no DWARF operation has this number
_FAMILY = 32  # how many operations DW_OP_lit0, DW_OP_reg0 and DW_OP_breg0 each begin
_UNKNOWN_REGISTER = 255  # any larger number is as unknown as this one

_ARITHMETIC = (
    *range(dw.DW_OP_abs, dw.DW_OP_mul + 1),
    dw.DW_OP_or,
    dw.DW_OP_plus,
    *range(dw.DW_OP_shl, dw.DW_OP_xor + 1),
    *range(dw.DW_OP_eq, dw.DW_OP_ne + 1),
)
_WITHOUT_OPERAND: dict[int, list[Step]] = {
    dw.DW_OP_dup: [(dw.DW_OP_pick, 0)],
    dw.DW_OP_drop: [(dw.DW_OP_drop, 0)],
    dw.DW_OP_over: [(dw.DW_OP_pick, 1)],
    dw.DW_OP_swap: [(dw.DW_OP_swap, 1)],
    dw.DW_OP_rot: [(dw.DW_OP_rot, 2)],
    dw.DW_OP_neg: [(dw.DW_OP_const8u, ALL_BITS), (dw.DW_OP_mul, 0)],
    dw.DW_OP_not: [(dw.DW_OP_const8u, ALL_BITS), (dw.DW_OP_xor, 0)],
    dw.DW_OP_nop: [],
    dw.DW_OP_stack_value: [(dw.DW_OP_stack_value, 0)],
    **{operation: [(operation, 0)] for operation in _ARITHMETIC},
    **{dw.DW_OP_lit0 + number: [(dw.DW_OP_const8u, number)] for number in range(_FAMILY)},
    **{dw.DW_OP_reg0 + number: [(dw.DW_OP_regx, number)] for number in range(_FAMILY)},
}


def decode_expression(code: bytes, big_endian: bool, word_size: int) -> list[Step]:
    """Branches hold the index of their target. An expression that is malformed fails when run."""
    if len(code) > LENGTH_LIMIT:
        return [(MALFORMED, 0)]
    cursor = Cursor(code, "expression", big_endian)
    steps: list[Step] = []
    index_at = {0: 0}
    try:
        while cursor.position < len(code):
            steps += _read_operation(cursor, word_size)
            index_at[cursor.position] = len(steps)
        return [
            (
                operation,
                index_at[operand] if operation in (dw.DW_OP_bra, dw.DW_OP_skip) else operand,
            )
            for operation, operand in [*steps, (dw.DW_OP_stack_value, 0)]
        ]
    except (CorruptInput, KeyError):
        return [(MALFORMED, 0)]


def encode_load(register: int, slot: int, addend: int) -> bytes:
    """Little-endian."""
    add = bytes([dw.DW_OP_plus])
    slot_code, addend_code = (struct.pack("<Bq", dw.DW_OP_const8s, n) for n in (slot, addend))
    start = bytes([dw.DW_OP_breg0 + register, 0])
    return start + slot_code + add + bytes([dw.DW_OP_deref]) + addend_code + add


def _read_operation(cursor: Cursor, word_size: int) -> list[Step]:
    operation = cursor.u8()
    if operation in _WITHOUT_OPERAND:
        return _WITHOUT_OPERAND[operation]
    if operation == dw.DW_OP_addr:
        return [_constant(cursor.read_unsigned(word_size))]
    if operation == dw.DW_OP_deref:
        return [(dw.DW_OP_deref_size, word_size)]
    if dw.DW_OP_const1u <= operation <= dw.DW_OP_const8s:  # each size unsigned, then signed
        size_log, is_signed = divmod(operation - dw.DW_OP_const1u, 2)
        read = cursor.read_signed if is_signed else cursor.read_unsigned
        return [_constant(read(1 << size_log))]
    if operation == dw.DW_OP_constu:
        return [_constant(cursor.uleb())]
    if operation == dw.DW_OP_consts:
        return [_constant(cursor.sleb())]
    if operation == dw.DW_OP_pick:
        return [(dw.DW_OP_pick, cursor.u8())]
    if operation == dw.DW_OP_plus_uconst:
        return [_constant(cursor.uleb()), (dw.DW_OP_plus, 0)]
    if operation in (dw.DW_OP_bra, dw.DW_OP_skip):
        distance = cursor.read_signed(2)
        return [(operation, cursor.position + distance)]
    if 0 <= operation - dw.DW_OP_breg0 < _FAMILY:
        return [_register(operation - dw.DW_OP_breg0), _constant(cursor.sleb()), (dw.DW_OP_plus, 0)]
    if operation == dw.DW_OP_bregx:
        return [_register(cursor.uleb()), _constant(cursor.sleb()), (dw.DW_OP_plus, 0)]
    if operation == dw.DW_OP_regx:
        return [_register(cursor.uleb())]
    if operation == dw.DW_OP_deref_size and 0 < (size := cursor.u8()) <= word_size:
        return [(dw.DW_OP_deref_size, size)]
    raise CorruptInput(f"operation {operation:#x} has no meaning in a call-frame rule")


def _constant(value: int) -> Step:
    return dw.DW_OP_const8u, value & ALL_BITS


def _register(number: int) -> Step:
    return dw.DW_OP_regx, min(number, _UNKNOWN_REGISTER)
