cimport cython
from reperf.branches.edges cimport Edges
from reperf.native.lists cimport IntList, WordList
from reperf.native.types cimport *
from reperf.profile.batch cimport SampleBatch

cdef I32 TAKES, CYCLES, MISPREDICTIONS, ABORTS, TRIPS, RUNS, LOOP_CYCLES, CUT, JUDGED_TAKES, FIGURES
cdef I32 FOLDED, PLAIN, LONGEST_BODY, CYCLES_SHIFT, TYPE_SHIFT
cdef U64 CYCLES_MASK, LAST_JUMP_TYPE, MISPREDICTED, ABORTED, ALL_BITS

@cython.final
cdef class LoopFolder:
    cdef Edges known
    cdef readonly IntList edges, figure_starts
    cdef WordList entries
    cdef readonly WordList figures
    cdef I32 fold(self, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 load(self, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 newest_cycles(self, SampleBatch batch, I64 index) except -1 nogil
    cdef I64 figures_of(self, SampleBatch batch, I64 index) except -1 nogil
    cdef I32 fold_run(self, SampleBatch batch, I64 start, I64 end, I64 body) except -1 nogil
    cdef I32 has_untaken_trip(self, SampleBatch batch, I64 start, I64 end, I64 closing) except -1 nogil
    cdef I32 drop_folded(self) except -1 nogil
    cdef I64 closing_branch(self, I64 start, I64 body) except -1 nogil
