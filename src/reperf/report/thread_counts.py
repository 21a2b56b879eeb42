"""What each thread counted in all, from the READ records that `record -s` asks for."""

import logging
import struct
from collections import Counter

from reperf.base.cursor import Cursor
from reperf.perfdata.constants import RecordType
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.sample_record import read_counts
from reperf.profile.model import Profile
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink

log = logging.getLogger(__name__)


class ThreadCounts(Sink):
    def __init__(self, recording: Metadata) -> None:
        super().__init__(Needs(side_records=frozenset({RecordType.READ})))
        self._recording = recording
        self.counts: dict[tuple[int, int], Counter[int]] = {}  # by pid and tid, then by event

    def add(self, batch: SampleBatch) -> None:
        recording = self._recording
        for record in batch.side_records.of_type(RecordType.READ):
            event = record.sample_id.event
            data = Cursor(record.data, recording.name, recording.big_endian)
            readings = read_counts(data, 16, recording.events[event].attr.read_format)
            pid, tid = struct.unpack_from(recording.order + "ii", record.data, 8)
            own = self.counts.setdefault((pid, tid), Counter())
            for reading in readings:
                named = recording.layouts.event_of(reading.id) if reading.id else -1
                own[event if named < 0 else named] += reading.value

    def finish(self, profile: Profile) -> Profile:
        if not self.counts:
            log.warning("%s holds no counts of child threads: record with -s", self._recording.name)
        return profile
