"""The expressions that give text, among them the kernel's helpers such as __print_flags."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby

from reperf.text import printable
from reperf.tracepoints.event_format import EventFormat
from reperf.tracepoints.fields import IntegerType, Unprintable
from reperf.tracepoints.print_format.c_syntax import Node, parse_arguments
from reperf.tracepoints.print_format.expressions import Expressions
from reperf.tuples import NamedTuple

Text = Callable[[bytes], str]

_U64 = IntegerType(64, False)
_FLAG_VALUES_KEPT = 64


def compile_text(node: Node, scope: Expressions) -> Text:
    if node.kind == "string":
        constant = printable(node.text)
        return lambda raw: constant
    if node.kind == "?":
        test = scope.number(node.operands[0]).read
        chosen, other = (compile_text(operand, scope) for operand in node.operands[1:])
        return lambda raw: chosen(raw) if test(raw) else other(raw)
    if node.kind == "call" and node.text in _HELPERS:
        least_arguments, helper = _HELPERS[node.text]
        if len(node.operands) < least_arguments:
            raise Unprintable(f"{node.text} with too few arguments")
        return helper(node, scope)
    return scope.string(node)


def bit_list(bits: int) -> str:
    """Such as 0-3,8."""
    runs = []
    position = 0
    for digit, run in groupby(reversed(f"{bits:b}")):
        length = len(list(run))
        if digit == "1":
            runs.append(f"{position}-{position + length - 1}" if length > 1 else str(position))
        position += length
    return ",".join(runs)


def bit_words(bits: int, count: int) -> str:
    """`count` bits in hexadecimal, with a comma between each 32."""
    digits = f"{bits:0{(count + 3) // 4}x}"
    ends = range(len(digits) % 8 or 8, len(digits) + 1, 8)
    return ",".join(digits[max(end - 8, 0) : end] for end in ends)


def bitmap(content: bytes, scope: Expressions) -> int:
    """The bits of an array of longs."""
    if scope.kernel.big_endian:
        size = scope.kernel.long_size
        content = b"".join(content[at : at + size][::-1] for at in range(0, len(content), size))
    return int.from_bytes(content, "little")


def _table_key(call: Node, scope: Expressions) -> IntegerType:
    return _U64 if call.text.endswith("_u64") else IntegerType(8 * scope.kernel.long_size, False)


def _table(
    entries: tuple[Node, ...], key: IntegerType, scope: Expressions
) -> list[tuple[int, str]]:
    """An entry whose number the kernel left as an enum's name is dropped: its number is shown."""
    table = []
    for entry in entries:
        if entry.kind != "braces" or len(entry.operands) not in (0, 2):
            raise Unprintable("a table that is not in the format")
        if not entry.operands or entry.operands[1].kind != "string":  # the end mark
            break
        with suppress(Unprintable):
            number = scope.number(entry.operands[0]).converted(key)
            if number.constant:
                table.append((number.read(b""), printable(entry.operands[1].text)))
    return table


def _symbolic(call: Node, scope: Expressions) -> Text:
    key = _table_key(call, scope)
    read = scope.number(call.operands[0]).converted(key).read
    names = dict(reversed(_table(call.operands[1:], key, scope)))

    def text(raw: bytes) -> str:
        value = read(raw)
        return names[value] if value in names else hex(value)

    return text


def _flags(call: Node, scope: Expressions) -> Text:
    key = _table_key(call, scope)
    read = scope.number(call.operands[0]).converted(key).read
    if call.operands[1].kind != "string":
        raise Unprintable("a separator that is not in the format")
    separator = printable(call.operands[1].text)
    table = [(mask, name) for mask, name in _table(call.operands[2:], key, scope) if mask]

    @lru_cache(_FLAG_VALUES_KEPT)
    def text(rest: int) -> str:
        names = []
        for mask, name in table:
            if rest & mask == mask:
                names.append(name)
                rest ^= mask
            if not rest:
                break
        return separator.join([*names, hex(rest)] if rest else names)

    return lambda raw: text(read(raw))


class ValueTable(NamedTuple):
    field: str
    separator: str | None  # between flags; None where a value has one name
    names: list[tuple[int, str]]


def value_tables(layout: EventFormat) -> list[ValueTable]:
    """Those of a print format's __print_flags and __print_symbolic, as far as it can be read."""
    fields = {name: field for name in layout.field_names if (field := layout.field(name))}
    scope, tables = Expressions(fields, layout.kernel), []
    with suppress(Unprintable):
        arguments = parse_arguments(
            layout.print_format, lambda word: scope.type_named(word) is not None
        )
        for call in (node for argument in arguments for node in _nodes(argument)):
            is_flags = call.text.startswith("__print_flags")
            if call.kind == "call" and (is_flags or call.text.startswith("__print_symbolic")):
                used = [node.text for node in _nodes(call) if node.kind == "field"]
                if used and len(call.operands) > 1:
                    names = _table(call.operands[1 + is_flags :], _table_key(call, scope), scope)
                    separator = printable(call.operands[1].text) if is_flags else None
                    tables.append(ValueTable(used[0], separator, names))
    return tables


def _nodes(root: Node) -> Iterator[Node]:
    yield root
    for operand in root.operands:
        yield from _nodes(operand)


def _prefix(array: Node, count: Node, size: int, scope: Expressions) -> Callable[[bytes], bytes]:
    content, length = scope.content(array), scope.number(count).read

    def prefix(raw: bytes) -> bytes:
        whole, wanted = content(raw), max(length(raw), 0) * size
        if wanted > len(whole):
            raise Unprintable("more elements than the array has")
        return whole[:wanted]

    return prefix


def _hex(call: Node, scope: Expressions) -> Text:
    content = _prefix(call.operands[0], call.operands[1], 1, scope)
    if call.text == "__print_hex_str":
        return lambda raw: content(raw).hex()
    return lambda raw: content(raw).hex(" ")


def _array(call: Node, scope: Expressions) -> Text:
    kernel = scope.kernel
    element_size = scope.number(call.operands[-1])
    if not element_size.constant or (size := element_size.read(b"")) not in (1, 2, 4, 8):
        raise Unprintable("an array with elements of an odd size")
    if call.text == "__print_array":
        content = _prefix(call.operands[0], call.operands[1], size, scope)
    else:
        content = _named_content(call, scope)
    return lambda raw: "{" + ",".join(map(hex, kernel.integers(content(raw), size))) + "}"


def _mask(call: Node, scope: Expressions) -> Text:
    content = _named_content(call, scope)
    if call.text.endswith("cpumask"):
        return lambda raw: bit_list(bitmap(content(raw), scope))
    return lambda raw: bit_words(bitmap(content(raw), scope), 8 * len(content(raw)))


def _named_content(call: Node, scope: Expressions) -> Callable[[bytes], bytes]:
    field = scope.field(call.operands[0])
    return lambda raw: field.content(raw, scope.kernel)


# Each helper's least number of arguments, and its compiler.
_HELPERS: dict[str, tuple[int, Callable[[Node, Expressions], Text]]] = {
    "__print_symbolic": (1, _symbolic),
    "__print_symbolic_u64": (1, _symbolic),
    "__print_flags": (2, _flags),
    "__print_flags_u64": (2, _flags),
    "__print_hex": (2, _hex),
    "__print_hex_str": (2, _hex),
    "__print_array": (3, _array),
    "__print_dynamic_array": (2, _array),
    "__get_bitmask": (1, _mask),
    "__get_rel_bitmask": (1, _mask),
    "__get_cpumask": (1, _mask),
    "__get_rel_cpumask": (1, _mask),
}
