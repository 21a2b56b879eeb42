"""`reperf annotate`, beside perf's, and on recordings from other architectures."""

import os
import re
import shutil

import pytest
from support.namesakes import BUILD_ID
from support.perfdata_builder import PerfDataBuilder
from support.programs import compile_program, perf_record, symbol_addresses
from support.symbolizers import system_debug_file
from support.tools import newest_perf, perf, refusal, reperf, run, shared, tool

pytestmark = pytest.mark.heavy

SOURCE = """volatile unsigned sink;
static inline void adding(unsigned n) {
    for (unsigned i = 0; i < n; i++) sink += i;
}
__attribute__((noinline)) void leaf(unsigned n) {
    adding(n);
    for (unsigned i = 0; i < n; i++) sink ^= i; /* \x1b[31m caf\xe9 */
}
int main(int argc, char **argv) {
    leaf(argc * 60000000);
    for (unsigned i = 0; i < 30000000; i++) sink -= i;
}
"""


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotate")
    return perf_record(folder / "perf.data", compile_program(folder / "app", SOURCE), "-N")


def annotate(recording, *flags):
    return reperf("annotate", "-i", recording, *flags).stdout


def cells(text):
    """The first column of each instruction, by address."""
    rows = re.findall(r"^ *([\d.]+) : +([0-9a-f]+):", text, re.M)
    return {int(address, 16): float(cell) for cell, address in rows}


def title(text):
    return re.search(r"^ \w+ +\|.*\n-+$", text, re.M)[0]


def line_shares(text):
    return {int(line): float(share) for share, line in re.findall(r"([\d.]+) app.c:(\d+)", text)}


@pytest.mark.parametrize(
    "flags", [[], ["-n"], ["--show-total-period"], ["--percent-type", "local-hits"]]
)
def test_each_instruction_has_perfs_figure(recording, flags):
    ours = annotate(recording, "--stdio", *flags, "leaf")
    theirs = perf("annotate", "-i", recording, "--stdio", *flags, "leaf").stdout
    assert cells(ours) == cells(theirs)
    assert sum(cells(ours).values()) > 0
    assert title(ours) == title(theirs)


def test_source_lines_have_the_share_of_their_instructions(recording):
    text = annotate(recording, "-s", "leaf")
    shares = line_shares(text)
    assert set(shares) == {3, 7}
    expected = dict.fromkeys(shares, 0)
    for line, block in re.findall(r": app.c:([37])  for .*\n((?: *[\d.]+ :.*\n)+)", text):
        expected[int(line)] += sum(cells(block).values())
    assert shares == pytest.approx(expected, abs=0.1)
    assert "\x1b" not in text
    assert r"sink ^= i; /* \x1b[31m" in text


def test_flags_choose_what_a_row_shows(recording):
    text = annotate(recording, "--no-source", "-l", "-P", "--asm-raw", "leaf")
    assert "sink ^= i" not in text
    path = re.escape(str(recording.parent / "app.c"))
    assert re.search(rf"\d :   \w+:   [0-9a-f]{{2}} .* // {path}:7$", text, re.M)
    assert "app.c" not in annotate(recording, "--no-source", "leaf")


def functions(text):
    return re.findall(r"^ +: [0-9a-f]{16} <(.*)>:$", text, re.M)


def test_without_a_symbol_the_heaviest_functions_come_first(recording):
    shown = functions(annotate(recording))
    assert shown[0] == "leaf"
    assert "main" in shown
    assert functions(annotate(recording, "--percent-limit", "45")) == ["leaf"]


@pytest.mark.parametrize("kind", ["global-period", "global-hits"])
def test_global_shares_are_those_of_perfs_report(recording, kind):
    report = perf("report", "-i", recording, "--stdio", "--sort", "sym").stdout
    expected = float(re.search(r"([\d.]+)% +\[\.\] leaf", report)[1])
    text = annotate(recording, "--percent-type", kind, "leaf")
    assert sum(cells(text).values()) == pytest.approx(expected, abs=0.1)


def test_an_inlined_function_leads_to_its_host(recording):
    assert functions(annotate(recording, "adding")) == ["leaf"]


def brief_rows(text):
    """The first column, label, arrow and jump target of each instruction."""
    pattern = r"^(?:[A-Z]\w+| *([\d.]*)) +(?:(\w+): )? *([↑↓→←]?) [a-z]\w* *(\w*)"
    rows = re.findall(pattern, text.split("\n", 2)[2], re.M)
    return [(cell, label, arrow, arrow and target) for cell, label, arrow, target in rows]


@pytest.mark.parametrize("arguments", [["leaf"], ["-n", "main"], ["--show-total-period", "leaf"]])
def test_stdio2_has_perfs_figures_labels_and_arrows(recording, arguments):
    flags = ("--stdio2", "--no-source", *arguments)
    ours, theirs = annotate(recording, *flags), newest_perf("annotate", "-i", recording, *flags)
    assert ours.splitlines()[:2] == theirs.stdout.splitlines()[:2]
    assert brief_rows(ours) == brief_rows(theirs.stdout)
    assert {"↑", "←"} <= {arrow for _, _, arrow, _ in brief_rows(ours)}
    assert "sink(%rip)" in ours


def test_only_hot_lines_are_coloured(recording):
    text = annotate(recording, "--stdio-color", "always", "leaf")
    assert re.sub(r"\x1b\[\d*m", "", text) == annotate(recording, "leaf")
    assert min(map(float, re.findall(r"\x1b\[31m *([\d.]+)", text))) >= 5


def test_a_name_that_matches_nothing_gets_candidates(recording):
    for typed in ("leef", "LEAF", "ea", "Tree::leaf(int)"):
        assert "; did you mean 'leaf'" in refusal("annotate", "-i", recording, typed)
    assert "the hottest are 'leaf', 'main'" in refusal("annotate", "-i", recording, "xyzzy")
    assert "'_start' itself" in refusal("annotate", "-i", recording, "_start")


def test_a_function_without_a_name_goes_by_its_offset(recording, tmp_path):
    run(tool("strip"), recording.parent / "app", "-o", tmp_path / "app")
    flags = ("--symfs", f"{tmp_path},flat")
    rows = reperf("report", "-i", recording, "--stdio", "-q", "-s", "sym", *flags).stdout
    hottest = re.search(r"0x\w+", rows)[0]
    assert cells(annotate(recording, *flags, hottest)) == cells(annotate(recording, "leaf"))


def test_refusals_name_the_cause(recording, tmp_path):
    assert "no samples in 'absent'" in refusal("annotate", "-i", recording, "absent")
    assert "--prefix" in refusal("annotate", "-i", recording, "--prefix-strip", "1")
    assert "--tui needs a terminal" in refusal("annotate", "-i", recording, "--tui")


def test_moved_sources_are_found_by_prefix_however_they_were_saved(recording, tmp_path):
    moved = tmp_path / "app.c"
    moved.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    flags = ("-i", recording, "--prefix", tmp_path, "--prefix-strip", 99, "leaf")
    result = reperf("annotate", *flags)
    assert result.stdout == annotate(recording, "leaf")
    (warning,) = result.stderr.splitlines()
    assert "newer than its binary" in warning

    moved.unlink()
    os.mkfifo(moved)
    assert re.search(r": app.c:7$", annotate(recording, *flags[2:]), re.M)


def test_sources_outside_symfs_are_not_read(recording, tmp_path):
    shutil.copy(recording.parent / "app", tmp_path)
    text = annotate(recording, "--symfs", f"{tmp_path},flat", "leaf")
    assert set(line_shares(text)) == {3, 7}
    assert "sink ^= i" not in text


def test_a_debug_file_alone_gives_names_but_no_instructions(recording, tmp_path):
    app = recording.parent / "app"
    debug = tmp_path / system_debug_file(app).relative_to("/")
    debug.parent.mkdir(parents=True)
    run(tool("objcopy"), "--only-keep-debug", app, debug)
    assert "cannot annotate leaf" in refusal(
        "annotate", "-i", recording, "--symfs", tmp_path, "leaf"
    )


FOREIGN = {
    "arm64/dwarf": r"b\.\w+ ",
    "armhf/debugframe": r"bne ",
    "armhf/exidx": r"bne ",
    "riscv64/dwarf": r"bnez? ",
    "s390x/dwarf": r"brctg? ",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_other_architectures_show_the_loop_with_all_of_its_samples(name):
    data = shared(f"recordings/foreign/{name}.data")
    text = annotate(data, "--symfs", data.parent / "symfs", "-n", "signal_spin")
    expected = data.with_suffix(".report.txt").read_text()
    total = len(re.findall(r" cpu-clock:", data.with_suffix(".script.txt").read_text()))
    percent = float(re.search(r"([\d.]+)% .* signal_spin", expected)[1])
    assert sum(cells(text).values()) == round(percent * total / 100)
    assert re.search(FOREIGN[name] + r".*<signal_spin\+0x", text)
    assert ".byte" not in text


def test_a_name_means_one_function_for_all_events(tmp_path):
    source = 'extern "C" void f() {} template <class T> T f(T x) { return x; } template int f(int);'
    flags = ("-g0", "-no-pie", f"-Wl,--build-id=0x{BUILD_ID.hex()}")
    app = compile_program(
        tmp_path / "app", source + "int main() {}", *flags, compiler="g++", suffix=".cc"
    )
    symbols = symbol_addresses(app)
    data = PerfDataBuilder().event("task-clock", config=1)
    data.mmap(7, 0x400000, str(app), build_id=BUILD_ID)
    data.sample(7, symbols["f"]).sample(7, symbols["_Z1fIiET_S0_"], event=1)
    text = annotate(data.write(tmp_path / "perf.data"), "--stdio", "f")
    assert min(cells(text)) == symbols["f"]
    assert "task-clock" not in text
