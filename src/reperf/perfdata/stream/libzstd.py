"""The C library inside Python's zstd module.

Another copy would not do: versions differ in which damage they notice.
"""

import weakref
from types import ModuleType


class Libzstd:
    """Holds one stream. A Python that does not show the library raises one of UNAVAILABLE."""

    UNAVAILABLE = (AttributeError, ImportError, OSError)

    def __init__(self, zstd: ModuleType) -> None:
        from ctypes import CDLL, CFUNCTYPE, c_char_p, c_size_t, c_void_p, cast

        library = CDLL(zstd._zstd.__file__)
        create = CFUNCTYPE(c_void_p)(("ZSTD_createDStream", library))
        free = CFUNCTYPE(c_size_t, c_void_p)(("ZSTD_freeDStream", library))
        self._error_name = CFUNCTYPE(c_char_p, c_size_t)(("ZSTD_getErrorName", library))
        self.decompress_address = cast(library.ZSTD_decompressStream, c_void_p).value
        self.stream_address = create()
        if self.stream_address is None:
            raise MemoryError
        # At exit, a thread may still be using it.
        weakref.finalize(self, free, self.stream_address).atexit = False

    def error_name(self, code: int) -> str:
        name: bytes = self._error_name(code)
        return name.decode()
