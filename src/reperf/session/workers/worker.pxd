cimport cython
from reperf.base.borrowed cimport borrowed
from reperf.base.cursor cimport Cursor, u16_at
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.stack_numbers cimport StackFinder
from reperf.profile.stacks cimport StackTable
from reperf.session.workers.branch_reader cimport BranchReader
from reperf.session.workers.chain_cache cimport NO_HASH, ChainCache
from reperf.session.workers.locator cimport EITHER_SIDE, FrameLocator
from reperf.session.workers.pending cimport PendingSamples
from reperf.session.workers.stack_reader cimport StackReader

cdef I64 GROUP_SIZE, HEAD_SIZE, USUAL_DEPTH

@cython.final
cdef class Decoded:
    cdef SampleDecoder sample
    cdef I32 space
    cdef U64 spaces, chain_hash
    cdef WordList chain_key
    cdef I64 known_chain
    cdef Spacing spacing

@cython.final
cdef class Worker:
    cdef Cursor data
    cdef SampleDecoder sample
    cdef list group
    cdef FrameLocator locator
    cdef StackReader stacks
    cdef StackTable stack_table
    cdef StackFinder finder
    cdef ChainCache chains
    cdef BranchReader branches
    cdef bint wants_branches, wants_data_frames
    cdef IntList nameless_objects
    cdef WordList fields, quanta
    cdef I32 fill(self, SampleBatch batch, PendingSamples pending, I64 first) except -1 nogil
    cdef I32 add_group(self, SampleBatch batch, PendingSamples pending, I64 first, I64 start, I64 size) except -1 nogil
    cdef inline I32 decode(self, Decoded each, PendingSamples pending, I64 entry) except -1 nogil
    cdef inline I32 look_up_chain(self, Decoded each) except -1 nogil
    cdef inline I32 prefetch_stack(self, Decoded each) except -1 nogil
    cdef inline I32 add_sample(self, SampleBatch batch, I64 index, Decoded each, I64 deferred) except -1 nogil
    cdef U64 address_of_data_frame(self, I32 space, U64 address) except? RARE nogil
    cdef inline I32 add_fields(self, SampleBatch batch, I64 index, SampleDecoder sample) except -1 nogil
