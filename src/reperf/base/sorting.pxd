from reperf.base.lists cimport IntList, WordList, filled_ints
from reperf.base.types cimport *

cpdef IntList sorted_order(WordList keys)
cdef I32 merge_runs(WordList keys, IntList source, IntList target, I64 start, I64 middle, I64 end) except -1 nogil
