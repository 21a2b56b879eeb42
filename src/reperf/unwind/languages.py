"""Tells which language's runtime some code belongs to, so that advice can fit it."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from reperf.machine.threads import Thread
from reperf.objects.code import CodeObject
from reperf.unwind import runtimes


class Language(Enum):
    OTHER = auto()
    OLD_PYTHON = auto()  # before 3.12, which brought perf support
    PYTHON = auto()
    NODE = auto()
    JAVA = auto()
    DOTNET = auto()
    LUAJIT = auto()
    DART = auto()
    SBCL = auto()
    ERLANG = auto()
    GO = auto()
    RUST = auto()
    OCAML = auto()
    HASKELL = auto()
    OPENSSL = auto()  # its assembly, which a script generates


_FILES = {
    Language.OLD_PYTHON: r"(lib)?python(2\.7|3\.([0-9]|1[01]))(?![0-9]).*",
    Language.PYTHON: r"(lib)?python3\..*",
    Language.NODE: r"node(js)?|libnode\.so.*",
    Language.JAVA: r"libjvm\.so",
    Language.DOTNET: r"libcoreclr\.so|.*\.dll",
    Language.LUAJIT: r"(lib)?luajit.*",
    Language.SBCL: r"sbcl\.core",
    Language.HASKELL: r"libHS.*",
    Language.OPENSSL: r"libcrypto\.so.*",
}
# Generated code has no file, but the runtime gives its threads these names.
_THREADS = {
    Language.NODE: r"node(js)?|V8Worker",
    Language.JAVA: r"java|VM Thread",
    Language.DOTNET: r"dotnet|\.NET .*",
    Language.LUAJIT: r"luajit.*",
    Language.SBCL: r"sbcl",
    Language.ERLANG: r"beam\.smp|erts_sched_\d+|\d+_scheduler",
    Language.PYTHON: r"python[0-9.]*t?",
}


def language_of_files(names: Iterable[str]) -> Language:
    return _first_match(_FILES, set(names))


def language_of(code: CodeObject, threads: Iterable[Thread]) -> Language:
    if code.ref.is_injected:  # it is named jitted-PID-NUMBER.so
        own = (each for each in threads if code.ref.name.startswith(f"jitted-{each.pid}-"))
        return _first_match(_THREADS, {each.comm for each in own})
    if life := code.ref.life:
        language = _first_match(_THREADS, {each.comm for each in threads if each.pid == life.pid})
        # Numba, wasmtime and others generate code in a Python process too.
        is_foreign = language is Language.PYTHON and not _has_trampolines(code)
        return Language.OTHER if is_foreign else language
    if (language := language_of_files([code.ref.name])) is not Language.OTHER:
        return language
    if runtimes.is_go(code):
        return Language.GO
    if runtimes.is_cpython(code):
        return Language.PYTHON
    if runtimes.is_rust(code):
        return Language.RUST
    if runtimes.is_haskell(code):
        return Language.HASKELL
    if runtimes.is_dart(code):
        return Language.DART
    if runtimes.is_sbcl(code):
        return Language.SBCL
    return Language.OCAML if runtimes.is_ocaml(code) else Language.OTHER


def _has_trampolines(code: CodeObject) -> bool:
    return any(function.name.startswith("py::") for function in code.functions())


def _first_match(patterns: dict[Language, str], names: set[str]) -> Language:
    for language, pattern in patterns.items():
        if any(re.fullmatch(pattern, name) for name in names):
            return language
    return Language.OTHER
