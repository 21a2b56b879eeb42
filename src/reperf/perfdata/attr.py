"""perf_event_attr: what an event counts, and what its samples hold."""

import struct

from reperf.perfdata.constants import AttrFlag, BranchSampleType, ReadFormat, SampleType
from reperf.tuples import NamedTuple

# The sizes that kernels have published, oldest first.
ATTR_SIZES = (64, 72, 80, 96, 104, 112, 120, 128, 136, 144)
_LAYOUT = "IIQQQQQIIQQQQIiQIHHIIQQQ"
_PRECISE_SHIFT = 15
_PRECISE_MASK = 3 << _PRECISE_SHIFT


class EventAttr(NamedTuple):
    type: int = 0
    config: int = 0
    sample_period: int = 0  # a frequency, with AttrFlag.FREQ
    sample_type: SampleType = SampleType(0)
    read_format: ReadFormat = ReadFormat(0)
    flags: AttrFlag = AttrFlag(0)
    wakeup: int = 0  # events, or bytes with AttrFlag.WATERMARK
    bp_type: int = 0
    config1: int = 0
    config2: int = 0
    branch_sample_type: BranchSampleType = BranchSampleType(0)
    sample_regs_user: int = 0
    sample_stack_user: int = 0
    clockid: int = 0
    sample_regs_intr: int = 0
    aux_watermark: int = 0
    sample_max_stack: int = 0
    reserved: int = 0
    aux_sample_size: int = 0
    aux_action: int = 0
    sig_data: int = 0
    config3: int = 0
    config4: int = 0
    precise_ip: int = 0
    size: int = 0  # as read from a file; `pack` ignores it

    @classmethod
    def parse(cls, data: bytes, big_endian: bool) -> "EventAttr":
        """Fields past the end of `data` are zero, and bytes past our last field are ignored."""
        order = ">" if big_endian else "<"
        fields = struct.unpack_from(order + _LAYOUT, data.ljust(ATTR_SIZES[-1], b"\0"))
        kind, size, config, period, sample_type, read_format, bits = fields[:7]
        if big_endian:
            bits = _mirror(bits, 64)
        precise_ip = (bits & _PRECISE_MASK) >> _PRECISE_SHIFT
        attr = cls(kind, config, period, sample_type, read_format, bits, *fields[7:])
        return attr._replace(
            sample_type=SampleType(sample_type),
            read_format=ReadFormat(read_format),
            flags=AttrFlag(bits & ~_PRECISE_MASK),
            branch_sample_type=BranchSampleType(attr.branch_sample_type),
            precise_ip=_mirror(precise_ip, 2) if big_endian else precise_ip,
            size=size,
        )

    def pack(self, big_endian: bool, size: int = 0) -> bytes:
        """The attribute in `size` bytes; by default the oldest size that holds all that is set."""
        precise_ip = _mirror(self.precise_ip, 2) if big_endian else self.precise_ip
        bits = int(self.flags) | (precise_ip << _PRECISE_SHIFT)
        order = ">" if big_endian else "<"
        fields = (*self[1:5], _mirror(bits, 64) if big_endian else bits, *self[6:-2])
        data = struct.pack(order + _LAYOUT, self.type, 0, *fields)
        size = size or next(known for known in ATTR_SIZES if not any(data[known:]))
        return data[:4] + struct.pack(order + "I", size) + data[8:size].ljust(size - 8, b"\0")


def _mirror(value: int, width: int) -> int:
    """A big-endian compiler allocates bit fields from the most significant bit down."""
    return int(f"{value:0{width}b}"[::-1], 2)
