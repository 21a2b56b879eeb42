cimport cython
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.field_columns cimport FieldColumn

cdef I32 UNSIGNED, SIGNED, BOOLEAN, TEXT, BYTES

@cython.final
cdef class TracepointFields:
    cdef readonly list names
    cdef list columns
    cdef IntList kinds
    cdef FieldColumn pids
