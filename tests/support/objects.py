"""Opening objects without a recording, and building the files that JITs and kernels leave."""

import os
import struct
from collections import defaultdict

from reperf.base.lists import WordList
from reperf.objects.build_id import BuildId
from reperf.objects.elf.file import PF_X, ElfFile
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.store import ObjectStore, SymbolOptions
from support.programs import THREE_CALLS, perf_record
from support.tools import reperf, run, tool

UNKNOWN_HOST = RecordedHost()
BRIEF = THREE_CALLS.replace("spin_for(100)", "spin_for(30)")


def open_object(path, build_id=None, *, kind=ObjectKind.FILE, host=UNKNOWN_HOST, **options):
    name = str(path).rpartition("/")[2]
    ref = ObjectRef(kind, str(path), name, BuildId(build_id) if build_id else None)
    return open_store(host, **options).open(ref)


def open_store(host=UNKNOWN_HOST, **options):
    texts = {name: value if value is False else str(value) for name, value in options.items()}
    return ObjectStore(SymbolOptions(**texts), host)


def names_at(code, *offsets):
    indexes = code.symbol_indexes(WordList(offsets))
    return [(code.symbol(index).name or None) if index >= 0 else None for index in indexes]


def build_id_of(path):
    """According to readelf."""
    notes = run(tool("readelf"), "-n", path).stdout
    return bytes.fromhex(notes.partition("Build ID: ")[2].split()[0])


def split_debug(program, debug):
    """Moves the symbols and DWARF of `program` into `debug`, and links the two."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(tool("objcopy"), "--only-keep-debug", program, debug)
    run(tool("objcopy"), "--strip-all", f"--add-gnu-debuglink={debug}", program)


def with_code_moved(program, path):
    """A copy of a 64-bit program, which loads its code from the end of the file."""
    data = bytearray(program.read_bytes())
    data += bytes(-len(data) % 4096)
    loads = ElfFile.open(str(program)).loads
    code = next(load for load in loads if load.flags & PF_X)
    at = data.index(struct.pack("<QQ", code.offset, code.address))
    struct.pack_into("<Q", data, at, len(data) + code.offset)
    path.write_bytes(data + program.read_bytes())
    path.chmod(0o755)
    return path


class JitDumpBuilder:
    def __init__(self, big_endian=False, flags=0):
        self.order = ">" if big_endian else "<"
        self.data = self.pack("6IQQ", 0x4A695444, 1, 40, 62, 0, 42, 0, flags)
        self.loads = 0

    def pack(self, fields, *values):
        return struct.pack(self.order + fields, *values)

    def record(self, kind, body, time=0):
        self.data += self.pack("IIQ", kind, 16 + len(body), time) + body
        return self

    def load(self, name, address, code, time=0):
        self.loads += 1
        fields = self.pack("IIQQQQ", 42, 42, address, address, len(code), self.loads)
        return self.record(0, fields + name.encode() + b"\0" + code, time)

    def move(self, number, address, time):
        return self.record(1, self.pack("II5Q", 42, 42, address, 0, address, 0, number), time)

    def lines(self, *rows):
        """Rows of (address, line, file), for the next load."""
        entries = (self.pack("QII", at, line, 0) + file + b"\0" for at, line, file in rows)
        return self.record(2, self.pack("QQ", rows[0][0], len(rows)) + b"".join(entries))

    def unwinding(self, data, header_size):
        return self.record(4, self.pack("3Q", len(data), header_size, 0) + data)

    def write(self, path):
        path.write_bytes(self.data)
        return path


def linker_flags(linker):
    """Has gcc link with bfd, gold, lld or mold."""
    path = tool(f"ld.{linker}", f"ld.{linker}-19")
    folder = os.path.dirname(os.path.realpath(path))  # Debian's lld-19 has no ld.lld on PATH
    return [f"-fuse-ld={linker}", *([f"-B{folder}"] if linker == "lld" else [])]


def script(recording, *flags, fields="ip,sym", **options):
    return reperf("script", "-i", recording, "-F", fields, *flags, **options)


def stacks_in(text):
    """From `script -F ip,sym`: each sample's names, leaf first."""
    samples = text.strip().split("\n\n") if "\n\n" in text else text.splitlines()
    return [[line.split(None, 1)[1] for line in sample.strip().splitlines()] for sample in samples]


def stacks_of(recording, *flags, **options):
    return stacks_in(script(recording, "--no-inline", *flags, **options).stdout)


def record_in_turn(output, programs, *flags):
    """One recording for several programs, which is cheaper than one for each."""
    command = ["sh", "-c", 'for each; do "$each"; done', "sh", *programs]
    return perf_record(output, command, "-N", *flags)


def stacks_by_program(recording):
    stacks = defaultdict(list)
    for sample in script(recording, "--no-inline", fields="comm,ip,sym").stdout.split("\n\n"):
        if sample.strip():
            comm, frames = sample.split(None, 1)
            stacks[comm].append([line.split(None, 1)[1] for line in frames.splitlines()])
    return stacks


def mostly(stacks, *names):
    """Whether over half of these stacks start with these names."""
    return 2 * sum(stack[: len(names)] == list(names) for stack in stacks) > len(stacks)
