"""Stops a running thread, at once or at a chosen instruction.

Nothing that we do to the thread outlives us, so that it survives our death at any moment. That
rules out PTRACE_SINGLESTEP, whose trap flag stays set, and `int3`, which stays in the code.
PTRACE_INTERRUPT breaks into system calls, so that `epoll_wait` fails with EINTR. Instead, perf
events stop the thread: first a timer that fires only in user mode, then a hardware breakpoint that
we move along. They end with our descriptors, and send a signal that we swallow.

The timer sends SIGSTOP, since the thread may yet block any other signal, and then find it pending.
A held thread makes no system call, so the breakpoint can use one that it does not block.
"""

import errno
import fcntl
import os
import random
import signal
import socket
import struct
import time
from collections.abc import Callable

from reperf.base.types import ALL_BITS
from reperf.kernel.event_names import USER_ONLY
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, EventType
from reperf.record.stepping.ptrace import Stop, Tracee
from reperf.record.stepping.threads import Thread

OpenEvent = Callable[[EventAttr, int], int]

_SET_OWNING_THREAD = 15  # F_SETOWN_EX
_ENABLE_FOR_OVERFLOWS = 0x2402  # PERF_EVENT_IOC_REFRESH
_MODIFY_ATTRIBUTES = 0x4008_240B  # PERF_EVENT_IOC_MODIFY_ATTRIBUTES
_POLL_CODES = range(1, 7)  # the si_code of a signal from a descriptor: POLL_IN to POLL_HUP
_ON_EXECUTION = 4  # HW_BREAKPOINT_X
_RESTART_UNLESS_HANDLED = -514 & ALL_BITS  # ERESTARTNOHAND
_CLOSE_CALL = 3

_POLL_SECONDS = 0.001
_TIMER_WAIT_SECONDS = 0.05
_BREAKPOINT_WAIT_SECONDS = 0.5  # on a busy machine the thread may wait long for a CPU


class Brake:
    """Stops one thread by perf events, and tells those stops from any other."""

    def __init__(self, thread: Thread, tracee: Tracee, open_event: OpenEvent) -> None:
        self.thread = thread
        self.tracee = tracee
        self._open_event = open_event
        self._signal = signal.SIGSTOP
        self._sockets: tuple[socket.socket, ...] = ()
        self._breakpoint: int | None = None
        self.stop: Stop | None = None  # None while the thread runs
        self.is_holding = False  # whether that stop is ours, and in user mode

    def catch(self) -> bool:
        """Whether the thread now waits for us in user mode."""
        # If we die, the first of these to close has the other send SIGCONT, which undoes SIGSTOP.
        self._sockets = socket.socketpair()
        for end in self._sockets:
            self._signal_from(end.fileno(), signal.SIGCONT)
        if self._awaits_continue():
            self._signal = _harmless_signal(self.thread)
        period = random.randrange(50_000, 150_000)
        flags = USER_ONLY | AttrFlag.DISABLED
        timer = self._open(EventAttr(EventType.SOFTWARE, sample_period=period, flags=flags))
        try:
            if self._signal == signal.SIGSTOP and self._awaits_continue():
                return False
            fcntl.ioctl(timer, _ENABLE_FOR_OVERFLOWS, 1)
            deadline = time.monotonic() + _TIMER_WAIT_SECONDS
            self._await_stop(deadline)
            while self._signal_to_deliver() and time.monotonic() < deadline:
                self._resume()
                self._await_stop(deadline)
        finally:
            os.close(timer)
        if self.is_holding:
            self._signal = _harmless_signal(self.thread)
        return self.is_holding

    def run_to(self, address: int) -> None:
        """A signal or job control may stop the thread sooner, and it may not stop at all."""
        attr = EventAttr(
            EventType.BREAKPOINT,
            sample_period=1,
            flags=USER_ONLY,
            bp_type=_ON_EXECUTION,
            config1=address,
            config2=8,
        )
        if self._breakpoint is None:
            self._breakpoint = self._open(attr)
        else:
            fcntl.ioctl(self._breakpoint, _MODIFY_ATTRIBUTES, attr.pack(big_endian=False))
        self._resume()
        self._await_stop(time.monotonic() + _BREAKPOINT_WAIT_SECONDS)

    def release(self) -> None:
        """Leaves no signal of ours behind. A thread that sleeps is let go when our thread ends."""
        if self._breakpoint is not None:
            os.close(self._breakpoint)
        try:
            while self._has_pending_signal():
                if self.stop:
                    self._resume()
                self._note(self.tracee.wait())
            if self.stop is None:  # our signal leaves the pending set only as the thread stops
                self._note(self.tracee.poll(0))
            if self.stop:
                self.tracee.detach(self._signal_to_deliver())
        finally:
            for end in self._sockets:
                fcntl.fcntl(end, fcntl.F_SETFL, 0)
            for end in self._sockets:
                end.close()

    def _awaits_continue(self) -> bool:
        """A SIGSTOP would discard a SIGCONT that is pending."""
        return self.thread.has_signal(signal.SIGCONT, "SigPnd", "ShdPnd")

    def _open(self, attr: EventAttr) -> int:
        event = self._open_event(attr, self.thread.tid)
        try:
            self._signal_from(event, self._signal)
        except OSError:
            os.close(event)
            raise
        return event

    def _signal_from(self, descriptor: int, number: int) -> None:
        fcntl.fcntl(descriptor, _SET_OWNING_THREAD, struct.pack("ii", 0, self.thread.tid))
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, number)
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)

    def _await_stop(self, deadline: float) -> None:
        """Gives up sooner if the thread sleeps."""
        while True:
            self._note(self.tracee.poll(_POLL_SECONDS))
            if self.stop or time.monotonic() > deadline:
                return
            if not self.thread.is_running():
                self._note(self.tracee.poll(0))
                return

    def _note(self, stop: Stop | None) -> None:
        self.stop = stop
        in_call = stop is not None and _restart_interrupted_call(self.tracee)
        self.is_holding = stop is not None and self._is_ours(stop) and not in_call

    def _resume(self) -> None:
        number, self.stop = self._signal_to_deliver(), None
        self.tracee.resume(number)

    def _is_ours(self, stop: Stop) -> bool:
        return stop.signal in (signal.SIGSTOP, self._signal) and stop.code in _POLL_CODES

    def _signal_to_deliver(self) -> int:
        return self.stop.signal if self.stop and not self._is_ours(self.stop) else 0

    def _has_pending_signal(self) -> bool:
        is_pending = self.thread.has_signal(self._signal, "SigPnd")
        return is_pending and not self.thread.has_signal(self._signal, "SigBlk")


def _harmless_signal(thread: Thread) -> signal.Signals:
    """These two are ignored by default, and unlike SIGSTOP they discard no SIGCONT."""
    if not thread.has_signal(signal.SIGURG, "SigBlk", "SigCgt"):
        return signal.SIGURG
    if not thread.has_signal(signal.SIGWINCH, "SigBlk"):
        return signal.SIGWINCH
    return signal.SIGSTOP


def _restart_interrupted_call(tracee: Tracee) -> bool:
    """Returns whether the thread is on its way out of a system call.

    A signal that the program ignores still wakes a traced thread. With this error code the kernel
    repeats the call, unless a handler runs, in which case EINTR is the right result.
    """
    registers = tracee.registers()
    if registers.system_call == ALL_BITS:
        return False
    if registers.ax == -errno.EINTR & ALL_BITS and registers.system_call != _CLOSE_CALL:
        registers.ax = _RESTART_UNLESS_HANDLED
        tracee.set_registers(registers)
    return True
