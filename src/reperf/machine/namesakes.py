"""Finds the files that ran under a path, as in containers, and are not the build listed for it.

perf lists one id for a path. Only the size of a mapping can show that a file is another build.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from reperf.errors import ReperfError
from reperf.objects.build_id import BuildId
from reperf.objects.code import CodeObject
from reperf.objects.elf.file import EM_386, EM_X86_64, PF_X, ElfFile
from reperf.perfdata.records import Inode

if TYPE_CHECKING:
    from reperf.machine.path_history import MappedSizes

_PAGE_SIZES = (1 << 12, 1 << 14, 1 << 16)


def other_builds(files: "list[MappedSizes]", listed: CodeObject) -> set[Inode]:
    """Empty if no file of the listed build can be found."""
    file = listed.any_file()
    if file is None:
        return set()
    sizes = _mapping_sizes(file)
    return {inode for each in files if sizes.isdisjoint(each.sizes) for inode in each.inodes}


def has_build_id(path: str, wanted: BuildId) -> bool | None:
    """None if this machine has no ELF file at the path."""
    with suppress(OSError, ReperfError):
        found = ElfFile.open(path).build_id
        return bool(found and wanted.matches(found))
    return None


def _mapping_sizes(file: ElfFile) -> set[int]:
    """The sizes that an executable mapping of the file can have.

    A loader first reserves room for all segments, with the permissions of the first.
    """
    loads = file.loads
    runs = [(load, load) for load in loads if load.flags & PF_X]
    if loads and loads[0].flags & PF_X:
        runs.append((loads[0], loads[-1]))
    pages = _PAGE_SIZES[:1] if file.machine in (EM_386, EM_X86_64) else _PAGE_SIZES
    return {
        ((last.address + size + page - 1) & -page) - (first.address & -page)
        for first, last in runs
        for size in filter(None, (last.file_size, last.memory_size))
        for page in pages
        if page <= max(first.alignment, pages[0])
    }
