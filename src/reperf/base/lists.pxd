cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset
from reperf.base.types cimport *

cdef I32s _NO_INTS
cdef U64s _NO_WORDS

cdef I64 _capacity_after(I64 capacity, I64 wanted) noexcept nogil

cdef inline object view_of(char *memory, I64 size):
    return PyMemoryView_FromMemory(memory, size, PyBUF_READ)

# Moves `count` items to a block for `capacity`, and clears the rest. No items take no block.
cdef inline char *grown(char *items, I64 count, I64 capacity, size_t size) except NULL nogil:
    cdef char *block = NULL
    if capacity == count:
        return items
    if count < capacity and <U64>capacity < (<size_t>-1 >> 1) // size:
        block = <char *>(realloc(items, capacity * size) if count else calloc(capacity, size))
    if block == NULL:
        with gil:
            raise MemoryError
    if count:
        memset(block + count * size, 0, (capacity - count) * size)
    return block

@cython.final
cdef class IntList:
    cdef I32s items
    cdef public I64 count
    cpdef I32 extend(self, IntList other) except -1 nogil
    cdef I32 extend_with_part(self, IntList other, I64 start, I64 end) except -1 nogil
    cpdef I64 append(self, I32 value) except -1 nogil
    cpdef I32 reserve(self, I64 capacity) except -1 nogil
    cdef I32 allocate(self, I64 capacity) except -1 nogil
    cdef I32 release(self) except -1 nogil
    cpdef I32 resize(self, I64 count, I32 filler) except -1 nogil

@cython.final
cdef class WordList:
    cdef U64s items
    cdef public I64 count
    cpdef I32 extend(self, WordList other) except -1 nogil
    cdef I32 extend_with_part(self, WordList other, I64 start, I64 end) except -1 nogil
    cpdef I64 append(self, U64 value) except -1 nogil
    cpdef I32 reserve(self, I64 capacity) except -1 nogil
    cdef I32 allocate(self, I64 capacity) except -1 nogil
    cdef I32 release(self) except -1 nogil
    cpdef I32 resize(self, I64 count, U64 filler) except -1 nogil
    cpdef I64 count_at_most(self, U64 value) except -1 nogil
    cdef I64 bisect(self, U64 value, I64 low, I64 high) except -1 nogil

cpdef IntList filled_ints(I64 count, I32 filler)
cpdef WordList filled_words(I64 count, U64 filler)
