"""Writes gzip on all threads.

Each piece is deflated by itself and padded to a whole byte, so the pieces join into one stream.
They are cut at fixed sizes, so the bytes do not depend on the number of threads.
"""

import io
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, cast

from reperf.base.types import Buffer
from reperf.parallel import EarlyWork, Once, thread_count

_PIECE_SIZE = 1 << 19
_MOST_PIECES = 32  # that wait in memory
# RFC 1952: the magic number, deflate, no flags, no time, no hint of the level, and Unix.
_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\x03"


@contextmanager
def gzipped(output: BinaryIO, level: int) -> Iterator[BinaryIO]:
    """If the block fails the stream gets no end, so readers refuse it."""
    writer = _Writer(output, level)
    yield cast(BinaryIO, writer)
    writer.finish()


class _Writer(io.RawIOBase):
    def __init__(self, output: BinaryIO, level: int) -> None:
        self._output = output
        self._level = level
        self._rest = bytearray()
        self._checksum = self._size = 0
        self._pieces: deque[Once[bytes]] = deque([Once(lambda: _HEADER)])
        self._most_pieces = min(4 * thread_count(), _MOST_PIECES)
        self._helpers = EarlyWork()

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:  # type: ignore[override]
        self._rest += data
        while len(self._rest) >= _PIECE_SIZE:
            self._add(self._rest[:_PIECE_SIZE], zlib.Z_SYNC_FLUSH)
            del self._rest[:_PIECE_SIZE]
            while len(self._pieces) > self._most_pieces:
                self._write_piece()
        return len(data)

    def finish(self) -> None:
        self._add(self._rest, zlib.Z_FINISH)
        while self._pieces:
            self._write_piece()
        self._output.write(struct.pack("<II", self._checksum, self._size % (1 << 32)))

    def _add(self, data: bytearray, ending: int) -> None:
        self._checksum = zlib.crc32(data, self._checksum)
        self._size += len(data)
        self._pieces.append(Once(partial(_deflated, data, self._level, ending)))
        self._helpers.add([self._pieces[-1]])

    def _write_piece(self) -> None:
        """Writes the oldest. Until a helper has deflated that, we deflate the newest ones."""
        for later in reversed(self._pieces):
            if self._pieces[0].is_made:
                break
            later()
        self._output.write(self._pieces.popleft()())


def _deflated(data: bytearray, level: int, ending: int) -> bytes:
    packer = zlib.compressobj(level, wbits=-zlib.MAX_WBITS)
    return packer.compress(data) + packer.flush(ending)
