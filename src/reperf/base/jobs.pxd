cimport cython
from reperf.base.borrowed cimport borrow, borrowed, size_of_list
from reperf.base.types cimport *

cdef extern from "<semaphore.h>" nogil:
    ctypedef struct sem_t:
        pass
    int sem_init(sem_t *semaphore, int is_shared, unsigned int count)
    int sem_post(sem_t *semaphore)
    int sem_wait(sem_t *semaphore)

cdef I32 WAITING, RUNNING, DONE, OWNER

cdef class Job:
    cdef I32 state, thread, priority
    cdef Job after
    cdef readonly object error
    cdef I32 run(self) except -1 nogil
    cdef bint is_ready(self) except -1 nogil

@cython.final
cdef class Semaphore:
    cdef sem_t count
    cdef I32 post(self) except -1 nogil
    cdef I32 wait(self) except -1 nogil

@cython.final
cdef class _Taken:
    cdef void *job
    cdef I32 thread
    cdef bint has_job
    cdef bint take(self, Job job) except -1 nogil

@cython.final
cdef class JobQueue:
    cdef cython.pymutex lock
    cdef list jobs
    cdef Semaphore added, finished
    cdef I64 sleepers
    cdef bint is_awaited, is_closed
    cdef I32 wake_server(self) except -1 nogil
    cdef bint has_ready_job(self) except -1 nogil
    cdef I32 wait_for(self, Job job) except -1
    cdef I32 remove(self, Job job) except -1
    cdef bint work_towards(self, _Taken taken, Job wanted) except -1
    cdef bint take_for(self, _Taken taken, Job wanted) except -1 nogil
    cdef bint take_first(self, _Taken taken) except -1 nogil
    cdef bint await_job(self, _Taken taken) except -1 nogil
    cdef bint sleep_unless_done(self, Job job) except -1 nogil
    cdef I32 run_taken(self, _Taken taken) except -1 nogil
    cdef I32 fail(self, _Taken taken, BaseException error) except -1
    cdef I32 end_job(self, _Taken taken) except -1 nogil
