"""How the time and memory of `report --stdio` grow with the size and the shape of a recording.

    python benchmarks/scaling.py FOLDER [--only TEXT]

FOLDER is that of reading.py. Each shape is recorded there at a tenth of its size and in full, and
interp.data goes through a pipe at a tenth, once and ten times over. It needs x86-64.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from measuring import cost
from reading import REPERF, WORKLOADS

from reperf.perfdata.encoding import StoredEvent
from reperf.perfdata.reader import Recording
from reperf.perfdata.writer import PipeWriter

DWARF = ["-F", 3999, "--call-graph", "dwarf"]
# The flags and command of each, less the last word, and that word at full size.
SHAPES = {
    "short processes": ([*DWARF, "./crowds", "processes"], 10_000),
    "threads": ([*DWARF, "./crowds", "threads"], 5_000),
    "JIT mappings": (["-F", 20000, "-g", "./crowds", "mappings"], 100_000),
    "seconds of junk chains": (["-F", 49999, "-g", sys.executable, WORKLOADS / "interp.py"], 40),
}


def shapes(folder, only):
    compiling = ["cc", "-O2", "-g", "-pthread", WORKLOADS / "crowds.c", "-o", folder / "crowds"]
    subprocess.run(compiling, check=True)
    for name, (words, full) in SHAPES.items():
        for count in (full // 10, full) if only in name else ():
            data = folder / f"{count}-{name.replace(' ', '-')}.data"
            if not data.exists():
                command = [REPERF, "record", "-q", "-m", 4096, "-e", "cpu-clock", "-o", data]
                subprocess.run(list(map(str, [*command, *words, count])), cwd=folder, check=True)
            yield (
                f"{count:,} {name}",
                data.stat().st_size,
                cost(REPERF, "report", "--stdio", "-i", data),
            )


def debug_sizes(folder):
    """One unit, linked many times over, stands in for a large program."""
    unit = folder / "service.o"
    subprocess.run(["g++", "-O2", "-g", "-c", WORKLOADS / "service.cpp", "-o", unit], check=True)
    for copies in (20, 200):
        program, data = folder / f"service-{copies}", folder / f"service-{copies}.data"
        linking = ["g++", "-pthread", "-Wl,--allow-multiple-definition", *[unit] * copies]
        subprocess.run([*linking, "-o", program], check=True)
        recording = [REPERF, "record", "-q", "-N", "-o", data, *DWARF, program, 2]
        subprocess.run(list(map(str, recording)), check=True)
        title = f"A program of {program.stat().st_size / 1e6:.0f} MB, mostly debug information"
        yield title, data.stat().st_size, cost(REPERF, "report", "--stdio", "-i", data)


def sizes(data):
    for times in (0.1, 1, 10):
        feed = [sys.executable, __file__, data, "--repeat", str(times)]
        with subprocess.Popen(feed, stdout=subprocess.PIPE) as feeder:
            spent = cost(REPERF, "report", "--stdio", "-i", "-", stdin=feeder.stdout)
        yield f"{data.name} x {times}, piped", data.stat().st_size * times, spent


def repeat(data, times):
    """Writes the recording's records to standard output so many times over."""
    with Recording.open(str(data)) as recording, open(data, "rb") as file:
        ids = (event.ids for event in recording.events)
        events = list(map(StoredEvent, recording.stored_attrs, ids))
        writer = PipeWriter(sys.stdout.buffer, events, recording.features, recording.big_endian)
        header = recording.header
        for done in range(0, int(header.data_size * times), header.data_size):
            left = min(header.data_size, int(header.data_size * times) - done)
            file.seek(header.data_offset)
            while piece := file.read(min(left, 1 << 20)):
                writer.write(piece)
                left -= len(piece)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", default="", help="the rows whose title has this text")
    parser.add_argument("--repeat", type=float, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.repeat:
        repeat(args.folder, args.repeat)
        return
    print("| Input | Size | Time | Memory |\n|---|--:|--:|--:|")
    piped = sizes(args.folder / "interp.data") if args.only in "piped" else ()
    debug = debug_sizes(args.folder) if args.only in "debug information" else ()
    for rows in (piped, shapes(args.folder, args.only), debug):
        for title, size, spent in rows:
            cells = f"{size / 1e6:,.0f} MB | {spent.seconds:.2f} s | {spent.megabytes:,.0f} MB"
            print(f"| {title} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
