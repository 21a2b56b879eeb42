"""The lines that `script` prints for a sample."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import cython

from reperf.perfdata.constants import RecordType
from reperf.perfdata.events import Event
from reperf.text import printable
from reperf.tuples import NamedTuple
from reperf.unwind.outcome import StopReason
from reperf.views.script.branch_text import FIELDS as BRANCH_FIELDS
from reperf.views.script.fields import FIELDS, Place
from reperf.views.script.frame_text import FrameStyle
from reperf.views.script.record_text import record_text

if TYPE_CHECKING:
    from reperf.session.session import Session

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.text_buffer import TextBuffer, TextTable
    from reperf.base.types import I32, I64, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.side_records import SideRecords
    from reperf.views.script.branch_text import BranchText
    from reperf.views.script.field_text import FieldText
    from reperf.views.script.frame_text import FrameText
    from reperf.views.script.trace_text import TraceText

# What is shown of an event's samples.
CPU, TIME, PERIOD, TRACE, ADDR, OWN_TEXTS, IP, UNWIND, BRANCHES, CHAIN, DATA_FRAME, HIDDEN = [
    1 << bit for bit in range(12)
]
BEFORE_TIME, AFTER_ADDRESS, AFTER_STACK, LAST = map(int, Place)
SWITCH, SWITCH_CPU_WIDE = int(RecordType.SWITCH), int(RecordType.SWITCH_CPU_WIDE)
SPACE, ZERO, NEWLINE, TAB, DOT, COLON, OPENING, CLOSING = b" 0\n\t.:[]"


class ScriptOptions(NamedTuple):
    fields: tuple[str, ...] = ()  # the value of each -F
    chains: bool = True
    nanoseconds: bool = False
    full_source_paths: bool = False
    side_records: frozenset[int] = frozenset()
    times_since: str = ""  # "first" or "previous"
    last_functions: frozenset[str] = frozenset()  # their callers are left out
    max_blocks: int = 0  # of the code before a sample


def names_data_addresses(event: Event, fields: frozenset[str]) -> bool:
    """As in perf, only the address of a page fault is given a symbol and an object."""
    return event.counts_faults and "addr" in fields and not fields.isdisjoint(("sym", "dso"))


class SampleText:
    def __init__(
        self, session: Session, options: ScriptOptions, fields: list[frozenset[str]]
    ) -> None:
        """`fields` are those of each event."""
        self.session = session
        self.options = options
        self.fields = fields
        self.layouts = session.recording.layouts
        self.order = session.recording.order
        self.nanoseconds = options.nanoseconds
        self.texts = TextTable()
        self.traces = TraceText(session)
        self.who = Interner()
        self.who_texts = IntList()
        self.switches = Interner()
        self.switch_texts = IntList()
        self.shows_type = IntList([kind in options.side_records for kind in range(RecordType.ATTR)])
        self.judges_cpus = bool(session.options.filters.cpus)
        self.next_sample = self.next_record = 0  # of the batch
        self.own_texts: FieldText | None = None
        if [name for own in fields for name in own if FIELDS[name].form]:
            self.own_texts = FieldText(session, options, fields)
        self.stop_texts = IntList(
            [
                self._text(
                    f"[stack {stop.label}]"
                    if stop <= StopReason.ROOT
                    else f"[stack cut: {stop.label}]"
                )
                for stop in StopReason
            ]
        )
        self.shown = IntList(
            [self._shown(*pair) for pair in zip(session.events, fields, strict=True)]
        )
        width = max([len(event.name) for event in session.events])
        self.event_names = IntList()
        self.chain_styles = IntList()
        self.flat_styles = IntList()
        self.data_styles = IntList()
        styles: dict[FrameStyle, int] = {}
        for event, own in zip(session.events, fields, strict=True):
            self.event_names.append(
                self._text(f"{printable(event.name):>{width}}: " if "event" in own else "")
            )
            style = FrameStyle(own - {"cpu", "period", "trace"}, False, options.full_source_paths)
            self.flat_styles.append(styles.setdefault(style, len(styles)))
            self.chain_styles.append(styles.setdefault(style._replace(in_chain=True), len(styles)))
            data_style = style._replace(fields=style.fields - {"srcline"})
            self.data_styles.append(styles.setdefault(data_style, len(styles)))
        self.frames = FrameText(session, list(styles))
        with_branches = [own for own in fields if not own.isdisjoint(BRANCH_FIELDS)]
        self.branches = BranchText(session, with_branches[0]) if with_branches else None

    def prepare(self, batch: SampleBatch) -> None:
        """Formats what is new in the batch, whose frames must have been named."""
        sample: I64
        if self.branches is not None:
            self.branches.prepare(batch)
        if self.own_texts is not None:
            self.own_texts.begin(batch)
        self.traces.begin(batch)
        self.next_sample = self.next_record = 0
        for sample in range(batch.count):
            self.prepare_sample(batch, sample)

    def prepare_sample(self, batch: SampleBatch, sample: I64) -> I32:
        event: I32 = batch.events.items[sample]
        shown: I32 = self.shown.items[event]
        self.who_text(event, batch.threads.items[sample])
        if self.own_texts is not None and shown & OWN_TEXTS:
            self.own_texts.prepare(batch, sample)
        if shown & TRACE:
            self.traces.prepare(batch, sample)
        return 0

    def who_text(self, event: I32, thread: I32) -> I32:
        """The number in `texts` of the start of a thread's lines."""
        number: I32 = self.who.intern(event, thread)
        if number == self.who_texts.count:
            known = self.session.threads[thread]
            self.who_texts.append(self._text(self._who(event, known.comm, known.pid, known.tid)))
        return self.who_texts.items[number]

    def add_lines(
        self, out: TextBuffer, batch: SampleBatch, record_times: Mapping[int, int], size: I64
    ) -> bool:
        """Goes on with the batch's samples and records. True if it stopped at `size` bytes."""
        records: SideRecords = batch.side_records
        while out.size < size:
            has_record: cython.bint = self.next_record < records.following.count
            end: I64 = records.following.items[self.next_record] if has_record else batch.count
            if self.next_sample < end:
                self.next_sample = self.add_samples(out, batch, self.next_sample, end, size)
            elif has_record:
                self.add_record(out, records, self.next_record, record_times)
                self.next_record += 1
            else:
                return False
        return True

    def add_samples(
        self, out: TextBuffer, batch: SampleBatch, first: I64, last: I64, size: I64
    ) -> I64:
        """Stops early once `out` has `size` bytes. Returns the first sample that is left."""
        with cython.nogil:
            self.frames.forget_chain()
            while first < last and out.size < size:
                self.add_sample(out, batch, first)
                first += 1
        return first

    def add_sample(self, out: TextBuffer, batch: SampleBatch, sample: I64) -> I32:
        event: I32 = batch.events.items[sample]
        shown: I32 = self.shown.items[event]
        if shown & HIDDEN:
            return 0
        out.add_text(
            self.texts, self.who_texts.items[self.who.find(event, batch.threads.items[sample])]
        )
        self.add_cpu(out, shown, batch.cpus.items[sample])
        if self.own_texts is not None and shown & OWN_TEXTS:
            self.own_texts.add(out, sample, BEFORE_TIME)
        self.add_time(out, shown, batch.times.items[sample])
        if shown & PERIOD:
            out.add_decimal(batch.periods.items[sample], 10, SPACE)
            out.add_byte(SPACE)
        out.add_text(self.texts, self.event_names.items[event])
        if shown & TRACE:
            self.traces.add(out, sample)
        if shown & DATA_FRAME:
            self.frames.add(
                out,
                self.data_styles.items[event],
                batch.data_frames.items[sample],
                batch.data_addresses.items[sample],
            )
        elif shown & ADDR:
            out.add_hex(batch.data_addresses.items[sample], 16)
        if self.own_texts is not None and shown & OWN_TEXTS:
            self.own_texts.add(out, sample, AFTER_ADDRESS)
        if shown & CHAIN:
            out.add_byte(NEWLINE)
            self.frames.add_chain(out, self.chain_styles.items[event], batch, sample)
        elif shown & IP:
            out.add_byte(SPACE)
            self.frames.add(
                out,
                self.flat_styles.items[event],
                batch.leaves.items[sample],
                batch.ips.items[sample],
            )
        if shown & UNWIND:
            out.add_byte(TAB if shown & CHAIN else SPACE)
            out.add_text(self.texts, self.stop_texts.items[batch.stops.items[sample]])
            if shown & CHAIN:
                out.add_byte(NEWLINE)
        if self.own_texts is not None and shown & OWN_TEXTS:
            self.own_texts.add(out, sample, AFTER_STACK)
        if self.branches is not None and shown & BRANCHES:
            self.branches.add(out, batch, sample)
        if self.own_texts is not None and shown & OWN_TEXTS:
            self.own_texts.add(out, sample, LAST)
        return out.add_byte(NEWLINE)

    def add_record(
        self, out: TextBuffer, records: SideRecords, index: I64, times: Mapping[int, int]
    ) -> I32:
        kind: I32 = records.type_of(index)
        if not self.shows_type.items[kind]:
            return 0
        ids: SampleDecoder = records.sample_id(index)
        if self.judges_cpus and not self.session.options.filters.keeps_cpu(ids.cpu):
            return 0
        thread: I32 = records.threads.items[index]
        shown: I32 = self.shown.items[ids.event]
        known = self.session.threads[thread]
        if (ids.pid != known.pid or ids.tid != known.tid) and self.layouts.has_sample_ids:
            out.add_bytes(self._who(ids.event, known.comm, ids.pid, ids.tid).encode())
        else:
            out.add_text(self.texts, self.who_text(ids.event, thread))
        self.add_cpu(out, shown, ids.cpu)
        if self.own_texts is not None:
            self.own_texts.add_before_time(out, ids.event, kind, records.misc_of(index), ids.time)
        self.add_time(out, shown, times.get(index, ids.time))
        if kind in (SWITCH, SWITCH_CPU_WIDE):
            out.add_text(self.texts, self.switch_text(records, index))
        else:
            out.add_bytes(record_text(records.record(index), self.order).encode())
        return out.add_byte(NEWLINE)

    def switch_text(self, records: SideRecords, index: I64) -> I32:
        """Its number in `texts`. A recording may have millions of switches, but few that differ."""
        kind: I32 = records.type_of(index)
        header: I32 = (kind << 16) | records.misc_of(index)
        other_thread: U64 = records.first_word(index) if kind == SWITCH_CPU_WIDE else 0
        number: I32 = self.switches.intern(header, other_thread)
        if number == self.switch_texts.count:
            self.switch_texts.append(self._text(record_text(records.record(index), self.order)))
        return self.switch_texts.items[number]

    def add_cpu(self, out: TextBuffer, shown: I32, cpu: I32) -> I32:
        if shown & CPU:
            out.add_byte(OPENING)
            out.add_decimal(max(cpu, 0), 3, ZERO)
            out.add_byte(CLOSING)
            out.add_byte(SPACE)
        return 0

    def add_time(self, out: TextBuffer, shown: I32, time: U64) -> I32:
        if shown & TIME:
            out.add_decimal(time // 1_000_000_000, 5, SPACE)
            out.add_byte(DOT)
            fraction: U64 = time % 1_000_000_000
            out.add_decimal(
                fraction if self.nanoseconds else fraction // 1000,
                9 if self.nanoseconds else 6,
                ZERO,
            )
            out.add_byte(COLON)
            out.add_byte(SPACE)
        return 0

    def _text(self, text: str) -> int:
        return self.texts.add(text.encode())

    def _shown(self, event: Event, fields: frozenset[str]) -> int:
        bits = {
            "cpu": CPU,
            "time": TIME,
            "period": PERIOD,
            "addr": ADDR,
            "ip": IP,
            "unwind": UNWIND,
        }
        shown = sum([bit for name, bit in bits.items() if name in fields]) if fields else HIDDEN
        if "trace" in fields and event.is_tracepoint:
            shown |= TRACE
        if "ip" in fields and event.has_callchains and self.options.chains:
            shown |= CHAIN
        if [name for name in fields if FIELDS[name].form]:
            shown |= OWN_TEXTS
        if not fields.isdisjoint(BRANCH_FIELDS):
            shown |= BRANCHES
        return shown | DATA_FRAME if names_data_addresses(event, fields) else shown

    def _who(self, event: I32, comm: str, pid: int, tid: int) -> str:
        fields, text = self.fields[event], ""
        if "comm" in fields:
            name = printable(comm)
            padding = 0 if self.shown.items[event] & CHAIN else 16 - len(name.encode())
            text = f"{' ' * padding}{name} "
        if "pid" in fields and "tid" in fields:
            return f"{text}{pid:7}/{tid:<7} "
        if "pid" in fields or "tid" in fields:
            return f"{text}{pid if 'pid' in fields else tid:7} "
        return text
