"""Opens a recording in either layout, and streams its records in time order."""

import itertools
import logging
import os
import stat
import struct
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from typing import Self

from reperf.base.lists import WordList
from reperf.base.pool import Pool
from reperf.errors import CorruptInput, ReperfError
from reperf.files import open_regular
from reperf.perfdata.constants import PIPE_HEADER_SIZE, EventType, Feature, RecordType
from reperf.perfdata.header import FileHeader, Layout, identify, read_file_header
from reperf.perfdata.metadata import Metadata
from reperf.perfdata.record_parser import RecordParser
from reperf.perfdata.stream.arena import CHUNKS_IN_A_RUN, Arena
from reperf.perfdata.stream.chunk_read import ArenaFile
from reperf.perfdata.stream.damage import describe_damage
from reperf.perfdata.stream.framing import Framer
from reperf.perfdata.stream.ordering import RecordQueue
from reperf.perfdata.stream.sources import FileSource, StreamSource, read_pieces

log = logging.getLogger(__name__)

_RECORDS_IN_A_RUN = 16384
_MOST_WAITS = 2 * CHUNKS_IN_A_RUN
_LOST_TOTAL_SIZES = range(16, 72, 8)  # by the fields of its sample id
_KNOWN_TYPES = frozenset(RecordType)


def is_threaded_recording(path: str) -> bool:
    """Whether it is the folder that `perf record --threads` writes."""
    return all(os.path.isfile(os.path.join(path, part)) for part in ("data", "data.0"))


class Recording(Metadata):
    """An open recording. Its records can be read only once."""

    def __init__(self, name: str, layout: Layout, is_quiet: bool = False) -> None:
        super().__init__(name, layout.big_endian, is_quiet)
        self.is_pipe = layout.is_pipe
        self.header: FileHeader | None = None
        self.modified = time.time()  # a file's own time stands in for that of the recording
        self.pool = Pool()
        self.arena = Arena(name, layout.big_endian, self.pool)
        self.queue = RecordQueue(self.arena, self.layouts)
        self.parser = RecordParser(self.arena.new_cursor(), self.layouts, self.order)
        self._sources: list[FileSource | StreamSource] = []
        self.is_cut_short = False  # known once all its records have been read
        self._feeding = self._feed()
        self._files = ExitStack()

    @classmethod
    def open(cls, path: str, force: bool = True) -> Self:
        """ "-" is standard input. Without `force`, another user's file is refused, as by perf."""
        name = "standard input" if path == "-" else path
        inner = os.path.join(path, "data")  # --threads and --kcore write a folder
        first = inner if os.path.isfile(inner) else path
        with ExitStack() as files:
            file = files.enter_context(open(0 if path == "-" else first, "rb", closefd=path != "-"))
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                recording = cls.from_chunks(read_pieces(file.fileno()), name)
            elif force or path == "-" or status.st_uid in (0, os.geteuid()):
                recording = cls._from_file(file.fileno(), name)
            else:
                raise ReperfError(f"{name}: owned by neither you nor root (-f reads it anyway)")
            recording._files.push(files.pop_all())
        return recording

    @classmethod
    def from_chunks(cls, chunks: Iterable[bytes], name: str) -> Self:
        """Reads as far as the first sample. Later chunks are read as records are asked for."""
        pieces, start = iter(chunks), b""
        while len(start) < PIPE_HEADER_SIZE and (piece := next(pieces, None)) is not None:
            start += piece
        layout = identify(start, name)
        if layout.is_pipe:
            recording = cls(name, layout)
            recording._sources.append(StreamSource(itertools.chain([start[16:]], pieces)))
            return recording._primed()
        import tempfile

        with ExitStack() as files:  # the file layout keeps its features at the end
            copy = files.enter_context(tempfile.TemporaryFile())
            copy.writelines(itertools.chain([start], pieces))
            copy.flush()
            recording = cls._from_file(copy.fileno(), name)
            recording._files.push(files.pop_all())
        return recording

    @classmethod
    def _from_file(cls, descriptor: int, name: str, is_quiet: bool = False) -> Self:
        recording = cls(name, identify(os.pread(descriptor, PIPE_HEADER_SIZE, 0), name), is_quiet)
        status = os.fstat(descriptor)
        start, end = PIPE_HEADER_SIZE, status.st_size
        recording.modified = recording.ended_at = status.st_mtime
        if not recording.is_pipe:
            header = recording.header = read_file_header(descriptor, name, recording.big_endian)
            for attr, ids in header.attrs:
                recording.add_event(attr, ids)
            for number, data in header.features.items():
                recording.add_feature(number, data)
            recording.queue.trusts_rounds = not recording.is_described_last
            start = header.data_offset
            end = min(end, start + header.data_size) if header.data_size else end
        recording.read_last_notes(descriptor, end)
        recording._sources.append(
            FileSource(ArenaFile(descriptor, name, recording.arena), start, end)
        )
        if is_threaded_recording(name):  # a killed recorder leaves no feature that says so
            recording._add_thread_files()
        elif Feature.DIR_FORMAT in recording.features:
            raise ReperfError(f"{name}: part of a `perf record --threads` folder; name that")
        return recording._primed() if recording.is_pipe or recording._lacks_formats() else recording

    def reopened(self) -> Self:
        """For a second reading of one that is not live, which is quiet. This one must stay open."""
        first = self._sources[0]
        assert isinstance(first, FileSource)
        return self._from_file(first.file.descriptor, self.name, is_quiet=True)

    def ends_with_lost_totals(self) -> bool:
        """From 6.0 on, perf's last records say what each event lost, if any did."""
        first = self._sources[0]
        last = first.last_bytes(max(_LOST_TOTAL_SIZES)) if isinstance(first, FileSource) else b""
        return any(
            last[-size:].startswith(
                struct.pack(self.order + "IHH", RecordType.LOST_SAMPLES, 0, size)
            )
            for size in _LOST_TOTAL_SIZES
        )

    def _lacks_formats(self) -> bool:
        """simpleperf, and a `reperf record` that did not finish, leave them in an early record."""
        has_tracepoints = any(event.attr.type == EventType.TRACEPOINT for event in self.events)
        return has_tracepoints and Feature.TRACING_DATA not in self.features

    def _add_thread_files(self) -> None:
        self.queue.trusts_rounds = False
        for number in itertools.count():
            path = os.path.join(self.name, f"data.{number}")
            if not os.path.exists(path):
                return
            descriptor = self._files.enter_context(open_regular(path)).fileno()
            file = ArenaFile(descriptor, path, self.arena)
            self._sources.append(FileSource(file, 0, os.fstat(descriptor).st_size))

    def _primed(self) -> Self:
        """A pipe declares its events and features in the records before its first sample."""
        for _ in self._feeding:
            if self.queue.type_counts[RecordType.SAMPLE]:
                break
        if not self.events:
            self.close()
            raise CorruptInput(f"{self.name}: it ends before it declares any event")
        self.queue.trusts_rounds &= not self.is_described_last
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self.stat_records and not self.is_quiet:
            log.info("%s holds the counts of `perf stat record`: see `stat report`", self.name)
            self.stat_records = []
        self._feeding.close()
        self.pool.close()
        self._files.close()
        self.arena.close()

    @property
    def progress(self) -> tuple[int, int]:
        """Bytes read, and bytes in all (0 for a stream)."""
        consumed = sum(source.consumed for source in self._sources)
        return consumed, sum(source.size for source in self._sources)

    @property
    def is_live(self) -> bool:
        """Whether it is a stream, whose next bytes may be long in coming."""
        return isinstance(self._sources[0], StreamSource)

    @property
    def plain_file(self) -> FileSource | None:
        """Its source, if that is one file which states all its events at the start."""
        first, *others = self._sources
        return first if isinstance(first, FileSource) and not (others or self.is_pipe) else None

    @property
    def record_counts(self) -> Counter[int]:
        """How many records of each type have been seen. Types past 255 count as type 0."""
        return Counter({kind: count for kind, count in enumerate(self.queue.type_counts) if count})

    def windows(self) -> Iterator[WordList]:
        """Runs of records in time order, as places to claim from the arena. Some are empty."""
        chunks = 2  # the first runs are short, so that other threads soon have work
        waits = 0
        for _ in itertools.chain([None], self._feeding):  # opening a pipe has queued some already
            is_short = len(self.queue) < _RECORDS_IN_A_RUN and len(self.arena) < chunks
            if is_short and not self.is_live:
                continue
            chunks = min(2 * chunks, CHUNKS_IN_A_RUN)
            # An empty run would leave the workers idle until the next. A rare one shows progress.
            if not self.queue.release(False) and not self.is_live and waits < _MOST_WAITS:
                waits += 1
                continue
            waits = 0
            yield self.queue.ready
            self.arena.recycle()
        self.queue.release(True)
        yield self.queue.ready

    def _feed(self) -> Generator[None, None, None]:
        is_whole = self.header is None or self.header.is_whole
        for source in self._sources:
            framer = Framer(self.arena, self.queue, self)
            yield from source.feed(self.arena, framer, self.pool)
            self._check_end(source, framer)
            is_whole = is_whole and not framer.ends_mid_record
            framer.close()
        self.is_cut_short = (not is_whole and bool(self.events)) or self.notes.was_cut_short
        if not self.is_quiet:
            self._warn()

    def _check_end(self, source: FileSource | StreamSource, framer: Framer) -> None:
        """Refuses stray bytes after the last record, unless the recorder was killed."""
        if not self.header or not self.header.is_whole:
            return
        position = source.consumed - framer.unframed
        if source is not self._sources[0]:  # no header states the size of a thread's file
            if framer.is_stuck:
                part = f"data.{self._sources.index(source) - 1}"
                raise CorruptInput(f"{self.name}: damaged record at offset {position:#x} of {part}")
        elif framer.unframed:
            start = self.header.data_offset
            if isinstance(source, FileSource):
                damage = describe_damage(
                    source.file.descriptor, start, start + position, self.order
                )
            else:
                damage = f"damaged record at offset {start + position:#x}"
            raise CorruptInput(f"{self.name}: {damage}")

    def _warn(self) -> None:
        counts = self.record_counts
        if self.is_cut_short:
            log.warning(
                "%s was cut short, or its recorder was killed: read its %d complete records",
                self.name,
                counts.total(),
            )
        if unknown := sum(count for kind, count in counts.items() if kind not in _KNOWN_TYPES):
            log.warning("%s: skipped %d records of unknown types", self.name, unknown)
        if self.queue.unknown_ids:
            log.warning(
                "%s: skipped %d samples of no known event", self.name, self.queue.unknown_ids
            )
        if traces := counts[RecordType.AUXTRACE]:
            log.info(
                "%s: skipped %d hardware traces, which reperf does not decode", self.name, traces
            )
