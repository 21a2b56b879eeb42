"""Each export, read back by the program that it is for."""

import base64
import gzip
import json
import re
import shutil
import subprocess
import urllib.parse
import urllib.request
from collections import Counter
from pathlib import Path

import pytest
from support.elf_builder import ElfBuilder
from support.go_builder import go_program
from support.known_profile import (
    BUILD_ID,
    CHAINS,
    CLOCK,
    CLOCK_TOTAL,
    FAULTS,
    SHOWN,
    TIDS,
    weights,
)
from support.perfdata_builder import BASIC, PerfDataBuilder
from support.programs import DWARF, PRELUDE, compile_program, perf_record
from support.tools import REPERF, refusal, reperf, run, tool

from reperf.perfdata.constants import AttrFlag, SampleType

FORMATS = ("folded", "pprof", "firefox", "speedscope", "parquet")
CUT = "[cut: stack copy too small]"
ONE_LEAF = "KEEP void leaf(void) { spin_for(30); } int main(void) { leaf(); return 0; }"
heavy = pytest.mark.heavy


def export(kind, recording, folder, *flags, suffix=""):
    path = folder / f"out.{kind}{suffix}"
    reperf("export", "--format", kind, "-i", recording, "-o", path, *flags)
    return path


def folded(recording, *flags):
    lines = reperf("export", "--format", "folded", "-i", recording, *flags).stdout.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines)
    return {tuple(stack.split(";")): int(period) for stack, period in pairs}


def report_total(recording):
    text = reperf("report", "--stdio", "-g", "none", "-i", recording).stdout
    return int(re.search(r"Event count \(approx.\): (\d+)", text)[1])


def pprof(path, *flags):
    return run(tool("go"), "tool", "pprof", "-symbolize=none", *flags, path).stdout


def duckdb(query, path):
    import duckdb

    settings = {"autoinstall_known_extensions": False, "threads": 1}
    return duckdb.connect(config=settings).execute(query, [str(path)]).fetchall()


def firefox_weights(profile):
    found = Counter()
    for thread in profile["threads"]:
        stacks, frames, samples = thread["stackTable"], thread["frameTable"], thread["samples"]
        for table in (each for each in thread.values() if isinstance(each, dict)):
            assert {len(each) for each in table.values() if isinstance(each, list)} == {
                table["length"]
            }
        assert samples["time"] == sorted(samples["time"])
        scale = 10**6 if samples["weightType"] == "tracing-ms" else 1
        for stack, weight in zip(samples["stack"], samples["weight"], strict=True):
            names = []
            while stack is not None:
                function = frames["func"][stacks["frame"][stack]]
                names.append(thread["stringArray"][thread["funcTable"]["name"][function]])
                stack = stacks["prefix"][stack]
            found[thread["name"], *reversed(names)] += round(weight * scale)
    return found


def speedscope_weights(file):
    found = Counter()
    for profile in file["profiles"]:
        assert profile["endValue"] == sum(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            names = (file["shared"]["frames"][frame]["name"] for frame in stack)
            found[profile["name"].rpartition(" (")[0], *names] += weight
    return found


def test_folded_keeps_each_name_in_one_field(known):
    hostile = SHOWN.replace(";", ":").replace(" 12", "_12")
    assert folded(known) == {
        tuple(hostile if name == SHOWN else name.replace(";", ":") for name in stack): period
        for stack, period in weights(CLOCK).items()
    }


def test_one_event_is_written_and_the_others_are_named(known):
    result = reperf("export", "--format", "folded", "-i", known)
    assert "writing cpu-clock; --event can choose page-faults:u" in result.stderr
    assert sorted(folded(known, "-e", "page-faults").values()) == [3, 997]
    assert "cpu-clock, page-faults:u" in refusal(
        "export", "--format=folded", "-i", known, "-ecycles"
    )


def test_filters_apply(known):
    assert sum(folded(known, "--comms", "a b 12").values()) == 4_750_001
    assert "no samples" in refusal("export", "--format", "folded", "-i", known, "--pid", "99")


@pytest.mark.parametrize(("event", "rows"), [("cpu-clock", CLOCK), ("page-faults:u", FAULTS)])
def test_timelines_hold_every_stack_and_weight(known, tmp_path, event, rows):
    firefox = export("firefox", known, tmp_path, "-e", event, suffix=".gz")
    assert firefox_weights(json.loads(gzip.decompress(firefox.read_bytes()))) == weights(rows)
    speedscope = export("speedscope", known, tmp_path, "-e", event)
    assert speedscope_weights(json.loads(speedscope.read_text())) == weights(rows)


@pytest.mark.parametrize("kind", ["folded", "firefox", "speedscope", "parquet"])
def test_a_name_that_ends_in_gz_gets_the_same_bytes_gzipped(known, tmp_path, kind):
    plain = export(kind, known, tmp_path).read_bytes()
    assert gzip.decompress(export(kind, known, tmp_path, suffix=".gz").read_bytes()) == plain


def test_pprof_reads_events_labels_and_mappings(known, tmp_path):
    path = export("pprof", known, tmp_path)
    raw = pprof(path, "-raw")
    assert "cpu-clock/nanoseconds[dflt] page-faults:u_samples/count page-faults:u/count" in raw
    assert f"my (app) [1] {BUILD_ID.hex()}" in raw
    assert "comm:[x;y:z]" in raw and "tid:[8]" in raw and SHOWN in raw
    assert f"of {CLOCK_TOTAL}ns total" in pprof(path, "-top", "-unit=ns")
    assert re.search(r"997 +99.70%.* parse", pprof(path, "-top", "-sample_index=page-faults:u"))


@pytest.mark.parametrize("recordings", [1, 2])
def test_pprof_has_the_start_lines_that_gos_compiler_wants(tmp_path, recordings):
    (tmp_path / "app").write_bytes(go_program(20, 64, False))
    data = PerfDataBuilder(BASIC).comm(7, "app").mmap(7, 0x40_0000, tmp_path / "app")
    recording = data.sample(7, 0x40_1008).write(tmp_path / "perf.data")
    second = ("-i", shutil.copy(recording, tmp_path / "second.data")) if recordings > 1 else ()
    raw = pprof(export("pprof", recording, tmp_path, "--symfs", "/", *second), "-raw")
    found = re.findall(r"(main\.\w) f\.go:(\d+)\S* s=(\d+)", raw)
    assert found == [("main.g", "20", "17"), ("main.f", "10", "7")]


def test_duckdb_reads_a_row_for_each_sample(known, tmp_path):
    path = export("parquet", known, tmp_path)
    rows = duckdb("select event, comm, tid, stack, symbol, period from read_parquet(?)", path)
    assert len(rows) == 11
    found = Counter()
    for event, comm, tid, stack, symbol, period in rows:
        assert (tid, symbol) == (TIDS[comm], stack[0])
        found[comm, *reversed(stack)] += period * (event == "cpu-clock")
    assert +found == weights(CLOCK)


def test_wall_clock_is_running_and_waiting_together(tmp_path):
    flags = AttrFlag.SAMPLE_ID_ALL | AttrFlag.CONTEXT_SWITCH
    data = PerfDataBuilder(CHAINS, flags=flags)
    data.event("context-switches", CHAINS, config=3, sample_period=1).comm(7, "app")
    data.sample(7, 0x10, period=3000, time=10_000).sample(7, 0x20, period=1, event=1, time=20_000)
    data.switch(7, out=True, time=20_000).switch(7, out=False, time=25_000)
    data.sample(7, 0x10, period=3000, time=30_000).write(path := tmp_path / "perf.data")
    assert sum(folded(path, "-e", "offcpu-time").values()) == 5000
    assert sum(folded(path, "-e", "wall-clock").values()) == 11_000
    profile = json.loads(export("firefox", path, tmp_path, "-e", "wall-clock").read_text())
    assert profile["threads"][0]["samples"]["weight"] == [0.003, 0.005, 0.003]


@heavy
def test_pprof_shows_full_stacks_of_a_dwarf_recording(unwound, tmp_path):
    path = export("pprof", unwound, tmp_path)
    traces = pprof(path, "-traces")
    assert re.search(r"leaf\s+wrapper \(inline\)\s+mid\s+main\s", traces)
    assert re.search(r"cut: +stack copy too small", traces)
    assert re.search(r"ms +\d+:.*return leaf\(\) \+ 2", pprof(path, "-list=wrapper"))
    assert f"of {report_total(unwound)}ns total" in pprof(path, "-top", "-unit=ns")


@heavy
@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
def test_pprof_finds_the_programs_instructions(tmp_path, linking):
    program = compile_program(tmp_path / "app", PRELUDE + ONE_LEAF, linking)
    path = export("pprof", perf_record(tmp_path / "perf.data", program), tmp_path)
    listing = pprof(path, "-disasm=leaf", program)
    assert re.search(r"^ +[\d.]+ms +[\d.]+ms +[0-9a-f]+: [A-Z]+", listing, re.MULTILINE), listing


@heavy
def test_every_total_is_the_reports_and_cut_stacks_say_so(unwound, tmp_path):
    total = report_total(unwound)
    firefox = json.loads(export("firefox", unwound, tmp_path).read_text())
    speedscope = json.loads(export("speedscope", unwound, tmp_path).read_text())
    stacks = folded(unwound)
    assert stacks == firefox_weights(firefox) == speedscope_weights(speedscope)
    assert sum(stacks.values()) == total
    assert any("main;mid;wrapper;leaf" in ";".join(stack) for stack in stacks)
    assert {stack[1] for stack in stacks if stack.count("deep") in range(6, 9)} >= {CUT}
    query = "select sum(period), sum(period) filter (cut is not null) from read_parquet(?)"
    cut = sum(period for stack, period in stacks.items() if stack[1].startswith("[cut"))
    assert duckdb(query, export("parquet", unwound, tmp_path)) == [(total, cut)]
    frames = firefox["threads"][0]["frameTable"]
    assert max(frames["inlineDepth"]) > 0 and any(frames["line"])


@heavy
def test_speedscope_loads_its_file(known, tmp_path, tab):
    page = Path(tool("speedscope")).resolve().parents[1] / "dist/release/index.html"
    text = base64.b64encode(export("speedscope", known, tmp_path).read_bytes()).decode()
    (script := tmp_path / "load.js").write_text(
        f"speedscope.loadFileFromBase64('a.json', '{text}')"
    )
    tab.open(page, f"#localProfilePath={script}&view=sandwich")
    shown = tab.wait_for("document.body.innerText.includes('token') && document.body.innerText")
    assert "a b 12 (7)" in shown
    assert re.search(r"4.75ms \(100%\)\s+0(.00)?ns \(<?0(.01)?%\)\s+main", shown), shown


@heavy
def test_samply_serves_the_file_and_finds_its_libraries(unwound, tmp_path):
    path = export("firefox", unwound, tmp_path, suffix=".json")
    (library,) = (each for each in json.loads(path.read_text())["libs"] if each["name"] == "app")
    symbols = run(tool("nm"), library["path"]).stdout
    address = int(re.search(r"(\w+) T leaf", symbols)[1], 16)
    command = [tool("samply"), "load", "--no-open", "--address", "127.0.0.1", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = urllib.parse.unquote(server.stdout.readline())
            base = re.search(r"symbolServer=(http://127.0.0.1\S+)", link)[1]
            query = {"memoryMap": [["app", library["breakpadId"]]], "stacks": [[[0, address]]]}
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{base}/symbolicate/v5", json.dumps(query).encode()) as reply:
                assert json.load(reply)["results"][0]["stacks"][0][0]["function"] == "leaf"
        finally:
            server.kill()


@heavy
def test_odd_thread_names_and_paths_lose_no_sample(tmp_path):
    source = (
        PRELUDE
        + """
        #include <pthread.h>
        #include <sys/prctl.h>
        KEEP void *work(void *name) { prctl(PR_SET_NAME, name); spin_for(40); return 0; }
        int main(void) {
            pthread_t other;
            pthread_create(&other, 0, work, "x;y:z");
            pthread_join(other, 0);
            return !!work("a b 12");
        }"""
    )
    program = compile_program(tmp_path / "my app (1) [x]", source, "-pthread")
    recording = perf_record(tmp_path / "perf.data", program, *DWARF)
    stacks = folded(recording)
    assert {stack[0] for stack in stacks if "work" in stack} >= {"a b 12", "x:y:z"}
    periods = run(tool("perf"), "script", "-G", "-F", "period", "-i", recording).stdout.split()
    assert sum(stacks.values()) == sum(map(int, periods))


@heavy
def test_bursts_of_faults_are_weighed_by_period(tmp_path):
    source = (
        PRELUDE
        + """
        #include <sys/mman.h>
        static inline __attribute__((always_inline)) void touch(long pages) {
            volatile char *memory = mmap(0, pages << 12, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            madvise((void *)memory, pages << 12, MADV_NOHUGEPAGE);
            for (long page = 0; page < pages; page++) memory[page << 12] = 1;
            munmap((void *)memory, pages << 12);
        }
        KEEP void burst(void) { touch(3000); }
        KEEP void trickle(void) { touch(3); }
        int main(void) {
            for (int round = 0; round < 40; round++) {
                spin_for(1);
                trickle();
                if (round % 10 == 9) burst();
            }
        }"""
    )
    program = compile_program(tmp_path / "faults", source)
    recording = perf_record(tmp_path / "perf.data", program, "-g", event="page-faults:u")
    lines = run(tool("perf"), "script", "-G", "-F", "period,ip,sym", "-i", recording).stdout
    samples = [line.split() for line in lines.splitlines()]
    assert len({sample[0] for sample in samples}) > 1
    burst = sum(int(sample[0]) for sample in samples if sample[2] == "burst")
    total = report_total(recording)
    assert sum(period for stack, period in folded(recording).items() if "burst" in stack) == burst
    picture = tmp_path / "faults.svg"
    reperf("flamegraph", "-i", recording, "-o", picture)
    assert f"all ({total:,}, 100.00%)" in picture.read_text()
    boxes = re.findall(r"<title>burst \(([\d,]+),", picture.read_text())
    assert sum(int(box.replace(",", "")) for box in boxes) == pytest.approx(burst, rel=0.01)


def test_a_recording_is_never_written_over(known, tmp_path):
    copy = shutil.copy(known, tmp_path / "copy.data")
    assert "is an input" in refusal("export", "--format", "folded", "-i", copy, "-o", copy)
    assert "is a recording" in refusal("flamegraph", "-i", known, "-o", copy)
    assert copy.read_bytes() == known.read_bytes()


def test_a_failure_keeps_the_earlier_output(tmp_path):
    (output := tmp_path / "out").write_text("earlier")
    refusal("export", "--format", "pprof", "-i", tmp_path / "absent.data", "-o", output)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "earlier"


def test_branch_counts_of_several_recordings_add_up(tmp_path):
    app = ElfBuilder(build_id=BUILD_ID).function("f", 0x1000, 0x40).write(tmp_path / "app")
    for start in (0x10000, 0x50000):
        data = PerfDataBuilder(BASIC | SampleType.BRANCH_STACK)
        data.mmap(7, start, str(app), build_id=BUILD_ID)
        data.sample(7, start + 0x1000, branches=[(start + 0x1020, start + 0x1000, 0)])
        data.write(tmp_path / f"{start}.data")
    for kind, line in (("bolt", "B 1020 1000 2 0"), ("autofdo", "1020->1000:2")):
        result = reperf("export", "--format", kind, "--binary", app, "-i", tmp_path)
        assert line in result.stdout.splitlines()


def test_binary_goes_with_the_branch_formats_alone(known):
    assert "--binary" in refusal("export", "--format", "bolt", "-i", known)
    assert "--binary" in refusal("export", "--format", "folded", "--binary", "app", "-i", known)


@heavy
@pytest.mark.parametrize(
    "command",
    [["flamegraph"], *(["export", "--format", each] for each in FORMATS[:-1])],
    ids=" ".join,
)
def test_no_library_is_needed(known, tmp_path, command, minimal):
    """The minimal build writes the same bytes, and the full one imports nothing heavy."""
    arguments = [*command, "-i", known, "-o", "-"]
    full = run(REPERF[0], "-X", "importtime", *REPERF[1:], *arguments, text=False)
    assert not re.search(rb"\| +(pyarrow|distributed|dask|textual|rich|capstone)\n", full.stderr)
    assert run(*minimal, *arguments, text=False).stdout == full.stdout
