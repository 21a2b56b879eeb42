cimport cython
from reperf.base.types cimport *
from reperf.dwarf.cfi.expression cimport DONE, FAILED, PAST_STACK_COPY, FrameState
from reperf.dwarf.cfi.rules cimport EXPRESSION, GUESS, REGISTER, SIGNAL_FRAME, RuleSet
from reperf.unwind.base cimport (
    BINARY_MISSING, GUESSED, IN_CALL, NO_RULE, OTHER_STACK, RETURN_PROBE, ROOT, STACK_TOO_SMALL,
)
from reperf.unwind.fast_path cimport GO_ON, Frame
from reperf.unwind.hotspot cimport callers_stack_pointer
from reperf.unwind.object_rules cimport NONE, STOP
from reperf.unwind.return_addresses cimport ReturnAddresses
from reperf.unwind.rule_cache cimport (
    ANONYMOUS, DESCRIBES_PROLOGUE, FITS_ENTRY, IN_CLONE, IN_CPYTHON, LAST_CALL, MAY_LACK_RECORD,
    MISSING, STARTS_FUNCTION, STARTS_THREAD, RuleCache,
)
from reperf.unwind.stepper cimport CALL_ALIGNMENT, FARTHEST_FRAME, RECORD_SIZE, Stepper

cdef I32 FOLLOWS_NO_CALL, RESULT_COLUMN, RED_ZONE
cdef U64 RED_ZONE_SIZE

@cython.final
cdef class CallerFinder:
    cdef Frame frame
    cdef Stepper stepper
    cdef FrameState state
    cdef ReturnAddresses returns
    cdef RuleCache cache
    cdef RuleSet rule_set
    cdef I32 link_register, entry_guess, frame_record_rule, python_trampoline_rule
    cdef U64 caller, fiber_start
    cdef bint came_by_pointer
    cdef I32 step(self, I32 entry, I32 callee) except -1 nogil
    cdef I32 follow_running_code(self, I32 entry, I32 callee) except -1 nogil
    cdef bint has_record(self) except -1 nogil
    cdef I32 try_above_interpreter(self, I32 rule, I32 callee, I32 status) except -1 nogil
    cdef I32 why_out_of_reach(self, I32 rule) except -1 nogil
    cdef I32 try_rule(self, I32 rule) except -1 nogil
    cdef I32 take(self, I32 rule, I32 failure) except -1 nogil
    cdef I32 try_again(self, I32 entry, I32 rule, I32 status, I32 failure) except -1 nogil
    cdef bint is_plainly_sound(self, I32 rule, I32 flags) except -1 nogil
    cdef I32 cross_python_trampoline(self, I32 callee) except -1 nogil
    cdef bint is_called_from_outside(self) except -1 nogil
