"""The flags that change a profile before it is tabulated, and the listings that are no tables."""

import re
from collections import Counter

import pytest
from support.memory_accesses import L1_HIT, RAM_HIT, accesses
from support.namesakes import namesakes
from support.perfdata_builder import KERNEL_START, PerfDataBuilder
from support.programs import compile_program
from support.tools import reperf, run, tool

from reperf.cli.main import main
from reperf.perfdata.constants import Feature, ReadFormat, RecordType


@pytest.fixture
def data(program):
    data = program.recording().kernel()
    program.add(data, "main again mid leaf", period=50)
    program.add(data, "main mid other", period=30)
    data.sample(7, 0x1234, callers=[program.address("main")], period=15)
    return data.sample(
        7, program.address("again"), callers=[0x99, program.address("main")], period=5
    )


@pytest.fixture
def rows(report):
    def rows_of(data, flags):
        text = report(data, "-q", "--no-inline", "-g", "none", *flags.split()).out
        return [" ".join(line.replace("[.]", "").split()) for line in text.splitlines() if line]

    return rows_of


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-s parent -p mid|again", ["80.00% mid", "15.00% [other]", "5.00% again"]),
        ("-s sym -p ^ag -x", ["50.00% leaf again", "5.00% again again"]),
        ("-s comm -x", []),
        ("-s sym --ignore-callees mid|again --percent-limit 20", ["55.00% again", "30.00% mid"]),
        ("-s sym -U", ["58.82% leaf", "35.29% other", "5.88% again"]),
        ("-s comm --symbol-filter ea", ["50.00% app"]),
        ("-s sym oth --percentage relative", ["100.00% other"]),
    ],
)
def test_own_time(data, rows, flags, expected):
    assert rows(data, f"--no-children {flags}") == expected


def test_ignored_callees_have_no_rows_under_children_either(data, rows):
    assert rows(data, "-s sym --ignore-callees mid --percent-limit 20") == [
        "100.00% 0.00% main",
        "80.00% 80.00% mid",
        "55.00% 5.00% again",
    ]


def test_the_symbol_filter_keeps_callers_with_all_their_time(data, rows):
    assert rows(data, "-s sym --symbol-filter ai") == ["100.00% 0.00% main", "55.00% 5.00% again"]


def test_unresolved_callers_leave_the_trees(data, report):
    assert "5.88% main;again\n" in report(data, "-U", "--no-children", "-g", "folded,caller").out


def test_the_kernels_share_of_a_row(data, rows):
    data.sample(7, KERNEL_START, period=100)
    assert rows(data, "-s comm --show-cpu-utilization --no-children") == [
        "100.00% 50.00% 50.00% app"
    ]


def test_a_hierarchy_sums_its_levels_and_ends_in_trees(data, report):
    text = report(data, "-q", "-H", "-s", "dso,sym", "-g", "folded,20", "--percent-limit", 20).out
    assert [" ".join(line.split()) for line in text.splitlines() if line] == [
        "85.00% app",
        "50.00% [.] leaf",
        "50.00% leaf;mid;again;main",
        "30.00% [.] other",
        "30.00% other;mid;main",
    ]


@pytest.mark.parametrize("key", ["sym", "symoff", "srcline"])
def test_a_lower_level_does_not_join_functions_of_one_name(tmp_path, rows, key):
    data, address = namesakes(tmp_path)
    data.sample(7, address, period=3).sample(8, address, period=1)
    upper = rows(data, f"-H -s {key},comm")[::2]
    assert upper == rows(data, f"--no-children -s {key}")
    assert [row.partition("+")[0] for row in upper] == ["75.00% main", "25.00% main"]


def test_nor_does_it_join_functions_of_one_size(tmp_path, rows):
    data, address = namesakes(tmp_path)
    data.sample(7, address, period=3).sample(8, address, period=1)
    assert rows(data, "-H -s symbol_size,comm")[::2] == rows(data, "--no-children -s symbol_size")


@pytest.mark.parametrize("key", ["weight", "ins_lat"])
def test_an_upper_level_has_the_total_of_all_its_samples(program, rows, key):
    data = accesses(program)
    for name in ("leaf", "leaf", "mid"):
        data.sample(7, program.address(name), weight=5 | 5 << 32)
    assert rows(data, f"-H -s {key},sym") == ["100.00% 15", "66.67% leaf", "33.33% mid"]


def test_latency_counts_threads_that_run_together_once(program, rows):
    assert rows(program.parallel_recording(chains=True), "--latency -s sym") == [
        "100.00% 100.00% 0.00% 0.00% main",
        "60.00% 33.33% 60.00% 33.33% other",
        "40.00% 66.67% 40.00% 66.67% leaf",
    ]


def test_a_recording_that_was_made_for_latency_shows_it_unasked(program, rows):
    data = program.parallel_recording()
    assert rows(data, "-s sym")[0] == "66.67% leaf"
    data.features[Feature.CMDLINE] = data.pack("II16s", 1, 16, b"--latency")
    assert rows(data, "-s sym")[0] == "66.67% 40.00% leaf"


def test_several_recordings_are_regrouped_as_one(data, rows, tmp_path):
    other = data.write(tmp_path / "other.data")
    assert rows(data, f"-i {other} --no-children -s parent -p mid -x -n") == ["80.00% 4 mid"]


def test_only_large_shares_are_coloured(data, report):
    data.sample(7, 0x4321, period=1900)
    text = report(data, "--stdio-color", "--no-children", "-g", "none").out
    assert "\x1b[31m  95.00%\x1b[m" in text
    assert "\x1b[32m   2.50%\x1b[m" in text
    assert "\n     0.25%" in text


def test_memory_rows_are_weighed_by_latency_and_name_variables(program, rows):
    sink = program.address("sink", 0)
    data = accesses(program).mmap(
        7,
        sink & ~0xFFF,
        program.path,
        offset=0x3000,
        size=0x1000,
        prot=3,
        build_id=program.build_id,
    )
    for address, source, weight in ((sink, L1_HIT, 10), (sink, L1_HIT, 15), (0x48, RAM_HIT, 75)):
        data.sample(7, program.address("leaf"), addr=address, source=source, weight=weight)
    assert rows(data, "--mem-mode -n -s mem,symbol_daddr,dso_daddr") == [
        "75.00% 1 RAM hit 0x0000000000000048 [unknown]",
        "25.00% 2 L1 hit sink+0x0 app",
    ]
    assert rows(data, "--mem-mode -s dcacheline")[0] == "75.00% 0x0000000000000040"


def test_a_data_address_is_named_by_what_was_mapped_at_its_time(program, rows):
    data = accesses(program)
    for path, weight in (("/first", 3), ("/second", 1)):
        data.mmap(7, 0x9000_0000, path, prot=3).sample(7, 1, addr=0x9000_0008, weight=weight)
    assert rows(data, "--mem-mode -s dso_daddr") == ["75.00% first", "25.00% second"]


def test_addresses_in_memory_without_names_keep_their_own_rows(program, rows):
    data = accesses(program).mmap(7, 0x9000_0000, "//anon", prot=3)
    for address, weight in ((0x9000_0008, 3), (0x9000_0010, 1)):
        data.sample(7, 1, addr=address, weight=weight)
    assert rows(data, "--mem-mode -s dso_daddr") == ["100.00% anon"]
    assert rows(data, "--mem-mode -s symbol_daddr") == [
        "75.00% 0x0000000090000008",
        "25.00% 0x0000000090000010",
    ]


def test_tasks_are_a_tree_with_what_each_had_mapped_last(report):
    data = PerfDataBuilder().comm(7, "sh").mmap(7, 0x1000, "/sh", size=0x3000).fork(7, 9)
    data.mmap(7, 0x2000, "/over", size=0x2000).fork(7, 8).comm(8, "ls", is_exec=True)
    assert [" ".join(line.split()) for line in report(data, "--mmaps").out.splitlines()[2:]] == [
        "7 7 -1 | sh",
        "1000-2000 r-xp 00000000 0 /sh",
        "2000-4000 r-xp 00000000 0 /over",
        "8 8 7 | ls",
        "9 9 7 | sh",
        "1000-4000 r-xp 00000000 0 /sh",
    ]


def test_the_counts_of_a_thread_add_up_over_cpus(report):
    data = PerfDataBuilder(read_format=ReadFormat.ID).sample(7, 1)
    for count in (40, 2):
        data.record(RecordType.READ, data.pack("iiQQ", 7, 8, count, 100), pid=7)
    assert report(data, "-T").out.endswith("# PID  TID  cpu-clock\n    7    8         42\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("report -p (", "not a regular expression"),
        ("report --mem-mode", "no memory accesses"),
        ("report --latency", "record with --latency"),
        ("report -U --branch-history", "do not apply to branches"),
        ("report -H --tui", "cannot go with --tui"),
        ("script --no-merge-callchains", "perf has --no-merge-callchains"),
        ("report --samples 5", "perf has --samples"),
        ("report -s symbol_daddr -i {0}.copy", "takes one recording"),
        ("report --latency -i {0}.copy", "take one recording"),
        ("report --tasks -i {0}.copy", "takes one recording"),
    ],
)
def test_refusals(data, capsys, tmp_path, line, cause):
    path = data.write(tmp_path / "data")
    data.write(f"{path}.copy")
    assert main([*line.format(path).split(), "-i", str(path)])
    assert cause in capsys.readouterr().err


def test_a_key_that_takes_one_recording_is_refused_before_any_is_read(capsys, tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(b"PERFILE2")
    assert main(["report", "-s", "socket", "-i", str(tmp_path / "a"), "-i", str(tmp_path / "b")])
    (line,) = capsys.readouterr().err.splitlines()
    assert "--sort socket takes one recording" in line


@pytest.mark.heavy
def test_variables_of_a_real_program_are_named_wherever_they_lie(tmp_path, command):
    source = """
        volatile char filled[1 << 16] = {1}, zeroed[1 << 20];
        int main(void) { filled[1 << 15] = zeroed[1 << 19] = 1; return 0; }
    """
    path, app = tmp_path / "perf.data", compile_program(tmp_path / "app", source)
    reperf("record", "-e", "page-faults:u", "-c", 1, "-d", "-o", path, app)
    text, notices = command("mem", "report", "-i", path, "-s", "symbol_daddr,dso_daddr", "-x", ";")
    assert "ld.so.cache" not in notices  # the loader reads it as data
    assert ";[.] filled+0x8000;app\n" in re.sub(" +(?=;|\n)", "", text)
    assert ";[.] zeroed+0x80000;app\n" in re.sub(" +(?=;|\n)", "", text)

    def samples_by_object(keys):
        lines = command("report", "-i", path, "-q", "-t", ";", "-F", f"sample,{keys}").out
        found = Counter()
        for count, name, *_ in (line.split(";") for line in lines.splitlines() if line):
            found[name.strip()] += int(count)
        return found

    assert samples_by_object("dso_daddr") == samples_by_object("dso_daddr,symbol_daddr")


@pytest.mark.heavy
@pytest.mark.parametrize("key", ["symbol_daddr", "dcacheline"])
def test_static_variables_of_one_name_have_their_own_rows(tmp_path, command, key):
    variable = "static volatile char twin[8192] __attribute__((aligned(4096)));"
    (other := tmp_path / "other.c").write_text(variable + "void other(void) { twin[4096] = 1; }")
    source = variable + "void other(void); int main(void) { twin[4096] = 1; other(); }"
    path, app = tmp_path / "perf.data", compile_program(tmp_path / "app", source, other)
    reperf("record", "-e", "page-faults:u", "-c", 1, "-d", "-o", path, app)
    text = command("report", "--mem-mode", "-n", "-i", path, "-s", key).out
    assert re.findall(r"(\d+) +\[\.\] twin\+0x1000 *$", text, re.M) == ["1", "1"]


LIBRARY = """
    volatile char NAME[1 << 20];
    void touch(void) { for (int at = 0; at < 1 << 20; at += 4096) NAME[at] = 1; }
    __asm__(".section .unloaded; .zero 1 << 20; .previous");
"""
HOST = """
    #include <dlfcn.h>
    #include <fcntl.h>
    #include <sys/mman.h>
    int main(int count, char **paths) {
        for (int each = 1; each < count; each++) {
            void *library = dlopen(paths[each], RTLD_NOW);
            ((void (*)(void))dlsym(library, "touch"))();
            dlclose(library);
        }
        volatile char *bytes = mmap(0, 1 << 20, 3, MAP_PRIVATE, open(paths[1], O_RDONLY), 0);
        for (int at = 0; at < 1 << 20; at += 4096) bytes[at] = 1;
    }
"""


@pytest.mark.heavy
@pytest.mark.parametrize("recorder", ["reperf", "perf"])
def test_a_zeroed_variable_is_named_only_while_its_library_is_loaded(tmp_path, command, recorder):
    libraries = [
        compile_program(tmp_path / f"{name}.so", LIBRARY, f"-DNAME={name}", "-shared", "-fPIC")
        for name in ("alpha", "omega")
    ]
    path, host = tmp_path / "perf.data", compile_program(tmp_path / "host", HOST)
    words = "record", "-e", "page-faults:u", "-c", 1, "-d", "-o", path, host, *libraries
    if recorder == "perf":
        run("unshare", "-Urm", tool("perf"), *words)
    else:
        reperf(*words)
    text = command("report", "-i", path, "--stdio", "-q", "-s", "dso,symbol_daddr").out
    found = Counter(re.findall(r"(\S+) +\[\.\] (alpha|omega)\+", text))
    assert set(found) == {("alpha.so", "alpha"), ("omega.so", "omega")}
    assert min(found.values()) >= 255
