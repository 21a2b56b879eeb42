"""`record` says when threads end before their first sample, and only then."""

import pytest
from support.programs import compile_program
from support.tools import reperf

from reperf.kernel.workload import CpuTime
from reperf.perfdata.attr import EventAttr
from reperf.perfdata.constants import AttrFlag, EventType
from reperf.record.short_threads import warn_of_short_threads

THREADS = r"""
#include <pthread.h>
#include <time.h>
volatile long sink;
void *task(void *unused) { for (long i = 0; i < 100000; i++) sink += i; return 0; }
int main(void) {
    for (pthread_t thread; clock() < CLOCKS_PER_SEC / 2; pthread_join(thread, 0))
        pthread_create(&thread, 0, task, 0);
}
"""
CLOCK = EventAttr(type=EventType.SOFTWARE, sample_period=1000, flags=AttrFlag.FREQ)
USER_CLOCK = CLOCK._replace(flags=AttrFlag.FREQ | AttrFlag.EXCLUDE_KERNEL)


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
@pytest.mark.parametrize(
    ("flags", "warns"),
    [([], True), (["--no-inherit"], False), (["-D", "400"], False), (["-e", "page-faults"], False)],
)
def test_a_thread_for_each_task(tmp_path, flags, warns):
    program = compile_program(tmp_path / "app", THREADS, "-pthread")
    errors = reperf("record", "-F", 99, *flags, "-o", tmp_path / "perf.data", program).stderr
    assert ("of the command's CPU time has no samples" in errors) == warns


@pytest.mark.parametrize(
    ("attr", "used", "samples", "threads", "share"),
    [
        (CLOCK, CpuTime(0.6, 0.4), 100, 5000, "90%"),
        (USER_CLOCK, CpuTime(0.5, 3), 100, 5000, "80%"),
        (USER_CLOCK, CpuTime(0.5, 9), 100, 5000, None),
        (CLOCK._replace(sample_period=10**6, flags=AttrFlag(0)), CpuTime(1), 0, 5000, "100%"),
        (CLOCK, CpuTime(1), 700, 5000, None),
        (CLOCK, CpuTime(1), 100, 8, None),
        (CLOCK, CpuTime(0.05), 0, 5000, None),
        (USER_CLOCK, CpuTime(0.2, 0.8), 200, 5000, None),
        (CLOCK._replace(sample_period=0), CpuTime(1), 0, 5000, None),
    ],
    ids=[
        "rate",
        "user",
        "long",
        "period",
        "most",
        "few threads",
        "brief",
        "in the kernel",
        "no samples",
    ],
)
def test_only_time_that_threads_can_have_lost_counts(caplog, attr, used, samples, threads, share):
    warn_of_short_threads(attr, used, samples, threads)
    assert [message.split()[0] for message in caplog.messages] == ([share] if share else [])
