import random
from hashlib import sha1

import pytest
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import compile_program
from support.tools import run, tool

from reperf.cli.main import main
from reperf.perfdata.constants import Feature, SampleType

# Each function is on one line, so a return address and its call agree about their line.
SOURCE = """\
#define KEEP __attribute__((noinline))
volatile int sink;
static inline __attribute__((always_inline)) void inner(void) { sink += 3; sink *= 7; }
static inline __attribute__((always_inline)) void outer(void) { sink ^= 5; inner(); sink--; }
KEEP void leaf(void) { sink = 1; outer(); sink = 2; }
KEEP void other(void) { sink = 3; sink = 4; }
KEEP void mid(void) { leaf(); other(); sink = 5; }
KEEP void again(void) { if (sink) again(); mid(); sink = 6; }
int main(void) { mid(); again(); return sink; }
"""
BASE = 0x400000


class Program:
    """A real binary, and recordings of it whose samples we choose."""

    def __init__(self, path, source=SOURCE):
        self.build_id = sha1(source.encode()).digest()
        link = f"-Wl,--build-id=0x{self.build_id.hex()}"
        self.path = compile_program(path, source, "-no-pie", "-fno-pie", link)
        listing = run(tool("nm"), "-S", "--defined-only", self.path).stdout
        sized = (line.split() for line in listing.splitlines() if line.count(" ") == 3)
        self.extents = {name: (int(start, 16), int(size, 16)) for start, size, _, name in sized}

    def address(self, function, distance=2):
        return self.extents[function][0] + distance

    def recording(self, *events, chains=True, comm="app"):
        sample_type = BASIC | SampleType.CALLCHAIN * chains
        first, *others = events or ["cpu-clock"]
        data = PerfDataBuilder(SampleType(sample_type), name=first)
        for config, name in enumerate(others, 2):
            data.event(name, SampleType(sample_type), config=config)
        data.features[Feature.NRCPUS] = data.pack("II", 4, 4)
        return data.comm(7, comm).mmap(7, BASE, self.path, build_id=self.build_id)

    def add(self, data, chain, **sample):
        """`chain` is as in "main mid leaf"."""
        leaf, *callers = (self.address(name) for name in reversed(chain.split()))
        return data.sample(7, leaf, callers=callers, **sample)

    def random_recording(self, *events, chains=True, seed=1):
        choose = random.Random(seed)
        data = self.recording(*events, chains=chains)
        for _ in range(300):
            chain = ["main", *["again"] * choose.choice((0, 0, 1, 2, 5)), "mid"]
            chain += [choose.choice(("leaf", "leaf", "other"))]
            *callers, leaf = chain[: choose.choice((1, 2, 3, 9, 9, 9, 9, 9))]
            data.sample(
                7,
                self.address(leaf, choose.randrange(self.extents[leaf][1])),
                callers=[self.address(name) for name in reversed(callers)],
                period=choose.randrange(1, 100_000),
                cpu=choose.randrange(3),
                event=choose.randrange(len(data.events)),
            )
        return data


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("report") / "app")


@pytest.fixture
def rebuild(tmp_path):
    """Builds the program again under the same name, from changed source."""
    return lambda old, new: Program(tmp_path / "app", SOURCE.replace(old, new))


@pytest.fixture
def command(capsys):
    """Runs reperf in this process, and returns what it printed."""

    def run_command(*arguments):
        status = main([str(word) for word in arguments])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run_command


@pytest.fixture
def refused(capsys):
    def refusal(*arguments):
        assert main([str(word) for word in arguments]) > 0
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refusal


@pytest.fixture
def report(command, tmp_path):
    """Reports on a recording that is being built."""

    def report_on(data, *flags):
        return command("report", "--stdio", "-i", data.write(tmp_path / "perf.data"), *flags)

    return report_on
