"""The samples of `data convert --to-json`, each on a line of its own."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from typing import BinaryIO

import cython

from reperf.profile.names import Function
from reperf.profile.sinks.needs import Needs
from reperf.session.session import Session
from reperf.session.tracepoints import tracepoint_events
from reperf.text import printable

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.text_buffer import TextBuffer, TextTable
    from reperf.base.types import I32, I64
    from reperf.export.perf_json_fields import JsonFields
    from reperf.export.stream import Stream
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.sink import Sink

ZERO = ord("0")
NOT_MADE = -1
_SAMPLE_KEYS = ("timestamp", "pid", "tid", "comm", "event", "period", "callchain")


def _members(values: Mapping[str, object]) -> bytes:
    """What adds them to an object that has some already."""
    return f", {json.dumps(values).removeprefix('{').removesuffix('}')}".encode() if values else b""


class JsonSamples(Sink):
    """Most of a sample's text repeats, so each part is encoded once."""

    def __init__(self, session: Session, output: BinaryIO) -> None:
        Sink.__init__(self, Needs(stacks=True, symbols=True, names_early=True))
        self.session = session
        self.stream = Stream(output)
        self.formats = tracepoint_events(session, "*")
        self.fields = cache(self._new_fields)
        self.who = Interner()
        self.id_texts, self.name_texts = TextTable(), TextTable()  # for each of `who`
        self.symbol_texts = TextTable()
        self.symbol_text = cache(self._new_symbol_text)
        self.frame_texts = IntList()  # the number in `symbol_texts` of each frame
        self.count = 0

    def add(self, batch: SampleBatch) -> None:
        sample: I64
        self.frame_texts.resize(len(self.session.frames), NOT_MADE)
        for sample in range(batch.count):
            self.add_sample(self.stream.text, batch, sample)
            self.stream.spill()
        self.stream.flush()

    def add_sample(self, out: TextBuffer, batch: SampleBatch, sample: I64) -> I32:
        event: I32 = batch.events.items[sample]
        cpu: I32 = batch.cpus.items[sample]
        who: I32 = self.who_number(event, batch.threads.items[sample])
        out.add_bytes(b',\n{"timestamp": ' if self.count else b'\n{"timestamp": ')
        out.add_decimal(batch.times.items[sample], 0, ZERO)
        out.add_text(self.id_texts, who)
        if cpu >= 0:
            out.add_bytes(b', "cpu": ')
            out.add_decimal(cpu, 0, ZERO)
        out.add_text(self.name_texts, who)
        out.add_bytes(b', "period": ')
        out.add_decimal(batch.periods.items[sample], 0, ZERO)
        out.add_bytes(b', "callchain": [')
        self.add_callchain(out, batch, sample)
        out.add_bytes(b"]")
        if event in self.formats:
            fields: JsonFields = self.fields(event, cpu >= 0)
            fields.add(out, batch, sample)
        self.count += 1
        return out.add_bytes(b"}")

    def add_callchain(self, out: TextBuffer, batch: SampleBatch, sample: I64) -> I32:
        first: I64 = batch.stack_starts.items[sample]
        entry: I64
        for entry in range(first, batch.stack_starts.items[sample + 1]):
            frame: I32 = batch.frames.items[entry]
            if self.frame_texts.items[frame] == NOT_MADE:
                self.frame_texts.items[frame] = self.symbol_text(self.session.names.symbol(frame))
            out.add_bytes(b', {"ip": "0x' if entry > first else b'{"ip": "0x')
            out.add_hex(batch.addresses.items[entry], 0)
            out.add_text(self.symbol_texts, self.frame_texts.items[frame])
        return 0

    def who_number(self, event: I32, thread: I32) -> I32:
        number: I32 = self.who.intern(event, thread)
        if number == len(self.id_texts):
            pid, tid, comm, _, _ = self.session.threads[thread]
            names = {"comm": printable(comm), "event": printable(self.session.events[event].name)}
            self.id_texts.add(_members({"pid": pid, "tid": tid}))
            self.name_texts.add(_members(names))
        return number

    def _new_symbol_text(self, symbol: Function) -> int:
        """What follows the digits of an address."""
        names = {}
        if symbol.name:
            owner = self.session.objects[symbol.object]
            names = {"symbol": printable(symbol.name), "dso": printable(owner.name)}
        return self.symbol_texts.add(b'"%s}' % _members(names))

    def _new_fields(self, event: int, has_cpu: bool) -> JsonFields:
        keys = (*_SAMPLE_KEYS, "cpu") if has_cpu else _SAMPLE_KEYS
        return JsonFields(event, self.formats[event], keys)
