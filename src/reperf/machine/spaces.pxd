cimport cython
from reperf.base.interner cimport mix
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *

@cython.final
cdef class AddressSpaces:
    cdef readonly WordList starts, ends, offsets
    cdef readonly IntList objects
    cdef IntList lower, higher, node_mappings
    cdef I64 frozen_nodes
    cdef public object before_growing
    cpdef I32 find(self, I32 space, U64 address) except -1 nogil
    cpdef U64 offset_of(self, I32 mapping, U64 address) except? RARE nogil
    cpdef I32 freeze(self) except -1 nogil
    cdef bint reaches_into(self, I32 space, U64 start, U64 end) except -1
    cdef I32 copy_to(self, AddressSpaces other, I32 node, IntList copies) except -1
    cdef I32 new_mapping(self, U64 start, U64 end, U64 offset, I32 owner) except -1
    cdef I32 new_node(self, I32 mapping, I32 lower, I32 higher) except -1
    cdef I32 remainder(self, I32 mapping, U64 start, U64 end) except -1
    cdef I32 editable(self, I32 node) except -1
    cdef (I32, I32) around(self, I32 space, U64 start, U64 end) except *
    cdef (I32, I32) split(self, I32 node, U64 address) except *
    cdef I32 join(self, I32 low, I32 high) except -1
    cdef U64 priority(self, I32 node) except? RARE
