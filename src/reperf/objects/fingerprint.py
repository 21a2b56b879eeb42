"""Tells apart the builds that share a build id, or have none.

Each checksum covers something that `strip`, `objcopy --only-keep-debug` and `patchelf` either
leave alone or remove. Those of a large file cover a fixed share of it, so that their cost is bound.
"""

import os
import sys
from array import array
from binascii import crc32
from itertools import compress, repeat
from operator import mul

from reperf.errors import ReperfError
from reperf.objects.elf.file import PF_X, SHF_EXECINSTR, SHT_SYMTAB, ElfFile
from reperf.tuples import NamedTuple

UNKNOWN = 0  # for a checksum of something that the file lacks

_WHOLE_CODE_SIZE = 4 << 20  # of code that is summed in full
_WHOLE_INDEX_SIZE = 128 << 10  # the same, of each of these
_INDEXES = (".eh_frame_hdr", ".gnu.hash", ".gopclntab")  # where functions start, and their names
_BLOCKS = 16
_NAMED_CODE_SIZE = 1 << 20  # in more code than this, only a share of the functions counts
_MAX_TABLES_SIZE = 4 << 20  # of symbols and their names; larger ones are not summed
_PRIME = 2**32 - 5
_STT_FUNC = 2
_IS_FUNCTION = bytes(info & 0xF == _STT_FUNC for info in range(256))


class Fingerprint(NamedTuple):
    key: int  # names the cache's copy of this very file
    size: int
    modified_ns: int
    layout: int  # the place and size of .text
    code: int  # with a build id only its indexes count, so that a patched copy matches
    function_count: int
    names: int

    @property
    def digest(self) -> str:
        """The same for equal files, wherever they lie."""
        return f"{self.layout:08x}{self.code:08x}{self.names:08x}"

    def has_other_code(self, other: "Fingerprint") -> bool:
        return _differ(self.layout, other.layout) or _differ(self.code, other.code)

    def is_stamp_of(self, status: os.stat_result) -> bool:
        return (self.size, self.modified_ns) == (status.st_size, status.st_mtime_ns)


def take_fingerprint(file: ElfFile, status: os.stat_result, start: int = 0) -> Fingerprint:
    """`status` is of the file on disk, in which `file` lies at the offset `start`."""
    version = repr((status.st_ino, start, file.size, status.st_mtime_ns, status.st_ctime_ns))
    key = crc32(version.encode()) << 32 | crc32(version[::-1].encode())
    return Fingerprint(
        key, file.size, status.st_mtime_ns, _layout(file), _code(file), *_names(file)
    )


def difference(recorded: Fingerprint, file: ElfFile) -> str | None:
    """What shows that `file` is of another build than the one that ran."""
    if _differ(recorded.layout, _layout(file)):
        return "its code has another place or size"
    if _differ(recorded.code, _code(file)):
        return "its code differs"
    if recorded.names and _names_differ((recorded.function_count, recorded.names), _names(file)):
        return "its functions have other names"
    return None


def difference_between(binary: ElfFile, file: ElfFile) -> str | None:
    """The same, where `binary` stands for what ran."""
    checksums = _layout(binary), _code(binary), *_names(binary)
    return difference(Fingerprint(0, 0, 0, *checksums), file)


def _differ(one: int, other: int) -> bool:
    return UNKNOWN not in (one, other) and one != other


def _names_differ(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """With unequal counts, one file has lost some of its symbols to `strip`."""
    return one[0] == other[0] and _differ(one[1], other[1])


def _layout(file: ElfFile) -> int:
    text = file.section(".text")
    return crc32(b"%x+%x" % (text.address, text.size)) if text else UNKNOWN


def _code(file: ElfFile) -> int:
    if not file.has_code:
        return UNKNOWN
    indexes = (file.section(name) for name in _INDEXES if file.has_data(name))
    places = [(index.offset, index.size) for index in indexes if index]
    checksum = _checksum(file, places, _WHOLE_INDEX_SIZE)
    if file.build_id:
        return checksum
    places = [(each.offset, each.size) for each in file.sections if each.flags & SHF_EXECINSTR]
    if not places:
        places = [(load.offset, load.file_size) for load in file.loads if load.flags & PF_X]
    return checksum ^ _checksum(file, places[:_BLOCKS], _WHOLE_CODE_SIZE)


def _checksum(file: ElfFile, places: list[tuple[int, int]], whole_size: int) -> int:
    checksum = UNKNOWN
    for start, size in places:
        blocks, length = (1, size) if size <= whole_size else (_BLOCKS, whole_size // _BLOCKS)
        for block in range(blocks):
            offset = min(start + block * (size // blocks), file.size)
            checksum = crc32(file.read(offset, min(length, file.size - offset)), checksum)
    return checksum


def _names(file: ElfFile) -> tuple[int, int]:
    """How many functions count, and a sum over their names and addresses, in whatever order."""
    table = next((each for each in file.sections if each.type == SHT_SYMTAB), None)
    text = file.section(".text")
    if table is None or text is None or not 0 < table.link < len(file.sections):
        return 0, UNKNOWN
    if table.size + file.sections[table.link].size > _MAX_TABLES_SIZE:
        return 0, UNKNOWN
    stride, info_at, value_at = (24, 4, 8) if file.bits == 64 else (16, 12, 4)
    try:
        rows = file.read(table.offset, table.size - table.size % stride)
        strings = file.read(file.sections[table.link].offset, file.sections[table.link].size)
    except ReperfError:
        return 0, UNKNOWN
    # No Python code runs for each symbol: a large program has a hundred thousand.
    words = array("I", rows)
    if file.big_endian != (sys.byteorder == "big"):
        words.byteswap()
    low_half_at = value_at + 4 if file.bits == 64 and file.big_endian else value_at
    second_byte_at = low_half_at + (2 if file.big_endian else 1)
    share = min(text.size // _NAMED_CODE_SIZE + 1, 256)
    is_in_share = bytes(byte % share == 0 for byte in range(256))
    functions = int.from_bytes(rows[info_at::stride].translate(_IS_FUNCTION))
    in_share = int.from_bytes(rows[second_byte_at::stride].translate(is_in_share))
    chosen = (functions & in_share).to_bytes(len(rows) // stride)
    starts = list(compress(words[:: stride // 4], chosen))
    addresses = list(compress(words[low_half_at // 4 :: stride // 4], chosen))
    names = map(strings.__getitem__, map(slice, starts, map(strings.find, repeat(0), starts)))
    # Tools add or drop the version in an imported function's name, but its address is 0.
    return len(addresses) - addresses.count(0), sum(map(mul, map(crc32, names), addresses)) % _PRIME
