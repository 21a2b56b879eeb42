"""The threads and processes of a recording, as they stand at the current moment."""

from __future__ import annotations

import cython

from reperf.machine.spaces import EMPTY_SPACE
from reperf.machine.threads import Thread

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, WordList
    from reperf.base.types import I32, LOW_HALF, U64


class TaskTable:
    """A task is one life of a thread id. A process is the task of its first thread."""

    def __init__(self) -> None:
        self.tids = Interner()
        self.tid_tasks = IntList()
        self.pids = IntList()
        self.processes = IntList()
        self.spaces = IntList()  # of a process
        self.spaces_before_exec = IntList()  # of a process
        self.exec_times = WordList()  # 0 once its new program is seen to run
        self.current_threads = IntList()
        self.threads: list[Thread] = []
        self.names: list[str] = []
        self.exited: set[int] = set()
        self.free: list[int] = []  # forgotten tasks, whose numbers new ones take
        self.times_forgotten = 0

    def find(self, pid: I32, tid: I32) -> I32:
        """The task that has this id now. One is made if the recording never introduced it."""
        number: I32 = self.tids.find(0, cython.cast(U64, tid) & LOW_HALF)
        if number >= 0:
            task: I32 = self.tid_tasks.items[number]
            if pid == -1 or pid == self.pids.items[task]:
                return task
        return self.create(pid, tid)

    def create(self, pid: I32, tid: I32) -> I32:
        """A task that takes over this id."""
        process: I32 = self.find(pid, pid) if pid != tid and pid != -1 else -1
        task: I32 = self.free.pop() if self.free else self.pids.count
        if task == self.pids.count:
            for column in (self.pids, self.processes, self.spaces, self.current_threads):
                column.append(0)
            self.spaces_before_exec.append(0)
            self.exec_times.append(0)
            self.names.append("")
        self.exited.discard(task)
        self.pids.items[task] = pid
        self.processes.items[task] = process if process >= 0 else task
        self.current_threads.items[task] = len(self.threads)
        self.names[task] = f":{tid}" if tid else "swapper"
        self.threads.append(Thread(pid, tid, self.names[task], task, self.processes.items[task]))
        self.give_id(tid, task)
        return task

    def give_id(self, tid: I32, task: I32) -> I32:
        number: I32 = self.tids.intern(0, cython.cast(U64, tid) & LOW_HALF)
        self.tid_tasks.resize(self.tids.keys.count, 0)
        self.tid_tasks.items[number] = task
        return 0

    def forget_dead(self) -> set[int]:
        """Frees the tasks that have ended, and returns them. Threads get new numbers.

        A task has also ended if another has taken its id. A process lasts until its last thread.
        """
        owners = set(self.tid_tasks)
        living = owners - self.exited
        kept = sorted(living | {self.processes[task] for task in living})
        dead = set(range(self.pids.count)).difference(kept)
        self.threads[:] = [self.threads[self.current_threads[task]] for task in kept]
        self.tids, self.tid_tasks = Interner(), IntList()
        for number, task in enumerate(kept):
            self.current_threads[task] = number
            if task in owners:
                self.give_id(self.threads[number].tid, task)
        for task in dead:
            self.processes[task], self.names[task] = task, ""
            self.spaces[task] = EMPTY_SPACE
            self.end_exec(task)
        self.exited.update(dead)
        self.free = sorted(dead, reverse=True)
        self.times_forgotten += 1
        return dead

    def begin_exec(self, process: I32, time: U64) -> None:
        self.spaces_before_exec.items[process] = self.spaces.items[process]
        self.spaces.items[process] = EMPTY_SPACE
        self.exec_times.items[process] = max(time, 1)

    def end_exec(self, process: I32) -> None:
        self.spaces_before_exec.items[process] = EMPTY_SPACE
        self.exec_times.items[process] = 0

    def has_name(self, task: I32) -> bool:
        """Whether the recording has told it."""
        return self.names[task] != f":{self.threads[self.current_threads.items[task]].tid}"

    def rename(self, task: I32, name: str) -> None:
        if name != self.names[task]:
            self.names[task] = name
            pid, tid, _, _, process = self.threads[self.current_threads.items[task]]
            self.threads.append(Thread(pid, tid, name, task, process))
            self.current_threads.items[task] = len(self.threads) - 1
