from reperf.base.lists cimport IntList, WordList, filled_ints
from reperf.base.types cimport *

cdef I64 MANY
cdef I32 DIGIT_BITS

cpdef IntList sorted_order(WordList keys)
cdef I32 sort_by_digit(WordList keys, IntList source, IntList target, I32 shift) except -1
cdef I32 merge_pairs(WordList keys, IntList source, IntList target, IntList run_starts) except -1 nogil
cdef I32 merge_runs(WordList keys, IntList source, IntList target, I64 start, I64 middle, I64 end) except -1 nogil
