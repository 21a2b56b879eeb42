"""Building small programs with known call chains, and recording them with real perf."""

import os
from pathlib import Path

from support.tools import run, tool

# `spin_for` burns CPU time in whichever function it is inlined into, however busy the machine is.
PRELUDE = r"""
#include <time.h>
#define KEEP __attribute__((noinline))
static volatile unsigned sink;
static inline __attribute__((always_inline)) void spin_for(long milliseconds) {
    clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
    while (clock() < end)
        for (unsigned i = 0; i < 2000000; i++) sink += i;
}
"""

# main > mid > leaf
THREE_CALLS = (
    PRELUDE
    + r"""
KEEP int leaf(void) { spin_for(100); return sink; }
KEEP int mid(void) { return leaf() + 1; }
int main(void) { sink = mid(); return 0; }
"""
)

DWARF = ("--call-graph", "dwarf")


def compile_program(output, source=THREE_CALLS, *flags, compiler="gcc", suffix=".c"):
    output = Path(output)
    source_path = output.with_name(output.name + suffix)
    source_path.write_text(source)
    run(tool(compiler), "-O2", "-g", source_path, "-o", output, *flags)
    return output


def perf_record(output, command, *flags, recorder="perf", event="cpu-clock:u", **options):
    """Records `command` (a path, or a list of words) at 999 Hz."""
    words = command if isinstance(command, list | tuple) else [command]
    # The usual ring holds 60 ms of stack copies, and a busy machine may keep perf waiting longer.
    ring = ("-m", "8M") if os.geteuid() == 0 and any("dwarf" in str(flag) for flag in flags) else ()
    flags = ("-q", "--no-bpf-event", *ring, "-e", event, "-F", "999", *flags, "-o", output)
    run(tool(recorder), "record", *flags, "--", *words, **options)
    return Path(output)


def symbol_addresses(path):
    listing = run(tool("nm"), "--defined-only", path).stdout
    return {name: int(value, 16) for value, _, name in map(str.split, listing.splitlines())}
