from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch

cdef U64 ID, STREAM_ID, PHYS_ADDR, WEIGHT, TRANSACTION, DATA_SRC, READ, REGS_INTR, REGS_USER
cdef U64 WEIGHT_STRUCT, TIME_ENABLED, TIME_RUNNING
