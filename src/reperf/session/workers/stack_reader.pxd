cimport cython
from reperf.base.cursor cimport Cursor, u16_at, u64_at
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.perfdata.samples cimport SampleDecoder
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.session.early.short_samples cimport ShortSamples
from reperf.session.workers.locator cimport EITHER_SIDE, FrameLocator
from reperf.unwind.base cimport (
    DEPTH_LIMIT, GUESSED, IN_CALL, KERNEL_MODE, LOWEST_MARKER, NO_ENTRY, RECORDED, RETURN,
    USER_MARKER, Unwinder, UserState,
)
from reperf.unwind.system_calls cimport SYSTEM_CALL, SystemCalls

cdef U64 KERNEL_MARKER, HYPERVISOR_MARKER
cdef U64 GUEST_MARKER, GUEST_KERNEL_MARKER, GUEST_USER_MARKER, CALL_STACK
cdef I32 USER_MODE, HYPERVISOR_MODE, GUEST_KERNEL_MODE, GUEST_USER_MODE, KERNEL, GUEST
cdef I32 LAST_STOP, STOP_SHIFT, STOP_MASK, EXACT_MARKERS, GUESSED_MARKERS, WAIT_KIND_BITS
cdef I32 SEARCHED, SEARCHED_MARKERS

@cython.final
cdef class StackReader:
    cdef Cursor data
    cdef IntList traces_system_calls
    cdef FrameLocator locator
    cdef Unwinder unwinder
    cdef SystemCalls system_calls
    cdef UserState state
    cdef ShortSamples short_samples
    cdef bint wants_stacks, wants_raw_chains, wants_names, unwinds, is_unwound, is_in_kernel
    cdef I32 thread, max_stack, space, mode, stack_flags, junk_count
    cdef I64 first_entry
    cdef I32 prefetch(self, SampleDecoder sample, I32 space) except -1 nogil
    cdef I32 add(self, SampleBatch batch, I64 index, SampleDecoder sample, I32 space, I64 deferred) except -1 nogil
    cdef inline I32 flags_of_first(self, I32 mode, U64 address) except -1 nogil
    cdef inline bint starts_at_leaf(self, SampleDecoder sample) except -1 nogil
    cdef I32 add_stack(self, SampleBatch batch, SampleDecoder sample, I64 deferred_position) except -1 nogil
    cdef I32 add_chain(self, SampleBatch batch, SampleDecoder sample, I64 start, I64 size, I64 user_frames) except -1 nogil
    cdef I32 add_leaf_caller(self, SampleBatch batch, U64 leaf, U64 next_address) except -1 nogil
    cdef I32 add_short_sample(self, SampleBatch batch, SampleDecoder sample) except -1 nogil
    cdef I32 add_frame_pointer_chain(self, SampleBatch batch, SampleDecoder sample) except -1 nogil
    cdef I32 mark_raw_chain(self, SampleBatch batch, I64 first) except -1 nogil
    cdef I32 add_unwound_chain(self, SampleBatch batch, I32 stop) except -1 nogil
    cdef I32 add_user_frames(self, SampleBatch batch, I32 stop, I32 thread) except -1 nogil
    cdef I32 add_call_stack(self, SampleBatch batch, SampleDecoder sample) except -1 nogil
    cdef I32 add_frame(self, SampleBatch batch, I32 mode, U64 address, I32 flags) except -1 nogil
    cdef I32 frame_of(self, SampleBatch batch, I32 mode, U64 address, I32 flags) except? RARE nogil
