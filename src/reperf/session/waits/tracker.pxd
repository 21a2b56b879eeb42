cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.types cimport *
from reperf.machine.tasks cimport TaskTable
from reperf.perfdata.samples cimport SampleDecoder
from reperf.session.held cimport HeldSample
from reperf.session.selector cimport Selector

cdef I32 SLEEP, DISK, CPU, COMMON_PID_AT
cdef U32 KIND_SHIFT, KIND_MASK, AT_END, BEGAN_UNSEEN, UNDISTURBED
cdef U32 SWITCH_OUT, PREEMPTED, UNINTERRUPTIBLE, NO_LOAD

@cython.final
cdef class OpenWait:
    cdef I32 pid, tid, cpu, kind, marks
    cdef U64 start, woken
    cdef bytes record
    cdef bint expects_switch

@cython.final
cdef class WaitTracker:
    cdef object recording, due
    cdef Cursor data
    cdef TaskTable tasks
    cdef Selector selector
    cdef I32 switch_event, waiting_event, wake_up_event, woken_offset, state_offset, state_size
    cdef bint keeps_all_wake_ups, keeps_wakers, splits, has_only_switches
    cdef readonly bint in_pid_namespace
    cdef dict open_waits, doubted
    cdef set seen
    cdef list gaps
    cdef U64 watched_since, stopped_at, quantum
    cdef bint take_sample(self, SampleDecoder sample) except -1
    cdef I32 take_switch(self, SampleDecoder record) except -1
    cdef I32 pass_gaps(self, U64 time) except -1
    cdef I32 watch(self, U64 time) except -1
    cdef I32 take_snapshot(self, SampleDecoder sample, U32 misc) except -1
    cdef bint take_wake_up(self, SampleDecoder sample) except -1
    cdef I32 kind_by_state(self, SampleDecoder sample) except -1
    cdef OpenWait begin(self, SampleDecoder sample, U64 start, I32 kind, bytes record)
    cdef I32 begin_unseen(self, SampleDecoder sample, U64 start, I32 kind, bytes record) except -1
    cdef I32 end(self, I32 tid, U64 time) except -1
    cdef I32 line_up(self, OpenWait wait, U64 start, U64 end) except -1
    cdef I32 cut(self, HeldSample held) except -1
    cdef bytes copy(self, SampleDecoder sample)
    cdef bytes blank_sample(self, OpenWait wait)
