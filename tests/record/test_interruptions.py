"""However a recording ends, what it holds can be read."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from support.programs import DWARF
from support.recording import (
    QUICK,
    assert_whole,
    cpu_seconds,
    running_recorder,
    sample_count,
    stacks,
    wait_for_size,
    wait_until,
)
from support.tools import REPERF, perf, refusal, reperf, run, tool, unshare


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_finished_file_and_ends_the_command(number, endless, data):
    with running_recorder(data, *QUICK, *DWARF, endless) as recorder:
        wait_for_size(data, 200_000)
        recorder.send_signal(number)
        assert recorder.wait() == -number
        assert recorder.stdout.read() == b""  # the command held it open
    assert_whole(stacks(data))
    assert "endless" in perf("buildid-list", "-i", data).stdout


@pytest.mark.parametrize("flags", [(), ("-z",)])
def test_a_killed_recorder_loses_nothing_that_it_wrote(flags, endless, data):
    with running_recorder(data, *QUICK, *DWARF, *flags, endless) as recorder:
        wait_for_size(data, 12_000 if flags else 200_000)
        recorder.kill()
    found = stacks(data, "reperf")
    assert_whole(found)
    assert flags or found.total() == sample_count(data)
    assert "endless" in reperf("buildid-list", "-i", data).stdout


def test_a_stalled_reader_does_not_keep_us_from_stopping(endless):
    command = [*REPERF, "record", *QUICK, *DWARF, "-o", "-", endless]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.read(50_000)
        child = only_child(recorder.pid)
        wait_until(lambda: cpu_seconds(child) > 0.2)
        recorder.terminate()
        assert recorder.wait(timeout=60) == -signal.SIGTERM


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["record", "stat"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_fork_is_honoured(command, number, tmp_path, can_record):
    inject = f"inject=clone:signal={number.name}:when=1"
    traced = (tool("strace"), "-o", "/dev/null", "-e", "trace=clone", "-e", inject)
    result = run(*traced, *REPERF, command, "touch", "ran", check=False, cwd=tmp_path)
    assert (result.returncode, result.stderr, list(tmp_path.iterdir())) == (-number, "", [])


@pytest.mark.heavy
def test_a_reader_that_dies_is_an_error(endless):
    command = [*REPERF, "record", *QUICK, *DWARF, "-o", "-", endless]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as recorder:
        recorder.stdout.read(50_000)
        recorder.stdout.close()
        assert recorder.wait(timeout=60) == 1
        assert b"standard output: its reader has gone" in recorder.stderr.read()


@pytest.mark.heavy
def test_a_file_that_is_being_recorded_is_left_alone(endless, data, tmp_path):
    with running_recorder(data, *QUICK, *DWARF, endless):
        wait_for_size(data, 200_000)
        second = refusal("record", *QUICK, "-o", data, "touch", tmp_path / "ran")
    assert "another recorder is still writing it" in second
    assert not (tmp_path / "ran").exists()
    assert_whole(stacks(data))


@pytest.mark.heavy
def test_a_recording_that_somebody_unlinks_is_saved(endless, data):
    with running_recorder(data, *QUICK, *DWARF, endless) as recorder:
        wait_for_size(data, 200_000)
        data.unlink()
        recorder.stdin.close()
        saved = re.search(rb"the recording is in (.*)", recorder.stderr.read())[1]
    assert_whole(stacks(saved.decode()))


def test_so_is_one_whose_folder_is_removed(data, tmp_path):
    (folder := tmp_path / "build/out").mkdir(parents=True)
    errors = reperf("record", *QUICK, "-o", folder / "perf.data", "rm", "-r", folder.parent).stderr
    (saved,) = tmp_path.glob("perf.data.*")
    assert f"the recording is in {saved}" in errors and reperf("evlist", "-i", saved).stdout


def test_a_full_disk_leaves_a_finished_file(endless, data, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f'mount -t tmpfs -o size=500k none {disk}; "$@"; echo $?; cp {disk}/perf.data {data}'
    recorder = (*REPERF, "record", *QUICK, *DWARF, "-o", disk / "perf.data", endless)
    command = [*unshare(), "sh", "-c", script, "sh", *recorder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        assert process.stdout.read().split() == ["1"]
        assert "perf.data: No space left on device" in process.stderr.read()
    assert data.stat().st_size > 450_000
    for reader in "perf", "perf-new":
        assert_whole(stacks(data, reader))
    assert "endless" in perf("buildid-list", "-i", data).stdout


@pytest.mark.parametrize("goes_on", [True, False])
def test_lost_samples_are_counted_once_and_always_shown(goes_on, endless, data):
    """If the command ends meanwhile, the kernel never writes a LOST record."""
    flags = ("-e", "cpu-clock:u", "-c", 10**6, "-m", 16, "--call-graph", "dwarf,16384")
    with running_recorder(data, *flags, endless) as recorder:
        child = only_child(recorder.pid)
        recorder.send_signal(signal.SIGSTOP)
        stopped_at = cpu_seconds(child)
        wait_until(lambda: cpu_seconds(child) > stopped_at + 0.3)
        if goes_on:
            recorder.send_signal(signal.SIGCONT)
            wait_until(lambda: sample_count(data) > 20)
        recorder.stdin.close()
        wait_until(lambda: goes_on or ") Z" in Path(f"/proc/{child}/stat").read_text())
        recorder.send_signal(signal.SIGCONT)
        lost = int(re.search(rb"(\d+) samples were lost", recorder.stderr.read())[1])
    assert lost > 100
    for reader in perf, reperf:
        report = reader("report", "--stdio", "-g", "none", "--no-inline", "-i", data).stdout
        assert f"Total Lost Samples: {lost}\n" in report
