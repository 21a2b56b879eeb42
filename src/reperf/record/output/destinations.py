"""Writes a recorder's records in the pipe layout, or into files one after another."""

import os
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import BinaryIO, Protocol

from reperf.errors import ReperfError
from reperf.perfdata.constants import Feature
from reperf.perfdata.writer import NO_ROOM, FileWriter, PipeWriter
from reperf.record.flight.options import FlightOptions
from reperf.record.output.compression import Compressor
from reperf.record.output.output_file import OutputFile, without_waiting
from reperf.record.recorder import Recorder
from reperf.record.sample_reader import Write
from reperf.record.side_band import ENCODER


class Extent(Protocol):
    """Of the samples in the present file."""

    @property
    def samples(self) -> int: ...
    @property
    def first_time(self) -> int: ...
    @property
    def last_time(self) -> int: ...


class Destination(ABC):
    """Records are written inside `starting` and after it, until `finish`."""

    _writer: FileWriter | PipeWriter | None = None
    _write: Write

    def __init__(self, recorder: Recorder, path: str, compression_level: int) -> None:
        self.path = path  # once it is finished, where the recording is
        self.extent: Extent = recorder.tally
        self._recorder = recorder
        self._compression_level = compression_level
        self._compressor: Compressor | None = None

    @property
    def size(self) -> int:
        return self._writer.size if self._writer else 0

    @abstractmethod
    def starting(self) -> AbstractContextManager[None]: ...

    def write(self, *pieces: bytes | memoryview) -> None:
        self._write(*pieces)

    @abstractmethod
    def finish(self) -> None: ...

    def _start_compressing(self) -> None:
        self._compressor = Compressor(self._compression_level) if self._compression_level else None

    def _compression_feature(self) -> dict[int, bytes]:
        return {Feature.COMPRESSED: self._compressor.feature()} if self._compressor else {}

    def _use(self, writer: FileWriter | PipeWriter) -> None:
        self._writer, self._write = writer, writer.write
        if self._compressor:
            self._write = self._compressor.writing_to(writer.write)


class Pipe(Destination):
    _writer: PipeWriter

    def __init__(self, recorder: Recorder, path: str, level: int, stream: BinaryIO) -> None:
        super().__init__(recorder, path, level)
        self._stream = stream

    @contextmanager
    def starting(self) -> Iterator[None]:
        self._start_compressing()
        self._use(self._recorder.header.pipe_writer(self._stream, self._compression_feature()))
        yield

    def finish(self) -> None:
        self._writer.write(*self._recorder.last_records())
        self._recorder.wait_for_cache()


class Files(Destination):
    """As in perf, each has the given name while it is written, and any timestamp after that."""

    _writer: FileWriter

    def __init__(self, recorder: Recorder, path: str, level: int, options: FlightOptions) -> None:
        super().__init__(recorder, path, level)
        self.on_finished: Callable[[str], None] | None = None  # for a name with a timestamp
        self._given_path = path
        self._options = options
        self._early_features = recorder.header.features()
        self._opened = ExitStack()
        self._has_started = False
        self._stamped: deque[str] = deque()
        self._last_stamp = 0

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def starting(self) -> Iterator[None]:
        self._start_compressing()
        self._file = self._opened.enter_context(OutputFile(self._given_path))
        with self._file.starting() as file:
            self._use(self._recorder.header.file_writer(file))
            self._writer.write_provisional(self._early_features.get(Feature.TRACING_DATA, b""))
            yield
        self._has_started = True

    def write(self, *pieces: bytes | memoryview) -> None:
        try:
            self._write(*pieces)
        except OSError as error:
            raise self._salvaged(error, self.size) from None

    def finish(self) -> None:
        last_records, data_end = self._recorder.last_records(), None
        try:
            self._writer.write(*last_records)
            data_end = self.size
            self._writer.finish(self._features())
        except OSError as error:
            raise self._salvaged(error, data_end or self.size) from None
        self._has_started = False
        self.path = self._file.secure()
        self.close()
        if self._options.timestamps:
            self._recorder.wait_for_cache()  # whoever sees the name may read the file at once
            self._add_timestamp()

    def _features(self) -> dict[int, bytes]:
        times = ENCODER.words([self.extent.first_time, self.extent.last_time])
        closing = {Feature.SAMPLE_TIME: times, **self._recorder.build_id_feature()}
        return self._early_features | closing | self._compression_feature()

    def _salvaged(self, error: OSError, data_end: int) -> Exception:
        """On a full disk, finishes the file with all that fits."""
        if error.errno not in NO_ROOM or not self._has_started:
            return OSError(error.errno, error.strerror, self._given_path)
        self._writer.finish_without_room(self._features(), data_end)
        return ReperfError(
            f"{self._given_path}: {error.strerror}; the recording stops here, "
            f"and its first {self.size / 2**20:.1f} MB are sound"
        )

    def _add_timestamp(self) -> None:
        """The local time to a hundredth of a second, or the next that is free."""
        self._last_stamp = max(time.time_ns() // 10**7, self._last_stamp + 1)
        path = self._given_path
        if not os.path.isdir(os.path.dirname(path) or "."):
            path = os.path.join(os.path.dirname(self.path), os.path.basename(path))
        while os.path.lexists(stamped := _stamped(path, self._last_stamp)):
            self._last_stamp += 1
        os.rename(self.path, stamped)
        self.path = stamped
        if self._options.max_files:
            self._stamped.append(stamped)
        if len(self._stamped) > self._options.max_files:
            with without_waiting(oldest := self._stamped.popleft()), suppress(FileNotFoundError):
                os.unlink(oldest)
        if self.on_finished:
            self.on_finished(stamped)


def _stamped(path: str, hundredths: int) -> str:
    seconds, rest = divmod(hundredths, 100)
    return f"{path}.{time.strftime('%Y%m%d%H%M%S', time.localtime(seconds))}{rest:02}"
