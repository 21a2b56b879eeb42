"""reperf top"""

import argparse
import logging
import math
import shutil
import sys
from itertools import chain

from reperf.cli.flags.call_graph import percentage
from reperf.cli.flags.numbers import positive
from reperf.cli.flags.reading import (
    add_stack_filter_arguments,
    add_symbol_arguments,
    name_list,
    read_options,
)
from reperf.errors import ReperfError, UsageError
from reperf.kernel.event_names import parse_events
from reperf.kernel.targets import Target
from reperf.live.top import LiveProfile, Snapshot
from reperf.optional import TEXTUAL
from reperf.perfdata.constants import SampleType
from reperf.profile.sinks.needs import Needs
from reperf.record.options import BuildIdOptions, CallGraph, RecordOptions, parse_ring_size
from reperf.report.layout import KeyChoice
from reperf.report.options import RowOptions
from reperf.report.sort_keys import RECORDED_KEYS
from reperf.report.tabulator import row_needs
from reperf.session.options import ReadOptions
from reperf.text import CLEAR_SCREEN
from reperf.views.browser import launch
from reperf.views.report.table_text import TableStyle, write_lines
from reperf.views.report.top_text import top_lines
from reperf.views.report.tree_style import TreeStyle

log = logging.getLogger(__name__)

EXAMPLES = """\
reperf top
reperf top -p 1234 -g
reperf top --stdio -E 10 --sort comm,dso
"""

_DEFAULT_KEYS = ("dso", "symbol")
_LONGEST_DELAY_SECONDS = 3600
_HEADING_LINES = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to sample").add_argument
    add("-p", "--pid", metavar="PIDS", help="running processes")
    add("-t", "--tid", metavar="TIDS", help="running threads")
    add("-u", "--uid", metavar="USER", help="a user's running processes")
    add("-a", "--all-cpus", action="store_true", help="the whole machine (the default)")
    add("-C", "--cpu", metavar="CPUS", help="these CPUs, such as 0-3,8")
    add("-e", "--event", action="append", default=[], help="default: cycles, or else cpu-clock")
    add("-F", "--freq", type=positive, metavar="HZ", help="samples a second (default: 4000)")
    add("-c", "--count", type=positive, metavar="N", help="sample every Nth event")
    add("-g", action="store_true", help="sample call chains, unwound as they come")
    add("--call-graph", metavar="MODE", help="auto, fp[,DEPTH], dwarf[,SIZE] or lbr")
    add("-m", "--mmap-pages", metavar="PAGES", help="each CPU's buffer, in pages or such as 8M")
    add = parser.add_mutually_exclusive_group().add_argument
    for flags, level, text in (
        (("-K", "--hide_kernel_symbols"), "u", "leave out the samples in the kernel"),
        (("-U", "--hide_user_symbols"), "k", "leave out the samples in user space"),
    ):
        add(*flags, dest="level", action="store_const", const=level, default="", help=text)

    add, switch = (
        parser.add_argument_group("what to show").add_argument,
        argparse.BooleanOptionalAction,
    )
    add(
        "-s",
        "--sort",
        metavar="KEYS",
        help=f"any of {', '.join(RECORDED_KEYS)} (default: dso,symbol)",
    )
    add("--children", action=switch, default=True, help="count time in callees (the default)")
    add("-n", "--show-nr-samples", action="store_true", help="add a column of sample counts")
    add("--percent-limit", default="0", metavar="PERCENT", help="hide lighter rows")
    add("-d", "--delay", type=_delay, default=2, metavar="SECONDS", help="between refreshes (2)")
    add("-z", "--zero", action="store_true", help="start the counts again at each refresh")
    add("--stdio", action="store_true", help="print text, even on a terminal")
    add("-E", "--entries", type=positive, metavar="N", help="how many rows --stdio prints")
    add("-v", "--verbose", action="count", default=0, help="say why a file was not used")
    add_symbol_arguments(parser)
    add = parser.add_argument_group("filters", "A list has commas, or is file://PATH.").add_argument
    for flag, text in (
        ("comms", "keep these thread names"),
        ("dsos", "keep the samples that fall in these objects"),
        ("symbols", "keep the samples that fall in these functions"),
    ):
        add(f"--{flag}", dest=f"kept_{flag}", metavar="LIST", help=text)
    add_stack_filter_arguments(parser)
    parser.set_defaults(force=False)


def run(args: argparse.Namespace) -> int:
    counts = ["sample"] * args.show_nr_samples
    layout = KeyChoice(RECORDED_KEYS, _DEFAULT_KEYS).layout(args.sort, None, counts)
    style = TableStyle(layout, TreeStyle(), percentage(args.percent_limit, "--percent-limit"))
    rows = RowOptions(layout.keys, args.children, "caller" if args.children else "callee")
    if not (args.g or args.call_graph):
        rows = rows._replace(children=False, tree_order=None)
    browse = not args.stdio and launch.is_wanted()
    if browse:
        launch.prepare()
    elif not args.stdio and sys.stdout.isatty() and TEXTUAL.load() is None:
        log.info("the browser needs %s, so this is --stdio", TEXTUAL.package)
    recording = _record_options(args, row_needs(rows))
    with LiveProfile(recording, _read_options(args), rows, args.delay) as live:
        live.zeroing = args.zero
        first = _first_snapshot(live, args.delay)
        if browse:
            from reperf.views.browser.app import Browser
            from reperf.views.browser.live_screen import LiveScreen

            Browser(LiveScreen(live, first, style)).show()
        else:
            for snapshot in chain([first], iter(live.take, None)):
                _print(snapshot, style, args.entries)
    return 0


def _delay(text: str) -> float:
    seconds = float(text) if text.replace(".", "", 1).isdecimal() else math.nan
    if not 0.05 <= seconds <= _LONGEST_DELAY_SECONDS:
        raise argparse.ArgumentTypeError(f"'{text}' is not from 0.05 to {_LONGEST_DELAY_SECONDS}")
    return seconds


def _read_options(args: argparse.Namespace) -> ReadOptions:
    """Here --pid, --tid and --cpu choose what is sampled, and so are no filters."""
    options = read_options(args)
    filters = options.filters._replace(
        comms=name_list(args.kept_comms),
        dsos=name_list(args.kept_dsos),
        symbols=name_list(args.kept_symbols),
    )
    return options._replace(filters=filters, progress=None)


def _record_options(args: argparse.Namespace, needs: Needs) -> RecordOptions:
    if args.freq and args.count:
        raise UsageError("-F and -c both set the rate of samples; give one")
    target = Target.parse(args.pid, args.tid, args.all_cpus, args.cpu).of_user(args.uid)
    return RecordOptions(
        target=Target(all_cpus=True) if target.is_command else target,
        events=tuple(group for text in args.event for group in parse_events(text)),
        modifiers=args.level,
        frequency=args.freq,
        period=args.count,
        call_graph=CallGraph.parse(args.call_graph or ("auto" if args.g else "no")),
        extra_fields=SampleType(sum(column.field for column in needs.columns)),
        ring_size=parse_ring_size(args.mmap_pages) if args.mmap_pages else None,
        build_ids=BuildIdOptions(cache=False),
    )


def _first_snapshot(live: LiveProfile, delay: float) -> Snapshot:
    first = live.take(delay + 1)
    if not (first or live.has_ended):
        log.info("waiting for the first sample")
        first = live.take()
    if not first:
        raise ReperfError("the target ended before its first sample")
    return first


def _print(snapshot: Snapshot, style: TableStyle, entries: int | None) -> None:
    entries = entries or max(shutil.get_terminal_size().lines - _HEADING_LINES, 1)
    lines = list(top_lines(snapshot, style, entries))
    sys.stdout.write(CLEAR_SCREEN if sys.stdout.isatty() else "")
    write_lines(lines, sys.stdout)
    sys.stdout.flush()
