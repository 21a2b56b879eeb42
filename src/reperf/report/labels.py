"""The calls of a tree: what they merge by, their text, and the order of equal ones."""

from collections.abc import Iterable
from functools import cache
from operator import attrgetter

from reperf.profile.locations import Locations, by_address, by_function, by_line, file_text
from reperf.profile.model import Profile
from reperf.profile.names import Function
from reperf.report.options import RowOptions
from reperf.text import printable
from reperf.tuples import NamedTuple

INLINED = " (inlined)"
TREE_KEYS = {
    "function": [by_function],
    "address": [by_address],
    "srcline": [by_function, by_line],
}
_IS_INLINED = attrgetter("is_inlined")
_BY_ADDRESS = attrgetter("object", "offset", "label")
_BY_NAME = attrgetter("name", "object", "offset", "label")


class _Tie(NamedTuple):
    """What orders a label among those of equal weight."""

    is_inlined: bool
    name: str
    object: int
    offset: int
    label: int


class CallLabels:
    """A label is an index into `locations`."""

    def __init__(self, profile: Profile, options: RowOptions) -> None:
        self.locations = Locations(profile, TREE_KEYS[options.tree_key], False, options.full_paths)
        self._profile = profile
        self._with_lines = options.tree_key != "function"
        self._full_paths = options.full_paths
        self.text = cache(self._text)
        self._ties = cache(self._tie)

    def __len__(self) -> int:
        return len(self.locations)

    def function(self, label: int) -> Function:
        return self._profile.names.functions[self.locations.functions[label]]

    def frame(self, label: int) -> int:
        """One of the frames that have this label."""
        return self.locations.frames[label]

    def tie_order(self, labels: Iterable[int]) -> list[int]:
        """As in perf: falling by address, or by name where inlined calls are among them."""
        ties = list(map(self._ties, labels))
        by_name = not self._with_lines and any(map(_IS_INLINED, ties))
        ties.sort(key=_BY_NAME if by_name else _BY_ADDRESS, reverse=True)
        return [tie.label for tie in ties]

    def _tie(self, label: int) -> _Tie:
        function = self.function(label)
        return _Tie(function.inlined, function.name, function.object, self._offset(label), label)

    def _offset(self, label: int) -> int:
        function = self.function(label)
        if self._with_lines or not (function.name or function.size):
            return self._profile.frames.offset_of(self.frame(label))
        return function.offset

    def _text(self, label: int) -> str:
        function = self.function(label)
        if not function.name:
            return f"{offset:#x}" if (offset := self._offset(label)) else "0"
        text = function.name
        if self._with_lines:
            text += " " + source_line(self._profile, self.locations, label, self._full_paths)
        return printable(text) + (INLINED if function.inlined else "")


def source_line(profile: Profile, locations: Locations, location: int, full_paths: bool) -> str:
    """`file:line`; failing that, the distance into the symbol, or the object and offset."""
    if locations.files[location]:
        path = file_text(profile.names.files[locations.files[location]], full_paths)
        return f"{path}:{locations.lines[location]}"
    frame = locations.frames[location]
    symbol, offset = profile.names.symbol(frame), profile.frames.offset_of(frame)
    if symbol.name:
        return f"+{offset - symbol.offset}"
    return f"{profile.objects[symbol.object].name}[{offset:x}]" if symbol.object else "??:0"
