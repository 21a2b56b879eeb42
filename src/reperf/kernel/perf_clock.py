"""The clock of events that ask for no other. No system call reads it, but each record has it."""

import mmap
import os
import struct
from contextlib import suppress

from reperf.errors import ReperfError
from reperf.kernel.generic_events import DUMMY
from reperf.kernel.pmus import read_setting
from reperf.kernel.syscall import ANY, open_event
from reperf.perfdata.constants import AttrFlag, RecordType, SampleType

_FLAGS = AttrFlag.EXCLUDE_KERNEL | AttrFlag.EXCLUDE_HV | AttrFlag.MMAP_DATA | AttrFlag.SAMPLE_ID_ALL
_HEADER = struct.Struct("=I2xH")
_TIME = struct.Struct("=Q")


def read_perf_clock() -> int | None:
    """In nanoseconds, from the record of a ring's own mapping. None if the kernel refuses."""
    if "\nSeccomp:\t2" in read_setting("/proc/self/status"):
        return None  # the filter may kill a reader for this call
    attr = DUMMY._replace(sample_type=SampleType.TIME, flags=_FLAGS)
    with suppress(OSError, ReperfError):
        descriptor = open_event(attr, 0, ANY)
        try:
            with mmap.mmap(descriptor, 2 * mmap.PAGESIZE) as ring:
                kind, size = _HEADER.unpack_from(ring, mmap.PAGESIZE)
                if kind == RecordType.MMAP:
                    return int(_TIME.unpack_from(ring, mmap.PAGESIZE + size - _TIME.size)[0])
        finally:
            os.close(descriptor)
    return None
