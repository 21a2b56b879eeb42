import argparse
import sys

from reperf.cli.flags.reading import (
    add_reading_arguments,
    input_path,
    read_options,
    refuse_stack_filters,
)
from reperf.errors import UsageError
from reperf.perfdata.constants import RecordType
from reperf.session.session import Session
from reperf.views.script.fields import FIELDS
from reperf.views.script.output import ScriptWriter
from reperf.views.script.sample_text import ScriptOptions

EXAMPLES = """\
reperf script | less
reperf script -F +pid,+srcline --no-inline
reperf script -G -F time,ip,sym --tid 4242 --deltatime
reperf script -s handlers.py ARGUMENT
reperf script report flamegraph
reperf record -o - ./app | reperf script -i -
"""

_SIDE_RECORDS = {
    "mmap": (RecordType.MMAP, RecordType.MMAP2),
    "task": (RecordType.COMM, RecordType.FORK, RecordType.EXIT),
    "lost": (RecordType.LOST,),
    "switch": (RecordType.SWITCH, RecordType.SWITCH_CPU_WIDE),
    "namespace": (RecordType.NAMESPACES,),
    "cgroup": (RecordType.CGROUP,),
    "bpf": (RecordType.KSYMBOL, RecordType.BPF_EVENT),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser)
    output = parser.add_argument_group("output")
    add = output.add_argument
    add(
        "-F",
        "--fields",
        metavar="LIST",
        action="append",
        default=[],
        help=f"the fields to print, or +FIELD,-FIELD to change the defaults: {', '.join(FIELDS)}",
    )
    add("-G", "--hide-call-graph", action="store_true", help="print the sampled address alone")
    add("--stop-bt", metavar="LIST", default="", help="end stacks at these functions")
    add("--max-blocks", type=int, default=0, metavar="N", help="limit -F brstackinsn to N blocks")
    add("--ns", action="store_true", help="print times to the nanosecond")
    times = output.add_mutually_exclusive_group()
    times.add_argument("--reltime", action="store_true", help="count times from the first")
    times.add_argument("--deltatime", action="store_true", help="count each from the one before")
    add("--full-source-path", action="store_true", help="give srcline its folder")
    add("--header", action="store_true", help="print the recording's header first")
    add("--header-only", action="store_true", help="print only the recording's header")
    add("-I", "--show-info", action="store_true", help="add CPUs, caches and memory to the header")
    for name in _SIDE_RECORDS:
        add(f"--show-{name}-events", action="store_true", help=f"print {name} records too")
    add("-D", "--dump-raw-trace", action="store_true", help="dump every record too")
    add("--dump-unsorted-raw-trace", action="store_true", help="only dump them, in file order")
    add("--no-itrace", action="store_true", help="reperf never decodes hardware traces")

    add = parser.add_argument_group("scripts").add_argument
    add("-s", "--script", metavar="FILE", help="call the handlers of this Python script instead")
    add("-g", "--gen-script", metavar="python", help="write perf-script.py, a script to start from")
    add("-l", "--list", action="store_true", help="list the scripts that `report NAME` can run")
    add("-a", "--all-cpus", action="store_true", help="where a script records, on every CPU")
    add("words", nargs=argparse.REMAINDER, help="the script's arguments; or `report NAME`")


def run(args: argparse.Namespace) -> int:
    refuse_stack_filters(args, "header_only", "dump_unsorted_raw_trace", "gen_script", "list")
    if args.dump_raw_trace or args.dump_unsorted_raw_trace:
        _dump(args)
        return 0
    if args.script or args.gen_script or args.list or args.words:
        from reperf.cli.scripts import run_script_command

        return run_script_command(args, _options(args))
    with Session.open(input_path(args.input), read_options(args)) as session:
        _print_header(session, args)
        if args.header_only:
            return 0
        if session.recording.holds_counts:
            from reperf.views.stored_counts import script_lines

            print(*script_lines(session.recording), sep="\n")
        else:
            session.run(ScriptWriter(session, _options(args), sys.stdout.buffer))
    return 0


def _options(args: argparse.Namespace) -> ScriptOptions:
    if args.max_blocks < 0:
        raise UsageError(f"--max-blocks: {args.max_blocks} is not a number of blocks")
    return ScriptOptions(
        fields=tuple(args.fields),
        chains=not args.hide_call_graph,
        nanoseconds=args.ns,
        full_source_paths=args.full_source_path,
        side_records=frozenset(
            kind
            for name, kinds in _SIDE_RECORDS.items()
            for kind in kinds
            if getattr(args, f"show_{name}_events")
        ),
        times_since="first" if args.reltime else "previous" if args.deltatime else "",
        last_functions=frozenset(filter(None, map(str.strip, args.stop_bt.split(",")))),
        max_blocks=args.max_blocks,
    )


def _dump(args: argparse.Namespace) -> None:
    from reperf.views.dump.dumper import Dumper, opened_for_dump
    from reperf.views.dump.with_samples import DumpingWriter

    with opened_for_dump(input_path(args.input), read_options(args)) as session:
        _print_header(session, args)
        dumper = Dumper(session, sys.stdout.buffer, not args.dump_unsorted_raw_trace)
        if not args.dump_unsorted_raw_trace:
            session.run(DumpingWriter(session, _options(args), dumper))
        dumper.dump_rest()


def _print_header(session: Session, args: argparse.Namespace) -> None:
    if args.header or args.header_only:
        from reperf.views.header.header_text import header_lines

        print(*header_lines(session.recording, args.show_info), sep="\n", flush=True)
