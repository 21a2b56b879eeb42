"""Reads a jitdump file: the code that a JIT made, when it made it, and how to unwind through it."""

import io
import logging
import os
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise
from typing import BinaryIO

from reperf.errors import CorruptInput, LimitExceeded
from reperf.files import open_regular
from reperf.objects.file_marks import GrowingFile, mark_at
from reperf.objects.jit_files import CapturedFile, TickScale
from reperf.text import decode_name
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

MAX_RECORDS = 3_000_000
MAX_NAME_SIZE = 4096  # a longer name is cut
MAX_EXTRA_SIZE = 16 << 20  # of one function's unwinding data or lines

_MAGIC = b"JiTD"
_HEADER_SIZE = 40
_ARCH_TIMESTAMP = 1
_ELF_HEADER_SIZE = 0x40
_TABLES_COMPARED = 256
_MAX_BREAKS = 10_000
_SEARCHED_SIZE = 1 << 20  # for a load, after a break
_LOAD, _MOVE, _DEBUG_INFO, _CLOSE, _UNWINDING_INFO = range(5)


class CodeLoad(NamedTuple):
    """From `time` on, `size` bytes at `address` are the code that lies at `offset` in the file."""

    time: int
    address: int
    size: int
    offset: int
    name: str


class Unwinding(NamedTuple):
    """An `.eh_frame` whose relative addresses take it to lie at the file offset `address`."""

    eh_frame: bytes
    address: int


class SourceLine(NamedTuple):
    offset: int  # where its code starts
    file: str
    line: int
    discriminator: int


class _Function(NamedTuple):
    load: CodeLoad
    unwinding: tuple[int, int] | None  # the place and size of a record's body
    lines: tuple[int, int] | None


class JitDump:
    """`loads` is in file order, and a move appears as a load of the same code at a new address."""

    def __init__(self, path: str, captured: CapturedFile | None = None) -> None:
        """Raises OSError or CorruptInput. Damage past the header only ends the list of loads."""
        self.path = path
        self.is_in_recording = captured is not None
        self.ticks = captured.ticks if captured else TickScale()
        self._data = b"".join(captured.pieces) if captured else b""
        self.loads: list[CodeLoad] = []
        self._functions: list[_Function] = []
        self._is_damaged = False
        self._end = 0  # of the last whole record
        self._by_index: dict[int, CodeLoad] = {}
        self._next_index = self._loads_end = 0
        self._records_left = iter(range(MAX_RECORDS))
        self._growing: GrowingFile | None = None
        with io.BytesIO(self._data) if captured else open_regular(path) as file:
            self.size = file.seek(0, os.SEEK_END)
            file.seek(0)
            header = file.read(_HEADER_SIZE)
            if len(header) < _HEADER_SIZE or header[:4] not in (_MAGIC, _MAGIC[::-1]):
                raise CorruptInput(f"{path}: not a jitdump file")
            self.big_endian = header.startswith(_MAGIC)
            self._order = ">" if self.big_endian else "<"
            fields: tuple[int, ...] = struct.unpack(self._order + "4xIII4xI8xQ", header)
            version, header_size, self.machine, self.pid, flags = fields
            if version not in (1, 2) or header_size < _HEADER_SIZE:
                raise CorruptInput(f"{path}: unknown jitdump version {version}")
            # Times then count the CPU's ticks, and not nanoseconds.
            self.has_cycle_times = bool(flags & _ARCH_TIMESTAMP)
            try:
                self._read_across_breaks(file, header_size)
                if not captured:
                    self._growing = GrowingFile(path, mark_at(file.fileno(), self._end))
            except CorruptInput as error:
                self._is_damaged = True
                log.warning("%s; later code has no names", error)
        self._offsets = [function.load.offset for function in self._functions]

    def functions(self) -> Iterator[CodeLoad]:
        """Each piece of code once, by offset."""
        return (function.load for function in self._functions)

    def ranges(self) -> list[tuple[int, int]]:
        """The start and the end of each load."""
        return [(load.address, min(load.address + load.size, 2**64 - 1)) for load in self.loads]

    def may_be_outdated(self) -> bool:
        """Whether its JIT reuses memory, and damage hides the later loads.

        An unwritten buffer does not count. It holds a few functions, and node always leaves one.
        """
        if not self._is_damaged:
            return False
        by_address = sorted(self.loads, key=lambda load: load.address)
        return any(
            one.address + one.size > other.address and one.name != other.name
            for one, other in pairwise(by_address)
        )

    def newer_code(self) -> list[tuple[int, int]]:
        """The addresses in the records that the file has gained since the last call."""
        if self._growing is None or (data := self._growing.read_rest()) == b"":
            return []
        if data is None:
            self._growing = None
            return self.ranges()
        prefix = struct.Struct(self._order + "II")
        places = {_LOAD: self._order + "32xQQ", _MOVE: self._order + "40xQQ"}  # address and size
        ranges, position = [], 0
        while position + prefix.size <= len(data):
            kind, size = prefix.unpack_from(data, position)
            if not prefix.size <= size <= len(data) - position:
                break
            if kind in places and size >= struct.calcsize(places[kind]):
                address, code_size = struct.unpack_from(places[kind], data, position)
                ranges.append((address, address + code_size))
            position += size
        self._growing.take(data[:position])
        return ranges

    def read(self, offset: int, size: int) -> bytes:
        """Shorter than `size` if the file has shrunk or gone."""
        if self.is_in_recording:
            return self._data[offset : offset + max(size, 0)]
        try:
            with open_regular(self.path) as file:
                return os.pread(file.fileno(), max(min(size, self.size - offset), 0), offset)
        except OSError:
            return b""

    def unwinding(self, offset: int) -> Unwinding | None:
        """For the code that holds this file offset."""
        function = self._function_at(offset)
        if function is None or function.unwinding is None:
            return None
        body = self.read(*function.unwinding)
        if len(body) < 24:
            return None
        size, header_size = struct.unpack_from(self._order + "QQ", body)
        if not header_size < size <= len(body) - 24:
            return None
        # JITs lay the data out as perf inject will: after the code, on the next multiple of 8.
        data = body[24 : 24 + size]
        address = function.load.offset + (function.load.size + 7) // 8 * 8
        # The specification puts the search table first, but V8 and CPython put it last. It opens
        # with version 1, and no frame entry does, since its length is a multiple of 4.
        if data[0] == 1:
            return Unwinding(data[header_size:], address + header_size)
        return Unwinding(data[: size - header_size], address)

    def lines(self, offset: int) -> list[SourceLine]:
        """The line table of the code that holds this file offset, in order."""
        function = self._function_at(offset)
        if function is None or function.lines is None:
            return []
        body, entry = self.read(*function.lines), struct.Struct(self._order + "QII")
        load, position, file, lines = function.load, 16, "", []
        for _ in range(int.from_bytes(body[8:16], "big" if self.big_endian else "little")):
            if (end := body.find(b"\0", position + entry.size)) < 0:
                return []
            address, line, discriminator = entry.unpack_from(body, position)
            address -= self._line_shift
            name = body[position + entry.size : end]
            file = file if name == b"\xff" else decode_name(name)  # 0xff repeats the last name
            if 0 <= address - load.address < load.size:
                lines.append(
                    SourceLine(load.offset + address - load.address, file, line, discriminator)
                )
            position = end + 1
        # node 20 writes some file names from freed memory, whose zeros put the entries out of step.
        if body[position:].strip(b"\0") or not all(line.file.isprintable() for line in lines):
            return []
        return sorted(lines, key=lambda line: line.offset)

    @cached_property
    def _line_shift(self) -> int:
        """V8 and LLVM add the size of an ELF header to each line's address, for an old perf.

        In any other dump, some function has a line in its first bytes.
        """
        tables = ((each.load, each.lines) for each in self._functions if each.lines)
        for load, (start, size) in islice(tables, _TABLES_COMPARED):
            first = self.read(start + 16, min(size - 16, 8))
            if len(first) == 8:
                (address,) = struct.unpack(self._order + "Q", first)
                if 0 <= address - load.address < _ELF_HEADER_SIZE:
                    return 0
        return _ELF_HEADER_SIZE

    def _function_at(self, offset: int) -> _Function | None:
        index = bisect_right(self._offsets, offset) - 1
        if index < 0 or offset - self._offsets[index] >= self._functions[index].load.size:
            return None
        return self._functions[index]

    def _read_across_breaks(self, file: BinaryIO, position: int) -> None:
        """A forked CPython writes its parent's buffer too, which starts within a record.

        Other damage can look like the file's end. It shows in the loads that follow.
        """
        for _ in range(_MAX_BREAKS):
            damage = None
            try:
                self._read_records(file, position)
            except LimitExceeded:
                raise
            except CorruptInput as error:
                damage = error
            later = self._find_load(file, max(self._loads_end, position + 1))
            if later is None and damage is None:
                return
            if later is None or not self._follows_on(*later[1:]):
                raise damage or CorruptInput(f"{self.path}+{self._loads_end:#x}: it is damaged")
            position = later[0]
        raise LimitExceeded(f"{self.path}: damaged in over {_MAX_BREAKS} places")

    def _find_load(self, file: BinaryIO, start: int) -> tuple[int, int, int] | None:
        """The place, time and index of the next whole one, by its process and its two addresses."""
        file.seek(start)
        pid = re.escape(struct.pack(self._order + "I", self.pid))
        pattern = re.compile(rb"(?=(\0{4}.{12}%b.{4}(.{8})\2.{16}))" % pid, re.DOTALL)
        for found in pattern.finditer(file.read(_SEARCHED_SIZE)):
            size, time, code_size, index = struct.unpack(self._order + "4xIQ24xQQ", found[1])
            if len(found[1]) + code_size < size <= self.size - start - found.start():
                return start + found.start(), time, index
        return None

    def _follows_on(self, time: int, index: int) -> bool:
        """Whether no load is missing before this one."""
        known = self._by_index.get(index)
        return known.time == time if known else index == self._next_index

    def _read_records(self, file: BinaryIO, position: int) -> None:
        prefix = struct.Struct(self._order + "IIQ")
        load_fields = struct.Struct(self._order + "I12xQQQ")
        move_fields = struct.Struct(self._order + "24xQ8xQ")
        by_index = self._by_index
        unwinding = lines = None  # each describes the next load
        for _ in self._records_left:
            self._end = file.seek(position)
            head = file.read(prefix.size)
            if len(head) < prefix.size:
                return
            kind, size, time = prefix.unpack(head)
            body_at, body_size = position + prefix.size, size - prefix.size
            if kind == _CLOSE:
                self._end = self.size
                return
            if position + size > self.size:  # the JIT may have died in mid-write
                return
            if body_size < {_LOAD: load_fields.size, _MOVE: move_fields.size}.get(kind, 0):
                raise CorruptInput(f"{self.path}+{position:#x}: a record of only {size} bytes")
            if kind == _LOAD:
                pid, address, code_size, index = load_fields.unpack(
                    self._take(file, load_fields.size)
                )
                name_size = body_size - load_fields.size - code_size
                name, nul, _ = self._take(file, min(name_size, MAX_NAME_SIZE)).partition(b"\0")
                if name_size <= 0 or (not nul and name_size <= MAX_NAME_SIZE):
                    raise CorruptInput(f"{self.path}+{position:#x}: the code overruns its record")
                if not name and pid != self.pid:  # a stray zero has shifted a load by a byte
                    raise CorruptInput(f"{self.path}+{position:#x}: it is damaged")
                # Padding may follow the code, so its place counts from the name where it can.
                offset = body_at + load_fields.size + (len(name) + 1 if nul else name_size)
                known = by_index.get(index)
                is_repeated = known and (known.time, known.address) == (time, address)
                self._loads_end = position + size
                self._next_index = self._next_index if is_repeated else index + 1
                if code_size and not is_repeated:
                    load = CodeLoad(time, address, code_size, offset, decode_name(name))
                    by_index[index] = load
                    self.loads.append(load)
                    self._functions.append(_Function(load, unwinding, lines))
                unwinding = lines = None
            elif kind == _MOVE:
                address, index = move_fields.unpack(self._take(file, move_fields.size))
                if index in by_index:
                    self.loads.append(by_index[index]._replace(time=time, address=address))
            elif kind == _UNWINDING_INFO and body_size <= MAX_EXTRA_SIZE:
                unwinding = body_at, body_size
            elif kind == _DEBUG_INFO and body_size <= MAX_EXTRA_SIZE:
                lines = body_at, body_size
            position += size
        raise LimitExceeded(f"{self.path}: over {MAX_RECORDS} records")

    def _take(self, file: BinaryIO, size: int) -> bytes:
        data = file.read(max(size, 0))
        if len(data) < size:
            raise CorruptInput(f"{self.path}: the file shrank while it was being read")
        return data
