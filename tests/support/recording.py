"""Making recordings with reperf, and taking them apart without it."""

import os
import struct
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from support.programs import PRELUDE
from support.tools import REPERF, reperf, run, tool, unavailable

QUICK = ("-e", "cpu-clock:u", "-F", "999")

# main > mid > leaf, until it is killed or its input closes. It prints a line once it runs.
ENDLESS = (
    PRELUDE
    + r"""
#include <poll.h>
#include <unistd.h>
#ifndef LEAF
#define LEAF leaf
#endif
KEEP int LEAF(void) { spin_for(5); return sink; }
KEEP int mid(void) { return LEAF() + 1; }
int main(void) {
    struct pollfd input = {0, POLLIN};
    if (write(1, "\n", 1) != 1) return 1;
    while (!poll(&input, 1, 0)) sink = mid();
    return 0;
}
"""
)


def record(output, *arguments, **options):
    reperf("record", "-o", output, *arguments, **options)
    return Path(output)


def piped(recording, reader, *arguments, **options):
    """What a command gives that reads a recording while it is made."""
    command = map(str, [*REPERF, "record", "-q", *QUICK, "-o", "-", *recording])
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as recorder:
        return reperf(reader, "-i", "-", *arguments, stdin=recorder.stdout, **options)


@contextmanager
def running(*command, **options):
    """A process that has printed its first line. Closing its input ends it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in command], **pipes, **options) as process:
        try:
            assert process.stdout.readline(), process.stderr.read()
            yield process
        finally:
            process.stdin.close()


def running_recorder(output, *arguments):
    """`reperf record` of a command that prints a line."""
    return running(*REPERF, "record", "-o", output, *arguments)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_size(path, size):
    wait_until(lambda: path.exists() and path.stat().st_size > size)


def cpu_seconds(pid):
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def record_attached(output, pid, *arguments):
    """Records a busy process until there are samples, then stops with SIGINT."""
    command = [*REPERF, "record", "-o", output, *QUICK, *arguments, "-p", pid]
    with subprocess.Popen(map(str, command), stderr=subprocess.PIPE, text=True) as recorder:
        wait_until(lambda: recorder.poll() is not None or sample_count(output) >= 20)
        recorder.send_signal(2)
        errors = recorder.stderr.read()
    assert recorder.returncode == -2, errors
    return output


def records_of(path):
    """The type, misc and bytes of each whole record of a file, finished or not."""
    data = path.read_bytes()
    position, size = struct.unpack_from("=QQ", data, 40)
    end = position + size if size else len(data)
    while position + 8 <= end:
        kind, misc, size = struct.unpack_from("=IHH", data, position)
        if position + size <= end:
            yield kind, misc, data[position : position + size]
        position += size


def sample_count(path):
    return sum(kind == 9 for kind, _, _ in records_of(path)) if path.exists() else 0


def stacks(path, reader="perf", *flags, **options):
    """How often each stack of names occurs, leaf first, as this program's `script` shows them."""
    program = REPERF if reader == "reperf" else [tool(reader)]
    script = run(*program, "script", "-i", path, "-F", "ip,sym", "--no-inline", *flags, **options)
    return parse_stacks(script.stdout)


def parse_stacks(text):
    blocks = (block.splitlines() for block in text.split("\n\n"))
    names = (tuple(line.split()[1] for line in block if line.strip()) for block in blocks)
    return Counter(filter(None, names))


def assert_whole(found, chain=("leaf", "mid", "main")):
    """There are samples in the first function of `chain`, and nearly all have the rest of it."""
    inside = {stack: count for stack, count in found.items() if stack[0] == chain[0]}
    whole = sum(count for stack, count in inside.items() if stack[: len(chain)] == chain)
    assert whole >= max(5, 0.95 * sum(inside.values())), found


def as_ordinary_user(*command, user=None, **options):
    """With no privilege but that of reaching the test's files. Locked memory is counted by user."""
    if user and os.getuid():
        unavailable("it needs root, to be a user whose locked memory no other test shares")
    user = user or 54321
    keep = ("--inh-caps=+dac_override", "--ambient-caps=+dac_override")
    change = (tool("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups", *keep)
    environment = {"PYTHONDONTWRITEBYTECODE": 1, **options.pop("env", {})}
    return run(*(() if os.getuid() else change), *command, env=environment, **options)
