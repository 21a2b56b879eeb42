"""The compressed records of a file form one zstd stream, which holds plain records."""

from __future__ import annotations

import cython

from reperf.errors import LimitExceeded
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.jobs import Job
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64
    from reperf.perfdata.stream.zstd_stream import ZstdStream

MAX_INFLATED_RECORD = 512 << 20
# The limit for a whole stream: a fixed allowance, and more for each compressed byte. The ratio is
# high because copies of a deep stack that never changes compress some thousands of times.
INFLATED_ALLOWANCE = 512 << 20
MAX_INFLATED_RATIO = 16384
ROUND_END = -1  # in place of a size


class Arrival(NamedTuple):
    chunk: int
    size: int | None  # of the bytes that have been added to it; None where a round has ended
    packed_size: int  # of the stream so far


class Inflater:
    def __init__(self, name: str, memory: memoryview) -> None:
        self.name = name
        self.stream = ZstdStream(name, memory)
        self.sizes = IntList()  # of the payloads in hand
        self.next_payload = 0
        self.packed_size = 0  # of the stream so far
        self.inflated_size = self.size_before_record = 0
        self.is_sound = True

    def take(self, payloads: list[memoryview | None]) -> None:
        """None stands for the end of a round. Call it only when `has_more` is false."""
        self.stream.use(b"".join(filter(None, payloads)))
        self.sizes = IntList([ROUND_END if each is None else len(each) for each in payloads])
        self.next_payload = 0

    def has_more(self) -> cython.bint:
        return self.is_sound and (self.stream.has_more() or self.next_payload < self.sizes.count)

    def step(self, position: I64, end: I64) -> I64:
        """Returns how many bytes it has put in that part of the arena, or ROUND_END."""
        if not self.stream.has_more():
            size: I64 = self.sizes.items[self.next_payload]
            self.next_payload += 1
            if size == ROUND_END:
                return ROUND_END
            self.stream.end += size
            self.packed_size += size
            self.size_before_record = self.inflated_size
        self.is_sound = False  # so it stays after an error, and later jobs do nothing
        size = self.stream.inflate(position, end) if self.stream.has_more() else 0
        self.inflated_size += size
        self.check_limits()
        self.is_sound = True
        return size

    def check_limits(self) -> I32:
        if self.inflated_size - self.size_before_record > MAX_INFLATED_RECORD:
            with cython.gil:
                raise LimitExceeded(
                    f"{self.name}: a compressed record holds more than"
                    f" {MAX_INFLATED_RECORD >> 20} MiB"
                )
        if self.inflated_size > INFLATED_ALLOWANCE + MAX_INFLATED_RATIO * self.packed_size:
            with cython.gil:
                raise LimitExceeded(
                    f"{self.name}: it decompresses to over {MAX_INFLATED_RATIO} bytes for each byte"
                )
        return 0


class Inflating(Job):
    """Fills a chunk from `position` to `end`, with what is next in the stream when it runs."""

    def __init__(self, inflater: Inflater, chunk: I64, position: I64, end: I64) -> None:
        Job.__init__(self)
        self.inflater = inflater
        self.chunk = chunk
        self.position = position
        self.end = end
        # For each step, what it gave and how long the packed stream had grown.
        self.sizes = IntList()
        self.packed_sizes = WordList()
        self.is_last = False

    def run(self) -> I32:
        while self.position < self.end and self.inflater.has_more():
            size: I64 = self.inflater.step(self.position, self.end)
            self.sizes.append(size)
            self.packed_sizes.append(self.inflater.packed_size)
            self.position += max(size, 0)
        self.is_last = not self.inflater.has_more()
        return 0

    def arrivals(self) -> list[Arrival]:
        return [
            Arrival(self.chunk, None if size == ROUND_END else size, packed_size)
            for size, packed_size in zip(self.sizes, self.packed_sizes, strict=True)
        ]
