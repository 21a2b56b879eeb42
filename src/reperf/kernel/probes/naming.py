"""Which functions a name stands for. Symbols and inlined copies go by the same rules."""

import re

from reperf.dwarf.info import constants as dw
from reperf.dwarf.info.dies import Die
from reperf.dwarf.info.scope import Scope
from reperf.dwarf.info.source import DebugInfo
from reperf.objects.symbols.clones import WHOLE_COPY_SUFFIX
from reperf.objects.symbols.demangle import Demangler
from reperf.objects.symbols.named import bare_name

_DECORATION = re.compile(rf"\[abi:\w+\]| \[clone .*|{WHOLE_COPY_SUFFIX}$")
_QUALIFIERS = re.compile(r"(?<=\))(?: const| volatile| &&?)+$")
_WORD = re.compile(r"\w+")
_C = (dw.DW_LANG_C89, dw.DW_LANG_C, dw.DW_LANG_C99, dw.DW_LANG_C11, dw.DW_LANG_C17)


def is_named(function: str, name: str, in_any_scope: bool) -> bool:
    """`name` may leave out the result, the parameters, and all arguments of templates."""
    if max(_WORD.findall(name), key=len, default="") not in function:
        return False
    plain = _DECORATION.sub("", function)
    short = plain.replace("(anonymous namespace)::", "")
    spellings = [function, plain, bare_name(plain)]
    for text in (plain, short):
        signature = _QUALIFIERS.sub("", text)
        spellings += (signature, _without_parameters(signature))
    ends = (f" {name}", f"::{name}") if in_any_scope else (f" {name}",)
    return any(each == name or each.endswith(ends) for each in spellings)


def inlined_calls(debug_info: DebugInfo, name: str, in_any_scope: bool) -> list[Scope]:
    demangle = Demangler()
    verdicts: dict[tuple[int, int], bool] = {}

    def spelling(function: str) -> str:
        return name if is_named(demangle(function), name, in_any_scope) else ""

    def is_wanted(call: Scope, source: Die) -> bool:
        """The search also finds any function whose own name it is, whatever its scope."""
        is_c = call.root().number(dw.DW_AT_language) in _C
        if in_any_scope or is_c or source.text(dw.DW_AT_name) != name:
            return True
        key = id(source.unit), source.offset
        if key not in verdicts:
            verdicts[key] = bool(spelling(linkage_name(source) or _qualified_name(source)))
        return verdicts[key]

    calls = debug_info.inlined_copies(name, spelling)
    return [call for call in calls if call.entry and is_wanted(call, call.entry.source())]


def event_name(function: str) -> str:
    """Go's methods have brackets too, as in `main.(*T).Run`."""
    return _without_parameters(_QUALIFIERS.sub("", function.partition(" [clone")[0]))


def _without_parameters(function: str) -> str:
    depth = 0
    for position in reversed(range(len(function))) if function.endswith(")") else ():
        depth += (function[position] == ")") - (function[position] == "(")
        if not depth:
            return function[:position]
    return function


def linkage_name(function: Die) -> str:
    return function.text(dw.DW_AT_linkage_name) or function.text(dw.DW_AT_MIPS_linkage_name)


def search_name(function: Die) -> str:
    """A name that stands for the function, and for each instance if it is a template."""
    if name := linkage_name(function):
        return bare_name(_DECORATION.sub("", Demangler()(name)))
    return function.text(dw.DW_AT_name)


def _qualified_name(source: Die) -> str:
    """For a function with no linkage name, as gcc leaves those that only one unit can call."""
    names = (each.text(dw.DW_AT_name) for each in (source, *source.parents()[:-1]))
    return "::".join(reversed([name for name in names if name]))
