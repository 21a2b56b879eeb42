"""`script -D`: each sample's usual text follows the dump of its record."""

from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.session.session import Session
from reperf.views.dump.dumper import Dumper
from reperf.views.script.edits import BatchEdits
from reperf.views.script.fields import choose_fields
from reperf.views.script.output import script_needs
from reperf.views.script.sample_text import SampleText, ScriptOptions


class DumpingWriter(Sink):
    def __init__(self, session: Session, options: ScriptOptions, dumper: Dumper) -> None:
        fields = choose_fields(options.fields, session.recording, options.chains)
        super().__init__(script_needs(session.events, fields, options) | Needs(verbatim=True))
        self._text = SampleText(session, options, fields)
        self._edits = BatchEdits(session, options._replace(side_records=frozenset()), fields)
        self._dumper = dumper

    def add(self, batch: SampleBatch) -> None:
        self._text.prepare(batch)
        text, times = self._dumper.text, batch.times.to_array()
        self._edits.apply(batch)
        try:
            for sample in range(len(batch)):
                self._dumper.dump_through(batch.record(sample), times[sample])
                self._text.add_samples(text, batch, sample, sample + 1, text.size + 1)
        finally:  # what precedes any damage is shown
            self._dumper.flush()
