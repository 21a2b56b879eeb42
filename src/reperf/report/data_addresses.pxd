cimport cython
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.machine.spaces cimport AddressSpaces
from reperf.profile.frames cimport FrameTable
from reperf.profile.sinks.batch cimport SampleBatch

@cython.final
cdef class DataAddresses:
    cdef readonly object needs
    cdef object session, objects
    cdef AddressSpaces spaces
    cdef FrameTable frames
    cdef bint by_address
    cdef IntList first_frames
    cdef Interner places, found
    cdef I32 first_frame(self, I32 owner, I32 frame) except -1
    cdef bint is_anonymous(self, I32 mapping) except -1
    cdef I32 file_mapping(self, I32 space, U64 address) except -1
