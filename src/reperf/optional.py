"""Libraries that the minimal build lacks. Each is imported only by the work that needs it."""

import sys
from importlib import import_module
from types import ModuleType

from reperf.errors import MissingLibrary
from reperf.tuples import NamedTuple


class Library(NamedTuple):
    feature: str
    module: str
    package: str

    def load(self) -> ModuleType | None:
        try:
            return import_module(self.module)
        except ImportError:
            return None

    def require(self, purpose: str) -> ModuleType:
        module = self.load()
        if module is None:
            raise MissingLibrary(f"{purpose} needs {self.package}: pip install {self.package}")
        return module


_ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"

ZSTD = Library("zstd", _ZSTD_MODULE, "backports.zstd")
ZLIB_NG = Library("fast zlib", "zlib_ng.zlib_ng", "zlib-ng")
DEMANGLER = Library("demangle", "pycxxfilt", "pycxxfilt")
CAPSTONE = Library("disassembly", "capstone", "capstone")
TEXTUAL = Library("browser", "textual", "textual")
PYARROW = Library("parquet", "pyarrow", "pyarrow")
DASK = Library("cluster", "distributed", "distributed")

LIBRARIES = (ZSTD, DEMANGLER, CAPSTONE, TEXTUAL, PYARROW, DASK)
