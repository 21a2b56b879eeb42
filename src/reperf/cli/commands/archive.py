"""reperf archive"""

import argparse
import logging
import os
import sys

from reperf.cli.flags.outputs import BUNDLE, declare_output, is_input
from reperf.cli.flags.reading import add_input_arguments, add_symbol_arguments, read_options
from reperf.errors import ReperfError, UsageError
from reperf.objects.bundle.pack import write_bundle
from reperf.session.inventory import touched_objects
from reperf.session.session import Session

log = logging.getLogger(__name__)

EXAMPLES = """\
reperf archive perf.data -o bundle.tar.gz
reperf archive --symfs /mnt/board -o bundle.tar
reperf report -i bundle.tar.gz
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", nargs="?", help="the same as -i")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="NAME.tar is not compressed; - is standard output (default: RECORDING.tar.gz)",
    )
    declare_output(parser, BUNDLE)
    add_input_arguments(parser)
    add_symbol_arguments(parser)


def run(args: argparse.Namespace) -> int:
    source = _source(args)
    output = args.output or f"{source}.tar.gz"
    if output == "-" and sys.stdout.isatty():
        raise UsageError("-o -: standard output is a terminal")
    if output.endswith((".xz", ".bz2", ".zst", ".zip")):
        raise UsageError(f"-o {output}: a bundle is written as .tar.gz or .tar")
    if is_input(source, output):
        raise UsageError(f"-o {output}: that is an input")
    with Session.open(source, read_options(args)) as session:
        objects = touched_objects(session, with_lines=True)
        packed = write_bundle(
            output, session.recording.name, objects, session.machine.misfits.last_times
        )
    for gap in packed.gaps:
        level = logging.WARNING if gap.is_missing else logging.INFO
        log.log(level, "%s: %s", gap.path, gap.cause)
    if missing := sum(gap.is_missing for gap in packed.gaps):
        raise ReperfError(f"{output} is written, but lacks {missing} of the sampled binaries")
    size = f"{packed.size / 1e6:.1f} MB unpacked"
    files = "1 file" if packed.files == 1 else f"{packed.files} files"
    log.info("wrote %s: the recording and %s, %s", output, files, size)
    return 0


def _source(args: argparse.Namespace) -> str:
    if args.recording and args.input:
        raise UsageError("name one recording, with or without -i")
    source: str = args.recording or args.input or "perf.data"
    if source == "-" or (os.path.exists(source) and not os.path.isfile(source)):
        raise UsageError(f"{source}: only a recording in one regular file can be packed")
    return source
