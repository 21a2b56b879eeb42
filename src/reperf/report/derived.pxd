from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.frames cimport FrameTable

cdef I32 _KERNEL

cdef str _address_text(U64 address)
