"""Tells apart files that ran side by side under one path, as in containers.

perf lists one id for all of them. Only the size of a mapping can show that a file is another build.
"""

from contextlib import suppress

from reperf.errors import ReperfError
from reperf.objects.code import CodeObject
from reperf.objects.elf.file import PF_X, ElfFile, Segment
from reperf.objects.identity import ObjectRef

_PAGE_SIZES = (1 << 12, 1 << 14, 1 << 16)


def has_other_id(ref: ObjectRef) -> bool:
    """Whether the file at its path has, as when perf listed the id of a container's file."""
    if ref.build_id:
        with suppress(OSError, ReperfError):
            found = ElfFile.open(ref.path).build_id
            return not (found and ref.build_id.matches(found))
    return False


def may_be_mapped_with(code: CodeObject, size: int) -> bool:
    """Whether a loader's first executable mapping of the object could have this size."""
    file = code.binary() or code.debug_file()
    return file is not None and size in _mapping_sizes(file.loads)


def _mapping_sizes(loads: list[Segment]) -> set[int]:
    """A loader first reserves room for all segments, with the permissions of the first."""
    runs = [(load, load) for load in loads if load.flags & PF_X]
    if loads and loads[0].flags & PF_X:
        runs.append((loads[0], loads[-1]))
    return {
        ((last.address + last.memory_size + page - 1) & -page) - (first.address & -page)
        for first, last in runs
        for page in _PAGE_SIZES
        if page <= max(first.alignment, _PAGE_SIZES[0])
    }
