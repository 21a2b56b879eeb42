"""Linux perf, redone in Python."""

import sys

__version__ = "0.1.0"

try:
    import reperf.native._shared  # noqa: F401

    COMPILED = True
except ModuleNotFoundError:
    # Uncompiled, the hot modules really run `import cython`.
    sys.path.append(f"{__path__[0]}/standin")
    COMPILED = False
