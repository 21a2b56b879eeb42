"""Finds the next branch in x86-64 code, and works out where it will go."""

from collections.abc import Callable

from reperf.base.types import ALL_BITS, LOW_HALF
from reperf.objects.x86_encoding import (
    ADDRESS_SIZE_PREFIX,
    LONGEST_INSTRUCTION,
    MAP_0F,
    ONE_BYTE_MAP,
    REX_B,
    REX_B4,
    REX_X,
    REX_X4,
    Encoding,
    ModRM,
    decode,
)
from reperf.perfdata.fields.branch_flags import BranchType
from reperf.record.stepping.ptrace import Registers
from reperf.tuples import NamedTuple

ReadMemory = Callable[[int, int], bytes]

_LONGEST_RUN = 1024  # bytes without a branch that we decode at a time
_ALWAYS_TAKEN = {
    0xC2: BranchType.RET,
    0xC3: BranchType.RET,
    0xE8: BranchType.CALL,
    0xE9: BranchType.UNCOND,
    0xEB: BranchType.UNCOND,
}
_GROUP_5 = 0xFF
_INDIRECT = {2: BranchType.IND_CALL, 4: BranchType.IND}  # by the ModRM byte's middle field
_FAR_CALL, _FAR_JUMP = 3, 5
_SHORT_JCC, _NEAR_JCC = range(0x70, 0x80), range(0x80, 0x90)
_LOOPNE, _LOOPE, _LOOP, _JRCXZ = _COUNTED = range(0xE0, 0xE4)
_XBEGIN = (0xC7, b"\xf8")
# We cannot tell where these go: int3, int, int1, iret and far returns; syscall, sysenter, and the
# group with enclave entry. A load of SS would hide a breakpoint on the next instruction.
_TRACE_ENDERS = {ONE_BYTE_MAP: b"\xcc\xcd\xf1\xcf\xca\xcb\x8e", MAP_0F: b"\x05\x34\x01"}

_REGISTERS = "ax cx dx bx sp bp si di r8 r9 r10 r11 r12 r13 r14 r15".split()  # noqa: SIM905
_SEGMENT_BASES = {0x64: "fs_base", 0x65: "gs_base"}
_CARRY, _PARITY, _ZERO, _SIGN, _OVERFLOW = 0x1, 0x4, 0x40, 0x80, 0x800


class Waypoint(NamedTuple):
    """An instruction at which the thread must stop."""

    address: int
    instruction: Encoding | None  # None where the trace must end
    branch_type: BranchType = BranchType.UNKNOWN  # UNKNOWN in the middle of a long run


def next_waypoint(address: int, read: ReadMemory) -> Waypoint:
    """The first at or after `address`."""
    code = read(address, _LONGEST_RUN + LONGEST_INSTRUCTION)
    position = 0
    while True:
        instruction = decode(code[position : position + LONGEST_INSTRUCTION])
        if instruction is None or _ends_trace(instruction):
            return Waypoint(address + position, None)
        branch_type = _branch_type(instruction)
        if branch_type or position + instruction.size >= _LONGEST_RUN:
            return Waypoint(address + position, instruction, branch_type)
        position += instruction.size


def successor(waypoint: Waypoint, registers: Registers, read: ReadMemory) -> int | None:
    """The address that runs after the waypoint, at which the thread stands. None if unknown."""
    instruction, branch_type = waypoint.instruction, waypoint.branch_type
    if instruction is None:
        return None
    following = waypoint.address + instruction.size
    if branch_type is BranchType.RET:
        return _word_at(registers.sp, read)
    if branch_type in _INDIRECT.values():
        return _indirect_target(instruction, following, registers, read)
    falls_through = branch_type is BranchType.COND and not _is_taken(instruction, registers)
    if falls_through or not branch_type:
        return following
    return (following + _signed(instruction.operands)) & ALL_BITS


def _ends_trace(instruction: Encoding) -> bool:
    if instruction.opcode in _TRACE_ENDERS.get(instruction.opcode_map, b""):
        return True
    if instruction.opcode_map != ONE_BYTE_MAP:
        return False
    if instruction.opcode == _GROUP_5:
        operation = ModRM.of(instruction.operands[0]).reg
        if operation in _INDIRECT:  # ptrace's general registers end at r15
            return bool(instruction.rex & (REX_B4 | REX_X4))
        return operation in (_FAR_CALL, _FAR_JUMP)
    return (instruction.opcode, instruction.operands[:1]) == _XBEGIN  # a stop would abort it


def _branch_type(instruction: Encoding) -> BranchType:
    opcode = instruction.opcode
    if instruction.opcode_map != ONE_BYTE_MAP:
        is_jcc = instruction.opcode_map == MAP_0F and opcode in _NEAR_JCC
        return BranchType.COND if is_jcc and not instruction.is_vector else BranchType.UNKNOWN
    if opcode in _SHORT_JCC or opcode in _COUNTED:
        return BranchType.COND
    if opcode == _GROUP_5:
        return _INDIRECT.get(ModRM.of(instruction.operands[0]).reg, BranchType.UNKNOWN)
    return _ALWAYS_TAKEN.get(opcode, BranchType.UNKNOWN)


def _is_taken(instruction: Encoding, registers: Registers) -> bool:
    carry, parity, zero, sign, overflow = (
        registers.flags & flag != 0 for flag in (_CARRY, _PARITY, _ZERO, _SIGN, _OVERFLOW)
    )
    opcode = instruction.opcode
    if opcode in _COUNTED:
        count: int = registers.cx & _address_mask(instruction)
        if opcode == _JRCXZ:
            return count == 0
        return count != 1 and {_LOOPNE: not zero, _LOOPE: zero, _LOOP: True}[opcode]
    less = sign != overflow
    conditions = (overflow, carry, zero, carry or zero, sign, parity, less, less or zero)
    index, is_negated = divmod(opcode & 0xF, 2)
    return bool(conditions[index] != is_negated)


def _indirect_target(
    instruction: Encoding, following: int, registers: Registers, read: ReadMemory
) -> int | None:
    def register(number: int, rex_bit: int) -> int:
        return int(getattr(registers, _REGISTERS[number + (8 if instruction.rex & rex_bit else 0)]))

    mod, _, rm = ModRM.of(instruction.operands[0])
    if mod == 3:
        return register(rm, REX_B)
    if rm == 4:
        scale, index, base = ModRM.of(instruction.operands[1])
        address = _signed(instruction.operands[2:])
        if index != 4 or instruction.rex & REX_X:
            address += register(index, REX_X) << scale
        if (mod, base) != (0, 5):
            address += register(base, REX_B)
    else:
        address = _signed(instruction.operands[1:])
        address += following if (mod, rm) == (0, 5) else register(rm, REX_B)
    address &= _address_mask(instruction)
    for prefix, name in _SEGMENT_BASES.items():
        if prefix in instruction.prefixes:
            address += getattr(registers, name)
    return _word_at(address & ALL_BITS, read)


def _address_mask(instruction: Encoding) -> int:
    return LOW_HALF if ADDRESS_SIZE_PREFIX in instruction.prefixes else ALL_BITS


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


def _word_at(address: int, read: ReadMemory) -> int | None:
    data = read(address, 8)
    return int.from_bytes(data, "little") if len(data) == 8 else None
