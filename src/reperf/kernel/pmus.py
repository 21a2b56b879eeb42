"""The sources of events that the kernel describes in sysfs."""

import os
import re

from reperf.errors import UsageError
from reperf.kernel.targets import parse_cpu_list
from reperf.perfdata.attr import EventAttr
from reperf.tuples import NamedTuple

DEVICES = "/sys/bus/event_source/devices"
CONFIG_FIELDS = ("config", "config1", "config2", "config3", "config4")
_ALIAS_DETAILS = (".scale", ".unit", ".per-pkg", ".snapshot")


class Alias(NamedTuple):
    """An event that a PMU knows by name."""

    terms: str
    unit: str
    scale: float


class Pmu(NamedTuple):
    name: str
    type: int
    folder: str

    def read(self, relative: str) -> str:
        return read_setting(f"{self.folder}/{relative}")

    def files(self, relative: str) -> list[str]:
        return list_folder(f"{self.folder}/{relative}")

    @property
    def is_core(self) -> bool:
        return self.name == "cpu" or bool(self.read("cpus"))

    @property
    def cpus(self) -> tuple[int, ...]:
        """The CPUs that its events open on; empty if any will do."""
        return parse_cpu_list(self.read("cpus") or self.read("cpumask"))

    def alias_names(self) -> list[str]:
        return [name for name in self.files("events") if not name.endswith(_ALIAS_DETAILS)]

    def alias(self, wanted: str) -> Alias | None:
        for name in self.alias_names():
            if name.lower() == wanted.lower():
                terms, unit, scale = (
                    self.read(f"events/{name}{x}") for x in ("", ".unit", ".scale")
                )
                return Alias(terms, unit, float(scale or 1))
        return None

    def with_term(self, attr: EventAttr, term: str, value: int) -> EventAttr:
        """Spreads `value` over the bits that the PMU's format names, as in "config:0-7,32-35"."""
        known = self.files("format")
        layout = self.read(f"format/{term}") if term in known else ""
        field, _, spans = layout.partition(":")
        if field not in CONFIG_FIELDS:
            terms = ", ".join([*known, "config", "name", "period", "freq"])
            raise UsageError(f"{self.name} has no event or term '{term}'; its terms are {terms}")
        bits = parse_cpu_list(spans)  # the same notation
        if value >> len(bits):
            raise UsageError(f"{self.name}/{term}/ is at most {2 ** len(bits) - 1:#x}")
        word: int = getattr(attr, field)
        for index, bit in enumerate(bits):
            word = word & ~(1 << bit) | (value >> index & 1) << bit
        return with_config(attr, field, word)


def with_config(attr: EventAttr, field: str, value: int) -> EventAttr:
    return EventAttr._make({**attr._asdict(), field: value}.values())


def list_pmus(devices: str = "") -> list[Pmu]:
    devices = devices or DEVICES
    types = {name: read_setting(f"{devices}/{name}/type") for name in list_folder(devices)}
    return [Pmu(name, int(text), f"{devices}/{name}") for name, text in types.items() if text]


def pmus_named(pmus: list[Pmu], name: str) -> list[Pmu]:
    """The PMU of this name, or else its numbered instances: uncore_imc_0, uncore_imc_1."""
    numbered = re.compile(rf"(uncore_)?{re.escape(name)}(_[0-9]+)?")
    exact = [pmu for pmu in pmus if pmu.name == name]
    return exact or [pmu for pmu in pmus if numbered.fullmatch(pmu.name)]


def read_setting(path: str) -> str:
    """The text of a small file in /sys or /proc; empty if it is absent or hidden from us."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""


def list_folder(path: str) -> list[str]:
    try:
        return sorted(os.listdir(path))
    except OSError:
        return []
