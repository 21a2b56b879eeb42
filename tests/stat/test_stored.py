"""`stat record`, and its files in `stat report` and `script`, beside perf."""

import os
import struct
import subprocess

import pytest
from support.recording import running
from support.tools import REPERF, newest_perf, refusal, reperf, run, tool

from reperf.kernel.event_names import parse_events
from reperf.kernel.syscall import ANY
from reperf.kernel.targets import online_cpus
from reperf.kernel.topology import topology_id
from reperf.perfdata.stat_records import StatConfig
from reperf.record.output.features import host_features
from reperf.stat.aggregation import Readings
from reperf.stat.counters import Place, Reading
from reperf.stat.run import Round
from reperf.stat.stored import CountWriter

pytestmark = pytest.mark.heavy  # none of this is compiled

EVENTS = ("-e", "faults,task-clock")


def rows(text):
    lines = (line.partition("#")[0].split() for line in text.splitlines())
    return [words for words in lines if words and words[-1] not in ("user", "sys")][1:]


def test_both_tools_report_what_was_counted(tmp_path):
    path = tmp_path / "data"
    counted = reperf("stat", "record", *EVENTS, "-o", path, "true").stderr
    for each in reperf, newest_perf:
        assert rows(each("stat", "report", "-i", path).stderr) == rows(counted)
    assert len(rows(counted)) == 3
    assert reperf("script", "-i", path).stdout == newest_perf("script", "-i", path).stdout


def test_perfs_intervals_are_read_as_perf_printed_them(tmp_path):
    path = tmp_path / "data"
    counted = run(tool("perf"), "stat", "record", "-I100", *EVENTS, "-o", path, "sleep", 0.5)
    assert rows(reperf("stat", "report", "-i", path).stderr) == rows(counted.stderr) != []


@pytest.mark.parametrize("is_pipe", [False, True])
def test_perfs_own_times_take_no_other_events_count(tmp_path, is_pipe):
    path, events = tmp_path / "data", ("-e", "faults,duration_time,user_time")
    command = [tool("perf-new"), "stat", "record", *events, "-o", "-" if is_pipe else path, "true"]
    recorded = subprocess.run(command, capture_output=True, check=True)
    if is_pipe:
        path.write_bytes(recorded.stdout)
    (line,) = reperf("stat", "-x,", "report", "-i", path).stderr.splitlines()
    count, _, name, *_ = line.split(",")
    assert name.startswith("faults") and 20 < int(count) < 200


def test_a_pipe_holds_nothing_that_the_command_prints():
    command = [*REPERF, "stat", "record", *EVENTS, "-o", "-", "echo", "hello"]
    piped = subprocess.run(command, capture_output=True, check=True)
    assert piped.stderr == b"hello\n"
    command = [*REPERF, "stat", "rep", "-i", "-"]
    shown = subprocess.run(command, input=piped.stdout, capture_output=True, check=True)
    assert b"Performance counter stats for 'pipe':" in shown.stderr


def test_threads_keep_their_names(tmp_path):
    path = tmp_path / "data"
    with running("sh", "-c", "echo; read line") as process:
        reperf("stat", "record", "-e", "faults", "-p", process.pid, "-o", path, "true")
    shown = reperf("stat", "-x,", "report", "--per-thread", "-i", path).stderr
    assert shown.startswith(f"sh-{process.pid},")


def test_cpus_are_added_up_by_the_recorded_topology(tmp_path):
    path, cpus = tmp_path / "data", online_cpus()
    (event,) = parse_events("cs")[0].events
    by_place = {Place(ANY, cpu): Reading(100 + cpu, 10, 5) for cpu in cpus}
    with path.open("w+b") as output:
        writer = CountWriter(output, False, StatConfig("cpu"), host_features())
        writer.add(Round([Readings(event, True, by_place)], {ANY: ""}, 1))
        writer.finish()
    lines = reperf("stat", "-x,", "report", "-i", path).stderr.splitlines()
    assert [line.split(",")[:2] for line in lines] == [[f"CPU{n}", str(200 + 2 * n)] for n in cpus]
    socket = topology_id(cpus[0], "physical_package_id")
    members = [cpu for cpu in cpus if topology_id(cpu, "physical_package_id") == socket]
    expected = f"S{socket},{len(members)},{sum(200 + 2 * cpu for cpu in members)},"
    assert expected in reperf("stat", "-x,", "report", "--per-socket", "-i", path).stderr


def test_refusals_and_the_earlier_file(tmp_path):
    path = tmp_path / "data"
    reperf("stat", "record", *EVENTS, "-o", path, "true")
    first = path.read_bytes()
    assert "cannot run" in refusal("stat", "record", "-o", path, tmp_path / "missing")
    assert "need a recording with -a" in refusal("stat", "report", "-A", "-i", path)
    reperf("stat", "record", *EVENTS, "-o", path, "true")
    assert (tmp_path / "data.old").read_bytes() == first
    assert reperf("stat", "record", "--post", "false", "-o", path, "true", check=False).returncode
    assert "--post false" in reperf("stat", "report", "-i", path).stderr
    thread = first.index(struct.pack("=IHH", 76, 0, 48)) + 20
    path.write_bytes(first[:thread] + b"\x7f" + first[thread + 1 :])
    assert "damaged record" in refusal("stat", "report", "-i", path)


def test_an_offline_cpu_is_refused_in_perfs_words():
    offline = os.cpu_count() + 1000
    assert "No supported events found." in refusal("stat", "-C", offline, "-e", "cs", "true")
