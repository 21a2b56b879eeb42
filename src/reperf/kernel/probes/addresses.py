"""Makes a request into safe offsets in a binary, each with the values to fetch there."""

import logging
import os
import re
from fnmatch import fnmatchcase
from functools import cache

from reperf.dwarf.cfi.rules import RuleSet
from reperf.dwarf.cfi.table import CfiTable
from reperf.dwarf.info.locations import Location
from reperf.errors import ReperfError
from reperf.files import is_same_file
from reperf.kernel.probes import go_calls
from reperf.kernel.probes.copies import Copy, CopyFinder
from reperf.kernel.probes.entries import Entries
from reperf.kernel.probes.fetch import (
    REGISTERS,
    Target,
    fetch_arguments,
    holder_of,
    variables_named,
)
from reperf.kernel.probes.flow import past_bad_prefix
from reperf.kernel.probes.linking import got_slots
from reperf.kernel.probes.lookup import hiding_names
from reperf.kernel.probes.markers import Marker, marker_arguments, read_markers
from reperf.kernel.probes.naming import event_name
from reperf.kernel.probes.prologue import place
from reperf.kernel.probes.syntax import ProbeRequest, is_for_kernel
from reperf.objects.disassembly import MAX_FUNCTION_SIZE
from reperf.objects.elf.file import ElfFile
from reperf.objects.frame_sections import debug_frame, eh_frame
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.instruction_sets import INSTRUCTION_SETS
from reperf.objects.options import SymbolOptions
from reperf.objects.store import ObjectStore
from reperf.objects.x86_encoding import LONGEST_INSTRUCTION
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

_ADDRESS = re.compile("0x[0-9a-fA-F]{1,16}")
_CXX_OR_RUST = re.compile(r"::|\(")


class ProbePoint(NamedTuple):
    offset: int  # in the file
    arguments: tuple[str, ...]  # in the kernel's notation
    semaphore: int = 0  # the offset of a marker's counter
    at_return: bool = False  # the kernel diverts the return of the function that starts here


class ProbeEvent(NamedTuple):
    """The group and the name are the defaults."""

    group: str
    name: str
    points: list[ProbePoint]


class ProbedBinary:
    def __init__(self, path: str, options: SymbolOptions, inlines: bool = True) -> None:
        self.path = path
        self._file = file = ElfFile.open(path)
        real = real_path(path)
        ref = ObjectRef(ObjectKind.FILE, real, os.path.basename(real), file.build_id)
        self._code = ObjectStore(options, RecordedHost()).open(ref)
        raw = options._replace(demangle=False)
        mangled = cache(lambda: ObjectStore(raw, RecordedHost()).open(ref))
        self._entries = Entries(file, self._code, mangled)
        self.source = CopyFinder(path, file, self._code, self._entries, inlines)
        slots = cache(lambda: got_slots(file))
        self._target = Target(
            file.machine, file.bits // 8, file.big_endian, self._cfa_at, file.file_offset, slots
        )

    def function_names(self) -> list[str]:
        return [symbol.name for symbol in self._code.functions()]

    def describe(self, offset: int) -> str:
        symbol = self._code.symbol_at(offset)
        if symbol is None:
            return hex(offset)
        return symbol.name if offset == symbol.offset else f"{symbol.name}+{offset - symbol.offset}"

    def events(self, request: ProbeRequest) -> list[ProbeEvent]:
        """Only a pattern for markers gives more than one."""
        if request.marker:
            return self._marker_events(request)
        name, copies = self.copies(request)
        if request.at_return:
            points = [point for copy in copies for point in self._returns(request, name, copy)]
        else:
            points = [self._point(request, copy) for copy in copies]
        points = [self._steppable(request, point) for point in points]
        if points[0].at_return and _CXX_OR_RUST.search(self.describe(points[0].offset)):
            # Their unwinders stop at the return address that the kernel puts on the stack.
            log.warning("an exception or a panic that leaves '%s' will end the program", name)
        group = "probe_" + re.split(r"\W", os.path.basename(self.path))[0]
        return [ProbeEvent(group, name, _with_common_arguments(list(dict.fromkeys(points))))]

    def copies(self, request: ProbeRequest) -> tuple[str, list[Copy]]:
        """With the name of the function. Not for a marker."""
        if not request.function and self.source.has_function(request.file):
            request = request._replace(function=request.file, file="")
        name = event_name(request.function)
        if not request.function:
            name, copies = self.source.line_copies(request.file, request.line)
        elif _ADDRESS.fullmatch(request.function):
            name, copies = f"abs_{name[2:]}", [self.source.copy_at(int(name, 16) + request.offset)]
        elif request.line:
            copies = self.source.relative_line_copies(request)
        else:
            copies = self.source.entry_copies(request)
        for copy in copies:
            if request.offset or request.at_return or _ADDRESS.fullmatch(request.function):
                self._check_is_safe(request, copy.address)
        return name, copies

    def describe_copy(self, copy: Copy) -> str:
        place = self.describe(self._file.file_offset(copy.address) or 0)
        return place if re.search(r"\+\d+$|^0x", place) else f"{place}+0"

    def _marker_events(self, request: ProbeRequest) -> list[ProbeEvent]:
        markers: dict[str, list[Marker]] = {}
        for marker in read_markers(self._file):
            if self.source.is_code(marker.address):  # else the linker discarded its function
                markers.setdefault(f"{marker.provider}:{marker.name}", []).append(marker)
        chosen = [markers[name] for name in sorted(markers) if fnmatchcase(name, request.marker)]
        if not chosen:
            hint = (
                f"'reperf probe -n -x {self.path} \"%*\"' lists them" if markers else "it has none"
            )
            raise ReperfError(f"{self.path} has no marker '{request.point}' ({hint})")
        if len(chosen) > 1 and request.name:
            raise ReperfError(
                f"'{request.point}' matches {len(chosen)} markers, so it takes no name"
            )
        events = []
        for copies in chosen:
            points = _with_common_arguments([self._marker_point(request, each) for each in copies])
            events.append(ProbeEvent(f"sdt_{copies[0].provider}", copies[0].name, points))
        return events

    def _marker_point(self, request: ProbeRequest, marker: Marker) -> ProbePoint:
        copy = self.source.copy_at(marker.address)
        point = self._point(request, copy)
        own = marker_arguments(marker, self._file, self._target, copy.scope)
        semaphore = self._file.file_offset(marker.semaphore) if marker.semaphore else None
        return ProbePoint(point.offset, (*own, *point.arguments), semaphore or 0)

    def _returns(self, request: ProbeRequest, name: str, copy: Copy) -> list[ProbePoint]:
        go_code = self._entries.go_code(copy.address)
        if go_code is None:
            return [self._point(request, copy)._replace(at_return=True)]
        addresses = go_calls.returns(name, go_code)
        # Only a return probe knows $retval, which is the register that DWARF numbers 0.
        register = f"%{REGISTERS[self._file.machine][0]}"
        arguments = tuple(argument.replace("$retval", register) for argument in request.arguments)
        return [ProbePoint(self._file.file_offset(at) or 0, arguments) for at in addresses]

    def _point(self, request: ProbeRequest, copy: Copy) -> ProbePoint:
        named = [argument for argument in request.arguments if not is_for_kernel(argument)]
        if not named:
            return ProbePoint(self._file.file_offset(copy.address) or 0, request.arguments)
        scope = copy.scope
        if scope is None or scope.entry is None:
            where = copy.symbol.name if copy.symbol else request.point
            raise ReperfError(f"cannot fetch '{named[0]}': {where} has no debug information (-g)")
        if scope.is_guess:
            cause = f"nothing shows which inlined call {self.describe_copy(copy)} belongs to"
            raise ReperfError(f"cannot fetch '{named[0]}': {cause}")
        variables = [
            holder_of(each, scope)
            for argument in named
            for each in variables_named(argument, scope)
        ]
        for name in (name for each in variables for name in hiding_names(each, scope)):
            if self._code.find_symbols(name):
                raise ReperfError(f"cannot fetch '{name}': another source file defines it")
        # After the prologue, the kernel's registers and slots would mean other things.
        may_move = len(named) == len(request.arguments)
        scope, moved = place(scope, variables, may_move, self._code, self._target)
        arguments: list[str] = []
        for argument in request.arguments:
            if argument in named:
                arguments += fetch_arguments(argument, scope, moved, self._target)
            else:
                arguments.append(argument)
        address = max(scope.address, copy.address)
        return ProbePoint(self._file.file_offset(address) or 0, tuple(arguments))

    def _steppable(self, request: ProbeRequest, point: ProbePoint) -> ProbePoint:
        """The kernel accepts a probe on an instruction that it cannot step, but never sets it."""
        function = self._code.function_at(point.offset)
        offset = past_bad_prefix(point.offset, function, self._code, self._file.machine)
        if offset == point.offset:
            return point
        is_exact = point.arguments or point.at_return or request.offset
        if offset is None or is_exact or _ADDRESS.fullmatch(request.function):
            cause = f"the instruction at {self.describe(point.offset)} has a lock or segment prefix"
            raise ReperfError(f"the kernel cannot probe {request.point}: {cause}")
        return point._replace(offset=offset)

    def _check_is_safe(self, request: ProbeRequest, address: int) -> None:
        """The kernel writes its breakpoint wherever it is told to."""
        offset = self._file.file_offset(address) or 0
        function, machine = self._code.function_at(offset), self._file.machine
        if function is None or machine not in INSTRUCTION_SETS:
            cause = "no symbol or unwind entry shows where its instructions start"
            raise ReperfError(f"cannot probe {request.point} safely: {cause}")
        if request.at_return and (offset != function.offset or ".cold" in function.name):
            raise ReperfError(f"cannot probe {request.point}: no call leads to that instruction")
        distance = offset - function.offset
        if distance > MAX_FUNCTION_SIZE:
            raise ReperfError(f"cannot probe {request.point} safely: the function is too large")
        code = self._code.code(function.offset, distance + LONGEST_INSTRUCTION) or b""
        start = end = 0
        while end < min(distance, len(code)):
            start = end
            end += INSTRUCTION_SETS[machine].length(code[start : start + LONGEST_INSTRUCTION])
        if end != distance:
            around = " and ".join(self.describe(function.offset + at) for at in (start, end))
            raise ReperfError(f"{request.point} is inside an instruction; the nearest are {around}")

    def _cfa_at(self, address: int) -> Location | None:
        for section in (eh_frame, debug_frame):
            index, rules = section(self._code), RuleSet()
            if index and (rule := CfiTable(index, rules).rule_at(address)) >= 0:
                return Location(rules.column(rule), rules.operand(rule))
        return None


def real_path(path: str) -> str:
    """A path through /proc/PID/root stays, since its link reads as a folder of ours."""
    real = os.path.realpath(path)
    return real if is_same_file(real, path) else os.path.abspath(path)


def _with_common_arguments(points: list[ProbePoint]) -> list[ProbePoint]:
    """The kernel wants the same names and types at each point of an event."""

    def signature(argument: str) -> tuple[str, str]:
        return argument.partition("=")[0], argument.rpartition(":")[2]

    if len({tuple(map(signature, point.arguments)) for point in points}) == 1:
        return points
    signatures = [set(map(signature, point.arguments)) for point in points]
    common = set.intersection(*signatures)
    for name in sorted({name for name, _ in set.union(*signatures) - common}):
        log.warning("'%s' is left out: not every copy has it, with the same type", name)
    order = [each for each in map(signature, points[0].arguments) if each in common]
    results = []
    for point in points:
        kept = (argument for argument in point.arguments if signature(argument) in common)
        ordered = sorted(kept, key=lambda argument: order.index(signature(argument)))
        results.append(point._replace(arguments=tuple(ordered)))
    return results
