"""Random access to a section's bytes, whether it is stored plainly or compressed."""

import logging
import os
import weakref
from collections.abc import Callable, Iterable
from itertools import chain

from reperf.base.types import Buffer
from reperf.dwarf.info.inputs import DwarfFile, DwarfSection
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

MAX_HELD_SIZE = 16 << 20  # a section that decompresses to more goes to a temporary file
MAX_JOINED_SIZE = 256 << 20
SMALLEST_HELD_OPEN = 4 << 20


class SectionBytes(NamedTuple):
    size: int
    read: Callable[[int, int], Buffer]  # takes an offset and a size
    descriptor: int = -1  # of a file that has the bytes as they are, for as long as `read` lives
    file_offset: int = 0


def open_section(file: DwarfFile, name: str) -> SectionBytes:
    """An absent section is empty."""
    header = file.section(name)
    if header is None or not file.has_data(name):
        return _in_memory(b"")
    if name == ".debug_info.dwo":  # gcc gives each type unit a section of its own
        parts = [part for part in file.sections if part.name == name]
        is_plain = not any(part.compressed for part in parts)
        if len(parts) > 1 and is_plain and sum(part.size for part in parts) <= MAX_JOINED_SIZE:
            return _in_memory(b"".join(file.read(part.offset, part.size) for part in parts))
    if not header.compressed:
        return _in_place(file, header)
    chunks = iter(file.section_chunks(name))
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) > MAX_HELD_SIZE:
            try:
                return _on_disk(chain([held], chunks))
            except OSError as error:
                log.debug("%s stays in memory: no temporary file: %s", name, error)
                return _in_memory(file.section_data(name) or b"")
    return _in_memory(held)


def _in_place(file: DwarfFile, header: DwarfSection) -> SectionBytes:
    def read(at: int, size: int) -> Buffer:
        return file.read(header.offset + at, size)

    descriptor = file.hold_open() if header.size >= SMALLEST_HELD_OPEN else -1
    return SectionBytes(header.size, read, descriptor, header.offset)


def _in_memory(data: Buffer) -> SectionBytes:
    view = memoryview(data)
    return SectionBytes(len(view), lambda at, size: view[at : at + size])


def _on_disk(chunks: Iterable[Buffer]) -> SectionBytes:
    import tempfile

    with tempfile.TemporaryFile() as spill:
        spill.writelines(chunks)
        spill.flush()
        length = spill.tell()
        descriptor = os.dup(spill.fileno())

    def read(at: int, size: int) -> bytes:
        return os.pread(descriptor, size, at)

    weakref.finalize(read, os.close, descriptor)
    return SectionBytes(length, read, descriptor)
