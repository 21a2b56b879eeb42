"""The JVM's compilation log, which has the address and the time of each method that it compiles.

The JVM's perf map lists only the code that is alive when it is written.
"""

import fcntl
import fnmatch
import logging
import os
import re
import stat
import weakref
from contextlib import suppress
from typing import BinaryIO

from reperf.objects.jit_files import FREED
from reperf.objects.symbols.demangle_java import java_types
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

# The log holds the JVM's arguments. Any user's JVM may write here, but only we can list the names.
_FOLDER_MODE = 0o1733
# The log's times are in whole milliseconds. Freed code last ran longer ago than this.
_TIME_ERROR = 2_000_000
_START = re.compile(rb"<hotspot_log .*? time_ms='(\d+)'")
_METHOD = re.compile(
    rb"<nmethod .*? size='(\d+)' address='(0x[0-9a-f]+)'.*? insts_offset='(\d+)'"
    rb".*? method='([^' ]+) ([^']+) (\([^']*)'.*? stamp='(\d+)[.,](\d\d\d)'"
)
# Java 17 logs this, and 21 does not.
# The method never runs again, and a stub, which is not logged, may take its memory.
_END = re.compile(
    rb"<(?:make_unloaded|make_not_entrant .*?zombie='1') .*? stamp='(\d+)[.,](\d\d\d)'"
)
_ID = re.compile(rb" compile_id='\d+'( compile_kind='\w+')?")
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})|&(lt|gt|amp|quot|apos);")
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}
_PACKAGE_SLASH = re.compile(r"/(?!\d)")  # a hidden class has its address after a slash


class CompiledMethod(NamedTuple):
    time: int  # in nanoseconds of the wall clock, at the earliest
    start: int
    size: int
    name: bytes  # as the perf map spells it, or FREED for the end of an earlier one


class CompilationLogs:
    """Where the JVMs of one recording write theirs."""

    def __init__(self) -> None:
        """Raises OSError if there is no safe place."""
        # A sandbox often hides /tmp, and seldom /var/tmp.
        parent = "/var/tmp" if os.access("/var/tmp", os.W_OK) else "/tmp"
        # It stays, since a JVM that starts after the recording would complain of its absence.
        self._path = f"{parent}/reperf-jvm-{os.geteuid()}"
        with suppress(FileExistsError):
            os.mkdir(self._path, 0o700)
        status = os.lstat(self._path)
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
            raise PermissionError(0, "it is not a folder of ours", self._path)
        os.chmod(self._path, _FOLDER_MODE)
        self._folder = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        self._name = f"%p-{os.urandom(16).hex()}.log"
        self._given_back: dict[int, CompilationLog] = {}
        with suppress(OSError):
            fcntl.flock(self._folder, fcntl.LOCK_SH)

    @property
    def pattern(self) -> str:
        """For -XX:LogFile.

        A JVM that cannot see the folder falls back to /tmp. It then overruns a buffer, unless
        what follows %p is at least as long as the folder's path.
        """
        return f"{self._path}/{self._name}"

    def take(self, pid: int, own_tmp: int | None) -> "CompilationLog | None":
        """Once it is open it needs no name. `own_tmp` is the process's /tmp."""
        if pid in self._given_back:
            return self._given_back.pop(pid)
        places = [(self._folder, self._name.replace("%p", f"pid{pid}"))]
        if own_tmp is not None:
            at = self.pattern.rindex("%p")  # as it falls back, the JVM counts from the wrong start
            places.append((own_tmp, f"{self._name[:at]}pid{pid}{self._name[at + 2 :]}"))
        for folder, name in places:
            if file := _take_file(folder, name):
                return CompilationLog(file, pid)
        return None

    def give_back(self, pid: int, taken: "CompilationLog") -> None:
        self._given_back[pid] = taken

    def close(self) -> None:
        """The last recorder also removes the logs of JVMs that started after their recording."""
        suffix = self._name.removeprefix("%p")
        with suppress(OSError):
            fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            suffix = ".log"
        for name in os.listdir(self._folder):
            if name.endswith(suffix):
                with suppress(OSError):
                    os.unlink(name, dir_fd=self._folder)
        os.close(self._folder)


def _take_file(folder: int, name: str) -> BinaryIO | None:
    """Never through a link: root must not read a file that the process could not."""
    with suppress(OSError):
        if stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
            flags = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
            descriptor = os.open(name, flags, dir_fd=folder)
            with suppress(OSError):
                os.unlink(name, dir_fd=folder)
            return open(descriptor, "rb")
    return None


class CompilationLog:
    def __init__(self, file: BinaryIO, pid: int) -> None:
        self._own_names = f"hs_c*_pid{pid}.log"
        self.methods: list[CompiledMethod] = []
        self._alive: dict[bytes, CompiledMethod] = {}
        self._file = file
        self._unfinished = b""
        self.started_at = 0  # in nanoseconds of the wall clock; 0 until the JVM has written it
        weakref.finalize(self, file.close)

    def catch_up(self) -> None:
        for piece in self._file:
            line, self._unfinished = self._unfinished + piece, b""
            if not line.endswith(b"\n"):
                self._unfinished = line
            elif found := _METHOD.match(line):
                self._alive[_id_in(line)] = method = self._method(*found.groups())
                self.methods.append(method)
            elif (found := _END.match(line)) and (ended := self._alive.pop(_id_in(line), None)):
                time = self._time(*found.groups())
                self.methods.append(ended._replace(time=time, name=FREED.encode()))
            elif found := _START.match(line):
                self.started_at = int(found[1]) * 1_000_000
            elif line.count(b"-XX:+LogCompilation") > 1 and not self.methods:
                log.warning(
                    "a JVM's own compilation log went to reperf; to keep it, "
                    "give -XX:+LogCompilation on the command line"
                )

    def remove_temporary_files(self, folder: int) -> None:
        """Each compiler thread has one in the JVM's /tmp, which stays if the JVM is killed."""
        with suppress(OSError):
            for name in fnmatch.filter(os.listdir(f"/proc/self/fd/{folder}"), self._own_names):
                os.unlink(name, dir_fd=folder)

    def _method(self, *fields: bytes) -> CompiledMethod:
        size, address, code_offset, owner, method, descriptor, seconds, milliseconds = fields
        return CompiledMethod(
            self._time(seconds, milliseconds),
            int(address, 16) + int(code_offset),
            int(size) - int(code_offset),
            _external_name(owner, method, descriptor),
        )

    def _time(self, seconds: bytes, milliseconds: bytes) -> int:
        return self.started_at + int(seconds + milliseconds) * 1_000_000 - _TIME_ERROR


def _id_in(line: bytes) -> bytes:
    found = _ID.search(line)
    return found[0] if found else line


def _external_name(*parts: bytes) -> bytes:
    """`void a.B.run(int)` from `a.B`, `run` and `(I)V`."""
    owner, method, descriptor = (_ESCAPE.sub(_unescaped, part.decode("latin-1")) for part in parts)
    *parameters, result = java_types(descriptor) or [""]
    name = f"{result} {owner}.{method}({', '.join(parameters)})"
    return _PACKAGE_SLASH.sub(".", name).encode("latin-1")


def _unescaped(escape: re.Match[str]) -> str:
    """A character stands for a byte, since the JVM's variant of UTF-8 may not decode."""
    if escape[2]:
        return _ENTITIES[escape[2]]
    character = chr(int(escape[1], 16))
    return character.encode(errors="surrogatepass").decode("latin-1") if character >= " " else "?"
