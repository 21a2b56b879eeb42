"""C++, Rust, OCaml and Java names as perf prints them, and D names as GNU's tools do.

A C++ name that GNU's demangler refuses goes to LLVM's, whose spelling is then made like GNU's.
"""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

import cython

from reperf.optional import DEMANGLER

if not cython.compiled:
    from reperf.base.types import I64

log = logging.getLogger(__name__)

MAX_MANGLED_SIZE = 8192  # the library recurses once for each level of nesting
MAX_DEMANGLED_SIZE = 1 << 17

_RUST_HASH = "17h"
_TRANSACTION_CLONE = re.compile(r"_ZGTt(?!G)")
_PART_END = re.compile(r"\.|\Z")
_MAX_INNER_DOTS = 8
_CLONE = re.compile(r"\.[a-z_0-9]+(?:\.[0-9]+)*|.+")
# `operator<<int>` is `operator<` with a template argument.
_ANGLES = re.compile(r"(operator(?:<=>|<<(?![\w-]|\(anonymous)|>>|->|<|>))(<?)|>(?=>)")
_ANGLED_OPERATOR = re.compile(r"operator[-<>]")
_LAMBDA = re.compile(r"'lambda(\d*)'(?=[(<])")
_UNNAMED = re.compile(r"'unnamed(\d*)'")
_BACK_REFERENCE = re.compile(r"(?<=S)[0-9A-Z]{1,3}(?=_)")
_SAFE_REFERENCES = 10
_EXPANSION = re.compile(r"Dp|sp")  # of a pack, in a type and in an expression
_UNEXPANDED = {"Dp": "VK", "sp": "ng"}  # as long, and with as many substitutions
_PARAMETER = re.compile(r"T[0-9]*_")
_INNER_FUNCTION = re.compile(r"Z(?=[0-9A-Z]|[a-z]{2})")
_MAX_WORST_CASE = 256 << 20
_LIBRARY_PREFIXES = ("_Z", "_R", "___Z")  # the last is for one of clang's blocks

_OCAML_PREFIX = re.compile(r"caml(?=[A-Z])")


class Demangler:
    """Call it with any name. One that is not mangled, or that is beyond us, comes back as it is."""

    def __init__(self) -> None:
        self.library: Callable[[str], str | None] | None = None
        self.gnu: Callable[[str], str | None] | None = None
        self.has_looked = False

    def __call__(self, name: str) -> str:
        if not name.startswith(("_", "caml", "L")) or len(name) > MAX_MANGLED_SIZE:
            return name
        if name.startswith("L") and ";" in name:
            from reperf.objects.symbols.demangle_java import demangle_java

            return demangle_java(name) or name
        mangled, at, version = name.partition("@")
        text = None
        if name.startswith(_LIBRARY_PREFIXES) and self.has_library():
            text = (_RUST_HASH in mangled and _rust_legacy(mangled)) or self.demangle(mangled)
        elif name.startswith("_D"):
            text = _d(mangled)
        elif prefix := _OCAML_PREFIX.match(name):
            from reperf.objects.symbols.demangle_ocaml import demangle_ocaml

            text = demangle_ocaml(mangled[prefix.end() :])
        return text + at + version if text else name

    def has_library(self) -> bool:
        if not self.has_looked:
            if module := DEMANGLER.load():
                from reperf.objects.symbols.demangle_gnu import GnuDemangler

                self.library = module.demangle
                with suppress(AttributeError):
                    self.gnu = GnuDemangler(module._cxxfilt.__file__).demangle
            else:
                log.info("C++ and Rust names stay mangled: pip install %s", DEMANGLER.package)
            self.has_looked = True
        return self.library is not None

    def demangle(self, name: str) -> str | None:
        head, dot, suffix = name.partition(".")
        if name.startswith("_R"):
            from reperf.objects.symbols.demangle_rust import shown_suffix

            text = None if _rust_explodes(head) else self.parse(head)
            return text and text + shown_suffix(dot + suffix)
        if _parameters_explode(name) or self.explodes(name):
            return None
        if "GTt" in name and (prefix := _TRANSACTION_CLONE.match(name)):  # LLVM's refuses them
            text = self.demangle("_Z" + name[prefix.end() :])
            return text and f"transaction clone for {text}"
        if text := self.parse_cxx(head):
            return text + _clones(dot + suffix)
        # A dot may also lie within an identifier, as in the frame of one of GCC's coroutines.
        for found in islice(_PART_END.finditer(name, len(head) + 1), _MAX_INNER_DOTS):
            if text := self.parse_cxx(name[: found.start()]):
                return text + _clones(name[found.start() :])
        text = self.template_name(head)
        return text and _in_gnu_style(text) + _clones(dot + suffix)

    def parse_cxx(self, name: str) -> str | None:
        if text := self.parse_as_gnu(name):
            return text
        text = self.parse(name)
        return text and _in_gnu_style(text)

    def parse(self, name: str) -> str | None:
        try:
            return self.library(name) if self.library else None
        except ValueError:
            return None

    def parse_as_gnu(self, name: str) -> str | None:
        return self.gnu(name) if self.gnu else None

    def explodes(self, name: str) -> bool:
        """A short name can ask for terabytes.

        Each back reference can double the text, and each pack expansion repeat it. We let a few
        more count at a time, with the later ones made harmless, and stop once the text is too long.
        """
        starts: list[int] = []
        if min(name.count("_"), name.count("S")) > _SAFE_REFERENCES:
            references = [found.start() - 1 for found in _BACK_REFERENCE.finditer(name)]
            starts += references[_SAFE_REFERENCES::_SAFE_REFERENCES]
        if name.count("Dp") + name.count("sp") > 1 and _PARAMETER.search(name):
            starts += [found.start() for found in _EXPANSION.finditer(name)][1:]
        for start in sorted(starts):
            rest = _BACK_REFERENCE.sub(lambda found: "0" * len(found[0]), name[start:])
            tamed = name[:start] + _EXPANSION.sub(lambda found: _UNEXPANDED[found[0]], rest)
            text = self.parse_as_gnu(tamed) or self.parse(tamed)
            if text and len(text) > MAX_DEMANGLED_SIZE:
                return True
        return False

    def template_name(self, name: str) -> str | None:
        """LLVM refuses some return types as GCC spells them. What comes before still reads well."""
        ends = [found.end() for found in re.finditer("E", name)][:64]
        text = next(filter(None, (self.parse(name[:end]) for end in ends)), "")
        return text if text.endswith(">") else None


def _d(name: str) -> str | None:
    from reperf.objects.symbols.demangle_d import demangle_d

    name, dot, suffix = name.partition(".")
    text = demangle_d(name)
    return text and text + _clones(dot + suffix)


def _clones(suffix: str) -> str:
    return suffix and "".join(f" [clone {clone}]" for clone in _CLONE.findall(suffix))


def _parameters_explode(name: str) -> bool:
    """Each function that is named inside another can repeat its text once for each `T_`.

    The worst case has these shared evenly among the functions.
    """
    if name.count("Z") < 3:
        return False
    levels = max(len(_INNER_FUNCTION.findall(name)), 1)
    growth = levels * math.log(1 + len(_PARAMETER.findall(name)) / levels)
    return growth > math.log(_MAX_WORST_CASE / len(name))


def _rust_legacy(name: str) -> str | None:
    from reperf.objects.symbols.demangle_rust import demangle_legacy

    return demangle_legacy(name)


def _rust_explodes(name: str) -> bool:
    if name.count("B") <= _SAFE_REFERENCES:
        return False
    from reperf.objects.symbols.rust_size import expanded_size

    size = expanded_size(name)
    return size is None or size > MAX_DEMANGLED_SIZE


def _in_gnu_style(text: str) -> str:
    if "operator" in text and _ANGLED_OPERATOR.search(text):
        text = _ANGLES.sub(_space_angles, text)
    else:  # the same, and far quicker
        text = text.replace(">>", "> >").replace(">>", "> >")
    text = text.replace("std::nullptr_t", "decltype(nullptr)").replace(" const const", " const")
    if "'" not in text:
        return text
    text = _UNNAMED.sub(lambda found: f"{{unnamed type#{_ordinal(found[1])}}}", text)
    for found in reversed(list(_LAMBDA.finditer(text))):
        end = _after_parentheses(text, found.end())
        parameters = text[found.end() : end]
        text = f"{text[: found.start()]}{{lambda{parameters}#{_ordinal(found[1])}}}{text[end:]}"
    return text


def _space_angles(found: re.Match[str]) -> str:
    operator, opening = found.groups()
    if operator is None:
        return "> "
    return f"{operator} <" if opening and operator.endswith("<") else found[0]


def _ordinal(digits: str) -> int:
    return int(digits[:9]) + 2 if digits else 1


def _after_parentheses(text: str, start: int) -> int:
    depth: I64 = 0
    index: I64
    for index in range(start, len(text)):
        if text[index] in "()":
            depth += 1 if text[index] == "(" else -1
            if depth == 0:
                return index + 1
    return start
