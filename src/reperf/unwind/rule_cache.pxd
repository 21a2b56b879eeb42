cimport cython
from reperf.base.borrowed cimport borrowed
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.dwarf.cfi.rules cimport SIGNAL_FRAME, RuleSet
from reperf.machine.spaces cimport AddressSpaces
from reperf.unwind.code_reader cimport CodeReaders
from reperf.unwind.object_rules cimport NONE, NOT_CODE, STOP, ObjectRules

cdef I32 UNMAPPED, MISSING, ANONYMOUS, IN_CPYTHON, OTHER_WORD_SIZE, PROBE_TRAMPOLINE, NO_CALL
cdef I32 IN_CLONE, EXAMINED, DESCRIBES_PROLOGUE, LAST_CALL, STARTS_THREAD, STARTS_FUNCTION
cdef I32 FITS_ENTRY, MAY_LACK_RECORD, RARE_LACKS

@cython.final
cdef class RuleCache:
    cdef AddressSpaces spaces
    cdef object open_object, arch
    cdef CodeReaders readers
    cdef I64 round_number
    cdef RuleSet rule_set
    cdef list objects
    cdef Interner entries, running
    cdef IntList rules, second_rules, running_rules, flags, object_flags, spare_records, lacks
    cdef I32 find(self, I32 space, U64 address, bint exact) except -1 nogil
    cdef U64 offset_of(self, I32 entry) except? RARE nogil
    cdef bint is_exact(self, I32 entry) except -1 nogil
    cdef I32 owner_of(self, I32 entry) except -2 nogil
    cdef void *rules_of(self, I32 entry) except NULL nogil
    cdef I32 learn(self, I32 owner, U64 offset, bint exact) except -1 nogil
    cdef I32 add_rule(self, ObjectRules rules, U64 offset, bint exact, I32 flags) except -1 nogil
    cdef I32 open(self, I32 owner) except -1
    cdef I32 examine(self, I32 entry) except -1 nogil
    cdef I32 costly_flags(self, I32 entry) except -1
    cdef I32 running_rule(self, I32 entry, U64 address) except -2 nogil
    cdef I32 read_running_rule(self, I32 entry, U64 address) except -2
    cdef I32 trust_pointer(self, I32 entry) except -1 nogil
    cdef I32 count_record(self, I32 entry) except -1 nogil
    cdef bint is_rare_lack(self, I32 entry) except -1 nogil
    cdef bint is_signal_rule(self, I32 rule) except -1 nogil
