cimport cython
from reperf.base.cursor cimport Cursor, to_signed, u16_at, u32_at, u64_at
from reperf.base.types cimport *
from reperf.perfdata.layouts cimport (
    ADDR_WORD, CPU_WORD, HEAD_END, HEAD_STRIDE, IP_WORD, PERIOD_WORD, TID_WORD, TIME_WORD,
    SampleLayouts,
)

cdef U64 TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK
cdef U64 REGS_USER, STACK_USER, IDENTIFIER, REGS_INTR, AUX, WEIGHTS, AFTER_WEIGHT, BEFORE_AUX, TAIL
cdef U64 READ_TIMES, READ_ID, READ_GROUP, READ_LOST, HW_INDEX, BRANCH_COUNTERS
cdef U64 ADDR, WEIGHT, WEIGHT_STRUCT, ABI_WIDTHS, ABI_SIMD
cdef I32 MAX_CPU

cdef extern from *:
    int popcount "__builtin_popcountll" (U64 bits) nogil

cdef I32 count_bits(U64 bits) noexcept nogil

@cython.final
cdef class SampleDecoder:
    cdef Cursor data
    cdef SampleLayouts layouts
    cdef I64 start, position, end
    cdef U64 fields
    cdef readonly I32 event, mode, pid, tid, cpu
    cdef readonly bint has_period
    cdef readonly U64 ip, time, data_address, period, abi, register_mask
    cdef readonly I64 counts_at, count_total, count_stride, count_id_offset
    cdef readonly I64 chain_at, chain_size, raw_at, raw_size
    cdef readonly I64 branches_at, branch_count, branch_counters_at
    cdef readonly I64 registers_at, stack_at, stack_size
    cdef I64 weight_at, last_words_at
    cdef Spacing spacing
    cdef I32 read_time(self, I64 start) except -2 nogil
    cdef inline I64 head_offset(self, I32 word) except -1 nogil
    cdef inline U64 head_word(self, I32 word) except? RARE nogil
    cdef I32 skip_tail(self) except -1 nogil
    cdef I32 overrun(self) except -1 nogil
    cpdef I32 read_head(self, I64 start) except -2 nogil
    cpdef I32 read_rest(self) except -1 nogil
    cdef U64 value(self, U64 field) except? RARE nogil
    cpdef I32 read_sample_id(self, I64 start) except -1 nogil
    cdef inline I32 begin(self, I64 start) except -1 nogil
    cdef inline I64 skip(self, U64 count, I64 size) except -1 nogil
    cdef inline U64 word(self) except? RARE nogil
    cdef I32 read_thread(self, I64 at) except -1 nogil
    cdef I32 read_cpu(self, I64 at) except -1 nogil
    cdef I32 read_counts(self) except -1 nogil
    cdef I32 read_branches(self) except -1 nogil
    cdef I64 skip_registers(self, U64 abi, U64 mask) except -1 nogil
    cdef I32 read_stack(self) except -1 nogil
