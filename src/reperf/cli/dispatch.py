"""Finds the command, runs it, and turns each failure into one line and an exit status."""

import argparse
import io
import logging
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module

from reperf.cli.flags.outputs import guard_output
from reperf.cli.parser import Parser, refuse_perfs_command
from reperf.cli.signals import die_of, unwinding_on_signals
from reperf.errors import ReperfError, Stopped, UsageError
from reperf.text import printable

# Each command is a module in `commands`, with `add_arguments(parser)`, `run(args)` and EXAMPLES.
COMMANDS = {
    "record": "Run a command and record its profile into perf.data",
    "report": "Show where the samples of a recording fall",
    "script": "Print every sample of a recording",
    "flamegraph": "Draw a recording as a flame graph",
    "annotate": "Show a function's instructions and lines with their samples",
    "stalls": "List the longest waits, each with its waker and its cause",
    "diff": "Compare two recordings",
    "export": "Write a recording in another tool's format",
    "top": "Show a live profile",
    "stat": "Run a command and count events",
    "sched": "Record the scheduler, and show run times and waits for a CPU",
    "trace": "Show system calls, with their arguments, results and times",
    "lock": "Record and sum up the waits for the kernel's locks",
    "list": "List the events that this machine has",
    "probe": "Add, list and remove dynamic tracepoints",
    "kallsyms": "Look up symbols in the running kernel",
    "mem": "Record and report loads and stores, with their latency and source",
    "data": "Convert a recording to JSON",
    "evlist": "List the events in a recording",
    "archive": "Pack a recording with the files that it needs",
    "buildid-list": "List the build ids in a recording or an ELF file",
    "buildid-cache": "Manage the cache of binaries",
    "inject": "Rewrite a recording",
    "check": "Say what this machine can do, and how to fix what it cannot",
    "minimal": "Write reperf as one file that needs only Python",
    "completion": "Print a shell completion script",
    "version": "Print the version",
}
# A part of what these write is of no use, unlike a part of a text.
_WRITERS_OF_DATA = ("record", "inject", "archive", "export", "flamegraph", "minimal", "data")
EXAMPLES = """\
reperf record -g -- ./app
reperf report
reperf flamegraph -o app.html
reperf report --help
"""


class _OneLineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        label = "warning: " if record.levelno >= logging.WARNING else ""
        return f"reperf: {label}{printable(record.getMessage())}"


def dispatch(arguments: list[str]) -> int:
    _prepare_streams()
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLineFormatter())
    logging.getLogger("reperf").handlers = [handler]
    try:
        with unwinding_on_signals():
            return _run_and_explain(arguments)
    except KeyboardInterrupt as stop:
        _discard_output()
        return die_of(stop.number if isinstance(stop, Stopped) else signal.SIGINT)


def _run_and_explain(arguments: list[str]) -> int:
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # whoever reads our text has seen enough
        _discard_output()
        return 0
    except ReperfError as error:
        return _fail(str(error), error.exit_status)
    except ModuleNotFoundError as error:  # a board's Python may lack parts of the standard library
        return _fail(f"this needs Python's {error.name} module, which is not installed")
    except MemoryError:
        return _fail("out of memory")
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str) else ""
        return _fail(f"{place}{error.strerror or error}")
    return status


def command_parser(name: str) -> Parser:
    command = import_module(f"reperf.cli.commands.{name.replace('-', '_')}")
    parser = _parser(f"reperf {name}", f"{COMMANDS[name]}.", command.EXAMPLES)
    command.add_arguments(parser)
    parser.set_defaults(run=command.run)
    return parser


def _prepare_streams() -> None:
    """A daemon may start us with them closed, and a locale may lack the letters of a name."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    spells_all = (sys.stdout.encoding, sys.stdout.errors) == ("utf-8", "surrogateescape")
    if isinstance(sys.stdout, io.TextIOWrapper) and not spells_all:
        sys.stdout.reconfigure(errors="backslashreplace")


def _run(arguments: list[str]) -> int:
    listing = "".join(f"\n  {name:15}{summary}" for name, summary in COMMANDS.items())
    top = _parser("reperf", f"Linux perf, redone in Python.\n\ncommands:{listing}", EXAMPLES)
    top.add_argument("--buildid-dir", metavar="DIR", help="the build-id cache (default: ~/.debug)")
    top.add_argument("--no-pager", action="store_true", help="reperf never starts a pager")
    top.add_argument("command", nargs=argparse.REMAINDER, help="a command and its flags")
    common = top.parse_args(arguments)
    name, *rest = common.command or ["help"]
    if name == "help":
        if not rest:
            top.print_help()
            return 0
        name, rest = rest[0], ["--help"]
    if name not in COMMANDS:
        refuse_perfs_command(name)
        raise UsageError(f"'{name}' is not a reperf command (see 'reperf --help')")
    return run_command(name, rest, common.buildid_dir)


def run_command(name: str, words: list[str], buildid_dir: str | None) -> int:
    args = command_parser(name).parse_args(words, argparse.Namespace(buildid_dir=buildid_dir))
    level = logging.DEBUG if getattr(args, "verbose", 0) else logging.INFO
    logging.getLogger("reperf").setLevel(logging.ERROR if getattr(args, "quiet", 0) else level)
    guard_output(args)
    try:
        status: int = args.run(args)
    except BrokenPipeError as error:
        _discard_output()
        if error.filename or name in _WRITERS_OF_DATA:
            output = error.filename or getattr(args, "output", None) or "-"
            place = "standard output" if output == "-" else output
            raise ReperfError(f"{place}: its reader has gone, so it is incomplete") from None
        raise
    return status


def _parser(name: str, description: str, examples: str) -> Parser:
    epilog = "examples:" + "".join(f"\n  {line}" for line in examples.splitlines())
    return Parser(
        name,
        description=description,
        epilog=epilog,
    )


def _fail(message: str, status: int = 1) -> int:
    with suppress(OSError):
        print(f"reperf: {printable(message)}", file=sys.stderr)
    return status


def _discard_output() -> None:
    """Keeps the interpreter's last flush from failing, or from waiting for a pager."""
    with suppress(io.UnsupportedOperation):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
