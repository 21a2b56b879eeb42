cimport cython
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.inject.chain_writer cimport ChainWriter
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.frames cimport FrameTable

cdef I32 NOT_UNWOUND, SEARCHED

@cython.final
cdef class ChainConverter:
    cdef FrameTable frames
    cdef IntList converts
    cdef SampleDecoder sample
    cdef ChainWriter writer
