"""One x86-64 thread under ptrace. Any call raises OSError once the thread is gone."""

import ctypes
import os
import signal

from reperf.tuples import NamedTuple

_CONTINUE = 7
_GET_REGISTERS = 12
_SET_REGISTERS = 13
_DETACH = 17
_GET_SIGNAL_INFO = 0x4202
_SEIZE = 0x4206
_OWN_TRACEES = 0x6000_0000  # __WALL | __WNOTHREAD

_REGISTER_ORDER = (
    "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di system_call ip cs flags sp ss "
    "fs_base gs_base ds es fs gs"
)

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
_libc.ptrace.restype = ctypes.c_long
_libc.prctl.argtypes = (ctypes.c_int, *[ctypes.c_void_p] * 4)


class Registers(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint64) for name in _REGISTER_ORDER.split())


class Stop(NamedTuple):
    signal: int  # the one about to be delivered, or 0 for a stop by job control
    code: int = 0  # its si_code


def set_process_option(option: int, value: int | bytes) -> None:
    """A prctl whose failure only means that this kernel has no such option."""
    _libc.prctl(option, value, None, None, None)


class Tracee:
    """Attaching does not disturb the thread. The calling thread must have no other tracee."""

    def __init__(self, tid: int) -> None:
        self.tid = tid
        self._signal_info = (ctypes.c_int * 32)()
        self._request(_SEIZE)

    def wait(self) -> Stop:
        # Not by tid: an exec swaps the tids of two threads, and such a wait would never wake.
        return self._stop(*os.waitpid(-1, _OWN_TRACEES))

    def poll(self, seconds: float) -> Stop | None:
        """SIGCHLD must be blocked."""
        while True:
            tid, status = os.waitpid(-1, _OWN_TRACEES | os.WNOHANG)
            if tid:
                return self._stop(tid, status)
            if signal.sigtimedwait([signal.SIGCHLD], seconds) is None:
                return None

    def resume(self, signal_number: int) -> None:
        self._request(_CONTINUE, data=signal_number)

    def detach(self, signal_number: int) -> None:
        self._request(_DETACH, data=signal_number)

    def registers(self) -> Registers:
        registers = Registers()
        self._request(_GET_REGISTERS, data=ctypes.addressof(registers))
        return registers

    def set_registers(self, registers: Registers) -> None:
        self._request(_SET_REGISTERS, data=ctypes.addressof(registers))

    def _stop(self, tid: int, status: int) -> Stop:
        self.tid = tid
        if not os.WIFSTOPPED(status):
            raise ProcessLookupError(self.tid)
        if status >> 16:
            return Stop(0)
        self._request(_GET_SIGNAL_INFO, data=ctypes.addressof(self._signal_info))
        return Stop(os.WSTOPSIG(status), self._signal_info[2])

    def _request(self, request: int, address: int = 0, data: int = 0) -> None:
        if _libc.ptrace(request, self.tid, address, data) < 0:
            error = ctypes.get_errno()
            raise OSError(error, os.strerror(error))
