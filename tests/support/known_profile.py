"""A recording whose every stack and weight is known, with names that try to break out."""

import os
from hashlib import sha1

from reperf.perfdata.constants import Feature, SampleType
from support.elf_builder import ElfBuilder
from support.perfdata_builder import BASIC, PerfDataBuilder

CHAINS = BASIC | SampleType.CALLCHAIN
HOSTILE = '</script><img src=x onerror=alert(1)>;[bold]\x1b[31m\n"&{{data}} 12'
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\x0a")
FUNCTIONS = ("main", "parse", "token", "render", HOSTILE)
BUILD_ID = sha1(b"known").digest()

# A thread's name, the stack from the root, and the period of each of its samples.
CLOCK = [
    ("a b 12", ("main", "parse", "token"), [1_000_000, 2_000_000, 500_001]),
    ("a b 12", ("main", "parse", "parse", "token"), [1_000_000]),
    ("a b 12", ("main", "parse"), [250_000]),
    ("x;y:z", ("main", "render"), [4_000_000]),
    ("x;y:z", ("main", "render", HOSTILE), [1_249_999]),
]
CLOCK_TOTAL = 10_000_000
FAULTS = [("x;y:z", ("main", "render"), [1, 1, 1]), ("x;y:z", ("main", "parse"), [997])]
TIDS = {"a b 12": 7, "x;y:z": 8}
# The samples of each stack in two runs, for `counted_recording`.
OLD = {"main parse": 300, "main render": 500, "main before": 200}
NEW = {"main parse": 600, "main render": 500, "main rare": 2}


def known_recording(
    path,
    *,
    load_address=0x50_0000,
    functions=FUNCTIONS,
    build_id=BUILD_ID,
    clock=CLOCK,
    faults=FAULTS,
    gap=0,
):
    """The program lies beside it, with `functions` in that order."""
    program = ElfBuilder(build_id=build_id)
    offsets = {name: 0x1000 + 0x100 * index for index, name in enumerate(functions)}
    for name, offset in offsets.items():
        program.function(name, offset, 0x100)
    binary = program.write(path.with_suffix(".files") / "my (app) [1]")
    data = PerfDataBuilder(CHAINS).event("page-faults:u", CHAINS, config=2)
    data.text_feature(Feature.HOSTNAME, os.uname().nodename)
    data.text_feature(Feature.OSRELEASE, os.uname().release)
    if build_id is None:
        data.now = 2**62  # only its time then shows that the program was there first
    data.comm(7, "a b 12").mmap(7, load_address, str(binary), build_id=build_id)
    data.fork(7, 7, tid=8).comm(7, "x;y:z", tid=8)
    for event, rows in enumerate((clock, faults)):
        for comm, stack, periods in rows:
            ip, *callers = (load_address + offsets[name] + 8 for name in reversed(stack))
            for period in periods:
                data.now += gap
                data.sample(
                    7, ip, callers=callers, tid=TIDS[comm], period=period, event=event, cpu=event
                )
    data.write(path)
    return path


def weights(rows):
    """The period of each thread's name and stack, as views spell them."""
    return {
        (comm, *(SHOWN if name == HOSTILE else name for name in stack)): sum(periods)
        for comm, stack, periods in rows
    }


def counted_recording(path, counts):
    """A millisecond for each sample. A stack is a tuple of names, or names with spaces between."""
    stacks = {
        tuple(stack.split()) if isinstance(stack, str) else stack: count
        for stack, count in counts.items()
    }
    functions = sorted({name for stack in stacks for name in stack})
    clock = [("x;y:z", stack, [1_000_000] * count) for stack, count in stacks.items()]
    build_id = sha1(repr(functions).encode()).digest()
    return known_recording(
        path, functions=functions, build_id=build_id, clock=clock, faults=(), gap=10**6
    )
