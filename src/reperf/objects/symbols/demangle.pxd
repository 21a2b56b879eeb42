cimport cython
from reperf.base.types cimport *

@cython.final
cdef class Demangler:
    cdef object library, gnu
    cdef bint has_looked
    cdef bint has_library(self) except -1
    cdef str demangle(self, str name)
    cdef str parse_cxx(self, str name)
    cdef str parse(self, str name)
    cdef str parse_as_gnu(self, str name)
    cdef bint explodes(self, str name) except -1

cdef str _clones(str suffix)
cdef bint _parameters_explode(str name) except -1
cdef str _in_gnu_style(str text)
