cimport cython
from reperf.base.cursor cimport Cursor
from reperf.base.lists cimport IntList, WordList
from reperf.base.sorting cimport sorted_order
from reperf.base.tally cimport Tally
from reperf.base.types cimport *
from reperf.inject.chain_writer cimport ChainWriter
from reperf.machine.spaces cimport AddressSpaces
from reperf.machine.tasks cimport TaskTable
from reperf.perfdata.layouts cimport SampleLayouts
from reperf.perfdata.samples cimport SampleDecoder
from reperf.session.execs cimport Execs
from reperf.unwind.base cimport (
    GUESSED, KERNEL_MODE, PAGE_ABSENT, RECORDED, STACK_TOO_SMALL, Unwinder, UserState,
    cause_of_guess,
)

cdef U32 SAMPLE, SWITCH, SWITCH_CPU_WIDE
cdef I32 MAX_FRAMES, UNWIND, JUDGE

@cython.final
cdef class SampleConverter:
    cdef object feed, running_code
    cdef SampleLayouts layouts
    cdef IntList treatments, depths
    cdef AddressSpaces spaces
    cdef TaskTable tasks
    cdef Execs execs
    cdef Unwinder unwinder
    cdef Cursor data
    cdef SampleDecoder sample
    cdef UserState state
    cdef ChainWriter writer
    cdef WordList positions, times
    cdef readonly Tally stops, guesses
    cdef readonly IntList too_small, page_absent
    cdef readonly I64 stacks, skipped
    cdef I32 scan(self) except -1
    cdef I32 add_record(self, I64 position) except -1
    cdef I32 add_sample(self) except -1
    cdef I32 add_unwound(self, I32 room) except -1
    cdef I32 judge(self) except -1
    cdef I32 take_state(self) except -1
    cdef I32 count(self, I32 stop) except -1
    cdef I32 count_at(self, Tally tally, I32 reason, I64 frame) except -1
    cdef bint starts_in_a_program(self) except -1
