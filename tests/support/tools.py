"""Running reperf, and the programs that we check it against.

What this machine lacks is found by trying: a program, a compiler's headers, linker or flag, a
library or a permission. A test that goes through `tool` and `run` then skips, and in CI fails.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REPERF = [sys.executable, "-m", "reperf"]

_COMPILER = re.compile(r"(.*-)?(cc|gcc|[cg]\+\+|clang(\+\+)?)(-\d+)?")
_SOURCES = (".c", ".cc", ".cpp")
_INPUTS = (*_SOURCES, ".s", ".S", ".o", ".so")
# How reperf, perf and util-linux say that a permission or a library is missing.
_LACKING = re.compile(
    r".*(perf_event_paranoid|(blocks|forbids) perf_event_open|has no perf events"
    r"|No permission to|ptrace was refused|(unshare|setpriv): .*not permitted|needs elfutils).*"
)


def unavailable(reason):
    """A missing oracle fails in CI, and skips elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def tool(*names):
    """The path of the first of these programs that runs. One named by its path need only exist."""
    for name in names:
        for folder in os.get_exec_path():
            path = shutil.which(name, path=folder)
            if path and (os.path.dirname(name) or _runs(path)):
                return path
    return unavailable(f"{names[0]} is not installed, or does not run")


@cache
def _runs(path):
    """A name on PATH may be a shim, such as pyenv's or rustup's, with no program behind it."""
    with tempfile.TemporaryDirectory() as folder:
        for question in ("--version", "--help", "-h", "version", "-v"):
            try:
                if not _capture([path, question], cwd=folder, input="").returncode:
                    return True
            except OSError:  # its interpreter or loader is missing
                break
    return False


def unshare(flags="-Urm"):
    """The words that start a command in namespaces of its own."""
    if run(tool("unshare"), flags, "true", check=False).returncode:
        unavailable("we may not make a user namespace")
    return "unshare", flags


def shared(relative):
    """A file in the folder of outside test data, which a user's clone does not have."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        unavailable(f"../shared/{relative} is absent")
    return path


def run(*command, check=True, **options):
    """Runs a program and captures its output. `env` adds to the environment."""
    words = [str(word) for word in command]
    if not os.path.dirname(words[0]) and not shutil.which(words[0]):
        unavailable(f"{words[0]} is not installed")
    result = _capture(words, **options)
    if check and result.returncode:
        if _COMPILER.fullmatch(os.path.basename(words[0])):
            _require_toolchain(words, Path(options.get("cwd", ".")), options.get("env"))
        if lack := _LACKING.search(str(result.stderr)):
            unavailable(f"not on this machine: {lack[0]}")
        raise AssertionError(f"{command}: {result.returncode}\n{result.stderr}")
    return result


def _require_toolchain(words, cwd, env):
    """After a compiler failed: the machine is at fault if an empty program fails in the same way.

    That program has the same flags and system headers.
    """
    compiler, *flags = words
    if "-o" in flags:
        del flags[flags.index("-o") : flags.index("-o") + 2]
    inputs = [word for word in flags if word.endswith(_INPUTS) and not word.startswith("-")]
    flags = [word for word in flags if word not in inputs]
    sources = [cwd / name for name in inputs if name.endswith(_SOURCES) and (cwd / name).exists()]
    text = "\n".join(source.read_text(errors="replace") for source in sources)
    includes = re.findall(r"^#include <.*>", text, re.MULTILINE)
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "empty").with_suffix(sources[0].suffix if sources else ".c")
        empty.write_text("\n".join([*includes, "int main(void) { return 0; }\n"]))
        command = [compiler, empty, *flags, "-o", empty.with_suffix("")]
        result = _capture(command, cwd=cwd, env=env, input="")
    if result.returncode:
        unavailable(f"{compiler} {' '.join(flags)} cannot build an empty program: {result.stderr}")


def _capture(words, text=True, env=None, timeout=180, **options):
    return subprocess.run(
        words,
        capture_output=True,
        errors="backslashreplace" if text else None,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        timeout=timeout,
        **options,
    )


def reperf(*arguments, **options):
    result = run(*REPERF, *arguments, **options)
    assert "Traceback" not in str(result.stderr), result.stderr
    return result


def refusal(*arguments, **options):
    """The one line with which reperf refuses these arguments."""
    result = reperf(*arguments, check=False, **options)
    assert result.returncode > 0, result.stdout
    (line,) = result.stderr.splitlines()
    return line


def perf(*arguments, **options):
    """Debian's perf."""
    return run(tool("perf"), *arguments, **options)


def newest_perf(*arguments, **options):
    """The perf whose text we follow."""
    return run(tool("perf-new"), *arguments, **options)
