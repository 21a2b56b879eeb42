"""-e, and the flags that belong to the events before them. `record` and `stat` share these."""

import argparse
import os
from collections.abc import Callable
from typing import Any

from reperf.errors import UsageError
from reperf.kernel.cgroups import with_cgroups
from reperf.kernel.event_names import EventGroup, parse_events
from reperf.perfdata.constants import EventType
from reperf.tuples import NamedTuple


class ChosenEvents(NamedTuple):
    groups: tuple[EventGroup, ...]
    cgroup: str  # that of all events, and so of any that we add

    @property
    def has_cgroups(self) -> bool:
        return bool(self.cgroup) or any(group.events[0].cgroup for group in self.groups)


class _InOrder(argparse.Action):
    """Keeps -e in one list with the flags that belong to the events before them."""

    def __call__(self, parser: object, args: object, value: Any, flag: str | None = None) -> None:
        setattr(args, self.dest, [*getattr(args, self.dest), (self.const, value)])


def add_choosing_arguments(group: "argparse._ArgumentGroup", about_events: str) -> None:
    add = group.add_argument
    listed: dict[str, Any] = {"dest": "events", "action": _InOrder, "default": []}
    add("-e", "--event", const="-e", help=about_events, **listed)
    add("--filter", const="--filter", metavar="EXPR", help="for the last -e", **listed)
    add("--exclude-perf", const="--exclude-perf", nargs=0, help="filter out ourselves", **listed)
    add("-G", "--cgroup", const="-G", metavar="NAMES", help="for the events before it", **listed)
    add("--all-user", dest="level", action="store_const", const="u", help="add :u to each event")
    add("--all-kernel", dest="level", action="store_const", const="k", help="add :k to each event")


def chosen_events(
    given: list[tuple[str, str]], parse: Callable[[str], list[EventGroup]] = parse_events
) -> ChosenEvents:
    """A filter is for the last -e. A -G is for those since the last -G, or if first, for all."""
    groups: list[EventGroup] = []
    last = without_cgroup = 0  # where those events start
    for flag, text in given:
        if flag == "-e":
            last = len(groups)
            groups += parse(text)
        elif flag != "-G":
            groups[last:] = _filtered(groups[last:], flag, text)
        elif groups:
            groups[without_cgroup:] = with_cgroups(groups[without_cgroup:], text)
            without_cgroup = len(groups)
    if given and given[0][0] == "-G":
        text = given[0][1]
        if without_cgroup or sum(flag == "-G" for flag, _ in given) > 1:
            raise UsageError(f"-G {text}: with several -G, each must follow its -e")
        if not groups and "," not in text:
            return ChosenEvents((), text)
        groups = with_cgroups(groups, text)
    cgroups = {group.events[0].cgroup for group in groups}
    return ChosenEvents(tuple(groups), cgroups.pop() if len(cgroups) == 1 else "")


def _filtered(groups: list[EventGroup], flag: str, text: str) -> list[EventGroup]:
    if not any(each.attr.type == EventType.TRACEPOINT for group in groups for each in group.events):
        raise UsageError(f"{flag} must follow an -e that names a tracepoint")
    expression = text if flag == "--filter" else f"common_pid != {os.getpid()}"
    return [group.with_filter(expression) for group in groups]
