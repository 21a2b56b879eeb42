"""Finds a file's call-frame sections, which both the unwinder and the symbol table need."""

from reperf.dwarf.cfi.index import EntryReader, FrameIndex, FrameSection
from reperf.objects.elf.file import ElfFile

PT_GNU_EH_FRAME = 0x6474E550


def frame_section(file: ElfFile | None, name: str) -> FrameSection | None:
    if file is None or (header := file.section(name)) is None or not file.has_data(name):
        return None
    data, origin = file.contents(header), f"{file.path}: {name}"
    is_eh_frame = name.startswith(".eh_frame")
    return FrameSection(
        data, header.address, origin, file.big_endian, file.bits // 8, is_eh_frame, file.is_wasmtime
    )


def eh_frame_index(binary: ElfFile) -> FrameIndex | None:
    if not binary.sections:
        return _eh_frame_by_segment(binary)
    section = frame_section(binary, ".eh_frame")
    return FrameIndex(section) if section else None


def _eh_frame_by_segment(binary: ElfFile) -> FrameIndex | None:
    """Without section headers only its start is known, so whatever follows it reads as damage."""
    header = next((segment for segment in binary.segments if segment.type == PT_GNU_EH_FRAME), None)
    if header is None:
        return None
    data = binary.read(header.offset, min(header.file_size, 12))
    section = FrameSection(
        data, header.address, binary.path, binary.big_endian, binary.bits // 8, True
    )
    address = EntryReader(section).eh_frame_address()
    for load in binary.loads:
        if 0 <= (skipped := address - load.address) < load.file_size:
            data = binary.read(load.offset + skipped, load.file_size - skipped)
            return FrameIndex(section._replace(data=data, address=address))
    return None
