cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.edges cimport EdgeTable
from reperf.profile.frames cimport FrameTable
from reperf.profile.sinks.side_records cimport SideRecords, no_side_records
from reperf.profile.stacks cimport StackTable

@cython.final
cdef class SampleBatch:
    cdef readonly Cursor data
    cdef public I64 count
    cdef readonly IntList events, threads, cpus, leaves, data_frames, data_spaces, stops, raw_sizes
    cdef readonly WordList times, periods, ips, data_addresses, positions, raw_positions
    cdef tuple sample_columns
    cdef readonly IntList stack_starts, stack_flags, junk_counts, frames, value_sets
    cdef readonly WordList addresses, values
    cdef readonly IntList branch_starts, branch_edges
    cdef readonly WordList sources, targets, branch_flags, branch_counters
    cdef StackTable stack_table
    cdef IntList stacks, unnumbered
    cdef FrameTable new_frames
    cdef EdgeTable new_edges
    cdef public SideRecords side_records
