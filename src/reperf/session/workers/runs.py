"""Spreads runs of samples over threads, and hands their batches back in order."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from reperf.base.cursor import Cursor
from reperf.base.lists import IntList
from reperf.base.pool import Pool
from reperf.errors import ReperfError
from reperf.profile.sinks.batch import SampleBatch
from reperf.profile.sinks.side_records import SideRecords
from reperf.profile.sinks.sink import Sink
from reperf.session.workers.feeding import Feeding
from reperf.session.workers.pending import PendingSamples
from reperf.session.workers.shares import Decoding, Shares
from reperf.session.workers.workers import Workers
from reperf.tuples import NamedTuple

_SMALLEST_SHARE = 48
_LARGEST_SHARE = 2048  # its columns stay in the CPU's cache


class Pipeline(NamedTuple):
    pool: Pool
    data: Cursor
    get_workers: Callable[[PendingSamples], Workers]  # made ready for that run
    # It changes the tables that the workers share, so it is called only while none of them runs.
    renumber: Callable[[SampleBatch], None]
    # Whether the caller works on one run's batches while the other threads start on the next run.
    # By then the records behind those batches are gone.
    reads_ahead: bool
    replays_ahead: bool  # whether a run is ordered and replayed while the last is decoded
    # Jobs feed these beside the next run, and then only the last run's batches are handed back.
    job_sinks: Sequence[Sink]


def decode_runs(runs: Iterator[PendingSamples], pipeline: Pipeline) -> Iterator[SampleBatch]:
    pool, data, get_workers, renumber, reads_ahead, replays_ahead, job_sinks = pipeline
    spare: list[SampleBatch] = []
    finished: list[SampleBatch] = []
    later_error: ReperfError | None = None
    following = next(runs, None)
    while (pending := following) is not None:
        if not pending and not pending.side_records:
            following = next(runs, None)
            continue
        bounds = _bounds(len(pending), pool.threads)
        batches = [spare.pop() if spare else SampleBatch(data) for _ in bounds[1:]]
        workers = get_workers(pending)
        first_worker, jobs = workers.made()[0], min(pool.threads, len(batches))
        for batch, (first, last) in zip(batches, pairwise(bounds), strict=True):
            first_worker.prepare(batch, last - first)
        shares = Shares(pending, IntList(bounds[:-1]), batches)
        feedings = [Feeding(sink, finished) for sink in job_sinks]
        with pool.running([*feedings, *(Decoding(workers, shares) for _ in range(jobs))]):
            if not feedings:
                yield from finished
            if replays_ahead:
                try:
                    following = next(runs, None)
                except ReperfError as error:  # any that the workers meet lies earlier in the file
                    later_error = error
            while jobs > 1 and pool.meanwhile() and shares.left():
                pass
        if later_error:
            raise later_error
        for batch in batches:
            renumber(batch)
        _deal_side_records(pending.side_records, batches)
        spare += reversed(finished)
        finished = batches
        if not reads_ahead:
            yield from finished
            spare, finished = spare + finished[::-1], []
        if not replays_ahead:
            following = next(runs, None)
    yield from finished


def _bounds(count: int, threads: int) -> list[int]:
    """The shares get smaller towards the end, so that all threads finish at about one time."""
    bounds, smallest = [0], max(_SMALLEST_SHARE, count // (5 * threads))
    while len(bounds) == 1 or bounds[-1] < count:
        size = (count - bounds[-1]) // (2 * threads - 1)
        bounds.append(min(bounds[-1] + min(max(size, smallest), _LARGEST_SHARE), count))
    return bounds


def _deal_side_records(records: SideRecords, batches: list[SampleBatch]) -> None:
    if not records:
        return
    first = 0
    for batch in batches[:-1]:
        batch.side_records = records.among(first, first + len(batch))
        first += len(batch)
    # The last batch also takes those that follow its last sample.
    batches[-1].side_records = records.among(first, first + len(batches[-1]) + 1)
