"""The shares of one run of samples, which the workers take one after another."""

from __future__ import annotations

import threading

import cython

if not cython.compiled:
    from reperf.base.borrowed import borrowed
    from reperf.base.jobs import Job
    from reperf.base.lists import IntList
    from reperf.base.types import I32, I64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.session.workers.pending import PendingSamples
    from reperf.session.workers.worker import Worker
    from reperf.session.workers.workers import Workers


class Shares:
    """Share `n` starts at entry `firsts[n]` of `pending`, and fills `batches[n]`."""

    def __init__(
        self, pending: PendingSamples, firsts: IntList, batches: list[SampleBatch]
    ) -> None:
        if not cython.compiled:
            self.lock = threading.Lock()
        self.pending = pending
        self.firsts = firsts
        self.batches = batches
        self.taken = 0

    def take(self) -> I64:
        """The next share, or -1."""
        with self.lock:
            self.taken += 1
            return self.taken - 1 if self.taken <= self.firsts.count else -1

    def left(self) -> int:
        """How many no worker has taken yet."""
        with self.lock:
            return max(self.firsts.count - self.taken, 0)


class Decoding(Job):
    """One thread's part in a run."""

    def __init__(self, workers: Workers, shares: Shares) -> None:
        Job.__init__(self)
        self.workers = workers
        self.shares = shares

    def run(self) -> I32:
        share: I64 = self.shares.take()
        while share >= 0:
            cython.cast(Worker, self.workers.of(self.thread)).fill(
                cython.cast(SampleBatch, borrowed(self.shares.batches, share)),
                self.shares.pending,
                self.shares.firsts.items[share],
            )
            share = self.shares.take()
        return 0
