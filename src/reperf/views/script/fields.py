"""The fields of `script`, and which of them each event gets: perf's defaults, changed by -F."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING

from reperf.errors import UsageError
from reperf.perfdata.constants import BranchSampleType, EventType, Feature, RecordType, SampleType
from reperf.perfdata.events import Event
from reperf.perfdata.metadata import Metadata
from reperf.profile.sinks.needs import Column, Needs
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.views.script.sample_view import SampleView

Fields = frozenset[str]


class Place(IntEnum):
    """Where in a sample's line a field goes."""

    BEFORE_TIME = 0
    AFTER_ADDRESS = 1
    AFTER_STACK = 2
    LAST = 3


class Form(IntEnum):
    """What a field's `text` is given. It is asked once for each value, except for a path."""

    COMMON = 0  # it has none, since `SampleText` prints the field itself
    WORD = 1  # what was `recorded`
    WIDENING = 2  # the same. As in perf, the column is as wide as the widest text so far
    HEADER = 3  # the record's type, above the 16 bits of its `misc`
    CLOCK = 4  # the seconds, whose fraction follows the text
    LEAF = 5  # the sampled frame
    PATH = 6  # the sample's index in its batch
    DECIMAL = 7  # it has none, since what was `recorded` is shown as a number
    HEX = 8
    REGISTERS = 9  # the bit of each register, whose value follows the text


class Field(NamedTuple):
    recorded: SampleType = SampleType(0)  # what it takes to have been recorded
    flag: str = ""  # of `record`, which does so
    needs: Needs = Needs()
    companions: Sequence[str] = ()  # it shows nothing without one of these fields
    form: Form = Form.COMMON
    text: "Callable[[SampleView, int], str]" = lambda view, value: ""
    place: Place = Place.AFTER_ADDRESS
    part: int = 0  # if not 0, which 16 bits of the word it shows


def _path_field(name: str) -> Field:
    return Field(
        SampleType.BRANCH_STACK,
        "-b",
        _BRANCH_ADDRESSES,
        form=Form.PATH,
        text=lambda view, sample: view.instructions.path(name, sample),
        place=Place.LAST,
    )


def _instruction_field(text: "Callable[[SampleView, int], str]") -> Field:
    return Field(SampleType.IP, form=Form.LEAF, text=text, place=Place.LAST)


def _registers_field(registers: SampleType, flag: str) -> Field:
    return Field(
        registers,
        flag,
        form=Form.REGISTERS,
        text=lambda view, bit: view.register(bit),
        place=Place.AFTER_STACK,
    )


def _page_size_field(size: SampleType, flag: str) -> Field:
    return Field(
        size, flag, form=Form.WORD, text=lambda view, size: view.page_size(size), place=Place.LAST
    )


PATH_FIELDS = ("brstackinsn", "brstackinsnlen", "brstackdisasm")
_ADDRESSES = ("ip", "addr", "brstack", "brstacksym", "brstackoff")
_BRANCH_ADDRESSES = Needs(branches=True, branch_details=True)
# Those that are not common are printed in this order, which is also that of their places.
FIELDS = {
    "comm": Field(),
    "pid": Field(SampleType.TID),
    "tid": Field(SampleType.TID),
    "cpu": Field(SampleType.CPU, "--sample-cpu"),
    "misc": Field(
        form=Form.HEADER,
        text=lambda view, header: view.misc_letters(header),
        place=Place.BEFORE_TIME,
    ),
    "tod": Field(
        SampleType.TIME,
        "-T",
        form=Form.CLOCK,
        text=lambda view, seconds: view.time_of_day(seconds),
        place=Place.BEFORE_TIME,
    ),
    "time": Field(SampleType.TIME, "-T"),
    "period": Field(),
    "event": Field(),
    "trace": Field(),
    "addr": Field(SampleType.ADDR, "-d"),
    "data_src": Field(
        SampleType.DATA_SRC, "-d", form=Form.WIDENING, text=lambda view, word: view.source(word)
    ),
    "weight": Field(SampleType.WEIGHT, "-W", form=Form.DECIMAL),
    "ins_lat": Field(SampleType.WEIGHT_STRUCT, form=Form.DECIMAL, part=2),
    "retire_lat": Field(SampleType.WEIGHT_STRUCT, form=Form.DECIMAL, part=3),
    "cgroup": Field(
        SampleType.CGROUP,
        "--all-cgroups",
        Needs(side_records=frozenset({RecordType.CGROUP})),
        form=Form.WORD,
        text=lambda view, cgroup: view.cgroup(cgroup),
    ),
    "ip": Field(SampleType.IP),
    "sym": Field(needs=Needs(symbols=True)),
    "symoff": Field(companions=["sym"]),
    "dso": Field(companions=_ADDRESSES),
    "dsoff": Field(companions=_ADDRESSES),
    "srcline": Field(needs=Needs(lines=True), companions=["ip"]),
    "unwind": Field(needs=Needs(stacks=True)),
    "iregs": _registers_field(SampleType.REGS_INTR, "-I"),
    "uregs": _registers_field(SampleType.REGS_USER, "--user-regs"),
    "brstack": Field(SampleType.BRANCH_STACK, "-b", _BRANCH_ADDRESSES),
    "brstacksym": Field(SampleType.BRANCH_STACK, "-b", Needs(branches=True, symbols=True)),
    "brstackoff": Field(SampleType.BRANCH_STACK, "-b", _BRANCH_ADDRESSES),
    "insnlen": _instruction_field(lambda view, frame: view.instructions.length(frame)),
    "insn": _instruction_field(lambda view, frame: view.instructions.encoding(frame)),
    "disasm": _instruction_field(lambda view, frame: view.instructions.assembly(frame)),
    **{name: _path_field(name) for name in PATH_FIELDS},
    "brcntr": Field(SampleType.BRANCH_STACK, "-j any,counter", companions=PATH_FIELDS),
    "phys_addr": Field(SampleType.PHYS_ADDR, "--phys-data", form=Form.HEX, place=Place.LAST),
    "data_page_size": _page_size_field(SampleType.DATA_PAGE_SIZE, "--data-page-size"),
    "code_page_size": _page_size_field(SampleType.CODE_PAGE_SIZE, "--code-page-size"),
}
_CONTEXT = frozenset({"comm", "tid", "cpu", "time", "event"})
_LOCATION = frozenset({"ip", "sym", "symoff", "dso"})
_MEMORY = frozenset(
    {"addr", "data_src", "weight", "ins_lat", "retire_lat"}
    | {"phys_addr", "data_page_size", "code_page_size"}
)
_KINDS: dict[int, str] = {
    EventType.HARDWARE: "hw",
    EventType.SOFTWARE: "sw",
    EventType.TRACEPOINT: "trace",
    EventType.HW_CACHE: "hw",
    EventType.RAW: "raw",
    EventType.BREAKPOINT: "break",
}


def choose_fields(flags: Sequence[str], recording: Metadata, with_chains: bool) -> list[Fields]:
    """A default field that was not recorded is dropped. One that was asked for is refused."""
    events, origin = recording.events, recording.name
    changes = [_parse(flag) for flag in flags]
    chosen, asked, shown = [], set[str](), set[str]()
    for event in events:
        kind = _KINDS.get(event.attr.type, "raw")
        fields, named = _defaults(event, kind, with_chains), set[str]()
        for only, replaces, added, removed in changes:
            if only in ("", kind):
                fields = added if replaces else (fields | added) - removed
                named = (named | added) & fields
        recorded = {name for name in fields if _is_recorded(FIELDS[name], event)}
        if "dsoff" in recorded:
            recorded.add("dso")
        if not event.is_dummy:
            asked |= named
            shown |= recorded
        chosen.append(frozenset(recorded))
    for name in sorted(asked - shown):
        needed, flag, *_ = FIELDS[name]
        # perf2bolt knows these words, and carries on when it sees them.
        raise UsageError(
            f"{origin}: Samples for '{events[0].name}' event do not have {needed.name} attribute "
            f"set. Cannot print '{name}' field.{flag and f' Record with {flag}.'}"
        )
    for name in sorted(asked):
        if (companions := FIELDS[name].companions) and shown.isdisjoint(companions):
            raise UsageError(f"-F {name} needs one of these fields too: {', '.join(companions)}")
    _check_recording(shown, recording)
    return chosen


def _check_recording(shown: set[str], recording: Metadata) -> None:
    """Some fields take more than a field of the samples."""
    if "tod" in shown and Feature.CLOCK_DATA not in recording.features:
        raise UsageError(f"-F tod: {recording.name} has no clock data; record with -k monotonic")
    kinds = [event.attr.branch_sample_type for event in recording.events]
    for name, needed, flag in (
        *((name, BranchSampleType.ANY, "-b") for name in PATH_FIELDS),
        ("brcntr", BranchSampleType.COUNTERS, "-j any,counter"),
    ):
        if name in shown and not any(needed in each for each in kinds):
            raise UsageError(f"-F {name}: {recording.name} was not recorded with {flag}")


def field_needs(names: Iterable[str]) -> Needs:
    needs = Needs()
    for field in map(FIELDS.__getitem__, names):
        needs |= field.needs | Needs(records=bool(field.form))
    return needs


def _is_recorded(field: Field, event: Event) -> bool:
    return not field.recorded or Column(field.recorded).is_in(event)


def _defaults(event: Event, kind: str, with_chains: bool) -> Fields:
    if kind == "trace":
        return _CONTEXT | {"trace"} | (_LOCATION if with_chains and event.has_callchains else set())
    return _CONTEXT | _LOCATION | {"period"} | (_MEMORY if kind == "raw" else set())


def _parse(flag: str) -> tuple[str, bool, Fields, Fields]:
    """The kind of event that it is for, whether it replaces the fields, those added and removed."""
    kind, _, listing = flag.rpartition(":")
    if kind and kind not in _KINDS.values():
        raise UsageError(f"-F {flag}: the kinds of event are hw, sw, trace, raw and break")
    words = [word.strip() for word in listing.split(",") if word.strip()]
    signed = [word for word in words if word[0] in "+-"]
    if signed and len(signed) < len(words):
        raise UsageError(f"-F {flag}: give every field a + or -, or none")
    for word in words:
        if word.lstrip("+-") not in FIELDS:
            raise UsageError(f"-F {word}: not a field that reperf has ({', '.join(FIELDS)})")
    added = frozenset(word.lstrip("+") for word in words if word[0] != "-")
    return kind, not signed, added, frozenset(word[1:] for word in signed if word[0] == "-")
