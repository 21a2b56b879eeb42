from reperf.dwarf.abbreviations cimport CALL_FILE, CALL_LINE, ENTRY_PC, FUNCTION, INLINED
from reperf.dwarf.address_maps cimport AddressMaps
from reperf.dwarf.entries cimport Entry
from reperf.dwarf.forms cimport CONSTANT
from reperf.dwarf.lines cimport LineTable
from reperf.dwarf.ranges cimport add_ranges
from reperf.dwarf.resolver cimport HitUnit, Resolver
from reperf.dwarf.units cimport Unit
from reperf.native.types cimport *
