cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.machine.spaces cimport AddressSpaces
from reperf.perfdata.layouts cimport IP_WORD, TIME_WORD
from reperf.perfdata.samples cimport SampleDecoder
from reperf.session.user_addresses cimport UserAddresses

cdef U64 KERNEL_MARKER, LOWEST_MARKER
cdef U32 USER_MODE, MODE_MASK, KIND_SHIFT, BELOW_KIND
cdef I32 KIND_MASK, SLEEP, DISK, SCHEDULES, WAITS_FOR_DISK, FORKS

@cython.final
cdef class Blame:
    cdef U8s memory
    cdef Cursor data
    cdef object machine
    cdef AddressSpaces spaces
    cdef Interner addresses
    cdef IntList roles
    cdef UserAddresses user_addresses
    cdef I32 rewrite(self, SampleDecoder sample, I64 deferred_position, I32 space, I32 kind) except -1
    cdef I32 set_time(self, SampleDecoder sample, U64 time) except -1
    cdef I32 cut_scheduler(self, SampleDecoder sample) except -1
    cdef I32 role_of(self, U64 address) except -1
    cdef I32 put(self, I64 at, U64 value, I32 size) except -1
