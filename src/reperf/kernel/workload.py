"""A command that is forked at once, but runs only when its events are ready."""

import errno
import os
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

from reperf.errors import ReperfError
from reperf.tuples import NamedTuple

_GRACE_SECONDS = 0.5


class CannotRun(ReperfError):
    """The command did not start. The exit status is the one a shell would give."""

    def __init__(self, command: str, code: int) -> None:
        cause = "command not found" if code == errno.ENOENT else os.strerror(code)
        super().__init__(f"cannot run '{command}': {cause}")
        self.exit_status = 127 if code == errno.ENOENT else 126


class CpuTime(NamedTuple):
    """In seconds."""

    user: float = 0
    system: float = 0


class Workload:
    """As a context manager, it asks a command that still runs at the end to stop."""

    def __init__(self, command: Sequence[str], prepare: Callable[[], None] | None = None) -> None:
        """`prepare` runs in the child, before it is held."""
        self.command = command
        self.status: int | None = None  # as a shell gives it: 128 + N for signal N
        self.cpu_time = CpuTime()  # once it has ended; with that of the children that it waited for
        gate, self._release = os.pipe()
        self._failure, report = os.pipe()
        self._held = True
        # Until the child has dropped our handlers, a signal must not run them there.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self.pid = os.fork()
            if self.pid == 0:
                self._become_command(gate, report, prepare, mask)
        finally:
            os.close(gate)
            os.close(report)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def __enter__(self) -> "Workload":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once the command has replaced the child, or raises CannotRun."""
        with suppress(BrokenPipeError):  # someone killed the child; `wait` will say so
            os.write(self._release, b"!")
        failure = os.read(self._failure, 16)
        self._close_pipes()
        if failure:
            self.wait()
            raise CannotRun(self.command[0], int(failure))

    def poll(self) -> int | None:
        """The exit status, if the command has ended."""
        return self._reap(os.WNOHANG)

    def wait(self) -> int:
        status = self._reap(0)
        assert status is not None
        return status

    def stop(self) -> None:
        """Sends SIGTERM. A command that takes long over it is left to end by itself."""
        has_started = not self._held  # a child that is still held leaves once its pipe closes
        self._close_pipes()
        if has_started and self.poll() is None:
            with suppress(PermissionError):  # it changed its user
                os.kill(self.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)

    def _reap(self, options: int) -> int | None:
        if self.status is None:
            pid, raw, usage = os.wait4(self.pid, options)
            if pid:
                self.cpu_time = CpuTime(usage.ru_utime, usage.ru_stime)
                code = os.waitstatus_to_exitcode(raw)
                self.status = code if code >= 0 else 128 - code
        return self.status

    def _close_pipes(self) -> None:
        if self._held:
            self._held = False
            os.close(self._release)
            os.close(self._failure)

    def _become_command(
        self, gate: int, report: int, prepare: Callable[[], None] | None, mask: Iterable[int]
    ) -> NoReturn:
        try:
            self._close_pipes()
            _undo_python_start_up()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            if prepare:
                prepare()
            if os.read(gate, 1):  # empty if the parent gave up or died
                _execute(self.command)
        except OSError as error:
            os.write(report, b"%d" % (error.errno or errno.EINVAL))
        finally:
            os._exit(127)


def _undo_python_start_up() -> None:
    """Python ignores two signals, and may set LC_CTYPE. The command inherits neither."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = [entry for entry in file.read().split(b"\0") if entry.startswith(b"LC_CTYPE=")]
        if given:
            os.environb[b"LC_CTYPE"] = given[0].partition(b"=")[2]
        else:
            os.environ.pop("LC_CTYPE", None)


def _execute(command: Sequence[str]) -> NoReturn:
    if not command[0]:
        raise OSError(errno.ENOENT, "")
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    os.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *command])  # a script with no #! line
