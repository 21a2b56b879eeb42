import re
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.probes import add, defined
from support.programs import compile_program
from support.tools import REPERF, refusal, reperf, run
from support.tracefs import traced_reperf, without_tracefs

from reperf.errors import ReperfError, UsageError
from reperf.kernel.probes.addresses import ProbedBinary
from reperf.kernel.probes.syntax import parse_probe
from reperf.objects.options import SymbolOptions

SOURCE = r"""#define KEEP __attribute__((noinline))
static volatile int sink;
static inline __attribute__((always_inline)) void bump(int by) {
    sink += by;
    sink ^= 5;
}
KEEP int target(int number) { sink = 1; bump(number); return -number; }
KEEP static int cloned(int unused, int number) { return sink + number; }
KEEP int often(int number) { return target(number) + cloned(0, number); }
KEEP int seldom(int number) { sink = 2; bump(number); return target(number) + 1; }
int main(void) {
    for (int number = 0; number < 1000; number++)
        sink = number < 900 ? often(number) : seldom(number);
    return 0;
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("probe") / "app", SOURCE, "-no-pie")


def test_each_copy_of_a_function_or_line_is_probed(program, group):
    points = {"entry": "target", "inlined": "bump", "line": "app.c:5", "clone": "cloned"}
    add(program, *(f"{group}:{name}={point}" for name, point in points.items()))
    csv = traced_reperf("stat", "-x,", "-e", f"{group}:*", program).stderr
    counts = {name: int(count) for count, name in re.findall(r"(\d+),,\w+:(\w+)", csv)}
    assert counts == {"entry": 1000, "inlined": 1100, "line": 1100, "clone": 900}


@pytest.mark.heavy
def test_1000_calls_give_1000_samples_with_their_callers(program, group, tmp_path):
    add(program, f"{group}:entry=target", f"{group}:exit=target%return result=$retval:s32")
    flags = ("-e", f"{group}:*", "--call-graph", "dwarf,1024", "-m", "8M")
    traced_reperf("record", *flags, "-o", tmp_path / "perf.data", program)
    script = ("script", "-i", tmp_path / "perf.data", "--no-inline", "-F", "event,trace,ip,sym")
    samples = reperf(*script).stdout.strip().split("\n\n")
    entries = [sample for sample in samples if f"{group}:entry" in sample]
    stacks = Counter(" ".join(re.findall(r"\n\s+\w+ (\w+)", sample)[:3]) for sample in entries)
    assert stacks == {"target often main": 900, "target seldom main": 100}
    results = re.findall(r" result=(\S+)", "\n".join(samples))
    assert list(map(int, results)) == list(range(0, -1000, -1))


def test_probes_are_listed_numbered_and_removed(program, group):
    add(program, f"{group}:a=target%return $retval", f"{group}:b=often")
    assert "already exists" in add(program, f"{group}:b=seldom", check=False).stderr
    traced_reperf("probe", "-f", "-x", program, f"{group}:b=seldom")
    assert [
        " ".join(line.split())
        for line in traced_reperf("probe", "-l", f"{group}:*").stdout.splitlines()
    ] == [
        f"{group}:a (on target%return in {program} with arg1=$retval)",
        f"{group}:b (on often in {program})",
        f"{group}:b_1 (on seldom in {program})",
    ]
    traced_reperf("probe", "-d", f"{group}:b*")
    assert defined(group) == ["a"]


def test_a_new_probe_is_described_by_the_name_that_was_asked_for(tmp_path, group):
    source = 'int main(void) { return 0; }\nint _other(void) __attribute__((alias("main")));'
    program = compile_program(tmp_path / "app", source)
    for name in "main", "_other":
        assert f"(on {name} in {program})" in add(program, f"{group}:{name}={name}").stderr


def test_a_probe_that_the_kernel_refuses_leaves_none_behind(program, group):
    result = add(program, f"{group}:good=bump", f"{group}:bad=target %nonsense", check=False)
    assert (result.returncode, defined(group)) == (1, [])
    assert "Invalid register name" in result.stderr


def test_points_and_names_are_perfs(program):
    offset = re.search(r"<target> \(File Offset: (\w+)\):", run("objdump", "-dF", program).stdout)[
        1
    ]
    plan = reperf("probe", "-n", "-x", program, "-a", "target%return", "-a", "app.c:5").stdout
    first, *copies = plan.splitlines()
    assert first == f"r:probe_app/target__return {program}:{offset}"
    assert [line.split()[0] for line in copies] == ["p:probe_app/bump_L5"] * 2


@pytest.mark.heavy
def test_a_cxx_function_is_found_by_its_qualified_name(tmp_path):
    source = """namespace ns { __attribute__((noipa)) int f(int a, int b) { return a + b; }
                               __attribute__((noipa)) int f(char a) { return a; } }
                int main() { return ns::f(1, 2) + ns::f('a'); }"""
    program = compile_program(tmp_path / "cxx", source, compiler="g++", suffix=".cc")
    for point, copies in (("ns::f", 2), ("ns::f(int, int) %di", 1)):
        assert reperf("probe", "-n", "-x", program, point).stdout.count("/ns_f ") == copies


def test_functions_are_listed(program):
    names = reperf("probe", "-x", program, "-F").stdout.split()
    assert {"main", "often", "target"} < set(names)
    assert not {"sink", "_start"} & set(names)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("probe", "cause"),
    [
        ("target absent", "there is no variable 'absent' here, only: number"),
        ("target number->field", "'number' is not a pointer"),
        ("target%return number", "variables are gone"),
        ("target:2", "has no code for target:2"),
        ("target;sink", "not supported"),
        ("target@other.c", "has no function 'target' in other.c"),
        ("sdt_app:tick", "has no marker"),
        ("absent", "has no function 'absent'"),
        ("sink", "has no function 'sink'"),
        ("app.c:1", "has no code for app.c:1"),
        ("bump%return", "always inlined"),
        ("target+9999", "bytes long"),
        ("1st=target", "cannot name a probe"),
        ("target\n-:other/probe#", "cannot fetch"),
    ],
)
def test_refusals(program, probe, cause):
    assert cause in refusal("probe", "-n", "-x", program, probe)


@pytest.mark.parametrize("strip", [False, True])
def test_only_the_start_of_an_instruction_is_probed(program, tmp_path, strip):
    listing = run("objdump", "-d", "--no-show-raw-insn", "--disassemble=often", program).stdout
    starts = [int(at, 16) for at in re.findall(r"^ +(\w+):\t", listing, re.MULTILINE)]
    run("objcopy", "--strip-all" if strip else "--strip-debug", program, tmp_path / "copy")
    binary = ProbedBinary(str(tmp_path / "copy"), SymbolOptions())
    for address in range(starts[0], starts[-1] + 1):
        request = parse_probe(hex(address) if strip else f"often+{address - starts[0]}")
        if address in starts:
            assert binary.events(request)
        else:
            with pytest.raises(ReperfError, match="is inside an instruction"):
                binary.events(request)
    with pytest.raises(ReperfError, match="no call leads"):
        binary.events(parse_probe(f"{starts[1]:#x}%return"))


def test_a_probe_named_like_modifiers_is_recorded(program, group):
    add(program, f"{group}:peek=target", f"{group}:up=often")
    csv = traced_reperf("stat", "-x,", "-e", f"{group}:peek,{group}:up:u", program).stderr
    assert re.findall(r"(\d+),,\w+:([\w:]+)", csv) == [("1000", "peek"), ("900", "up:u")]


@pytest.mark.parametrize("name", ["cycles:u", "cs:peek", "mem:first"])
def test_a_probe_that_could_not_be_recorded_is_refused(program, name):
    result = add(program, f"{name}=main", check=False)
    assert "for another event" in result.stderr
    assert not defined(name.partition(":")[0])


def test_a_path_that_the_kernel_would_split_is_refused(program, tmp_path):
    spaced = tmp_path / "my app"
    spaced.write_bytes(program.read_bytes())
    assert "symlink" in refusal("probe", "-n", "-x", spaced, "target")
    (tmp_path / "link").symlink_to(spaced)
    assert f" {tmp_path}/link:0x" in reperf("probe", "-n", "-x", tmp_path / "link", "target").stdout


def test_without_tracefs_the_command_that_mounts_it_is_given():
    assert "mount -t tracefs" in without_tracefs(*REPERF, "probe", "-l", check=False).stderr


@given(st.text("ab1_.:=+%@;$( )\n#", max_size=16) | st.text(max_size=8))
def test_any_text_is_a_probe_or_a_refusal(text):
    with suppress(UsageError):
        request = parse_probe(text)
        assert request.function or request.file or request.marker
        assert not re.search(r"[\s#]", "".join((request.group, request.name, *request.arguments)))


def test_a_function_that_begins_with_a_locked_instruction_fires(tmp_path, group):
    source = """__attribute__((noipa)) void bump(int *p) { __atomic_fetch_add(p, 1, 5); }
                int main(void) { int n = 0; while (n < 5) bump(&n); }"""
    program = compile_program(tmp_path / "app", source, "-fcf-protection=none")
    add(program, f"{group}:bump=bump")
    assert traced_reperf("stat", "-x,", "-e", f"{group}:bump", program).stderr.startswith("5,")
    for point in ("bump p", "bump%return"):
        assert "lock or segment prefix" in refusal("probe", "-x", program, "-D", point)


@pytest.mark.heavy
def test_a_librarys_variable_is_the_one_that_the_program_uses(tmp_path, group):
    source = "int level = 40; int get(void) { return level; }"
    library = compile_program(tmp_path / "lib.so", source, "-shared", "-fPIC")
    source = "extern int level; int get(void); int main(void) { level = 7; return get() - 7; }"
    program = compile_program(tmp_path / "app", source, library, "-fno-pie", "-no-pie")
    add(library, f"{group}:get=get level")
    traced_reperf("record", "-e", f"{group}:get", "-o", tmp_path / "perf.data", program)
    assert reperf("script", "-i", tmp_path / "perf.data").stdout.endswith(" level=7\n")
