"""Reads many recordings, in local processes or on a Dask cluster, into one profile."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from typing import Any

from reperf import optional
from reperf.errors import ReperfError, UsageError
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.options import SymbolOptions
from reperf.parallel import thread_count
from reperf.profile.merging import Merger
from reperf.profile.model import Profile
from reperf.profile.sinks.needs import Needs
from reperf.session.options import ReadOptions
from reperf.session.session import Session
from reperf.tuples import NamedTuple

log = logging.getLogger(__name__)

SCHEDULER_TIMEOUT = 10  # seconds
WORKER_TIMEOUT = 15  # seconds without any worker: enough for one to be restarted


class Job(NamedTuple):
    """What to do with each recording."""

    options: ReadOptions
    needs: Needs
    log_level: int = logging.INFO


class Outcome(NamedTuple):
    profile: Profile | None
    failure: str = ""
    messages: Sequence[tuple[int, str]] = ()  # what was logged, and at which level


def read_many(paths: Sequence[str], job: Job, scheduler: str | None = None) -> tuple[Profile, int]:
    """The merged profile, and how many recordings could not be read. Each of those is named.

    They merge in the order given, so the result does not depend on where they were read.
    """
    if "-" in paths:
        raise UsageError("-i -: standard input can only be read alone, and on this machine")
    job = job._replace(options=job.options._replace(progress=None))
    merger, failures = Merger(), 0
    said: set[str] = set()
    outcomes = _on_cluster(paths, job, scheduler) if scheduler else _in_processes(paths, job)
    with closing(outcomes):
        for path, (profile, failure, messages) in zip(paths, outcomes, strict=True):
            for level, message in messages:
                if message not in said:
                    said.add(message)
                    log.log(level, "%s", _about(path, message))
            if profile is None:
                failures += 1
                log.error("%s", _about(path, failure))
            else:
                merger.add(profile)
    if failures == len(paths):
        raise ReperfError(f"none of the {len(paths)} recordings could be read")
    if failures:
        log.error("%d of %d recordings could not be read, and are left out", failures, len(paths))
    return merger.profile, failures


def _about(path: str, message: str) -> str:
    return message if message.startswith((path, os.path.abspath(path))) else f"{path}: {message}"


def _read(path: str, job: Job) -> Outcome:
    try:
        with Session.open(path, job.options) as session:
            profile = session.profile(job.needs, warn=False)
            return Outcome(profile._replace(objects=list(_with_vdso_ids(session))))
    except ReperfError as error:
        return Outcome(None, str(error))
    except OSError as error:
        return Outcome(None, f"{error.filename or path}: {error.strerror or error}")
    except MemoryError:
        return Outcome(None, "out of memory")


def _with_vdso_ids(session: Session) -> Iterator[ObjectRef]:
    """perf 7 records no id for the vdso, which would then match no other recorder's."""
    for number, ref in enumerate(session.objects):
        lacks_id = ref.kind is ObjectKind.VDSO and not ref.build_id
        vdso = session.code(number).binary() if lacks_id else None
        yield ref._replace(build_id=vdso.build_id) if vdso else ref


class _Transcript(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[tuple[int, str]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append((record.levelno, record.getMessage()))


_transcribing = threading.Lock()


def _read_for_another_process(path: str, job: Job) -> Outcome:
    """One at a time in a process: each uses all its cores, and has the log to itself."""
    logger, transcript = logging.getLogger("reperf"), _Transcript()
    with _transcribing:
        logger.setLevel(job.log_level)
        logger.addHandler(transcript)
        try:
            return _read(path, job)._replace(messages=transcript.messages)
        finally:
            logger.removeHandler(transcript)


def _start_child(threads: int) -> None:
    os.environ["REPERF_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, by ending us


def _read_in_child(path: str, job: Job) -> Outcome:
    """Being ended in mid-file unwinds first, so that an opened bundle is removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _read_for_another_process(path, job)
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _in_processes(paths: Sequence[str], job: Job) -> Generator[Outcome, None, None]:
    from concurrent.futures.process import BrokenProcessPool

    done, width = 0, min(len(paths), thread_count())
    while done < len(paths):
        try:
            with closing(_in_pool(paths[done:], job, width)) as outcomes:
                for outcome in outcomes:
                    done += 1
                    yield outcome
        except BrokenProcessPool:
            # Only a pool of one shows which recording is to blame, and it needs less memory.
            if width == 1:
                done += 1
                yield Outcome(None, "the process that read it was killed")
            width = 1


def _in_pool(paths: Sequence[str], job: Job, width: int) -> Generator[Outcome, None, None]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    # Forking is unsafe beside threads, and the caller may have some.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(width, context, _start_child, (thread_count() // width,)) as pool:
        try:
            # Finished profiles wait in memory until they are merged, so few are asked for ahead.
            ahead = 2 * width
            futures = deque(_submit(pool, path, job) for path in paths[:ahead])
            for path in paths[ahead:]:
                yield futures.popleft().result()
                futures.append(_submit(pool, path, job))
            while futures:
                yield futures.popleft().result()
        except BaseException:
            for child in set(multiprocessing.active_children()) - others:
                child.terminate()
            raise


def _submit(pool: Executor, path: str, job: Job) -> Future[Outcome]:
    """A child that this starts inherits the mask, so Ctrl-C cannot reach it before it is ready."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return pool.submit(_read_in_child, path, job)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _on_cluster(paths: Sequence[str], job: Job, scheduler: str) -> Generator[Outcome, None, None]:
    """The workers open the same absolute paths, so they need a file system in common with us."""
    distributed = optional.DASK.require("--scheduler")
    try:
        client = distributed.Client(scheduler, timeout=SCHEDULER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ReperfError(f"--scheduler {scheduler}: {error}") from error
    job = job._replace(options=job.options._replace(symbols=_absolute(job.options.symbols)))
    with client:
        futures = deque(
            client.submit(_read_for_another_process, os.path.abspath(path), job, pure=False)
            for path in paths
        )
        while futures:
            yield _outcome_of(futures.popleft(), client, scheduler)


def _outcome_of(future: Any, client: Any, scheduler: str) -> Outcome:
    """Dask alone would wait for ever, once the last worker has died."""
    deadline = None
    while True:
        try:
            outcome: Outcome = future.result(timeout=1)
            return outcome
        except TimeoutError:
            if future.status == "error":
                return Outcome(None, "the cluster failed: its worker timed out")
        except Exception as error:  # a worker died of this file, or lacks reperf
            return Outcome(None, f"the cluster failed: {error!r}")
        if client.nthreads():
            deadline = None
        elif deadline is None:
            log.info("%s has no workers; waiting %d s for one", scheduler, WORKER_TIMEOUT)
            deadline = time.monotonic() + WORKER_TIMEOUT
        elif time.monotonic() > deadline:
            raise ReperfError(f"--scheduler {scheduler}: the cluster has no workers")


def _absolute(symbols: SymbolOptions) -> SymbolOptions:
    symfs, kallsyms, vmlinux, buildid_dir = (
        path and os.path.abspath(path)
        for path in (symbols.symfs, symbols.kallsyms, symbols.vmlinux, symbols.buildid_dir)
    )
    return symbols._replace(
        symfs=symfs, kallsyms=kallsyms, vmlinux=vmlinux, buildid_dir=buildid_dir
    )
