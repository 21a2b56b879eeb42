"""What --sort and --fields ask for: the columns to show, and the order of the rows."""

import re
from collections.abc import Sequence

from reperf.errors import UsageError
from reperf.tuples import NamedTuple

# These show a part of the overhead, or the mean of a part of the samples' weights.
SHARE_PARTS, MEAN_PARTS = ("overhead_sys", "overhead_us"), ("weight1", "weight2", "weight3")
# The share of the time that passed: a period counts for less, the more threads ran at once.
LATENCY_FIELDS = ("latency", "latency_children")
WEIGHT_FIELDS = (
    *("overhead", "overhead_children", "sample", "period"),
    *(*SHARE_PARTS, *MEAN_PARTS, *LATENCY_FIELDS),
)


class Layout(NamedTuple):
    columns: tuple[str, ...]
    order: tuple[str, ...]
    asks_for_children: bool = False  # otherwise only a table that has such weights shows them
    is_whole: bool = False  # --fields named every column

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(name for name in self.order if name not in WEIGHT_FIELDS)


class KeyChoice(NamedTuple):
    """The sort keys of one kind of report. An abbreviation means the first that it fits."""

    known: Sequence[str]
    default: Sequence[str]
    usual: Sequence[str] = ("overhead_children", "overhead")  # the columns of weights

    def parse(self, text: str, flag: str) -> list[str]:
        """The fields in a list such as `comm,sym` or `+cpu`, without what `+` adds them to."""
        names = (*self.known, *WEIGHT_FIELDS)
        fields = []
        for given in re.findall(r"[^\s,{}]+", text.removeprefix("+")):
            if "." in given and (given in names or "trace" in names):  # a tracepoint's field
                fields.append(given)
                continue
            word = given.lower()
            fitting = [name for name in names if name.startswith(word)]
            if not fitting:
                raise UsageError(f"{flag}: unknown key '{word}' (choose from {', '.join(names)})")
            fields.append(word if word in names else fitting[0])
        if not fields:
            raise UsageError(f"{flag} needs at least one key")
        return fields

    def sort_keys(self, sort: str | None) -> list[str]:
        if sort is None:
            return list(self.default)
        return [*(self.default if sort.startswith("+") else ()), *self.parse(sort, "--sort")]

    def layout(self, sort: str | None, fields: str | None, extra: Sequence[str] = ()) -> Layout:
        """`extra` are weight columns to show besides the usual ones, unless --fields says all."""
        shown = [] if fields is None else self.parse(fields, "--fields")
        is_whole = fields is not None and not fields.startswith("+")
        order = [] if is_whole and sort is None else self.sort_keys(sort)
        asks_for_children = "overhead_children" in shown + order
        if not is_whole:
            shares = dict.fromkeys([*self.usual, *LATENCY_FIELDS])
            sorted_by = [name for name in shares if name in order]
            shown = [*(sorted_by or self.usual), *extra, *shown]
            order = order if sorted_by else [*self.usual, *order]
        columns, ordering = dict.fromkeys(shown + order), dict.fromkeys(order + shown)
        return Layout(tuple(columns), tuple(ordering), asks_for_children, is_whole)
