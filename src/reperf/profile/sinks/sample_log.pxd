from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList, WordList
from reperf.base.sorting cimport sorted_order
from reperf.base.text_buffer cimport TextBuffer
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.edges cimport EdgeTable
from reperf.profile.sinks.stack_totals cimport StackTotals
from reperf.profile.totals cimport Totals

cdef class SampleLog(StackTotals):
    cdef readonly IntList events, threads, stops, stacks, cpus, leaves
    cdef readonly WordList times, periods, ips
    cdef readonly IntList branch_starts, source_frames, target_frames
    cdef readonly WordList sources, targets, branch_flags, branch_counters
    cdef TextBuffer raw_data
    cdef WordList raw_starts
    cdef EdgeTable edges
    cdef I32 add_without_gil(self, SampleBatch batch) except -1 nogil
    cdef I32 add_details(self, SampleBatch batch, I64 sample, EdgeTable edges) except -1
    cdef IntList in_time_order(self, IntList samples)
