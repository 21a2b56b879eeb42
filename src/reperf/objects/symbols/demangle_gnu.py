"""GNU's demangler for C++, which perf uses too. It lies in libstdc++."""

import re
from ctypes import PYFUNCTYPE, PyDLL, c_char_p, c_void_p, string_at

_LONGEST_NAME = 1024  # newer versions refuse a longer one, and older ones may overflow the stack
# GCC 12's never returns from a damaged name in an expression that starts like this.
_UNRESOLVED_NAME = re.compile(r"sr[0-9a-zCUL]")


class GnuDemangler:
    def __init__(self, library_path: str) -> None:
        """Raises AttributeError unless that library is linked to libstdc++."""
        library = PyDLL(library_path)
        prototype = PYFUNCTYPE(c_void_p, c_char_p, c_void_p, c_void_p, c_void_p)
        self._demangle = prototype(("__cxa_demangle", library))
        self._free = PYFUNCTYPE(None, c_void_p)(("free", library))

    def demangle(self, name: str) -> str | None:
        if len(name) > _LONGEST_NAME or ("sr" in name and _UNRESOLVED_NAME.search(name)):
            return None
        address = self._demangle(name.encode(errors="surrogateescape"), None, None, None)
        if not address:
            return None
        text = string_at(address)
        self._free(address)
        return text.decode(errors="surrogateescape")
