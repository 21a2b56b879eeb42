from reperf.base.types cimport *
from reperf.perfdata.samples cimport (
    BRANCH_STACK, CALLCHAIN, READ, REGS_INTR, REGS_USER, STACK_USER, WEIGHT, WEIGHT_STRUCT,
    SampleDecoder,
)

cdef U64 _DATA_SRC, _PHYS_ADDR, _DATA_PAGE_SIZE, _CODE_PAGE_SIZE, _TRANSACTION

cdef str _c_hex(U64 value)
