"""`reperf report`"""

import argparse
import sys
from contextlib import suppress

from reperf.cli.flags.merged import input_paths, is_one_session, read_profile
from reperf.cli.flags.reading import read_options, refuse_stack_filters
from reperf.cli.flags.report import (
    add_report_arguments,
    report_request,
    table_style,
    take_trace_keys,
)
from reperf.errors import ReperfError, UsageError
from reperf.files import is_recording, read_head
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink
from reperf.report.request import Report, Request, check_events, read_report, sample_report
from reperf.session.session import Session
from reperf.views.report.table_text import TableStyle, report_lines, write_lines

EXAMPLES = """\
reperf report
reperf report --stdio --no-children --sort dso,symbol
reperf report --stdio -g folded,0,caller,count --no-children
reperf report --sort srcline -g none --comms app --percent-limit 1
reperf report --hierarchy -g none
reperf report --header-only -i bundle.tar.gz
"""
_NO_HEADER = (
    "# To display the perf.data header info, please use --header/--header-only options.",
    "#",
)
_FLAGS_OF_ONE_RECORDING = (
    "header",
    "header_only",
    "stats",
    "unwind_compare",
    "branch_stack",
    "branch_history",
    "threads",
    "tasks",
    "mmaps",
    "dump_raw_trace",
)
_FLAGS_WITHOUT_CHOSEN_SAMPLES = (
    "header_only",
    "stats",
    "unwind_stats",
    "unwind_compare",
    "tasks",
    "mmaps",
    "dump_raw_trace",
)
_FLAGS_OF_TEXT = (
    *("stdio", "header", "header_only", "stats", "unwind_stats", "field_separator"),
    *("hierarchy", "threads", "tasks", "mmaps"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_report_arguments(parser)


def run(args: argparse.Namespace) -> int:
    refuse_stack_filters(args, *_FLAGS_WITHOUT_CHOSEN_SAMPLES)
    paths = input_paths(args)
    if not is_one_session(args, paths):
        return _report_merged(paths, args)
    if args.unwind_compare:
        from reperf.session.unwind_comparison import compare_unwinders
        from reperf.views.report.unwinding import comparison_lines

        write_lines(comparison_lines(compare_unwinders(paths[0], read_options(args))), sys.stdout)
        return 0
    if args.dump_raw_trace:
        _dump(paths[0], args)
        return 0
    browses = _prepare_browser(args)
    with Session.open(paths[0], read_options(args)) as session:
        take_trace_keys(args, session)
        request = report_request(args, browses)
        _print_header(session, args)
        if args.stats:
            _print_stats(session, args)
        elif args.header_only:
            pass
        elif args.unwind_stats:
            _print_unwind_stats(session.run(Sink(Needs(stacks=True))))
        elif args.tasks or args.mmaps:
            _print_tasks(session, args)
        elif args.threads:
            _show_with_thread_counts(session, request, args)
        else:
            _show(read_report(session, request), session, request, args)
    return 0


def _print_header(session: Session, args: argparse.Namespace) -> None:
    if args.header or args.header_only:
        from reperf.views.header.header_text import header_lines

        write_lines(header_lines(session.recording, args.show_info), sys.stdout)


def _dump(path: str, args: argparse.Namespace) -> None:
    from reperf.views.dump.dumper import Dumper, opened_for_dump

    with opened_for_dump(path, read_options(args)) as session:
        _print_header(session, args)
        if not (args.header or args.quiet):
            write_lines(_NO_HEADER, sys.stdout)
        sys.stdout.flush()
        Dumper(session, sys.stdout.buffer, is_sorted=not args.disable_order).dump_rest()
        _print_stats(session, args)


def _print_tasks(session: Session, args: argparse.Namespace) -> None:
    from reperf.report.tasks import TaskTree
    from reperf.views.report.tasks_text import task_lines

    tree = TaskTree()
    session.run(tree, warn=False)
    write_lines(task_lines(tree, args.mmaps), sys.stdout)


def _show_with_thread_counts(session: Session, request: Request, args: argparse.Namespace) -> None:
    from reperf.report.thread_counts import ThreadCounts
    from reperf.views.report.tasks_text import thread_count_lines

    counts = ThreadCounts(session.recording)
    _show(read_report(session, request, counts), session, request, args)
    write_lines(thread_count_lines(counts, session.events), sys.stdout)


def _prepare_browser(args: argparse.Namespace) -> bool:
    """Whether the report goes to the browser, which then loads while we read."""
    if args.tui and args.hierarchy:
        raise UsageError("--hierarchy prints text, so it cannot go with --tui")
    if any(getattr(args, flag) for flag in _FLAGS_OF_TEXT) or not (args.tui or sys.stdout.isatty()):
        return False
    from reperf.views.browser import launch

    if launch.is_wanted():
        launch.prepare()
        return True
    if args.tui:
        raise ReperfError("--tui needs a terminal, and Textual: pip install textual")
    return False


def _print_stats(session: Session, args: argparse.Namespace) -> None:
    from reperf.views.report.stats_text import stats_lines

    profile = session.run(Sink(Needs()), warn=False)
    records = session.recording.record_counts
    write_lines(stats_lines(records, profile.events, profile.counts, args.skip_empty), sys.stdout)


def _print_unwind_stats(profile: Profile) -> None:
    from reperf.views.report.unwinding import stats_lines

    write_lines(stats_lines(profile), sys.stdout)


def _report_merged(paths: list[str], args: argparse.Namespace) -> int:
    flags = [f"--{name.replace('_', '-')}" for name in _FLAGS_OF_ONE_RECORDING if vars(args)[name]]
    if flags or args.graph.branches:
        raise UsageError(f"{flags[0] if flags else '-g branch'} takes one recording, read here")
    if is_recording(read_head(paths[0], 8)):  # it speaks for the others
        with suppress(ReperfError), Session.open(paths[0], read_options(args)) as first:
            take_trace_keys(args, first)
    request = report_request(args, _prepare_browser(args))
    request.refuse_what_takes_one_recording()
    needs = Needs(stacks=True) if args.unwind_stats else request.sample_needs()
    profile, status = read_profile(args, paths, needs)
    check_events(profile.events, "the input", request)
    if args.unwind_stats:
        _print_unwind_stats(profile)
    else:
        _show(sample_report(profile, "the input", request), None, request, args)
    return status


def _show(
    report: Report, session: Session | None, request: Request, args: argparse.Namespace
) -> None:
    style = table_style(report, request, args)
    if request.interactive:
        from reperf.views.browser.launch import browse

        if browse(report, session, TableStyle(style.layout, style.tree, style.min_percent)):
            return
    if (
        style.tree
        and report.samples
        and args.fields is None
        and (args.sort or "").startswith("sym")
    ):
        style = style._replace(tree=style.tree._replace(skip_first=True))
    lost = report.profile.lost_samples
    if args.quiet and lost:  # rows alone would hide that they are incomplete
        print(f"reperf: warning: {lost} samples were lost", file=sys.stderr)
    if not (args.header or args.quiet):
        write_lines(_NO_HEADER, sys.stdout)
    chosen = session.options.filters.sole_values() if session else {}
    write_lines(report_lines(report.tables(), lost, chosen, style), sys.stdout)
    if not args.quiet:
        sys.stdout.write(report.footer)
