"""What a second thread gains, and how much of the work it cannot share.

    python benchmarks/threads.py FOLDER [--rounds 5]

FOLDER is that of reading.py. It needs two idle cores. The time that is not shared comes from a
profile of reperf on one thread: all that lies outside its jobs, start-up included, and any Python
code inside them. The time for 16 cores follows from that by Amdahl's law. It is a prediction, and
no measurement: it leaves out that threads share the memory system.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from measuring import ROUNDS, compare, cost
from reading import REPERF, record_missing

READINGS = [
    ("interp", "report --stdio"),
    ("interp", "script"),
    ("build", "report --stdio"),
    ("service", "report --stdio"),
    ("units", "report --stdio"),
    ("headers", "report --stdio"),
]
MANY = 16
JOBS = r"(Decoding|Read|Inflating|_Opening)_run|UnitWalk_run|read_kallsyms|;(zng_)?inflate\b"
# Jobs feed a report's sinks, but only where there is a second thread.
SHARED = {"script": re.compile(JOBS), "report --stdio": re.compile(f"{JOBS}|add_without_gil")}
NEEDS_GIL = re.compile(r"_PyEval_EvalFrame|ObjectRules_rule_at|RuleCache_open")


def on_threads(count, words, data):
    return ["env", f"REPERF_THREADS={count}", REPERF, *words.split(), "-i", data]


def unshared_part(command, shared):
    """Of the command's CPU time."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "perf.data")
        record = [REPERF, "record", "-q", "-g", "-e", "cpu-clock", "-o", data, "--", *command]
        subprocess.run(record, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        export = [REPERF, "export", "--format", "folded", "-i", data]
        folded = subprocess.run(export, capture_output=True, text=True, check=True).stdout
    whole = unshared = 0
    for line in folded.splitlines():
        stack, _, weight = line.rpartition(" ")
        job = shared.search(stack)
        whole += int(weight)
        if not job or NEEDS_GIL.search(stack, job.end()):
            unshared += int(weight)
    return unshared / whole


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    args = parser.parse_args()
    record_missing(args.folder, 1, {name for name, _ in READINGS})
    print(
        "| Work | One thread | Two | Times faster | Not shared | Predicted for 16 cores"
        " | Memory on two | For each further thread |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for name, words in READINGS:
        one, two, many = (on_threads(n, words, args.folder / f"{name}.data") for n in (1, 2, MANY))
        found = compare(two, one, args.rounds)
        whole = found.theirs.seconds
        serial = whole * unshared_part(one, SHARED[words])
        further = (cost(*many).megabytes - found.ours.megabytes) / (MANY - 2)
        print(
            f"| `{words}`, {name} | {whole:.2f} s | {found.ours.seconds:.2f} s"
            f" | {found.times_faster} | {serial:.2f} s, {serial / whole:.0%}"
            f" | {serial + (whole - serial) / MANY:.2f} s"
            f" | {found.ours.megabytes:.0f} MB | {further:.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
