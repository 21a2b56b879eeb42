"""The values of sort keys that no sample holds as they are: they are worked out afterwards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import cast

import cython

from reperf.base.object_lists import mapped, picked
from reperf.perfdata.constants import SampleType
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Column
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import FrameFlag

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import U64
    from reperf.profile.frames import FrameTable

CPU = Column(SampleType.CPU)
WEIGHT = Column(SampleType.WEIGHT)
LATENCIES = Column(SampleType.WEIGHT_STRUCT)
PARALLELISM = Column(SampleType.TIME, is_computed=True)  # how many threads ran
DATA_ADDRESS = Column(SampleType.ADDR, is_computed=True)  # an index into `DataNames`

_KERNEL = int(FrameFlag.KERNEL)
_HIDDEN = "\0"  # what follows it tells values apart, and is not shown


class DataNames(NamedTuple):
    """Each sequence has an entry for each value of DATA_ADDRESS."""

    addresses: Sequence[int] = ()
    objects: Sequence[str] = ()
    symbols: Sequence[str] = ()
    distances: Sequence[int] = ()  # into the symbol
    namesakes: Sequence[int] = ()  # how many other variables of that name came first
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
        frames: FrameTable = self._profile.frames
        return [frames.flags_of(leaf) & _KERNEL != 0 for leaf in self._leaves]

    @cached_property
    def parallelisms(self) -> Sequence[int]:
        is_counted = PARALLELISM in self._profile.values
        return self.numbers(PARALLELISM) if is_counted else [1] * len(self._leaves)

    def latencies(self, number: int) -> list[int]:
        """The second or third part of each weight."""
        return mapped(lambda weights: (weights >> (16 * number)) & 0xFFFF, self.numbers(LATENCIES))

    def sockets(self) -> list[str]:
        texts = [f"{socket:03}".rjust(6) for socket in self._sockets]
        return [texts[cpu] if cpu < len(texts) else "  -001" for cpu in self.numbers(CPU)]

    def address_texts(self, column: Column) -> list[str]:
        return self._with_modes([_address_text(address) for address in self.numbers(column)])

    def data_objects(self) -> list[str]:
        return picked(self._data.objects, self._data_numbers)

    def data_texts(self, whole_line: bool) -> list[str]:
        """A cache line that starts before the variable is named by its address."""
        addresses, _, symbols, distances, namesakes, line_size = self._data
        unit: U64 = line_size if whole_line else 1
        address: U64
        texts = []
        for address, symbol, distance, rank in zip(
            addresses, symbols, distances, namesakes, strict=True
        ):
            back: U64 = address % unit
            if symbol and distance >= back:
                text = f"{symbol}+{hex(distance - back)}"
                texts.append(f"{text}{_HIDDEN}{rank}" if rank else text)
            else:
                texts.append(_address_text(address - back))
        return self._with_modes(picked(texts, self._data_numbers))

    @cached_property
    def _data_numbers(self) -> IntList:
        return IntList(self.numbers(DATA_ADDRESS))

    def _with_modes(self, texts: list[str]) -> list[str]:
        pairs = zip(self.in_kernel, texts, strict=True)
        return [("[k] " if in_kernel else "[.] ") + text for in_kernel, text in pairs]


def shown_part(value: str) -> str:
    return value.partition(_HIDDEN)[0]


def _address_text(address: U64) -> str:
    return f"0x{address:016x}" if address else "0" * 16


class Derived(NamedTuple):
    column: Column  # stands for it among a profile's values
    sources: Sequence[Column]
    values: Callable[[Sampled], Sequence[int | str]]
