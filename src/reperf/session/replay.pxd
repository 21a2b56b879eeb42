cimport cython
from reperf.machine.known_mappings cimport KnownMappings
from reperf.machine.spaces cimport AddressSpaces
from reperf.machine.tasks cimport TaskTable
from reperf.base.cursor cimport Cursor, u16_at, u32_at, u64_at
from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.perfdata.stream.arena cimport SLOT_BITS, Arena
from reperf.perfdata.layouts cimport (
    HEAD_END, HEAD_STRIDE, PERIOD_WORD, TID_WORD, TIME_WORD, SampleLayouts,
)
from reperf.perfdata.record_parser cimport RecordParser
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.side_records cimport RecordCopier
from reperf.session.execs cimport USER_ADDRESS_FIELDS, Execs
from reperf.session.held cimport HeldSample
from reperf.session.workers.pending cimport PendingSamples
from reperf.session.selector cimport Selector
from reperf.session.waits.blame cimport Blame
from reperf.session.waits.tracker cimport WaitTracker

cdef U64 USER_DEFERRED
cdef I32 SAMPLE, MMAP2, SWITCH, SWITCH_CPU_WIDE, KERNEL_MODE, MAX_PENDING, LOOKAHEAD
cdef I32 HAS_COUNTS, COUNTS_PER_THREAD, DEFERS

@cython.final
cdef class Replay:
    cdef object recording, machine, due, user_addresses
    cdef Arena arena
    cdef Cursor data
    cdef SampleLayouts layouts
    cdef SampleDecoder sample
    cdef RecordParser parser
    cdef RecordCopier copier
    cdef AddressSpaces spaces
    cdef TaskTable tasks
    cdef Execs execs
    cdef Selector selector
    cdef readonly PendingSamples pending, last_pending
    cdef readonly object losses
    cdef readonly WordList sample_counts, period_sums
    cdef IntList is_applied, is_delivered, traits
    cdef WordList default_periods, last_counts
    cdef Interner counters
    cdef dict deferred
    cdef WaitTracker waits
    cdef Blame blame
    cdef I32 kernel_space
    cdef bint verbatim, is_plain, has_waits
    cdef KnownMappings known
    cdef U64 next_code_load
    cdef I64 take_plain_samples(self, WordList window, I64 start, I64 end) except -1
    cdef inline I64 head_offset(self, I32 event, I32 word) except -1
    cdef inline I32 count_sample(self, I32 event, U64 period) except -1
    cdef inline I32 put(self, I64 entry, I64 position, I64 deferred, I32 event, I32 task, I32 space, U64 time, U64 period) except -1
    cdef I32 take_sample(self, I64 position) except -1
    cdef bint take_known(self, I64 position) except -1
    cdef I32 deliver(self, I64 position, I64 following) except -1
    cdef bint is_deferred(self) except -1
    cdef I32 defer(self, HeldSample held) except -1
    cdef I32 add_sample(self, I64 position, I64 deferred_position) except -1
    cdef I32 add_pending(self, I64 position, I64 deferred_position, I32 event, U64 time, U64 period) except -1
    cdef bytes copy_of(self, I64 position)
