"""reperf export"""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from reperf import optional
from reperf.cli.flags.merged import add_merging_arguments, input_paths, is_one_session, read_profile
from reperf.cli.flags.reading import read_options
from reperf.errors import UsageError
from reperf.files import atomic_output
from reperf.profile.event_choice import choose_event, choose_sole_event, sampled_events
from reperf.profile.sinks.needs import NAMED_STACKS, Needs
from reperf.session.samples import Samples, read_samples
from reperf.session.session import Session

EXAMPLES = """\
reperf export --format folded | grep parse
reperf export --format pprof -o cpu.pb.gz -i recordings/
reperf export --format firefox -o profile.json.gz --event wall-clock
reperf export --format parquet -o samples.parquet
reperf export --format bolt --binary ./app -o app.preagg
"""

# Each format reads its input, and returns what writes it, and the exit status.
Export = tuple[Callable[[BinaryIO], None], int]

_WITH_LINES = NAMED_STACKS | Needs(lines=True)
_BINARY_FORMATS = ("pprof", "parquet")
_BRANCH_FORMATS = ("autofdo", "autofdo-0.19", "bolt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", required=True, type=str.lower, choices=_FORMATS, help="what to write")
    add(
        "-o",
        "--output",
        metavar="FILE",
        default="-",
        help="where to write it; a name that ends in .gz is gzipped (default: standard output)",
    )
    add(
        "-e",
        "--event",
        metavar="NAME",
        help="the event to write (default: the first; for pprof and parquet, all)",
    )
    add("--binary", metavar="FILE", help="for autofdo and bolt: the program to optimize")
    add_merging_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if bool(args.binary) != (args.format in _BRANCH_FORMATS):
        raise UsageError("--binary is needed by --format autofdo and bolt, and by no other")
    if args.output == "-" and args.format in _BINARY_FORMATS and sys.stdout.isatty():
        raise UsageError(f"--format {args.format} is not text: name a file with -o")
    paths = input_paths(args)
    with _opened(args.output, args.format == "pprof" or args.output.endswith(".gz")) as output:
        write, status = _FORMATS[args.format](args, paths)
        write(output)
    return status


@contextmanager
def _opened(path: str, is_gzipped: bool) -> Iterator[BinaryIO]:
    with atomic_output(path) as output:
        if not is_gzipped:
            yield output
            return
        from reperf.base.gzip_writer import gzipped

        with gzipped(output, level=1) as packed:
            yield packed


def _samples(
    args: argparse.Namespace, paths: list[str], needs: Needs = NAMED_STACKS, detailed: bool = False
) -> Samples:
    if not is_one_session(args, paths):
        raise UsageError(
            f"--format {args.format} lists the samples of one recording, read on this machine;"
            " folded, pprof and speedscope can merge several"
        )
    with Session.open(paths[0], read_options(args)) as session:
        return read_samples(session, needs, detailed)


def _folded(args: argparse.Namespace, paths: list[str]) -> Export:
    from reperf.export.folded import write_folded

    profile, status = read_profile(args, paths)
    return partial(write_folded, profile, choose_sole_event(profile, args.event)), status


def _pprof(args: argparse.Namespace, paths: list[str]) -> Export:
    from reperf.export.pprof import write_pprof

    profile, status = read_profile(args, paths, _WITH_LINES | Needs(start_lines=True))
    event = choose_event(profile, args.event)
    return partial(write_pprof, profile, [event] if args.event else sampled_events(profile)), status


def _firefox(args: argparse.Namespace, paths: list[str]) -> Export:
    from reperf.export.firefox import write_firefox

    samples = _samples(args, paths, _WITH_LINES)
    return partial(write_firefox, samples, choose_sole_event(samples.profile, args.event)), 0


def _speedscope(args: argparse.Namespace, paths: list[str]) -> Export:
    from reperf.export.speedscope import write_speedscope
    from reperf.profile.sinks.sample_log import SampleLog

    if is_one_session(args, paths):
        samples, status = _samples(args, paths), 0
        profile, log, _ = samples
        event = choose_sole_event(profile, args.event)
        chosen = samples.of_event(event)
    else:
        profile, status = read_profile(args, paths)
        event = choose_sole_event(profile, args.event)
        log = SampleLog(NAMED_STACKS)
        log.add_totals(profile.totals)
        chosen = log.of_events([event])
    return partial(write_speedscope, profile, log, chosen, event), status


def _parquet(args: argparse.Namespace, paths: list[str]) -> Export:
    from reperf.export.arrow import write_parquet

    optional.PYARROW.require("--format parquet")
    samples = _samples(args, paths, detailed=True)
    event = choose_event(samples.profile, args.event)
    chosen = samples.of_event(event) if args.event else samples.everything()
    return partial(write_parquet, samples, chosen), 0


def _branch_counts(args: argparse.Namespace, paths: list[str]) -> Export:
    from reperf.export.pgo.autofdo import write_autofdo, write_old_autofdo
    from reperf.export.pgo.bolt import write_bolt
    from reperf.export.pgo.counts import count_branches

    for flag, value in (("--event", args.event), ("--scheduler", args.scheduler)):
        if value:
            raise UsageError(f"{flag} does not go with --format {args.format}")

    def sessions() -> Iterator[Session]:
        for path in paths:
            with Session.open(path, read_options(args)) as session:
                yield session

    writers = {"autofdo": write_autofdo, "autofdo-0.19": write_old_autofdo, "bolt": write_bolt}
    return partial(writers[args.format], count_branches(sessions(), args.binary)), 0


_FORMATS: dict[str, Callable[[argparse.Namespace, list[str]], Export]] = {
    "folded": _folded,
    "pprof": _pprof,
    "firefox": _firefox,
    "speedscope": _speedscope,
    "parquet": _parquet,
    **dict.fromkeys(_BRANCH_FORMATS, _branch_counts),
}
