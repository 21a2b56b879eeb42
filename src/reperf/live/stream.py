"""A recording that is read while it is made."""

import io
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

from reperf.record.options import RecordOptions
from reperf.record.recorder import Recorder
from reperf.record.sample_reader import MakeStacks, Stacks

if TYPE_CHECKING:
    from reperf.perfdata.metadata import Metadata


def stack_maker(options: RecordOptions) -> MakeStacks:
    """The unwinder is imported only by a recording that has stacks."""

    def make(metadata: "Metadata") -> Stacks:
        from reperf.live.stacks import LiveStacks

        return LiveStacks(metadata, options.build_ids.cache_folder)

    return make


def live_stream(options: RecordOptions) -> Generator[bytes, None, None]:
    """Whole records in the pipe layout, at least every 100 ms; empty while the target is idle.

    It ends with the target. Closing it stops the events, and the command if there is one.
    """
    with Recorder(options, stack_maker(options)) as recorder:
        yield from recorder_stream(recorder, lambda: True)


def recorder_stream(
    recorder: Recorder, goes_on: Callable[[], bool]
) -> Generator[bytes, None, None]:
    """The first chunk comes once the events are on."""
    buffer = io.BytesIO()
    writer = recorder.header.pipe_writer(buffer, {})
    recorder.start(writer.write, is_stream=True)
    yield _take(buffer)
    while goes_on() and recorder.pump(writer.write):
        yield _take(buffer)
    recorder.stop(writer.write)
    yield _take(buffer)


def _take(buffer: io.BytesIO) -> bytes:
    data = buffer.getvalue()
    buffer.truncate(buffer.seek(0))
    return data
