"""Branch recordings of a small program, built in code."""

from reperf.perfdata.constants import BranchSampleType, SampleType
from support.elf_builder import ElfBuilder
from support.perfdata_builder import BASIC, PerfDataBuilder

PID = 7
APP_ID, LIBRARY_ID = b"a" * 20, b"b" * 20
APP_START, LIBRARY_START = 0x40_0000, 0x7F_0000
MAIN, RARE, COMMON, LEAF = (APP_START + offset for offset in (0x1000, 0x1100, 0x1200, 0x1300))
EMPTY = LIBRARY_START + 0x1000


def branch_recording(folder, sample_type=0, kinds=BranchSampleType.ANY):
    """A builder in which process PID has mapped `folder/app` and `folder/libempty.so`."""
    app = ElfBuilder(build_id=APP_ID)
    for name, address in {"main": MAIN, "rare": RARE, "common": COMMON, "leaf": LEAF}.items():
        app.function(name, at=address - APP_START, size=0x100)
    app.write(folder / "app")
    ElfBuilder(build_id=LIBRARY_ID).function("empty", at=0x1000).write(folder / "libempty.so")
    data = PerfDataBuilder(BASIC | SampleType.BRANCH_STACK | sample_type, branch_sample_type=kinds)
    data.comm(PID, "app").mmap(PID, APP_START, folder / "app", build_id=APP_ID)
    return data.mmap(PID, LIBRARY_START, folder / "libempty.so", build_id=LIBRARY_ID)


def rows_of(report):
    """The words of each line that is no comment."""
    return [line.split() for line in report.splitlines() if line.strip() and line[0] != "#"]
