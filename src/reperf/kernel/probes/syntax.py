"""The text that defines a probe: [[GROUP:]NAME=]POINT [ARGUMENT ...]."""

import re

from reperf.errors import UsageError
from reperf.tuples import NamedTuple

MAX_NAME_LENGTH = 63
LAST_LINE = 0x7FFF_FFFF
ALL_VARIABLES = ("$params", "$vars")
VARIABLE = re.compile(
    r"(?:(?P<name>\w+)=)?(?P<variable>[A-Za-z_]\w*)(?P<steps>(?:(?:->|\.)\w+|\[\d{1,9}\])*)"
    r"(?::(?P<type>[\w@/\[\]]+))?",
    re.ASCII,
)

_NAMING = re.compile(r"(?:([^\s:=]*):)?([^\s:=]*)=(?!=)")
_IDENTIFIER = re.compile(rf"[A-Za-z_]\w{{0,{MAX_NAME_LENGTH - 1}}}", re.ASCII)
_MARKER = re.compile(r"%?sdt_([\w*?]+):([A-Za-z_*?][\w*?]*)|%([\w*?]+)", re.ASCII)
_LINE = re.compile(r"@?(.+?)(?<!:):(\d{1,9})", re.ASCII)
_FUNCTION = re.compile(r"(.+?)(?:\+(0x[0-9a-fA-F]{1,16}|[0-9]{1,9}))?(%return)?")
_IN_FILE = re.compile(r"(.+?)@([^@]*\.[A-Za-z]\w*)")  # unlike a version, as in memcpy@GLIBC_2.14
_OPERATOR = re.compile(r"\boperator(?:[-<>=]+| new\b| delete\b)")
# What the kernel can fetch by itself: a register, a stack slot, memory or a constant.
_FETCH = re.compile(r"(?:\w+=)?(?!\$(?:vars|params))[%$@+\-\\][!-\"$-~]*", re.ASCII)


class ProbeRequest(NamedTuple):
    point: str  # as the user wrote it
    group: str = ""
    name: str = ""
    function: str = ""  # or a link address, in hexadecimal
    offset: int = 0
    at_return: bool = False
    file: str = ""
    line: int = 0  # with a function, it counts from that function's first line
    marker: str = ""  # a pattern for PROVIDER:NAME
    arguments: tuple[str, ...] = ()


def parse_probe(text: str) -> ProbeRequest:
    group = name = ""
    text = text.strip()
    if naming := _NAMING.match(text):
        group, name = naming[1] or "", naming[2]
        for word in (name, group) if group else (name,):
            if not _IDENTIFIER.fullmatch(word):
                rule = f"at most {MAX_NAME_LENGTH} letters, digits and _, with no digit first"
                raise UsageError(f"'{word}' cannot name a probe: use {rule}")
        text = text[naming.end() :]
    point, arguments = _split_point(text)
    for argument in arguments:
        if not (
            is_for_kernel(argument) or argument in ALL_VARIABLES or VARIABLE.fullmatch(argument)
        ):
            raise UsageError(
                f"cannot fetch '{argument}': use a variable, such as count, p->name:string or "
                "$params; or a register or a slot, such as %di:s32, +0(%si):string or $retval"
            )
    request = _with_point(ProbeRequest(point, group, name, arguments=tuple(arguments)))
    if request.at_return and not all(map(is_for_kernel, arguments)):
        raise UsageError(f"'{point}': variables are gone once a function returns; try $retval")
    return request


def is_for_kernel(argument: str) -> bool:
    return _FETCH.fullmatch(argument) is not None


def is_source_file(text: str) -> bool:
    """It may also be a function of Go's, or a compiler's clone."""
    return "@" not in text and ("." in text or "/" in text)


def _with_point(request: ProbeRequest) -> ProbeRequest:
    point = request.point
    if marker := _MARKER.fullmatch(point):
        return request._replace(marker=f"{marker[1] or '*'}:{marker[2] or marker[3]}")
    if source := _LINE.fullmatch(point):
        point, request = source[1], request._replace(line=int(source[2]))
        if is_source_file(point):
            return request._replace(file=point)
    found = _FUNCTION.fullmatch(point)
    if found is None:
        points = "FUNC, FUNC+OFFSET, FUNC%return, FUNC:LINE, FILE:LINE or sdt_PROVIDER:NAME"
        raise UsageError(f"a probe needs a point: {points}")
    if ";" in point:
        raise UsageError(f"'{point}': ;PATTERN is not supported; -L shows the lines to choose from")
    offset = int(found[2], 16 if "x" in found[2] else 10) if found[2] else 0
    if sum(map(bool, (offset, found[3], source))) > 1:
        raise UsageError(f"'{request.point}': give only one of a line, an offset and %return")
    in_file = _IN_FILE.fullmatch(found[1])
    function, file = in_file.groups() if in_file else (found[1], "")
    return request._replace(function=function, file=file, offset=offset, at_return=bool(found[3]))


def as_name(text: str, suffix: str = "") -> str:
    """The nearest name that the kernel accepts."""
    words = "_".join(re.findall(r"\w+", text, re.ASCII))
    return re.sub(r"^(?=\d|$)", "_", words)[: MAX_NAME_LENGTH - len(suffix)] + suffix


def _split_point(text: str) -> tuple[str, list[str]]:
    """A C++ name may hold spaces, between its brackets. Those of `operator<` are no pair."""
    depth = 0
    masked = _OPERATOR.sub(lambda found: "_" * len(found[0]), text)
    for position, character in enumerate(masked):
        depth += (character in "(<") - (character in ")>")
        if character.isspace() and depth <= 0:
            return text[:position], text[position:].split()
    return text, []
