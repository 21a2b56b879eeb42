"""A recording whose every stack and weight is known, with names that try to break out."""

import os

from reperf.perfdata.constants import Feature, SampleType
from support.elf_builder import ElfBuilder
from support.perfdata_builder import BASIC, PerfDataBuilder

CHAINS = BASIC | SampleType.CALLCHAIN
HOSTILE = '</script><img src=x onerror=alert(1)>;[bold]\x1b[31m\n"&{{data}} 12'
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\x0a")
FUNCTIONS = ("main", "parse", "token", "render", HOSTILE)
BUILD_ID = bytes(range(20))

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


def known_recording(
    path, *, load_address=0x50_0000, functions=FUNCTIONS, build_id=BUILD_ID, clock=CLOCK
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
    data.comm(7, "a b 12").mmap(7, load_address, str(binary), build_id=build_id)
    data.fork(7, 7, tid=8).comm(7, "x;y:z", tid=8)
    for event, rows in enumerate((clock, FAULTS)):
        for comm, stack, periods in rows:
            ip, *callers = (load_address + offsets[name] + 8 for name in reversed(stack))
            for period in periods:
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
