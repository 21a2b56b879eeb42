from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef inline void prefetch_int(IntList values, I64 index) noexcept nogil:
    if <U64>index < <U64>values.items.shape[0]:
        prefetch_line(&values.items[index])

cdef inline void prefetch_word(WordList values, I64 index) noexcept nogil:
    if <U64>index < <U64>values.items.shape[0]:
        prefetch_line(&values.items[index])
