"""Inline chains from reperf and from other symbolizers, and how they differ."""

import json
import posixpath
import random
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from reperf.base.lists import WordList
from reperf.dwarf.info.source import DebugInfo
from reperf.objects.elf.file import SHF_EXECINSTR, ElfFile
from support.tools import run, tool

EQUAL = "equal"
QUALIFIED = "equal, but we add the scopes to a name that has no linkage name"
DIFFERENT = "different"


class InlineLevel(NamedTuple):
    name: str
    file: str = ""
    line: int = 0
    discriminator: int = 0


class FilesBeside:
    """Split and shared files that lie where the debug information says, or beside the binary."""

    def __init__(self, binary):
        self.binary = Path(binary)

    def shared_files(self, path, identity):
        return self._existing(self.binary.parent / path)

    def split_files(self, path):
        return self._existing(self.binary.parent / path)

    def packages(self):
        return self._existing(Path(f"{self.binary}.dwp"))

    def _existing(self, path):
        return iter([ElfFile.open(path)] if path.is_file() else [])


def debug_info(binary):
    return DebugInfo(ElfFile.open(binary), FilesBeside(binary))


def seeded_addresses(binary, count, seed=1):
    """Distinct addresses in the code; all of them if there are fewer than `count`."""
    code = [part for part in ElfFile.open(binary).sections if part.flags & SHF_EXECINSTR]
    span = range(min(part.address for part in code), max(part.address + part.size for part in code))
    return random.Random(seed).sample(span, min(count, len(span)))


def chains_of(chains):
    texts = [*chains.strings, ""]
    columns = zip(chains.names, chains.files, chains.lines, chains.discriminators, strict=True)
    flat = [InlineLevel(texts[name], texts[file], *numbers) for name, file, *numbers in columns]
    return [flat[start:end] for start, end in pairwise(chains.starts)]


def our_chains(info, addresses, lines=True):
    return chains_of(info.inline_chains(WordList(addresses), lines))


def ask_llvm(binary, addresses, *flags):
    command = (tool("llvm-symbolizer-19"), "--no-debuginfod", "--no-demangle", "--obj", binary)
    return run(*command, *flags, input="".join(f"{at:#x}\n" for at in addresses)).stdout


def llvm_chains(binary, addresses):
    chains = []
    for line in ask_llvm(binary, addresses, "--output-style=JSON").splitlines():
        keys = ("FunctionName", "FileName", "Line", "Discriminator")
        chains.append(
            [InlineLevel(*(row[key] for key in keys)) for row in json.loads(line)["Symbol"]]
        )
    return chains


def elfutils_chains(binary, addresses):
    """eu-addr2line follows dwz's references, which llvm-symbolizer does not."""
    text = "".join(f"{address:#x}\n" for address in addresses)
    output = run(tool("eu-addr2line"), "-afiA", "-e", binary, input=text).stdout
    chains = []
    for block in re.split(r"^0x[0-9a-f]+\n", output, flags=re.MULTILINE)[1:]:
        lines = block.splitlines()
        chains.append([])
        for name, location in zip(lines[::2], lines[1::2], strict=True):
            file, line = location.split(":")[:2]
            chains[-1].append(
                InlineLevel(name.partition(" inlined at ")[0], file.strip("?"), int(line))
            )
    return chains


def comparable(chain, discriminators=True):
    """Drops what symbolizers take from the symbol table, as reperf does elsewhere.

    That is the real function's name, and its file where no line is known.
    """
    levels = [
        InlineLevel(name, posixpath.normpath(file), line, discriminator * discriminators)
        for name, file, line, discriminator in chain
    ]
    outer = levels.pop() if levels else InlineLevel("")
    return [*levels, outer._replace(name="") if outer.line else InlineLevel("")]


def verdict(ours, theirs, discriminators=True):
    ours, theirs = comparable(ours, discriminators), comparable(theirs, discriminators)
    if ours == theirs:
        return EQUAL
    same = len(ours) == len(theirs) and all(
        mine[1:] == other[1:] and (mine == other or mine.name.endswith("::" + other.name))
        for mine, other in zip(ours, theirs, strict=True)
    )
    return QUALIFIED if same else DIFFERENT


def compare(addresses, ours, theirs, discriminators=True):
    """How many addresses get each verdict, and the chains that differ."""
    verdicts, differences = Counter(), []
    for address, mine, other in zip(addresses, ours, theirs, strict=True):
        result = verdict(mine, other, discriminators)
        verdicts[result] += 1
        if result == DIFFERENT:
            differences.append((hex(address), mine, other))
    return verdicts, differences


def system_debug_file(library):
    """Where Debian's debug package keeps a library's debug information."""
    digits = str(ElfFile.open(library).build_id)
    return Path("/usr/lib/debug/.build-id", digits[:2], digits[2:] + ".debug")
