cimport cython
from reperf.base.cursor cimport u32_at, u64_at
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.dwarf.cfi.expression cimport FrameState
from reperf.dwarf.cfi.rules cimport OFFSET, VAL_OFFSET, RuleSet
from reperf.unwind.base cimport IN_CALL, NO_ENTRY, ROOT, STACK_TOO_SMALL
from reperf.unwind.rule_cache cimport NO_CALL, RuleCache

cdef I32 GO_ON
cdef I64 ADDRESS, TAG, RULE, ENTRY
cdef U64 NOT_PACKED, OUTERMOST, NO_RETURN_ADDRESS

cdef U64 pack(U64 cfa_offset, U64 return_depth, U64 pointer_depth, bint uses_pointer) except? RARE nogil
cdef U64 cfa_offset_of(U64 rule) noexcept nogil
cdef U64 return_address_depth(U64 rule) noexcept nogil
cdef U64 frame_pointer_depth(U64 rule) noexcept nogil
cdef bint cfa_uses_frame_pointer(U64 rule) noexcept nogil
cdef U64 tag_of(I32 space, bint exact) noexcept nogil

@cython.final
cdef class Frame:
    cdef U64 address, stack_pointer, frame_pointer
    cdef I32 flags
    cdef bint has_frame_pointer

@cython.final
cdef class FastPath:
    cdef RuleCache cache
    cdef RuleSet rule_set
    cdef WordList addresses, packed_rules
    cdef IntList flags, entries
    cdef U64s slots
    cdef I64 first_slot
    cdef U64 code_mask
    cdef I32 space, stack_column, pointer_column, cfa_bias
    cdef I32 run(self, Frame frame, FrameState state, I64 limit) except -1 nogil
    cdef I32 prefetch(self, I32 space, U64 sampled_address) except -1 nogil
    cdef inline I64 home_of(self, U64 address, U64 tag) noexcept nogil
    cdef I32 entry_at(self, U64 address, bint exact) except -1 nogil
    cdef inline I64 slot_of(self, U64 address, bint exact) except -1 nogil
    cdef I32 fill(self, I64 slot, U64 address, U64 tag, bint exact) except -1 nogil
    cdef U64 packed(self, I32 entry) except? RARE nogil
    cdef I64 depth_of(self, I32 rule, I32 column) except -2 nogil
    cdef bint cfa_is_stack_pointer(self, I32 rule) except -1 nogil
