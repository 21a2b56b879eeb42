"""The text of `report --tasks`, `--mmaps` and `--threads`."""

from collections.abc import Iterator, Sequence

from reperf.perfdata.events import Event
from reperf.report.tasks import TaskTree
from reperf.report.thread_counts import ThreadCounts
from reperf.text import printable
from reperf.views.script.record_text import access_text


def task_lines(tree: TaskTree, with_mappings: bool) -> Iterator[str]:
    yield "#      pid      tid     ppid  comm"
    for depth, task in tree.walk():
        start = f"  {task.pid:8} {task.tid:8} {task.parent_tid:8} |{' ' * depth}"
        yield start + printable(task.name)
        for mapping in tree.mappings(task) if with_mappings else ():
            yield (
                f"{' ' * len(start)}  {mapping.start:x}-{mapping.start + mapping.size:x} "
                f"{access_text(mapping.protection, mapping.flags)} {mapping.offset:08x} "
                f"{mapping.build_id or mapping.inode.number} {printable(mapping.path)}"
            )


def thread_count_lines(threads: ThreadCounts, events: Sequence[Event]) -> Iterator[str]:
    counted = list(dict.fromkeys(event for own in threads.counts.values() for event in own))
    header = ["PID", "TID", *(printable(events[event].name) for event in counted)]
    rows = [
        [str(pid), str(tid), *(str(own[event]) for event in counted)]
        for (pid, tid), own in threads.counts.items()
    ]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for mark, row in (("#", header), *((" ", row) for row in rows)):
        yield f"{mark} " + "  ".join(map(str.rjust, row, widths))
