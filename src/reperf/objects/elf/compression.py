"""Decompressing sections, with a bound on what a small file can make us allocate."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from reperf.errors import CorruptInput, LimitExceeded, MissingLibrary
from reperf.optional import ZLIB_NG, ZSTD

MAX_SIZE = 4 << 30
FREE_SIZE = 256 << 20  # above this, the ratio is limited too
MAX_RATIO = 50

INPUT_STEP = 1 << 18
_OUTPUT_STEP = 1 << 20
_GZIP_FRAMING = 16


def inflate(codec: str, packed: bytes | bytearray, origin: str) -> bytearray:
    """Decompresses "zlib", "gzip", "zstd" or "xz" data whose size is not known beforehand."""
    steps = (packed[at : at + INPUT_STEP] for at in range(0, len(packed), INPUT_STEP))
    return joined(inflated(codec, steps, len(packed), origin, None))


def joined(pieces: Iterable[bytes]) -> bytearray:
    """Unlike `bytes.join`, never holds the data twice."""
    whole = bytearray()
    for piece in pieces:
        whole += piece
    return whole


def inflated(
    codec: str, packed: Iterator[bytes | bytearray], packed_size: int, origin: str, size: int | None
) -> Iterator[bytes]:
    """A piece at a time. `size` is the promised size, if there is one."""
    limit = min(MAX_SIZE, max(FREE_SIZE, MAX_RATIO * packed_size))
    new_stream, failure = _codec(codec, origin)
    stream = new_stream()
    pending: bytes | bytearray = b""
    total = 0
    while max(total, size or 0) <= limit:
        if stream.eof:
            if codec != "zstd" or size in (None, total):
                break
            pending, stream = stream.unused_data, new_stream()  # lld and mold write many frames
        is_starved = False
        if not pending and getattr(stream, "needs_input", True):
            pending = next(packed, b"")
            is_starved = not pending
        try:
            piece: bytes = stream.decompress(pending, _OUTPUT_STEP)
        except failure as error:
            raise CorruptInput(f"{origin}: damaged {codec} data") from error
        if is_starved and not piece and not stream.eof:
            raise CorruptInput(f"{origin}: the {codec} data is cut short")
        pending = getattr(stream, "unconsumed_tail", b"")  # only zlib hands input back
        total += len(piece)
        if size is not None and total > size:
            break
        yield piece
    else:
        raise LimitExceeded(f"{origin}: decompresses to over {limit >> 20} MiB")
    if size not in (None, total):
        raise CorruptInput(f"{origin}: does not decompress to the promised {size} bytes")


def _codec(name: str, origin: str) -> tuple[Any, type[Exception]]:
    """What starts a stream, and what it raises."""
    if name == "zstd":
        zstd = ZSTD.require(f"{origin}: reading zstd data")
        return zstd.ZstdDecompressor, zstd.ZstdError
    try:
        if name in ("zlib", "gzip"):
            zlib = ZLIB_NG.load() or import_module("zlib")
            window = zlib.MAX_WBITS + (_GZIP_FRAMING if name == "gzip" else 0)
            return lambda: zlib.decompressobj(window), zlib.error
        import lzma
    except ImportError as error:  # a board's Python may be built without them
        raise MissingLibrary(f"{origin}: this Python cannot read {name} data") from error
    return lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=FREE_SIZE), lzma.LZMAError
