"""GCC names an inlined C++ function of internal linkage with no signature, but not its symbol."""

import re

# The brackets and spaces of an operator are part of its name.
_TOKEN = re.compile(r"\boperator(?:\(\)|[-<>=]+ ?| [\w ]+)|unnamed type|\w+|.")
_QUALIFIERS = r"(?: const| volatile| &&?)"
_ENDS_IN_PARAMETERS = re.compile(rf"(?<!operator\()\){_QUALIFIERS}*$")
# Only a symbol has these: qualifiers, an ABI tag, and the number of a lambda.
_DETAILS = re.compile(rf"(?<=\)){_QUALIFIERS}+(?=::|$)|\[abi:\w+\]|#\d+(?=\}})")
_GCC_INTEGER = re.compile(r"\b(long long|long|short)( unsigned)? int\b")


def has_parameters(name: str) -> bool:
    return _ENDS_IN_PARAMETERS.search(name) is not None


def without_signature(name: str) -> str:
    """`ns::f<long>`, from the symbol's `void ns::f<long>(long)` and from GCC's `ns::f<long int>`.

    Template arguments stay, since they tell functions apart in both spellings.
    """
    name = name.replace("(anonymous namespace)::", "")  # which -g1 leaves out
    kept: list[str] = []
    angles = parentheses = 0
    is_operator = False
    for token in _TOKEN.findall(_GCC_INTEGER.sub(_as_demangled, _DETAILS.sub("", name))):
        if token in ("(", ")") and not angles:
            parentheses += 1 if token == "(" else -1
        elif parentheses:
            continue
        elif token == " " and not (angles or is_operator):  # the end of a template's return type
            kept.clear()
        else:
            angles += (token == "<") - (token == ">")
            is_operator = is_operator or token.startswith("operator ")
            kept.append(token)
    return "".join(kept)


def _as_demangled(integer: re.Match[str]) -> str:
    size, unsigned = integer.groups()
    return f"unsigned {size}" if unsigned else size
