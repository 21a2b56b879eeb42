cimport cython
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.dwarf.cfi.expression cimport DONE, FrameState
from reperf.dwarf.cfi.rules cimport RuleSet
from reperf.unwind.base cimport (
    DEPTH_LIMIT, GUESSED, KERNEL_DEPTH_LIMIT, LOWEST_MARKER, NO_FRAME_POINTER, RECORDED, RETURN,
    ROOT, USER_MARKER, UserState,
)
from reperf.unwind.fast_path cimport FastPath, Frame
from reperf.unwind.object_rules cimport ObjectRules
from reperf.unwind.pointer_use cimport (
    INTERRUPTS, IS_OUTERMOST, JUMPS, KEEPS, LEAVES, MAY_KEEP, NO_BINARY, NO_FRAME,
    NON_LOCAL_JUMP, NOT_YET_KNOWN, REUSES, PointerUse,
)
from reperf.unwind.return_addresses cimport ReturnAddresses
from reperf.unwind.rule_cache cimport ANONYMOUS, STARTS_FUNCTION, STARTS_THREAD, UNMAPPED, RuleCache

cdef I32 KERNEL_DEPTH, NOT_A_RAW_CHAIN, TOO_SHORT, SLOT_BITS

cdef I64 slot_of(U64 address) noexcept nogil

@cython.final
cdef class ChainJudge:
    cdef FastPath fast_path
    cdef RuleCache cache
    cdef RuleSet rule_set
    cdef ReturnAddresses returns
    cdef WordList addresses, chain, slots
    cdef IntList flags, uses
    cdef I32 word_size
    cdef PointerUse pointer_use
    cdef I64 cfa_offset, saved_offset, return_offset
    cdef bint has_frame_pointers
    cdef I32 follow(self, UserState sample, I64 count, U64 leaf_caller, I32 max_frames) except -1 nogil
    cdef bint ends_at_an_object(self, I64 first) except -1 nogil
    cdef I32 entry_of(self, I64 index) except -1 nogil
    cdef I64 join(self, UserState sample, FrameState state, U64 first_pointer, Frame frame) except -1 nogil
    cdef I32 follow_from(self, UserState sample, I32 entry, I64 position, I64 end, I64 limit) except -1 nogil
    cdef I64 append_known(self, I64 index, I64 end) except -1 nogil
    cdef I32 append(self, U64 address, I32 flags) except -1 nogil
    cdef bint is_an_unwinders(self, U64 address, I32 entry) except -1 nogil
    cdef bint is_trusted(self, I32 entry, I32 use) except -1 nogil
    cdef bint has_lost_mapping(self, I32 entry, I64 next_index) except -1 nogil
    cdef bint may_be_skipped_to(self, I32 entry, I32 use, I32 caller_use) except -1 nogil
    cdef I32 end_at_junk(self, I32 entry, I32 use, U64 address, I32 caller) except -1 nogil
    cdef bint starts_thread(self, I32 entry) except -1 nogil
    cdef inline I32 use_of(self, I32 entry) except -1 nogil
    cdef I32 learn_use(self, I32 entry) except -1 nogil
