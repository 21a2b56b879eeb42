cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.export.perf_json_fields cimport JsonFields
from reperf.export.stream cimport Stream
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.sink cimport Sink

cdef I32 ZERO, NOT_MADE

@cython.final
cdef class JsonSamples(Sink):
    cdef object session, symbol_text, fields
    cdef Stream stream
    cdef dict formats
    cdef Interner who
    cdef TextTable id_texts, name_texts, symbol_texts
    cdef IntList frame_texts
    cdef readonly I64 count
    cdef I32 add_sample(self, TextBuffer out, SampleBatch batch, I64 sample) except -1
    cdef I32 add_callchain(self, TextBuffer out, SampleBatch batch, I64 sample) except -1
    cdef I32 who_number(self, I32 event, I32 thread) except -1
