import doctest
import struct
import sys

import pytest
from support.elf_builder import ElfBuilder
from support.known_profile import SHOWN, known_recording
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import DWARF, compile_program, perf_record
from support.tools import ROOT, run
from support.tracefs import format_file, tracing_data

import reperf
from reperf.perfdata.constants import AttrFlag, BranchSampleType, EventType, Feature, SampleType


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return known_recording(tmp_path_factory.mktemp("api") / "perf.data")


def test_the_manuals_examples(known, monkeypatch):
    monkeypatch.chdir(known.parent)
    failed, attempted = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert not failed and attempted > 10


def test_importing_the_package_imports_next_to_nothing():
    script = "import sys, reperf; print(*sys.modules)"
    modules = run(sys.executable, "-c", script).stdout.split()
    assert "reperf" in modules and not {"reperf.api", "reperf.profile", "pyarrow"} & set(modules)


def test_filters_narrow_and_leave_the_original(known):
    profile = reperf.open(known)
    times = [sample.time for sample in profile.samples()]
    assert len(profile.filter(time=(times[1], times[3]))) == 3
    assert len(profile.filter(time=(times[9], None))) == 2
    assert [event.name for event in profile.filter(cpu=1).events] == ["page-faults:u"]
    assert profile.filter(cpu=1).top(1)[0].self == 997
    assert len(profile.filter(comm="a b 12").filter(symbol="token", pid={7})) == 4
    assert profile.filter(symbol=SHOWN, dso="my (app) [1]").callers(SHOWN)[0].name == "render"
    assert len(profile) == 11


def test_an_empty_profile_gives_empty_answers(known):
    nothing = reperf.open(known).filter(pid=99)
    assert (
        nothing.events == nothing.top() == nothing.callers("main") == list(nothing.samples()) == []
    )
    assert nothing.to_arrow().num_rows == 0 and nothing._repr_html_() is None


def test_mistakes_are_named(known):
    with pytest.raises(reperf.ReperfError, match="cycles"):
        reperf.open(known).filter(event="cycles")
    with pytest.raises(reperf.ReperfError, match="mian"):
        reperf.open(known).callers("mian")
    with pytest.raises(reperf.ReperfError, match=r"not a perf\.data file"):
        reperf.open(__file__)


def test_branches(tmp_path):
    app = (
        ElfBuilder(build_id=b"12345678")
        .function("f", 0x1000)
        .function("g", 0x1010)
        .write(tmp_path / "app")
    )
    data = PerfDataBuilder(
        BASIC | SampleType.BRANCH_STACK, branch_sample_type=BranchSampleType.COUNTERS
    ).mmap(7, 0x5000, str(app), build_id=b"12345678")
    data.sample(7, 0x6010, branches=[(0x6004, 0x6010, 1 | 9 << 4), (0x6014, 0x6000, 0)])
    (sample,) = reperf.open(data.write(tmp_path / "perf.data")).samples()
    assert [(b.source.name, b.target.name, *b[2:]) for b in sample.branches] == [
        ("f", "g", 0x6004, 0x6010, True, 9, 0),
        ("g", "f", 0x6014, 0x6000, None, None, 1),
    ]


def test_tracepoint_fields_are_typed(tmp_path):
    layout = format_file(
        '"%s", REC->name', ("char name[8]", 0, 8, 0), ("void * at", 8, 8, 0), ("int code", 16, 4, 1)
    )
    data = PerfDataBuilder().event(
        "test:test", BASIC | SampleType.RAW, type=EventType.TRACEPOINT, config=7
    )
    data.features[Feature.TRACING_DATA] = tracing_data(layout)
    data.sample(7, 0x10).sample(7, 0x10, event=1, raw=struct.pack("<8sQi", b"cat", 2**64 - 16, -2))
    profile = reperf.open(data.write(tmp_path / "perf.data"))
    fields = {"name": "cat", "at": 2**64 - 16, "code": -2}
    assert [sample.fields for sample in profile.samples()] == [{}, fields]
    assert profile.to_arrow()["test:test"].to_pylist() == [None, fields]


def test_wall_clock_survives_a_filter(tmp_path):
    data = PerfDataBuilder(flags=AttrFlag.SAMPLE_ID_ALL | AttrFlag.CONTEXT_SWITCH)
    data.event("context-switches", config=3, sample_period=1).sample(7, 0x10).sample(8, 0x10)
    data.sample(7, 0x20, period=1, event=1).switch(7, out=True).switch(7, out=False)
    wall = reperf.open(data.write(tmp_path / "perf.data")).filter(pid=7, event="wall-clock")
    assert [sample.event for sample in wall.samples()] == ["cpu-clock", "offcpu-time"]
    assert wall.top(1)[0].self == sum(sample.period for sample in wall.samples())


@pytest.mark.heavy
def test_a_real_recording_agrees_with_perf(tmp_path):
    recording = perf_record(tmp_path / "perf.data", compile_program(tmp_path / "app"), *DWARF)
    profile = reperf.open(recording, lines=True)
    text = run("perf", "script", "-G", "-F", "tid,period,ip", "-i", recording).stdout
    rows = [line.split() for line in text.splitlines()]
    assert rows == [[str(s.tid), str(s.period), f"{s.ip:x}"] for s in profile.samples()]
    frames = next(profile.filter(symbol="leaf").samples()).frames
    assert [(frame.name, frame.inlined) for frame in frames[:4]] == [
        ("spin_for", True),
        ("leaf", False),
        ("mid", False),
        ("main", False),
    ]
    assert frames[2].file.endswith("app.c") and frames[2].line == frames[1].line + 1
    assert profile.top(1)[0].name == "leaf" and profile.callers("leaf")[0].name == "mid"
