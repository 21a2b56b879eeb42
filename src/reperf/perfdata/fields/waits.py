"""What a recording says about waits besides the kernel's own records.

A *snapshot* is a sample of the event `offcpu-time` that the recorder made from /proc, of a thread
that was asleep. The bits of its `misc` that mark it are ones that the kernel leaves unused, so
other readers see an ordinary sample.
"""

from collections.abc import Sequence
from enum import IntEnum

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import CpuMode, RecordType, SampleType
from reperf.perfdata.encoding import Encoder
from reperf.tuples import NamedTuple

KIND_SHIFT = 9  # a snapshot has a WaitKind there, and so has the sample that a wait is read as
KIND_MASK = 3
SNAPSHOT_BITS = KIND_MASK << KIND_SHIFT
AT_END = 1 << 11  # the events stopped at this moment
BEGAN_UNSEEN = 1 << 12  # only as a wait is read; AT_END then says that it did not end
UNDISTURBED = 1 << 3  # the thread has not run since its last snapshot

FORKING = "^(kernel_clone|_do_fork|wait_for_vfork_done)"  # there, state D is no wait for the disk

_ZERO_WORDS_FOR_COUNTS = 5  # the most that a READ field without members takes


class WaitKind(IntEnum):
    """Recordings hold these numbers, so none may change."""

    NONE = 0
    SLEEP = 1
    DISK = 2
    CPU = 3

    @classmethod
    def in_misc(cls, misc: int) -> "WaitKind":
        return cls((misc >> KIND_SHIFT) & KIND_MASK)

    @property
    def label(self) -> str:
        return ("running", "sleeping", "disk wait", "waiting for a CPU")[self]


class MadeSample(NamedTuple):
    """A sample that the kernel did not take. Any other field of its event is zero, or empty."""

    pid: int
    tid: int
    time: int
    misc: int = CpuMode.USER
    ip: int = 0
    cpu: int = -1
    chain: Sequence[int] = ()
    registers: Sequence[int] = ()  # the ABI, and then one for each bit of the event's mask
    stack: bytes = b""

    def pack(self, encoder: Encoder, attr: EventAttr, event_id: int) -> bytes:
        words = encoder.words
        stack_size = words([len(self.stack)])
        fields = {
            SampleType.IDENTIFIER: words([event_id]),
            SampleType.IP: words([self.ip]),
            SampleType.TID: encoder.pack("ii", self.pid, self.tid),
            SampleType.TIME: words([self.time]),
            SampleType.ADDR: words([0]),
            SampleType.ID: words([event_id]),
            SampleType.STREAM_ID: words([event_id]),
            SampleType.CPU: encoder.pack("i4x", self.cpu),
            SampleType.PERIOD: words([1]),
            SampleType.READ: words([0] * _ZERO_WORDS_FOR_COUNTS),
            SampleType.CALLCHAIN: words([len(self.chain), *self.chain]),
            SampleType.RAW: encoder.pack("I4x", 4),
            SampleType.BRANCH_STACK: words([0, 0]),
            SampleType.REGS_USER: words(self.registers or [0]),
            SampleType.STACK_USER: stack_size + (self.stack and self.stack + stack_size),
        }
        body = b"".join(data for field, data in fields.items() if field in attr.sample_type)
        others = attr.sample_type & ~sum(fields)
        return encoder.record(RecordType.SAMPLE, body + bytes(8 * others.bit_count()), self.misc)
