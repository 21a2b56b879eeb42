"""The threads of a recording as a tree, each with what its process had mapped at the end."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from reperf.machine.code_loads import LAST_ADDRESS
from reperf.machine.spaces import EMPTY_SPACE, AddressSpaces
from reperf.perfdata.constants import CpuMode, Misc, RecordType
from reperf.perfdata.records import Comm, Mmap, Record, Task
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.needs import Needs
from reperf.profile.sinks.sink import Sink

_RECORDS = frozenset({RecordType.COMM, RecordType.FORK, RecordType.MMAP, RecordType.MMAP2})


@dataclass
class TaskNode:
    pid: int
    tid: int
    name: str
    parent_tid: int = -1
    process: "TaskNode | None" = None  # for all but its first thread
    space: int = EMPTY_SPACE
    children: "list[TaskNode]" = field(default_factory=list)


class TaskTree(Sink):
    def __init__(self) -> None:
        super().__init__(Needs(side_records=_RECORDS))
        self._root = TaskNode(0, 0, "swapper")
        self._by_tid = {0: self._root}
        self._spaces = AddressSpaces()
        self._mappings: list[Mmap] = []  # these are the "objects" of the spaces

    def add(self, batch: SampleBatch) -> None:
        for _, record in batch.side_records:
            if record.mode in (CpuMode.UNKNOWN, CpuMode.USER) or not isinstance(record.body, Mmap):
                self._apply(record)

    def walk(self) -> Iterator[tuple[int, TaskNode]]:
        """Each task with its depth, before those that it started."""
        pending = [(0, self._root)]
        while pending:
            depth, task = pending.pop()
            yield depth, task
            children = sorted(task.children, key=lambda child: child.tid)
            pending += [(depth + 1, child) for child in reversed(children)]

    def mappings(self, task: TaskNode) -> Iterator[Mmap]:
        """Less what later ones covered."""
        spaces = self._spaces
        for piece in spaces.overlapping((task.process or task).space, 0, LAST_ADDRESS):
            start, size = spaces.starts[piece], spaces.ends[piece] - spaces.starts[piece]
            whole = self._mappings[spaces.objects[piece]]
            yield whole._replace(start=start, size=size, offset=spaces.offsets[piece])

    def _apply(self, record: Record) -> None:
        body = record.body
        if isinstance(body, Task) and body.tid:
            parent = self._find(body.parent_pid, body.parent_tid)
            child = self._create(body.pid, body.tid, parent)
            child.name, child.parent_tid = parent.name, body.parent_tid
            if child.process is None and not record.misc & Misc.FORK_EXEC:
                self._spaces.freeze()
                child.space = (parent.process or parent).space
        elif isinstance(body, Comm):
            task = self._find(body.pid, body.tid)
            task.name = body.name
            if record.misc & Misc.COMM_EXEC:
                (task.process or task).space = EMPTY_SPACE
        elif isinstance(body, Mmap):
            process, end = self._find(body.pid, body.pid), min(body.start + body.size, LAST_ADDRESS)
            owner = len(self._mappings)
            process.space = self._spaces.add(process.space, body.start, end, body.offset, owner)
            self._mappings.append(body)

    def _find(self, pid: int, tid: int) -> TaskNode:
        return self._by_tid.get(tid) or self._create(pid, tid, self._root)

    def _create(self, pid: int, tid: int, parent: TaskNode) -> TaskNode:
        process = None if pid in (tid, -1) else self._find(pid, pid)
        task = self._by_tid[tid] = TaskNode(pid, tid, f":{tid}", process=process)
        parent.children.append(task)
        return task
