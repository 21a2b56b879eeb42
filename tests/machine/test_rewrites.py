"""In perf's recordings, a build that comes to a path later lends no names to the one that ran."""

import os
import shutil
import struct
import tarfile
import time

import pytest
from support.perfdata_builder import PerfDataBuilder
from support.programs import THREE_CALLS, compile_program, perf_record
from support.tools import perf, reperf, run, unavailable, unshare

from reperf.files import birth_time
from reperf.kernel.perf_clock import read_perf_clock
from reperf.machine.wall_clock import WallClock
from reperf.perfdata.constants import Feature
from reperf.perfdata.reader import Recording

pytestmark = pytest.mark.heavy

BRIEF = THREE_CALLS.replace("spin_for(100)", "spin_for(40)")


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    return [compile_program(folder / name, BRIEF.replace("leaf", name)) for name in ("old", "new")]


@pytest.fixture
def folder(builds, tmp_path, monkeypatch, can_record):
    """It holds `old`, `new`, and a copy of the first as `bin/app`."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for build in builds:
        shutil.copy(build, tmp_path)
    os.mkdir("bin")
    shutil.copy("old", "bin/app")
    if birth_time("bin/app") is None:
        pytest.skip("this file system does not tell when a file was created")
    if read_perf_clock() is None:
        unavailable("a seccomp filter keeps perf's clock from us")
    return tmp_path


def runs(data):
    """For each process of `app`, the build whose name it has."""
    found = {}
    for line in reperf("script", "-i", data, "-F", "pid,ip,sym,dso").stdout.splitlines():
        pid, _, name, *_ = line.split()
        if line.endswith("/app)"):
            found.setdefault(pid, set()).add(name)
    return ["".join(names & {"old", "new"}) for names in found.values()]


@pytest.mark.parametrize(
    ("script", "flags", "names"),
    [
        ("bin/app; cp new bin/app; bin/app", "", ["", "new"]),
        ("bin/app; cp new bin/app; bin/app", "-B", ["", "new"]),
        ("bin/app; cp new bin/app; bin/app", "--buildid-all", ["", "new"]),
        ("bin/app; cp -p new bin/app; bin/app", "-N", ["", "new"]),
        ("bin/app; mv new bin/app", "", [""]),
        ("bin/app; rm bin/app; cp -p new bin/app", "", [""]),
        ("cp new bin/app; bin/app", "", ["new"]),
        ("cp new bin/app; bin/app", "-B", ["new"]),
        ("mv new bin/app; bin/app", "", ["new"]),
        ("bin/app; touch bin/other; bin/app", "", ["old", "old"]),
    ],
)
def test_a_program_that_is_replaced_at_once(folder, script, flags, names):
    assert runs(perf_record("data", ["sh", "-c", script], *flags.split())) == names


def test_a_saved_pipe_of_a_program_that_is_overwritten_at_once(folder):
    flags = ("-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "-")
    stream = perf("record", *flags, "sh", "-c", "bin/app; cp new bin/app", text=False).stdout
    (folder / "data").write_bytes(stream)
    assert runs("data") == [""]


@pytest.mark.parametrize("flags", ["", "-N"])
def test_a_program_that_is_overwritten_long_after_the_last_sample(folder, flags):
    """`cp` takes less than a period."""
    command = ["sh", "-c", "bin/app; sleep 1; cp new bin/app"]
    perf_record("data", command, *flags.split(), event="cpu-clock/period=10000000/u")
    assert runs("data") == runs(shutil.copy2("data", "kept")) == [""]
    if not flags:
        assert runs(shutil.copy("data", "copy")) == [""]


@pytest.mark.parametrize("flags", ["", "-N", "--buildid-all"])
@pytest.mark.parametrize("install", [shutil.copy, os.rename])
def test_the_same_build_may_be_installed_again_afterwards(folder, flags, install):
    perf_record("data", "bin/app", *flags.split())
    time.sleep(1)
    install("old", "bin/app")
    os.mkdir("moved")
    assert runs(shutil.copy("data", "copy")) == runs(shutil.move("data", "moved")) == ["old"]


def test_perfs_cache_shows_that_a_recording_was_touched_after_the_program(folder):
    perf_record("data", "bin/app")
    time.sleep(1)
    shutil.copy("old", "bin/app")
    time.sleep(0.1)
    os.utime("data")
    assert runs("data") == ["old"]


def test_a_containers_copy_keeps_its_names_beside_a_new_file(folder):
    time.sleep(0.5)
    script = f"{' '.join(unshare())} sh -c 'mount --bind old bin/app; bin/app'; echo > bin/log"
    assert runs(perf_record("data", ["sh", "-c", script])) == ["old"]


def test_a_recording_whose_time_tar_has_cut_to_seconds_keeps_its_names(folder):
    time.sleep(1 - time.time() % 1)
    perf_record("data", ["sh", "-c", "cp new bin/app; bin/app; sleep 0.5"], "-B")
    with tarfile.open("data.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add("data")
    run("tar", "xf", "data.tar")
    assert runs("data") == ["new"]


def test_perfs_clock_is_the_one_of_its_samples(folder):
    before = read_perf_clock()
    perf_record("data", "bin/app")
    after = read_perf_clock()
    times = reperf("script", "-i", "data", "-F", "time").stdout.replace(":", "").split()
    assert before / 1e9 < float(times[0]) <= float(times[-1]) < after / 1e9


def test_perfs_clock_is_not_read_under_a_filter_that_may_kill_for_it(monkeypatch):
    monkeypatch.setattr("reperf.kernel.perf_clock.read_setting", lambda _: "Pid:\t7\nSeccomp:\t2")
    assert read_perf_clock() is None


def test_without_perfs_clock_the_end_of_the_recording_bounds_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("reperf.kernel.perf_clock.read_perf_clock", lambda: None)
    last = time.monotonic_ns()
    data = PerfDataBuilder().sample(7, 0, time=last)
    data.features[Feature.SAMPLE_TIME] = struct.pack("<QQ", last - 10**9, last)
    os.utime(path := data.write(tmp_path / "data"), (0, ended_at := time.time() - 10.5))
    with Recording.open(str(path)) as recording:
        latest = WallClock(recording).latest(last - 10**9, ended_at - 0.9)
    assert ended_at - 1 <= latest < ended_at - 0.9
