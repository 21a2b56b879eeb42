cimport cython
from reperf.base.lists cimport IntList, WordList
from reperf.base.text_buffer cimport TextBuffer, TextTable
from reperf.base.types cimport *
from reperf.profile.stacks cimport StackTable

@cython.final
cdef class StackText:
    cdef StackTable table
    cdef TextTable texts
    cdef TextBuffer text
    cdef I32 stack
    cdef WordList sizes
    cdef IntList inner_frames
    cdef I32 move_to(self, I32 stack) except -1
