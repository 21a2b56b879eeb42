"""Turns a variable's name into what the kernel can fetch: `p->y` becomes `y=+8(%dx):s64`."""

import logging
import re
from collections.abc import Callable, Iterator

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.dies import Die
from reperf.dwarf.info.locations import CFA, CONSTANT, LINK_ADDRESS, Location
from reperf.dwarf.info.scope import Scope
from reperf.errors import ReperfError
from reperf.kernel.probes.lookup import outer_variable
from reperf.kernel.probes.syntax import ALL_VARIABLES, VARIABLE, as_name
from reperf.objects.elf.file import EM_386, EM_AARCH64, EM_X86_64
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

# The kernel's names, in the order of DWARF's numbers.
REGISTERS = {
    EM_X86_64: ["ax", "dx", "cx", "bx", "si", "di", "bp", "sp", *(f"r{n}" for n in range(8, 16))],
    EM_386: ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"],
    EM_AARCH64: [*(f"x{n}" for n in range(31)), "sp"],
}

_STEP = re.compile(r"(->|\.)(\w+)|\[(\d+)\]")
_QUALIFIERS = (
    dw.DW_TAG_typedef,
    dw.DW_TAG_const_type,
    dw.DW_TAG_volatile_type,
    dw.DW_TAG_restrict_type,
    dw.DW_TAG_atomic_type,
)
_REFERENCES = (dw.DW_TAG_reference_type, dw.DW_TAG_rvalue_reference_type)
_SCALARS = (dw.DW_TAG_base_type, dw.DW_TAG_enumeration_type, dw.DW_TAG_pointer_type)
MAX_TYPE_DEPTH = 32

# By the offset of its entry, where a variable is during the prologue. None if that is unknown.
Moved = dict[int, Location | None]


class Unfetchable(ReperfError):
    """Why the kernel cannot get at a variable."""


class Target(NamedTuple):
    """What fetching needs to know of the probed binary."""

    machine: int
    word_size: int
    big_endian: bool
    cfa_at: Callable[[int], Location | None]
    file_offset: Callable[[int], int | None]
    got_slots: Callable[[], dict[int, int]]

    def without_cfa(self, location: Location | None, address: int) -> Location | None:
        if location is None or location.base != CFA:
            return location
        cfa = self.cfa_at(address)
        return cfa and Location(cfa.base, cfa.offset + location.offset, location.loads)


class Operand(NamedTuple):
    """A value in the kernel's notation or, with an `offset`, the memory that far from it."""

    base: str
    offset: int | None = None

    def __str__(self) -> str:
        if self.offset is None:
            return self.base
        return f"@{self.offset:+#x}" if self.base == "@" else f"{self.offset:+}({self.base})"

    def pointee(self) -> "Operand":
        return Operand(str(self), 0)

    def moved(self, distance: int) -> "Operand":
        if self.offset is None:
            raise Unfetchable("the structure is in a register")
        return self._replace(offset=self.offset + distance)


def static_operand(target: Target, probe_address: int, address: int) -> Operand:
    """The kernel adds `@+N` to where the probed file would start, were it mapped in one piece."""
    offset = address - probe_address + (target.file_offset(probe_address) or 0)
    if offset < 0:
        raise Unfetchable("it lies before the code")
    return Operand("@", offset)


def variables_named(argument: str, scope: Scope) -> list[Die]:
    """Those that one of a probe's arguments starts from."""
    if argument in ALL_VARIABLES:
        visible = {each.text(dw.DW_AT_name): each for each in reversed(scope.variables())}
        return [
            each
            for name, each in reversed(visible.items())
            if name and (argument == "$vars" or each.tag == dw.DW_TAG_formal_parameter)
        ]
    found = VARIABLE.fullmatch(argument)
    if found is None:
        return []
    for variable in scope.variables():
        if variable.text(dw.DW_AT_name) == found["variable"]:
            return [variable]
    if outer := outer_variable(found["variable"], scope):
        location = scope.location(outer)
        if location and location.base not in (LINK_ADDRESS, CONSTANT):
            raise ReperfError(f"cannot fetch '{argument}': it is a local of another function")
        return [outer]
    names = ", ".join(each.text(dw.DW_AT_name) for each in variables_named("$vars", scope))
    raise ReperfError(f"there is no variable '{found['variable']}' here, only: {names or 'none'}")


def holder_of(variable: Die, scope: Scope) -> Die:
    """`this` for a member, and otherwise the variable itself."""
    if variable.tag != dw.DW_TAG_member or dw.DW_AT_declaration in variable.values:
        return variable
    return next(
        (each for each in scope.variables() if each.text(dw.DW_AT_name) == "this"), variable
    )


def fetch_arguments(argument: str, scope: Scope, moved: Moved, target: Target) -> Iterator[str]:
    """`$params` and `$vars` leave out, with a warning, what cannot be fetched."""
    for variable in variables_named(argument, scope):
        text = variable.text(dw.DW_AT_name) if argument in ALL_VARIABLES else argument
        try:
            yield _fetch(text, variable, scope, moved, target)
        except Unfetchable as cause:
            if argument not in ALL_VARIABLES:
                raise ReperfError(f"cannot fetch '{text}': {cause}") from None
            log.warning("'%s' is left out: %s", text, cause)


def _fetch(text: str, variable: Die, scope: Scope, moved: Moved, target: Target) -> str:
    request = VARIABLE.fullmatch(text)
    if request is None:
        raise Unfetchable("the kernel takes no such name")
    if variable.tag == dw.DW_TAG_enumerator:
        raise Unfetchable("it is a constant of an enumeration")
    stored = holder_of(variable, scope)
    location = moved.get(stored.offset, scope.location(stored))
    if location is None and stored.offset in moved:
        raise Unfetchable("the function has yet to store it; probe a later line")
    operand = _operand(location, scope.address, target)
    if stored is not variable:
        operand, pointer = _typed(operand, stored)
        operand, kind = _typed(operand.pointee(), pointer)
        offsets = [
            at for each, at in _members(kind, MAX_TYPE_DEPTH) if each.offset == variable.offset
        ]
        if len(offsets) != 1:
            raise Unfetchable("it is a member, and at no fixed distance from 'this'")
        operand = operand.moved(offsets[0])
    operand, kind = _typed(operand, variable)
    name, holder = request["variable"], variable
    for arrow, field, index in _STEP.findall(request["steps"]):
        if arrow != "." and kind.tag == dw.DW_TAG_pointer_type:
            operand = operand.pointee()
        elif arrow != "." and (arrow or not _is_vector(kind)):
            raise Unfetchable(f"'{name}' is not a pointer" + ("" if arrow else " or a plain array"))
        if arrow != ".":
            operand, kind = _typed(operand, kind)
            operand, holder = operand.moved(int(index or 0) * _size(kind, target)), kind
        if field:
            holder, distance = _member(kind, field)
            operand, kind = _typed(operand.moved(distance), holder)
            name = field
    if request["type"] and not request["steps"]:  # as perf names it
        name += f"_{request['type']}"
    value = _with_type(operand, holder, kind, request["type"], target)
    return f"{as_name(request['name'] or name)}={value}"


def _with_type(operand: Operand, holder: Die, kind: Die, wanted: str | None, target: Target) -> str:
    if wanted in ("string", "ustring"):
        if kind.tag not in (dw.DW_TAG_pointer_type, dw.DW_TAG_array_type):
            raise Unfetchable("a string needs a pointer or an array")
        return f"{operand.pointee() if kind.tag == dw.DW_TAG_pointer_type else operand}:{wanted}"
    width = holder.number(dw.DW_AT_bit_size) if holder.tag == dw.DW_TAG_member else None
    if wanted and len(wanted) > 1 and not (width and wanted[0] in "sux"):
        return f"{operand}:{wanted}"
    size = _size(kind, target)
    if kind.tag not in _SCALARS or size not in (1, 2, 4, 8):
        raise Unfetchable("it is not a number or a pointer; name a field or an element")
    if kind.tag == dw.DW_TAG_enumeration_type and kind.referred(dw.DW_AT_type):
        kind = _typed(operand, kind)[1]
    is_signed = kind.number(dw.DW_AT_encoding) in (dw.DW_ATE_signed, dw.DW_ATE_signed_char)
    letter = wanted[0] if wanted else "s" if is_signed else "x"
    if width:
        return _bit_field(operand, holder, width, 8 * size, letter == "s", target)
    return f"{operand}:{letter}{8 * size}"


def _bit_field(
    operand: Operand, member: Die, width: int, word_bits: int, is_signed: bool, target: Target
) -> str:
    """The kernel counts from the lowest bit of a word."""
    from_top = member.number(dw.DW_AT_bit_offset)
    if from_top is None:
        words, start = divmod(member.number(dw.DW_AT_data_bit_offset) or 0, word_bits)
        operand = operand.moved(words * word_bits // 8)
        from_top = start if target.big_endian else word_bits - width - start
    shift = word_bits - width - from_top
    if from_top < 0 or shift < 0:
        raise Unfetchable("the bit field spans two words")
    if is_signed and width in (8, 16, 32, 64) and shift % 8 == 0:
        return f"{operand.moved((from_top if target.big_endian else shift) // 8)}:s{width}"
    if is_signed:
        raise Unfetchable("the kernel gives a bit field no sign; add ':u' to fetch its bits")
    return f"{operand}:b{width}@{shift}/{word_bits}"


def _operand(location: Location | None, address: int, target: Target) -> Operand:
    location = target.without_cfa(location, address)
    if location is None:
        raise Unfetchable("it is optimized out here, or is in no one register or address")
    base, offset, loads = location
    registers = REGISTERS.get(target.machine, [])
    if base == CONSTANT and not loads:
        return Operand(f"\\{offset}")
    if base == LINK_ADDRESS and loads:
        slot = target.got_slots().get(offset)
        operand = static_operand(target, address, slot or offset)
        operand = operand.pointee() if slot else operand
    elif 0 <= base < len(registers) and (loads or not offset):
        operand = Operand(f"%{registers[base]}", offset if loads else None)
    else:
        raise Unfetchable("it is in no register or address that the kernel can read")
    for _ in range(loads - 1):
        operand = operand.pointee()
    return operand


def _typed(operand: Operand, holder: Die) -> tuple[Operand, Die]:
    """The holder's type, without typedefs and qualifiers. A reference stands for its object."""
    kind = holder.referred(dw.DW_AT_type)
    for _ in range(MAX_TYPE_DEPTH):
        if kind is None:
            break
        if kind.tag in _REFERENCES:
            operand = operand.pointee()
        elif kind.tag not in _QUALIFIERS:
            return operand, kind
        kind = kind.referred(dw.DW_AT_type)
    raise Unfetchable("its type is unknown")


def _size(kind: Die, target: Target) -> int:
    default = target.word_size if kind.tag == dw.DW_TAG_pointer_type else 0
    return kind.number(dw.DW_AT_byte_size) or default


def _is_vector(kind: Die) -> bool:
    """Whether it is an array with one dimension."""
    if kind.tag != dw.DW_TAG_array_type or len(list(kind.children())) != 1:
        return False
    return _typed(Operand(""), kind)[1].tag != dw.DW_TAG_array_type


def _member(structure: Die, name: str) -> tuple[Die, int]:
    for member, offset in _members(structure, MAX_TYPE_DEPTH):
        if member.text(dw.DW_AT_name) == name:
            return member, offset
    raise Unfetchable(f"there is no field '{name}'")


def _members(structure: Die, depth: int) -> Iterator[tuple[Die, int]]:
    """Its own fields with their offsets, then those of its unnamed members and its bases."""
    nested = []
    for child in structure.children():
        offset = child.values.get(dw.DW_AT_data_member_location, 0)
        if not isinstance(offset, int) or dw.DW_AT_declaration in child.values:
            continue  # a virtual base, or a static member
        if child.tag == dw.DW_TAG_member and child.text(dw.DW_AT_name):
            yield child, offset
        elif child.tag in (dw.DW_TAG_member, dw.DW_TAG_inheritance) and depth:
            nested.append((child, offset))
    for child, offset in nested:
        for member, inner in _members(_typed(Operand(""), child)[1], depth - 1):
            yield member, offset + inner
