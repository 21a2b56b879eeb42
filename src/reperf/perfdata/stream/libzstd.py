"""The system's zstd library. Importing this raises OSError where there is none."""

import ctypes
import weakref
from ctypes import c_char_p, c_size_t, c_void_p

_library = ctypes.CDLL("libzstd.so.1")
_create = ctypes.CFUNCTYPE(c_void_p)(("ZSTD_createDStream", _library))
_free = ctypes.CFUNCTYPE(c_size_t, c_void_p)(("ZSTD_freeDStream", _library))
_error_name = ctypes.CFUNCTYPE(c_char_p, c_size_t)(("ZSTD_getErrorName", _library))

DECOMPRESS_ADDRESS = ctypes.cast(_library.ZSTD_decompressStream, c_void_p).value


def new_stream(owner: object) -> int:
    """The address of a ZSTD_DStream, which lives as long as its owner."""
    address: int | None = _create()
    if address is None:
        raise MemoryError
    weakref.finalize(owner, _free, address).atexit = False  # a thread may still be using it
    return address


def error_name(code: int) -> str:
    name: bytes = _error_name(code)
    return name.decode()
