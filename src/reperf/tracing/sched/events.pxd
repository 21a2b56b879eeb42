from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.field_columns cimport FieldColumn
from reperf.tracing.sink cimport MAX_CPUS, TraceSink

cdef I32 SWITCH, WAKEUP, RUNTIME, MIGRATION, RUNNABLE

cdef class SchedSink(TraceSink):
    cdef readonly dict formats
    cdef readonly I64 breaks, untimed
    cdef readonly IntList running
    cdef FieldColumn prev_pid, prev_comm, prev_state, next_pid, next_comm, pid, comm
    cdef IntList state_letters, arrival_tids
    cdef WordList arrival_times
    cdef bint has_arrivals, has_idled, is_break
    cdef U64 arrival
    cdef list run_columns
    cdef I32 add_arrival(self, I32 cpu, I32 tid, U64 time) except -1 nogil
    cdef I32 add_sample(self, SampleBatch batch, I64 sample, I32 kind) except -1 nogil
    cdef I32 add_switch(self, SampleBatch batch, I64 sample, I32 prev, I32 following) except -1 nogil
    cdef I32 add_event(self, SampleBatch batch, I64 sample, I32 kind, I32 thread) except -1 nogil
    cdef I32 state_of(self, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 name(self, I32 thread, FieldColumn comm, SampleBatch batch, I64 sample) except -1 nogil
