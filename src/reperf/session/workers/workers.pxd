cimport cython
from reperf.base.borrowed cimport borrowed
from reperf.base.lists cimport IntList, filled_ints
from reperf.base.types cimport *
from reperf.session.workers.worker cimport Worker

@cython.final
cdef class Workers:
    cdef object new_worker
    cdef list by_thread
    cdef IntList is_made
    cdef void *of(self, I32 thread) except NULL nogil
