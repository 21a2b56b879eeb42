"""Running reperf, and the programs that we check it against."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REPERF = [sys.executable, "-m", "reperf"]


def unavailable(reason):
    """A missing oracle fails in CI, and skips elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def tool(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    return unavailable(f"{names[0]} is not installed")


def shared(relative):
    """A file in the folder of outside test data, which a user's clone does not have."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent")
    return path


def run(*command, check=True, text=True, env=None, timeout=180, **options):
    """Runs a program and captures its output. `env` adds to the environment."""
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        errors="backslashreplace" if text else None,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        timeout=timeout,
        **options,
    )
    assert not check or result.returncode == 0, f"{command}: {result.returncode}\n{result.stderr}"
    return result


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
