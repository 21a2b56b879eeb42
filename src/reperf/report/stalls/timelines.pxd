cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.sorting cimport sorted_order
from reperf.base.types cimport *
from reperf.profile.projection cimport Projection
from reperf.profile.sinks.sample_log cimport SampleLog
from reperf.profile.stacks cimport StackTable
from reperf.profile.sinks.wait_log cimport WaitLog

cdef I32 RUNNING, SLEEP, CPU
cdef U64 LONGEST_RETRY

@cython.final
cdef class Spent:
    cdef readonly Interner activities
    cdef readonly WordList times
    cdef IntList piece_activities, piece_tasks, piece_waits
    cdef WordList piece_starts, piece_ends
    cdef I32 add(self, I32 kind, I32 calls, I32 task, I32 wait, U64 start, U64 end) except -1

@cython.final
cdef class Timelines:
    cdef SampleLog log
    cdef WaitLog waits
    cdef object is_thread, sends_signal
    cdef readonly StackTable calls
    cdef readonly IntList last_tries
    cdef set killed
    cdef Projection user_part, whole
    cdef IntList thread_tasks, firsts, order, parents
    cdef WordList first_times, births, stretches
    cdef I32 sort_waits(self, I64 task_count) except -1
    cdef I32 find_first_times(self, I64 task_count) except -1
    cdef bint is_signalled(self, I64 wait) except -1
    cpdef I32 task_of(self, I64 sample) except -1
    cpdef I32 calls_of(self, I64 sample) except -1
    cpdef I32 calls_of_wait(self, I64 wait) except -1
    cpdef I32 waker_task(self, I64 wait) except -2
    cdef bint is_known(self, I32 task, U64 since) except -1
    cdef I32 add_stretch(self, Spent found, I32 task, U64 start, U64 end, I32 ended) except -1
    cdef I64 first_ending_after(self, I32 task, U64 time) except -1
