cimport cython
from reperf.machine.spaces cimport AddressSpaces
from reperf.base.interner cimport GOLDEN_RATIO
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.frames cimport FrameTable
from reperf.session.workers.entry_frames cimport UNKNOWN, EntryFrames
from reperf.unwind.base cimport NO_ENTRY, Unwinder

cdef I32 FLAG_BITS, CACHE_BITS, KERNEL, EITHER_SIDE
cdef I64 BIAS

@cython.final
cdef class FrameLocator:
    cdef AddressSpaces spaces
    cdef FrameTable frames
    cdef WordList cache
    cdef IntList local_id_slots
    cdef EntryFrames known
    cdef I32 kernel_space
    cdef I32 add_frames(self, SampleBatch batch, I32 space, Unwinder unwinder, I32 thread) except -1 nogil
    cdef I32 locate_unknown(self, SampleBatch batch, I32 space, Unwinder unwinder, I32 thread) except -1 nogil
    cdef inline I64 place_of(self, I32 entry, I32 thread) noexcept nogil
    cdef I32 begin(self) except -1 nogil
    cdef inline I32 locate(self, SampleBatch batch, I32 space, U64 address, I32 flags) except? RARE nogil
    cdef I32 use_kernel(self, I32 space) except -1 nogil
    cdef I32 object_at(self, I32 space, U64 address) except -1 nogil
    cdef I32 look_up(self, SampleBatch batch, I32 space, U64 address, I32 flags) except? RARE nogil
