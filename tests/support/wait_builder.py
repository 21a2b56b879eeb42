"""Builds recordings of waits, as `record --off-cpu` makes them. Times are in milliseconds.

    data = WaitBuilder(folder, "hold", "take_lock").leave(7, 10, "take_lock").back(7, 60)

A stack is written leaf first, with blanks between the names. Those of KERNEL are the kernel's.
"""

import struct

from reperf.perfdata.constants import AttrFlag, ChainMarker, Misc, RecordType, SampleType
from support.elf_builder import ElfBuilder
from support.perfdata_builder import BASIC, KERNEL_START
from support.trace_builder import TraceBuilder

KERNEL = (
    *("_text", "__schedule", "schedule", "io_schedule", "futex_wait", "folio_wait_bit"),
    *("do_nanosleep", "pipe_read", "ep_poll", "try_to_wake_up", "futex_wake", "hrtimer_wakeup"),
    *("net_rx_action", "__local_bh_enable_ip", "irqentry_exit", "complete_signal"),
    *("do_signal_stop", "zap_other_threads", "kernel_clone", "_etext"),
)
SLEEPING, ON_DISK, AT_END, UNDISTURBED = 1 << 9, 2 << 9, 1 << 11, 1 << 3
HARD_IRQ, SOFT_IRQ = 0x08, 0x10
START = 100 * 10**9
MS = 10**6
_BASE = 0x40_0000
_FIELDS = BASIC | SampleType.CALLCHAIN


def moment(milliseconds):
    return START + round(milliseconds * MS)


def time_flag(*ranges):
    return " ".join(f"{moment(low) / 1e9:.6f},{moment(high) / 1e9:.6f}" for low, high in ranges)


class WaitBuilder(TraceBuilder):
    """Each thread is a process. With `like_perf`, sched_switch takes the samples."""

    def __init__(self, folder, *functions, like_perf=False, flags=0, wake_ups=True, **options):
        tracepoints = ["sched:sched_waking"] * wake_ups + ["sched:sched_switch"] * like_perf
        super().__init__(*tracepoints, stacks=True, **options)
        self.folder, self.like_perf, self.known = folder, like_perf, set()
        flags |= AttrFlag.SAMPLE_ID_ALL | AttrFlag.CONTEXT_SWITCH
        if wake_ups and not like_perf:
            self.events[0] = ("offcpu-wakeup", *self.events[0][1:])
        self.clock = len(self.events)
        self.event("cpu-clock", _FIELDS, flags=flags if like_perf else AttrFlag.SAMPLE_ID_ALL)
        if not like_perf:
            self.event("offcpu-time", _FIELDS, config=3, sample_period=1, flags=flags)
        self.addresses = {name: KERNEL_START + 0x100 * n for n, name in enumerate(KERNEL)}
        self.kallsyms = folder / "kallsyms"
        self.kallsyms.write_text("".join(f"{at:x} T {n}\n" for n, at in self.addresses.items()))
        program = ElfBuilder()
        for index, name in enumerate(functions):
            program.function(name, at=0x1100 + 0x20 * index, size=0x20)
            self.addresses[name] = _BASE + 0x1100 + 0x20 * index
        program.write(folder / "app")
        self.kernel()

    def save(self):
        return self.write(self.folder / "perf.data")

    @property
    def symbol_flags(self):
        return "--kallsyms", self.kallsyms, "--symfs", self.folder

    def thread(self, tid, name):
        self.known.add(tid)
        return self.comm(tid, name, time=0).mmap(tid, _BASE, "/app", time=0)

    def run(self, tid, start, end, stack):
        """A sample at the end of each millisecond."""
        for time in range(start + 1, end + 1):
            where = self._at(tid, time - 0.001, stack)
            self.sample(tid, where["chain"][1], event=self.clock, period=MS, **where)
        return self

    def leave(self, tid, time, stack, *, state="S"):
        """With no stack, the kernel takes no sample."""
        if stack:
            where = self._at(tid, time, f"__schedule schedule {stack}")
            if self.like_perf:
                self.switch_to(tid, 0, state, ip=where["chain"][1], **where)
            else:
                self.sample(tid, where["chain"][1], event=self.clock + 1, period=1, **where)
        misc = Misc.SWITCH_OUT | Misc.SWITCH_OUT_PREEMPT * state.startswith("R")
        return self.record(RecordType.SWITCH, b"", misc, tid, time=moment(time))

    def back(self, tid, time):
        return self.switch(tid, out=False, time=moment(time))

    def sleep(self, tid, start, end, stack, **state):
        return self.leave(tid, start, stack, **state).back(tid, end)

    def wakes(self, waker, woken, time, stack, *, flags=0, id_shift=0):
        """In a PID namespace, a tracepoint's ids are `id_shift` above those of the samples."""
        where = self._at(waker, time, f"try_to_wake_up {stack}")
        self.wake(
            waker + id_shift, woken + id_shift, sampled_tid=waker, ip=where["chain"][1], **where
        )
        record = bytearray(self.records[-1])
        record[56 + 8 * (len(where["chain"]) + 1) + 4 + 2] = flags
        self.records[-1] = bytes(record)
        return self

    def snapshot(self, tid, time, stack, marks=SLEEPING):
        where = self._at(tid, time, stack)
        self.sample(tid, where["chain"][1], event=self.clock + 1, period=1, **where)
        (misc,) = struct.unpack_from("<H", self.records[-1], 4)
        record = self.records[-1]
        self.records[-1] = record[:4] + self.pack("H", misc | marks) + record[6:]
        return self

    def lose(self, time, event=0, count=5):
        return self.record(RecordType.LOST, self.words(100 + event, count), time=moment(time))

    def _at(self, tid, time, stack):
        if tid not in self.known:
            self.thread(tid, f"t{tid}")
        chain = []
        for marker in (ChainMarker.KERNEL, ChainMarker.USER):
            names = [n for n in stack.split() if (n in KERNEL) == (marker == ChainMarker.KERNEL)]
            chain += [marker, *(self.addresses[name] + 8 for name in names)] if names else []
        return {"time": moment(time), "chain": chain}
