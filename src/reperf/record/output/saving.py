"""Runs a recorder into a file or a pipe, until its target ends or a signal says to stop."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from reperf import optional
from reperf.errors import UsageError
from reperf.files import is_stream
from reperf.record.options import RecordOptions
from reperf.record.output.destinations import Destination, Files, Pipe
from reperf.record.output.signals import Signals
from reperf.record.recorder import Recorder
from reperf.record.sample_reader import MakeStacks
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.record.flight.flight_recorder import FlightRecorder
    from reperf.record.flight.long_waits import FindIdle

log = logging.getLogger(__name__)

_STALLED_PIPE_SECONDS = 0.8
_STALLED_WINDOW_SECONDS = 20  # with --overwrite, all of the recording is still to be written
_STANDARD_OUTPUT = ("-", "/dev/stdout")


class Outcome(NamedTuple):
    status: int  # the command's
    signal: int  # the one that stopped us, or 0
    path: str  # of the last file: as given, unless it has a timestamp or somebody took that name
    size: int
    samples: int  # in that file
    lost: int
    stacks: str  # a line on their quality, or nothing
    taken: int  # all samples, saved or not


def save_recording(
    options: RecordOptions,
    path: str,
    compression_level: int = 0,
    make_stacks: MakeStacks | None = None,
    on_finished: Callable[[str], None] | None = None,
    find_idle: "FindIdle | None" = None,
) -> Outcome:
    """`path` may be "-", a FIFO or a device, which get the pipe layout. Main thread only.

    `on_finished` gets the name of each file that has a timestamp. With `find_idle`, an idle sleep
    starts no file.
    """
    if compression_level:
        optional.ZSTD.require("-z")
    if path in _STANDARD_OUTPUT and sys.stdout.isatty():
        raise UsageError("a recording is not for a terminal; pipe it, or name a file with -o")
    is_pipe = path == "-" or is_stream(path)
    if is_pipe and options.flight.timestamps:
        raise UsageError(f"-o {path}: --switch-output and --timestamp-filename need a plain file")
    with ExitStack() as cleanup:
        prepare = _keep_command_off_our_output if path in _STANDARD_OUTPUT else None
        recorder = cleanup.enter_context(Recorder(options, make_stacks, prepare))
        output: Destination
        if is_pipe:
            target = os.dup(sys.stdout.fileno()) if path in _STANDARD_OUTPUT else path
            stream = cleanup.enter_context(open(target, "wb", buffering=0))
            output = Pipe(recorder, path, compression_level, stream)
        else:
            output = Files(recorder, path, compression_level, options.flight)
            output.on_finished = on_finished
            cleanup.callback(output.close)
        patience = _STALLED_WINDOW_SECONDS if options.flight.overwrite else _STALLED_PIPE_SECONDS
        signals = cleanup.enter_context(Signals(patience if is_pipe else 0, lambda: output.size))
        recorder.wake_on(signals.descriptor)
        flight = None
        if options.flight.is_on:
            from reperf.record.flight.flight_recorder import FlightRecorder

            flight = FlightRecorder(recorder, output, options.flight, cleanup, find_idle)
        _run(recorder, output, flight, signals, options)
        return Outcome(
            status=(recorder.workload and recorder.workload.poll()) or 0,
            signal=signals.received,
            path=output.path,
            size=output.size,
            samples=output.extent.samples,
            lost=recorder.lost,
            stacks=recorder.stacks.summary() if recorder.stacks else "",
            taken=recorder.tally.samples,
        )


def _run(
    recorder: Recorder,
    output: Destination,
    flight: "FlightRecorder | None",
    signals: Signals,
    options: RecordOptions,
) -> None:
    sink = flight or output
    switcher = flight if options.flight.switch else None
    if switcher:
        recorder.control.on_snapshot = switcher.switch
    with output.starting():
        recorder.start(sink.write, is_stream=isinstance(sink, Pipe))
    while not signals.wants_stop() and recorder.pump(sink.write):
        # Both are asked, since one file answers both.
        if switcher and any([switcher.is_due(), signals.wants_switch()]):
            switcher.switch()
        if output.size >= options.flight.max_size:
            log.info("the size limit is reached (%d KB), so the recording stops", output.size >> 10)
            break
    recorder.stop(sink.write)
    sink.finish()


def _keep_command_off_our_output() -> None:
    os.dup2(2, 1)
