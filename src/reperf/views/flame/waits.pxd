cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *
from reperf.profile.sinks.sample_log cimport SampleLog
from reperf.profile.totals cimport Totals
from reperf.views.flame.rows cimport RowFolder, span_number

cdef U64 WHOLE_SLICE

@cython.final
cdef class WaitSlicer:
    cdef RowFolder folder
    cdef SampleLog log
    cdef IntList samples, leaves
    cdef WordList starts, wake_times, ends
    cdef U64 start, length
    cdef I32 total
    cdef I32 slice_of(self, U64 time) except -1
    cdef I32 spread(self, WordList sums, U64 start, U64 end) except -1
