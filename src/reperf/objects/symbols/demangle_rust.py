"""What Rust names need besides LLVM's demangler."""

import re

_RUST_LEGACY = re.compile(r"_ZN(.+)17h[0-9a-f]{16}E(\..*)?", re.ASCII)
_RUST_ESCAPE = re.compile(r"\$(u[0-9a-f]{2,5}|[A-Z]{1,2})\$|\.\.")
_RUST_PUNCTUATION = dict(
    zip(["SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"], "@*&<>(),", strict=True)
)
_LLVM_SUFFIX = re.compile(r"\.llvm\.[0-9A-F@]+$")


def shown_suffix(suffix: str) -> str:
    return _LLVM_SUFFIX.sub("", suffix)


def demangle_legacy(name: str) -> str | None:
    """The older Rust scheme: a C++ nested name of escaped parts, the last of which is a hash."""
    found = _RUST_LEGACY.fullmatch(_LLVM_SUFFIX.sub("", name))
    if not found:
        return None
    rest, parts = found[1], []
    while rest:
        digits = re.match(r"[0-9]{1,5}", rest)
        if not digits or (end := digits.end() + int(digits[0])) > len(rest):
            return None
        part, rest = rest[digits.end() : end], rest[end:]
        parts.append(_RUST_ESCAPE.sub(_unescape, part[part.startswith("_$") :]))
    return "::".join(parts) + (found[2] or "")


def _unescape(found: re.Match[str]) -> str:
    code = found[1]
    if code is None:
        return "::"
    if code.startswith("u") and (character := chr(int(code[1:], 16))).isprintable():
        return character
    return _RUST_PUNCTUATION.get(code, found[0])
