"""OCaml names, as perf prints them."""

import re

_OCAML_ESCAPE = re.compile(rb"__|\$([2-9a-fA-F][0-9a-fA-F])")


def demangle_ocaml(name: str) -> str:
    """Two underscores stand for a dot, and `$xx` for a byte."""
    encoded = name.encode(errors="surrogateescape")
    decoded = _OCAML_ESCAPE.sub(
        lambda found: bytes([int(found[1], 16)]) if found[1] else b".", encoded
    )
    return decoded.decode(errors="surrogateescape")
