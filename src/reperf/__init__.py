"""Linux perf, redone in Python. `reperf.open(path)` reads a recording."""

import sys

TYPE_CHECKING = False  # importing `typing` would slow every command's start
if TYPE_CHECKING:
    from reperf.api import Profile, open
    from reperf.errors import ReperfError

__all__ = ["Profile", "ReperfError", "open"]
__version__ = "0.1.0"

try:
    from reperf.compiled_modules import CompiledModules
except ModuleNotFoundError:
    # Uncompiled, the hot modules really run `import cython`.
    sys.path.append(f"{__path__[0]}/standin")
    COMPILED = False
else:
    sys.meta_path.insert(0, CompiledModules)
    COMPILED = True

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The API is imported when it is first used."""
        if name not in __all__:
            raise AttributeError(f"module 'reperf' has no attribute {name!r}")
        from importlib import import_module

        return getattr(
            import_module("reperf.errors" if name == "ReperfError" else "reperf.api"), name
        )
