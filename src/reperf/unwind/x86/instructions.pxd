cimport cython
from reperf.base.cursor cimport to_signed
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.unwind.code_reader cimport UNREADABLE, CodeReader

cdef I32 NO_OPERAND, TWO_BYTE, EXTENDED, ESCAPE, ESCAPE_38, ESCAPE_3A, OPERAND_SIZE, ADDRESS_SIZE
cdef I32 VEX2, VEX3, EVEX, APX_MAP, APX_MAP_WITH_DWORD, REX, REX_W, REX_R, REX_X, REX_B
cdef I32 BYTE, WORD, SIZED, OPERAND, ADDRESS, MODRM, MODRM_BYTE, MODRM_SIZED, TEST, PREFIX, TRAP
cdef I32 COMPARE, PUSH, POP, PUSH_WORD, PUSH_BYTE, PUSHF, POPF
cdef I32 WITH_WORD, WITH_BYTE, XCHG, STORE, LOAD, LEA, POP_TO
cdef I32 RET_AND_POP, RET, LEAVE, CALL, JMP, JMP_SHORT, JCC_SHORT, JCC, LOOP, INDIRECT
cdef I32 ADD, AND, SUB, CMP, CALL_INDIRECT, PUSH_INDIRECT
cdef U64 SIZE_LIMIT
cdef IntList FORMS

@cython.final
cdef class Decoder:
    cdef CodeReader reader
    cdef readonly U64 end
    cdef I32 word_size, operand_size, address_size, rex, opcode, reg, rm, base
    cdef I64 displacement, immediate
    cpdef bint decode(self, U64 offset) except -1 nogil
    cdef bint is_branch(self) except -1 nogil
    cdef bint is_call(self) except -1 nogil
    cdef bint adds_to(self, I32 register) except -1 nogil
    cdef bint loads(self, I32 register) except -1 nogil
    cdef bint is_padding(self) except -1 nogil
    cdef bint is_return(self) except -1 nogil
    cdef bint is_conditional_jump(self) except -1 nogil
    cdef bint has_target(self) except -1 nogil
    cdef U64 target(self) except? RARE nogil
    cdef I32 next_byte(self) except -1 nogil
    cdef bint take_prefix(self) except -1 nogil
    cdef I32 read_opcode(self) except -1 nogil
    cdef I32 read_modrm(self) except -1 nogil
    cdef I32 extend(self, I32 register, I32 rex_bit) except -1 nogil
    cdef I32 opcode_register(self) except -1 nogil
    cdef I64 read_signed(self, I32 size) except? RARE nogil
