from reperf.base.lists cimport IntList, WordList
from reperf.base.types cimport *
from reperf.profile.totals cimport Totals
