cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset
from posix.mman cimport MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, mremap, munmap
from reperf.base.types cimport *

cdef extern from "<sys/mman.h>":
    const int MREMAP_MAYMOVE

cdef I32s _NO_INTS
cdef U64s _NO_WORDS

cdef I64 _capacity_after(I64 capacity, I64 wanted) noexcept nogil

cdef inline object view_of(char *memory, I64 size):
    return PyMemoryView_FromMemory(memory, size, PyBUF_READ)

# A large list has pages of its own, since a copy would leave a hole in the heap each time it grew.
cdef inline bint has_own_pages(size_t size) noexcept nogil:
    return size >= 6 << 20

cdef inline void free_block(char *block, size_t size) noexcept nogil:
    if has_own_pages(size):
        munmap(block, size)
    elif size:
        free(block)

cdef inline char *larger_block(char *block, size_t size, size_t new_size) noexcept nogil:
    cdef void *larger
    if has_own_pages(size):
        larger = mremap(block, size, new_size, MREMAP_MAYMOVE)
    elif has_own_pages(new_size):
        larger = mmap(NULL, new_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
        if size and larger != MAP_FAILED:
            memcpy(larger, block, size)
            free(block)
    else:
        larger = realloc(block, new_size) if size else calloc(new_size, 1)
        if size and larger != NULL:
            memset(<char *>larger + size, 0, new_size - size)
    return NULL if larger == MAP_FAILED else <char *>larger

# Moves `count` items to a block for `capacity`, and clears the rest. No items take no block.
cdef inline char *grown(char *items, I64 count, I64 capacity, size_t size) except NULL nogil:
    cdef char *block = NULL
    if capacity == count:
        return items
    if count < capacity and <U64>capacity < (<size_t>-1 >> 1) // size:
        block = larger_block(items, count * size, capacity * size)
    if block == NULL:
        with gil:
            raise MemoryError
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
