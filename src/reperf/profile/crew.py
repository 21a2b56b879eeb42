"""Spreads runs of samples over worker threads, and hands their batches back in order."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from reperf.parallel import thread_count
from reperf.profile.batch import SampleBatch
from reperf.profile.turns import Turns
from reperf.profile.worker import Worker

_SAMPLES_WORTH_A_THREAD = 64


def decode_runs(
    runs: Iterable[Turns], hire: Callable[[int], list[Worker]], reads_ahead: bool
) -> Iterator[SampleBatch]:
    """`hire` gives so many workers. Tables that they share change only while none of them runs.

    With `reads_ahead`, the caller works on one run's batches while the next run is decoded. By then
    the records behind those batches are gone.
    """
    threads = thread_count()
    finished: list[SampleBatch] = []
    with ThreadPoolExecutor(threads, "worker") as pool:
        for turns in runs:
            if not turns and not turns.side_records:
                continue
            count = max(1, min(threads, len(turns) // _SAMPLES_WORTH_A_THREAD))
            shares = list(pairwise(len(turns) * index // count for index in range(count + 1)))
            workers = hire(count)
            work = list(zip(workers, shares, strict=True))
            own = [] if finished else [work.pop()]  # with nothing to hand back, this thread helps
            jobs = [pool.submit(worker.run, turns, *share) for worker, share in work]
            yield from finished
            for worker, share in own:
                worker.run(turns, *share)
            for job in jobs:
                job.result()
            finished = [worker.finish() for worker in workers]
            _deal_side_records(turns, finished)
            if not reads_ahead or threads == 1:
                yield from finished
                finished = []
    yield from finished


def _deal_side_records(turns: Turns, batches: list[SampleBatch]) -> None:
    rest, first = turns.side_records, 0
    for batch in batches:
        taken = len(rest) if batch is batches[-1] else bisect_left(rest, (first + len(batch),))
        batch.side_records = [(turn - first, who, record) for turn, who, record in rest[:taken]]
        rest, first = rest[taken:], first + len(batch)
