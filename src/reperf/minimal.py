"""The minimal build, which is our own source in one zip file; and what a given build lacks."""

import ast
import io
import tokenize
import zipfile
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from itertools import pairwise

from reperf import COMPILED, optional
from reperf.errors import MissingLibrary
from reperf.files import atomic_output
from reperf.tuples import NamedTuple

_SHEBANG = b"#!/usr/bin/env python3\n"
_INDENT = 4
# Pairs of tokens that stay apart without a space.
_SEPARATE = [
    {tokenize.OP, kind} for kind in (tokenize.OP, tokenize.NAME, tokenize.NUMBER, tokenize.STRING)
]
_PACKED_SUFFIXES = (".py", ".html", ".css", ".js", ".tcss")
# Written so that any Python can parse it, and say that it is too old.
_MAIN = """\
import sys

if sys.version_info < (3, 11):
    sys.exit("reperf needs Python 3.11 or later, and this is " + sys.version.split()[0])

from reperf.cli.main import main

sys.exit(main())
"""


_PURPOSES = {
    optional.ZSTD: "record -z, and compressed recordings and debug sections",
    optional.DEMANGLER: "C++ and Rust names",
    optional.CAPSTONE: "annotate",
    optional.TEXTUAL: "the terminal browser of report and top",
    optional.PYARROW: "export --format parquet",
    optional.DASK: "--scheduler",
}
# Small distributions leave these out of the standard library.
_STANDARD_MODULES = {"ctypes": "record, stat and top", "lzma": "MiniDebugInfo"}

_DONE_WITHOUT_LIBRARIES = {
    "debuginfod": "fetches debug files",
    "dwarf": "reads debug information",
    "dwarf-unwind": "unwinds stack copies",
    "dwarf_getlocations": "probes variables by name",
    "libdw-dwarf-unwind": "unwinds stack copies",
    "libelf": "reads ELF files",
    "libpython": "script -s runs Python",
    "libtraceevent": "reads tracepoints",
}
_NOT_DONE = {
    "aio": "record takes --aio, and writes as usual",
    "bpf": "reperf loads no BPF programs",
    "bpf_skeletons": "HAVE_BPF_SKEL: --off-cpu needs none",
    "libperl": "script runs no Perl",
    "libpfm4": "HAVE_LIBPFM: vendors' event names are unknown",
}


class BuildFeature(NamedTuple):
    name: str
    present: bool
    purpose: str
    remedy: str


def build_features() -> Iterator[BuildFeature]:
    yield BuildFeature("compiled", COMPILED, "the fast reader", "install reperf with pip")
    for library in optional.LIBRARIES:
        remedy = f"pip install {library.package}"
        yield BuildFeature(library.feature, bool(library.load()), _PURPOSES[library], remedy)
    for name, purpose in _STANDARD_MODULES.items():
        present = bool(optional.Library(name, name, name).load())
        yield BuildFeature(name, present, purpose, f"install Python's {name} module")
    yield BuildFeature("libdw", _has_libdw(), "--unwind-style=libdw", "install elfutils' libdw1")


def perf_features() -> Iterator[BuildFeature]:
    """perf's words for what it can do, which hotspot and scripts ask for. They name libraries."""
    for name, purpose in _DONE_WITHOUT_LIBRARIES.items():
        yield BuildFeature(name, True, f"{purpose}, with no such library", "")
    for name, purpose in _NOT_DONE.items():
        yield BuildFeature(name, False, purpose, "")


def _has_libdw() -> bool:
    try:
        from reperf.unwind.libdw.api import load_libdw

        load_libdw()
    except (ImportError, MissingLibrary):
        return False
    return True


def write_minimal(path: str) -> int:
    """Returns the size. The same source always gives the same bytes."""
    packed = io.BytesIO()
    packed.write(_SHEBANG)
    members = [("__main__.py", _MAIN.encode()), *_members(resources.files("reperf"), "reperf")]
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in members:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=9)
    with atomic_output(path, mode=0o777) as output:
        return output.write(packed.getvalue())


def _members(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _members(entry, f"{prefix}/{entry.name}")
        elif entry.name.endswith(_PACKED_SUFFIXES):
            data = entry.read_bytes()
            is_python = entry.name.endswith(".py")
            yield f"{prefix}/{entry.name}", _bare(data) if is_python else data


def _bare(source: bytes) -> bytes:
    """Each line keeps its number, for tracebacks."""
    lines, tree = source.split(b"\n"), ast.parse(source)
    _remove_docstrings(lines, tree)
    _shorten_types(lines, tree)
    return _tightened(b"\n".join(lines).decode()).encode()


def _tightened(source: str) -> str:
    """Without comments or spaces beside operators, and with a tab for each level of indentation."""
    lines = source.split("\n")
    # From the end, so that a line loses its comment before its columns move.
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    for previous, token in reversed(list(pairwise(tokens))):
        number, column = token.start
        if token.type == tokenize.COMMENT:
            lines[number - 1] = lines[number - 1][:column].rstrip()
        elif token.type in (tokenize.NEWLINE, tokenize.NL):
            following = lines[number]
            text = following.lstrip(" ")
            lines[number] = "\t" * ((len(following) - len(text)) // _INDENT) + text
        elif previous.end == (number, column - 1) and {previous.type, token.type} in _SEPARATE:
            line = lines[number - 1]
            lines[number - 1] = line[: column - 1] + line[column:]
    return "\n".join(lines)


def _shorten_types(lines: list[bytes], tree: ast.Module) -> None:
    """An annotation in a function goes, unless it spans lines. A 0 stands where one is needed."""
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    found = {each for function in functions for each in _annotations(function)}
    for annotation, is_needed in sorted(found, key=lambda each: -each[0].col_offset):
        line = lines[annotation.lineno - 1]
        before, after = line[: annotation.col_offset], line[annotation.end_col_offset :]
        if annotation.lineno == annotation.end_lineno:
            can_go = not is_needed and before.endswith((b": ", b" -> "))
            kept = before.removesuffix(b": ").removesuffix(b" -> ") if can_go else before + b"0"
            lines[annotation.lineno - 1] = kept + after


def _annotations(node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Those of a function, and whether the statement needs each. A class's are its fields."""
    if isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:
        yield node.annotation, isinstance(node, ast.AnnAssign) and node.value is None
    elif isinstance(node, ast.FunctionDef) and node.returns:
        yield node.returns, False
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.ClassDef):
            yield from _annotations(child)


def _remove_docstrings(lines: list[bytes], tree: ast.Module) -> None:
    for text in _docstrings(tree):
        lines[text.lineno - 1 : text.end_lineno] = [
            b" " * text.col_offset + b'""',
            *(b"" for _ in lines[text.lineno : text.end_lineno]),
        ]


def _docstrings(node: ast.Module | ast.ClassDef | ast.FunctionDef) -> Iterator[ast.stmt]:
    if ast.get_docstring(node, clean=False):
        yield node.body[0]
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from _docstrings(child)
