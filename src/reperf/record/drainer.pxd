cimport cython
from libc.string cimport memcpy
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder

cdef extern from *:
    void memory_fence "__sync_synchronize" () nogil

cdef extern from "<sys/epoll.h>" nogil:
    struct epoll_event:
        pass
    int epoll_wait(int descriptor, epoll_event *events, int count, int milliseconds)

cdef extern from "<sys/eventfd.h>" nogil:
    int eventfd_write(int descriptor, U64 value)

cdef U32 SAMPLE
cdef I64 HEAD_WORD, TAIL_WORD
cdef I32 SIZE_SHIFT

@cython.final
cdef class RecordBuffer:
    cdef object memory
    cdef U64s words
    cdef I64 count, reserve_start
    cdef I32 add(self, RingReader source, I64 first, I64 count) except -1 nogil
    cdef bint is_worth_taking(self) except -1 nogil

@cython.final
cdef class RingReader:
    cdef object ring
    cdef U64s control, words, full_at
    cdef SampleDecoder sample
    cdef IntList shrinks
    cdef RingReader following
    cdef U64 tail, unread, most_unread
    cdef I32 fence(self) except -1 nogil
    cdef I32 note_heads(self) except -1 nogil
    cdef I32 move_to(self, RecordBuffer buffer) except -1 nogil
    cdef I32 move_record(self, I64 first, I64 count, RecordBuffer buffer) except -1 nogil
    cdef I32 move_sample(self, I64 first, I64 count, RecordBuffer buffer) except -1 nogil

@cython.final
cdef class Drainer:
    cdef RingReader readers
    cdef RecordBuffer first, second
    cdef object poller, thread, failure
    cdef I32 poller_descriptor, request, reply
    cdef readonly I32 alarm
    cdef epoll_event event
    cdef bint fills_second, is_asked, is_closing
    cdef I32 wait(self) except -1 nogil
    cdef I32 drain(self) except -1 nogil
    cdef I32 fill(self, RecordBuffer buffer) except -1 nogil

cdef I32 _notify(I32 descriptor) except -1 nogil
