cimport cython
from reperf.base.types cimport *
from reperf.dwarf.cfi.expression cimport DONE, FrameState
from reperf.unwind.stepper cimport CALL_ALIGNMENT, RECORD_SIZE

cdef U64 NEAR, OLD_MONITORS, MONITORS

cdef U64 callers_stack_pointer(FrameState state, U64 cfa) except? RARE nogil
cdef bint has_monitors(FrameState state, U64 record, U64 depth) except -1 nogil
