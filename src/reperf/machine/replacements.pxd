cimport cython
from reperf.base.cursor cimport Cursor, u16_at, u32_at
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.machine.known_mappings cimport MODE_MASK, PATH_AT, PID_AT, PROTECTION_AT, SIZE_AT, text_end
from reperf.perfdata.samples cimport SampleDecoder
from reperf.perfdata.stream.arena cimport Arena

cdef I32 MMAP2, EXIT
cdef I64 EXIT_TID_AT, LOOKAHEAD

@cython.final
cdef class Scan:
    cdef object recording, history
    cdef SampleDecoder sample
    cdef Arena arena
    cdef Cursor data
    cdef dict mappings, processes
    cdef I64 order
    cdef I32 take_mapping(self, I64 at) except -1
