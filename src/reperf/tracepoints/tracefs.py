"""The running kernel's tracepoints, as tracefs shows them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase

from reperf.errors import ReperfError
from reperf.tuples import NamedTuple

USUAL_MOUNT_POINT = "/sys/kernel/tracing"


class TracefsUnavailable(ReperfError):
    """tracefs is not mounted, or we may not use it. The message has the command that fixes it."""


class Tracepoint(NamedTuple):
    system: str
    name: str
    id: int

    def __str__(self) -> str:
        return f"{self.system}:{self.name}"


class Tracefs(NamedTuple):
    root: str

    @classmethod
    def find(cls) -> "Tracefs":
        mounts = _mount_points()
        roots = [path for kind, path in mounts if kind == "tracefs"]
        roots += [f"{path}/tracing" for kind, path in mounts if kind == "debugfs"]
        if not roots:
            raise TracefsUnavailable(
                f"tracefs is not mounted; run: sudo mount -t tracefs nodev {USUAL_MOUNT_POINT}"
            )
        return cls(USUAL_MOUNT_POINT if USUAL_MOUNT_POINT in roots else roots[0])

    def has(self, relative: str) -> bool:
        with self._explaining_refusal():
            try:
                os.stat(f"{self.root}/{relative}")
            except (FileNotFoundError, NotADirectoryError):
                return False
        return True

    def read(self, relative: str) -> bytes:
        with self._explaining_refusal(), open(f"{self.root}/{relative}", "rb") as file:
            return file.read()

    def format_of(self, tracepoint: Tracepoint) -> bytes:
        return self.read(f"events/{tracepoint.system}/{tracepoint.name}/format")

    def tracepoints(self, system: str = "*", name: str = "*") -> list[Tracepoint]:
        """Those that match two shell patterns, in order of name."""
        found = []
        for folder in self._folders("events", system):
            for event in self._folders(f"events/{folder}", name):
                try:
                    number = int(self.read(f"events/{folder}/{event}/id"))
                except FileNotFoundError:  # ftrace's own records, or a probe that was just removed
                    continue
                found.append(Tracepoint(folder, event, number))
        return found

    def _folders(self, relative: str, pattern: str) -> list[str]:
        with self._explaining_refusal(), os.scandir(f"{self.root}/{relative}") as entries:
            return sorted(e.name for e in entries if fnmatchcase(e.name, pattern) and e.is_dir())

    @contextmanager
    def _explaining_refusal(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise TracefsUnavailable(
                f"no permission to read {self.root}; run as root, or: "
                f"sudo mount -o remount,mode=750,gid={os.getgid()} {self.root}"
            ) from None


def _mount_points() -> list[tuple[str, str]]:
    """The file system and the path of each mount."""
    with open("/proc/self/mounts", "rb") as table:
        rows = [line.split(b" ") for line in table]
    return [(os.fsdecode(row[2]), os.fsdecode(_unescape(row[1]))) for row in rows]


def _unescape(path: bytes) -> bytes:
    return re.sub(rb"\\([0-3][0-7]{2})", lambda escape: bytes([int(escape[1], 8)]), path)
