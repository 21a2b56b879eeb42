"""The C types and masks of `types.pxd`, as the interpreter and the type checker see them."""

from array import array
from mmap import mmap
from typing import TypeAlias

U8: TypeAlias = int
U16: TypeAlias = int
U32: TypeAlias = int
U64: TypeAlias = int
I32: TypeAlias = int
I64: TypeAlias = int

ALL_BITS = 0xFFFF_FFFF_FFFF_FFFF
LOW_HALF = 0xFFFF_FFFF

Buffer: TypeAlias = bytes | bytearray | memoryview | mmap  # stays a Python object when compiled
Bytes: TypeAlias = Buffer
U8s: TypeAlias = bytearray | memoryview | mmap
I32s: TypeAlias = "array[int]"
U64s: TypeAlias = "array[int]"
