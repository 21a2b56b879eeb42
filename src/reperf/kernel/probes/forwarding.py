"""The copies of a C++ function that only lead to another of its copies.

A thunk adjusts `this`, and a constructor or destructor has several variants. Each either has a
body of its own, or calls or inlines the next. Then a probe on both would fire twice.
"""

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.dies import Die
from reperf.kernel.probes.flow import instructions
from reperf.kernel.probes.naming import linkage_name
from reperf.objects.code import CodeObject
from reperf.objects.symbols.demangle import Demangler

_THUNKS = ("_ZTh", "_ZTv", "_ZTc")
_DELETING_DESTRUCTOR = "D0Ev"


def may_forward(name: str) -> bool:
    """Of a mangled name. It spares most functions a look at their code."""
    return name.startswith(_THUNKS) or any(each in name for each in ("C1", "C2", "D0", "D1", "D2"))


def calls_next(name: str, ranges: list[tuple[int, int]], mangled: CodeObject, machine: int) -> bool:
    """`mangled` is the binary, with its names left as they are."""
    for at, instruction in instructions(ranges, mangled, machine).items():
        target = at + (instruction.distance or instruction.call_distance or 0)
        if not any(low <= target < high for low, high in ranges):
            callee = mangled.symbol_at(mangled.offset_of(target) or 0)
            if callee and _leads_to(name, callee.name):
                return True
    return False


def inlines_next(name: str, function: Die) -> bool:
    blocks = [function]
    for block in blocks:
        for child in block.children():
            if child.tag == dw.DW_TAG_lexical_block:
                blocks.append(child)
            elif child.tag == dw.DW_TAG_inlined_subroutine and _is_next(name, function, child):
                return True
    return False


def _is_next(name: str, function: Die, call: Die) -> bool:
    if not call.reader.ranges(call):
        return False
    if call.source().offset == function.source().offset and linkage_name(call) == linkage_name(
        call.source()
    ):
        # gcc names no variant for an inlined call, so in any other this one is recursive.
        return _plain(name).endswith(_DELETING_DESTRUCTOR)
    return _leads_to(name, linkage_name(call))


def _leads_to(outer: str, inner: str) -> bool:
    """Variants differ in one digit, which rises: D0, D1, D2."""
    outer, inner, demangle = _plain(outer), _plain(inner), Demangler()
    if outer.startswith(_THUNKS):
        return demangle(outer).endswith(f" thunk to {demangle(inner)}")
    if len(outer) != len(inner) or outer >= inner:
        return False
    at = next(at for at, letter in enumerate(outer) if letter != inner[at])
    is_variant = outer[at - 1] in "CD" and outer[at + 1 :] == inner[at + 1 :]
    return is_variant and demangle(outer) == demangle(inner)


def _plain(name: str) -> str:
    """Without the suffix of a clone, a version or a PLT stub."""
    return name.partition(".")[0].partition("@")[0]
