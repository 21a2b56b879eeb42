"""The file that a recording goes into, in a folder where other recorders may be at work."""

import fcntl
import logging
import os
import signal
import stat
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from reperf.errors import ReperfError
from reperf.files import atomic_output, is_recording, is_same_file, open_regular, replacing

log = logging.getLogger(__name__)

_DATA_SIZE = struct.Struct("=48xQ")  # in the header; zero until the recording is finished
_LOCK_PATIENCE_SECONDS = 2
_COPY_SIZE = 1 << 20


class OutputFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._cleanup = ExitStack()

    def __enter__(self) -> "OutputFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @contextmanager
    def starting(self) -> Iterator[BinaryIO]:
        """A private file that takes the name when the block ends well, and stays open after it.

        So a recording that cannot start leaves both the last one and its `.old` alone. A link is
        replaced, not followed: root records in folders where others can plant one.
        """
        path, old = self.path, f"{self.path}.old"
        with _locked(os.path.dirname(path) or "."):
            replaces = os.path.exists(path) and os.path.getsize(path)
            for name in (path, old) if replaces else ():
                if _is_being_recorded(name):
                    raise ReperfError(
                        f"{name}: another recorder is still writing it; name a file with -o"
                    )
            with (
                ExitStack() as lenient,
                without_waiting(old),
                replacing(path, keep_old=True) as partial,
            ):
                descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
                self._file = self._cleanup.enter_context(os.fdopen(descriptor, "r+b", buffering=0))
                _keep_owner(path, descriptor)
                yield self._file
                # The command runs by now, and may have removed the folder. `secure` sees to that.
                lenient.enter_context(suppress(FileNotFoundError))

    def secure(self) -> str:
        """Where the finished recording is. perf, for one, moves or unlinks it without asking."""
        if is_same_file(self._file.fileno(), self.path):
            return self.path
        if os.fstat(self._file.fileno()).st_nlink:
            path = os.readlink(f"/proc/self/fd/{self._file.fileno()}")
        else:
            path = f"{self.path}.{os.urandom(3).hex()}"
            while not os.path.isdir(os.path.dirname(path) or "."):  # as after `make clean`
                folder, name = os.path.split(path)
                path = os.path.join(os.path.dirname(folder), name)
            self._file.seek(0)
            with atomic_output(path, 0o600) as copy:
                copy.writelines(iter(lambda: self._file.read(_COPY_SIZE), b""))
        log.warning("%s was moved or removed meanwhile, so the recording is in %s", self.path, path)
        return path


def _keep_owner(path: str, descriptor: int) -> None:
    """hotspot makes an empty file before it runs us as root, so that it can read the recording.

    Anybody could plant such a file, so it counts only if its owner is who called sudo or pkexec.
    """
    callers = os.environ.get("PKEXEC_UID"), os.environ.get("SUDO_UID")
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and not status.st_size and str(status.st_uid) in callers:
            os.fchown(descriptor, status.st_uid, status.st_gid)


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Makes recorders that start together take turns. Any longer holder is not one of them."""
    deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
    with ExitStack() as held:
        with suppress(OSError):  # a folder may be closed to readers, or have no locks
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, descriptor)
            while not _try_lock(descriptor) and time.monotonic() < deadline:
                time.sleep(0.005)
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_being_recorded(path: str) -> bool:
    """By perf too. The kernel grants no lease on a file that anybody has open for writing."""
    try:
        with open_regular(path) as file:
            head = file.read(_DATA_SIZE.size).ljust(_DATA_SIZE.size, b"\0")
            if is_recording(head) and not _DATA_SIZE.unpack(head)[0]:
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # by default, a break is fatal
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def without_waiting(path: str) -> Iterator[None]:
    """Freeing a large file takes longer than filling a ring, so a thread lets go of it last."""
    with ExitStack() as after:
        with suppress(FileNotFoundError):
            held = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            after.callback(threading.Thread(target=os.close, args=[held]).start)
        yield
