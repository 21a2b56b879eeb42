"""The values of sort keys that no sample holds as they are: they are worked out afterwards."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar, cast

from reperf.base.lists import IntList
from reperf.perfdata.constants import SampleType
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Column
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import FrameFlag

T = TypeVar("T")

CPU = Column(SampleType.CPU)
WEIGHT = Column(SampleType.WEIGHT)
LATENCIES = Column(SampleType.WEIGHT_STRUCT)
PARALLELISM = Column(SampleType.TIME, is_computed=True)  # how many threads ran
DATA_ADDRESS = Column(SampleType.ADDR, is_computed=True)  # an index into `DataNames`

_KERNEL = int(FrameFlag.KERNEL)


class DataNames(NamedTuple):
    """Each sequence has an entry for each value of DATA_ADDRESS."""

    addresses: Sequence[int] = ()
    objects: Sequence[str] = ()
    symbols: Sequence[str] = ()
    distances: Sequence[int] = ()  # into the symbol
    line_size: int = 0  # of the caches


class Surroundings(NamedTuple):
    """What only an open recording can tell."""

    data: DataNames = DataNames()
    sockets: Sequence[int] = ()  # by CPU


class Sampled:
    """What the samples in each row of a profile's totals have in common, a column at a time."""

    def __init__(
        self, profile: Profile, leaves: IntList, parents: Sequence[str], surroundings: Surroundings
    ) -> None:
        self.parents = parents  # empty if no caller matches
        self._profile = profile
        self._leaves = leaves
        self._value_sets = profile.totals.value_sets.to_array()
        self._data, self._sockets = surroundings

    def values(self, column: Column) -> Sequence[int | str]:
        return self._profile.values_in(column, self._value_sets)

    def numbers(self, column: Column) -> Sequence[int]:
        return cast("Sequence[int]", self.values(column))

    @cached_property
    def in_kernel(self) -> list[bool]:
        flags_of = self._profile.frames.flags_of
        return [flags_of(leaf) & _KERNEL != 0 for leaf in self._leaves]

    @cached_property
    def parallelisms(self) -> Sequence[int]:
        is_counted = PARALLELISM in self._profile.values
        return self.numbers(PARALLELISM) if is_counted else [1] * len(self._leaves)

    def latencies(self, number: int) -> list[int]:
        """The second or third part of each weight."""
        return [(weights >> (16 * number)) & 0xFFFF for weights in self.numbers(LATENCIES)]

    def sockets(self) -> list[str]:
        texts = [f"{socket:03}".rjust(6) for socket in self._sockets]
        return [texts[cpu] if cpu < len(texts) else "  -001" for cpu in self.numbers(CPU)]

    def address_texts(self, column: Column) -> Iterable[str]:
        return map(_with_mode, self.in_kernel, map(_address_text, self.numbers(column)))

    def data_objects(self) -> Iterable[str]:
        return self._of_data(self._data.objects)

    def data_texts(self, whole_line: bool) -> Iterable[str]:
        addresses, _, symbols, distances, line_size = self._data

        def text(address: int, symbol: str, distance: int) -> str:
            """A cache line that starts before the variable is named by its address."""
            back = address % line_size if whole_line else 0
            if symbol and distance >= back:
                return f"{symbol}+{distance - back:#x}"
            return _address_text(address - back)

        texts = list(map(text, addresses, symbols, distances))
        return map(_with_mode, self.in_kernel, self._of_data(texts))

    def _of_data(self, values: Sequence[T]) -> Iterable[T]:
        return map(values.__getitem__, self.numbers(DATA_ADDRESS))


def _address_text(address: int) -> str:
    return f"{address:#018x}" if address else "0" * 16


def _with_mode(in_kernel: bool, text: str) -> str:
    return ("[k] " if in_kernel else "[.] ") + text


class Derived(NamedTuple):
    column: Column  # stands for it among a profile's values
    sources: Sequence[Column]
    values: Callable[[Sampled], Iterable[int | str]]
