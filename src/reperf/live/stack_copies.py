"""Where a sample's stack copy came from, and where that stack lies in the running thread."""

import os
from collections.abc import Iterable, Iterator

from reperf.base.cursor import Cursor
from reperf.base.types import Buffer
from reperf.kernel.pmus import read_setting
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.samples import SampleDecoder
from reperf.tuples import NamedTuple
from reperf.unwind.arch import architecture, machine_of_uname

_START_STACK_FIELD = 25  # of /proc/PID/stat, after the name


class StackCopy(NamedTuple):
    tid: int
    pointer: int
    size: int  # what the kernel could read


def stack_copies(
    metadata: Metadata, records: Buffer, positions: Iterable[int]
) -> Iterator[StackCopy]:
    """`positions` are those of samples that were unwound."""
    data = Cursor(records, metadata.name, metadata.big_endian)
    sample = SampleDecoder(data, metadata.layouts)
    machine = machine_of_uname(os.uname().machine)
    for position in positions:
        sample.read_head(position)
        sample.read_rest()
        arch = architecture(machine, sample.abi)
        assert arch
        earlier = sample.register_mask & ((1 << arch.perf_registers[arch.stack_pointer]) - 1)
        pointer = data.u64_at(sample.registers_at + 8 * earlier.bit_count())
        yield StackCopy(sample.tid, pointer, sample.stack_size)


def stack_around(pointer: int, tid: int, only_private: bool = False) -> range:
    """Empty if the thread has ended. Above a main thread's frames lies only its environment."""
    for line in read_setting(f"/proc/{tid}/maps").splitlines():
        start, end = (int(address, 16) for address in line.partition(" ")[0].split("-"))
        if start <= pointer < end and not (only_private and line.split()[1].endswith("s")):
            fields = read_setting(f"/proc/{tid}/stat").rpartition(")")[2].split()
            first_frame = int(fields[_START_STACK_FIELD]) if fields else 0
            return range(start, first_frame if pointer < first_frame < end else end)
    return range(0)
