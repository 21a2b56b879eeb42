cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.views.script.branch_text cimport BranchText
from reperf.views.script.frame_text cimport FrameText
from reperf.views.script.trace_text cimport TraceText

cdef I32 CPU, TIME, PERIOD, TRACE, ADDR, OWN_TEXTS, IP, UNWIND, BRANCHES, CHAIN, DATA_FRAME, HIDDEN
cdef I32 BEFORE_TIME, AFTER_ADDRESS, AFTER_STACK, LAST, PLACES
cdef I32 SPACE, ZERO, NEWLINE, TAB, DOT, COLON, OPENING, CLOSING

@cython.final
cdef class SampleText:
    cdef object session, options, view, layouts, order
    cdef list fields
    cdef IntList shown, event_names, chain_styles, flat_styles, data_styles, stop_texts, who_texts
    cdef TextTable texts, own_texts
    cdef TraceText traces
    cdef Interner who
    cdef FrameText frames
    cdef BranchText branches
    cdef bint nanoseconds
    cdef I32 prepare_sample(self, SampleBatch batch, I64 sample) except -1
    cdef I32 who_text(self, I32 event, I32 thread) except -1
    cdef I32 add_sample(self, TextBuffer out, SampleBatch batch, I64 sample) except -1 nogil
    cdef I32 add_cpu(self, TextBuffer out, I32 shown, I32 cpu) except -1 nogil
    cdef I32 add_time(self, TextBuffer out, I32 shown, U64 time) except -1 nogil
