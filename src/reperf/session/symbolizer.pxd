cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.frames cimport FrameTable
from reperf.session.object_names cimport ObjectNames

cdef I32 SYMBOL, INLINED, FILE
cdef I64 FEWEST_AHEAD

@cython.final
cdef class Symbolizer:
    cdef FrameTable frames
    cdef object machine, early_work
    cdef readonly object names
    cdef bint inline_frames
    cdef readonly bint lines
    cdef Interner seen
    cdef I32 gathered
    cdef list functions, paths
    cdef IntList numbers, level_functions, level_files, level_lines, level_discriminators
    cdef dict inlined_functions, files, answers, unnamed, opening
    cdef I32 gather(self) except -1
    cdef I32 add_levels(self, ObjectNames answers) except -1
    cdef I32 add_level(self, ObjectNames answers, I32 function, I64 level) except -1
    cdef I32 number_of(self, ObjectNames answers, I32 kind, I32 index) except -1
