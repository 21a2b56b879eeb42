from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.tally cimport Tally
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.field_columns cimport FieldColumn
from reperf.tracing.durations cimport Durations
from reperf.tracing.sink cimport TraceSink

cdef I32 ENTER, EXIT, NONE, OTHER_ABI, HIDDEN, EXECS, FORKS
cdef I64 MAX_ERRNO

cdef class SyscallTimes(TraceSink):
    cdef readonly object choice
    cdef readonly tuple abis
    cdef readonly list call_names, names
    cdef readonly dict enters
    cdef readonly I64 events
    cdef readonly Interner calls, rows
    cdef readonly Durations durations
    cdef readonly Tally errors
    cdef readonly WordList thread_events, untimed
    cdef bint by_thread
    cdef FieldColumn number, result
    cdef Interner processes
    cdef IntList process_traits, low_calls, kept_calls, roles, name_numbers, narrow_abis, exec_calls
    cdef WordList entry_times, entry_calls, exec_times, exec_callers
    cdef I32 add_sample(self, SampleBatch batch, I64 sample, I32 kind) except -1 nogil
    cdef I32 add_exit(self, SampleBatch batch, I64 sample, I32 thread, I32 call) except -1 nogil
    cdef bint is_in_exec(self, I32 thread) except -1 nogil
    cdef I32 count(self, I32 thread, I32 call, U64 time, I64 result) except -1 nogil
    cdef I32 traits_of(self, I32 pid) except -1 nogil
    cdef I32 call_of(self, I32 abi, U64 number) except -1 nogil
    cdef I32 learn(self, I32 abi, U64 number) except -1 nogil
    cdef I32 show_enter(self, SampleBatch batch, I64 sample, I32 thread, I32 call) except -1 nogil
    cdef I32 show_exit(self, SampleBatch batch, I64 sample, I32 thread, I32 call, I64 result) except -1 nogil
    cdef I32 show_other(self, SampleBatch batch, I64 sample, I32 thread, I32 kind) except -1 nogil
