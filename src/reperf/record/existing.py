"""The threads, mappings and kernel code that were there before the recording began."""

import mmap
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from reperf.errors import CorruptInput, ReperfError
from reperf.kernel.pmus import read_setting
from reperf.kernel.refusals import kernel_setting, status_field
from reperf.kernel.targets import Target, all_processes, threads_of
from reperf.objects.elf.file import PF_X, ElfFile, Segment
from reperf.objects.host import KALLSYMS, running_vdso
from reperf.objects.jit_files import MEMFD
from reperf.objects.locate.cache import KERNEL_NAME, VDSO_NAME
from reperf.objects.locate.originals import is_same_inode
from reperf.record.capture.running_files import routes_to
from reperf.record.side_band import Mapping, RecordMaker
from reperf.tuples import NamedTuple

_PERMISSIONS = {"r": mmap.PROT_READ, "w": mmap.PROT_WRITE, "x": mmap.PROT_EXEC}


class KernelCode(NamedTuple):
    name: str
    start: int
    size: int
    anchor: str = ""  # the symbol at `start`, from which a reader learns the KASLR offset


def existing_threads(target: Target) -> dict[int, list[int]]:
    """The threads to describe, by process."""
    if target.whole_machine:
        return {pid: threads_of(pid) for pid in all_processes()}
    threads: dict[int, list[int]] = {}
    for number in (*target.pids, *target.tids):
        pid = int(status_field(number, "Tgid") or number)
        wanted = threads_of(pid) if number in target.pids else [pid, number]
        threads[pid] = list(dict.fromkeys([*threads.get(pid, []), *wanted]))
    return threads


def thread_names(maker: RecordMaker, pid: int, tids: Iterable[int]) -> Iterator[bytes]:
    for tid in tids:
        try:
            with open(f"/proc/{pid}/task/{tid}/comm", "rb", buffering=0) as file:
                name = file.read().removesuffix(b"\n")[:15]
        except OSError:  # it has ended
            continue
        yield maker.comm(pid, tid, os.fsdecode(name))


def process_mappings(maker: RecordMaker, pid: int, tids: list[int], data: bool) -> list[Mapping]:
    """Its executable mappings, and with `data` the others too."""
    # A main thread that has exited shows none.
    listings = (read_setting(f"/proc/{pid}/task/{tid}/maps") for tid in tids)
    lines = [line for line in next(filter(None, listings), "").split("\n") if line]
    mappings = []
    for index, line in enumerate(lines):
        if data or "x" in line.split(maxsplit=2)[1]:
            mapping = _listed_mapping(maker, pid, line)
            is_memory = not mapping.is_file or mapping.path.startswith(MEMFD)
            if mapping.executable and is_memory and mapping.path != VDSO_NAME:
                around = lines[max(index - 1, 0) : index + 2]
                neighbours = [_listed_mapping(maker, pid, each) for each in around]
                code = _as_file_code(mapping, neighbours)
                if code and not _is_mapped(code, [_listed_mapping(maker, pid, n) for n in lines]):
                    mapping = code
            mappings.append(mapping)
    return mappings


def _listed_mapping(maker: RecordMaker, pid: int, line: str) -> Mapping:
    span, permissions, offset, device, inode, *name = line.split(maxsplit=5)
    start, end = (int(address, 16) for address in span.split("-"))
    return Mapping(
        *(pid, pid, start, end - start, int(offset, 16)),
        protection=sum(_PERMISSIONS.get(letter, 0) for letter in permissions),
        flags=mmap.MAP_SHARED if "s" in permissions else mmap.MAP_PRIVATE,
        path=name[0].replace("\\012", "\n") if name else "//anon",
        sample_id=maker.sample_id(pid, pid),
        device=os.makedev(*(int(number, 16) for number in device.split(":"))),
        inode=int(inode),
    )


def _as_file_code(memory: Mapping, neighbours: list[Mapping]) -> Mapping | None:
    """Anonymous memory where the code of the file next to it belongs: a copy on huge pages."""
    for file in neighbours:
        touches = file.start + file.size == memory.start or memory.start + memory.size == file.start
        loads = _loads_of(file) if touches and file.is_file and not file.is_shared else []
        # Segments may share a page of the file, so each is tried as the one that is mapped.
        for mapped in loads:
            if not -mmap.PAGESIZE < file.offset - mapped.offset < mapped.file_size:
                continue
            address = memory.start - file.start + file.offset - mapped.offset + mapped.address
            for code in loads:
                distance = address - code.address
                end = code.file_size + mmap.PAGESIZE
                if code.flags & PF_X and -mmap.PAGESIZE < distance < end - memory.size:
                    return file._replace(
                        start=memory.start,
                        size=memory.size,
                        offset=max(code.offset + distance, 0),
                        protection=memory.protection,
                    )
    return None


def _is_mapped(code: Mapping, mappings: list[Mapping]) -> bool:
    """Whether that code is in its own place, so that the memory next to the file is no copy."""
    return any(
        each.executable
        and (each.device, each.inode) == (code.device, code.inode)
        and each.offset <= code.offset <= each.offset + each.size - code.size
        for each in mappings
    )


def _loads_of(mapping: Mapping) -> list[Segment]:
    for route in routes_to(mapping):
        with suppress(OSError, ReperfError):
            if is_same_inode(mapping.inode, os.stat(route)):
                return ElfFile.open(route).loads
    return []


def read_kallsyms() -> bytes:
    """Raises ReperfError, with the remedy, if the kernel hides its addresses from us."""
    try:
        with open(KALLSYMS, "rb") as file:
            symbols = file.read()
    except OSError as error:
        raise ReperfError(f"{KALLSYMS}: {error.strerror}") from None
    if _address(symbols, "_stext"):
        return symbols
    if restriction := kernel_setting("kptr_restrict"):
        raise ReperfError(
            f"kernel.kptr_restrict is {restriction}, which hides the kernel's addresses; "
            "run: sudo sysctl kernel.kptr_restrict=0"
        )
    raise ReperfError(
        "the kernel hides its addresses while kernel.perf_event_paranoid is over 1; "
        "run as root, or: sudo sysctl kernel.perf_event_paranoid=1"
    )


def kernel_code(symbols: bytes) -> list[KernelCode]:
    """The kernel's own text, then each module."""
    anchor = "_text" if _address(symbols, "_text") else "_stext"
    start = _address(symbols, anchor)
    code = [KernelCode(KERNEL_NAME, start, max(_address(symbols, "_etext") - start, 0), anchor)]
    rows = [line.split() for line in read_setting("/proc/modules").splitlines()]
    modules = sorted((int(row[5], 16), int(row[1]), row[0]) for row in rows)
    # The size takes in a module's data, which a newer kernel puts somewhere else.
    ends = [*(address for address, _, _ in modules[1:]), 2**64]
    for (address, size, name), end in zip(modules, ends, strict=False):
        if address:
            code.append(KernelCode(f"[{name}]", address, min(size, end - address)))
    return code


def _address(symbols: bytes, name: str) -> int:
    end = symbols.find(f" {name}\n".encode())
    line = re.match(rb"[0-9a-f]+", symbols[symbols.rfind(b"\n", 0, end) + 1 : end])
    return int(line[0], 16) if end >= 0 and line else 0


def vdso_name(mapping: Mapping) -> str:
    """A 64-bit kernel gives its 32-bit processes another vdso."""
    machine = os.uname().machine
    compat = mapping.start >> 32 == 0 and (machine.endswith("64") or machine == "s390x")
    return "[vdso32]" if compat else VDSO_NAME


def read_vdso(mapping: Mapping) -> ElfFile | None:
    """From our own memory if we have the same one, since the other process may be gone."""
    if (mapping.start >> 32 == 0) == (sys.maxsize >> 32 == 0):
        return running_vdso()
    with suppress(OSError, CorruptInput), open(f"/proc/{mapping.pid}/mem", "rb", 0) as memory:
        return ElfFile.from_bytes(os.pread(memory.fileno(), mapping.size, mapping.start), VDSO_NAME)
    return None
