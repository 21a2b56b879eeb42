cimport cython
from reperf.native.lists cimport IntList
from reperf.native.types cimport *
from reperf.profile.call_stacks cimport CallStacks
from reperf.profile.sample_log cimport SampleLog
