"""Probes by line, with variables, and at USDT markers: what perf plans, and the values fetched."""

import re

import pytest
from support.breakpoints import plan
from support.probes import add
from support.programs import compile_program
from support.recording import running
from support.tools import refusal, reperf, run, tool, unavailable, unshare
from support.tracefs import traced_reperf, with_tracefs

SOURCE = r"""#define KEEP __attribute__((noinline))
struct node { int x; long y; char *name; unsigned low:3, high:5; struct node *next; short at[4]; };
volatile int sink; int total = 7;
static inline __attribute__((always_inline)) void bump(int by) {
    sink += by;
}
KEEP int target(int number, const char *text, struct node *p, unsigned char c, int e, int f, int g)
{
    int twice = number * 2;
    sink = twice;

    bump(number);
    for (int i = 41; i < 42 + sink - sink; i++)
        sink = i + text[0] + p->x + c + e + f;
    return g - number;
}
int main(void) {
    struct node node = {1, -2, "n", 5, 9, &node, {1, 2, 3, 4}};
    __asm__ volatile("" : : "r"(&node) : "memory");
    target(-3, "hi", &node, 200, 4, 5, 6);
    return 0;
}
"""

MARKERS = r"""#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
unsigned short app_tick_semaphore __attribute__((section(".probes")));
unsigned short app_done_semaphore __attribute__((section(".probes")));
int total = 7;
__attribute__((noipa)) void work(int number, long *p) {
    if (app_tick_semaphore) DTRACE_PROBE2(app, tick, number, p[1]);
}
int main(void) {
    long pair[] = {1, 2};
    work(-3, pair);
    DTRACE_PROBE2(app, done, total, 5);
}
"""

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("variables") / "app", SOURCE)


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    if run(tool("gcc"), "-E", "-", input="#include <sys/sdt.h>", check=False).returncode:
        unavailable("systemtap-sdt-dev is not installed")
    return compile_program(tmp_path_factory.mktemp("markers") / "app", MARKERS)


def perf_probe(program, *arguments):
    cache = ("--buildid-dir", program.parent / "cache")
    return with_tracefs(tool("perf-new"), *cache, "probe", "-x", program, *arguments).stdout


def values_fetched(program, group, *probes):
    add(program, *(f"{group}:p{number}={text}" for number, text in enumerate(probes)))
    recording = program.with_name("perf.data")
    traced_reperf("record", "-N", "-e", f"{group}:*", "-o", recording, program)
    return re.findall(r" (\w+=\S+)", reperf("script", "-i", recording, "-F", "trace").stdout)


@pytest.mark.parametrize(
    "text",
    [
        "target:3 twice",
        "target@app.c:3",
        "target:0",
        "target $params",
        "target text:string n=number:x32 p->y p->name:string p->next->x",
        "bump by",
    ],
)
def test_the_plan_equals_perfs(program, text):
    assert plan(program, text) == perf_probe(program, "-D", text).splitlines()


@pytest.mark.parametrize(
    "flags",
    ["gcc -O2", "gcc -O0", "gcc -gdwarf-4", "clang-19 -O2", "clang-19 -O0"],
)
def test_variables_have_the_values_that_the_program_gave_them(tmp_path, group, flags):
    source = SOURCE.replace("noinline", "noinline, used")
    compiler, flag = flags.split()
    program = compile_program(tmp_path / "app", source, flag, compiler=compiler)
    fields = "p->y p->name:string p->low p->high p->next->x p->at[2]"
    entry = f"target number text:string c=c:u total {fields}"
    values = values_fetched(program, group, entry, "target:3 twice g", "bump by")
    assert " ".join(values) == (
        'number=-3 text_string="hi" c=200 total=7 y=-2 name="n" low=5 high=9 x=1 at=3 '
        "twice=-6 g=6 by=-3"
    )


def test_a_variable_is_in_scope_only_in_its_block(tmp_path):
    program = compile_program(tmp_path / "app", SOURCE, "-O0")
    assert " i=" in plan(program, "target:7 i")[0]
    assert "no variable 'i'" in refusal("probe", "-n", "-x", program, "target:3 i")


def test_a_parameter_that_optimized_code_has_yet_to_store_is_never_fetched(tmp_path):
    source = "void use(int *); void f(int n) { use(0); use(&n); }"
    library = compile_program(tmp_path / "lib.so", source, "-shared", "-fno-var-tracking")
    assert "has yet to store it" in refusal("probe", "-n", "-x", library, "f n")


def test_the_listing_numbers_each_line_that_perf_does(program):
    ours = reperf("probe", "-x", program, "-L", "target").stdout.splitlines()
    theirs = perf_probe(program, "-L", "target").splitlines()
    assert ours[0] == theirs[0] == f"<target@{program}.c:0>"
    assert [line[9:] for line in ours[1:]] == SOURCE.splitlines()[6:16]
    assert {line for line in theirs[1:11] if line[:7].strip()} <= set(ours)
    for line in ours[1:]:
        if line[:7].strip():
            assert plan(program, f"target:{int(line[:7])}")


@pytest.mark.parametrize(
    ("lines", "numbers"), [("target:3+3", ["3", "", "5"]), ("app.c:10-12", ["10", "", "12"])]
)
def test_a_range_of_lines_is_listed(program, lines, numbers):
    listing = reperf("probe", "-x", program, "-L", lines).stdout.splitlines()
    assert [line[:7].strip() for line in listing[1:]] == numbers


@pytest.mark.parametrize(
    "flags", [["target"], ["target:3", "--externs"], ["bump"], ["target", "--filter", "t*|!?*&c"]]
)
def test_variables_are_listed_as_by_perf(program, flags):
    assert reperf("probe", "-x", program, "-V", *flags).stdout == perf_probe(program, "-V", *flags)


@pytest.mark.parametrize("flags", [["-D", "target number"], ["--funcs=ma*|t*&!*al"]])
def test_definitions_and_filters_are_perfs(program, flags):
    assert reperf("probe", "-x", program, *flags).stdout == perf_probe(program, *flags)


def test_inlined_copies_can_be_left_out(program):
    assert "no function 'bump'" in refusal("probe", "-x", program, "--no-inlines", "-D", "bump")


def test_a_moved_source_is_listed(program, tmp_path):
    (tmp_path / "app.c").write_text(SOURCE.replace("twice", "moved"))
    result = reperf("probe", "-x", program, "-L", "target", "-s", tmp_path)
    assert "sink = moved" in result.stdout
    assert "newer than its binary" in result.stderr


def test_a_containers_file_is_probed_and_not_ours_at_its_path(program, marked):
    script = f"mount --bind {marked} {program} && echo && cat"
    with running(*unshare(), "sh", "-c", script) as inside:
        flags = ("-x", program, "--target-ns", inside.pid, "-D", "work")
        path, offset = reperf("probe", *flags).stdout.split()[1].split(":")
    assert path == f"/proc/{inside.pid}/root{program}"
    assert plan(marked, "work")[0].endswith(offset)


def test_a_marker_is_planned_as_by_perf(marked):
    with_tracefs(
        tool("perf-new"), "--buildid-dir", marked.parent / "cache", "buildid-cache", "-a", marked
    )
    theirs = perf_probe(marked, "-D", "%sdt_app:tick").splitlines()
    assert plan(marked, "sdt_app:tick") == plan(marked, "%tick") == theirs
    assert [line.split()[0] for line in plan(marked, "%*")] == ["p:sdt_app/done", "p:sdt_app/tick"]


def test_markers_fire_with_their_arguments(marked, group):
    """`tick` needs its semaphore. perf leaves out the global and the constant of `done`."""
    values = values_fetched(marked, group, "sdt_app:tick", "sdt_app:done")
    assert values == ["arg1=-3", "arg2=2", "arg1=7", "arg2=5"]
