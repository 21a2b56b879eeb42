"""The frame for each entry of each thread's unwinder. It spares a search for nearly every frame."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64

UNKNOWN = -1


class EntryFrames:
    """Entry `e` of thread `t` is at `e * threads + t`.

    All workers fill it in. Two that write to one place write the same, so it needs no lock.
    """

    def __init__(self, threads: I32) -> None:
        self.threads = threads
        self.frames = IntList()
        self.wanted = 0  # a size that would have had room for more

    def remember(self, index: I64, frame: I32) -> I32:
        if index >= self.frames.count:
            self.wanted = index + 1
        elif frame >= 0:  # a local id means nothing in another batch
            self.frames.items[index] = frame
        return 0

    def make_room(self) -> None:
        """No worker may be decoding."""
        if self.wanted > self.frames.count:
            self.frames.resize(2 * self.wanted, UNKNOWN)
