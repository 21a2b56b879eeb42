cimport cython
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.edges cimport EdgeTable, with_placement
from reperf.session.workers.locator cimport BIAS, EITHER_SIDE, FrameLocator

cdef I32 CACHE_BITS
cdef U64 TYPE_BITS, PREDICTED, BEFORE_GAP, EMPTY

cpdef U64 little_endian_flags(U64 word) except? RARE nogil
cdef U64 move_field(U64 word, I32 start, I32 width) except? RARE nogil

@cython.final
cdef class BranchReader:
    cdef FrameLocator locator
    cdef EdgeTable edges
    cdef WordList entries, cache
    cdef IntList kept_objects, local_id_slots
    cdef I32 kernel_space, free_slots
    cdef bint wants_details
    cdef I32 begin(self) except -1 nogil
    cdef I32 add(self, SampleBatch batch, SampleDecoder sample, I32 space) except -1 nogil
    cdef I32 add_edges(self, SampleBatch batch, I32 space, I64 first, I64 count) except -1 nogil
    cdef I32 remember(self, I64 slot, U64 source, U64 target, U64 tag, I32 edge) except -1 nogil
    cdef I32 look_up(self, SampleBatch batch, I32 space, U64 source, U64 target, U64 kind) except? RARE nogil
    cdef I64 sift(self, SampleBatch batch, SampleDecoder sample, I32 space) except -1 nogil
    cdef bint keeps(self, I32 space, U64 address) except -1 nogil
