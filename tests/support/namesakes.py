"""Two functions that only their objects tell apart."""

import shutil

from support.perfdata_builder import BASIC, PerfDataBuilder, S
from support.programs import compile_program, symbol_addresses

BUILD_ID = bytes(range(20))


def namesakes(folder):
    """A recording with no samples yet, and the address of `main` in its processes 7 and 8."""
    flags = ("-g0", "-no-pie", f"-Wl,--build-id=0x{BUILD_ID.hex()}")
    first = compile_program(folder / "first", "int main(void) { return 0; }", *flags)
    second = shutil.copy(first, folder / "second")
    address = symbol_addresses(first)["main"]
    data = (
        PerfDataBuilder(BASIC | S.CALLCHAIN)
        .comm(7, "one")
        .mmap(7, 0x400000, str(first), build_id=BUILD_ID)
    )
    return data.comm(8, "two").mmap(8, 0x400000, str(second), build_id=BUILD_ID), address
