"""Copies a recording in time order, adding build ids or turning stack copies into callchains."""

import logging
from collections.abc import Container, Iterable
from functools import partial
from typing import BinaryIO

from reperf.errors import ReperfError
from reperf.inject.build_ids import BuildIdFinder
from reperf.inject.jitdumps import outside_jitdumps
from reperf.inject.plain_chains import ChainConverter
from reperf.objects.jit_files import CapturedFile
from reperf.perfdata import notes
from reperf.perfdata.constants import CpuMode, Feature, RecordType
from reperf.perfdata.encoding import Encoder, StoredEvent
from reperf.perfdata.features import BuildIdEntry
from reperf.perfdata.fields.unwound_chains import with_plain_chains
from reperf.perfdata.reader import Recording
from reperf.perfdata.writer import FileWriter, PipeWriter
from reperf.profile.model import Profile
from reperf.profile.quality.cut_stacks import cut_stack_notices
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.session.session import Session
from reperf.text import printable
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

_KERNEL_RECORDS = frozenset(range(RecordType.ATTR))
_LAYOUT_FEATURES = (Feature.COMPRESSED, Feature.DIR_FORMAT, Feature.BUILD_ID)
_CANNOT_CARRY = {
    RecordType.AUXTRACE: "hardware traces",
    RecordType.STAT: "counter readings",
    RecordType.SCHEDSTAT_CPU: "scheduler statistics",
}
# A round ends by the samples alone, so that the output is the same however they were batched.
_ROUND_SAMPLES = 4096
_ROUND_NANOSECONDS = 100_000_000


class RewriteOptions(NamedTuple):
    convert_callchains: bool = False
    build_ids: bool = False
    all_build_ids: bool = False  # also for the objects that no sample reaches
    ids_in_mappings: bool = False  # besides in the header; it needs `all_build_ids`
    jitdumps: bool = False


def rewrite(session: Session, options: RewriteOptions, output: BinaryIO, as_pipe: bool) -> None:
    recording = session.recording
    if options.convert_callchains and not any(event.has_stack_copies for event in session.events):
        raise ReperfError(f"{recording.name}: it has no stack copies, so nothing to convert")
    profile = session.run(_Rewriter(session, options, output, as_pipe), warn=False)
    if options.convert_callchains:
        for notice in cut_stack_notices(profile):
            log.warning("%s", printable(notice))


class _Rewriter(Sink):
    def __init__(
        self, session: Session, options: RewriteOptions, output: BinaryIO, as_pipe: bool
    ) -> None:
        stacks = options.convert_callchains or options.build_ids
        super().__init__(
            Needs(stacks, branches=options.build_ids, side_records=_KERNEL_RECORDS, verbatim=True)
        )
        self._converter = ChainConverter(session) if options.convert_callchains else None
        wants_ids = options.build_ids or options.all_build_ids
        self._finder = BuildIdFinder(session, options.all_build_ids) if wants_ids else None
        self._copy = _Copy(session.recording, options.convert_callchains, output, as_pipe)
        self._stamps_mappings = options.ids_in_mappings
        self._jitdumps = outside_jitdumps(session) if options.jitdumps else ()

    def add(self, batch: SampleBatch) -> None:
        self._copy.catch_up(self._finder.entries(batch) if self._finder else [])
        record = partial(self._converter.record, batch) if self._converter else batch.record
        self._copy.add(list(map(record, range(len(batch)))), batch.times, self._others(batch))

    def _others(self, batch: SampleBatch) -> Iterable[tuple[int, bytes]]:
        records = batch.side_records
        if self._finder and self._stamps_mappings:
            return [(following, self._finder.stamped(record)) for following, record in records]
        return zip(records.following, map(records.bytes_of, range(len(records))), strict=True)

    def finish(self, profile: Profile) -> Profile:
        self._copy.finish(self._jitdumps, self._finder.withdrawn() if self._finder else ())
        if self._finder:
            self._finder.warn()
        return profile


class _Copy:
    """The output, kept in step with what a pipe says about itself along the way."""

    def __init__(
        self, recording: Recording, converts: bool, output: BinaryIO, as_pipe: bool
    ) -> None:
        self._recording = recording
        self._encoder = Encoder(recording.big_endian)
        self._events = _stored_events(recording, converts)
        self._build_ids: dict[tuple[str, int], BuildIdEntry] = {}
        self._entries_seen = self._tool_records_seen = 0
        self._jit_notes: list[bytes] = []
        self._round_samples = self._round_time = 0
        self._writer = (
            PipeWriter(output, self._events, self._features(), recording.big_endian)
            if as_pipe
            else FileWriter(output, self._events, recording.big_endian)
        )

    def catch_up(self, found: list[BuildIdEntry]) -> None:
        """Writes what must come before the next samples."""
        recording = self._recording
        counts, order = recording.record_counts, recording.order
        for kind, what in _CANNOT_CARRY.items():
            if counts[kind]:
                raise ReperfError(f"{recording.name}: it holds {what}, which inject would lose")
        if len(recording.events) != len(self._events):
            raise ReperfError(f"{recording.name}: it declares an event after its first samples")
        for record in recording.tool_records[self._tool_records_seen :]:
            if isinstance(self._writer, PipeWriter) or not notes.is_jit_note(record, order):
                self._writer.write(record)
            elif not notes.size_before_trailer(record[: notes.TRAILER_SIZE], order):
                self._jit_notes.append(record)
        self._tool_records_seen = len(recording.tool_records)
        for entry in [*recording.build_id_entries[self._entries_seen :], *found]:
            if self._build_ids.get((entry.path, entry.mode)) != entry:
                self._build_ids[entry.path, entry.mode] = entry
                if isinstance(self._writer, PipeWriter):
                    self._writer.write(self._encode(entry, RecordType.BUILD_ID))
        self._entries_seen = len(recording.build_id_entries)

    def add(
        self, samples: list[bytes], times: Iterable[int], others: Iterable[tuple[int, bytes]]
    ) -> None:
        """Each of the `others` comes with the sample that it precedes."""
        for index, time in enumerate(times):
            self._round_samples += 1
            if self._round_samples >= _ROUND_SAMPLES or time >= self._round_time:
                if self._round_time:
                    samples[index] += self._encoder.record(RecordType.FINISHED_ROUND)
                self._round_samples, self._round_time = 0, time + _ROUND_NANOSECONDS
        records: list[bytes] = []
        written = 0
        for precedes, record in others:
            if precedes > written:
                records += samples[written:precedes]
                written = precedes
            records.append(record)
        self._writer.write(b"".join(records + samples[written:]))

    def finish(self, jit_files: Iterable[CapturedFile], unlisted: Container[str]) -> None:
        """It is too late for a stream to take `jit_files`, or to lose the `unlisted` paths' ids."""
        self.catch_up([])
        self._build_ids = {
            key: each for key, each in self._build_ids.items() if each.path not in unlisted
        }
        if self._recording.is_cut_short and not self._recording.notes.was_cut_short:
            self._writer.write(notes.encode_cut_short(self._encoder))
        self._writer.write(self._encoder.record(RecordType.FINISHED_ROUND))
        if isinstance(self._writer, FileWriter):
            for file in jit_files:
                self._jit_notes += notes.encode_captured(self._encoder, file)
            if size := sum(map(len, self._jit_notes)):
                self._writer.write(*self._jit_notes, notes.encode_trailer(self._encoder, size))
            self._writer.finish(self._features())

    def _features(self) -> dict[int, bytes]:
        recording = self._recording
        features = {
            number: data
            for number, data in recording.features.items()
            if number not in _LAYOUT_FEATURES and 0 < number < 256
        }
        names = [event.name for event in recording.events]
        features[Feature.EVENT_DESC] = self._encoder.event_descriptions(self._events, names)
        if self._build_ids:
            features[Feature.BUILD_ID] = b"".join(map(self._encode, self._build_ids.values()))
        return features

    def _encode(self, entry: BuildIdEntry, kind: int = 0) -> bytes:
        mode = CpuMode(entry.mode) if entry.mode <= max(CpuMode) else CpuMode.UNKNOWN
        return self._encoder.build_id(entry.path, entry.build_id, mode, kind)


def _stored_events(recording: Recording, converts: bool) -> list[StoredEvent]:
    """No larger than they need be, since an older perf refuses a newer size."""
    attrs = [
        with_plain_chains(event.attr) if converts and event.has_stack_copies else event.attr
        for event in recording.events
    ]
    size = max(len(attr.pack(recording.big_endian)) for attr in attrs)
    return [
        StoredEvent(attr.pack(recording.big_endian, size), event.ids)
        for attr, event in zip(attrs, recording.events, strict=True)
    ]
