"""Every kind of output that a recording has, made in this process."""

import contextlib
import hashlib
import os
import sys
import tempfile

import reperf
from reperf.cli.main import main

REPORTS = [
    "",
    "--no-children -n --show-total-period",
    "--no-inline -g callee",
    "-s pid,tgid,cpu,dso -g none",
    "-s srcline,srcfile --no-children -g fractal,2,address",
    "-s function -g folded,0.1,srcline,count --group",
    "-s sym -g flat,1 --percentage relative --hybrid-merge",
    "-b",
    "-b -s pid,dso_to,srcline_from,mispredict",
    "--branch-history",
    "--branch-history --no-children -s sym",
    "--unwind-stats",
    "--stats",
    "--header-only -I",
]
COMMANDS = [
    *(f"report --stdio {flags}" for flags in REPORTS),
    "report --stdio -i {0}.copy --no-children",
    "script",
    "script -F +pid,+srcline,+unwind,+dsoff --show-mmap-events --show-task-events",
    "script -F brstacksym,dso",
    "script -F ip,brstackoff",
    "diff {0}",
    "annotate --percent-limit 3",
    *(f"export --format {name}" for name in ("folded", "pprof", "firefox", "speedscope")),
    "export --format parquet",
    "export --format pprof -i {0}.copy",
    "flamegraph -o -",
    "flamegraph -o - --baseline {0}",
    "inject --convert-callchain",
]


def command_output(command, path, *flags):
    """The exit status and standard output. `{0}.copy` in a command is a second recording."""
    words = [word.format(path) for word in command.split()]
    with tempfile.TemporaryFile("w+") as file, contextlib.redirect_stdout(file):
        status = main([*words, *flags, "-i", str(path)])
        sys.stdout.flush()
        return status, os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


def api_output(path):
    profile = reperf.open(path, lines=True)
    functions = profile.top(None)
    calls = [(profile.callers(each.name), profile.callees(each.name)) for each in functions[:3]]
    return repr((profile.events, functions, calls, list(profile.samples()))).encode()


def digests(path):
    """By command, its status and a digest of its output."""
    outputs = {command: command_output(command, path) for command in COMMANDS}
    outputs["the API"] = 0, api_output(path)
    return {name: (status, hashlib.sha1(text).digest()) for name, (status, text) in outputs.items()}
