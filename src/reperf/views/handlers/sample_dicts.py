"""A sample as the dictionaries and lists that perf gives to a script."""

from __future__ import annotations

import sys
from collections import defaultdict
from functools import cache, cached_property
from posixpath import basename
from typing import Any

import cython

from reperf.annotate.source_text import SourceFiles, SourceRoot
from reperf.machine.naming import shown_path
from reperf.perfdata.attr import ATTR_SIZES
from reperf.perfdata.constants import Misc, ReadFormat, SampleType
from reperf.perfdata.fields import branch_flags, data_source
from reperf.perfdata.fields.registers import register_name
from reperf.perfdata.sample_record import Count, Registers, SampleRecord
from reperf.session.session import Session
from reperf.session.tracepoints import tracepoint_events
from reperf.tuples import NamedTuple
from reperf.views.script.sample_text import ScriptOptions
from reperf.views.script.sample_view import SampleView

if not cython.compiled:
    from reperf.base.types import ALL_BITS, I64, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch

# Testing a member of an enum takes longer than filling an entry.
ID, STREAM_ID, READ = int(SampleType.ID), int(SampleType.STREAM_ID), int(SampleType.READ)
PHYS_ADDR, DATA_SRC = int(SampleType.PHYS_ADDR), int(SampleType.DATA_SRC)
WEIGHT, TRANSACTION = int(SampleType.WEIGHT), int(SampleType.TRANSACTION)
WEIGHT_STRUCT = int(SampleType.WEIGHT_STRUCT)
REGS_INTR, REGS_USER = int(SampleType.REGS_INTR), int(SampleType.REGS_USER)
TIME_ENABLED, TIME_RUNNING = int(ReadFormat.TOTAL_TIME_ENABLED), int(ReadFormat.TOTAL_TIME_RUNNING)
_MODE_MASK = int(Misc.CPU_MODE_MASK)
_NO_DATA_SOURCE = 0x1E05080021  # each part is "not available"
_NO_COUNTS = [Count(0, 0, 0, 0, 0)]

Entries = dict[str, Any]


class _EventTraits(NamedTuple):
    """What is the same for all samples of an event."""

    name: str
    attr: bytes
    sample_type: int
    read_format: int
    shows_callchains: bool
    names_addresses: bool


def _registers_text(registers: Registers, machine: int) -> str:
    values = registers.values.items()
    return "".join([f"{register_name(machine, bit):>5}:{value:#x} " for bit, value in values])


class SampleDicts(SampleView):
    """It is also the `context` of a handler."""

    def __init__(self, session: Session, options: ScriptOptions) -> None:
        super().__init__(session, options, [])
        self.record = SampleRecord(session.recording.arena.data, session.recording)
        self.value = self.record.value
        self.index = self.event = self.time = self.misc = 0
        self.formats = tracepoint_events(session, "*")
        self._describe = cache(data_source.description)
        self._levels = cache(self._frame_levels)
        self._location = cache(self._frame_location)
        self._traits = cache(self._event_traits)
        self._mappings: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._known_mappings = 0

    def move_to(self, index: int) -> None:
        self.record.read(self.batch.positions[index])
        self.index, self.event, self.time = index, self.batch.events[index], self.batch.times[index]
        self.misc = self.record.misc

    def whole(self, callchain: list[Entries]) -> Entries:
        batch: SampleBatch = self.batch
        index: I64 = self.index
        traits = self._traits(self.event)
        entries = {
            "ev_name": traits.name,
            "attr": traits.attr,
            "sample": self.fields_recorded(),
            "raw_buf": batch.raw(index) if batch.raw_sizes.items[index] else b"",
            "comm": self.session.threads[batch.threads.items[index]].comm,
            **self._location(batch.leaves.items[index], batch.ips.items[index]),
            "callchain": callchain,
            "brstack": [],
            "brstacksym": [],
            "iregs": "",
            "uregs": "",
        }
        entry: I64
        for entry in range(batch.branch_starts.items[index], batch.branch_starts.items[index + 1]):
            self._add_branch(entries, entry)
        recorded: U64 = traits.sample_type
        if recorded & REGS_INTR and (registers := self.record.interrupt_registers()):
            entries["iregs"] = _registers_text(registers, self.session.elf_machine)
        if recorded & REGS_USER and (registers := self.record.user_registers()):
            entries["uregs"] = _registers_text(registers, self.session.elf_machine)
        return entries

    def callchain(self) -> list[Entries]:
        if not self._traits(self.event).shows_callchains:
            return []
        batch: SampleBatch = self.batch
        index: I64 = self.index
        levels_of, callchain = self._levels, []
        entry: I64
        level: dict[str, Any]
        for entry in range(batch.stack_starts.items[index], batch.stack_starts.items[index + 1]):
            for level in levels_of(batch.frames.items[entry]):
                entries = level.copy()
                entries["ip"] = batch.addresses.items[entry]
                callchain.append(entries)
        return callchain

    def common_field(self, name: str) -> int:
        layout, raw = self.formats.get(self.event), self.batch.raw(self.index)
        field = layout and layout.field(name)
        if not layout or not field or field.offset + field.size > len(raw):
            return -1
        return int.from_bytes(field.content(raw, layout.kernel), layout.kernel.byte_order)

    def instruction(self) -> bytes | None:
        sampled = self.instructions.at(self.batch.leaves[self.index])
        return sampled[0].encoding if sampled else None

    def source_line(self) -> tuple[str | None, int]:
        innermost = self.session.names.levels(self.batch.leaves[self.index])[0]
        return innermost.file or None, innermost.line

    def source_text(self) -> str | None:
        path, line = self.source_line()
        code = self.session.code(self.session.frames.object_of(self.batch.leaves[self.index]))
        return (
            self._sources.line(path, line, SourceFiles.build_time(code)) or None if path else None
        )

    @cached_property
    def _sources(self) -> SourceFiles:
        return SourceFiles(self.session.machine.store.search_paths, SourceRoot())

    def fields_recorded(self) -> Entries:
        batch: SampleBatch = self.batch
        decoder: SampleDecoder = self.record.decoder
        index: I64 = self.index
        traits, thread = self._traits(self.event), self.session.threads[batch.threads.items[index]]
        recorded: U64 = traits.sample_type
        read_format: U64 = traits.read_format
        entries: dict[str, Any] = {
            "id": self.value(ID) or ALL_BITS,
            "stream_id": self.value(STREAM_ID) or ALL_BITS,
            "pid": thread.pid,
            "tid": thread.tid,
            "cpu": batch.cpus.items[index],
            "ip": batch.ips.items[index],
            "time": self.time,
            "period": batch.periods.items[index],
            "phys_addr": decoder.value(PHYS_ADDR),
            "addr": batch.data_addresses.items[index],
        }
        counts = (self.record.counts() if recorded & READ else None) or _NO_COUNTS
        if read_format & TIME_ENABLED:
            entries["time_enabled"] = counts[0].time_enabled
        if read_format & TIME_RUNNING:
            entries["time_running"] = counts[0].time_running
        source = decoder.value(DATA_SRC) if recorded & DATA_SRC else _NO_DATA_SOURCE
        entries["values"] = [(count.id, count.value, count.lost) for count in counts]
        entries["weight"] = decoder.value(WEIGHT)
        entries["ins_lat"] = self.record.latency(2) if recorded & WEIGHT_STRUCT else 0
        entries["transaction"] = decoder.value(TRANSACTION)
        entries["datasrc"] = source
        entries["datasrc_decode"] = self._describe(source)
        entries["cpumode"] = self.misc & _MODE_MASK
        if traits.names_addresses:
            entries["addr_correlates_sym"] = True
            place = self._frame_location(batch.data_frames[index], batch.data_addresses[index])
            entries |= {f"addr_{name}": each for name, each in place.items()}
        return entries

    def _event_traits(self, number: int) -> _EventTraits:
        event = self.session.events[number]
        attr = event.attr
        return _EventTraits(
            event.name,
            attr.pack(sys.byteorder == "big", attr.size).ljust(max(ATTR_SIZES), b"\0"),
            int(attr.sample_type),
            int(attr.read_format),
            shows_callchains=self.options.chains and event.has_callchains,
            names_addresses=SampleType.ADDR in attr.sample_type and event.counts_faults,
        )

    def _frame_location(self, frame: int, address: int) -> Entries:
        symbol, offset = self.session.names.symbol(frame), self.session.frames.offset_of(frame)
        entries: Entries = {}
        if symbol.object:
            ref = self.session.objects[symbol.object]
            entries = {"dso": shown_path(ref), "dso_bid": str(ref.build_id or "")}
            entries |= self._mapping(symbol.object, offset, address)
        if symbol.name:
            entries |= {"symbol": symbol.name, "symoff": offset - symbol.offset}
        return entries

    def _mapping(self, owner: int, offset: int, address: int) -> Entries:
        """The last one so far that puts this offset of the object at this address."""
        spaces = self.session.machine.spaces
        for number in range(self._known_mappings, len(spaces.starts)):
            shift = (spaces.starts[number] - spaces.offsets[number]) & ALL_BITS
            self._mappings[spaces.objects[number], shift].append(number)
        self._known_mappings = len(spaces.starts)
        for number in reversed(self._mappings[owner, (address - offset) & ALL_BITS]):
            if (start := spaces.starts[number]) <= address < (end := spaces.ends[number]):
                return {
                    "dso_map_start": start,
                    "dso_map_end": end,
                    "map_pgoff": spaces.offsets[number],
                }
        return {}

    def _frame_levels(self, frame: int) -> list[Entries]:
        """Each is copied for a callchain, which fills in its address."""
        symbol, levels = self.session.names.symbol(frame), []
        for level in self.session.names.levels(frame):
            entries: Entries = {"ip": 0}
            if level.function.name:
                end = symbol.offset + symbol.size
                entries["sym"] = {"start": symbol.offset, "end": end, "name": level.function.name}
                entries["sym_off"] = self.session.frames.offset_of(frame) - symbol.offset
                if level.file:
                    path = level.file if self.options.full_source_paths else basename(level.file)
                    entries["sym_srcline"] = f"{path}:{level.line}"
            if symbol.object:
                entries["dso"] = shown_path(self.session.objects[symbol.object])
            levels.append(entries)
        return levels

    def _add_branch(self, entries: Entries, entry: int) -> None:
        batch, edges, flags = self.batch, self.session.edges, self.batch.branch_flags[entry]
        edge = batch.branch_edges[entry]
        source = self._location(edges.source_frames[edge], batch.sources[entry])
        target = self._location(edges.target_frames[edge], batch.targets[entry])
        branch = {
            "from": batch.sources[entry],
            "to": batch.targets[entry],
            "mispred": bool(flags & branch_flags.MISPREDICTED),
            "predicted": bool(flags & branch_flags.PREDICTED),
            "in_tx": bool(flags & branch_flags.IN_TRANSACTION),
            "abort": bool(flags & branch_flags.ABORTED),
            "cycles": branch_flags.cycles_of(flags),
            "from_dsoname": source.get("dso", "[unknown]"),
            "to_dsoname": target.get("dso", "[unknown]"),
        }
        named = {
            "from": _symbol_text(source),
            "to": _symbol_text(target),
            "pred": "M" if branch["mispred"] else "P" if branch["predicted"] else "-",
            "in_tx": "X" if branch["in_tx"] else "-",
            "abort": "A" if branch["abort"] else "-",
        }
        entries["brstack"].append(branch)
        entries["brstacksym"].append(named)


def _symbol_text(location: Entries) -> str:
    return f"{location['symbol']}+{location['symoff']:#x}" if "symbol" in location else "[unknown]"
