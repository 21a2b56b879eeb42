"""The values of sort keys that no sample holds as they are: they are worked out afterwards."""

from collections.abc import Callable, Mapping, Sequence

from reperf.perfdata.constants import SampleType
from reperf.profile.sinks.needs import Column
from reperf.tuples import NamedTuple

CPU = Column(SampleType.CPU)
WEIGHT = Column(SampleType.WEIGHT)
LATENCIES = Column(SampleType.WEIGHT_STRUCT)
PARALLELISM = Column(SampleType.TIME, is_computed=True)  # how many threads ran
DATA_ADDRESS = Column(SampleType.ADDR, is_computed=True)  # a number in `Surroundings`


class DataAddress(NamedTuple):
    address: int = 0
    object: str = "[unknown]"
    symbol: str = ""
    distance: int = 0  # into the symbol
    line_size: int = 64  # of the caches


class Sampled(NamedTuple):
    """What some samples have in common."""

    values: Mapping[Column, int | str]
    in_kernel: bool
    parent: str  # empty if no caller matches
    data: DataAddress
    sockets: Sequence[int]  # by CPU

    def number(self, column: Column) -> int:
        return int(self.values[column])

    @property
    def weight(self) -> int:
        return self.number(WEIGHT)

    @property
    def parallelism(self) -> int:
        return int(self.values.get(PARALLELISM, 1))

    def latency(self, number: int) -> int:
        """The second or third part of a weight."""
        return (self.number(LATENCIES) >> (16 * number)) & 0xFFFF

    @property
    def socket(self) -> str:
        cpu = self.number(CPU)
        return (f"{self.sockets[cpu]:03}" if cpu < len(self.sockets) else "-001").rjust(6)

    def address_text(self, address: int, name: str = "") -> str:
        number = f"{address:#018x}" if address else "0" * 16
        return f"[{'k' if self.in_kernel else '.'}] {name or number}"

    def data_text(self, whole_line: bool) -> str:
        """A cache line that starts before the variable is named by its address."""
        address, _, symbol, distance, line_size = self.data
        back = address % line_size if whole_line else 0
        is_named = symbol and distance >= back
        return self.address_text(
            address - back, f"{symbol}+{distance - back:#x}" if is_named else ""
        )


class Derived(NamedTuple):
    column: Column  # stands for it among a profile's values
    sources: Sequence[Column]
    value: Callable[[Sampled], int | str]
