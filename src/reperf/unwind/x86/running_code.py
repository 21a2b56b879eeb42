"""Reads a JIT's code in its process, to tell whether a sampled function has its frame record.

Without one, the frame pointer is the caller's, and following it would skip that caller.
"""

import os
from collections import deque

from reperf.unwind.arch import X86_64, FrameShape
from reperf.unwind.code_reader import CodeReader
from reperf.unwind.x86.code import ReturnSearch

_USER_SPACE = 1 << 56
# HotSpot's prologue: mov %rsp, %rbp, and then add $..., %rbp.
_COPY, _ADDITION = bytes.fromhex("488bec"), bytes.fromhex("4883c5")


class ProcessMemory:
    """Stands in for a file whose offsets are addresses. It is empty once a process refuses us."""

    path = ""
    size = _USER_SPACE

    def __init__(self) -> None:
        self.pid = 0
        self._refusing: set[int] = set()  # the kernel may log each refusal

    def read(self, offset: int, size: int) -> bytes:
        if self.pid in self._refusing:
            return b""
        try:
            with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
                return os.pread(memory.fileno(), size, offset)
        except PermissionError:
            self._refusing.add(self.pid)
            return b""


class RunningCode:
    def __init__(self) -> None:
        self._memory = ProcessMemory()
        self._reader = CodeReader(self._memory, deque())
        self._search = ReturnSearch(self._reader, X86_64)

    def shape_at(self, pid: int, address: int) -> FrameShape | None:
        """None if the function has its record, or if its code does not tell."""
        self._memory.pid = pid
        self._reader.forget()
        # Between the two, the frame pointer is neither the old one nor the new.
        if self._reader.read(address - len(_COPY), len(_COPY + _ADDITION)) == _COPY + _ADDITION:
            address -= len(_COPY)
        return self._search.shape_without_record(address, 0, _USER_SPACE)
