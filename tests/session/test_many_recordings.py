import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.known_profile import CLOCK_TOTAL, FUNCTIONS, known_recording
from support.objects import build_id_of
from support.perfdata_builder import KERNEL_START, PerfDataBuilder
from support.profiles import read
from support.programs import compile_program, symbol_addresses
from support.tools import REPERF, newest_perf, refusal, reperf, run, tool

from reperf.errors import ReperfError
from reperf.profile.merging import Merger
from reperf.profile.sinks.needs import Needs
from reperf.session import multi
from reperf.session.inputs import find_recordings
from reperf.session.options import ReadOptions
from reperf.session.session import Session

FOLDED = ("export", "--format", "folded", "-e", "cpu-clock")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """One build, at another path and address on each of three machines."""
    folder = tmp_path_factory.mktemp("fleet")
    for number in (1, 2, 3):
        known_recording(folder / f"host{number}.data", load_address=number << 24)
    return folder


def merged(*paths):
    merger = Merger()
    for path in paths:
        merger.add(read(path))
    return merger.profile


def leaf_periods(profile):
    found = {}
    for leaf, period in zip(profile.totals.leaves, profile.totals.periods, strict=True):
        name = profile.names.symbol(leaf).name
        found[name] = found.get(name, 0) + period
    return found


def lines(text, factor=1):
    pairs = (line.rsplit(" ", 1) for line in text.splitlines())
    return {stack: int(period) * factor for stack, period in pairs}


def test_one_build_merges_whatever_its_path_and_address(fleet, known):
    one, three = read(known), merged(*sorted(fleet.glob("*.data")))
    assert (len(three.frames), len(three.stacks)) == (len(one.frames), len(one.stacks))
    assert [counts.period for counts in three.counts] == [3 * CLOCK_TOTAL, 3000]
    assert len({thread.task for thread in three.threads}) == 3 * len({t.task for t in one.threads})


@pytest.mark.parametrize("build_id", [bytes.fromhex("3c91e07ad5b2486f"), None], ids=["id", "no id"])
def test_a_rebuilt_program_keeps_its_own_names(tmp_path, build_id):
    merger, path = Merger(), tmp_path / "perf.data"
    merger.add(first := read(known_recording(path, build_id=None)))
    merger.add(read(known_recording(path, functions=FUNCTIONS[::-1], build_id=build_id)))
    assert "token" in leaf_periods(first)
    assert leaf_periods(merger.profile) == {name: 2 * n for name, n in leaf_periods(first).items()}


@pytest.mark.parametrize("order", [("bare", "whole"), ("whole", "bare")], ids="-".join)
def test_an_input_without_debug_information_takes_none_from_another(tmp_path, order):
    program = compile_program(tmp_path / "whole")
    run(tool("strip"), "--strip-debug", program, "-o", tmp_path / "bare")
    leaf = symbol_addresses(program)["leaf"]
    merger, parts = Merger(), {}
    for name in order:
        data = PerfDataBuilder()
        data.mmap(7, 0x50_0000, str(tmp_path / name), build_id=build_id_of(program))
        for offset in range(0x40):
            data.sample(7, 0x50_0000 + leaf + offset)
        with Session.open(str(data.write(tmp_path / "perf.data")), ReadOptions()) as session:
            parts[name] = session.profile(Needs(symbols=True, inlines=True, lines=True))
        merger.add(parts[name])

    def levels(profile):
        frames = map(profile.names.levels, sorted(set(profile.totals.leaves)))
        return [[(each.function.name, each.line) for each in frame] for frame in frames]

    assert "spin_for" in str(levels(parts["whole"])) and "spin_for" not in str(
        levels(parts["bare"])
    )
    assert levels(merger.profile) == levels(parts["whole"])


@pytest.mark.heavy
def test_the_vdso_of_the_newest_perf_merges_with_ours(tmp_path):
    source = """#include <time.h>
    int main(void) { for (int i = 0; i < 3000000; i++) clock_gettime(1, &(struct timespec){}); }"""
    program = compile_program(tmp_path / "clock", source)
    newest_perf("record", "-e", "cpu-clock:u", "-o", tmp_path / "perf.data", program)
    reperf("record", "-e", "cpu-clock:u", "-o", tmp_path / "ours.data", program)
    job = multi.Job(ReadOptions(), Needs(symbols=True))
    profile, _ = multi.read_many(find_recordings([str(tmp_path)]), job)
    assert len(profile.merged) == 2
    assert [ref.name for ref in profile.objects].count("[vdso]") == 1


def test_a_kernel_merges_across_boots(tmp_path):
    for boot in (0, 1):
        start = KERNEL_START + (boot << 24)
        data = PerfDataBuilder().build_id("[kernel.kallsyms]", b"k" * 20, mode=1).kernel(start)
        data.sample(1, start + 0x40).write(tmp_path / f"{boot}.data")
    profile = merged(tmp_path / "0.data", tmp_path / "1.data")
    assert len(profile.totals) == 2 and len(set(profile.totals.leaves)) == 1


def test_a_folder_stands_for_the_recordings_in_it(known, tmp_path):
    for name in ("b.data", "a", "perf.data.old", ".hidden.data", "threads/data", "threads/data.0"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(known, tmp_path / name)
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "empty.DATA").touch()
    run("mkfifo", tmp_path / "pipe.data")
    found = find_recordings([str(tmp_path), str(tmp_path / "a")])
    assert found == [str(tmp_path / name) for name in ("a", "b.data", "empty.DATA", "threads")]
    assert find_recordings([str(tmp_path / "threads")]) == [str(tmp_path / "threads")]


def test_a_bad_file_is_named_and_counted(fleet, known, tmp_path):
    (bad := tmp_path / "bad.data").write_text("not a recording at all")
    result = reperf(*FOLDED, "-i", bad, "-i", fleet, "-i", tmp_path / "absent", check=False)
    assert lines(result.stdout) == lines(reperf(*FOLDED, "-i", known).stdout, 3)
    first, second, count = result.stderr.splitlines()
    assert "bad.data: " in first and "absent: No such file" in second and "2 of 5" in count
    assert result.returncode == 1


@pytest.mark.heavy
def test_every_aggregate_view_merges(fleet, tmp_path):
    report = reperf("report", "--stdio", "--no-children", "-g", "none", "-s", "sym", "-i", fleet)
    assert f"(approx.): {3 * CLOCK_TOTAL}" in report.stdout and report.stdout.count("] token") == 1
    speedscope = reperf("export", "--format", "speedscope", "-i", fleet).stdout
    assert speedscope.count('"endValue":4750001') == 3
    reperf("flamegraph", "-i", fleet, "-o", tmp_path / "all.svg")
    assert f"all ({3 * CLOCK_TOTAL:,}, 100.00%)" in (tmp_path / "all.svg").read_text()


def test_what_cannot_merge_is_refused(fleet, tmp_path):
    assert "one recording" in refusal("export", "--format", "firefox", "-i", fleet)
    assert "standard input" in refusal(*FOLDED, "-i", fleet, "-i", "-")
    assert "no recording or bundle" in refusal(*FOLDED, "-i", tmp_path)


def local_cluster(folder, **options):
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
        local_directory=str(folder / "dask"),
        **options,
    )


@pytest.mark.heavy
def test_a_cluster_gives_what_the_local_pool_gives(fleet, tmp_path):
    (tmp_path / "bad.data").touch()
    arguments = (*FOLDED, "-i", fleet, "-i", "bad.data")
    with local_cluster(tmp_path) as cluster:
        remote = reperf(
            *arguments, "--scheduler", cluster.scheduler_address, cwd=tmp_path, check=False
        )
    assert remote.stdout == reperf(*arguments, cwd=tmp_path, check=False).stdout != ""
    assert remote.returncode == 1 and "bad.data" in remote.stderr and "1 of 4" in remote.stderr


@pytest.mark.heavy
def test_a_cluster_whose_last_worker_has_gone_is_an_error(fleet, tmp_path, monkeypatch):
    monkeypatch.setattr(multi, "WORKER_TIMEOUT", 0)
    job = multi.Job(ReadOptions(), Needs())
    with local_cluster(tmp_path, processes=False, protocol="tcp") as cluster:
        cluster.sync(cluster.workers[0].close)
        with pytest.raises(ReperfError, match="the cluster has no workers"):
            multi.read_many(find_recordings([str(fleet)]), job, cluster.scheduler_address)


def reader_of(pipe, parent):
    """Waits until a child of `parent` reads the FIFO; gives it, and our end to close."""
    end = open(pipe, "wb")  # noqa: SIM115
    while True:
        for child in psutil.Process(parent.pid).children():
            with suppress(OSError):
                if any(link.resolve() == pipe for link in Path(f"/proc/{child.pid}/fd").iterdir()):
                    return child, end


@pytest.mark.heavy
@pytest.mark.parametrize("mishap", ["interrupted", "reader killed"])
def test_a_stuck_reader_does_not_hold_us_up(known, tmp_path, mishap):
    os.mkfifo(pipe := tmp_path / "pipe")
    command = [*REPERF, *FOLDED, "-i", pipe, "-i", known]
    options = {"env": os.environ | {"REPERF_THREADS": "1"}, "text": True}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    ) as parent:
        child, end = reader_of(pipe, parent)
        with end:
            if mishap == "interrupted":
                parent.send_signal(signal.SIGINT)
            else:
                child.kill()
            output, errors = parent.communicate(timeout=100)
    if mishap == "interrupted":
        assert (parent.returncode, output, errors) == (-signal.SIGINT, "", "")
    else:
        assert "pipe: the process that read it was killed" in errors and "1 of 2" in errors
        assert (parent.returncode, sum(lines(output).values())) == (1, CLOCK_TOTAL)
