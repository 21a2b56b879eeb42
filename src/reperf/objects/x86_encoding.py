"""Where an x86 instruction's parts lie, and so how long it is (Intel's manual, volume 2, A.3)."""

from reperf.tuples import NamedTuple

LONGEST_INSTRUCTION = 15

# Opcode maps. The instructions of the later ones all have a ModRM byte.
ONE_BYTE_MAP, MAP_0F, MAP_0F38, MAP_0F3A = range(4)
_XOP_MAP_WITH_BYTE, _XOP_MAP_WITH_DWORD = 8, 10
_NO_MAP, _APX_MAP, _MAP_WITH_DWORD = -1, 4, 7

OPERAND_SIZE_PREFIX, ADDRESS_SIZE_PREFIX = 0x66, 0x67
REX_B, REX_X, REX_R, REX_W = 1, 2, 4, 8
REX_B4, REX_X4 = 0x10, 0x20  # only REX2 has these, for the registers from r16 on

_LEGACY_PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
_REX_PREFIXES = bytes(range(0x40, 0x50))
_VEX2, _VEX3, _EVEX, _XOP = 0xC5, 0xC4, 0x62, 0x8F
_REX2, _REX2_MAP_0F, _JMPABS = 0xD5, 0x80, 0xA1
_VECTOR_PREFIX_SIZES = {_VEX2: 2, _VEX3: 3, _XOP: 3, _EVEX: 4}

# A letter for each opcode, 16 to a row. A capital says that a ModRM byte follows. The letter gives
# the immediate: `n` none, `b` a byte, `w` a word, `e` three bytes, `z` a word or a dword, `v` that
# or a qword, `a` an address, `p` a far pointer, `j` a branch's distance. `-` is no instruction.
_ONE_BYTE_OPERANDS = (
    "NNNNbznnNNNNbzn-"
    "NNNNbznnNNNNbznn"
    "NNNNbz-nNNNNbz-n"
    "NNNNbz-nNNNNbz-n"
    "nnnnnnnnnnnnnnnn"
    "nnnnnnnnnnnnnnnn"
    "nnNN----zZbBnnnn"
    "bbbbbbbbbbbbbbbb"
    "BZBBNNNNNNNNNNNN"
    "nnnnnnnnnnpnnnnn"
    "aaaannnnbznnnnnn"
    "bbbbbbbbvvvvvvvv"
    "BBwnNNBZenwnnbnn"
    "NNNNbb-nNNNNNNNN"
    "bbbbbbbbjjpbnnnn"
    "-n--nnBZnnnnnnNN"
)
_0F_OPERANDS = (
    "NNNN-nnnnn-n-NnB"
    "NNNNNNNNNNNNNNNN"
    "NNNN----NNNNNNNN"
    "nnnnnn-n--------"
    "NNNNNNNNNNNNNNNN"
    "NNNNNNNNNNNNNNNN"
    "NNNNNNNNNNNNNNNN"
    "BBBBNNNnNNNNNNNN"
    "jjjjjjjjjjjjjjjj"
    "NNNNNNNNNNNNNNNN"
    "nnnNBNNNnnnNBNNN"
    "NNNNNNNNNNBNNNNN"
    "NNBNBBBNnnnnnnnn"
    "NNNNNNNNNNNNNNNN"
    "NNNNNNNNNNNNNNNN"
    "NNNNNNNNNNNNNNNN"
)
_ONLY_32_BIT = bytes.fromhex("06 07 0e 16 17 1e 1f 27 2f 37 3f 60 61 82 9a ce d4 d5 ea")
_GROUP_3 = (0xF6, 0xF7)  # of its operations, only TEST has an immediate
# Each opcode in APX's map has a ModRM byte. These have an immediate too.
_APX_WITH_BYTE, _APX_WITH_OPERAND = bytes.fromhex("24 2c 6b 80 83 c0 c1 f6"), b"\x69\x81\xf7"
_EXTRQ = 0x78  # with a prefix, this has two immediate bytes


class ModRM(NamedTuple):
    mod: int
    reg: int
    rm: int

    @classmethod
    def of(cls, byte: int) -> "ModRM":
        """A SIB byte splits alike, into scale, index and base."""
        return cls(byte >> 6, (byte >> 3) & 7, byte & 7)


class Encoding(NamedTuple):
    size: int
    prefixes: bytes
    rex: int
    is_vector: bool  # it has a VEX, EVEX or XOP prefix
    opcode_map: int
    opcode: int
    operands: bytes  # all that follows the opcode


def decode(code: bytes, is_64_bit: bool = True) -> Encoding | None:
    """The instruction that starts `code`. None if it is cut short, or is none that we know."""
    code = code[:LONGEST_INSTRUCTION]
    body = code.lstrip(_LEGACY_PREFIXES + _REX_PREFIXES if is_64_bit else _LEGACY_PREFIXES)
    prefixes = code[: len(code) - len(body)]
    rex = prefixes[-1] if prefixes and prefixes[-1] in _REX_PREFIXES else 0
    body = body.ljust(LONGEST_INSTRUCTION, b"\0")
    is_vector, opcode_map, start = _opcode_position(body, is_64_bit)
    opcode, operands = body[start], body[start + 1 :]
    letter = _operand_letter(opcode_map, opcode, is_64_bit)
    is_16_bit = OPERAND_SIZE_PREFIX in prefixes
    if is_64_bit and body[0] == _REX2:
        rex, letter = body[1], "-" if (opcode_map, opcode) == (ONE_BYTE_MAP, _JMPABS) else letter
    elif opcode_map == _APX_MAP:
        rex, is_16_bit = REX_W if body[2] & 0x80 else 0, body[2] & 3 == 1
    if letter == "-":
        return None
    is_group_3 = opcode_map in (ONE_BYTE_MAP, _APX_MAP) and opcode in _GROUP_3
    if is_group_3 and ModRM.of(operands[0]).reg > 1:
        letter = "N"
    elif (opcode_map, opcode) == (MAP_0F, _EXTRQ) and prefixes and not is_vector:
        letter = "W"
    address_size = (8 if is_64_bit else 4) // (2 if ADDRESS_SIZE_PREFIX in prefixes else 1)
    operand_size = 8 if rex & REX_W else 2 if is_16_bit else 4
    count = _immediate_size(letter.lower(), operand_size, address_size, is_64_bit)
    if letter.isupper():
        count += _modrm_size(operands, address_size)
    size = len(prefixes) + start + 1 + count
    if size > len(code):
        return None
    return Encoding(size, prefixes, rex, is_vector, opcode_map, opcode, operands[:count])


def _opcode_position(body: bytes, is_64_bit: bool) -> tuple[bool, int, int]:
    """Whether there is a vector prefix; the opcode's map; and its position."""
    first, second = body[:2]
    if first == 0x0F:
        escaped = {0x38: MAP_0F38, 0x3A: MAP_0F3A}.get(second)
        return (False, escaped, 2) if escaped else (False, MAP_0F, 1)
    if first == _REX2 and is_64_bit:
        return False, MAP_0F if second & _REX2_MAP_0F else ONE_BYTE_MAP, 2
    if first == _XOP:
        is_vector = ModRM.of(second).reg != 0  # else it is POP
    else:
        is_vector = first in _VECTOR_PREFIX_SIZES and (is_64_bit or ModRM.of(second).mod == 3)
    if not is_vector:
        return False, ONE_BYTE_MAP, 0
    opcode_map = MAP_0F if first == _VEX2 else second & (7 if first == _EVEX else 0x1F)
    return True, opcode_map or _NO_MAP, _VECTOR_PREFIX_SIZES[first]


def _operand_letter(opcode_map: int, opcode: int, is_64_bit: bool) -> str:
    if opcode_map == ONE_BYTE_MAP:
        return "-" if is_64_bit and opcode in _ONLY_32_BIT else _ONE_BYTE_OPERANDS[opcode]
    if opcode_map == MAP_0F:
        return _0F_OPERANDS[opcode]
    if opcode_map == _APX_MAP:
        return "B" if opcode in _APX_WITH_BYTE else "Z" if opcode in _APX_WITH_OPERAND else "N"
    if opcode_map in (_MAP_WITH_DWORD, _XOP_MAP_WITH_DWORD):
        return "Z"
    return {MAP_0F3A: "B", _XOP_MAP_WITH_BYTE: "B", _NO_MAP: "-"}.get(opcode_map, "N")


def _immediate_size(letter: str, operand_size: int, address_size: int, is_64_bit: bool) -> int:
    if letter in "nbwe":
        return "nbwe".index(letter)
    word_or_dword = min(operand_size, 4)
    distance = 4 if is_64_bit else word_or_dword
    sizes = {"v": operand_size, "a": address_size, "p": word_or_dword + 2, "j": distance}
    return sizes.get(letter, word_or_dword)


def _modrm_size(operands: bytes, address_size: int) -> int:
    """With the SIB byte and the displacement that it calls for."""
    mod, _, rm = ModRM.of(operands[0])
    if mod == 3:
        return 1
    if address_size == 2:
        return 3 if (mod, rm) == (0, 6) else 1 + mod
    has_sib = rm == 4
    base = ModRM.of(operands[1]).rm if has_sib else rm
    displacement = 4 if (mod, base) == (0, 5) else (0, 1, 4)[mod]
    return 1 + has_sib + displacement
