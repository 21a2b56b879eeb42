"""Guesses each process's address space for the samples that are about to be read."""

from __future__ import annotations

import cython

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64, LOW_HALF, U64
    from reperf.perfdata.samples import SampleDecoder
    from reperf.session.workers.pending import PendingSamples

NO_GUESS = 0  # the empty space, in which nothing can be unwound
LONGEST_WAIT = 4  # in runs


class LikelySpaces:
    """The last space of each process in one run. It never changes, so any thread may read it.

    The more often a process has changed its space, as a JIT compiler does, the longer it must keep
    one before that is guessed.
    """

    def __init__(self) -> None:
        self.pids = Interner()
        self.spaces = IntList()
        self.changes = IntList()
        self.waits = IntList()
        self.guesses = 0

    def after(self, pending: PendingSamples, sample: SampleDecoder) -> LikelySpaces:
        """What to guess once this run, too, has been replayed."""
        later: LikelySpaces = LikelySpaces()
        entry: I64
        last: I32 = NO_GUESS
        for entry in range(pending.count - 1, -1, -1):
            space: I32 = pending.spaces.items[entry]
            if space != last:
                last = space
                sample.read_head(pending.positions.items[entry])
                if later.pids.intern(0, key_of(sample.pid)) == later.spaces.count:
                    later.add(space, self.pids.find(0, key_of(sample.pid)), self)
        return later

    def add(self, space: I32, earlier: I32, before: LikelySpaces) -> I32:
        """`earlier` is the process's number in `before`, or -1."""
        changes: I32 = 0
        wait: I32 = 0
        if earlier >= 0:
            changes = before.changes.items[earlier]
            wait = max(before.waits.items[earlier] - 1, 0)
            if space != before.spaces.items[earlier]:
                wait = min(changes, LONGEST_WAIT)
                changes += 1
        self.spaces.append(space)
        self.changes.append(changes)
        self.waits.append(wait)
        self.guesses += not wait and space != NO_GUESS
        return 0

    def space_of(self, pid: I32) -> I32:
        number: I32 = self.pids.find(0, key_of(pid))
        return NO_GUESS if number < 0 or self.waits.items[number] else self.spaces.items[number]


def key_of(pid: I32) -> U64:
    return cython.cast(U64, pid) & LOW_HALF
