cimport cython
from reperf.base.lists cimport IntList, WordList, filled_ints
from reperf.base.prefetch cimport prefetch_int, prefetch_word
from reperf.base.types cimport *
from reperf.report.histogram cimport Histogram, Members
from reperf.report.trie_builder cimport CallTrie

cdef I32 UP, DOWN, DOWN_OWN, NO_CURSOR, GROUP_SIZE

@cython.final
cdef class Forks:
    cdef CallTrie trie
    cdef IntList label_forks, labels, first_cursors, nodes, directions, next_cursors
    cdef WordList own_nodes, own_periods, own_samples, periods, samples, firsts, seconds
    cdef Histogram histogram
    cdef IntList next_starts, next_ends, group
    cdef WordList inner_periods, inner_samples
    cdef I64 first_label
    cdef I32 count, spare, root_end
    cdef I32 release_cursors(self) except -1 nogil
    cdef I32 start_down(self, I32 row, bint whole_own) except -1 nogil
    cdef I32 enter_outermost(self, Members nodes, I32 row) except -1 nogil
    cdef I32 start_up(self, I32 row, bint whole_own) except -1 nogil
    cdef I32 enter_innermost(self, Members nodes, Members own_ends, I32 row, bint whole_own) except -1 nogil
    cdef inline I32 add_inner(self, I64 index, U64 period, U64 samples) except -1 nogil
    cdef inline I32 prefetch(self, I32 node) except -1 nogil
    cdef inline I32 move(self, I32 cursor) except -1 nogil
    cdef I32 take_own_ends(self, Members members, I32 row) except -1 nogil
    cdef inline I64 first_own_from(self, U64 node, I64 low, I64 high) except -1 nogil
    cdef I32 step(self, I64 fork) except -1 nogil
    cdef I32 end_step(self, I64 first) except -1 nogil
    cdef inline I32 enter_caller(self, I32 node, U64 period, U64 samples) except -1 nogil
    cdef inline I32 enter_callees(self, I32 node, I32 direction, I64 own, I64 own_stop) except -1 nogil
    cdef inline I64 enter_callee(self, I32 node, I32 direction, I64 own, I64 own_stop) except -1 nogil
    cdef inline I32 add(self, I32 node, I32 direction, U64 one, U64 other, U64 period, U64 samples) except -1 nogil
    cdef I32 new_fork(self, I32 label) except -1 nogil
    cdef I32 new_cursor(self) except -1 nogil
