"""reperf kallsyms"""

import argparse
import os
import re

from reperf.errors import ReperfError
from reperf.objects.host import KALLSYMS
from reperf.objects.symbols.named import UP_TO_BLANK, Symbols
from reperf.objects.symbols.sources import read_kallsyms
from reperf.text import printable

EXAMPLES = """\
reperf kallsyms schedule vfs_read
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="SYMBOL", help="a name in the running kernel")
    parser.add_argument("-v", "--verbose", action="count", default=0, help="say more")


def run(args: argparse.Namespace) -> int:
    with open(KALLSYMS, "rb") as file:
        text = file.read()
    for name in args.names:
        print(printable(f"{name}: {describe(text, name)}"))
    return 0


def describe(text: bytes, name: str) -> str:
    """As in perf: the module, its file, and the range both in memory and in that file."""
    line = rb"^([0-9a-f]+) [TtWwDdBb] %s(?:\t(\[\S+\]))?$" % re.escape(os.fsencode(name))
    found = re.search(line, text, re.MULTILINE)
    if found is None:
        return "not found"
    address, module = int(found[1], 16), found[2] or b""
    symbols = Symbols(read_kallsyms(text, module), [text], UP_TO_BLANK)
    group = symbols.table.find(address)
    if group < 0:
        remedy = "run this as root, or set kernel.kptr_restrict to 0"
        raise ReperfError(f"{KALLSYMS} hides its addresses: {remedy}")
    start, size = symbols.start_of(group), symbols.size_of(group)
    owner = os.fsdecode(module + b" " + module) if module else "[kernel] [kernel.kallsyms]"
    span = f"{start:#x}-{start + size:#x}"
    return f"{owner} {span} ({span})"
