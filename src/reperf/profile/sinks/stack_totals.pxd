from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.sinks.batch cimport SampleBatch
from reperf.profile.projection cimport Projection, renumbering
from reperf.profile.sinks.sink cimport Sink
from reperf.profile.sinks.stack_numbers cimport StackFinder, add_new_stacks
from reperf.profile.stacks cimport StackTable
from reperf.profile.totals cimport Totals

cdef class StackTotals(Sink):
    cdef public StackTable table
    cdef public Totals totals
    cdef StackFinder finder
    cdef I32 add_without_gil(self, SampleBatch batch) except -1 nogil
