"""The tables of `trace -s`."""

from collections import defaultdict
from collections.abc import Iterator

from reperf.tracing.syscalls.calls import SyscallTimes

_HEADING = (
    "   syscall            calls  errors  total       min       avg       max       stddev",
    "                                     (msec)    (msec)    (msec)    (msec)        (%)",
    "   --------------- --------  ------ -------- --------- --------- ---------     ------",
)


def summary_lines(sink: SyscallTimes, errnos: bool, most_rows: int | None) -> Iterator[str]:
    """The busiest thread comes last, next to the prompt."""
    rows: defaultdict[int, list[int]] = defaultdict(list)
    for row, owner in enumerate(sink.rows.owners):
        rows[owner].append(row)
    errors: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for row, number, count in sink.errors:
        errors[row][number] = count
    yield from ("", " Summary of events:", "")
    for owner, title in _titles(sink):
        yield from (title, "", *_HEADING)
        ranked = sorted(rows[owner], key=lambda row: sink.durations.of(row).total, reverse=True)
        for row in ranked[:most_rows]:
            yield _row_line(sink, row, sum(errors[row].values()))
            if errnos:
                for number, count in sorted(errors[row].items()):
                    yield f"\t\t\t\t{sink.abis[0].error(number)[0]}: {count}"
        yield from ("", "")


def _titles(sink: SyscallTimes) -> Iterator[tuple[int, str]]:
    if not sink.choice.by_thread:
        yield -1, f" total, {sink.events} events"
        return
    threads = sink.threads
    counted = zip(sink.thread_events, threads.tids, range(len(threads)), strict=True)
    for events, tid, thread in sorted(counted):
        if events:
            share = events / sink.events * 100
            yield thread, f" {threads.names[thread]} ({tid}), {events} events, {share:.1f}%"


def _row_line(sink: SyscallTimes, row: int, failures: int) -> str:
    """The times are those of the calls that could be timed."""
    times = sink.durations.of(row)
    calls = times.samples + sink.untimed[row]
    counts = f"   {sink.names[sink.rows.keys[row]]:15} {calls:8} {failures:6}"
    if not times.samples:
        return counts + f" {'?':>9}" * 5
    mean = times.mean / 1e6
    return (
        f"{counts} {times.samples * mean:9.3f} {times.least / 1e6:9.3f} {mean:9.3f} "
        f"{times.most / 1e6:9.3f} {times.spread:9.2f}%"
    )
