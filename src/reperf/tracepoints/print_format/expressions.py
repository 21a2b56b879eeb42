"""Compiles a print format's expressions into functions of a raw record, by C's rules."""

import operator
import re
from collections.abc import Callable, Mapping

from reperf.text import decode_name, printable
from reperf.tracepoints.fields import (
    Field,
    IntegerType,
    Storage,
    TracedKernel,
    Unprintable,
    integer_type,
)
from reperf.tracepoints.print_format.c_syntax import Node
from reperf.tuples import NamedTuple

INT = IntegerType(32, True)

_LITERAL = re.compile(r"(0x[0-9a-f]{1,16}|0[0-7]{0,22}|[1-9][0-9]{0,19})(u?l{0,2}|l{1,2}u)")
_DYNAMIC_ARRAY = re.compile("__get_(rel_)?(dynamic_array|str|sockaddr)")
_DYNAMIC_LENGTH = re.compile("__get_(rel_)?dynamic_array_len")
_PAGE_ARRAYS = ("struct page *", "mem_map", "vmemmap")
_NAMED_NUMBERS = {"false": 0, "true": 1, "NULL": 0}


def _quotient(left: int, right: int) -> int:
    if right == 0:
        raise Unprintable("a division by zero")
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


def _shift_count(count: int) -> int:
    if not 0 <= count < 64:
        raise Unprintable(f"a shift by {count}")
    return count


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda left, right: left - _quotient(left, right) * right,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_SHIFTS: dict[str, Callable[[int, int], int]] = {
    "<<": lambda value, count: value << _shift_count(count),
    ">>": lambda value, count: value >> _shift_count(count),
}
_COMPARISONS: dict[str, Callable[[int, int], int]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_UNARY: dict[str, Callable[[int], int]] = {
    "unary-": operator.neg,
    "unary+": operator.pos,
    "unary~": operator.invert,
}


class Number(NamedTuple):
    """`read` gives a value that is within the range of `type`."""

    type: IntegerType
    read: Callable[[bytes], int]
    constant: bool = False
    offset: int | None = None  # where the record holds it as that type, if it does

    def converted(self, wanted: IntegerType) -> "Number":
        have, read = self.type, self.read
        offset = self.offset if have.bits == wanted.bits else None
        if have == wanted or (have.bits < wanted.bits and have.signed <= wanted.signed):
            return Number(wanted, read, self.constant, offset)
        return _derived(wanted, lambda raw: wanted.wrap(read(raw)), self)._replace(offset=offset)


def _constant(value: int, kind: IntegerType = INT) -> Number:
    return Number(kind, lambda raw: value, True)


def _derived(kind: IntegerType, read: Callable[[bytes], int], *operands: Number) -> Number:
    if all(operand.constant for operand in operands):
        return _constant(read(b""), kind)
    return Number(kind, read)


def _promoted(*operands: Number) -> IntegerType:
    """The type in which C does arithmetic on these."""
    return max(INT, *(operand.type for operand in operands), key=lambda t: (t.bits, not t.signed))


class Expressions:
    """Each method raises Unprintable for what only the running kernel could work out."""

    def __init__(self, fields: Mapping[str, Field], kernel: TracedKernel) -> None:
        self.kernel = kernel
        self._fields = fields
        self._field_types = {
            field.type_name: IntegerType(8 * field.size, field.signed)
            for field in fields.values()
            if field.storage is Storage.SCALAR
        }

    def type_named(self, name: str) -> IntegerType | None:
        return integer_type(name, self.kernel) or self._field_types.get(name)

    def field(self, node: Node) -> Field:
        if node.kind not in ("field", "name") or node.text not in self._fields:
            raise Unprintable(f"the unknown field '{node.text}'")
        return self._fields[node.text]

    def array_field(self, node: Node) -> Field | None:
        """The field that `node` points at, if it points into the record."""
        if node.kind == "cast" and node.text.endswith("*"):
            return self.array_field(node.operands[0])
        if node.kind == "unary&" and node.operands[0].kind == "field":
            return self.field(node.operands[0])
        if node.kind == "call" and _DYNAMIC_ARRAY.fullmatch(node.text) and len(node.operands) == 1:
            return self.field(node.operands[0])
        if node.kind == "field" and self.field(node).storage is not Storage.SCALAR:
            return self.field(node)
        return None

    def content(self, node: Node) -> Callable[[bytes], bytes]:
        field, kernel = self.array_field(node), self.kernel
        if field is None:
            raise Unprintable("memory outside the record")
        return lambda raw: field.content(raw, kernel)

    def string(self, node: Node) -> Callable[[bytes], str]:
        """A string in the record, or a constant one in the kernel."""
        if self.array_field(node):
            content = self.content(node)
            return lambda raw: printable(decode_name(content(raw)))
        pointer, strings = self.number(node).read, self.kernel.strings

        def pointed_at(raw: bytes) -> str:
            address = pointer(raw)
            return printable(strings.get(address, f"{address:x}")) if address else "(null)"

        return pointed_at

    def number(self, node: Node) -> Number:
        kind = node.kind
        if kind == "number":
            return self._literal(node.text)
        if kind == "name" and node.text in _NAMED_NUMBERS:
            return _constant(_NAMED_NUMBERS[node.text])
        if kind == "field":
            return self._scalar(self.field(node))
        if kind == "cast":
            return self._cast(node)
        if kind == "sizeof":
            return _constant(self._size_of(node), IntegerType(8 * self.kernel.long_size, False))
        if kind == "call":
            return self._call(node)
        if kind == "[":
            return self._element(*node.operands)
        if kind == "?":
            return _choice(*map(self.number, node.operands))
        if kind in _UNARY or kind == "unary!":
            return _unary(kind, self.number(node.operands[0]))
        if kind in ("+", "-") and any(map(self._is_pointer, node.operands)):
            return self._pointer_sum(node)
        if kind in (*_ARITHMETIC, *_SHIFTS, *_COMPARISONS, "&&", "||", "?:"):
            return _binary(kind, *map(self.number, node.operands))
        raise Unprintable(f"'{node.text or kind}'")

    def _literal(self, text: str) -> Number:
        literal = _LITERAL.fullmatch(text.lower())
        if literal is None:
            raise Unprintable(f"the number {text}")
        digits, suffix = literal.groups()
        base = 16 if digits.startswith("0x") else 8 if digits.startswith("0") else 10
        value = int(digits, base)
        signs = (False,) if "u" in suffix else (True,) if base == 10 else (True, False)
        for bits in (32, 8 * self.kernel.long_size, 64)[suffix.count("l") :]:
            for signed in signs:
                if IntegerType(bits, signed).wrap(value) == value:
                    return _constant(value, IntegerType(bits, signed))
        return _constant(value % (1 << 64), IntegerType(64, False))

    def _scalar(self, field: Field) -> Number:
        if field.storage is not Storage.SCALAR:
            raise Unprintable(f"the address of {field.name}")
        kind = IntegerType(8 * field.size, field.signed)
        return Number(kind, field.number_reader(self.kernel), offset=field.offset)

    def _cast(self, node: Node) -> Number:
        value = self.number(node.operands[0])
        if node.text == "bool":
            return _unary("unary!", _unary("unary!", value))
        wanted = INT if node.text.startswith("enum ") else self.type_named(node.text)
        if wanted is None:
            raise Unprintable(f"the type '{node.text}'")
        return value.converted(wanted)

    def _size_of(self, node: Node) -> int:
        if not node.operands:
            if known := self.type_named(node.text):
                return known.bits // 8
            raise Unprintable(f"the size of '{node.text}'")
        (operand,) = node.operands
        if operand.kind == "field":
            return self.field(operand).size
        return self.number(operand).type.bits // 8

    def _call(self, node: Node) -> Number:
        name, arguments, kernel = node.text, node.operands, self.kernel
        if _DYNAMIC_LENGTH.fullmatch(name) and len(arguments) == 1:
            field = self.field(arguments[0])
            return Number(IntegerType(32, False), lambda raw: len(field.content(raw, kernel)))
        if name == "__builtin_expect" and arguments:
            return self.number(arguments[0])
        if name == "__builtin_constant_p":  # both of the ways that it guards give the same value
            return _constant(0)
        swap = re.fullmatch(r"(?:__builtin_bswap|__fswab)(16|32|64)", name)
        if swap and len(arguments) == 1:
            kind, size = IntegerType(int(swap[1]), False), int(swap[1]) // 8
            read = self.number(arguments[0]).converted(kind).read
            return Number(kind, lambda raw: int.from_bytes(read(raw).to_bytes(size), "little"))
        raise Unprintable(f"the function {name}")

    def _element(self, array: Node, index: Node) -> Number:
        field, kernel = self.array_field(array), self.kernel
        if field is None:
            raise Unprintable("memory outside the record")
        if array.kind == "cast":
            kind = self.type_named(array.text.removesuffix("*").strip())
        else:
            size = field.element_size(kernel) if array.kind == "field" else None
            kind = IntegerType(8 * size, field.signed) if size in (1, 2, 4, 8) and size else None
        if kind is None:
            raise Unprintable(f"the elements of {field.name}")
        place, width, signed = self.number(index), kind.bits // 8, kind.signed
        position = place.read
        if place.constant and field.storage is Storage.ARRAY:  # a system call's arguments, say
            skipped = position(b"") * width
            if 0 <= skipped <= field.size - width:
                element = field._replace(offset=field.offset + skipped, size=width, signed=signed)
                return Number(kind, element.number_reader(kernel), offset=element.offset)

        def read(raw: bytes) -> int:
            start = position(raw) * width
            element = field.content(raw, kernel)[start : start + width]
            if start < 0 or len(element) < width:
                raise Unprintable(f"an index outside {field.name}")
            return int.from_bytes(element, kernel.byte_order, signed=signed)

        return Number(kind, read)

    def _is_pointer(self, node: Node) -> bool:
        """Whether sums with this are scaled by a size that the format does not give."""
        if node.kind in ("+", "-", "?"):
            return any(map(self._is_pointer, node.operands[-2:]))
        name = self.field(node).type_name if node.kind == "field" else node.text
        if node.kind == "name":
            return name in _PAGE_ARRAYS
        is_pointer = node.kind in ("field", "cast") and name.endswith("*")
        return is_pointer and name not in ("void *", "char *")

    def _pointer_sum(self, node: Node) -> Number:
        """The kernel prints a page's address hashed, as a mere token. perf's token is the pfn."""
        start, index = map(_minuend, node.operands)
        if node.kind == "+" and start.text in _PAGE_ARRAYS:
            return self.number(index)
        raise Unprintable("pointer arithmetic")


def _minuend(node: Node) -> Node:
    return _minuend(node.operands[0]) if node.kind == "-" else node


def _choice(condition: Number, chosen: Number, other: Number) -> Number:
    kind = _promoted(chosen, other)
    test, first, second = condition.read, chosen.converted(kind).read, other.converted(kind).read
    return _derived(
        kind, lambda raw: first(raw) if test(raw) else second(raw), condition, chosen, other
    )


def _unary(name: str, operand: Number) -> Number:
    read = operand.read
    if name == "unary!":
        return _derived(INT, lambda raw: int(not read(raw)), operand)
    kind, apply = _promoted(operand), _UNARY[name]
    return _derived(kind, lambda raw: kind.wrap(apply(read(raw))), operand)


def _binary(name: str, left: Number, right: Number) -> Number:
    kind = _promoted(left) if name in _SHIFTS else _promoted(left, right)
    if name in (*_ARITHMETIC, *_COMPARISONS, "?:"):
        left, right = left.converted(kind), right.converted(kind)
    first, second = left.read, right.read
    if name == "?:":
        return _derived(kind, lambda raw: first(raw) or second(raw), left, right)
    if name == "&&":
        return _derived(INT, lambda raw: 1 if first(raw) and second(raw) else 0, left, right)
    if name == "||":
        return _derived(INT, lambda raw: 1 if first(raw) or second(raw) else 0, left, right)
    if name in _COMPARISONS:
        compare = _COMPARISONS[name]
        return _derived(INT, lambda raw: int(compare(first(raw), second(raw))), left, right)
    apply = _SHIFTS.get(name) or _ARITHMETIC[name]
    if name in ("&", "|", "^", ">>"):  # these cannot leave the range
        return _derived(kind, lambda raw: apply(first(raw), second(raw)), left, right)
    return _derived(kind, lambda raw: kind.wrap(apply(first(raw), second(raw))), left, right)
