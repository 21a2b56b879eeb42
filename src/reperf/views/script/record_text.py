"""The records that are not samples, in perf's words. BOLT and llvm-profgen parse these lines."""

import struct
from functools import lru_cache, partial
from itertools import chain, repeat

from reperf.objects.build_id import BuildId
from reperf.perfdata.constants import Misc, RecordType
from reperf.perfdata.records import (
    PROT_EXEC,
    PROT_READ,
    PROT_WRITE,
    Cgroup,
    Comm,
    Inode,
    KernelSymbol,
    Lost,
    Mmap,
    Record,
    Task,
)
from reperf.text import printable

_NAMES: dict[int, str] = {kind: f"PERF_RECORD_{kind.name}" for kind in RecordType}
_SWITCH, _SWITCH_CPU_WIDE = RecordType.SWITCH, RecordType.SWITCH_CPU_WIDE
_MAP_SHARED = 1
_NAMESPACES = ("net", "uts", "ipc", "pid", "user", "mnt", "cgroup")
_TRACE_FLAGS = "TOPC"  # truncated, overwritten, partial, collided
# The records whose text is a few numbers.
_PLAIN: dict[int, tuple[str, str]] = {
    RecordType.ITRACE_START: ("II", " pid: {} tid: {}"),
    RecordType.BPF_EVENT: ("HHI", " type {}, flags {}, id {}"),
    RecordType.AUX_OUTPUT_HW_ID: ("Q", " hw_id: {:#x}"),
}


def record_text(record: Record, order: str) -> str:
    return _NAMES[record.type] + record_details(record, order)


def record_details(record: Record, order: str) -> str:
    """What follows its name. Empty for a type that has no text."""
    kind, misc, _, body, _ = record
    if kind == _SWITCH:  # a recording may have millions, so they come first
        return _switch(misc, ())
    if kind == _SWITCH_CPU_WIDE:
        return _switch(misc, _numbers(record, order, "ii"))
    if isinstance(body, Mmap):
        return _mapping(body, kind)
    if isinstance(body, Comm):
        cause = " exec" if misc & Misc.COMM_EXEC else ""
        return f"{cause}: {printable(body.name)}:{body.pid}/{body.tid}"
    if isinstance(body, Task):
        return f"({body.pid}:{body.tid}):({body.parent_pid}:{body.parent_tid})"
    if isinstance(body, Lost):
        return f" lost {body.samples}"
    if isinstance(body, Cgroup):
        return f" cgroup: {body.id} {printable(body.path)}"
    numbers = partial(_numbers, record, order)
    if isinstance(body, KernelSymbol):
        layout = " addr {:x} len {} type {} flags {:#x} name {}"
        return layout.format(*numbers("QIHH"), printable(body.name))
    if kind in _PLAIN:
        layout, text = _PLAIN[kind]
        return text.format(*numbers(layout))
    if kind == RecordType.AUX:
        offset, size, flags = numbers("QQQ")
        letters = "".join(letter for bit, letter in enumerate(_TRACE_FLAGS) if flags & (1 << bit))
        return f" offset: {c_hex(offset)} size: {c_hex(size)} flags: {c_hex(flags)} [{letters}]"
    if kind == RecordType.NAMESPACES:
        pid, tid, count = numbers("iiQ")
        links = [
            numbers("QQ", 24 + 16 * index) for index in range(min(count, len(record.data) // 16))
        ]
        return f" {pid}/{tid} - nr_namespaces: {count}\n\t\t[{_namespaces(links)}]"
    return ""


def _numbers(record: Record, order: str, layout: str, at: int = 8) -> tuple[int, ...]:
    size = struct.calcsize(order + layout)
    return struct.unpack(order + layout, record.data[at : at + size].ljust(size, b"\0"))


def _namespaces(links: list[tuple[int, ...]]) -> str:
    """Each is a device and an inode. Four go on a line."""
    names = chain(_NAMESPACES, repeat("UNKNOWN"))
    texts = [
        f"{index}/{name}: {device}/{c_hex(inode)}"
        for index, ((device, inode), name) in enumerate(zip(links, names, strict=False))
    ]
    return ", \n\t\t ".join(", ".join(texts[at : at + 4]) for at in range(0, len(texts), 4))


@lru_cache(maxsize=4096)
def _switch(misc: int, other: tuple[int, ...]) -> str:
    """`other` is the process and thread on the other side, if the record has them."""
    is_out = misc & Misc.SWITCH_OUT
    direction = "IN" if not is_out else "OUT preempt" if misc & Misc.SWITCH_OUT_PREEMPT else "OUT"
    if not other:
        return f" {direction:11}"
    pid, tid = other
    return f" {direction:11}  {'next' if is_out else 'prev'} pid/tid: {pid:5}/{tid:<5}"


def _mapping(mapping: Mmap, kind: int) -> str:
    pid, tid, start, size, offset, path, protection, flags, build_id, inode = mapping
    file = _mapped_file(kind, path, protection, flags, build_id, inode)
    return f" {pid}/{tid}: [{c_hex(start)}({c_hex(size)}) @ {c_hex(offset)}{file}"


@lru_cache(maxsize=4096)  # thousands of processes map the same few files
def _mapped_file(
    kind: int, path: str, protection: int, flags: int, build_id: BuildId | None, inode: Inode
) -> str:
    if kind == RecordType.MMAP:
        return f"]: {'x' if protection & PROT_EXEC else 'r'} {printable(path)}"
    identity = f"<{build_id}>" if build_id else "{:02x}:{:02x} {} {}".format(*inode)
    return f" {identity}]: {access_text(protection, flags)} {printable(path)}"


def access_text(protection: int, flags: int) -> str:
    bits = ((PROT_READ, "r"), (PROT_WRITE, "w"), (PROT_EXEC, "x"))
    letters = "".join(letter if protection & bit else "-" for bit, letter in bits)
    return letters + ("s" if flags & _MAP_SHARED else "p")


def c_hex(value: int) -> str:
    """As C's `%#x` writes it."""
    return hex(value) if value else "0"
