"""Builds recordings in code, from the format's description and without reperf's own writer.

    data = PerfDataBuilder().comm(7, "app").mmap(7, 0x5000, path).sample(7, ip=0x6108)
    data.write(tmp_path / "perf.data")

Each record is one microsecond later than the last unless it is given a `time`.
"""

import struct
from pathlib import Path

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import (
    AttrFlag,
    BranchSampleType,
    ChainMarker,
    CpuMode,
    Feature,
    Misc,
    ReadFormat,
    RecordType,
    SampleType,
)
from reperf.perfdata.fields.unwound_chains import STOP_SHIFT
from reperf.unwind.outcome import StopReason

S = SampleType
BASIC = S.IDENTIFIER | S.IP | S.TID | S.TIME | S.CPU | S.PERIOD
USER, KERNEL = int(ChainMarker.USER), int(ChainMarker.KERNEL)
KERNEL_START = 0xFFFF_FFFF_8100_0000
FILLER = 0x1111_1111_1111_1111


class PerfDataBuilder:
    stop_bits = 0

    def __init__(self, sample_type=BASIC, *, name="cpu-clock", big_endian=False, **attr):
        """Starts with one event. `attr` is as for `event`."""
        self.big_endian = big_endian
        self.events = []
        self.records = []
        self.features = {}
        self.now = 10**9
        self.event(name, sample_type, **attr)
        self.text_feature(Feature.HOSTNAME, "board").text_feature(Feature.ARCH, "x86_64")
        self.text_feature(Feature.OSRELEASE, "1.0-test")

    def event(self, name, sample_type=BASIC, *, size=128, **attr):
        """Event `n` has the id `100 + n`. `attr` are fields of EventAttr."""
        fields = {"type": 1, "sample_period": 1000, "flags": AttrFlag.SAMPLE_ID_ALL, **attr}
        self.events.append((name, EventAttr(sample_type=sample_type, **fields), size))
        return self

    def unwound(self):
        """Marks the chains as whole, so that made-up return addresses are not dropped as junk."""
        self.stop_bits = StopReason.ROOT << STOP_SHIFT
        return self

    def text_feature(self, number, text):
        self.features[number] = self._string(text)
        return self

    def build_id(self, path, data, *, sized=True, mode=CpuMode.USER):
        """An entry of the header's table."""
        body = self.pack("i20sB3x", -1, data, len(data) * sized) + self._name(path)
        entry = self._record(0, body, mode | Misc.BUILD_ID_SIZE * sized)
        self.features[Feature.BUILD_ID] = self.features.get(Feature.BUILD_ID, b"") + entry
        return self

    def comm(self, pid, name, *, tid=None, is_exec=False, **sample_id):
        body = self.pack("ii", pid, tid or pid) + self._name(name)
        return self.record(RecordType.COMM, body, Misc.COMM_EXEC * is_exec, pid, tid, **sample_id)

    def mmap(
        self,
        pid,
        start,
        path,
        *,
        size=0x10000,
        offset=0,
        build_id=None,
        prot=5,
        inode=(0, 0),
        **sample_id,
    ):
        """`inode` is a number and a generation."""
        identity = (
            self.pack("B3x20s", len(build_id), build_id) if build_id else self.pack("8xQQ", *inode)
        )
        body = self.pack("iiQQQ24sII", pid, pid, start, size, offset, identity, prot, 2)
        misc = CpuMode.USER | Misc.MMAP_BUILD_ID * bool(build_id)
        return self.record(RecordType.MMAP2, body + self._name(path), misc, pid, **sample_id)

    def kernel(self, start=KERNEL_START, size=0x100_0000, path="[kernel.kallsyms]_text"):
        """The kernel, or with a `path` a module."""
        body = self.pack("iiQQQ", -1, 0, start, size, start * path.startswith("[kernel"))
        return self.record(RecordType.MMAP, body + self._name(path), CpuMode.KERNEL, time=0)

    def fork(self, parent, child, *, tid=None, misc=0, **sample_id):
        body = self.pack("iiiiQ", child, parent, tid or child, parent, self.now)
        return self.record(RecordType.FORK, body, misc, parent, **sample_id)

    def exit(self, pid, **sample_id):
        body = self.pack("iiiiQ", pid, 1, pid, 1, self.now)
        return self.record(RecordType.EXIT, body, 0, pid, **sample_id)

    def lost(self, samples, *, event=0, **sample_id):
        body = self.pack("QQ", 100 + event, samples)
        return self.record(RecordType.LOST, body, event=event, **sample_id)

    def cgroup(self, number, path):
        return self.record(RecordType.CGROUP, self.words(number) + self._name(path), 0, 0)

    def switch(self, pid, *, out, **sample_id):
        return self.record(RecordType.SWITCH, b"", Misc.SWITCH_OUT * out, pid, **sample_id)

    def round(self):
        return self.tool_record(RecordType.FINISHED_ROUND)

    def tool_record(self, kind, body=b"", payload=b""):
        self.records.append(self._record(kind, body) + payload)
        return self

    def record(self, kind, body, misc=0, pid=0, tid=None, *, time=None, cpu=0, event=0):
        """A kernel record, with its trailer."""
        attr = self.events[event][1]
        parts = self._identity(event, pid, tid, time, cpu)
        order = (S.TID, S.TIME, S.ID, S.STREAM_ID, S.CPU, S.IDENTIFIER)
        trailer = b"".join(parts[field] for field in order if field in attr.sample_type)
        stamped = AttrFlag.SAMPLE_ID_ALL in attr.flags
        self.records.append(self._record(kind, body + trailer * stamped, misc))
        return self

    def sample(
        self,
        pid,
        ip,
        *,
        callers=(),
        chain=None,
        tid=None,
        time=None,
        cpu=0,
        period=1000,
        event=0,
        addr=0,
        counts=(1,),
        raw=bytes(4),
        branches=(),
        registers=(),
        abi=2,
        stack=b"",
        weight=FILLER,
        cgroup=FILLER,
        source=FILLER,
        page_size=FILLER,
        misc=None,
    ):
        """`chain` is the whole callchain, markers included; by default `ip`, then `callers`.

        `branches` are (source, target, flags). `counts` are those of the events from `event` on.
        """
        attr = self.events[event][1]
        in_kernel = ip >= 2**63
        chain = [KERNEL if in_kernel else USER, ip, *callers] if chain is None else chain
        filler = self.words(FILLER)
        who = self._identity(event, pid, tid, time, cpu)
        parts = {
            S.IDENTIFIER: who[S.ID],
            S.IP: self.words(ip),
            S.TID: who[S.TID],
            S.TIME: who[S.TIME],
            S.ADDR: self.words(addr),
            S.ID: who[S.ID],
            S.STREAM_ID: filler,
            S.CPU: who[S.CPU],
            S.PERIOD: self.words(period),
            S.READ: self._counts(attr.read_format, event, counts),
            S.CALLCHAIN: self.words(len(chain), *chain),
            S.RAW: self.pack("I", len(raw)) + raw,
            S.BRANCH_STACK: self._branches(attr.branch_sample_type, branches),
            S.REGS_USER: self.words(abi, *registers) if registers else self.words(0),
            S.STACK_USER: self.words(len(stack)) + stack + self.words(len(stack)) * bool(stack),
            S.WEIGHT | S.WEIGHT_STRUCT: self.words(weight),
            S.DATA_SRC: self.words(source),
            S.TRANSACTION: filler,
            S.REGS_INTR: self.words(2) + filler * attr.sample_regs_intr.bit_count(),
            S.PHYS_ADDR: filler,
            S.CGROUP: self.words(cgroup),
            S.DATA_PAGE_SIZE: self.words(page_size),
            S.CODE_PAGE_SIZE: self.words(page_size),
            S.AUX: self.words(16) + filler * 2,
        }
        body = b"".join(part for field, part in parts.items() if field & attr.sample_type)
        mode = CpuMode.KERNEL if in_kernel else CpuMode.USER
        self.records.append(self._record(RecordType.SAMPLE, body, misc or mode | self.stop_bits))
        return self

    def compress(self, kind=RecordType.COMPRESSED2, block=100):
        """Packs the kernel's records into one zstd stream, flushed every `block` bytes."""
        from reperf.optional import ZSTD

        compressor = ZSTD.require("this test").ZstdCompressor()
        data, self.records = b"".join(self.records), []
        for start in range(0, len(data), block):
            packed = compressor.compress(data[start : start + block], compressor.FLUSH_BLOCK)
            if kind == RecordType.COMPRESSED2:
                packed = self.words(len(packed)) + packed + bytes(-len(packed) % 8)
            self.tool_record(kind, packed)
        self.features[Feature.COMPRESSED] = self.pack("5I", 0, 1, 1, 1, 1 << 20)
        return self

    def write(self, path, *, pipe=False):
        Path(path).write_bytes(self.build(pipe=pipe))
        return Path(path)

    def build(self, *, pipe=False):
        magic = self.words(int.from_bytes(b"PERFILE2", "little"))
        attrs = [attr.pack(self.big_endian, size) for _, attr, size in self.events]
        ids = [self.words(100 + number) for number in range(len(attrs))]
        features = {**self.features, Feature.EVENT_DESC: self._descriptions(attrs, ids)}
        features = dict(sorted(features.items()))
        data = b"".join(self.records)
        if pipe:
            start = [self._record(RecordType.ATTR, a + i) for a, i in zip(attrs, ids, strict=True)]
            for number, body in features.items():
                padded = self.words(number) + body + bytes(-len(body) % 8)
                start.append(self._record(RecordType.FEATURE, padded))
            return magic + self.words(16) + b"".join(start) + data
        table = b"".join(attr + self.words(104 + 8 * n, 8) for n, attr in enumerate(attrs))
        table_at = 104 + 8 * len(ids)
        data_at = table_at + len(table)
        header = magic + self.words(
            104, len(attrs[0]) + 16, table_at, len(table), data_at, len(data)
        )
        header += self.words(0, 0, sum(1 << number for number in features), 0, 0, 0)
        places, place = b"", data_at + len(data) + 16 * len(features)
        for body in features.values():
            places, place = places + self.words(place, len(body)), place + len(body)
        return b"".join([header, *ids, table, data, places, *features.values()])

    def pack(self, layout, *values):
        return struct.pack(">" + layout if self.big_endian else "<" + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def _record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def _name(self, name):
        data = str(name).encode(errors="surrogateescape")
        return data + bytes(8 - len(data) % 8)

    def _string(self, text):
        return self.pack("I", len(self._name(text))) + self._name(text)

    def _identity(self, event, pid, tid, time, cpu):
        self.now += 1000
        return {
            S.TID: self.pack("ii", pid, tid or pid),
            S.TIME: self.words(self.now if time is None else time),
            S.ID: self.words(100 + event),
            S.STREAM_ID: self.words(FILLER),
            S.CPU: self.pack("I4x", cpu),
            S.IDENTIFIER: self.words(100 + event),
        }

    def _counts(self, layout, event, counts):
        timing = ReadFormat.TOTAL_TIME_ENABLED | ReadFormat.TOTAL_TIME_RUNNING
        times = self.words(FILLER) * (layout & timing).bit_count()
        tails = [
            self.words(100 + event + n) * (ReadFormat.ID in layout)
            + self.words(0) * (ReadFormat.LOST in layout)
            for n in range(len(counts))
        ]
        if ReadFormat.GROUP not in layout:
            return self.words(counts[0]) + times + tails[0]
        members = [self.words(count) + tail for count, tail in zip(counts, tails, strict=True)]
        return self.words(len(counts)) + times + b"".join(members)

    def _branches(self, layout, branches):
        if branches is None:  # as the kernel writes it when the PMU gave it no branch stack
            return self.words(0)
        index = self.words(FILLER) * (BranchSampleType.HW_INDEX in layout)
        counters = self.words(*range(len(branches))) * (BranchSampleType.COUNTERS in layout)
        entries = b"".join(self.words(*branch) for branch in branches)
        return self.words(len(branches)) + index + entries + counters

    def _descriptions(self, attrs, ids):
        entries = [
            attr + self.pack("I", 1) + self._string(name) + event_id
            for (name, _, _), attr, event_id in zip(self.events, attrs, ids, strict=True)
        ]
        return self.pack("II", len(attrs), len(attrs[0])) + b"".join(entries)
