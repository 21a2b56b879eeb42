"""A sample as the dictionaries and lists that perf gives to a script."""

import sys
from collections import defaultdict
from functools import cache, cached_property
from posixpath import basename
from typing import Any

from reperf.annotate.source_text import SourceFiles, SourceRoot
from reperf.base.types import ALL_BITS
from reperf.machine.naming import shown_path
from reperf.perfdata.attr import ATTR_SIZES, EventAttr
from reperf.perfdata.constants import Misc, ReadFormat, SampleType
from reperf.perfdata.fields import branch_flags
from reperf.perfdata.sample_record import Count
from reperf.session.session import Session
from reperf.session.tracepoints import tracepoint_events
from reperf.views.script.sample_text import ScriptOptions
from reperf.views.script.sample_view import SampleView, registers_text

_NO_DATA_SOURCE = 0x1E05080021  # each part is "not available"
_NO_COUNTS = [Count(0, 0, 0, 0, 0)]

Entries = dict[str, Any]


class SampleDicts(SampleView):
    """It is also the `context` of a handler."""

    def __init__(self, session: Session, options: ScriptOptions) -> None:
        super().__init__(session, options, [])
        self.formats = tracepoint_events(session, "*")
        self._levels = cache(self._frame_levels)
        self._location = cache(self._frame_location)
        self._attr = cache(lambda event: _attr_bytes(session.events[event].attr))
        self._mappings: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._known_mappings = 0

    def whole(self, callchain: list[Entries]) -> Entries:
        batch, index, event = self.batch, self.index, self.session.events[self.event]
        entries = {
            "ev_name": event.name,
            "attr": self._attr(self.event),
            "sample": self.fields_recorded(),
            "raw_buf": batch.raw(index),
            "comm": self.session.threads[batch.threads[index]].comm,
            **self._location(batch.leaves[index], batch.ips[index]),
            "callchain": callchain,
            "brstack": [],
            "brstacksym": [],
        }
        for entry in range(batch.branch_starts[index], batch.branch_starts[index + 1]):
            self._add_branch(entries, entry)
        for name, registers in (
            ("iregs", self.record.interrupt_registers()),
            ("uregs", self.record.user_registers()),
        ):
            entries[name] = registers_text(registers, self.session.elf_machine) if registers else ""
        return entries

    def callchain(self) -> list[Entries]:
        batch = self.batch
        if not (self.options.chains and self.session.events[self.event].has_callchains):
            return []
        return [
            {"ip": batch.addresses[entry], **level}
            for entry in range(batch.stack_starts[self.index], batch.stack_starts[self.index + 1])
            for level in self._levels(batch.frames[entry])
        ]

    def common_field(self, name: str) -> int:
        layout, raw = self.formats.get(self.event), self.batch.raw(self.index)
        field = layout and layout.field(name)
        if not layout or not field or field.offset + field.size > len(raw):
            return -1
        return int.from_bytes(field.content(raw, layout.kernel), layout.kernel.byte_order)

    def instruction(self) -> bytes | None:
        return next((each.encoding for each in self.instructions.sampled()), None)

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
        batch, index, value, attr = self.batch, self.index, self.value, self.record.attr
        thread, recorded = self.session.threads[batch.threads[index]], attr.sample_type
        entries: Entries = {
            "id": value(SampleType.ID) or ALL_BITS,
            "stream_id": value(SampleType.STREAM_ID) or ALL_BITS,
            "pid": thread.pid,
            "tid": thread.tid,
            "cpu": batch.cpus[index],
            "ip": batch.ips[index],
            "time": self.time,
            "period": batch.periods[index],
            "phys_addr": value(SampleType.PHYS_ADDR),
            "addr": batch.data_addresses[index],
        }
        counts = self.record.counts() or _NO_COUNTS
        if ReadFormat.TOTAL_TIME_ENABLED in attr.read_format:
            entries["time_enabled"] = counts[0].time_enabled
        if ReadFormat.TOTAL_TIME_RUNNING in attr.read_format:
            entries["time_running"] = counts[0].time_running
        source = value(SampleType.DATA_SRC) if SampleType.DATA_SRC in recorded else _NO_DATA_SOURCE
        entries |= {
            "values": [(count.id, count.value, count.lost) for count in counts],
            "weight": value(SampleType.WEIGHT),
            "ins_lat": self.record.latency(2),
            "transaction": value(SampleType.TRANSACTION),
            "datasrc": source,
            "datasrc_decode": self._describe(source),
            "cpumode": self.misc & Misc.CPU_MODE_MASK,
        }
        if SampleType.ADDR in recorded and self.session.events[self.event].counts_faults:
            entries["addr_correlates_sym"] = True
            place = self._frame_location(batch.data_frames[index], batch.data_addresses[index])
            entries |= {f"addr_{name}": each for name, each in place.items()}
        return entries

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
        symbol, levels = self.session.names.symbol(frame), []
        for level in self.session.names.levels(frame):
            entries: Entries = {}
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


def _attr_bytes(attr: EventAttr) -> bytes:
    return attr.pack(sys.byteorder == "big", attr.size).ljust(ATTR_SIZES[-1], b"\0")


def _symbol_text(location: Entries) -> str:
    return f"{location['symbol']}+{location['symoff']:#x}" if "symbol" in location else "[unknown]"
