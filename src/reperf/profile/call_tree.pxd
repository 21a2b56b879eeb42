from reperf.native.lists cimport IntList, WordList
from reperf.native.types cimport *
from reperf.profile.call_trie cimport CallTrie
from reperf.profile.histogram cimport Ends, Histogram, Members

cdef U64 ALL_BITS
cdef I32 PLACE, LABEL, PERIOD, SAMPLES, CURSOR_SIZE
cdef I32 UP, DOWN, OWN_DOWN, OWN_TAKEN, WAY_BITS
