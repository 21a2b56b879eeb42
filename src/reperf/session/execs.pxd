cimport cython
from reperf.base.types cimport *
from reperf.machine.spaces cimport AddressSpaces
from reperf.machine.tasks cimport TaskTable
from reperf.perfdata.samples cimport SampleDecoder
from reperf.session.user_addresses cimport UserAddresses
from reperf.unwind.base cimport KERNEL_MODE
from reperf.unwind.system_calls cimport OTHER_CODE, SYSTEM_CALL, UNKNOWN_CODE, SystemCalls

cdef U64 USER_ADDRESS_FIELDS, LONGEST_EXEC

@cython.final
cdef class Execs:
    cdef object machine
    cdef TaskTable tasks
    cdef AddressSpaces spaces
    cdef UserAddresses user_addresses
    cdef SystemCalls system_calls
    cdef I64 times_forgotten
    cdef I32 take_sample(self, SampleDecoder sample, I32 task, I64 deferred_position) except -1
    cdef bint is_old_address(self, I32 process, U64 address, U64 time) except -1
