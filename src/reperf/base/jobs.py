"""Work that threads take up and finish without the GIL, so that Python code never holds them up."""

from __future__ import annotations

import sys
import threading

import cython

from reperf.base.interrupts import allow_interrupt

if not cython.compiled:
    from reperf.base.borrowed import borrow, borrowed, size_of_list
    from reperf.base.types import I32, I64

WAITING, RUNNING, DONE = range(3)
OWNER = 0


class Job:
    """It runs once: on a thread that serves the queue, or else on the one that needs it done."""

    def __init__(self) -> None:
        self.state = WAITING
        self.thread = OWNER  # the number of the one that runs it
        self.error: BaseException | None = None
        self.priority = 0
        self.after: Job | None = None  # it cannot begin until that one is done

    def run(self) -> I32:
        """A subclass does its work here, and starts without the GIL."""
        return 0

    def is_ready(self) -> cython.bint:
        return self.state == WAITING and (self.after is None or self.after.state == DONE)


class Semaphore:
    def __init__(self) -> None:
        if cython.compiled:
            sem_init(cython.address(self.count), 0, 0)  # noqa: F821
        else:
            self.count = threading.Semaphore(0)

    def post(self) -> I32:
        if cython.compiled:
            sem_post(cython.address(self.count))  # noqa: F821
        else:
            self.count.release()
        return 0

    def wait(self) -> I32:
        """A signal ends the wait too."""
        if cython.compiled:
            sem_wait(cython.address(self.count))  # noqa: F821
        else:
            self.count.acquire()
        return 0


class JobQueue:
    """One thread, its owner, adds jobs and waits for them. Any number of others `serve` it."""

    def __init__(self) -> None:
        if not cython.compiled:
            self.lock = threading.Lock()
        self.jobs: list[Job] = []  # the most urgent first; each stays until it is finished
        self.added = Semaphore()
        self.finished = Semaphore()
        self.sleepers = 0
        self.is_awaited = self.is_closed = False

    def add(self, job: Job, priority: I32, after: Job | None) -> None:
        job.priority, job.after = priority, after
        place: I64 = 0
        other: Job
        for other in self.jobs:
            if other.priority >= priority:
                place += 1
        with self.lock:
            self.jobs.insert(place, job)
        self.wake_server()

    def wake_server(self) -> I32:
        """Wakes a sleeping thread, if there is a job that it could take."""
        with self.lock:
            if not (self.sleepers and self.has_ready_job()):
                return 0
            self.sleepers -= 1
        return self.added.post()

    def has_ready_job(self) -> cython.bint:
        index: I64
        for index in range(size_of_list(self.jobs)):
            if cython.cast(Job, borrowed(self.jobs, index)).is_ready():
                return True
        return False

    def finish(self, job: Job) -> None:
        """Returns once the job is done, or raises its error. Meanwhile it does others."""
        self.wait_for(job)
        self.remove(job)
        if job.error is not None:
            raise job.error

    def settle(self) -> None:
        """Returns once all jobs are done. Each has still to be finished or cancelled."""
        for job in self.jobs:
            self.wait_for(job)

    def is_done(self, job: Job) -> bool:
        with self.lock:
            return job.state == DONE

    def cancel(self, job: Job) -> None:
        """Waits for the job if it has begun, and otherwise keeps it from beginning."""
        with self.lock:
            if job.state == WAITING:
                job.state = DONE
        if sys.is_finalizing():  # a thread that needs the GIL then never goes on
            return
        while True:
            with cython.nogil:
                if self.sleep_unless_done(job):
                    break
            allow_interrupt()
        self.remove(job)

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
            sleepers, self.sleepers = self.sleepers, 0
        for _ in range(sleepers):
            self.added.post()

    def serve(self, thread: I32) -> None:
        """Does jobs until the queue is closed. Each thread has its own number, from 1 on."""
        taken: _Taken = _Taken(thread)
        while True:
            try:
                with cython.nogil:
                    while self.await_job(taken):
                        self.run_taken(taken)
                return
            except BaseException as error:  # the owner raises it
                self.fail(taken, error)

    def wait_for(self, job: Job) -> I32:
        taken: _Taken = _Taken(OWNER)
        while not self.work_towards(taken, job):
            allow_interrupt()
        return 0

    def remove(self, job: Job) -> I32:
        with self.lock:
            if job in self.jobs:
                self.jobs.remove(job)
            job.after = None
        return 0

    def work_towards(self, taken: _Taken, wanted: Job) -> cython.bint:
        """The owner does jobs, that one first, and then waits once. True if it is done."""
        try:
            with cython.nogil:
                while self.take_for(taken, wanted):
                    self.run_taken(taken)
                    self.wake_server()
                is_done: cython.bint = self.sleep_unless_done(wanted)
        except BaseException as error:
            self.fail(taken, error)
            if not isinstance(error, Exception):
                raise
            return False
        return is_done

    def take_for(self, taken: _Taken, wanted: Job) -> cython.bint:
        with self.lock:
            return wanted.state != DONE and (taken.take(wanted) or self.take_first(taken))

    def take_first(self, taken: _Taken) -> cython.bint:
        index: I64
        for index in range(size_of_list(self.jobs)):
            if taken.take(cython.cast(Job, borrowed(self.jobs, index))):
                return True
        return False

    def await_job(self, taken: _Taken) -> cython.bint:
        """False once the queue is closed."""
        while True:
            with self.lock:
                if self.is_closed or self.take_first(taken):
                    return not self.is_closed
                self.sleepers += 1
            self.added.wait()

    def sleep_unless_done(self, job: Job) -> cython.bint:
        with self.lock:
            if job.state == DONE:
                return True
            self.is_awaited = True
        self.finished.wait()
        return False

    def run_taken(self, taken: _Taken) -> I32:
        cython.cast(Job, taken.job).run()
        return self.end_job(taken)

    def fail(self, taken: _Taken, error: BaseException) -> I32:
        if taken.has_job:
            cython.cast(Job, taken.job).error = error
            self.end_job(taken)
        return 0

    def end_job(self, taken: _Taken) -> I32:
        with self.lock:
            cython.cast(Job, taken.job).state = DONE
            wakes: cython.bint = self.is_awaited
            self.is_awaited = taken.has_job = False
        return self.finished.post() if wakes else 0


class _Taken:
    """The job that one thread has in hand. The queue's list keeps that alive."""

    def __init__(self, thread: I32) -> None:
        self.thread = thread
        self.has_job = False

    def take(self, job: Job) -> cython.bint:
        if not job.is_ready():
            return False
        self.job = borrow(job)
        self.has_job = True
        job.thread = self.thread
        job.state = RUNNING  # last, so that Ctrl-C cannot leave it running with nobody
        return True
