"""Where variables are at a function's entry.

One location for a whole function is true only once the prologue has run.
"""

from reperf.dwarf.cfi.constants import X86_64_REGISTERS
from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.dies import Die
from reperf.dwarf.info.locations import CFA, Location, location_of
from reperf.dwarf.info.scope import Scope
from reperf.kernel.probes.fetch import Moved, Target
from reperf.kernel.probes.flow import predecessors
from reperf.objects.code import CodeObject
from reperf.objects.elf.file import EM_386, EM_AARCH64, EM_X86_64
from reperf.objects.x86_encoding import (
    LONGEST_INSTRUCTION,
    MAP_0F,
    ONE_BYTE_MAP,
    REX_B,
    REX_R,
    ModRM,
    decode,
)

_ARGUMENT_REGISTERS = {EM_X86_64: (5, 4, 1, 2, 8, 9), EM_386: range(3), EM_AARCH64: range(9)}
_SIB, _RSP_ALONE = 4, b"\x24"
_STORES = {ONE_BYTE_MAP: b"\x88\x89", MAP_0F: b"\x11\x29\x7e\xd6"}  # of integers, and of floats


def place(
    scope: Scope, variables: list[Die], may_move: bool, code: CodeObject, target: Target
) -> tuple[Scope, Moved]:
    """Where to probe, and the variables that are not where the debug information says."""
    function = scope.function
    if function is None:
        return scope, {}
    is_entry = scope.address == function.reader.first_address(function)
    frame = location_of(function, dw.DW_AT_frame_base, scope.address)
    moved: Moved = {}
    for variable in variables:
        found = scope.location(variable)
        if found is None or not (found.base >= 0 or found.base == CFA):
            continue
        if found.loads and frame == Location(found.base) and _precedes_frame(scope, target):
            moved[variable.offset] = _in_callers_frame(found, scope, target)
        elif is_entry and isinstance(variable.values.get(dw.DW_AT_location), bytes):
            moved[variable.offset] = _at_entry(found, scope, target)
    may_move = may_move and is_entry
    body = None if all(moved.values()) or not may_move else scope.after_prologue()
    if body is None:
        return scope, moved
    ranges = function.reader.ranges(function)
    sources = predecessors(ranges, code, target.machine)
    prologue = (at for at in sources if scope.address < at <= body.address)
    head = next((at for at in prologue if max(sources[at], default=0) >= body.address), None)
    if head is None:
        return body, {}
    # The body begins with a loop, so only the prologue's last instruction runs once for each call.
    last = scope.at(min(sources[head]))
    stored = _being_stored(last, code, target) if target.machine == EM_X86_64 else None
    return (last, stored) if stored else (scope, moved)


def _at_entry(found: Location, scope: Scope, target: Target) -> Location | None:
    """Only the caller's frame and the registers of the arguments are ready."""
    if found.base == CFA:
        return found if found.offset >= 0 else None
    if found.base in _ARGUMENT_REGISTERS.get(target.machine, ()):
        is_realigning = target.machine == EM_386 and found.loads  # gcc has yet to load %ecx
        return found if scope.tracks_variables() and not is_realigning else None
    return _in_callers_frame(found, scope, target)


def _cfa_rules(scope: Scope, target: Target) -> list[Location | None]:
    return [target.cfa_at(at) for at in dict.fromkeys(row.address for row in scope.rows())]


def _precedes_frame(scope: Scope, target: Target) -> bool:
    """clang may set a frame up late, and yet count from its pointer throughout."""
    rules = _cfa_rules(scope, target)
    return len(set(rules)) > 1 and rules[0] == target.cfa_at(scope.address)


def _in_callers_frame(found: Location, scope: Scope, target: Target) -> Location | None:
    """For a location that counts from the stack or frame pointer as the prologue leaves it."""
    rules = _cfa_rules(scope, target)
    offsets = [rule.offset for rule in rules if rule and rule.base == found.base]
    if not found.loads or not offsets or found.offset < max(offsets):
        return None
    if rules[0] and rules[0].base == found.base:
        # Arguments that are pushed for a call would move the stack pointer further.
        first = next((offset for offset in offsets if offset != offsets[0]), offsets[0])
        is_steady = len(offsets) == len(rules) and first == max(offsets)
    else:
        is_steady = len(set(offsets)) == 1
    return Location(CFA, found.offset - max(offsets), found.loads) if is_steady else None


def _being_stored(scope: Scope, code: CodeObject, target: Target) -> Moved:
    """The variable that the instruction stores, and its register if that holds all of it."""
    store = decode(code.code(target.file_offset(scope.address) or 0, LONGEST_INSTRUCTION) or b"")
    if store is None or store.opcode not in _STORES.get(store.opcode_map, b""):
        return {}
    mod, source, base = ModRM.of(store.operands[0])
    displacement = store.operands[1 + (base == _SIB) :]
    if mod == 3 or (base == _SIB and store.operands[1:2] != _RSP_ALONE):
        return {}
    base = X86_64_REGISTERS[base + (8 if store.rex & REX_B else 0)]
    source = X86_64_REGISTERS[source + (8 if store.rex & REX_R else 0)]
    offset = int.from_bytes(displacement, "little", signed=True)
    slots = [
        (found.offset, found.loads, variable.offset)
        for variable in scope.variables()
        if (found := target.without_cfa(scope.location(variable), scope.address))
        and found.loads
        and found.base == base
        and found.offset <= offset
    ]
    if not slots:
        return {}
    start, loads, variable = max(slots)
    is_whole = start == offset and store.opcode_map == ONE_BYTE_MAP
    return {variable: Location(source, 0, loads - 1) if is_whole else None}
