"""The header features that describe the recorded machine: its CPUs, caches, memory and PMUs.

Each function raises CorruptInput if its feature is too short.
"""

import re
from collections.abc import Iterator

from reperf.base.bits import sign_extend
from reperf.perfdata.constants import Feature
from reperf.perfdata.features import FeatureReader
from reperf.perfdata.metadata import Metadata
from reperf.tuples import NamedTuple


class CpuTopology(NamedTuple):
    sockets: list[str]  # the CPUs of each, as in "0-3,8"
    dies: list[str]
    threads: list[str]
    core_and_socket_ids: list[tuple[int, int]]  # by CPU
    die_ids: list[int]


def elf_machine(recording: Metadata) -> tuple[int, int]:
    """ELF's e_machine and e_flags; zeros if the recording does not state them."""
    reader = recording.feature(Feature.E_MACHINE)
    return (reader.u32(), reader.u32()) if reader else (0, 0)


def cpu_counts(recording: Metadata) -> tuple[int, int]:
    """How many CPUs are available, and how many online."""
    reader = recording.feature(Feature.NRCPUS)
    return (reader.u32(), reader.u32()) if reader else (0, 0)


def total_memory(recording: Metadata) -> int:
    """In KiB."""
    reader = recording.feature(Feature.TOTAL_MEM)
    return reader.u64() if reader else 0


def cache_line_size(recording: Metadata) -> int:
    reader = recording.feature(Feature.CLN_SIZE)
    return reader.u32() if reader else 0


def cpu_topology(recording: Metadata) -> CpuTopology:
    """Later versions of perf appended each CPU's ids, and then the dies."""
    reader = recording.feature(Feature.CPU_TOPOLOGY)
    if not reader:
        return CpuTopology([], [], [], [], [])
    cpus = range(cpu_counts(recording)[0])
    sockets, threads = reader.strings(), reader.strings()
    has_ids = reader.remaining >= 8 * len(cpus)
    ids = [(_i32(reader), _i32(reader)) for _ in cpus] if has_ids else []
    dies = reader.strings() if ids and reader.remaining >= 4 else []
    return CpuTopology(sockets, dies, threads, ids, [_i32(reader) for _ in cpus] if dies else [])


def numa_nodes(recording: Metadata) -> Iterator[tuple[int, int, int, str]]:
    """Each node's number, total and free memory in KiB, and CPUs."""
    if reader := recording.feature(Feature.NUMA_TOPOLOGY):
        for _ in range(reader.u32()):
            yield reader.u32(), reader.u64(), reader.u64(), reader.string()


def caches(recording: Metadata) -> Iterator[tuple[int, str, str, str]]:
    """Each cache's level, type, size and CPUs."""
    if reader := recording.feature(Feature.CACHE):
        _version, count = reader.u32(), reader.u32()
        for _ in range(count):
            level, _line_size, _sets, _ways = (reader.u32() for _ in range(4))
            yield level, reader.string(), reader.string(), reader.string()


def memory_nodes(recording: Metadata) -> tuple[int, list[tuple[int, list[range]]]]:
    """The size of a block of memory, and each node's number with its runs of blocks."""
    reader = recording.feature(Feature.MEM_TOPOLOGY)
    if not reader:
        return 0, []
    _version, block_size, count = reader.u64(), reader.u64(), reader.u64()
    nodes = []
    for _ in range(count):
        node, _size, bit_count = reader.u64(), reader.u64(), reader.u64()
        bits = "".join(f"{reader.u64():064b}"[::-1] for _ in range((bit_count + 63) // 64))
        nodes.append((node, [range(*run.span()) for run in re.finditer("1+", bits)]))
    return block_size, nodes


def hybrid_pmus(recording: Metadata) -> Iterator[tuple[str, str]]:
    """The name and CPUs of the PMU of each kind of core."""
    if reader := recording.feature(Feature.HYBRID_TOPOLOGY):
        yield from _string_pairs(reader)


def cpu_capabilities(recording: Metadata) -> list[tuple[str, str]]:
    """The name and value of each capability of the PMU `cpu`."""
    reader = recording.feature(Feature.CPU_PMU_CAPS)
    return _string_pairs(reader) if reader else []


def pmu_capabilities(recording: Metadata) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """The name of each other PMU, with its capabilities."""
    if reader := recording.feature(Feature.PMU_CAPS):
        for _ in range(reader.u32()):
            capabilities = _string_pairs(reader)
            yield reader.string(), capabilities


def _string_pairs(reader: FeatureReader) -> list[tuple[str, str]]:
    return [(reader.string(), reader.string()) for _ in range(reader.u32())]


def _i32(reader: FeatureReader) -> int:
    return sign_extend(reader.u32(), 32)
