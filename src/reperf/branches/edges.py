"""Small integers for the distinct branches of a recording, and for who took them."""

from __future__ import annotations

import cython

from reperf.branches import flags

if not cython.compiled:
    from reperf.native.interner import Interner
    from reperf.native.lists import IntList, WordList
    from reperf.native.types import I32, I64, U64
    from reperf.profile.batch import SampleBatch

KIND_BITS = 0xF << flags.TYPE_SHIFT | 0xF << flags.EXTENDED_TYPE_SHIFT
PREDICTION_BITS = flags.PREDICTED | flags.MISPREDICTED
PREDICTED_BIT = flags.PREDICTED


class Edges:
    """An edge is a branch from one frame to another, whichever process took it."""

    def __init__(self) -> None:
        self.numbers = Interner()
        self.latest = IntList()  # by source frame: most branches always go to the same place
        self.source_frames = IntList()
        self.target_frames = IntList()
        self.sources = WordList()  # the addresses at which it was first seen
        self.targets = WordList()
        self.kinds = WordList()  # its type's flags, and PREDICTED if predictions are recorded

    def __len__(self) -> int:
        return self.kinds.count

    def intern(self, batch: SampleBatch, entry: I64) -> I32:
        source: I32 = batch.source_frames.items[entry]
        target: I32 = batch.target_frames.items[entry]
        word: U64 = batch.branch_flags.items[entry]
        kind: U64 = word & KIND_BITS | (PREDICTED_BIT if word & PREDICTION_BITS else 0)
        key: U64 = kind << 32 | target
        if source >= self.latest.count:
            self.latest.resize(source + 1, -1)
        edge: I32 = self.latest.items[source]
        if edge >= 0 and self.numbers.keys.items[edge] == key:
            return edge
        edge = self.numbers.intern(source, key)
        self.latest.items[source] = edge
        if edge == self.kinds.count:
            self.source_frames.append(source)
            self.target_frames.append(target)
            self.sources.append(batch.sources.items[entry])
            self.targets.append(batch.targets.items[entry])
            self.kinds.append(kind)
        return edge

    def traits(self, edge: I32) -> list[str]:
        return flags.traits(self.kinds[edge], self.sources[edge], self.targets[edge])


class Contexts:
    """A context is an event in a thread, and on a CPU if CPUs are kept apart."""

    def __init__(self, by_cpu: cython.bint) -> None:
        self.numbers = Interner()
        self.by_cpu = by_cpu
        self.events = IntList()
        self.threads = IntList()
        self.cpus = IntList()

    def intern(self, batch: SampleBatch, sample: I64) -> I32:
        event: I32 = batch.events.items[sample]
        thread: I32 = batch.threads.items[sample]
        cpu: I32 = batch.cpus.items[sample] if self.by_cpu else -1
        setting: U64 = cython.cast(U64, event) << 32 | cython.cast(U64, cpu + 1)
        context: I32 = self.numbers.intern(thread, setting)
        if context == self.events.count:
            self.events.append(event)
            self.threads.append(thread)
            self.cpus.append(cpu)
        return context
