import json
import os
import re
import signal
import statistics
import subprocess

import pytest
from support.programs import compile_program
from support.stat_text import counts, shape
from support.tools import REPERF, newest_perf, refusal, reperf, run, tool
from support.tracefs import traced_reperf

from reperf.kernel.event_names import Event
from reperf.perfdata.attr import EventAttr
from reperf.stat.counters import Reading
from reperf.stat.counts import Count, Counts, mean_of
from reperf.views.stat_text import StatStyle, StatText

PAGES = 3000
# With an argument, it says that it is ready and waits for a byte before it starts.
TOUCH_PAGES = r"""
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
    char byte;
    if (argc > 1 && (write(1, "\n", 1) < 0 || read(0, &byte, 1) < 0)) return 1;
    if (fork()) return wait(0) < 0;
    char *memory = mmap(0, 4096 * PAGES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    madvise(memory, 4096 * PAGES, MADV_NOHUGEPAGE);
    for (int page = 0; page < PAGES; page++) memory[page * 4096] = getppid();
}
"""
NO_SUCH_EVENT = "software/config=999/"


@pytest.fixture(scope="module")
def toucher(tmp_path_factory):
    return compile_program(
        tmp_path_factory.mktemp("stat") / "touch", TOUCH_PAGES, f"-DPAGES={PAGES}"
    )


def test_page_faults_agree_with_perf(toucher):
    flags = ("stat", "-x,", "-e", "page-faults", toucher)
    ours, theirs = (int(counts(r(*flags).stderr)["page-faults"]) for r in (reperf, newest_perf))
    assert ours > PAGES
    assert ours == pytest.approx(theirs, rel=0.05)


@pytest.mark.heavy
@pytest.mark.parametrize("layout", [(), ("-x,",), ("-j",)], ids=["text", "csv", "json"])
@pytest.mark.parametrize(
    "mode",
    [(), ("-r", "2"), ("-I", "20", "--interval-count", "1")],
    ids=["once", "runs", "interval"],
)
def test_layout_is_perfs(layout, mode):
    events = f"task-clock,cs:u,{{faults,minor-faults}},{NO_SUCH_EVENT}"
    flags = ("stat", *layout, *mode, "-e", events, "sleep", "0.5" if "-I" in mode else "0")
    assert shape(reperf(*flags).stderr) == shape(newest_perf(*flags).stderr)


def test_default_events_come_with_perfs_metrics():
    ours, theirs = (shape(r("stat", "true").stderr) for r in (reperf, newest_perf))
    assert ours[:7] == theirs[:7]


def test_children_are_counted_unless_left_out(toucher):
    assert int(counts(reperf("stat", "-x,", "-i", "-e", "faults", toucher).stderr)["faults"]) < 500


def test_a_group_is_counted_whole_or_not_at_all_unless_it_is_weak():
    events = f"{{faults,{NO_SUCH_EVENT}}},{{minor-faults,{NO_SUCH_EVENT}}}:W,duration_time"
    found = counts(reperf("stat", "-x,", "-e", events, "true").stderr)
    assert (found["faults"], found[NO_SUCH_EVENT]) == ("<not counted>", "<not supported>")
    assert int(found["minor-faults"]) > 0
    assert int(found["duration_time"]) > 0


def test_attaching_ends_with_the_process_and_intervals_add_up(toucher):
    pipe = subprocess.PIPE
    with subprocess.Popen([toucher, "wait"], stdin=pipe, stdout=pipe) as target:
        target.stdout.readline()
        flags = ["stat", "-j", "-I", "10", "-e", "faults", "-p", str(target.pid)]
        with subprocess.Popen([*REPERF, *flags], stderr=pipe) as stat:
            lines = [stat.stderr.readline()]
            target.stdin.close()
            lines += stat.stderr.readlines()
    values = [json.loads(line)["counter-value"] for line in lines]
    assert stat.returncode == 0
    assert PAGES < sum(float(value) for value in values if value != "<not counted>") < PAGES + 200


def test_ctrl_c_prints_the_counts_and_ends_the_command():
    command = [*REPERF, "stat", "-x,", "-e", "faults", "sh", "-c", "echo $$; exec sleep 100"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as stat:
        stat.stdout.readline()
        stat.send_signal(signal.SIGINT)
        _, report = stat.communicate(timeout=60)  # the command holds the pipes too
    assert stat.returncode == -signal.SIGINT
    assert int(counts(report)["faults"]) > 0


def test_the_command_keeps_its_status_its_output_and_its_signals():
    script = "grep SigBlk /proc/self/status; exit 3"
    result = reperf("stat", "-r", "2", "--", "sh", "-c", script, check=False)
    assert (result.returncode, result.stdout.split()) == (3, ["SigBlk:", "0" * 16] * 2)


def test_a_limit_on_intervals_or_time_ends_the_run():
    flags = ("stat", "-x,", "-e", "faults")
    limited = reperf(*flags, "-I", "5", "--interval-count", "3", "sleep", "1000")
    assert len(limited.stderr.splitlines()) == 3
    assert "faults" in reperf(*flags, "--timeout", "5", "sleep", "1000").stderr


def test_an_output_file_is_replaced_only_by_counts(tmp_path):
    output = tmp_path / "counts"
    flags = ("stat", "-x,", "-e", "faults", "-o", output)
    assert reperf(*flags, "true").stderr == ""
    reperf(*flags, "--append", "true")
    assert "command not found" in refusal(*flags, "no-such-command")
    assert len(re.findall(r"# started on .*\n\n\d+,,faults(?::u)?,", output.read_text())) == 2


def test_tracepoints_are_counted_exactly(toucher):
    result = traced_reperf("stat", "-x,", "-e", "syscalls:sys_e*_getppid", toucher)
    assert list(counts(result.stderr).values()) == [str(PAGES)] * 2


@pytest.mark.heavy
def test_an_ordinary_user_gets_user_space_counts():
    if os.getuid() != 0 or int(run("cat", "/proc/sys/kernel/perf_event_paranoid").stdout) != 2:
        pytest.skip("needs root, to give up its rights, at perf_event_paranoid 2")
    unprivileged = (tool("setpriv"), "--bounding-set=-all", "--inh-caps=-all")
    result = run(*unprivileged, *REPERF, "stat", "-x,", "-e", "faults", "true")
    assert re.match(r"[1-9]\d*,,faults:u,", result.stderr)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--per-core", "true"), "--per-core needs -a or -C"),
        (("--per-thread", "true"), "--per-thread needs -p, -t or -a"),
        (("-e", "cs", "-G", "x", "true"), "cgroup needs -a or -C"),
        (("-M", "tma_retiring", "true"), "there is no metric 'tma_retiring'"),
        (("--log-fd", "77", "true"), "descriptor 77 is not open"),
        (("--pre", "exit 3", "true"), "--pre 'exit 3' failed, with status 3"),
        (("-r", "2", "-I", "10", "true"), "-r cannot go with -I"),
        (("-e", NO_SUCH_EVENT, "true"), "cannot open"),
        (("-e", "nonsense", "true"), "there is no event 'nonsense'"),
        (("-o", "/no/such/folder/x", "true"), "cannot write"),
        (("record", "-r", "2", "true"), "stat record cannot go with -r"),
    ],
)
def test_refusals(flags, cause):
    assert cause in refusal("stat", *flags)


def test_a_multiplexed_count_is_scaled_and_says_how_long_it_ran():
    reading = Reading(1500, 9000, 3000).since(Reading(500, 1000, 1000)).scaled()
    result = Counts([Count(Event("cs", EventAttr()), True, *reading)], 1, 1)
    (line,) = StatText(StatStyle(",")).summary(result, "")
    assert line == "4000,,cs,2000,25.00,,"
    assert list(StatText(StatStyle()).summary(result, ""))[3].endswith(" (25.00%)")


def test_a_thread_that_changes_its_name_has_one_mean():
    count = Count(Event("x", EventAttr()), True, 0, 1, 1, thread=7)
    runs = [Counts([count._replace(value=n, label=f"job{n}-7")], 1, 1) for n in (10, 30)]
    assert [(each.label, each.value) for each in mean_of(runs).counts] == [("job10-7", 20)]


def test_the_spread_is_the_standard_error_of_the_mean():
    values = [90, 100, 125]
    runs = [
        Counts([Count(Event("x", EventAttr()), True, value, 1, 1)], value, 1) for value in values
    ]
    mean = mean_of(runs)
    error = statistics.stdev(values) / 3**0.5
    assert (mean.counts[0].value, mean.elapsed_error) == pytest.approx((105, error))
    assert mean.counts[0].spread == pytest.approx(100 * error / 105)
