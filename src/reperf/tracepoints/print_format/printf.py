"""Compiles a tracepoint's print format, once, into a function from a raw record to its text."""

import re
import struct
from collections.abc import Callable, Iterator, Mapping

from reperf.text import decode_name, printable
from reperf.tracepoints.fields import Field, IntegerType, SymbolLookup, TracedKernel, Unprintable
from reperf.tracepoints.print_format.c_syntax import Node, parse_arguments
from reperf.tracepoints.print_format.expressions import INT, Expressions, Number
from reperf.tracepoints.print_format.pointers import memory_printer
from reperf.tracepoints.print_format.text_helpers import bit_list, bit_words, bitmap, compile_text
from reperf.tuples import NamedTuple

Printer = Callable[[bytes, SymbolLookup], str]

MAX_WIDTH = 4096
MAX_TEXT_LENGTH = 1 << 20

_CONVERSION = re.compile(
    r"%([-+ #0]{0,8})(\*|\d{0,4})(?:\.(\*|\d{0,4}))?(hh|h|ll|[lLzZtj]|)(p[A-Za-z0-9]*|.|$)",
    re.ASCII | re.DOTALL,
)
_DIGITS = {"d": "d", "i": "d", "u": "d", "x": "x", "X": "X", "o": "o"}
_HEX_SEPARATORS = {"h": " ", "hC": ":", "hD": "-", "hN": ""}


class _Layout(NamedTuple):
    flags: str
    width: int
    precision: int | None

    def pad(self, text: str) -> str:
        return text.ljust(self.width) if "-" in self.flags else text.rjust(self.width)

    def integer(self, value: int, letter: str) -> str:
        digits = format(abs(value), _DIGITS[letter])
        if self.precision is not None:
            digits = digits.lstrip("0").zfill(self.precision)
        prefix = "-" if value < 0 else ""
        if letter in "di" and value >= 0:
            prefix = "+" if "+" in self.flags else " " if " " in self.flags else ""
        elif "#" in self.flags and value and letter in "xX":
            prefix = f"0{letter}"
        elif "#" in self.flags and letter == "o" and not digits.startswith("0"):
            prefix = "0"
        if "0" in self.flags and "-" not in self.flags and self.precision is None:
            digits = digits.zfill(self.width - len(prefix))
        return self.pad(prefix + digits)


def compile_print_format(source: str, fields: Mapping[str, Field], kernel: TracedKernel) -> Printer:
    scope = Expressions(fields, kernel)
    nodes = parse_arguments(source, lambda word: scope.type_named(word) is not None)
    if not nodes or nodes[0].kind != "string":
        raise Unprintable("no format string")
    arguments = iter(nodes[1:])
    template = nodes[0].text.rstrip("\n")
    steps: list[tuple[str, Printer]] = []
    integers: list[tuple[str, Number]] = []
    position = 0
    for match in _CONVERSION.finditer(template):
        literal = _literal(template[position : match.start()])
        conversion = _Conversion(match, arguments, scope)
        steps.append((literal, conversion.printer()))
        if conversion.plain_integer:
            style, number = conversion.plain_integer
            integers.append((f"{literal}%{style}", number))
        position = match.end()
    ending = _literal(template[position:])
    if len(integers) == len(steps) and (quick := _integers_printer(integers, ending, kernel)):
        return quick

    def print_record(raw: bytes, symbol_of: SymbolLookup) -> str:
        text = ""
        for literal, printer in steps:
            text += literal + printer(raw, symbol_of)
            if len(text) > MAX_TEXT_LENGTH:
                raise Unprintable(f"more than {MAX_TEXT_LENGTH} characters")
        return text + ending

    return print_record


def _integers_printer(
    integers: list[tuple[str, Number]], ending: str, kernel: TracedKernel
) -> Printer | None:
    """For fields that are printed in their order, as a system call's are. It is far quicker."""
    layout, end = ">" if kernel.big_endian else "<", 0
    for _, number in integers:
        if number.offset is None or number.offset < end:
            return None
        layout += f"{number.offset - end}x{number.type.struct_code}"
        end = number.offset + number.type.bits // 8
    template = "".join(text for text, _ in integers) + ending
    unpack = struct.Struct(layout).unpack_from
    longest = len(template) + len(integers) * MAX_WIDTH
    return (lambda raw, symbol_of: template % unpack(raw)) if longest <= MAX_TEXT_LENGTH else None


def _literal(text: str) -> str:
    return re.sub(r"[^\t\n]+", lambda line: printable(line[0]), text)


class _Conversion:
    """One % of the format string. It takes the arguments that it needs."""

    def __init__(self, match: re.Match[str], arguments: Iterator[Node], scope: Expressions) -> None:
        self._flags, width, precision, self._length, self._letters = match.groups()
        self._arguments = arguments
        self._scope = scope
        self._is_plain = precision is None and width != "*" and self._flags in ("", "0")
        self._width_text = width
        self._layout = self._layout_reader(width, precision)
        self.plain_integer: tuple[str, Number] | None = None  # a style and a value, from `printer`

    def printer(self) -> Printer:
        letters, layout = self._letters, self._layout
        if letters == "%":
            return lambda raw, symbol_of: "%"
        argument = self._argument()
        if letters in _DIGITS:
            return self._integer(argument)
        if letters == "s":
            return self._string(argument)
        if letters == "c":
            code = self._scope.number(argument).read
            return lambda raw, symbol_of: layout(raw).pad(_character(code(raw)))
        if letters.startswith("p"):
            return self._pointer(argument, letters[1:])
        raise Unprintable(f"%{letters}")

    def _argument(self) -> Node:
        argument = next(self._arguments, None)
        if argument is None:
            raise Unprintable("more conversions than arguments")
        return argument

    def _count(self, text: str) -> Callable[[bytes], int]:
        if text == "*":
            return self._scope.number(self._argument()).converted(INT).read
        count = int(text or 0)
        return lambda raw: count

    def _layout_reader(self, width: str, precision: str | None) -> Callable[[bytes], _Layout]:
        flags, read_width = self._flags, self._count(width)
        read_precision = (lambda raw: -1) if precision is None else self._count(precision)
        is_string = self._letters == "s"

        def layout(raw: bytes) -> _Layout:
            columns, digits = read_width(raw), read_precision(raw)
            if abs(columns) > MAX_WIDTH or (digits > MAX_WIDTH and not is_string):
                raise Unprintable(f"a width of more than {MAX_WIDTH}")
            return _Layout(
                flags + "-" * (columns < 0), abs(columns), None if digits < 0 else digits
            )

        if "*" in (width, precision):
            return layout
        fixed = layout(b"")
        return lambda raw: fixed

    def _integer(self, argument: Node) -> Printer:
        letter, layout = self._letters, self._layout
        sizes = {"hh": 1, "h": 2, "": 4, "ll": 8, "L": 8, "j": 8}
        size = sizes.get(self._length, self._scope.kernel.long_size)
        number = self._scope.number(argument).converted(IntegerType(8 * size, letter in "di"))
        read = number.read
        if self._is_plain:
            style = f"{self._flags}{self._width_text}{_DIGITS[letter]}"
            self.plain_integer = style, number
            return lambda raw, symbol_of: format(read(raw), style)
        return lambda raw, symbol_of: layout(raw).integer(read(raw), letter)

    def _string(self, argument: Node) -> Printer:
        layout = self._layout
        if self._scope.array_field(argument) and not self._is_plain:
            content = self._scope.content(argument)  # a precision counts bytes, not characters
            return lambda raw, symbol_of: layout(raw).pad(
                printable(decode_name(content(raw)[: layout(raw).precision]))
            )
        text = compile_text(argument, self._scope)
        if self._is_plain and not self._width_text:
            return lambda raw, symbol_of: text(raw)
        return lambda raw, symbol_of: layout(raw).pad(text(raw)[: layout(raw).precision])

    def _pointer(self, argument: Node, extension: str) -> Printer:
        layout = self._layout
        if extension in ("b", "bl", *_HEX_SEPARATORS):
            content = self._scope.content(argument)
            return lambda raw, symbol_of: self._counted(content(raw), layout(raw).width, extension)
        text = self._unpadded_pointer(argument, extension)
        if not self._width_text:
            return text
        return lambda raw, symbol_of: layout(raw).pad(text(raw, symbol_of))

    def _unpadded_pointer(self, argument: Node, extension: str) -> Printer:
        scope = self._scope
        if extension not in ("", "x", "K", "s", "S", "f", "F"):
            describe, content = memory_printer(extension, scope.kernel), scope.content(argument)
            return lambda raw, symbol_of: describe(content(raw))
        read = scope.number(argument).converted(IntegerType(8 * scope.kernel.long_size, False)).read
        if extension in ("", "x", "K"):
            return lambda raw, symbol_of: _address(read(raw))
        with_offset = extension.isupper()
        return lambda raw, symbol_of: _symbol(read(raw), symbol_of, with_offset)

    def _counted(self, content: bytes, count: int, extension: str) -> str:
        """For %*ph the width counts bytes, and for %*pb it counts bits."""
        if extension in _HEX_SEPARATORS:
            return _HEX_SEPARATORS[extension].join(f"{byte:02x}" for byte in content[:count])
        bits = bitmap(content, self._scope) & (1 << count) - 1
        return bit_list(bits) if extension == "bl" else bit_words(bits, count)


def _character(code: int) -> str:
    return printable(decode_name(bytes([code & 0xFF])))


def _address(address: int) -> str:
    return hex(address) if address else "(nil)"


def _symbol(address: int, symbol_of: SymbolLookup, with_offset: bool) -> str:
    if symbol := symbol_of(address):
        name, offset = symbol
        return printable(f"{name}+{offset:#x}" if with_offset else name)
    return _address(address)
