cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

@cython.final
cdef class TaskTable:
    cdef Interner tids
    cdef IntList tid_tasks
    cdef readonly IntList pids, processes, spaces, spaces_before_exec, current_threads
    cdef readonly WordList exec_times
    cdef readonly list threads, names
    cdef readonly set exited
    cdef list free
    cdef I64 times_forgotten
    cdef I32 give_id(self, I32 tid, I32 task) except -1
    cpdef I32 find(self, I32 pid, I32 tid) except -1
    cpdef I32 create(self, I32 pid, I32 tid) except -1
