cimport cython
from reperf.native.interner cimport Interner
from reperf.native.lists cimport IntList, WordList
from reperf.native.types cimport *

cdef U64 ALL_BITS
cdef I32 LISTED_CHILDREN

@cython.final
cdef class CallTrie:
    cdef readonly IntList parents, sites, first_children, next_siblings
    cdef readonly WordList periods, samples
    cdef Interner crowd
    cdef IntList crowd_nodes
    cdef I32 add(self, I32 parent, I32 site) except -1
    cdef I32 add_first(self, I32 parent, I32 site) except -1
    cdef I32 child(self, I32 parent, I32 site) except -1
    cdef I32 weigh(self, I32 node, U64 period, U64 samples) except -1
    cdef I32 accumulate(self) except -1
