"""A profile of the last few seconds, which a thread keeps feeding from the kernel."""

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import closing

from reperf.live.stream import live_stream
from reperf.objects.identity import ObjectKind
from reperf.objects.store import ObjectStore
from reperf.perfdata.reader import Recording
from reperf.profile.decay import RecentProfile
from reperf.profile.measures import Measure, summed_measures
from reperf.profile.model import Profile
from reperf.profile.sinks.stack_totals import StackTotals
from reperf.record.options import RecordOptions
from reperf.report.options import RowOptions
from reperf.report.sample_rows import sample_needs
from reperf.report.tabulator import Tabulator
from reperf.session.options import ReadOptions
from reperf.session.session import Session
from reperf.tuples import NamedTuple

_FIRST_REFRESH_SECONDS = 0.5
_STOP_SECONDS = 0.7


class Snapshot(NamedTuple):
    """It shares nothing with the thread that samples."""

    store: ObjectStore  # for annotating
    tabulator: Tabulator
    measures: list[Measure]


class LiveProfile:
    """Takes a snapshot every `delay` seconds from the first sample on, and one at the end."""

    def __init__(
        self, recording: RecordOptions, reading: ReadOptions, rows: RowOptions, delay: float
    ) -> None:
        self.zeroing = False  # whether counts start again at each snapshot, rather than decay
        self._recording = recording
        self._reading = reading
        self._rows = rows
        self._delay = delay
        self._recent = RecentProfile()
        self._sink = StackTotals(sample_needs(rows)._replace(waits=False))
        self._session: Session | None = None
        self._store: ObjectStore | None = None
        self._due: float | None = None
        self._news = threading.Condition()
        self._latest: Snapshot | None = None
        self._failure: Exception | None = None
        self._stopping = self.has_ended = False
        self._thread = threading.Thread(target=self._run, name="sampler", daemon=True)

    def __enter__(self) -> "LiveProfile":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self._thread.join(_STOP_SECONDS)

    def take(self, timeout: float | None = None) -> Snapshot | None:
        """The latest that has not been taken. None if none comes in time, or the target has ended.

        Raises what stopped the sampling.
        """
        with self._news:
            self._news.wait_for(lambda: self._latest or self.has_ended, timeout)
            if self._failure:
                raise self._failure
            snapshot, self._latest = self._latest, None
        return snapshot

    def _run(self) -> None:
        try:
            with (
                closing(live_stream(self._recording)) as stream,
                Session(
                    Recording.from_chunks(self._paced(stream), "top"), self._reading
                ) as session,
            ):
                self._session = session
                session.run(self._sink, warn=False)
                if self._due is not None or len(self._sink.totals):
                    self._publish(session)
        except Exception as error:  # the thread that shows the profile reports it
            self._failure = error
        with self._news:
            self.has_ended = True
            self._news.notify_all()

    def _paced(self, stream: Iterator[bytes]) -> Iterator[bytes]:
        """The session rests while it waits for a chunk, so that is when snapshots are taken."""
        for chunk in stream:
            if self._stopping:
                return
            yield chunk
            if self._due is None and len(self._sink.totals):
                self._due = time.monotonic() + min(self._delay, _FIRST_REFRESH_SECONDS)
            if self._session and self._due is not None and time.monotonic() >= self._due:
                self._due = time.monotonic() + self._delay
                self._publish(self._session)

    def _publish(self, session: Session) -> None:
        gc.collect()  # old snapshots are few objects with large tables: it would seldom run unasked
        latest = session.profile_so_far()
        profile = self._recent.advance(latest, self.zeroing)
        self._sink = StackTotals(self._sink.needs)
        session.go_on_with(self._sink, forget=_lacks_jit_names(latest))
        jit_files = session.recording.notes.jit_files
        if self._store is None:
            self._store = ObjectStore(self._reading.symbols, session.machine.host, jit_files)
        self._store.keep_only(profile.objects)
        with self._news:
            tabulator = Tabulator(profile, self._rows)
            self._latest = Snapshot(self._store, tabulator, summed_measures(profile))
            self._news.notify_all()


def _lacks_jit_names(profile: Profile) -> bool:
    """The JIT may have written them since its perf map was read."""
    nameless = (function.object for function in profile.names.functions if not function.name)
    refs = (profile.objects[owner] for owner in nameless)
    return any(ref.kind is ObjectKind.ANONYMOUS and not ref.was_loaded for ref in refs)
