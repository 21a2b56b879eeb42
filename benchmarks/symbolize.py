"""Lines and inline chains beside llvm-symbolizer: how well they agree, and the ratio of CPU time.

    python benchmarks/symbolize.py [BINARY ...]

Without arguments it takes this Python's libpython, libc's debug file, and a C++ and a Rust program
that it builds. Each side starts cold. Ours includes opening the file; llvm-symbolizer's includes
starting up and printing its shortest format.
"""

import argparse
import resource
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import symbolizers
from support.inlining_programs import CPP, compile_rust
from support.programs import compile_program
from support.tools import run, tool

from reperf.native.lists import WordList


def default_binaries(folder):
    yield Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    libc = run(tool("gcc"), "-print-file-name=libc.so.6").stdout.strip()
    yield symbolizers.system_debug_file(libc)
    yield compile_program(folder / "c++", CPP, "-DLARGE", compiler="g++", suffix=".cc")
    yield compile_rust(folder / "rust")


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(binary, count):
    addresses = symbolizers.seeded_addresses(binary, count)
    start = time.process_time()
    sites = symbolizers.debug_info(binary).sites(WordList(addresses), lines=True)
    ours = time.process_time() - start
    start = children_seconds()
    symbolizers.ask_llvm(binary, addresses, "--output-style=GNU")
    theirs = children_seconds() - start
    print(f"{binary.name}: {len(addresses)} addresses, {len(sites.names)} sites")
    print(
        f"  reperf {ours:.3f} s, llvm-symbolizer {theirs:.3f} s: {theirs / ours:.1f} times faster"
    )
    verdicts, differences = symbolizers.compare(
        addresses, symbolizers.chains_of(sites), symbolizers.llvm_chains(binary, addresses)
    )
    for verdict, times in verdicts.most_common():
        print(f"  {times:6} {verdict}")
    for address, mine, other in differences[:3]:
        print(f"  {address}\n    reperf {mine}\n    llvm   {other}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binaries", nargs="*", type=Path)
    parser.add_argument("--addresses", type=int, default=20_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for binary in arguments.binaries or default_binaries(Path(folder)):
            measure(binary, arguments.addresses)


if __name__ == "__main__":
    main()
