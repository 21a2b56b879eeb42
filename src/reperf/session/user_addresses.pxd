cimport cython
from reperf.base.types cimport *
from reperf.perfdata.samples cimport ABI_WIDTHS, SampleDecoder
from reperf.unwind.base cimport LOWEST_MARKER, USER_MARKER

@cython.final
cdef class UserAddresses:
    cdef object elf_machine
    cdef dict pc_indexes
    cdef U64 of(self, SampleDecoder sample, I64 deferred_position) except? RARE
