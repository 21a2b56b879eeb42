"""What the page holds, and that its figures are `report`'s. One engine is enough for that."""

import random
import re
import shlex
import struct

import pytest
from support.elf_builder import ElfBuilder
from support.flame_page import FlamePage
from support.known_profile import CHAINS
from support.perfdata_builder import PerfDataBuilder
from support.programs import DWARF, PRELUDE, compile_program, perf_record
from support.tracefs import format_file, tracing_data
from support.wait_builder import WaitBuilder

import reperf
from reperf.perfdata.constants import AttrFlag, EventType, Feature, SampleType
from reperf.views.flame import timeline

pytestmark = pytest.mark.heavy

MS = 1_000_000


@pytest.fixture
def show(tab, tmp_path):
    yield lambda path, *flags: FlamePage(tab, tmp_path / "page.html", "-i", path, *flags)
    requests = [event["request"]["url"] for event in tab.seen("Network.requestWillBeSent")]
    assert len([url for url in requests if not url.startswith("data:")]) == 1
    assert not tab.seen("Runtime.exceptionThrown") and not tab.seen("Log.entryAdded")


@pytest.fixture(scope="module")
def threaded(program, tmp_path_factory):
    """Two threads for two seconds, with recursion, inlined calls and skid."""
    choose = random.Random(1)
    data = program.recording().fork(7, 7, tid=8).comm(7, "it's", tid=8)
    for number in range(1000):
        chain = ["main", *["again"] * choose.randrange(3), "mid", choose.choice(("leaf", "other"))]
        *callers, leaf = chain[: choose.choice((2, 3, 9, 9))]
        ip = program.address(leaf, choose.randrange(program.extents[leaf][1]))
        chain = [2**64 - 512, ip, *(program.address(name) for name in reversed(callers))]
        data.sample(
            7,
            program.address("other") if number % 20 == 0 else ip,
            chain=chain,
            tid=choose.choice((7, 8)),
            time=5000 * MS + number * 2 * MS,
            period=choose.randrange(1, MS),
        )
    return data.write(tmp_path_factory.mktemp("threaded") / "perf.data")


@pytest.fixture
def waiting(tmp_path):
    """Thread 7 waits from 100 ms, is woken by thread 8 at 700 ms, and runs again at 800 ms."""
    app = ElfBuilder(build_id=b"12345678")
    for number, name in enumerate(("work", "lock", "unlock")):
        app.function(name, 0x1000 + 0x10 * number)
    data = PerfDataBuilder(CHAINS, flags=AttrFlag.SAMPLE_ID_ALL | AttrFlag.CONTEXT_SWITCH)
    data.event("context-switches", CHAINS, config=3, sample_period=1)
    data.event("sched:sched_waking", CHAINS | SampleType.RAW, type=EventType.TRACEPOINT, config=7)
    fields = (
        ("unsigned char common_flags", 2, 1, 0),
        ("int common_pid", 4, 4, 1),
        ("pid_t pid", 8, 4, 1),
    )
    formats = tracing_data(format_file('"%d", REC->pid', *fields, name="sched_waking"))
    data.features[Feature.TRACING_DATA] = formats.replace(b"test\0", b"sched\0", 1)
    data.comm(7, "reader").mmap(7, 0x5000, str(app.write(tmp_path / "app")), build_id=b"12345678")
    data.fork(7, 7, tid=8).comm(7, "writer", tid=8)
    for tick in range(100):
        time = (1000 + 10 * tick) * MS + 12_345
        data.sample(7, 0x6004, tid=8, time=time, period=10 * MS)
        if tick == 10:
            data.sample(7, 0x6014, time=time, period=1, event=1).switch(7, out=True, time=time + 1)
        elif tick == 70:
            raw = struct.pack("<4xii", 8, 7)
            data.sample(7, 0x6024, tid=8, time=time, period=1, event=2, raw=raw)
        elif tick == 80:
            data.switch(7, out=False, time=time)
        elif not 10 < tick < 80:
            data.sample(7, 0x6004, time=time, period=10 * MS)
    return data.write(tmp_path / "perf.data")


def assert_equals_report(page, command, recording, event):
    flags = shlex.split(page.value(f"{page.button('Copy flags')}.title").partition(": ")[2])
    text = command("report", "--stdio", "-i", recording, "-s", "sym", "-g", "none", *flags).out
    (section,) = (part for part in text.split("# Samples") if f"event '{event}'" in part)
    rows = (line.split(None, 3) for line in section.splitlines() if line.startswith(" "))
    expected = {name.strip(): (own, total) for total, own, _, name in rows}
    assert {row[4]: (row[0] or "0.00%", row[2]) for row in page.table()} == expected
    total = int(re.search(r"Event count \(approx.\): (\d+)", section)[1])
    assert page.value("page.samples.total") == pytest.approx(total, abs=1)


@pytest.mark.parametrize("most_rows", [timeline.MOST_ROWS, 100])
def test_a_range_and_a_thread_have_the_reports_figures(
    show, command, threaded, monkeypatch, most_rows
):
    monkeypatch.setattr(timeline, "MOST_ROWS", most_rows)
    page = show(threaded)
    assert page.value("page.timeline.time.slice") == (50 if most_rows == 100 else 5) * MS
    page.tab.drag(page.on_track("app 7", 0.21), page.on_track("app 7", 0.68))
    assert_equals_report(page, command, threaded, "cpu-clock")
    page.tab.click(*page.on_track("it's 8", -0.1))
    assert "it's (8)" in page.value("document.getElementById('thread').selectedOptions[0].text")
    assert_equals_report(page, command, threaded, "cpu-clock")


@pytest.mark.parametrize("name", ["pool,1", "file:///absent", "-x", "tab\t"])
def test_the_flags_choose_a_thread_of_any_name(show, command, program, tmp_path, name):
    data = program.recording().fork(7, 7, tid=8).comm(7, name, tid=8)
    for number in range(100):
        function, tid = ("leaf", 7) if number % 2 else ("other", 8)
        data.sample(7, program.address(function), tid=tid, time=(5000 + number) * MS)
    page = show(path := data.write(tmp_path / "perf.data"))
    page.tab.drag(page.on_track("app 7", 0.2), page.on_track("app 7", 0.7))
    page.choose("thread", name[:3])
    assert_equals_report(page, command, path, "cpu-clock")


def test_callers_callees_and_the_inverted_graph(show, threaded):
    page, profile = show(threaded), reperf.open(threaded)
    total = profile.events[0].period
    page.value(
        "[...document.querySelectorAll('#rows tr')].find((r) => /again/.test(r.innerText)).click()"
    )
    beside = [*profile.callers("again"), *profile.callees("again")]
    assert page.table("details") == [[f"{call.period / total:.2%}", call.name] for call in beside]
    page.push("Total")
    assert page.table()[0][4] == "main"
    assert "outer" in page.row(4)
    page.tab.press("l")
    assert set(page.row(4)) == {"leaf", "mid", "other"}
    page.tab.press("l")
    page.tab.press("i")
    assert list(page.row(1)) == [each.name for each in profile.top() if each.self]


def states(page, share):
    """How much of one slice the reader ran, waited for a CPU and was blocked."""
    track = "page.timeline.tracks.items.find(({name}) => name === 'reader 7')"
    levels = f"page.timeline.tracks.levels({track})"
    return page.value(f"{levels}.map((each) => each[Math.floor({share} * each.length)])")


def test_a_wait_that_was_filtered_out_does_not_pass_for_running(show, waiting):
    page = show(waiting, "--ignore", "^lock")
    assert [states(page, share) for share in (0.05, 0.4)] == [[1, 0, 0], [0, 0, 0]]


def test_a_wait_is_cut_at_the_range_and_leads_to_its_waker(show, command, waiting):
    page = show(waiting, "--event", "wall-clock")
    page.tab.drag(page.on_track("reader 7", 0.05), page.on_track("reader 7", 0.43))
    assert_equals_report(page, command, waiting, "wall-clock")
    assert [states(page, share) for share in (0.05, 0.4, 0.75)] == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]
    page.tab.click(*page.on_track("reader 7", 0.5))
    assert "Blocked for 600 ms · Waited for a CPU for 100 ms · Woken by writer 8" in page.text(
        "details"
    )
    assert page.table("details") == [["lock"], ["unlock"]]
    page.push("Go to the waker")
    assert (page.row(1), page.text("summary")) == ({"work": 100}, "710 ms in 71 samples")


def test_a_wait_is_the_own_time_of_the_function_that_stopped(show, tmp_path):
    data = WaitBuilder(tmp_path, "lock", "work")
    data.run(7, 0, 10, "work")
    data.sleep(7, 10, 90, "futex_wait lock")
    data.run(7, 90, 100, "work")
    page = show(data.save(), *data.symbol_flags, "--event", "wall-clock")
    page.tab.press("i")
    assert list(page.row(1)) == ["lock", "work"]


def test_inlined_matches_count_in_an_inverted_zoom(show, threaded):
    page = show(threaded)
    page.tab.press("i")
    page.tab.click(*page.middle("leaf"))
    assert not page.search("outer").endswith(" 0.00% of the zoom")


def test_a_wait_without_a_waker_says_why(show, tmp_path):
    data = WaitBuilder(tmp_path, "lock", "work", wake_ups=False)
    data.thread(7, "reader")
    data.run(7, 0, 10, "work")
    data.sleep(7, 10, 90, "lock")
    data.run(7, 90, 100, "work")
    page = show(data.save(), *data.symbol_flags)
    page.tab.click(*page.on_track("reader 7", 0.5))
    assert "This recording has no wake-ups" in page.text("details")


def test_the_page_says_what_its_recording_lacks(show, program, tmp_path):
    data = program.recording(chains=False)
    for _ in range(200):
        program.add(data, "leaf")
    path = data.write(tmp_path / "flat.data")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    notices = show(path).text("notices")
    assert "the recording was cut short" in notices and "has no call chains" in notices


def test_source_lines_only_when_asked_for(show, threaded):
    page = show(threaded, "--source", "--prefix", "/")
    page.tab.press("i")
    page.tab.click(*page.middle("leaf"))
    lines = [text for _, text in page.table("details") if ".c:" in text]
    assert "app.c:3  static inline __attribute__((always_inline)) void inner" in "".join(lines)
    assert show(threaded).value("JSON.stringify(page.graph.head).includes('app.c')") is False


def test_cut_stacks_are_marked_and_explained(show, unwound):
    page = show(unwound)
    assert "app · inlined" in page.tip("wrapper")
    assert "cut stack" in page.tip("[cut: stack copy too small]")
    assert "--call-graph dwarf,32768" in page.text("notices")


def test_guessed_frames_are_marked(show, command, tmp_path):
    source = (
        PRELUDE
        + """
        KEEP int leaf(void) { spin_for(40); return sink; }
        KEEP int mid(void) { return leaf() + 1; }
        int main(void) { sink = mid(); }"""
    )
    flags = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
    program = compile_program(tmp_path / "app", source, *flags)
    recording = perf_record(tmp_path / "perf.data", program, *DWARF)
    assert "guessed" in show(recording).tip("main")
    command("flamegraph", "-i", recording, "-o", tmp_path / "a.svg")
    assert "guessed)</title>" in (tmp_path / "a.svg").read_text()
    assert reperf.open(recording).to_arrow()["guessed"].to_pylist().count(True) > 10


def test_the_name_is_copied_and_the_theme_changes(show, known):
    page = show(known)
    page.value("void (navigator.clipboard.writeText = async (text) => { window.copied = text; })")
    page.tip("render")
    page.tab.press("c")
    assert page.value("copied") == "render"
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.value(background) == "rgb(255, 255, 255)"
    page.push("◐")
    assert page.value(background) == "rgb(21, 23, 27)"


def test_a_notebook_shows_the_page(tab, known, tmp_path):
    (path := tmp_path / "notebook.html").write_text(reperf.open(known)._repr_html_())
    tab.open(path)
    (inner := tmp_path / "inner.html").write_text(
        tab.value("document.querySelector('iframe').srcdoc")
    )
    tab.open(inner)
    summary = "loaded.then(() => document.getElementById('summary').textContent)"
    assert tab.value(summary) == "10 ms in 7 samples"
