import sys

import pytest
from support.chromium import chromium
from support.known_profile import known_recording
from support.programs import DWARF, PRELUDE, compile_program, perf_record
from support.tools import reperf

# main > mid > wrapper (inlined) > leaf, and a recursion too deep for the stack copy.
PROGRAM = (
    PRELUDE
    + r"""
KEEP int leaf(void) { spin_for(60); return sink; }
static inline __attribute__((always_inline)) int wrapper(void) { return leaf() + 2; }
KEEP int mid(void) { return wrapper() + 1; }
KEEP int deep(int levels) {
    volatile char room[1024];
    room[0] = 1;
    if (!levels) spin_for(40);
    return (levels ? deep(levels - 1) : 0) + room[0];
}
int main(void) { sink = mid(); sink = deep(20); return 0; }
"""
)


@pytest.fixture(scope="session")
def known(tmp_path_factory):
    return known_recording(tmp_path_factory.mktemp("known") / "known.data")


@pytest.fixture(scope="session")
def unwound(tmp_path_factory):
    """A DWARF-mode recording by real perf."""
    folder = tmp_path_factory.mktemp("unwound")
    return perf_record(folder / "app.data", compile_program(folder / "app", PROGRAM), *DWARF)


@pytest.fixture(scope="session")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as tab:
        yield tab


@pytest.fixture(scope="session")
def minimal(tmp_path_factory):
    """The command that runs the one-file build on the bare standard library."""
    path = tmp_path_factory.mktemp("minimal") / "reperf.pyz"
    reperf("minimal", "-o", path)
    return [sys.executable, "-I", "-S", path]
