from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, filled_ints
from reperf.base.types cimport *
from reperf.profile.frames cimport FrameTable

cdef I32 _LEVEL_FLAGS
