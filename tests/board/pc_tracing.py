"""`sched`, `lock` and `trace` on a whole machine, in a guest, beside perf on the same files."""

import re
import sys
import tempfile
from pathlib import Path

from pc import boot

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.programs import compile_program
from support.tools import newest_perf, reperf
from support.trace_builder import MAPPERS

# The threads of `bench` outlive the recordings, since perf forgets the runs of one that exits.
# The buffers hold all the events, since perf takes a stretch of lost ones for a run.
SCRIPT = """\
perf-new bench sched messaging -t -g 1 -l 100000000 > /dev/null &
sleep 8; kill -STOP $!
work="kill -CONT $!; sleep 1; kill -STOP $!"
reperf sched record -m 32M -N -o sched.data -- sh -c "$work"
perf-new sched record --no-bpf-event -m 32M -o sched.perf -- sh -c "$work"
kill -KILL $!
reperf lock record -a -N -o lock.data -- /in/mappers
cp /proc/kallsyms .
reperf trace -a -S -e mkdir,rmdir -o calls.txt -- sh -c 'mkdir /tmp/a; rmdir /tmp/a /tmp/a || true'
"""


def check_sched(path):
    for words in (["latency", "-p"], ["map"]):
        ours, theirs = (run("sched", *words, "-i", path).stdout for run in (reperf, newest_perf))
        assert ours.count("\n") > 40
        assert numbers(ours) == numbers(theirs), words
    ours, theirs = (run("sched", "timehist", "-SM", "-i", path) for run in (reperf, newest_perf))
    rows = [re.findall(r"^ *sched-messaging\[.*", each.stdout, re.M) for each in (ours, theirs)]
    assert len(rows[0]) >= 40
    assert sorted(rows[0]) == sorted(rows[1])


def numbers(text):
    """Without names, which perf lacks for some threads."""
    return re.findall(r"\d+\.\d+|\| +\d+ \||\*\w\w", text)


def check_locks(folder):
    words = ["lock", "contention", "-i", folder / "lock.data", "--kallsyms", folder / "kallsyms"]
    ours, theirs = reperf(*words, "-tqx,").stdout, newest_perf(*words, "-t", "-q", "-x,").stderr
    # perf takes the idle tasks of all CPUs for one thread.
    rows = [re.findall(r"^(.*, [1-9]\d*), [^,]*$", text, re.M) for text in (ours, theirs)]
    assert rows[0]
    assert sorted(rows[0]) == sorted(rows[1])
    callers = [line.split(", ")[-1] for line in reperf(*words, "-qx,").stdout.splitlines()]
    assert not [
        name for name in callers if re.match(r"Unknown|_raw_|.*slowpath|.*mutex_lock", name)
    ]


def check_calls(text):
    assert re.search(r"mkdir/\d+ mkdir\(pathname: \S+, mode: IRWXUGO\) += 0", text)
    assert re.search(r"rmdir/\d+ rmdir\(pathname: \S+\) += -1 ENOENT", text)
    assert re.search(r"rmdir +2 +1 ", text)


def check(folder):
    check_sched(folder / "sched.data")
    check_sched(folder / "sched.perf")
    check_locks(folder)
    check_calls((folder / "calls.txt").read_text())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        program = compile_program(Path(scratch, "mappers"), MAPPERS, "-pthread")
        check(boot(SCRIPT, [program], Path(scratch, "out")))
    print("sched, lock and trace work on a whole machine")
