"""The kernel's uprobes and kprobes, which tracefs keeps until they are removed."""

import errno
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import count

from reperf.errors import ReperfError, UsageError
from reperf.kernel.event_names import parse_events
from reperf.kernel.probes.addresses import ProbedBinary, real_path
from reperf.kernel.probes.syntax import ProbeRequest, as_name, is_for_kernel
from reperf.tracepoints.tracefs import Tracefs, TracefsUnavailable
from reperf.tuples import NamedTuple

UPROBES = "uprobe_events"
KPROBES = "kprobe_events"

_DEFINITION = re.compile(r"^([pr])\d*:(\S+)/(\S+) (\S+)(.*)$", re.MULTILINE)
_KERNEL_FUNCTION = re.compile(r"[\w.:]+", re.ASCII)
# The kernel splits a definition at spaces, and ends it at a #.
_PLAIN_PATH = re.compile(r"[^\s#]+")


class Probe(NamedTuple):
    """One point. The points of an inlined function make one event."""

    table: str  # UPROBES or KPROBES
    group: str
    name: str
    at_return: bool
    point: str  # PATH:OFFSET[(SEMAPHORE)], or FUNCTION[+OFFSET]
    arguments: tuple[str, ...]
    function: str = ""  # of its several names, the one that was asked for

    @property
    def event(self) -> str:
        return f"{self.group}:{self.name}"

    @property
    def definition(self) -> str:
        kind = "r" if self.at_return else "p"
        return " ".join((f"{kind}:{self.group}/{self.name}", self.point, *self.arguments))

    def matches(self, pattern: str) -> bool:
        return fnmatchcase(self.event if ":" in pattern else self.name, pattern)


def plan_events(request: ProbeRequest, binary: ProbedBinary | None) -> list[list[Probe]]:
    """The probes of each event. With no binary, they are in the kernel."""
    suffix = "__return" if request.at_return else f"_L{request.line}" if request.line else ""
    if binary is None:
        return [[_kernel_probe(request, request.name or as_name(request.function, suffix))]]
    path, events = _path_for_kernel(binary.path), []
    for event in binary.events(request):
        group = request.group or as_name(event.group)
        name = request.name or as_name(event.name, suffix)
        probes = []
        for offset, arguments, semaphore, at_return in event.points:
            point = f"{path}:{offset:#x}" + (f"({semaphore:#x})" if semaphore else "")
            probes.append(Probe(UPROBES, group, name, at_return, point, arguments))
        spelling = f"{event.name}%return" if probes[0].at_return else event.name
        if len(probes) == 1 and request.point == spelling:
            probes = [probes[0]._replace(function=event.name)]
        events.append(probes)
    return events


def _kernel_probe(request: ProbeRequest, name: str) -> Probe:
    function = request.function
    needs_dwarf = request.line or request.file or not all(map(is_for_kernel, request.arguments))
    if needs_dwarf or not _KERNEL_FUNCTION.fullmatch(function):
        cause = "in the kernel, only FUNC is supported, with registers and slots"
        raise UsageError(f"'{request.point}' needs -x BINARY: {cause}")
    point = f"{function}+{request.offset}" if request.offset else function
    group = request.group or "probe"
    return Probe(KPROBES, group, name, request.at_return, point, request.arguments)


def kernel_function_names() -> list[str]:
    with open("/proc/kallsyms", "rb") as file:
        return [os.fsdecode(row[2]) for row in map(bytes.split, file) if row[1] in b"tT"]


def _path_for_kernel(path: str) -> str:
    for spelling in (real_path(path), os.path.join(os.getcwd(), path)):
        if _PLAIN_PATH.fullmatch(spelling):
            return spelling
    raise ReperfError(f"{path}: the kernel takes no space or # in a path; name a symlink to it")


def _require_recordable(probe: Probe) -> None:
    """To -e, `cycles:u` is an event with a modifier, and `mem:x` a breakpoint."""
    with suppress(UsageError):
        if parse_events(probe.event)[0].events[0].tracepoint:
            return
    raise UsageError(f"-e would take '{probe.event}' for another event; name another group")


class ProbeTables:
    def __init__(self, tracefs: Tracefs) -> None:
        self._tracefs = tracefs

    def probes(self, pattern: str = "*") -> list[Probe]:
        found = [
            Probe(table, group, name, kind == "r", point, tuple(rest.split()))
            for table in filter(self._tracefs.has, (KPROBES, UPROBES))
            for kind, group, name, point, rest in _DEFINITION.findall(self._text(table))
        ]
        return [probe for probe in found if probe.matches(pattern)]

    def add(self, events: Iterable[Sequence[Probe]], rename: bool) -> list[list[Probe]]:
        """Adds all or none. With `rename`, an event whose name is taken gets a number."""
        added: list[list[Probe]] = []
        try:
            for points in events:
                name = self._free_name(points[0], rename)
                first, *others = (probe._replace(name=name) for probe in points)
                self._define(first)
                added.append([first, *others])
                _require_recordable(first)
                for probe in others:
                    self._define(probe)
        except BaseException:
            for first, *_ in added:
                with suppress(ReperfError):
                    self.remove(first)
            raise
        return added

    def remove(self, probe: Probe) -> None:
        """Removes the event, with all of its points."""
        try:
            self._command(probe.table, f"-:{probe.group}/{probe.name}")
        except OSError as error:
            cause = "something is recording it" if error.errno == errno.EBUSY else error.strerror
            raise ReperfError(f"cannot remove {probe.event}: {cause}") from None

    def _free_name(self, probe: Probe, rename: bool) -> str:
        """The kernel would quietly add our points to a probe that has the same name."""
        name, numbers = probe.name, count(1)
        while self._tracefs.has(f"events/{probe.group}/{name}"):
            if not rename:
                remedy = f"remove it with 'reperf probe -d {probe.event}', or add another with -f"
                raise ReperfError(f"{probe.event} already exists; {remedy}")
            name = as_name(probe.name, f"_{next(numbers)}")
        return name

    def _define(self, probe: Probe) -> None:
        if not self._tracefs.has(probe.table):
            kind = probe.table.removesuffix("_events")
            hint = "; for a program's function, add -x BINARY" if probe.table == KPROBES else ""
            raise ReperfError(f"this kernel has no {kind}s (CONFIG_{probe.table.upper()}){hint}")
        try:
            self._command(probe.table, probe.definition)
        except OSError as error:
            unknown = error.errno == errno.ENOENT and probe.table == KPROBES
            cause = "the kernel has no such function" if unknown else self._complaint(probe)
            raise ReperfError(f"cannot probe {probe.point}: {cause or error.strerror}") from None

    def _complaint(self, probe: Probe) -> str:
        """The kernel logs what it dislikes in a definition."""
        log = self._text("error_log") if self._tracefs.has("error_log") else ""
        causes = re.findall(rf"error: (.*)\n +Command: {re.escape(probe.definition)}\n", log)
        return causes[-1] if causes else ""

    def _text(self, name: str) -> str:
        return os.fsdecode(self._tracefs.read(name))

    def _command(self, table: str, line: str) -> None:
        path = f"{self._tracefs.root}/{table}"
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)  # O_TRUNC removes every probe
        except PermissionError:
            raise TracefsUnavailable(f"no permission to write {path}; run this with sudo") from None
        try:
            os.write(descriptor, os.fsencode(line + "\n"))
        finally:
            os.close(descriptor)
