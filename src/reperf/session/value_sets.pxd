cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch

@cython.final
cdef class ValueSets:
    cdef readonly tuple columns
    cdef readonly dict values
    cdef list names, lists
    cdef dict traces, computed
    cdef Interner prefixes
    cdef IntList numbers
    cdef I32 count
    cdef I32 add(self, SampleBatch batch, I64 first) except -1
