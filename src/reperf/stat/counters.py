"""Events opened for counting, on each thread or CPU of a target."""

import errno
import os
import struct
import time
from collections.abc import Sequence

from reperf.kernel.event_names import Event, EventGroup
from reperf.kernel.grouping import weak_parts
from reperf.kernel.opening import OpenError, apply_filter, open_nearest
from reperf.kernel.refusals import UNSUPPORTED, explain_refusal
from reperf.kernel.syscall import ANY, disable, enable
from reperf.kernel.targets import allow_open_files
from reperf.perfdata.constants import AttrFlag, ReadFormat
from reperf.tuples import NamedTuple

_READING = struct.Struct("=3Q")
READ_FORMAT = ReadFormat.TOTAL_TIME_ENABLED | ReadFormat.TOTAL_TIME_RUNNING
_SPARE_FILES = 64


class Place(NamedTuple):
    thread: int
    cpu: int


class Reading(NamedTuple):
    value: int = 0
    enabled: int = 0  # nanoseconds for which it should have counted
    running: int = 0  # and those for which it had a hardware counter

    def since(self, earlier: "Reading") -> "Reading":
        return Reading(*(now - then for now, then in zip(self, earlier, strict=True)))

    def scaled(self) -> "Reading":
        """An estimate for the whole time, of an event that had to take turns with others."""
        if self.running in (0, self.enabled):
            return self
        return self._replace(value=round(self.value * self.enabled / self.running))


class Counter:
    """One event. It has no descriptors if it, or another member of its group, is unsupported."""

    def __init__(self, event: Event, places: Sequence[Place]) -> None:
        self.event = event
        self.refusal = 0  # the errno, if it is unsupported
        self.descriptors: dict[Place, int] = {}
        self._last = dict.fromkeys(places, Reading())

    def open(self, place: Place, leader: int, flags: AttrFlag) -> int:
        attr = self.event.attr
        wanted = attr._replace(
            flags=attr.flags & ~AttrFlag.FREQ | flags, read_format=READ_FORMAT, sample_period=0
        )
        event, descriptor = open_nearest(self.event._replace(attr=wanted), *place, leader)
        self.descriptors[place] = descriptor
        self.event = event._replace(attr=event.attr._replace(flags=event.attr.flags & ~flags))
        apply_filter(event, descriptor)
        return descriptor

    def read(self) -> dict[Place, Reading]:
        """All that it has counted so far."""
        for place, descriptor in self.descriptors.items():
            # A pinned event that lost its counter reads as the end of a file.
            if content := os.read(descriptor, _READING.size):
                self._last[place] = Reading(*_READING.unpack(content))
        return dict(self._last)

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.popitem()[1])


class Counters:
    """They count from `start`; or with ENABLE_ON_EXEC among `flags`, from their command's exec."""

    def __init__(self, threads: Sequence[int], cpus: Sequence[int], flags: AttrFlag) -> None:
        self.counters: list[Counter] = []
        self._groups: list[list[Counter]] = []  # those that opened
        self._threads, self._cpus, self._flags = threads, cpus, flags
        self._enabled: set[int] = set()
        self._enabled_since: float | None = None
        self._enabled_before = 0.0

    def __enter__(self) -> "Counters":
        return self

    def __exit__(self, *exception: object) -> None:
        for counter in self.counters:
            counter.close()

    @property
    def groups(self) -> list[EventGroup]:
        return [EventGroup(tuple(each.event for each in members)) for members in self._groups]

    def open(self, groups: Sequence[EventGroup]) -> None:
        needed = sum(len(group.events) * len(self._places(group)) for group in groups)
        allow_open_files(needed + _SPARE_FILES)
        for group in groups:
            first = len(self.counters)
            if not self._open_group(group) and any(event.weak for event in group.events):
                del self.counters[first:]
                for part in weak_parts(group):
                    self._open_group(part)

    def start(self) -> None:
        if AttrFlag.ENABLE_ON_EXEC in self._flags:
            self._enabled = set(range(len(self._groups)))
            self.switch((), enabled=True)
        else:
            self.switch(range(len(self._groups)), enabled=True)

    def stop(self) -> None:
        self.switch(range(len(self._groups)), enabled=False)

    def switch(self, indexes: Sequence[int], enabled: bool) -> None:
        """Starts or stops those of `groups`."""
        for index in indexes:
            (self._enabled.add if enabled else self._enabled.discard)(index)
            for descriptor in self._groups[index][0].descriptors.values():
                (enable if enabled else disable)(descriptor)
        now = time.monotonic()
        self._enabled_before = self.enabled_seconds(now)
        self._enabled_since = now if enabled or self._enabled else None

    def enabled_seconds(self, now: float) -> float:
        """For how long any of them has been enabled."""
        latest = 0 if self._enabled_since is None else now - self._enabled_since
        return self._enabled_before + latest

    def _places(self, group: EventGroup) -> list[Place]:
        cpus = [cpu for cpu in self._cpus if cpu == ANY or not group.cpus or cpu in group.cpus]
        return [Place(thread, cpu) for thread in self._threads for cpu in cpus]

    def _open_group(self, group: EventGroup) -> bool:
        """A group is counted whole or not at all."""
        places = self._places(group)
        members = [Counter(event, places) for event in group.events]
        self.counters += members
        for place in places:
            self._open_at(members, place)
            if any(member.refusal for member in members):
                for member in members:
                    member.close()
                return False
        self._groups.append(members)
        return True

    def _open_at(self, members: list[Counter], place: Place) -> None:
        leader, flags = -1, self._flags | AttrFlag.DISABLED
        for member in members:
            try:
                descriptor = member.open(place, leader, flags)
            except OpenError as error:
                if error.code == errno.ESRCH and len(self._threads) > 1:  # one thread has ended
                    return
                if error.code not in UNSUPPORTED:
                    raise explain_refusal(error.event, error.code, place.thread) from None
                member.refusal = error.code
            else:
                if leader < 0:
                    leader, flags = descriptor, self._flags & AttrFlag.INHERIT
