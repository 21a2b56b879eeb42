from reperf.base.interner cimport Interner
from reperf.base.lists cimport IntList, filled_ints
from reperf.base.types cimport *
