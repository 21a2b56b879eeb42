"""Reads one chunk of a plain file, on any thread."""

from __future__ import annotations

import os

import cython

from reperf.errors import CorruptInput

if not cython.compiled:
    from reperf.base.jobs import Job
    from reperf.base.types import I32, I64, U8s


class ChunkRead(Job):
    def __init__(self, descriptor: I32, name: str, offset: I64, room: memoryview) -> None:
        Job.__init__(self)
        self.descriptor = descriptor
        self.name = name
        self.offset = offset
        self.room = room
        self.target: U8s = room
        self.size = len(room)

    def run(self) -> I32:
        filled: I64 = 0
        if cython.compiled:
            filled = pread(self.descriptor, cython.address(self.target[0]), self.size, self.offset)  # noqa: F821
        if filled != self.size:
            with cython.gil:
                self.read_rest(max(filled, 0))
        return 0

    def read_rest(self, filled: int) -> None:
        while filled < self.size:
            size = os.preadv(self.descriptor, [self.room[filled:]], self.offset + filled)
            if not size:
                raise CorruptInput(f"{self.name}: the file shrank while it was being read")
            filled += size
