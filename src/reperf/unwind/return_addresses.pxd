cimport cython
from reperf.base.lists cimport WordList
from reperf.base.types cimport *
from reperf.machine.spaces cimport AddressSpaces
from reperf.unwind.base cimport BAD_RETURN_ADDRESS, RETURN_PROBE
from reperf.unwind.fast_path cimport FastPath
from reperf.unwind.rule_cache cimport NO_CALL, PROBE_TRAMPOLINE, RuleCache

@cython.final
cdef class ReturnAddresses:
    cdef FastPath fast_path
    cdef RuleCache cache
    cdef AddressSpaces spaces
    cdef WordList narrower_masks
    cdef U64 code_mask, probe_address
    cdef U64 strip(self, U64 word) except? RARE nogil
    cdef I32 mapping_of(self, U64 address) except -1 nogil
    cdef I32 entry_of(self, U64 address) except -1 nogil
    cdef bint follows_call(self, U64 address) except -1 nogil
    cdef I32 why_bad(self, U64 address) except -1 nogil
    cdef bint lies_elsewhere(self, U64 link_register, U64 address) except -1 nogil
