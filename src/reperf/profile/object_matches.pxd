cimport cython
from reperf.base.lists cimport IntList
from reperf.base.types cimport *
from reperf.profile.frames cimport FrameTable
