"""What we need to know of each instruction set, beyond what Capstone tells."""

import re
from collections.abc import Callable
from enum import Enum, auto

from reperf.objects import x86_encoding
from reperf.objects.elf.file import EM_386, EM_AARCH64, EM_ARM, EM_RISCV, EM_S390, EM_X86_64
from reperf.tuples import NamedTuple


class Flow(Enum):
    """Where control may go from an instruction."""

    NEXT = auto()
    JUMP = auto()
    CALL = auto()
    RETURN = auto()


class Transfers(NamedTuple):
    """Patterns for the start of an instruction's text."""

    calls: str
    returns: str


class InstructionSet(NamedTuple):
    """The architecture and the modes are the names of Capstone's constants."""

    architecture: str
    modes: tuple[str, ...]
    branches: str  # a pattern for the mnemonics whose last operand may be an address
    transfers: Transfers
    length: Callable[[bytes], int]  # of the instruction that starts these bytes
    has_relative_targets: bool = False

    def target(self, mnemonic: str, operands: str, address: int) -> tuple[str, int] | None:
        """For a direct branch: the operands before its target, and the target."""
        found = re.fullmatch(r"(.*, )?#?(-?0x[0-9a-f]+|-?\d+)", operands)
        if not found or not re.fullmatch(self.branches, mnemonic):
            return None
        return found[1] or "", (int(found[2], 0) + address * self.has_relative_targets) % 2**64

    def flow(self, mnemonic: str, operands: str) -> Flow:
        if re.match(self.transfers.returns, text := f"{mnemonic} {operands}"):
            return Flow.RETURN
        if re.match(self.transfers.calls, text):
            return Flow.CALL
        is_jump = re.fullmatch(self.branches, mnemonic) and mnemonic not in _TAKE_AN_ADDRESS
        return Flow.JUMP if is_jump else Flow.NEXT


def _x86_length(code: bytes, is_64_bit: bool) -> int:
    encoding = x86_encoding.decode(code, is_64_bit)
    return encoding.size if encoding else 1


def _thumb_length(code: bytes) -> int:
    return 4 if code[1:2] >= b"\xe8" else 2


def _riscv_length(code: bytes) -> int:
    return 4 if code[0] & 3 == 3 else 2


def _s390_length(code: bytes) -> int:
    return (2, 4, 4, 6)[code[0] >> 6]


_CONDITION = "(eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
_TAKE_AN_ADDRESS = ("adr", "larl")

_X86_BRANCHES = r"(bnd )?(j\w+|call\w?|loop\w*|xbegin)"
_ARM64_BRANCHES = r"bl?|b\.\w+|[ct]bn?z|adr"
_ARM_BRANCHES = rf"(b|bl|blx|cbn?z){_CONDITION}(\.w)?"
_RISCV_BRANCHES = r"(c\.)?(j|jal|b(eq|ne|lt|ge|le|gt)[uz]?)"
_S390_BRANCHES = r"j\w*|br(cl?|asl?|ct[gh]?|x\w+)|cl?g?[ri]j\w*|larl"

_X86 = _X86_BRANCHES, Transfers(r"(\w+ )?call", r"(\w+ )?ret")
_ARM64 = _ARM64_BRANCHES, Transfers(r"bl(r\w*)? ", "ret")
_ARM = _ARM_BRANCHES, Transfers(rf"blx?{_CONDITION} ", r"bx\w* lr|pop\S* .*pc}")
_RISCV = _RISCV_BRANCHES, Transfers(r"(c\.)?jalr? ", r"ret|(c\.)?jr ra")
_S390 = _S390_BRANCHES, Transfers("brasl? |basr ", "br %r14")

THUMB = InstructionSet("ARM", ("THUMB",), *_ARM, _thumb_length)

# By ELF machine. Only s390x stores its instructions big-endian, even where data is.
INSTRUCTION_SETS = {
    EM_X86_64: InstructionSet("X86", ("64",), *_X86, lambda code: _x86_length(code, True)),
    EM_386: InstructionSet("X86", ("32",), *_X86, lambda code: _x86_length(code, False)),
    EM_AARCH64: InstructionSet("ARM64", (), *_ARM64, lambda code: 4),
    EM_ARM: InstructionSet("ARM", (), *_ARM, lambda code: 4),
    EM_RISCV: InstructionSet("RISCV", ("RISCV64", "RISCVC"), *_RISCV, _riscv_length, True),
    EM_S390: InstructionSet("SYSZ", ("BIG_ENDIAN",), *_S390, _s390_length),
}
