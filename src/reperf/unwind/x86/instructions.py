"""Decodes x86 instructions as far as their length and their general registers."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.cursor import to_signed
    from reperf.base.lists import IntList
    from reperf.base.types import ALL_BITS, I32, I64, U64
    from reperf.unwind.code_reader import UNREADABLE, CodeReader

NO_OPERAND = -1
# These are added to an opcode that follows 0F, and to one of the later maps or of VEX or EVEX.
TWO_BYTE = 0x100
EXTENDED = 0x200

# What follows each opcode, a row for each upper half:
#   .  nothing             m  ModRM                 p  it is a prefix
#   b  one byte            B  ModRM and one byte    t  ModRM, and an immediate if it is `test`
#   z  two or four bytes   Z  ModRM and those       v  as many bytes as the operand has
#   w  two bytes           a  an address            x  it traps, or we do not follow it
_ONE_BYTE_FORMS = """
    mmmmbzxxmmmmbzxx mmmmbzxxmmmmbzxx mmmmbzp.mmmmbzp. mmmmbzp.mmmmbzp.
    ................ ................ xxmmppppzZbB.... bbbbbbbbbbbbbbbb
    BZBBmmmmmmmmmmmm ..........x..... aaaa....bz...... bbbbbbbbvvvvvvvv
    BBw.mmBZx.xxxbxx mmmmbxx.mmmmmmmm bbbbbbbbzzxb.... pxppx.tt......mm
"""
_TWO_BYTE_FORMS = """
    mmmmx.xxxxxxxm.x mmmmmmmmmmmmmmmm mmmmxxxxmmmmmmmm ....xxxxxxxxxxxx
    mmmmmmmmmmmmmmmm mmmmmmmmmmmmmmmm mmmmmmmmmmmmmmmm BBBBmmm.mmmmmmmm
    zzzzzzzzzzzzzzzz mmmmmmmmmmmmmmmm xx.mBmmmxxxmBmmm mmmmmmmmmxBmmmmm
    mmBmBBBm........ mmmmmmmmmmmmmmmm mmmmmmmmmmmmmmmm mmmmmmmmmmmmmmmx
"""
FORMS = IntList(list("".join((_ONE_BYTE_FORMS + _TWO_BYTE_FORMS).split()).encode()))
BYTE, WORD, SIZED, OPERAND, ADDRESS = list(b"bwzva")
MODRM, MODRM_BYTE, MODRM_SIZED, TEST, PREFIX, TRAP = list(b"mBZtpx")

SIZE_LIMIT = 15
ESCAPE, ESCAPE_38, ESCAPE_3A = 0x0F, 0x38, 0x3A
OPERAND_SIZE, ADDRESS_SIZE = 0x66, 0x67
VEX2, VEX3, EVEX = 0xC5, 0xC4, 0x62
APX_MAP, APX_MAP_WITH_DWORD = 4, 7
REX, REX_W, REX_R, REX_X, REX_B = 0x40, 8, 4, 2, 1

# Opcodes. Those of a push, a pop and a conditional jump each begin a range.
COMPARE = 0x38  # those below it are arithmetic
PUSH, POP, PUSH_WORD, PUSH_BYTE, PUSHF, POPF = 0x50, 0x58, 0x68, 0x6A, 0x9C, 0x9D
WITH_WORD, WITH_BYTE, XCHG, STORE, LOAD, LEA, POP_TO = 0x81, 0x83, 0x87, 0x89, 0x8B, 0x8D, 0x8F
RET_AND_POP, RET, LEAVE, CALL, JMP, JMP_SHORT = 0xC2, 0xC3, 0xC9, 0xE8, 0xE9, 0xEB
JCC_SHORT, JCC, LOOP, INDIRECT = 0x70, TWO_BYTE + 0x80, 0xE0, 0xFF
# What the `reg` field selects for WITH_WORD and WITH_BYTE, and for INDIRECT.
ADD, AND, SUB, CMP = 0, 4, 5, 7
CALL_INDIRECT, PUSH_INDIRECT = 2, 6


class Decoder:
    """Holds the fields of the instruction that it decoded last. Registers have x86's numbers."""

    def __init__(self, reader: CodeReader, word_size: int) -> None:
        self.reader = reader
        self.word_size = word_size

    def decode(self, offset: U64) -> cython.bint:
        """Sets `end` and the fields. False for an instruction that cannot be run past."""
        self.end = offset
        self.rex = 0
        self.operand_size = 4
        self.address_size = self.word_size
        self.reg = self.rm = self.base = NO_OPERAND
        self.displacement = self.immediate = 0
        self.opcode = self.next_byte()
        while self.take_prefix() and self.end - offset < SIZE_LIMIT:
            self.opcode = self.next_byte()
        form: I32 = self.read_opcode()
        if form in (MODRM, MODRM_BYTE, MODRM_SIZED, TEST):
            self.read_modrm()
        if form == TEST and self.reg & 7 < 2:
            form = SIZED if self.opcode & 1 else BYTE
        if form in (BYTE, MODRM_BYTE):
            self.immediate = self.read_signed(1)
        elif form == WORD:
            self.immediate = self.read_signed(2)
        elif form == ADDRESS:
            self.end += self.address_size
        elif form == OPERAND and self.rex & REX_W:
            self.end += 8
        elif form in (SIZED, MODRM_SIZED, OPERAND):
            self.immediate = self.read_signed(4 if self.rex & REX_W else self.operand_size)
        return form not in (TRAP, PREFIX) and self.reader.byte(self.end - 1) != UNREADABLE

    def is_branch(self) -> cython.bint:
        """A jump, a call or a return."""
        if self.opcode == INDIRECT:
            return CALL_INDIRECT <= self.reg < PUSH_INDIRECT
        return self.has_target() or self.is_call() or self.is_return()

    def is_call(self) -> cython.bint:
        if self.opcode == CALL:
            return self.immediate != 0  # a call of the next instruction is a push
        return self.opcode == INDIRECT and self.reg == CALL_INDIRECT

    def adds_to(self, register: I32) -> cython.bint:
        """Whether it adds a constant to that."""
        return self.opcode in (WITH_WORD, WITH_BYTE) and self.reg == ADD and self.rm == register

    def loads(self, register: I32) -> cython.bint:
        return self.opcode == LOAD and self.reg == register

    def is_padding(self) -> cython.bint:
        """Whether it is two zero bytes, which no compiler means as an instruction."""
        return self.opcode == 0 and self.reader.byte(self.end - 1) == 0 and self.base == 0

    def is_return(self) -> cython.bint:
        return self.opcode in (RET, RET_AND_POP)

    def is_conditional_jump(self) -> cython.bint:
        return self.opcode & ~0xF in (JCC_SHORT, JCC) or self.opcode & ~3 == LOOP

    def has_target(self) -> cython.bint:
        """Whether it is a direct jump."""
        return self.opcode in (JMP, JMP_SHORT) or self.is_conditional_jump()

    def target(self) -> U64:
        return (self.end + self.immediate) & ALL_BITS

    def next_byte(self) -> I32:
        self.end += 1
        return self.reader.byte(self.end - 1) & 0xFF

    def take_prefix(self) -> cython.bint:
        if self.word_size == 8 and self.opcode & 0xF0 == REX:
            self.rex = self.opcode
            return True
        if self.opcode == OPERAND_SIZE:
            self.operand_size = 2
        elif self.opcode == ADDRESS_SIZE:
            self.address_size = self.word_size // 2
        return FORMS.items[self.opcode] == PREFIX

    def read_opcode(self) -> I32:
        """Reads on past any escape bytes. Returns the opcode's form."""
        opcode_map: I32
        if self.opcode == ESCAPE:
            second: I32 = self.next_byte()
            if second not in (ESCAPE_38, ESCAPE_3A):
                self.opcode = TWO_BYTE + second
                return FORMS.items[self.opcode]
            opcode_map = 2 if second == ESCAPE_38 else 3
        elif self.opcode in (VEX2, VEX3, EVEX) and (
            self.word_size == 8 or self.reader.byte(self.end) >= 0xC0  # else it is an older opcode
        ):
            opcode_map = 1 if self.opcode == VEX2 else self.reader.byte(self.end) & 7
            if opcode_map in (APX_MAP, APX_MAP_WITH_DWORD):  # as with REX2, we do not follow APX
                return TRAP
            self.end += 1 if self.opcode == VEX2 else 2 if self.opcode == VEX3 else 3
        else:
            return FORMS.items[self.opcode]
        last: I32 = self.next_byte()
        self.opcode = EXTENDED + last
        if opcode_map == 1:
            return FORMS.items[TWO_BYTE + last]
        return MODRM_BYTE if opcode_map == 3 else MODRM

    def read_modrm(self) -> I32:
        """Sets `rm` for a register, or `base` for memory at a register plus `displacement`."""
        modrm: I32 = self.next_byte()
        mode: I32 = modrm >> 6
        register: I32 = modrm & 7
        self.reg = self.extend((modrm >> 3) & 7, REX_R)
        if mode == 3:
            self.rm = self.extend(register, REX_B)
            return 0
        has_index: cython.bint = False
        if register == 4:  # a SIB byte follows
            sib: I32 = self.next_byte()
            has_index = self.extend((sib >> 3) & 7, REX_X) != 4
            register = sib & 7
        if mode == 0 and register == 5:  # an address with no base
            self.end += 4
            return 0
        if mode:
            self.displacement = self.read_signed(1 if mode == 1 else 4)
        if not has_index:
            self.base = self.extend(register, REX_B)
        return 0

    def extend(self, register: I32, rex_bit: I32) -> I32:
        return register + 8 if self.rex & rex_bit else register

    def opcode_register(self) -> I32:
        """The register that a push or a pop has in its opcode."""
        return self.extend(self.opcode & 7, REX_B)

    def read_signed(self, size: I32) -> I64:
        value: U64 = 0
        index: I32
        for index in range(size):
            value |= cython.cast(U64, self.next_byte()) << (8 * index)
        return to_signed(value, size)
