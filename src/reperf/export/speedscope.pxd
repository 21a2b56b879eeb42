cimport cython
from reperf.base.text_buffer cimport TextTable
from reperf.export.stack_text cimport StackText
from reperf.export.stream cimport Stream
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.call_stacks cimport CallStacks
from reperf.profile.stacks cimport StackTable
from reperf.profile.sinks.sample_log cimport SampleLog

cdef I32 COMMA, OPEN, CLOSE
