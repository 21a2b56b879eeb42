from reperf.base.types cimport *
from reperf.profile.frames cimport FrameTable
