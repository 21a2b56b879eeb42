"""The buffers that the kernel writes records into: one of each kind for each CPU."""

import _thread
import ctypes
import errno
import logging
import mmap
import os
import resource
import struct
import sys
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import cast

from reperf.base.types import LOW_HALF
from reperf.errors import ReperfError
from reperf.kernel import syscall
from reperf.kernel.event_names import Event
from reperf.kernel.refusals import HARMLESS, explain_refusal, kernel_setting
from reperf.perfdata.constants import MAX_RECORD_SIZE, AttrFlag, RecordType
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

HEAD_OFFSET = 1024  # of data_head in perf_event_mmap_page
TAIL_OFFSET = 1032
LEAST_ROOM = 1024  # bytes: for a tracepoint's sample, and a LOST record before it
_HEADER = struct.Struct("=I2xH")
_WORD_SIZE = ctypes.sizeof(ctypes.c_void_p)
_WORD_MASK = (1 << 8 * _WORD_SIZE) - 1
_LOW_WORD = 8 - _WORD_SIZE if syscall.BIG_ENDIAN else 0

PERF_RING_SIZE = 512 << 10  # its default
_SIDE_BAND_SIZES = (1 << 20, 512 << 10, 256 << 10)
_SCANT_SIDE_BAND_SIZES = (128 << 10, 64 << 10)
_ALL_SIDE_BAND_SIZE = 64 << 20
# About what one exec brings: soon enough to meet the process alive. Each wake-up costs it time.
_CODE_WATERMARK = 256
_DATA_WATERMARK = 2048


class Ring:
    """A buffer that belongs to an idle event of our own, so it outlives every watched thread.

    Head and tail are 64-bit counters, and a 32-bit CPU would read one in two halves, between
    which the kernel may write. So we touch only the machine word that holds the low bits: a
    ring is far smaller than 4 GiB, and both we and the kernel use the counters modulo its size.
    `c_void_p` is the one ctypes type whose value is a plain aligned load or store; the others,
    and `memoryview` and `struct`, go through memcpy, which may move single bytes.
    """

    def __init__(self, cpu: int, size: int, watermark: int, clock: int) -> None:
        flags = HARMLESS.flags | AttrFlag.WATERMARK | AttrFlag.USE_CLOCKID
        attr = HARMLESS._replace(flags=flags, wakeup=watermark, clockid=clock)
        try:
            self.descriptor = syscall.open_event(attr, os.getpid(), cpu)
        except OSError as error:
            raise explain_refusal(Event("a buffer", attr), error.errno or 0, 0) from None
        try:
            self._memory = mmap.mmap(self.descriptor, mmap.PAGESIZE + size)
        except OSError:
            os.close(self.descriptor)
            raise
        self._head = ctypes.c_void_p.from_buffer(self._memory, HEAD_OFFSET + _LOW_WORD)
        self._tail = ctypes.c_void_p.from_buffer(self._memory, TAIL_OFFSET + _LOW_WORD)
        self.data = memoryview(self._memory)[mmap.PAGESIZE :]
        self._lock = _thread.allocate_lock()
        self._lock.acquire()
        self._consumed = 0
        self.words = cast("array[int]", self.data.cast("Q"))
        self.control = cast("array[int]", memoryview(self._memory)[: mmap.PAGESIZE].cast("Q"))
        self.size = size
        self.full_at = array("Q", [1])  # the head when it last had no room, or a value no head has

    @property
    def start(self) -> int:
        """Where the first unread record lies."""
        return self._consumed % self.size

    def unread_size(self) -> int:
        size = ((self._head.value or 0) - self._consumed) & _WORD_MASK
        self.fence()  # no record may be read before the head that announces it
        return size

    def pieces(self, size: int) -> tuple[memoryview, memoryview]:
        """The next `size` bytes, in place. The second piece is empty unless they wrap."""
        end = self.start + size
        return self.data[self.start : end], self.data[: max(end - self.size, 0)]

    def record_at(self, start: int) -> bytes:
        """A copy of a record that the kernel has not yet written over."""
        end = start + int.from_bytes(self.data[start + 6 : start + 8], sys.byteorder)
        return b"".join((self.data[start:end], self.data[: max(end - self.size, 0)]))

    def take_untold_loss(self) -> bytes | None:
        """Its last record, if it has had none since it was full. A LOST record waits for one."""
        head = self._head.value or 0
        if head & LOW_HALF != self.full_at[0]:
            return None
        self.full_at[0] = 1
        for size in range(_HEADER.size, min(self.size, MAX_RECORD_SIZE), _HEADER.size):
            kind, stated = _HEADER.unpack_from(self.data, (head - size) % self.size)
            if stated == size and 0 < kind < RecordType.ATTR:
                return self.record_at((head - size) % self.size)
        return None

    def release(self, size: int) -> None:
        head = self._head.value or 0
        if (head - self._consumed) & _WORD_MASK > self.size - LEAST_ROOM:
            self.full_at[0] = head & LOW_HALF
        self._consumed = (self._consumed + size) & _WORD_MASK
        self.fence()  # every read must be over before the kernel may write there again
        self._tail.value = self._consumed

    def close(self) -> None:
        """The mapping goes with its last view, which a traceback may still hold."""
        os.close(self.descriptor)
        del self._head, self._tail, self.data, self.words, self.control, self._memory

    def fence(self) -> None:
        """Orders all earlier loads before all later loads and stores, in the CPU itself.

        Python has no fence, but its locks are made of the same instructions. Unlocking is a
        store-release, which no earlier load may pass. Locking is a load-acquire that reads that
        very store, and no later access may pass it. On 32-bit ARM each of the two holds a
        `dmb ish`. On arm64 they are the likes of `stlxr` and `ldaxr`, and the architecture keeps
        a release ahead of a following acquire. On RISC-V they are atomic updates of one word,
        which stay in order. x86 and s390x never reorder loads. The other order, a store before
        a later load, is one that a ring's reader does not need.
        """
        self._lock.release()
        self._lock.acquire()


class CpuRings(NamedTuple):
    samples: dict[int, Ring]
    side_band: dict[int, Ring]  # apart, so that a flood of samples never costs us a mapping


class RingPlan(NamedTuple):
    size: int  # of each sample ring, or as near to it as we may lock
    least_size: int
    clock: int = time.CLOCK_MONOTONIC
    data_mappings: bool = False  # whether the side band has those too


def open_rings(cpus: Sequence[int], plan: RingPlan, cleanup: ExitStack) -> CpuRings:
    size, least_size, clock, data_mappings = plan
    watermark = _DATA_WATERMARK if data_mappings else _CODE_WATERMARK
    most_locked = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most_locked, most_locked))
    for sample_size, side_band_size in _sizes_to_try(size, least_size, len(cpus)):
        # perf wakes at half of its ring. Waking sooner leaves half that ring nearly as much room.
        sample_watermark = sample_size // (8 if sample_size < min(size, PERF_RING_SIZE) else 4)
        with ExitStack() as opened:
            rings = CpuRings({}, {})
            try:
                for cpu in cpus:
                    rings.samples[cpu] = Ring(cpu, sample_size, sample_watermark, clock)
                    opened.callback(rings.samples[cpu].close)
                    rings.side_band[cpu] = Ring(cpu, side_band_size, watermark, clock)
                    opened.callback(rings.side_band[cpu].close)
            except OSError as error:
                if error.errno not in (errno.EPERM, errno.ENOMEM):
                    raise
                out_of_memory = error.errno == errno.ENOMEM
                continue
            level = logging.INFO if sample_size < least_size else logging.DEBUG
            log.log(level, "each CPU has %d KiB for samples (see -m)", sample_size >> 10)
            cleanup.enter_context(opened.pop_all())
            return rings
    needed = f"buffers of {least_size >> 10} KiB for each of {len(cpus)} CPUs"
    if out_of_memory:
        raise ReperfError(f"there is not enough memory for {needed}; use a smaller -m")
    raise ReperfError(
        f"{needed} are over the limit on locked memory: kernel.perf_event_mlock_kb is "
        f"{kernel_setting('perf_event_mlock_kb')} for each CPU, shared by all your recordings, "
        f"and 'ulimit -l' adds {most_locked >> 10}; raise either, or use a smaller -m"
    )


def _sizes_to_try(size: int, least_size: int, cpu_count: int) -> Iterator[tuple[int, int]]:
    """Of a sample ring and of a side-band ring. The side band gives way first."""
    *larger, modest = _SIDE_BAND_SIZES
    roomy = [each for each in larger if each * cpu_count <= _ALL_SIDE_BAND_SIZE]
    yield from ((size, side_band_size) for side_band_size in (*roomy, modest))
    for halvings in range((size // least_size).bit_length()):
        each = size >> halvings
        yield each, min(max(each // 2, 4 * mmap.PAGESIZE), modest)
        if each == PERF_RING_SIZE:
            yield from ((each, side_band_size) for side_band_size in _SCANT_SIDE_BAND_SIZES)
    # The kernel's default allowance is that one ring and no more. Names matter more than its size.
    if least_size == PERF_RING_SIZE:
        yield least_size // 2, least_size // 4
    yield least_size, 2 * mmap.PAGESIZE
