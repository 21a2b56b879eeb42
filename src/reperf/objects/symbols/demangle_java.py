"""The names of Java methods, as perf prints them."""

import re

# A class, a method and its descriptor, as a JVMTI agent joins them.
_JAVA_TYPE = re.compile(r"(\[*)(?:([BCDFIJSZV])|L([^;()]+);)")
_JAVA_METHOD = re.compile(
    rf"L(?P<owner>[^;()]+);(?P<method>[^;()/]+)"
    rf"\((?P<parameters>(?:{_JAVA_TYPE.pattern})*)\){_JAVA_TYPE.pattern}"
)
_JAVA_PRIMITIVES = {
    "B": "byte",
    "C": "char",
    "D": "double",
    "F": "float",
    "I": "int",
    "J": "long",
    "S": "short",
    "Z": "boolean",
    "V": "void",
}


def java_types(descriptor: str) -> list[str]:
    """`int[]` and `a/B` from `[ILa/B;`."""
    return [
        _JAVA_PRIMITIVES.get(primitive, owner) + "[]" * len(dimensions)
        for dimensions, primitive, owner in _JAVA_TYPE.findall(descriptor)
    ]


def demangle_java(name: str) -> str | None:
    found = _JAVA_METHOD.fullmatch(name)
    if found is None:
        return None
    parameters = ", ".join(java_types(found["parameters"]))
    separator = "" if found["method"].startswith("<") else "."
    return f"{found['owner']}{separator}{found['method']}({parameters})".replace("/", ".")
