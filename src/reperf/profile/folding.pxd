cimport cython
from reperf.native.interner cimport Interner
from reperf.native.lists cimport IntList, WordList
from reperf.native.sorting cimport sorted_order
from reperf.native.types cimport *
from reperf.profile.call_trie cimport CallTrie
from reperf.profile.frames cimport FrameTable
from reperf.profile.histogram cimport Ends
from reperf.profile.sites cimport Sites
from reperf.profile.stacks cimport StackTable
from reperf.profile.totals cimport Totals
