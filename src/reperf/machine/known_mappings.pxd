cimport cython
from reperf.base.cursor cimport Cursor, to_signed, u16_at, u32_at, u64_at
from reperf.base.types cimport *
from reperf.machine.lost_mappings cimport MappingActivity
from reperf.machine.spaces cimport AddressSpaces
from reperf.machine.tasks cimport TaskTable

cdef I32 MODE_MASK, USER_MODE
cdef I64 PID_AT, TID_AT, START_AT, SIZE_AT, OFFSET_AT, PROTECTION_AT, PATH_AT

cdef I64 text_end(Cursor data, I64 start, I64 limit) except -1

@cython.final
cdef class KnownMappings:
    cdef TaskTable tasks
    cdef AddressSpaces spaces
    cdef MappingActivity activity
    cdef object table, notes
    cdef dict placements
    cdef I64 changes
    cdef bint take(self, Cursor data, I64 at, U64 time, bint maps_data) except -1
    cdef tuple key_of(self, Cursor data, I64 at, I32 misc, U64 start, I64 record_end)
    cdef I32 catch_up(self) except -1
