from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.field_columns cimport FieldColumn
from reperf.tracing.durations cimport Durations
from reperf.tracing.sched.events cimport MIGRATION, RUNNABLE, WAKEUP, SchedSink

cdef I32 DISK_WAIT, PID, TID, CPU, PRIORITY

cdef class RunTimes(SchedSink):
    cdef readonly object choice
    cdef readonly bint has_skipped
    cdef readonly U64 first_time, last_time
    cdef readonly Durations runs
    cdef readonly WordList sleeps, disk_waits, preemptions, delays, migrations, switch_times, untimed_runs
    cdef U64 start, end, wait, delay, run, before_migration
    cdef I32 filters
    cdef bint idle_only
    cdef Interner chosen
    cdef IntList sleepers
    cdef FieldColumn prev_prio, next_prio
    cdef WordList ready_times, migration_times, left_times, left_states, priorities
    cdef I32 add_switch(self, SampleBatch batch, I64 sample, I32 prev, I32 following) except -1 nogil
    cdef I32 add_run(self, SampleBatch batch, I64 sample, I32 thread, U64 began, U64 time) except -1 nogil
    cdef I32 measure(self, I32 thread, U64 began, U64 time) except -1 nogil
    cdef I32 add_event(self, SampleBatch batch, I64 sample, I32 kind, I32 thread) except -1 nogil
    cdef I32 passes(self, I32 kind, I64 value) except -1 nogil
    cdef I32 keeps(self, I32 thread, I64 priority) except -1 nogil
    cdef I32 show_run(self, SampleBatch batch, I64 sample, I32 thread, U64 time) except -1 nogil
    cdef I32 show_event(self, SampleBatch batch, I64 sample, I32 kind, I32 thread) except -1 nogil
