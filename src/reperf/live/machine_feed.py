"""Keeps a Machine up to date with the side band of a recording that is being made."""

import heapq
import struct
from itertools import count

from reperf.base.cursor import Cursor
from reperf.machine.code_loads import NEVER
from reperf.machine.machine import MACHINE_RECORDS, Machine
from reperf.machine.naming import user_object
from reperf.objects.identity import ObjectKind
from reperf.objects.options import SymbolOptions
from reperf.perfdata.constants import RECORD_HEADER_SIZE, Misc, RecordType
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.records import Mmap, Record, SampleId, parse_body
from reperf.perfdata.samples import SampleDecoder

_HEADER = struct.Struct("=IHH")


class MachineFeed:
    """Records arrive ring by ring, and wait here until the samples have caught up with them."""

    def __init__(self, metadata: Metadata, symbols: SymbolOptions) -> None:
        self.machine = Machine(metadata, symbols)
        self._metadata = metadata
        self._waiting: list[tuple[int, int, Record]] = []  # a heap, by time and then by arrival
        self._arrivals = count()
        self._newest = self._newest_before_round = 0

    def add(self, records: bytes) -> None:
        metadata = self._metadata
        ids = SampleDecoder(Cursor(records, metadata.name, metadata.big_endian), metadata.layouts)
        end = 0
        while (start := end) < len(records):
            kind, misc, size = _HEADER.unpack_from(records, start)
            end += size
            is_data = kind == RecordType.MMAP2 and misc & Misc.MMAP_DATA
            if kind >= RecordType.ATTR:
                metadata.add_record(kind, records[start:end])
            elif kind == RecordType.LOST or (kind in MACHINE_RECORDS and not is_data):
                data = records[start:end]
                ids.read_sample_id(start)
                body = parse_body(kind, misc, data[RECORD_HEADER_SIZE:], metadata.order)
                sample_id = SampleId(ids.event, ids.pid, ids.tid, ids.time, ids.cpu)
                self._hold(Record(kind, misc, sample_id, body, data))
        metadata.tool_records.clear()  # nobody is going to copy them
        self.machine.learn_build_ids()

    def advance(self, time: int) -> int:
        """Applies the records up to this time, and returns that of the next."""
        while self._waiting and self._waiting[0][0] <= time:
            record = heapq.heappop(self._waiting)[2]
            if record.type != RecordType.LOST:
                self.machine.apply(record)
                if isinstance(record.body, Mmap):
                    self._metadata.notes.forget_place(record.body, record.sample_id.time)
            elif record.misc & Misc.LOST_SIDE_BAND:
                self.machine.doubt_mappings(record)
        return self._waiting[0][0] if self._waiting else NEVER

    def end_round(self) -> None:
        """No sample that is still to come is older than a record of the round before."""
        self.advance(self._newest_before_round)
        self._newest_before_round = self._newest

    def _hold(self, record: Record) -> None:
        body, time = record.body, record.sample_id.time
        # A JIT maps its dump before it writes any code into it, so there is nothing to read yet.
        if isinstance(body, Mmap) and user_object(body, True)[0].kind is ObjectKind.JITDUMP:
            return
        heapq.heappush(self._waiting, (time, next(self._arrivals), record))
        self._newest = max(self._newest, time)
