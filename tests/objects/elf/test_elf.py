import lzma
import os
import struct
import zlib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.elf_builder import ALLOC, COMPRESSED, NOBITS, ElfBuilder

from reperf.errors import CorruptInput, LimitExceeded
from reperf.objects.build_id import BuildId
from reperf.objects.elf.compression import inflate, inflated, joined
from reperf.objects.elf.file import ElfFile
from reperf.objects.symbols.named import elf_symbols
from reperf.optional import ZSTD

LAYOUTS = [(bits, big_endian) for bits in (32, 64) for big_endian in (False, True)]


@pytest.mark.parametrize("section_headers", [True, False])
@pytest.mark.parametrize("size", [3, 8, 16, 20, 32])
@pytest.mark.parametrize(("bits", "big_endian"), LAYOUTS)
def test_build_id_keeps_its_length(bits, big_endian, size, section_headers):
    data = b"\x07" * (size - 2) + b"\0\0"
    builder = ElfBuilder(
        build_id=data, bits=bits, big_endian=big_endian, section_headers=section_headers
    )
    assert ElfFile.from_bytes(builder.build(), "app").build_id == BuildId(data)


def test_padded_id_matches_the_shorter_true_one():
    old = BuildId(b"12345678".ljust(20, b"\0"), sized=False)
    assert old.matches(BuildId(b"12345678"))
    assert not old.matches(BuildId(b"12345679"))
    assert str(old) == b"12345678".hex()
    assert BuildId(b"12345678\0\0\0\0") in old.spellings()


def test_sized_id_keeps_its_zeros_and_matches_a_long_id_by_prefix():
    ending_in_zeros = BuildId(b"12345678" + bytes(8))
    assert str(ending_in_zeros) == (b"12345678" + bytes(8)).hex()
    assert not ending_in_zeros.matches(BuildId(b"12345678"))
    assert BuildId(b"a" * 20).matches(BuildId(b"a" * 32))
    assert not BuildId(b"a" * 16).matches(BuildId(b"a" * 20))


@pytest.mark.parametrize(("bits", "big_endian"), LAYOUTS)
def test_sections_and_addresses(bits, big_endian):
    builder = ElfBuilder(bits=bits, big_endian=big_endian, base=0x400000)
    builder.section(".text", b"code", at=0x401000)
    builder.section(".debug_str", b"text" * 999, compress=True)
    builder.section(".zdebug_line", b"ZLIB" + struct.pack(">Q", 3) + zlib.compress(b"old"))
    builder.section(".bss", b"", kind=NOBITS, flags=ALLOC)
    file = ElfFile.from_bytes(builder.build(), "app")
    assert file.section_data(".debug_str") == b"text" * 999
    assert b"".join(file.section_chunks(".debug_line")) == b"old"
    assert file.section_data(".bss") is file.section_data(".absent") is None
    assert (file.link_address(0x1002), file.file_offset(0x401002)) == (0x401002, 0x1002)
    assert file.link_address(0x9000) is None


def test_zstd_data_may_be_several_frames():
    zstd = ZSTD.require("this test")
    packed = zstd.compress(b"a" * 3_000_000) + zstd.compress(b"b")
    pieces = inflated("zstd", iter([packed]), len(packed), "app", 3_000_001)
    assert joined(pieces) == b"a" * 3_000_000 + b"b"


@pytest.mark.parametrize(
    ("promised", "packed", "failure"),
    [
        (2**40, zlib.compress(b"abc"), "decompresses to over 256 MiB"),
        (2, zlib.compress(b"abc"), "promised 2 bytes"),
        (4, zlib.compress(b"abc"), "promised 4 bytes"),
        (3, zlib.compress(b"abc")[:-2], "cut short"),
        (3, b"junk", "damaged zlib data"),
    ],
)
def test_bad_compressed_section_is_refused(promised, packed, failure):
    section = struct.pack("<I4xQQ", 1, promised, 1) + packed
    data = ElfBuilder().section(".debug_str", section, flags=COMPRESSED).build()
    with pytest.raises(CorruptInput, match=failure):
        ElfFile.from_bytes(data, "app").section_data(".debug_str")


def test_data_of_unknown_size_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr("reperf.objects.elf.compression.FREE_SIZE", 4 << 20)
    with pytest.raises(LimitExceeded):
        inflate("xz", lzma.compress(bytes(8 << 20), preset=0), "app")


def test_file_that_shrinks_is_an_error(tmp_path):
    path = ElfBuilder().section(".debug_str", b"text").write(tmp_path / "app")
    file = ElfFile.open(path)
    os.truncate(path, 100)
    with pytest.raises(CorruptInput, match="changed while it was being read"):
        file.section_data(".debug_str")


SOUND = (
    ElfBuilder(build_id=b"12345678")
    .function("spin", at=0x400)
    .section(".debug_str", b"text", compress=True)
    .build()
)
PLACES = st.integers(0, 200) | st.integers(0x510, len(SOUND) - 1)


@given(st.lists(st.tuples(PLACES, st.integers(0, 255)), max_size=12))
def test_damaged_file_fails_cleanly(changes):
    data = bytearray(SOUND)
    for place, value in changes:
        data[place] = value
    with suppress(CorruptInput):
        file = ElfFile.from_bytes(data, "app")
        assert file.build_id is None or file.build_id.data
        symbols = elf_symbols(file, file)
        for group in range(len(symbols)):
            assert isinstance(symbols.name_of(group, str), str)
            assert symbols.size_of(group) >= 0
        file.section_data(".debug_str")


def test_a_replaced_file_is_read_by_its_route_and_an_overwritten_one_not_at_all(tmp_path):
    path = ElfBuilder().function("old", 0x1000).write(tmp_path / "app")
    whole = path.read_bytes()
    with path.open("r+b", buffering=0) as held:
        file = ElfFile.open(path, f"/proc/self/fd/{held.fileno()}")
        opened = ElfFile.from_file(held, "app")
        ElfBuilder().function("new", 0x1000).write(tmp_path / "next").replace(path)
        assert b"".join(file.chunks()) == whole
        os.utime(held.fileno(), (1, 1))
        for each in (file, opened):
            with pytest.raises(CorruptInput, match="changed while"):
                each.read(0, 4)
