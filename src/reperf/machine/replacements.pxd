cimport cython
from reperf.base.cursor cimport Cursor, u16_at, u32_at
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.machine.known_mappings cimport MODE_MASK, PATH_AT, PID_AT, PROTECTION_AT, text_end
from reperf.perfdata.stream.arena cimport Arena

cdef I32 MMAP2, EXIT
cdef I64 EXIT_TID_AT, INODE_AT, LOOKAHEAD

@cython.final
cdef class Scan:
    cdef object recording, found
    cdef double started_at
    cdef Arena arena
    cdef Cursor data
    cdef dict current, by_bytes
    cdef set exited
    cdef I32 take_mapping(self, I64 at) except -1
