"""What --sort and --fields ask for: the columns to show, and the order of the rows."""

from collections.abc import Sequence
from typing import NamedTuple

from reperf.errors import UsageError

WEIGHT_FIELDS = ("overhead", "overhead_children", "sample", "period")


class Layout(NamedTuple):
    columns: tuple[str, ...]
    order: tuple[str, ...]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(name for name in self.order if name not in WEIGHT_FIELDS)

    def without(self, name: str) -> "Layout":
        return Layout(*(tuple(field for field in fields if field != name) for fields in self))


class KeyChoice(NamedTuple):
    """The sort keys of one kind of report. An abbreviation means the first that it fits."""

    known: Sequence[str]
    default: Sequence[str]

    def parse(self, text: str, flag: str) -> list[str]:
        """The fields in a list such as `comm,sym` or `+cpu`, without what `+` adds them to."""
        names = (*self.known, *WEIGHT_FIELDS)
        fields = []
        for word in text.removeprefix("+").replace(",", " ").lower().split():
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
        if fields is not None and not fields.startswith("+"):
            order = [] if sort is None else self.sort_keys(sort)
        else:
            order = self.sort_keys(sort)
            usual = ["overhead_children", "overhead"]
            shown = [*usual, *extra, *shown]
            if not any(name in order for name in usual):
                order = usual + order
        return Layout(tuple(dict.fromkeys(shown + order)), tuple(dict.fromkeys(order + shown)))
