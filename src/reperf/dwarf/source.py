"""Source lines and chains of inlined functions, for addresses in one object."""

from typing import NamedTuple

from reperf.dwarf.inputs import Companions, DwarfFile
from reperf.native.lists import IntList, WordList


class SourceSites(NamedTuple):
    """Address `i` has the sites `starts[i]` up to `starts[i + 1]`; none if nothing covers it.

    The innermost inlined function comes first and the real function last. The first site's line
    is the address's own, and each later one's is where it calls the site before it. `names` and
    `files` index `strings`, or are -1. An unknown line is 0.
    """

    starts: IntList
    names: IntList
    files: IntList
    lines: IntList
    discriminators: IntList
    strings: list[str]


class DebugInfo:
    """Decodes only the units that addresses hit. Damage raises CorruptInput."""

    def __init__(self, file: DwarfFile, companions: Companions) -> None:
        self.strings: list[str] = []

    def sites(self, link_addresses: WordList, lines: bool) -> SourceSites:
        """Without `lines`, no line table is decoded and only the names are filled in."""
        starts = IntList([0] * (len(link_addresses) + 1))
        return SourceSites(starts, IntList(), IntList(), IntList(), IntList(), self.strings)
