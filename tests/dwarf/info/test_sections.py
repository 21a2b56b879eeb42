"""A section gives the same bytes however its pages were read."""

import random

from support.elf_builder import ElfBuilder

from reperf.dwarf.info.sections import PageCache, Section
from reperf.objects.elf.file import ElfFile

PAGE = 1 << 15
DATA = random.Random(1).randbytes(40 * PAGE + 100)


def section_and_reads():
    builder = ElfBuilder()
    builder.section(".debug_info", DATA)
    file, reads = ElfFile.from_bytes(builder.build(), "app"), []
    read = file.read
    file.read = lambda offset, size: reads.append(size) or read(offset, size)
    return Section(file, ".debug_info", PageCache()), reads


def check_word(section, at):
    section.seek(at)
    assert section.read_unsigned(8) == int.from_bytes(DATA[at : at + 8], "little")


def test_a_walk_reads_many_pages_at_once():
    section, reads = section_and_reads()
    for page in (3, 20):  # the walk finds these in the cache
        check_word(section, page * PAGE)
    for end in (*range(PAGE, len(DATA), PAGE), len(DATA) - 4):
        check_word(section, end - 4)
    assert len(reads) < 12


def test_scattered_lookups_read_one_page_each():
    section, reads = section_and_reads()
    for page in range(0, 40, 2):
        check_word(section, page * PAGE + 5)
    assert len(reads) == 20
    assert max(reads) < 2 * PAGE
