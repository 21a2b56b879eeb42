"""How call trees are printed."""

from reperf.report.table import share
from reperf.tuples import NamedTuple

SHAPES = ("graph", "fractal", "flat", "folded")
VALUES = ("percent", "period", "count")
CONTINUED = "[continued in that function's row]"


class TreeStyle(NamedTuple):
    shape: str = "graph"
    min_percent: float = 0.5
    print_limit: int = 0  # of siblings or chains; 0 is none
    value: str = "percent"
    separator: str = ";"  # between the frames of a folded chain
    skip_first: bool = False  # the row itself already names the first call

    def min_period(self, total: int) -> int:
        """The least that a row must weigh to have a tree."""
        return 0 if self.shape == "fractal" else int(total * (self.min_percent / 100))

    def amount(self, period: int, samples: int, total: int) -> str:
        if self.value == "percent":
            return f"{share(period, total):.2f}%"
        return str(period if self.value == "period" else samples)


def shown_calls(names: list[str], room: int) -> list[str]:
    return names if len(names) <= room else [*names[:room], CONTINUED]
