cimport cython
from reperf.export.stream cimport Stream
from reperf.native.lists cimport IntList
from reperf.native.text_buffer cimport TextTable
from reperf.native.types cimport *
from reperf.profile.call_stacks cimport CallStacks
from reperf.profile.totals cimport Totals

cdef I32 SPACE, NEWLINE
