cimport cython
from reperf.base.cursor cimport Cursor, to_signed
from reperf.base.text_buffer cimport TextBuffer
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.sinks.field_columns cimport FieldColumn

cdef I32 NUMBER, BOOLEAN, TEXT, ARRAY, ZERO, MINUS, QUOTE

@cython.final
cdef class Member:
    cdef bytes key
    cdef FieldColumn column
    cdef I32 kind, skipped, size
    cdef bint is_signed
    cdef I32 add(self, TextBuffer out, Cursor data, I64 at) except -1
    cdef I32 add_number(self, TextBuffer out, Cursor data, I64 at) except -1

@cython.final
cdef class JsonFields:
    cdef list members
    cdef I32 add(self, TextBuffer out, SampleBatch batch, I64 sample) except -1
