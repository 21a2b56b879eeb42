"""Reads a plain file into the arena, on any thread."""

from __future__ import annotations

import os

import cython

from reperf.errors import CorruptInput
from reperf.perfdata.stream.arena import Arena

if not cython.compiled:
    from reperf.base.jobs import Job
    from reperf.base.types import I32, I64, U8s


class ArenaFile:
    def __init__(self, descriptor: I32, name: str, arena: Arena) -> None:
        self.descriptor = descriptor
        self.name = name
        self.memory = arena.memory
        self.target: U8s = arena.memory

    def read(self, offset: I64, size: I64, position: I64) -> I32:
        """Copies `size` bytes, from that offset of the file to that position in the arena."""
        filled: I64 = 0
        if cython.compiled and position + size <= len(self.target):
            filled = pread(self.descriptor, cython.address(self.target[position]), size, offset)  # noqa: F821
        if filled != size:
            with cython.gil:
                self.read_exactly(offset, self.memory[position : position + size])
        return 0

    def read_exactly(self, offset: int, room: memoryview) -> None:
        while room:
            size = os.preadv(self.descriptor, [room], offset)
            if not size:
                raise CorruptInput(f"{self.name}: the file shrank while it was being read")
            offset, room = offset + size, room[size:]


class ChunkRead(Job):
    def __init__(self, file: ArenaFile, offset: I64, size: I64, position: I64) -> None:
        Job.__init__(self)
        self.file = file
        self.offset = offset
        self.size = size
        self.position = position
        # The first `verbatim` bytes are the file's. A subclass may have made the rest shorter.
        self.verbatim = self.filled = size

    def run(self) -> I32:
        return self.file.read(self.offset, self.size, self.position)
