"""A section gives the same bytes however its pages were read."""

import random

import pytest
from support.elf_builder import ElfBuilder

from reperf.dwarf.info.page_cache import MAX_CACHED_PAGES, PageCache
from reperf.dwarf.info.sections import Section
from reperf.errors import CorruptInput
from reperf.objects.elf.file import ElfFile

PAGE = 1 << 15
DATA = random.Random(1).randbytes(40 * PAGE + 100)


def section_and_reads(cache=None):
    builder = ElfBuilder()
    builder.section(".debug_info", DATA)
    file, reads = ElfFile.from_bytes(builder.build(), "app"), []
    read = file.read
    file.read = lambda offset, size: reads.append(size) or read(offset, size)
    return Section(file, ".debug_info", cache or PageCache()), reads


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
    assert sum(reads) < len(DATA) + PAGE


def test_a_walk_meets_damage_only_in_a_page_that_it_needs():
    file = ElfBuilder()
    file.section(".debug_info", DATA)
    data = file.build()
    size = len(DATA).to_bytes(8, "little")
    assert data.count(size) == 1
    too_long = data.replace(size, (2 * len(DATA)).to_bytes(8, "little"))
    section = Section(ElfFile.from_bytes(too_long, "app"), ".debug_info", PageCache())
    for page in range(40):
        check_word(section, page * PAGE)
    with pytest.raises(CorruptInput, match="past the end"):
        check_word(section, 40 * PAGE)


def test_the_sections_of_all_objects_share_one_budget():
    cache = PageCache()
    first, reads = section_and_reads(cache)
    check_word(first, 5)
    for _ in range(MAX_CACHED_PAGES // 20 + 1):
        other, _ = section_and_reads(cache)
        for page in range(0, 40, 2):
            check_word(other, page * PAGE)
    check_word(first, 6)
    assert len(reads) == 2


def test_scattered_lookups_read_one_page_each():
    section, reads = section_and_reads()
    for page in range(0, 40, 2):
        check_word(section, page * PAGE + 5)
    assert len(reads) == 20
    assert max(reads) < 2 * PAGE
