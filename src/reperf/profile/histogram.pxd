cimport cython
from reperf.native.interner cimport Interner
from reperf.native.lists cimport IntList, WordList
from reperf.native.types cimport *
from reperf.profile.call_trie cimport CallTrie

cdef U64 ALL_BITS

@cython.final
cdef class Ends:
    cdef Interner places
    cdef WordList periods, samples
    cdef I32 add(self, I32 node, I32 key, U64 period, U64 samples) except -1

@cython.final
cdef class Histogram:
    cdef readonly CallTrie trie
    cdef Ends ends
    cdef readonly IntList roots, keys, heights, depths
    cdef readonly WordList periods, samples, children_periods
    cdef IntList first_nodes, next_nodes, outer_nodes
    cdef IntList first_ends, next_ends, end_outer_nodes
