cimport cython
from reperf.dwarf.abbreviations cimport CALL_FILE, FOLDER, NAME
from reperf.dwarf.entries cimport Entry
from reperf.dwarf.forms cimport SLOT_SHIFT, Layout
from reperf.dwarf.names cimport Strings
from reperf.dwarf.sections cimport Section
from reperf.dwarf.units cimport Unit, join_path
from reperf.native.lists cimport WordList
from reperf.native.types cimport *

cdef U64 PATH_CONTENT, FOLDER_CONTENT

@cython.final
cdef class FileTable:
    cdef Unit unit
    cdef Section section
    cdef Layout layout
    cdef Entry entry
    cdef Strings strings
    cdef bytes unit_folder
    cdef WordList steps, offsets
    cdef I64 folder_steps, folder_count
    cdef dict numbers
    cdef I64 count(self) except -1
    cdef I32 number(self, U64 index) except -2
    cdef bytes path(self, I64 index)
    cdef I32 scan(self, bint is_folder) except -1
    cdef I32 read_format(self) except -1
    cdef I32 read_row(self, bint is_folder) except -1
