"""`script`: every sample, in time order."""

from typing import BinaryIO

from reperf.base.text_buffer import TextBuffer
from reperf.perfdata.events import Event
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.session.session import Session
from reperf.views.script.edits import BatchEdits
from reperf.views.script.fields import Fields, choose_fields, field_needs
from reperf.views.script.sample_text import SampleText, ScriptOptions, names_data_addresses

_WRITE_SIZE = 1 << 18  # small enough to stay in the CPU's cache


def script_needs(events: list[Event], fields: list[Fields], options: ScriptOptions) -> Needs:
    """`fields` are those of each event."""
    shown = frozenset[str]().union(*fields)
    stacks = options.chains and "ip" in shown
    needs = Needs(
        stacks=stacks,
        inlines=stacks,
        data_frames=any(map(names_data_addresses, events, fields)),
        data_offsets=True,
        side_records=options.side_records,
        symbols=bool(options.last_functions),
        names_early=True,
        raw_chains="unwind" not in shown,
    )
    return field_needs(shown) | needs.with_inlines_only_in_chains(events)


class ScriptWriter(Sink):
    def __init__(self, session: Session, options: ScriptOptions, output: BinaryIO) -> None:
        fields = choose_fields(options.fields, session.recording, options.chains)
        super().__init__(script_needs(session.events, fields, options))
        self._text = SampleText(session, options, fields)
        self._edits = BatchEdits(session, options, fields)
        self._buffer = TextBuffer()
        self._output = output
        if any("brcntr" in own for own in fields):
            from reperf.views.script.instruction_text import counter_legend

            output.write(counter_legend(session.events).encode())

    def add(self, batch: SampleBatch) -> None:
        self._text.prepare(batch)
        record_times = self._edits.apply(batch)
        while self._text.add_lines(self._buffer, batch, record_times, _WRITE_SIZE):
            self._write()
        self._write()
        self._output.flush()

    def _write(self) -> None:
        with self._buffer.view() as view:
            self._output.write(view)
        self._buffer.size = 0
