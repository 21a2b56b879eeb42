"""The text of -e, parsed into attributes and groups."""

import os
import re
from collections.abc import Iterator

from reperf.errors import UsageError
from reperf.kernel.generic_events import generic_event
from reperf.kernel.pmus import CONFIG_FIELDS, Pmu, list_pmus, pmus_named, with_config
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, EventType, SampleType
from reperf.tracepoints.tracefs import Tracefs, TracefsUnavailable, Tracepoint
from reperf.tuples import NamedTuple

PRIVILEGE_FLAGS = AttrFlag.EXCLUDE_USER | AttrFlag.EXCLUDE_KERNEL | AttrFlag.EXCLUDE_HV
USER_ONLY = AttrFlag.EXCLUDE_KERNEL | AttrFlag.EXCLUDE_HV
PMU_TYPE_SHIFT = 32  # where the config of a generic event names one kind of core
MAX_PRECISION = 3

_MODIFIERS = "ukhGHIDepPSW"
# Naming one member of such a set leaves the others out.
_MODIFIER_SETS = (
    {"u": AttrFlag.EXCLUDE_USER, "k": AttrFlag.EXCLUDE_KERNEL, "h": AttrFlag.EXCLUDE_HV},
    {"G": AttrFlag.EXCLUDE_GUEST, "H": AttrFlag.EXCLUDE_HOST},
)
_MODIFIER_FLAGS = {"I": AttrFlag.EXCLUDE_IDLE, "D": AttrFlag.PINNED, "e": AttrFlag.EXCLUSIVE}
_LEADER_FLAGS = AttrFlag.PINNED | AttrFlag.EXCLUSIVE
_BREAKPOINT_ACCESS = {"r": 1, "w": 2, "x": 4}

_EVENT = r"mem:[^,{}]*|[^,{}/]+(?:/[^/{}]*/[^,{}/]*)?"
_GROUP = r"(?P<name>[\w.-]*)\{(?P<members>[^{}]*)\}(?::(?P<modifiers>\w*))?"


class Event(NamedTuple):
    name: str
    attr: EventAttr  # only what the text says; no sample period unless a term gives one
    cpus: tuple[int, ...] = ()  # the only CPUs that can count it; empty if any can
    most_precise: bool = False  # :P, which lets `precise_ip` fall to what the PMU has
    weak: bool = False  # :W, which lets its group fall apart if it cannot open whole
    call_graph: str = ""  # its own --call-graph
    stack_size: int | None = None  # its own size of a stack copy
    tracepoint: Tracepoint | None = None
    filter: str = ""
    unit: str = ""
    scale: float = 1.0
    cgroup: str = ""  # the only one in which it counts
    metric_id: str = ""  # what the metrics of `stat` call it, if it is counted for them

    def with_modifiers(self, letters: str) -> "Event":
        """The same event, with `letters` added to its attribute and to its name."""
        suffix = self.name.removeprefix(str(self.tracepoint)) if self.tracepoint else self.name
        if suffix.endswith("/") or re.search(f"[:/][{_MODIFIERS}]+$", suffix):
            return _modified(self, letters)._replace(name=self.name + letters)
        return _modified(self, letters)._replace(name=f"{self.name}:{letters}")


class EventGroup(NamedTuple):
    """Events that are counted together, leader first. An event on its own is a group of one."""

    events: tuple[Event, ...]
    name: str = ""

    @property
    def cpus(self) -> tuple[int, ...]:
        return next((event.cpus for event in self.events if event.cpus), ())

    def with_filter(self, expression: str) -> "EventGroup":
        """Its tracepoints then pass only what meets this, and any earlier filter too."""
        events = list(self.events)
        for index, event in enumerate(events):
            if event.attr.type == EventType.TRACEPOINT:
                both = f"({event.filter}) && ({expression})"
                events[index] = event._replace(filter=both if event.filter else expression)
        return self._replace(events=tuple(events))


def parse_events(text: str, devices: str = "") -> list[EventGroup]:
    """A wildcard gives an event for each match; a hybrid CPU, one for each kind of core."""
    pmus = list_pmus(devices)
    groups: list[EventGroup] = []
    for item in _split(text, f"{_GROUP}|{_EVENT}"):
        if item["members"] is None:
            groups += [EventGroup((event,)) for event in _parse_event(item[0], "", pmus)]
        else:
            members = [
                event
                for member in _split(item["members"], _EVENT)
                for event in _parse_event(member[0], item["modifiers"] or "", pmus)
            ]
            groups += _groups_by_cpus(members, item["name"])
    return groups


def _split(text: str, pattern: str) -> Iterator[re.Match[str]]:
    text = re.sub(r"\s*([,{}])\s*", r"\1", " ".join(text.split()))
    item_pattern = re.compile(f"(?:{pattern})(?=,|$)")
    position = 0
    while position <= len(text):
        item = item_pattern.match(text, position)
        if item is None:
            raise UsageError(f"cannot read the events '{text}' from column {position + 1}")
        yield item
        position = item.end() + 1


def _groups_by_cpus(members: list[Event], name: str) -> Iterator[EventGroup]:
    """A group cannot span two kinds of core, so each kind gets its own."""
    for cpus in dict.fromkeys(event.cpus for event in members if event.cpus) or [()]:
        leader, *others = (event for event in members if event.cpus in (cpus, ()))
        others = [
            event._replace(attr=event.attr._replace(flags=event.attr.flags & ~_LEADER_FLAGS))
            for event in others
        ]
        yield EventGroup((leader, *others), name)


def _parse_event(text: str, group_modifiers: str, pmus: list[Pmu]) -> list[Event]:
    if text.startswith("mem:"):
        event, modifiers = _breakpoint(text)
        return [_modified(event, modifiers + group_modifiers)]
    head, slash, rest = text.partition("/")
    terms, _, modifiers = rest.partition("/")
    if slash and (sources := pmus_named(pmus, head)):
        events = [_pmu_event(pmu, terms, f"{pmu.name}/{rest}") for pmu in sources]
    else:
        found, suffix = _named_events(head, pmus)
        events = [_with_terms(_spelled(event, suffix, slash + rest), terms) for event in found]
        modifiers = suffix + modifiers.removeprefix(":")
    return [_modified(event, modifiers.removeprefix(":") + group_modifiers) for event in events]


def _spelled(event: Event, modifiers: str, terms: str) -> Event:
    if event.tracepoint:  # scripts and perf's own commands look for its plain name
        terms = ""
    if event.name.endswith("/"):  # it has gained the name of its PMU
        inner = f",{terms[1:]}" if terms else "/"
        return event._replace(name=event.name[:-1] + inner + modifiers)
    return event._replace(name=event.name + (f":{modifiers}" if modifiers else "") + terms)


def _named_events(text: str, pmus: list[Pmu]) -> tuple[list[Event], str]:
    """The events that NAME or SYSTEM:NAME stands for, and the modifiers that follow it."""
    name, _, rest = text.partition(":")
    attr = generic_event(name)
    if attr and rest.strip(_MODIFIERS) and _is_tracepoint(name, rest.partition(":")[0]):
        attr = None  # a probe's group may have the name of an event
    cores = [pmu for pmu in pmus if pmu.is_core]
    if attr and attr.type != EventType.SOFTWARE and len(cores) > 1:
        return [Event(f"{pmu.name}/{name}/", _on_core(attr, pmu), pmu.cpus) for pmu in cores], rest
    if attr:
        return [Event(name, attr)], rest
    owners = [pmu for pmu in pmus if pmu.alias(name)]
    if owners and not rest.strip(_MODIFIERS):
        names = [f"{pmu.name}/{name}/" for pmu in owners] if owners[1:] else [name]
        return [_pmu_event(pmu, name, full) for pmu, full in zip(owners, names, strict=True)], rest
    pattern, _, modifiers = rest.partition(":")
    if not rest.strip(_MODIFIERS) and not _is_tracepoint(name, pattern):
        raise UsageError(f"there is no event '{name}' (see 'reperf list')")
    tracepoints = Tracefs.find().tracepoints(name, pattern)
    if not tracepoints:
        raise UsageError(f"there is no tracepoint '{name}:{pattern}' (see 'reperf list')")
    return [
        Event(str(found), EventAttr(EventType.TRACEPOINT, found.id), tracepoint=found)
        for found in tracepoints
    ], modifiers


def _is_tracepoint(system: str, name: str) -> bool:
    """For a name such as `peek`, which is spelled with the letters of modifiers."""
    try:
        return bool(name and Tracefs.find().tracepoints(system, name))
    except TracefsUnavailable:
        return False


def _on_core(attr: EventAttr, core: Pmu) -> EventAttr:
    if attr.type == EventType.RAW:
        return attr._replace(type=core.type)
    return attr._replace(config=attr.config | core.type << PMU_TYPE_SHIFT)


def on_pmu(pmu: Pmu, alias: str) -> Event:
    return _pmu_event(pmu, alias, f"{pmu.name}/{alias}/")


def _pmu_event(pmu: Pmu, terms: str, name: str) -> Event:
    return _with_terms(Event(name, EventAttr(pmu.type), pmu.cpus), terms, pmu)


def _with_terms(event: Event, terms: str, pmu: Pmu | None = None) -> Event:
    for term in filter(None, terms.split(",")):
        key, equals, value = (part.strip() for part in term.partition("="))
        attr = event.attr
        if pmu and not equals and (named := _with_event_name(event, key, pmu)):
            event = named
        elif key == "name" and value.strip("'"):
            event = event._replace(name=value.strip("'"))
        elif key == "call-graph" and value:
            event = event._replace(call_graph=value)
        elif key == "stack-size":
            event = event._replace(stack_size=_number(term, value))
        else:
            number = _number(term, value) if equals else 1
            event = event._replace(attr=_with_number(attr, key, number, pmu))
    return event


def _with_event_name(event: Event, name: str, pmu: Pmu) -> Event | None:
    """For a term that is the name of an event, as in cpu/mem-loads/ and cpu/r1a8/."""
    if alias := pmu.alias(name):
        attr = event.attr
        for term in alias.terms.split(","):
            key, equals, value = term.partition("=")
            if value != "?":  # the user's own terms fill those in
                attr = _with_number(attr, key, _number(term, value) if equals else 1, pmu)
        return event._replace(attr=attr, unit=alias.unit, scale=alias.scale)
    generic = generic_event(name)
    if generic is None or name in pmu.files("format"):
        return None
    if generic.type in (EventType.RAW, pmu.type):
        return event._replace(attr=event.attr._replace(config=generic.config))
    if not pmu.is_core or generic.type == EventType.SOFTWARE:
        return None
    generic = generic if pmu.name == "cpu" else _on_core(generic, pmu)
    return event._replace(attr=event.attr._replace(type=generic.type, config=generic.config))


def _with_number(attr: EventAttr, key: str, value: int, pmu: Pmu | None) -> EventAttr:
    if key in CONFIG_FIELDS:
        return with_config(attr, key, value)
    if key in ("period", "freq"):
        if not 0 < value < 2**63:
            raise UsageError(f"{key}={value} is out of range")
        flags = attr.flags | AttrFlag.FREQ if key == "freq" else attr.flags & ~AttrFlag.FREQ
        return attr._replace(sample_period=value, flags=flags)
    if key == "max-stack":
        return attr._replace(sample_max_stack=min(value, 0xFFFF))
    if pmu is None:
        terms = "period, freq, name, call-graph, stack-size and max-stack"
        raise UsageError(f"there is no term '{key}' for this event; it takes {terms}")
    return pmu.with_term(attr, key, value)


def _number(term: str, text: str) -> int:
    if re.fullmatch("0[xX][0-9a-fA-F]{1,16}", text):
        return int(text, 16)
    if re.fullmatch("[0-9]{1,20}", text) and int(text) < 2**64:
        return int(text)
    raise UsageError(f"'{term}' needs a number of at most 64 bits")


def _breakpoint(text: str) -> tuple[Event, str]:
    parts = re.fullmatch(r"mem:(\w+)(?:/([1248]))?(?::([rw]{1,2}|x))?(?::(\w+))?", text)
    if parts is None:
        raise UsageError(f"'{text}' is not a breakpoint, such as mem:0x1000/8:rw")
    address, length, access, modifiers = parts.groups()
    attr = EventAttr(
        EventType.BREAKPOINT,
        bp_type=sum(_BREAKPOINT_ACCESS[letter] for letter in set(access or "rw")),
        config1=_number(text, address),
        config2=int(length or (_instruction_length() if access == "x" else 4)),
    )
    return Event(text, attr), modifiers or ""


def _instruction_length() -> int:
    """What the kernel wants of an execute breakpoint: on x86 its own `long`, and on Arm 4."""
    machine = os.uname().machine
    return 8 if machine in ("x86_64", "riscv64", "s390x") else 4


def _modified(event: Event, letters: str) -> Event:
    if unknown := letters.strip(_MODIFIERS):
        raise UsageError(f"{event.name}: '{unknown[0]}' is not one of the modifiers {_MODIFIERS}")
    attr = event.attr
    flags = attr.flags
    for members in _MODIFIER_SETS:
        if members.keys() & set(letters):
            flags |= sum(flag for letter, flag in members.items() if letter not in letters)
    flags |= sum(flag for letter, flag in _MODIFIER_FLAGS.items() if letter in letters)
    precision = MAX_PRECISION if "P" in letters else letters.count("p") or attr.precise_ip
    if precision > MAX_PRECISION:
        raise UsageError(f"{event.name}: the most precise an event can be is :ppp")
    sample_type = attr.sample_type | SampleType.READ if "S" in letters else attr.sample_type
    return event._replace(
        attr=attr._replace(flags=flags, precise_ip=precision, sample_type=sample_type),
        most_precise=event.most_precise or "P" in letters,
        weak=event.weak or "W" in letters,
    )
