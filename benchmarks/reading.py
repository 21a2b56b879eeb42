"""How much sooner reperf reads a recording than perf and samply do, and in how much memory.

    python benchmarks/reading.py FOLDER [--scale 1] [--perf perf-new] [--only TEXT] [--rounds 5]

FOLDER holds a NAME.data for each of interp, z, build, service, units, headers and small. Any that
is missing is recorded first, from the programs in workloads/; they take about 4 GB. Run it on an
idle machine.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from measuring import ROUNDS, compare

WORKLOADS = Path(__file__).resolve().parent / "workloads"
REPERF = Path(sys.executable).with_name("reperf")
READINGS = [
    ("interp", "report --stdio"),
    ("interp", "script"),
    ("interp", "report --stdio --no-inline"),
    ("z", "report --stdio"),
    ("build", "report --stdio"),
    ("service", "report --stdio"),
    ("units", "report --stdio"),
    ("headers", "report --stdio"),
    ("small", "report --stdio"),
]
UNITS = {"units": [2000], "headers": [400, "-DHEAVY"]}
OPEN = "import reperf, sys; reperf.open(sys.argv[1]).top(10)"
FIRST_SCREEN = WORKLOADS.with_name("first_screen.py")


def link_units(folder, name):
    """One unit, linked many times over, stands in for a large program whose samples hit all."""
    count, *defines = UNITS[name]
    flags = ["g++", "-O2", "-g", "-fno-omit-frame-pointer", *defines]
    subprocess.run([*flags, "-c", WORKLOADS / "unit.cpp", "-o", "unit.o"], cwd=folder, check=True)
    linking = [*flags, WORKLOADS / "units.cpp", *["unit.o"] * count, "-o", name]
    subprocess.run(linking, cwd=folder, check=True)


def record_missing(folder, scale, names):
    source = shlex.quote(str(WORKLOADS / "service.cpp"))
    build = f"g++ -O2 -g -fno-omit-frame-pointer -pthread {source} -o service;"
    python = [sys.executable, WORKLOADS / "interp.py"]
    recipes = {
        "interp": ["-F", 9999, "--call-graph", "dwarf", *python, 25 * scale],
        "z": ["-z", "-F", 9999, "--call-graph", "dwarf", *python, 25 * scale],
        "small": ["-F", 999, "--call-graph", "dwarf", *python, 1],
        "build": [
            "-F",
            3999,
            "--call-graph",
            "dwarf",
            "sh",
            "-c",
            build * max(1, round(3 * scale)),
        ],
        "service": ["-F", 49999, "-g", "./service", 40 * scale],
        "units": ["-F", 9999, "-g", "./units", 5 * scale],
        "headers": ["-F", 9999, "-g", "./headers", 3 * scale],
    }
    for name, recipe in recipes.items():
        if name in names and not (folder / f"{name}.data").exists():
            if name in UNITS:
                link_units(folder, name)
            command = ["perf", "record", "-q", "-m", 4096, "-e", "cpu-clock", "-o", f"{name}.data"]
            subprocess.run(list(map(str, command + recipe)), cwd=folder, check=True)


def comparisons(folder, perf):
    """A title, our command, and the peer's name and command."""
    for name, words in READINGS:
        arguments = [*words.split(), "-i", folder / f"{name}.data"]
        yield f"`{words}`, {name}", [REPERF, *arguments], perf, [perf, *arguments]
    for name in ("interp", "build", "service"):
        data, output = folder / f"{name}.data", ["-o", folder / "firefox.json"]
        ours = [REPERF, "export", "--format", "firefox", "-i", data, *output]
        theirs = ["samply", "import", "--save-only", "--unstable-presymbolicate", data, *output]
        yield f"`export --format firefox`, {name}", ours, "samply", theirs
    interp = ["-i", folder / "interp.data"]
    graph = [REPERF, "flamegraph", *interp, "-o", folder / "flames.html"]
    for title, command in (
        ("`flamegraph`", graph),
        ("The browser's first screen", [sys.executable, FIRST_SCREEN, interp[1]]),
        ("`diff --children` of two", [REPERF, "diff", "--children", interp[1], interp[1]]),
        ("`reperf.open(...).top(10)`", [sys.executable, "-c", OPEN, interp[1]]),
    ):
        yield f"{title}, interp", command, "our report", [REPERF, "report", "--stdio", *interp]
    yield "`version`", [REPERF, "version"], "python -c pass", [sys.executable, "-c", "pass"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--perf", default="perf-new")
    parser.add_argument("--only", default="", help="the rows whose title has this text")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    record_missing(args.folder, args.scale, {name for name, _ in READINGS})
    print("| Work | Beside | Its time | Its memory | reperf | Memory | Times faster |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for title, command, peer, peer_command in comparisons(args.folder, args.perf):
        if args.only in title:
            found = compare(command, peer_command, args.rounds)
            costs = (found.theirs, found.ours)
            cells = [f"{each.seconds:.3g} s | {each.megabytes:,.0f} MB" for each in costs]
            print(f"| {title} | {peer} | {' | '.join(cells)} | {found.times_faster} |", flush=True)


if __name__ == "__main__":
    main()
