"""reperf record."""

import argparse
import logging
import sys
from contextlib import suppress

from reperf import COMPILED
from reperf.cli.flags.control import add_control_arguments, control_options
from reperf.cli.flags.events import chosen_events
from reperf.cli.flags.recording.events import add_event_arguments
from reperf.cli.flags.recording.flight import add_flight_arguments, with_flight_options
from reperf.cli.flags.recording.output import add_output_arguments, with_output_options
from reperf.cli.flags.recording.samples import (
    add_sample_arguments,
    refuse_what_tracing_lacks,
    with_sample_options,
)
from reperf.cli.flags.recording.targets import (
    add_target_arguments,
    command_of,
    inherits,
    target_of,
)
from reperf.errors import Stopped, UsageError
from reperf.live.stream import stack_maker
from reperf.record.events.attributes import sampling_groups
from reperf.record.options import RecordOptions
from reperf.record.output.saving import Outcome, save_recording
from reperf.text import printable

log = logging.getLogger(__name__)

EXAMPLES = """\
reperf record -g -- ./app --its-flag
reperf record -g -p 1234 -- sleep 10
reperf record -g --jit python app.py
reperf record --off-cpu ./app
reperf record -e sched:sched_switch --filter 'prev_state == 2' -a
reperf record -g --overwrite --switch-output -p 1234
reperf record --trace-branches ./app
reperf record -g -o - ./app | reperf script -i -
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "reperf record [FLAGS] [--] [COMMAND ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the command to run")
    add_target_arguments(parser)
    add_event_arguments(parser)
    add_sample_arguments(parser)
    add_control_arguments(parser)
    add_output_arguments(parser)
    add_flight_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = record_options(args)
    if args.dry_run:
        sampling_groups(options)
        return 0
    level = args.compression_level or 0
    find_idle = None
    if options.flight.switch and options.flight.switch.skips_idle:
        from reperf.live.idle_sleeps import idle_sleeps

        find_idle = idle_sleeps
    outcome = save_recording(
        options,
        args.output,
        level,
        stack_maker(options),
        lambda path: _say(f"Dump {path}", args),
        find_idle,
    )
    _summarize(outcome, args)
    if outcome.signal:
        raise Stopped(outcome.signal)
    return outcome.status


def record_options(args: argparse.Namespace) -> RecordOptions:
    if args.freq and args.count:
        raise UsageError("-F and -c both set the rate of samples; give one")
    if args.trace_branches:
        refuse_what_tracing_lacks(args)
    events = chosen_events(args.events)
    options = RecordOptions(
        command=command_of(args),
        target=target_of(args, events.has_cgroups),
        inherit=inherits(args),
        events=events.groups,
        cgroup=events.cgroup,
        modifiers=args.level or "",
        frequency=args.freq,
        is_frequency_strict=args.strict_freq,
        period=args.count,
        takes_samples=not args.no_samples,
        control=control_options(args),
        tries_stacks=COMPILED and not args.quiet,
    )
    options = with_output_options(with_sample_options(options, args), args)
    return with_flight_options(options, args)


def _summarize(outcome: Outcome, args: argparse.Namespace) -> None:
    if outcome.lost:
        log.warning(
            "%d samples were lost (%.1f%%); use a larger -m, a lower -F, or a smaller stack copy",
            outcome.lost,
            100 * outcome.lost / (outcome.lost + outcome.taken),
        )
    written = f"{outcome.size / 2**20:.3f} MB {outcome.path}"
    _say(f"Captured and wrote {written} ({outcome.samples} samples)", args)
    if outcome.stacks:
        _say(outcome.stacks, args)


def _say(text: str, args: argparse.Namespace) -> None:
    if not args.quiet:
        with suppress(OSError):  # the recording is whole, whoever listens
            print(f"[ reperf record: {printable(text)} ]", file=sys.stderr)
