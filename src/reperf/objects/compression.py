"""Decompressing sections, with a bound on what a small file can make us allocate."""

from typing import Any

from reperf.errors import CorruptInput, LimitExceeded, MissingLibrary
from reperf.optional import ZSTD

MAX_SIZE = 4 << 30
FREE_SIZE = 256 << 20  # above this, the ratio is limited too
MAX_RATIO = 50

_INPUT_STEP = 1 << 16
_OUTPUT_STEP = 4 << 20


def inflate(codec: str, packed: memoryview, origin: str, size: int | None = None) -> bytearray:
    """Decompresses "zlib", "zstd" or "xz" data. `size` is the promised size, if there is one."""
    limit = min(MAX_SIZE, max(FREE_SIZE, MAX_RATIO * len(packed)))
    too_large = LimitExceeded(f"{origin}: decompresses to over {limit >> 20} MiB")
    if size is not None and size > limit:
        raise too_large
    new_stream, failure = _codec(codec, origin)
    stream = new_stream()
    output = bytearray()
    pending: bytes | memoryview = b""
    position = 0
    while size is None or len(output) < size or not stream.eof:
        if stream.eof:
            if codec != "zstd":
                break
            pending, stream = stream.unused_data, new_stream()  # lld and mold write many frames
        if not pending and getattr(stream, "needs_input", True):
            pending = packed[position : position + _INPUT_STEP]
            position += len(pending)
            if not pending:
                raise CorruptInput(f"{origin}: the {codec} data is cut short")
        try:
            output += stream.decompress(pending, _OUTPUT_STEP)
        except failure as error:
            raise CorruptInput(f"{origin}: damaged {codec} data") from error
        pending = getattr(stream, "unconsumed_tail", b"")  # only zlib hands input back
        if size is not None and len(output) > size:
            break
        if len(output) > limit:
            raise too_large
    if size is not None and len(output) != size:
        raise CorruptInput(f"{origin}: does not decompress to the promised {size} bytes")
    return output


def _codec(name: str, origin: str) -> tuple[Any, type[Exception]]:
    """What starts a stream, and what it raises."""
    if name == "zstd":
        zstd = ZSTD.require(f"{origin}: reading zstd data")
        return zstd.ZstdDecompressor, zstd.ZstdError
    try:
        if name == "zlib":
            import zlib

            return zlib.decompressobj, zlib.error
        import lzma
    except ImportError as error:  # a board's Python may be built without them
        raise MissingLibrary(f"{origin}: this Python cannot read {name} data") from error
    return lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=FREE_SIZE), lzma.LZMAError
