cimport cython
from reperf.branches.histories cimport Histories
from reperf.branches.loops cimport FIGURES
from reperf.native.interner cimport Interner
from reperf.native.lists cimport IntList, WordList
from reperf.native.types cimport *

cdef U64 ALL_BITS
cdef I32 TARGET, SOURCE, CALL, ROLES
