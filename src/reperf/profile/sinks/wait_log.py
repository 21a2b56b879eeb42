"""Each wait of a recording as an interval, with its kind and its waker."""

from __future__ import annotations

import cython

from reperf.perfdata.constants import RecordType
from reperf.perfdata.fields.waits import AT_END, BEGAN_UNSEEN, WaitKind
from reperf.perfdata.records import Task
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import WAIT_KIND, Needs
from reperf.tuples import NamedTuple

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, I64, U64
    from reperf.profile.sinks.batch import SampleBatch
    from reperf.profile.sinks.field_columns import FieldColumn
    from reperf.profile.sinks.sink import Sink

IN_INTERRUPT = 0x08  # bits of a tracepoint's common_flags
IN_SOFTIRQ = 0x10
_TASK_RECORDS = frozenset({RecordType.FORK, RecordType.EXIT})


class WakeUpFields(NamedTuple):
    woken: FieldColumn  # the id of the thread
    flags: FieldColumn


class WaitLog(Sink):
    """It runs beside a SampleLog, which has the thread and the stack of each sample it names.

    Wait `w` is the sample `samples[w]`. Its thread left the CPU at `starts[w]`, and was blocked, as
    `kinds[w]` says, until `wake_times[w]`. From then until `ends[w]` it waited for a CPU. Where no
    wake-up was recorded, `wakers[w]` is -1, and the whole wait is of its kind. Else that is the
    sample of the wake-up. The waits of one thread are in time order.
    """

    def __init__(self, waiting_event: I32, wake_up_event: I32, fields: WakeUpFields) -> None:
        needs = Needs(columns=frozenset({WAIT_KIND}), waits=True, wakers=True)
        Sink.__init__(self, needs._replace(side_records=_TASK_RECORDS))
        self.waiting_event = waiting_event
        self.wake_up_event = wake_up_event  # -1 if none was recorded
        self.woken, self.flags = fields
        self.samples = IntList()
        self.threads = IntList()
        self.leaves = IntList()  # where the program stopped, which is not its stack's last frame
        self.kinds = IntList()
        self.starts = WordList()
        self.wake_times = WordList()
        self.ends = WordList()
        self.wakers = IntList()
        self.waker_flags = IntList()  # IN_INTERRUPT and IN_SOFTIRQ
        self.exits: dict[int, int] = {}  # the time of each, by thread
        self.forks: dict[int, tuple[int, int]] = {}  # by new thread: its parent's id, and the time
        # Every wake-up, until `finish` has matched them.
        self.wake_up_samples = IntList()
        self.wake_up_tids = IntList()
        self.wake_up_flags = IntList()
        self.wake_up_times = WordList()

        self.value_sets = IntList()
        self.misc_words: list[int] = []  # for each value set
        self.sample_count = 0

    def __len__(self) -> int:
        return self.samples.count

    def began_unseen(self, wait: int) -> bool:
        """Whether the thread was asleep before the recording could see it."""
        return bool(self.misc_words[self.value_sets[wait]] & BEGAN_UNSEEN)

    def is_unfinished(self, wait: int) -> bool:
        return bool(self.misc_words[self.value_sets[wait]] & AT_END)

    def add(self, batch: SampleBatch) -> None:
        records = batch.side_records
        for thread, (_, record) in zip(records.threads, records, strict=True):
            if record.type == RecordType.EXIT:
                self.exits[thread] = record.sample_id.time
            elif isinstance(record.body, Task):
                self.forks[thread] = record.body.parent_tid, record.sample_id.time
        sample: I64
        for sample in range(batch.count):
            time: U64 = batch.times.items[sample]
            if batch.events.items[sample] == self.waiting_event:
                self.samples.append(self.sample_count + sample)
                self.threads.append(batch.threads.items[sample])
                self.leaves.append(batch.leaves.items[sample])
                self.value_sets.append(batch.value_sets.items[sample])
                self.starts.append(time - batch.periods.items[sample])
                self.ends.append(time)
            elif batch.events.items[sample] == self.wake_up_event:
                self.wake_up_samples.append(self.sample_count + sample)
                self.wake_up_tids.append(self.woken.word(batch, sample) & 0x7FFF_FFFF)
                flags: U64 = self.flags.word(batch, sample)
                self.wake_up_flags.append(flags & (IN_INTERRUPT | IN_SOFTIRQ))
                self.wake_up_times.append(time)
        self.sample_count += batch.count

    def finish(self, profile: Profile) -> Profile:
        self.misc_words = list(map(int, profile.values[WAIT_KIND]))
        kinds: IntList = IntList(map(WaitKind.in_misc, self.misc_words))
        wait: I64
        for wait in range(self.samples.count):
            self.kinds.append(kinds.items[self.value_sets.items[wait]])
        if profile.quality.in_pid_namespace:  # a reader of every wake-up has kept them even so
            self.wake_up_times.count = 0
        self.match_wake_ups(IntList([thread.tid for thread in profile.threads]))
        return profile

    def match_wake_ups(self, tids: IntList) -> I32:
        """Gives each wait the last wake-up of its thread, if that came while it lasted."""
        numbers: Interner = Interner()
        latest: IntList = IntList()
        preempted: I32 = WaitKind.CPU
        following: I64 = 0
        number: I32
        wait: I64
        for wait in range(self.samples.count):
            end: U64 = self.ends.items[wait]
            while (
                following < self.wake_up_times.count and self.wake_up_times.items[following] <= end
            ):
                number = numbers.intern(self.wake_up_tids.items[following], 0)
                latest.resize(numbers.keys.count, -1)
                latest.items[number] = following
                following += 1
            number = numbers.find(tids.items[self.threads.items[wait]], 0)
            found: I64 = latest.items[number] if number >= 0 else -1
            if self.kinds.items[wait] == preempted:
                self.add_waker(-1, self.starts.items[wait], 0)
            elif found >= 0 and self.starts.items[wait] <= self.wake_up_times.items[found] <= end:
                time: U64 = self.wake_up_times.items[found]
                self.add_waker(
                    self.wake_up_samples.items[found], time, self.wake_up_flags.items[found]
                )
            else:
                self.add_waker(-1, end, 0)
        return 0

    def add_waker(self, sample: I32, time: U64, flags: I32) -> I32:
        self.wakers.append(sample)
        self.wake_times.append(time)
        self.waker_flags.append(flags)
        return 0
