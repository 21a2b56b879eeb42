cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.dwarf.cfi.expression cimport COLUMNS, FrameState
from reperf.dwarf.cfi.rules cimport GUESS, RuleSet
from reperf.unwind.base cimport (
    DEPTH_LIMIT, GUESSED, IN_CALL, KERNEL_DEPTH_LIMIT, NO_ENTRY, NO_FRAME_POINTER, NO_REGISTERS,
    NO_RULE, OTHER_STACK, PAGE_ABSENT, RECORDED, RETURN, ROOT, STACK_TOO_SMALL, UserState,
)
from reperf.unwind.callers cimport CallerFinder
from reperf.unwind.fast_path cimport GO_ON, FastPath, Frame
from reperf.unwind.frame_pointers cimport TOO_SHORT, ChainJudge
from reperf.unwind.object_rules cimport STOP, ObjectRules
from reperf.unwind.pointer_use cimport JUMPS, KEEPS, LEAVES, MAY_KEEP, NO_BINARY, REUSES
from reperf.unwind.return_addresses cimport ReturnAddresses
from reperf.unwind.rule_cache cimport OTHER_WORD_SIZE, UNMAPPED, RuleCache
from reperf.unwind.stepper cimport FARTHEST_FRAME, Stepper

cdef I64 FRAME_LIMIT

@cython.final
cdef class Walker:
    cdef object arch
    cdef RuleSet rule_set
    cdef RuleCache cache
    cdef FrameState state
    cdef Frame frame
    cdef FastPath fast_path
    cdef Stepper stepper
    cdef ReturnAddresses returns
    cdef CallerFinder callers
    cdef ChainJudge judge
    cdef WordList addresses
    cdef IntList flags, entries, register_indexes
    cdef U64 register_mask, root_stack
    cdef I64 pc_index, limit, restored
    cdef I32 stack_column, pointer_column
    cdef bint registers_loaded
    cdef I32 attach(self, UserState sample) except -1 nogil
    cdef bint read_register(self, UserState sample, I64 index) except -1 nogil
    cdef I32 prefetch(self, UserState sample) except -1 nogil
    cdef I32 walk(self, UserState sample, I32 max_frames) except -1 nogil
    cdef I32 take_step(self, UserState sample, I64 first) except -1 nogil
    cdef I32 entry_of_frame(self, I64 index) except -1 nogil
    cdef I32 go_on_along_chain(self, UserState sample, I64 first, U64 first_pointer, I32 stop) except -1 nogil
    cdef bint may_be_an_object(self, I64 joined_at) except -1 nogil
    cdef bint misses_callee(self, UserState sample, I64 position) except -1 nogil
    cdef bint is_in_go(self, I32 entry) except -1 nogil
    cdef bint is_brief(self, I32 entry) except -1 nogil
    cdef bint has_other_word_size(self, UserState sample) except -1 nogil
    cdef I32 follow_chain(self, UserState sample, I64 count, I32 max_frames) except -1 nogil
    cdef I32 restore_registers(self, UserState sample) except -1 nogil
    cdef U64 leaf_caller(self, UserState sample, U64 leaf) except? RARE nogil
