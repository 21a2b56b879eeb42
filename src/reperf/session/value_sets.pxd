cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch

@cython.final
cdef class ValueSets:
    cdef readonly tuple columns
    cdef readonly list items
    cdef list names
    cdef dict traces, computed
    cdef Interner prefixes
    cdef IntList numbers
