cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.side_records cimport SideRecords
from reperf.views.script.branch_text cimport BranchText
from reperf.views.script.field_text cimport FieldText
from reperf.views.script.frame_text cimport FrameText
from reperf.views.script.trace_text cimport TraceText

cdef I32 CPU, TIME, PERIOD, TRACE, ADDR, OWN_TEXTS, IP, UNWIND, BRANCHES, CHAIN, DATA_FRAME, HIDDEN
cdef I32 BEFORE_TIME, AFTER_ADDRESS, AFTER_STACK, LAST, SWITCH, SWITCH_CPU_WIDE
cdef I32 SPACE, ZERO, NEWLINE, TAB, DOT, COLON, OPENING, CLOSING

@cython.final
cdef class SampleText:
    cdef object session, options, layouts, order
    cdef list fields
    cdef IntList shown, event_names, chain_styles, flat_styles, data_styles, stop_texts, who_texts
    cdef TextTable texts
    cdef FieldText own_texts
    cdef TraceText traces
    cdef Interner who, switches
    cdef IntList switch_texts, shows_type
    cdef I64 next_sample, next_record
    cdef FrameText frames
    cdef BranchText branches
    cdef bint nanoseconds, judges_cpus
    cdef I32 prepare_sample(self, SampleBatch batch, I64 sample) except -1
    cdef I32 who_text(self, I32 event, I32 thread) except -1
    cdef I32 add_sample(self, TextBuffer out, SampleBatch batch, I64 sample) except -1 nogil
    cpdef I64 add_samples(self, TextBuffer out, SampleBatch batch, I64 first, I64 last, I64 size) except -1
    cdef I32 add_record(self, TextBuffer out, SideRecords records, I64 index, object times) except -1
    cdef I32 switch_text(self, SideRecords records, I64 index) except -1
    cdef I32 add_cpu(self, TextBuffer out, I32 shown, I32 cpu) except -1 nogil
    cdef I32 add_time(self, TextBuffer out, I32 shown, U64 time) except -1 nogil
