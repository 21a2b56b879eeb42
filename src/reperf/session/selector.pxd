cimport cython
from reperf.machine.spaces cimport AddressSpaces
from reperf.machine.tasks cimport TaskTable
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

@cython.final
cdef class Selector:
    cdef object filters, machine
    cdef AddressSpaces spaces
    cdef TaskTable tasks
    cdef I64 times_forgotten
    cdef WordList range_starts, range_ends
    cdef IntList kept_cpus, kept_threads, kept_addresses
    cdef Interner addresses
    cdef bint keeps_all, judges_threads, judges_addresses
    cdef bint is_in_scope(self, U64 time, I32 cpu) except -1
    cdef bint keeps_thread(self, I32 thread) except -1
    cdef bint keeps_address(self, I32 space, U64 address) except -1
