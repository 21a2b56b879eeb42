"""Bit fields of any width, in Python integers."""


def sign_extend(value: int, bits: int) -> int:
    """Reads the low `bits` bits of `value` as two's complement."""
    sign = 1 << bits - 1
    return (value & 2 * sign - 1 ^ sign) - sign
