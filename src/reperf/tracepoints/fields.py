"""The fields of a tracepoint's record: where each lies, and how to read it."""

import re
import struct
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import lru_cache
from typing import Literal

from reperf.text import decode_name
from reperf.tuples import NamedTuple

FieldValue = int | bool | str | bytes | list[int]
# Given a kernel address, the function that holds it and the distance from that function's start.
SymbolLookup = Callable[[int], tuple[str, int] | None]

_INTEGER_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}
_FIELD_LINE = re.compile(
    r"\s*field(?: special)?:([^;]{1,256});\s*offset:(\d{1,5});\s*size:(\d{1,5});(?:\s*signed:(\d))?"
)
_DECLARATION = re.compile(r"(.*[\s*\]])(\w+)(?:\[(.*)\])?", re.ASCII)
_QUALIFIERS = re.compile(r"\b(?:const|volatile|__data_loc|__rel_loc)\b|\[\]")


class Unprintable(Exception):
    """A format, or one record of it, that we cannot print with certainty."""


class TracedKernel(NamedTuple):
    big_endian: bool
    long_size: int
    strings: Mapping[int, str]  # the constant strings that a record may point at, by address

    @property
    def byte_order(self) -> Literal["big", "little"]:
        return "big" if self.big_endian else "little"

    def integers(self, content: bytes, size: int, signed: bool = False) -> list[int]:
        if size not in _INTEGER_CODES:
            raise Unprintable(f"an array of {size}-byte integers")
        code = IntegerType(8 * size, signed).struct_code
        layout = f"{'>' if self.big_endian else '<'}{len(content) // size}{code}"
        return list(struct.unpack_from(layout, content))


class IntegerType(NamedTuple):
    bits: int
    signed: bool

    @property
    def struct_code(self) -> str:
        code = _INTEGER_CODES[self.bits // 8]
        return code.lower() if self.signed else code

    def wrap(self, value: int) -> int:
        half = 1 << self.bits - 1 if self.signed else 0
        return (value + half & (1 << self.bits) - 1) - half


class Storage(Enum):
    SCALAR = auto()
    ARRAY = auto()
    TAIL = auto()  # the rest of the record
    DYNAMIC = auto()  # the field holds a length, and an offset from the start of the record
    RELATIVE = auto()  # the same, with the offset from the end of the field


class Field(NamedTuple):
    name: str
    type_name: str  # of one element, without qualifiers
    offset: int
    size: int
    signed: bool
    storage: Storage
    length: int | None  # the number of elements, where the declaration gives it

    @property
    def is_text(self) -> bool:
        # The kernel declares the bytes that it copies from a write() as characters too.
        is_data = self.name.endswith("buf_val")
        return self.storage is not Storage.SCALAR and self.type_name == "char" and not is_data

    def element_size(self, kernel: TracedKernel) -> int | None:
        if self.storage is Storage.ARRAY and self.length:
            return self.size // self.length
        known = integer_type(self.type_name, kernel)
        return known.bits // 8 if known else None

    def element(self, index: int, kernel: TracedKernel) -> "Field | None":
        size = self.element_size(kernel) or 0
        if self.storage is not Storage.ARRAY or size not in _INTEGER_CODES:
            return None
        if (index + 1) * size > self.size:
            return None
        offset = self.offset + index * size
        return self._replace(offset=offset, size=size, storage=Storage.SCALAR, length=None)

    def narrowed(self, kernel: TracedKernel) -> "Field":
        """A system call's argument fills a word, of which only its declared type counts."""
        declared = integer_type(self.type_name, kernel)
        if self.storage is not Storage.SCALAR or not declared or declared.bits >= 8 * self.size:
            return self
        size = declared.bits // 8
        offset = self.offset + (self.size - size if kernel.big_endian else 0)
        return self._replace(offset=offset, size=size, signed=declared.signed)

    def number_reader(self, kernel: TracedKernel) -> Callable[[bytes], int]:
        """The function raises struct.error on a record that is too short."""
        code = IntegerType(8 * self.size, self.signed).struct_code
        unpack = struct.Struct(
            f"{'>' if kernel.big_endian else '<'}{self.offset}x{code}"
        ).unpack_from
        return lambda raw: unpack(raw)[0]

    def content(self, raw: bytes, kernel: TracedKernel) -> bytes:
        start, end = self.offset, self.offset + self.size
        if self.storage is Storage.TAIL:
            end = max(start, len(raw))
        elif self.storage in (Storage.DYNAMIC, Storage.RELATIVE) and end <= len(raw):
            length, start = divmod(int.from_bytes(raw[start:end], kernel.byte_order), 1 << 16)
            if self.storage is Storage.RELATIVE:
                start += end
            end = start + length
        if end > len(raw):
            raise Unprintable(f"{self.name} lies past the end of the record")
        return raw[start:end]

    def value(self, content: bytes, kernel: TracedKernel) -> FieldValue:
        if self.storage is Storage.SCALAR:
            number = int.from_bytes(content, kernel.byte_order, signed=self.signed)
            declared = integer_type(self.type_name, kernel)
            if declared and declared.bits < 8 * self.size:  # a system call's argument fills a word
                number = declared.wrap(number)
            return bool(number) if self.type_name == "bool" else number
        if self.is_text:
            return decode_name(content)
        size = self.element_size(kernel)
        return kernel.integers(content, size, self.signed) if size in (2, 4, 8) else content


def parse_field(line: str) -> Field | None:
    if not (place := _FIELD_LINE.match(line)):
        return None
    if not (declared := _DECLARATION.fullmatch(place[1].strip())):
        return None
    type_text, name, length = declared.groups()
    size = int(place[3])
    if "__data_loc" in type_text and size == 4:
        storage = Storage.DYNAMIC
    elif "__rel_loc" in type_text and size == 4:
        storage = Storage.RELATIVE
    elif size == 0:
        storage = Storage.TAIL
    elif length is not None or size not in _INTEGER_CODES:
        storage = Storage.ARRAY
    else:
        storage = Storage.SCALAR
    type_name = " ".join(_QUALIFIERS.sub(" ", type_text).split())
    count = int(length) if length and length.isdecimal() else None
    return Field(name, type_name, int(place[2]), size, place[4] == "1", storage, count)


_FIXED_WIDTH = re.compile(r"(?:__)?([us]|le|be)(8|16|32|64)|(u?)int(8|16|32|64)_t")
_C_WORDS = {"signed", "unsigned", "char", "short", "int", "long"}
# The typedefs that formats cast to, and that mean the same on every architecture.
_TYPEDEFS = {
    "bool": "unsigned char",
    "uint": "unsigned int",
    "ulong": "unsigned long",
    "size_t": "unsigned long",
    "ssize_t": "long",
    "uintptr_t": "unsigned long",
    "loff_t": "long long",
    "pid_t": "int",
    "dev_t": "unsigned int",
    "gfp_t": "unsigned int",
    "fmode_t": "unsigned int",
    "isolate_mode_t": "unsigned int",
    "blk_opf_t": "unsigned int",
    "vm_fault_t": "unsigned int",
    "vm_flags_t": "unsigned long",
    "__kernel_rwf_t": "int",
}


def integer_type(name: str, kernel: TracedKernel) -> IntegerType | None:
    return _integer_type(name, kernel.long_size)


@lru_cache(maxsize=1024)  # it is asked for each field of each record
def _integer_type(name: str, long_size: int) -> IntegerType | None:
    if name.endswith("*"):
        return IntegerType(8 * long_size, False)
    if fixed := _FIXED_WIDTH.fullmatch(name):
        return IntegerType(int(fixed[2] or fixed[4]), fixed[1] == "s" or fixed[3] == "")
    words = _TYPEDEFS.get(name, name).split()
    if not words or not _C_WORDS.issuperset(words):
        return None
    if "char" in words:
        return IntegerType(8, "signed" in words)  # the kernel is built with -funsigned-char
    size = 2 if "short" in words else (4, long_size, 8)[min(words.count("long"), 2)]
    return IntegerType(8 * size, "unsigned" not in words)
