"""Objects and threads that look alike keep their own samples, in sums and in every view."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.elf_builder import ElfBuilder
from support.frame_builder import FRAMES_AT, eh_frame
from support.perfdata_builder import PerfDataBuilder
from support.profiles import read
from support.programs import compile_program
from support.tools import reperf

from reperf.profile.merging import Merger
from reperf.views.flame.graph import flame_graph

START = 0x40_0000


def recording(path, *programs):
    """Each is a path, a build id and a function or None. It has as many samples as its pid."""
    data = PerfDataBuilder()
    for pid, (file, build_id, name) in enumerate(programs, 1):
        app = ElfBuilder(build_id=build_id)
        if name:
            app.function(name, 0x1000, 0x100)
        else:
            app.section(".text", bytes(0x100), 0x1000)
            app.section(".eh_frame", eh_frame({(0x1000 + 16 * pid, 0x10): b""}), FRAMES_AT)
        data.comm(pid, "app").mmap(pid, START, app.write(path.parent / file), build_id=build_id)
        for _ in range(pid):
            data.sample(pid, START + 0x1000 + 16 * pid * (not name))
    return data.write(path)


@pytest.fixture
def two_tools(tmp_path):
    return lambda first, second: recording(
        tmp_path / "perf.data", ("x/tool", b"x" * 20, first), ("y/tool", b"y" * 20, second)
    )


def summed(*profiles, is_live=False):
    merger, samples = Merger(is_live), Counter()
    for profile in profiles:
        merger.add(profile)
    whole = merger.profile
    for leaf, count in zip(whole.totals.leaves, whole.totals.samples, strict=True):
        function = whole.names.levels(leaf)[0].function
        samples[whole.objects[function.object].name, function.name] += count
    return samples


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize("change", [{"build_id": None, "path": "/one"}, {"build_id": "constant"}])
def test_a_sum_keeps_apart_what_one_recording_does(tmp_path, change, is_live):
    programs = ("one", b"x" * 20, "alpha"), ("two", b"y" * 20, "beta")
    profile = read(recording(tmp_path / "perf.data", *programs))
    objects = [
        ref._replace(**change) if ref.name in ("one", "two") else ref for ref in profile.objects
    ]
    profile = profile._replace(objects=objects)
    assert summed(profile, profile, is_live=is_live) == {("one", "alpha"): 2, ("two", "beta"): 4}


def test_a_copy_joins_its_original_unless_the_profile_is_live(tmp_path):
    profiles = [
        read(recording(tmp_path / f"{name}.data", (name, b"x" * 20, "f")))
        for name in ("one", "two")
    ]
    assert summed(*profiles) == {("one", "f"): 2}
    assert summed(*profiles, is_live=True) == {("one", "f"): 1, ("two", "f"): 1}


def test_a_copy_does_not_take_the_place_of_its_original(tmp_path):
    foo, bar = ((name, b"x" * 20, "f") for name in ("foo", "bar"))
    paths = recording(tmp_path / "1.data", foo), recording(tmp_path / "2.data", bar, foo)
    assert summed(*map(read, paths)) == {("foo", "f"): 3, ("bar", "f"): 1}


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
def test_a_file_that_is_touched_between_runs_has_one_row(tmp_path):
    app, data = compile_program(tmp_path / "app"), tmp_path / "perf.data"
    reperf("record", "-o", data, "sh", "-c", '"$0"; touch "$0"; "$0"', app)
    for inputs in (["-i", data], ["-i", data, "-i", shutil.copy(data, tmp_path / "copy")]):
        assert reperf("report", *inputs).stdout.count("[.] leaf") == 1
    merger = Merger(is_live=True)
    merger.add(read(data))
    assert [ref.name for ref in merger.profile.objects].count("app") == 1


INLINING = """
volatile long sink;
static inline void NAME(void) { for (long i = 0; i < 100000000; i++) sink += i; }
int main(void) { NAME(); }
"""


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
def test_builds_that_differ_in_an_inlined_name_keep_it(tmp_path):
    profiles = []
    for name in ("aaa", "bbb"):
        app = compile_program(tmp_path / "app", INLINING, f"-DNAME={name}", "-Wl,--build-id=none")
        reperf("record", "-g", "-o", tmp_path / "perf.data", app)
        profiles.append(read(tmp_path / "perf.data"))
    assert summed(*profiles) == summed(profiles[0]) + summed(profiles[1])
    assert summed(*profiles)["app", "bbb"]


def test_firefox_gives_a_function_its_own_library(two_tools):
    profile = json.loads(reperf("export", "--format", "firefox", "-i", two_tools("f", "g")).stdout)
    folders = {}
    for thread in profile["threads"]:
        (name,), (library,) = thread["funcTable"]["name"], thread["resourceTable"]["lib"]
        folders[thread["stringArray"][name]] = Path(profile["libs"][library]["path"]).parent.name
    assert folders == {"f": "x", "g": "y"}


def test_diff_takes_two_files_of_one_name_for_no_rebuild(two_tools):
    data = two_tools(None, None)
    rows = reperf("diff", "-q", data, data).stdout.split("\n")
    assert [row.split()[-1] for row in rows if row] == [f"{0x1020:#018x}", f"{0x1010:#018x}"]


def test_a_comparison_blames_no_object_for_a_name_that_several_have(tmp_path):
    data = recording(tmp_path / "perf.data", ("one", b"x" * 20, "f"), ("two", b"y" * 20, "f"))
    (event,) = json.loads(reperf("diff", "--format", "json", data, data).stdout)["events"]
    assert [(each["name"], each["dso"]) for each in event["functions"]] == [("f", "")]


def test_the_page_keeps_the_threads_of_two_recordings_apart(tmp_path):
    merger, data = Merger(), recording(tmp_path / "perf.data", ("app", b"x" * 20, "f"))
    for _ in range(2):
        merger.add(read(data))
    graph = flame_graph(merger.profile, 0, "")
    assert [graph.threads[thread] for thread in graph.rows.threads] == [("app", 1)] * 2
    assert len(set(graph.rows.threads)) == 2
