cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef U64 LIST_HEAD

@cython.final
cdef class OpenFiles:
    cdef Interner entries
    cdef IntList names, untrusted, links
    cdef WordList times
    cdef U64 known_since
    cdef I32 name_of(self, I32 pid, U64 descriptor) except -1 nogil
    cpdef I32 set_name(self, I32 pid, U64 descriptor, I32 name, U64 time) except -1 nogil
    cdef I32 is_trusted(self, I32 pid) except -1 nogil
    cpdef I32 restart(self, I32 pid, bint is_trusted) except -1 nogil
    cdef I32 entry_of(self, I32 pid, U64 descriptor) except -1 nogil
    cpdef I32 forget(self, I32 pid, U64 first, U64 last) except -1 nogil
    cdef I32 first_entry(self, I32 pid) except -2 nogil
