cimport cython
from reperf.dwarf.info.constants cimport *
from reperf.dwarf.info.address_maps cimport AddressMaps
from reperf.dwarf.info.entries cimport Entry
from reperf.dwarf.info.forms cimport Layout, layout_of
from reperf.dwarf.info.line_files cimport FileTable
from reperf.dwarf.info.names cimport Strings
from reperf.dwarf.info.scans cimport Scan
from reperf.dwarf.info.sections cimport Section, next_byte, next_uleb
from reperf.dwarf.info.units cimport Unit
from reperf.base.cursor cimport to_signed
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

cdef U64 FIELD_MASK
cdef I32 ROWS_PER_CHECKPOINT

@cython.final
cdef class LineTable:
    cdef Section section
    cdef AddressMaps maps
    cdef FileTable files
    cdef I64 offset, start, end
    cdef I32 instruction_size, line_base, line_range, opcode_base, map_number
    cdef bint starts_as_statement
    cdef IntList operand_counts
    cdef Interner left_out
    cdef WordList checkpoints, sequences, stretch_ends
    cdef U64 address, file, line, column, discriminator
    cdef bint is_statement, ends_sequence
    cdef I32 rewind(self) except -1 nogil
    cdef bint next_row(self) except -1 nogil
    cdef bint next_live_row(self) except -1
    cdef bint run_extended(self) except -1 nogil
    cdef I32 advance_address(self, U64 instructions) except -1 nogil
    cdef I32 save_checkpoints(self) except -1 nogil
    cdef I32 map_checkpoints(self) except -1
    cdef dict folded_sequences(self)
    cdef U64 distance_from(self, I64 checkpoint, U64 file, U64 line) except? RARE
    cdef I64 position_of(self, I64 checkpoint) except -1
    cdef I32 resume(self, I64 checkpoint) except -1
    cdef bint find(self, U64 address) except -1
    cdef U64 next_address(self, U64 address) except? RARE
    cdef list rows(self, U64 low, U64 high)
    cdef dict statements(self, object files, U64 first, U64 last)

cdef class RowScan(Scan):
    cdef LineTable table
    cdef I32 move_to(self, Section window) except -1
    cdef I32 run(self) except -1 nogil
    cdef I32 move_back(self) except -1
