"""`reperf diff`"""

import argparse
import logging
import os
import re
import sys
from collections.abc import Iterable

from reperf.cli.flags.comparing import add_noise_argument, run_noise
from reperf.cli.flags.merged import add_merging_arguments, read_profile
from reperf.cli.flags.tables import add_table_arguments, row_options
from reperf.errors import ReperfError, UsageError
from reperf.profile.builds import comparable
from reperf.profile.event_choice import find_event, sampled_events
from reperf.profile.measures import measures, summed_measures
from reperf.profile.model import Profile
from reperf.profile.quality.notices import cut_short_notices, notices, warnings
from reperf.report.comparison.changes import common_events, compare
from reperf.report.diff import EventTable, matched_events, side_by_side
from reperf.report.layout import WEIGHT_FIELDS, KeyChoice
from reperf.report.options import RowOptions
from reperf.report.request import warn_of_unrecorded_keys
from reperf.report.sample_rows import SampleRows, sample_needs
from reperf.report.sort_keys import RECORDED_KEYS
from reperf.report.tabulator import Tabulator
from reperf.session.inputs import find_recordings
from reperf.views.report.change_text import FORMATS, Outcome
from reperf.views.report.diff_text import COMPUTATIONS, DiffStyle, diff_lines
from reperf.views.report.table_text import write_lines

log = logging.getLogger(__name__)

EXAMPLES = """\
reperf diff
reperf diff old.data new.data
reperf diff --sort symbol -c ratio old.data new.data
reperf diff --children old.data new.data
reperf diff --fail-above 5 --format markdown old-runs/ new-runs/
"""
_DEFAULT_FILES = ("perf.data.old", "perf.data")
_DEFAULT_KEYS = ("dso", "symbol")
_LEFT_OUT = "%s: left out %s, which not all the others have"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.conflict_handler = "resolve"  # in perf, -c and -C mean something else here
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="recordings, or folders of repeats: the baseline, then the others"
        f" (default: {' '.join(_DEFAULT_FILES)})",
    )
    add_merging_arguments(parser)
    rows = parser.add_argument_group("rows and columns")
    add_table_arguments(rows, _DEFAULT_KEYS)
    add = rows.add_argument
    add("--no-hybrid-merge", action="store_true", help="a table for each kind of core")
    add("-C", dest="comms", metavar="LIST", help="the same as --comms")
    add(
        *("-c", "--compute"),
        default="delta-abs",
        metavar="HOW",
        help="delta-abs (the default), delta, ratio, or wdiff:OLD,NEW with a factor for each",
    )
    add("-o", "--order", type=int, default=1, metavar="N", help="sort by file N; 0 is the baseline")
    add("-p", "--period", action="store_true", help="add columns of summed periods")
    add("-b", "--baseline-only", action="store_true", help="only the rows that the baseline has")
    costs = parser.add_argument_group("absolute costs", "Each of these implies --children.")
    add = costs.add_argument
    add(
        "--children",
        action="store_true",
        help="compare each function's cost with all that it calls, and name the cause",
    )
    add("-e", "--event", metavar="NAME", help="compare only this event")
    add(
        "--fail-above",
        metavar="PERCENT",
        help="exit with 1 if the total or a function grew by more than this share of the old"
        " total, beyond noise",
    )
    add("--format", type=str.lower, choices=FORMATS, help="how to write it (default: text)")
    add_noise_argument(costs)


def run(args: argparse.Namespace) -> int:
    files = [*(args.input or ()), *args.files]
    files = [*_DEFAULT_FILES[: max(2 - len(files), 0)], *files]
    asked = (args.event, args.fail_above, args.format, args.noise)
    if args.children or any(each is not None for each in asked):
        return _compare_costs(args, files)
    return _compare_shares(args, files)


def _compare_costs(args: argparse.Namespace, files: list[str]) -> int:
    for flag, is_given in (
        ("--sort", args.sort not in (None, "sym", "symbol")),
        ("--compute", args.compute != "delta-abs"),
        ("--order", args.order != 1),
        ("--period", args.period),
        ("--baseline-only", args.baseline_only),
        ("--field-separator", args.field_separator),
        ("--percentage", args.percentage != "absolute"),
    ):
        if is_given:
            raise UsageError(
                f"{flag} does not go with --children, which has fixed rows and columns"
            )
    if len(files) > 2:
        raise UsageError("--children compares two sides; put the repeats of a side in a folder")
    limit = None if args.fail_above is None else _limit(args.fail_above)
    noise = run_noise(args)
    (old, old_status), (new, new_status) = (
        read_profile(args, find_recordings([file]), origin=file) for file in files
    )
    old, new = comparable([old, new])
    twins = common_events(old, new)
    if args.event:
        event = find_event(new.events, args.event)
        twins = {event: twins[event]} if event in twins else {}
    if not twins:
        raise ReperfError(f"{' and '.join(files)} have no sampled event in common")
    if not args.event:
        for file, profile, paired in zip(files, (old, new), (twins.values(), twins), strict=True):
            for event in sampled_events(profile):
                if event not in paired:
                    log.warning(_LEFT_OUT, file, profile.events[event].name)
        # Work that the scheduler moved to another kind of core has not grown.
        shown = measures(new) if args.no_hybrid_merge else summed_measures(new)
        twins = {ours: twins[ours] for each in shown for ours in each.events & set(twins)} or twins
    outcome = Outcome(
        [compare(old, new, (theirs, ours), noise) for ours, theirs in twins.items()],
        (files[0], files[1]),
        [*(f"old: {text}" for text in warnings(old)), *(f"new: {text}" for text in notices(new))],
        limit,
        args.quiet,
        [*_gaps("old", old, old_status), *_gaps("new", new, new_status), *_emptied(new, twins)],
    )
    for failure in (failures := outcome.failures()):
        log.error("%s", failure)
    # A reader such as `head` may leave early, which must not turn a failure into a pass.
    try:
        write_lines(FORMATS[args.format or "text"](outcome), sys.stdout)
        sys.stdout.flush()
    except BrokenPipeError:
        if not failures:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1 if failures else old_status or new_status


def _gaps(side: str, profile: Profile, status: int) -> list[str]:
    unread = ["a recording could not be read"] if status else []
    found = (*unread, *cut_short_notices(profile))
    return [f"{side}: {text}; the gate needs whole recordings" for text in found]


def _emptied(new: Profile, events: Iterable[int]) -> list[str]:
    """A program or function that was renamed would pass, whatever it costs now."""
    is_empty = set(events).isdisjoint(sampled_events(new))
    return (
        ["new: the filters keep no samples, so the gate has nothing to judge"] if is_empty else []
    )


def _limit(text: str) -> float:
    if not re.fullmatch(r"([0-9]{1,9}\.?[0-9]*|\.[0-9]+)%?", text.strip()):
        raise UsageError(f"--fail-above: '{text}' is not a percentage such as 5")
    return float(text.strip().removesuffix("%"))


def _compare_shares(args: argparse.Namespace, files: list[str]) -> int:
    style = _style(args, len(files))
    sort = KeyChoice(RECORDED_KEYS, _DEFAULT_KEYS).sort_keys(args.sort)
    if weights := [name for name in sort if name in WEIGHT_FIELDS]:
        raise UsageError(f"--sort: diff cannot sort by {weights[0]}; see --order")
    options = row_options(args)._replace(
        keys=tuple(dict.fromkeys(sort)), children=False, tree_order=None
    )
    needs = sample_needs(options)
    readings = [read_profile(args, find_recordings([file]), needs, file) for file in files]
    profiles = comparable([profile for profile, _ in readings])
    recordings = [_event_tables(*each, options, args) for each in zip(profiles, files, strict=True)]
    matches = matched_events(recordings)
    if not matches:
        raise ReperfError(f"{' and '.join(files)} have no sampled event in common")
    for file, events in zip(files, recordings, strict=True):
        for each in events:
            if not any(each is matched for match in matches for matched in match):
                log.warning(_LEFT_OUT, file, each.event.name)
    tables = [side_by_side([event.table for event in match]) for match in matches]
    write_lines(diff_lines(tables, files, style), sys.stdout)
    return int(any(status for _, status in readings))


def _style(args: argparse.Namespace, file_count: int) -> DiffStyle:
    if not 0 <= args.order < file_count:
        raise UsageError(f"--order: the files are numbered from 0 to {file_count - 1}")
    factors = re.fullmatch(r"wdiff:([0-9]{1,18}),([0-9]{1,18})", args.compute)
    if not factors and (args.compute not in COMPUTATIONS or args.compute == "wdiff"):
        raise UsageError(
            f"--compute: '{args.compute}' is none of delta-abs, delta, ratio and wdiff:OLD,NEW"
        )
    return DiffStyle(
        computation="wdiff" if factors else args.compute,
        factors=(int(factors[1]), int(factors[2])) if factors else (1, 1),
        order=args.order,
        show_periods=args.period,
        baseline_only=args.baseline_only,
        separator=args.field_separator,
        quiet=args.quiet,
    )


def _event_tables(
    profile: Profile, file: str, options: RowOptions, args: argparse.Namespace
) -> list[EventTable]:
    warn_of_unrecorded_keys(profile.events, file, options)
    tabulator = Tabulator(profile, options)
    is_summed = not (args.hybrid_merge or args.no_hybrid_merge)
    shown = summed_measures(profile) if is_summed else measures(profile, args.hybrid_merge)
    return [
        EventTable(
            profile.events[min(measure.events)]._replace(name=measure.name),
            SampleRows(tabulator, measure).table,
        )
        for measure in shown
        if measure.total_samples(profile)
    ]
