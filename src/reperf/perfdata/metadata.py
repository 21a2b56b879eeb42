"""What a recording says about itself: in its header, or in a pipe as records along the way."""

import logging
import os
import struct

from reperf.errors import CorruptInput, LimitExceeded
from reperf.objects.build_id import BuildId
from reperf.perfdata import features
from reperf.perfdata.attr import ATTR_SIZES, EventAttr
from reperf.perfdata.constants import (
    AttrFlag,
    BranchSampleType,
    CpuMode,
    EventType,
    Feature,
    RecordType,
)
from reperf.perfdata.events import Event, default_name
from reperf.perfdata.features import BuildIdEntry, FeatureReader
from reperf.perfdata.header import MAX_EVENTS, MAX_SECTION_SIZE
from reperf.perfdata.layouts import SampleLayouts
from reperf.perfdata.notes import (
    JIT_NOTES,
    NOTE_KINDS,
    TRAILER_SIZE,
    Notes,
    is_map_note,
    size_before_trailer,
)
from reperf.text import decode_name

log = logging.getLogger(__name__)

_FULL_ATTR_RECORD = 65000
_UPDATE_NAME = 2
# Small records that whoever rewrites a recording should carry over.
_KEPT_RECORDS = (
    RecordType.ID_INDEX,
    RecordType.THREAD_MAP,
    RecordType.CPU_MAP,
    RecordType.EVENT_UPDATE,
    RecordType.TIME_CONV,
)
_MAX_KEPT_RECORDS = 4096
_STAT_RECORDS = (RecordType.STAT_CONFIG, RecordType.STAT, RecordType.STAT_ROUND)


class Metadata:
    def __init__(self, name: str, big_endian: bool, is_quiet: bool = False) -> None:
        self.name = name
        self.is_quiet = is_quiet  # about flaws, which another reading reports
        self.big_endian = big_endian
        self.order = ">" if big_endian else "<"
        self.ended_at: float | None = None  # when its file was last written; a stream has none
        self.events: list[Event] = []
        self.stored_attrs: list[bytes] = []
        self.layouts = SampleLayouts()
        self.features: dict[int, bytes] = {}
        self.build_id_entries: list[BuildIdEntry] = []
        self.build_ids: dict[str, BuildId] = {}
        self.tool_records: list[bytes] = []
        self.stat_records: list[bytes] = []  # until somebody takes them
        self.notes = Notes(self.order)
        self._has_jit_files = False
        self._keeps_map_notes = True
        self._kept_records = 0  # but for notes, of which none may be dropped
        self._events_with_more_ids: dict[bytes, int] = {}

    def feature(self, number: Feature) -> FeatureReader | None:
        data = self.features.get(number)
        return FeatureReader(data, f"{self.name}: {number.name}", self.big_endian) if data else None

    def text(self, number: Feature) -> str:
        """A feature that is one string; empty if the recording lacks it."""
        reader = self.feature(number)
        return reader.string() if reader else ""

    @property
    def is_ours(self) -> bool:
        """Whether reperf recorded it. One that was cut short has lost its features."""
        return b"reperf" in self.features.get(Feature.VERSION, b"") or self.notes.file_count > 0

    @property
    def shares_rings(self) -> bool:
        """Whether mappings went through the samples' rings, and so may have been lost with them."""
        return self.notes.shares_rings or not self.is_ours

    @property
    def is_described_last(self) -> bool:
        """Whether perf wrote its threads and mappings at the end, as they were then.

        With --overwrite, each ring's records also come last and run backward in time.
        """
        if any(AttrFlag.WRITE_BACKWARD in event.attr.flags for event in self.events):
            return True
        return not self.is_ours and b"--tail" in self.features.get(Feature.CMDLINE, b"")

    @property
    def holds_counts(self) -> bool:
        """Whether `stat record` made it. In a pipe, only the records tell."""
        return Feature.STAT in self.features or bool(self.stat_records)

    def pmu_names(self) -> dict[int, str]:
        """Those of the recorded machine, by event type."""
        reader = self.feature(Feature.PMU_MAPPINGS)
        return {reader.u32(): reader.string() for _ in range(reader.u32())} if reader else {}

    def add_event(self, stored_attr: bytes, ids: tuple[int, ...]) -> None:
        if len(self.events) >= MAX_EVENTS:
            raise LimitExceeded(f"{self.name}: more than {MAX_EVENTS} events")
        if len(self.events) != len(self.stored_attrs):
            raise CorruptInput(f"{self.name}: an event is declared after the first samples")
        attr = EventAttr.parse(stored_attr, self.big_endian)
        self.layouts.add_event(attr)
        self.layouts.add_ids(len(self.events), ids)
        self.events.append(Event(default_name(attr), attr, ids))
        self.stored_attrs.append(stored_attr)

    def add_feature(self, number: int, data: bytes) -> None:
        self.features[number] = data
        if number == Feature.BUILD_ID:
            entries, is_sound = features.parse_build_ids(data, self.order)
            if not is_sound and not self.is_quiet:
                log.warning(
                    "%s: its table of build ids is malformed; read what is whole", self.name
                )
            for entry in entries:
                self._add_build_id(entry)
            self._drop_ambiguous_ids(entries)
        elif number == Feature.EVENT_DESC and (reader := self.feature(Feature.EVENT_DESC)):
            for position, (name, ids) in enumerate(features.event_descriptions(reader)):
                self._rename(self.layouts.event_of(ids[0]) if ids else position, name)
        elif number == Feature.GROUP_DESC and (reader := self.feature(Feature.GROUP_DESC)):
            for name, leader, size in features.groups(reader):
                self._add_group(name, range(leader, min(leader + size, len(self.events))))

    def _add_group(self, name: str, members: range) -> None:
        # If one member logs its counter with branches, every member's samples have room for it.
        attrs = [self.events[index].attr for index in members]
        has_counters = any(BranchSampleType.COUNTERS in attr.branch_sample_type for attr in attrs)
        for index in members:
            self.events[index] = self.events[index]._replace(leader=members[0], group_name=name)
            if has_counters:
                self.layouts.add_branch_type(index, BranchSampleType.COUNTERS)

    def add_record(self, kind: int, record: bytes) -> None:
        """Takes in a record that the recording tool wrote. Raises struct.error if it is short."""
        if kind == RecordType.ATTR:
            self._add_attr_record(record)
        elif kind == RecordType.FEATURE:
            self.add_feature(struct.unpack_from(self.order + "Q", record, 8)[0], record[16:])
        elif kind == RecordType.BUILD_ID:
            self._add_build_id(features.parse_build_id(record, self.order))
        elif kind == RecordType.EVENT_UPDATE:
            update, event_id = struct.unpack_from(self.order + "QQ", record, 8)
            if update in NOTE_KINDS:
                if not (update in JIT_NOTES and self._has_jit_files):
                    self.notes.add(update, record)
                    if self._keeps_map_notes or not is_map_note(record, self.order):
                        self.tool_records.append(record)
                return
            if update == _UPDATE_NAME and (event_id or len(self.events) == 1):
                self._rename(self.layouts.event_of(event_id), decode_name(record[24:]))
        elif kind == RecordType.ID_INDEX:
            (count,) = struct.unpack_from(self.order + "Q", record, 8)
            for at in range(16, len(record) - 31, 32)[:count]:
                event_id, ring = struct.unpack_from(self.order + "QQ", record, at)
                self.layouts.set_ring(event_id, ring & 0xFFFF)
        elif kind in _STAT_RECORDS:
            self.stat_records.append(record)
        elif kind == RecordType.EVENT_TYPE:
            (config,) = struct.unpack_from(self.order + "Q", record, 8)
            self.name_tracepoints({config: decode_name(record[16:])})
        if kind in _KEPT_RECORDS and self._kept_records < _MAX_KEPT_RECORDS:
            self._kept_records += 1
            self.tool_records.append(record)

    def read_last_notes(self, descriptor: int, end: int) -> None:
        """`end` is that of the records. The JIT files come last there, but are needed first."""
        end -= TRAILER_SIZE
        if end > 0:
            size = size_before_trailer(os.pread(descriptor, TRAILER_SIZE, end), self.order)
            if 0 < size <= min(end, MAX_SECTION_SIZE):
                self._add_notes(os.pread(descriptor, size, end - size))
                self._has_jit_files = True

    def drop_map_notes(self) -> None:
        """From `tool_records`, now and as they come. Only a reader that copies them needs them."""
        self._keeps_map_notes = False
        kept = (each for each in self.tool_records if not is_map_note(each, self.order))
        self.tool_records = list(kept)

    def name_tracepoints(self, names: dict[int, str]) -> None:
        """Names, by their ids, the tracepoints that the recording left unnamed."""
        for index, (name, attr, *_) in enumerate(self.events):
            if attr.type == EventType.TRACEPOINT and name == default_name(attr):
                self._rename(index, names.get(attr.config, ""))

    def _add_attr_record(self, record: bytes) -> None:
        size = struct.unpack_from(self.order + "I", record, 12)[0] or ATTR_SIZES[0]
        if not ATTR_SIZES[0] <= size <= len(record) - 8:
            raise CorruptInput(f"{self.name}: an event's attribute has the impossible size {size}")
        stored = record[8 : 8 + size]
        ids = struct.unpack_from(f"{self.order}{(len(record) - 8 - size) // 8}Q", record, 8 + size)
        index = self._events_with_more_ids.pop(stored, None)
        if index is not None:
            # More ids than one record has room for.
            self.layouts.add_ids(index, ids)
            self.events[index] = self.events[index]._replace(ids=self.events[index].ids + ids)
        else:
            index = len(self.events)
            self.add_event(stored, ids)
        if len(record) > _FULL_ATTR_RECORD:
            self._events_with_more_ids[stored] = index

    def _add_notes(self, section: bytes) -> None:
        start = 0
        try:
            while start < len(section):
                (size,) = struct.unpack_from(self.order + "6xH", section, start)
                record = section[start : start + size]
                if not is_map_note(record, self.order):  # the whole map is here too
                    self.add_record(RecordType.EVENT_UPDATE, record)
                start += size
        except struct.error:
            if not self.is_quiet:
                log.warning("%s: its JIT files are damaged; read what is whole", self.name)

    def _drop_ambiguous_ids(self, entries: list[BuildIdEntry]) -> None:
        """perf lists a path once for each container, and does not say which id is whose."""
        for path, build_id, mode in entries:
            is_file = mode == CpuMode.USER and path.startswith("/") and any(build_id.data)
            if is_file and self.build_ids.get(path, build_id) != build_id:
                del self.build_ids[path]

    def _add_build_id(self, entry: BuildIdEntry) -> None:
        self.build_id_entries.append(entry)
        if entry.mode not in (CpuMode.GUEST_KERNEL, CpuMode.GUEST_USER) and any(
            entry.build_id.data
        ):
            self.build_ids[entry.path] = entry.build_id

    def _rename(self, index: int, name: str) -> None:
        if name and 0 <= index < len(self.events):
            self.events[index] = self.events[index]._replace(name=name)
