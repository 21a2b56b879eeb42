cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.text_buffer cimport TextBuffer
from reperf.base.types cimport *
from reperf.machine.spaces cimport AddressSpaces
from reperf.machine.tasks cimport TaskTable
from reperf.perfdata.samples cimport CPU, REGS_INTR, REGS_USER, TIME, SampleDecoder
from reperf.views.dump.stored_records cimport StoredRecord

cdef U32 _SAMPLE, _FIRST_OF_TOOL, _SWITCH, _SWITCH_CPU_WIDE
cdef I32 _KERNEL_MODE, _SPACE, _NEWLINE
cdef I64 _WRITE_SIZE

@cython.final
cdef class Dumper:
    cdef readonly TextBuffer text
    cdef object _session, _recording, _output, _machine, _sample, _records
    cdef object _counter_layout, _path_text, _place_text, _switch_text
    cdef U64 _fields
    cdef bytearray _memory
    cdef TextBuffer _spelled
    cdef SampleDecoder _decoder
    cdef StoredRecord _next
    cpdef I32 flush(self) except -1
    cpdef U64 _load(self, StoredRecord record) except? RARE
    cdef I32 _dump(self, StoredRecord record) except -1
    cdef I32 _add_place(self, StoredRecord record, bytes between) except -1
    cdef I32 _add_hex_lines(self, bytes data) except -1
    cdef I32 _add_moment(self, StoredRecord record) except -1
    cdef I32 _add_sample(self) except -1
