from reperf.base.jobs cimport Job
from reperf.base.lists cimport IntList, filled_ints
from reperf.base.types cimport *
from reperf.report.cursors cimport Forks
from reperf.report.histogram cimport Histogram
from reperf.report.trie_builder cimport CallTrie

cdef I64 MOST_FORKS_AHEAD
