cimport cython
from reperf.base.cursor cimport Cursor, u16_at, u64_at
from reperf.base.interner cimport Interner
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.perfdata.samples cimport ABI_WIDTHS, REGS_USER, SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch

cdef I32 WORD, WIDENING, HEADER, CLOCK, LEAF, PATH, DECIMAL, HEX, REGISTERS
cdef I32 PLACES, SAMPLE, CGROUP, SPACE, ZERO
cdef I64 MOST_KEPT_BYTES
cdef U64 SECOND

@cython.final
cdef class Shown:
    cdef I32 number, form, place, part
    cdef U64 word
    cdef object text

@cython.final
cdef class FieldText:
    cdef object view
    cdef SampleDecoder decoder
    cdef list shown
    cdef Interner keys
    cdef TextTable kept, texts
    cdef I64 widest
    cdef U64 clock_fraction
    cdef bint nanoseconds
    cdef I32 forget(self) except -1
    cdef I32 begin(self, SampleBatch batch) except -1
    cdef I32 prepare(self, SampleBatch batch, I64 sample) except -1
    cdef I32 add(self, TextBuffer out, I64 sample, I32 place) except -1 nogil
    cdef I32 add_before_time(self, TextBuffer out, I32 event, I32 kind, I32 misc, U64 time) except -1
    cdef I32 add_field(self, TextBuffer out, Shown field, SampleBatch batch, I64 sample) except -1
    cdef I32 add_kept(self, TextBuffer out, Shown field, U64 key) except -1
    cdef I32 add_clock(self, TextBuffer out, Shown field, U64 time) except -1
    cdef I32 add_registers(self, TextBuffer out, Shown field) except -1
