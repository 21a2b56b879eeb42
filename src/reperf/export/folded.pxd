cimport cython
from reperf.export.stack_text cimport StackText
from reperf.export.stream cimport Stream
from reperf.base.lists cimport IntList
from reperf.base.text_buffer cimport TextTable
from reperf.base.types cimport *
from reperf.profile.call_stacks cimport CallStacks
from reperf.profile.stacks cimport StackTable
from reperf.profile.totals cimport Totals

cdef I32 SPACE, NEWLINE
