cimport cython
from reperf.export.firefox_functions cimport renumbered
from reperf.export.stream cimport Stream
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList, filled_ints, filled_words
from reperf.base.tally cimport Tally
from reperf.base.types cimport *
from reperf.profile.call_stacks cimport CallStacks
from reperf.profile.frames cimport FrameTable
from reperf.profile.sinks.sample_log cimport SampleLog
from reperf.profile.stacks cimport StackTable

cdef I32 GUESSED
