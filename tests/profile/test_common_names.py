"""The same code is one row in a comparison, however each run or build spells its name."""

import json
import re

import pytest
from support.perfdata_builder import PerfDataBuilder
from support.programs import compile_program
from support.tools import reperf

from reperf.profile.cpp_names import has_parameters, without_signature

SPINS = """
volatile long sink;
#define SPIN { for (long i = 0; i < n; i++) sink += i; }
static MARK void spin(long n) SPIN
namespace one {
static MARK void spin(long n) SPIN
template <class T> static MARK void spin_for(T n) SPIN
namespace { struct Top { MARK void spin(long n) const SPIN }; }
}
namespace two { static MARK void spin(long n) SPIN }
int main(int count, char**) {
    long n = 30000000L * count;
    spin(n), one::spin(n), two::spin(n), one::spin_for(n), one::Top().spin(n);
    [n]() MARK SPIN();
}
"""
TWO_CALLS = """
volatile long sink;
#define N 50000000
static inline __attribute__((always_inline)) void spin(long n) { while (n--) sink += n; }
void (*volatile pointer)(long) = spin;
int main() { FIRST_CALL; pointer(N); }
"""
OVERLOADS = """
volatile long sink;
#define SPIN for (long i = 0; i < 100000000; i++) sink += i
__attribute__((noinline)) void work(double) { SPIN; }
static inline __attribute__((always_inline)) void work(int) { SPIN; }
"""


def jit_recording(folder, pid, names, sampled=range(9)):
    """100 samples in each of the sampled functions. One whose name is None is not in the map."""
    (folder / "tmp").mkdir(exist_ok=True)
    builder, lines = PerfDataBuilder().comm(pid, "vm").mmap(pid, pid << 16, "//anon"), []
    for index, name in enumerate(names):
        address = (pid << 16) + index * 0x10
        lines += [f"{address:x} 10 {name}\n"] if name else []
        for _ in range(100 if index in sampled else 0):
            builder.sample(pid, address)
    (folder / f"tmp/perf-{pid}.map").write_text("".join(lines))
    return builder.write(folder / f"{pid}.data")


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [
        (["hot", None], ["hot", None], ["[JIT]", "hot"]),
        (
            ["L$$Lambda$1/0x00007f9fc0000a08.run()"],
            ["L$$Lambda$1/0x00007fb63c000a08.run()"],
            ["L$$Lambda$1.run()"],
        ),
        (
            ["f.constprop.0.isra.0", "g.isra.0"],
            ["f.constprop.0", "g.isra.0"],
            ["f", "g.isra.0"],
        ),
        (["f(int) [clone .isra.0]", "f(long)"], ["f(int)", "f(long)"], ["f(int)", "f(long)"]),
    ],
    ids=["pid", "lambda", "clone", "demangled clone"],
)
def test_two_runs_of_the_same_code_have_the_same_rows(tmp_path, old, new, rows):
    sides = jit_recording(tmp_path, 7, old), jit_recording(tmp_path, 8, new)
    text = reperf("diff", "-q", "--symfs", tmp_path, *sides).stdout
    assert sorted(re.findall(r"\[JIT\] +\[\.\] (.*\S)", text)) == rows
    assert reperf("diff", "--fail-above", 5, "--symfs", tmp_path, *sides).returncode == 0


def test_lambdas_are_paired_where_both_runs_have_one_pid(tmp_path):
    names = [f"L$$Lambda$1/0x00007f{each}0000a08.run()" for each in ("9fc", "b63")]
    old = jit_recording(tmp_path, 7, names[:1]).rename(tmp_path / "old.data")
    new = jit_recording(tmp_path, 7, names, sampled=[1])
    text = reperf("diff", "-q", "--symfs", tmp_path, old, new).stdout
    assert re.findall(r"\[\.\] (.*\S)", text) == ["L$$Lambda$1.run()"]


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
def test_an_inlined_overload_does_not_blame_the_one_with_a_symbol(tmp_path):
    source = OVERLOADS + "int main() { work(1.0); MORE; }"
    sides = two_builds(tmp_path, source, "-DMORE=", "-DMORE=work(1)")
    text = reperf("diff", "--children", *sides).stdout
    assert re.search(r"grew, cause +work$", text, re.M)
    assert "work(double)" not in text


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
def test_a_static_cpp_function_is_itself_when_inlined(tmp_path):
    marks = (f"-DMARK=__attribute__(({name}))" for name in ("always_inline", "noinline"))
    sides = two_builds(tmp_path, SPINS, *marks, "-fno-ipa-icf", "-w")
    assert {name: row["old"] > 0 < row["new"] for name, row in rows_of(sides, "spin|lambda")} == {
        "spin": True,
        "one::spin": True,
        "two::spin": True,
        "one::spin_for<long>": True,
        "one::Top::spin": True,
        "main::{lambda}::operator()": True,
    }


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
def test_a_function_that_is_inlined_at_some_calls_is_one_row(tmp_path):
    sides = two_builds(tmp_path, TWO_CALLS, "-DFIRST_CALL=spin(N)", "-DFIRST_CALL=pointer(N)")
    assert [name for name, _ in rows_of(sides, "spin")] == ["spin"]


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
def test_overloads_that_both_sides_have_stay_apart(tmp_path):
    source = f"""{OVERLOADS} __attribute__((noipa)) void work(float) {{ SPIN; sink++; }}
        int main() {{ work(1); work(1.0); work(1.0f); work(MORE); }}"""
    sides = two_builds(tmp_path, source, "-DMORE=1.0", "-DMORE=1.0f")
    assert {name for name, _ in rows_of(sides, "work")} == {"work", "work(double)", "work(float)"}


def two_builds(tmp_path, source, old_flag, new_flag, *flags):
    """A recording of each."""
    for name, flag in ("old", old_flag), ("new", new_flag):
        (folder := tmp_path / name).mkdir()
        program = compile_program(
            folder / "app", source, flag, *flags, compiler="g++", suffix=".cc"
        )
        reperf("record", "-g", "-o", folder / "perf.data", program)
    return tmp_path / "old/perf.data", tmp_path / "new/perf.data"


def rows_of(sides, pattern):
    (event,) = json.loads(reperf("diff", "--format", "json", *sides).stdout)["events"]
    own = (row for row in event["functions"] if row["dso"] == "app")
    return [(row["name"], row) for row in own if re.search(pattern, row["name"])]


@pytest.mark.parametrize(
    ("symbol", "inlined", "bare"),
    [
        ("ns::f(void (*)(int), std::pair<int, int>)", "ns::f", "ns::f"),
        ("(anonymous namespace)::f(int)", "f", "f"),
        ("K::get[abi:cxx11]() const &", "K::get", "K::get"),
        ("K::operator<(K const&) const", "K::operator<", "K::operator<"),
        ("K::operator bool() const", "K::operator bool", "K::operator bool"),
        ("K::operator()(int)", "K::operator()", "K::operator()"),
        ("A<int>* f<unsigned long>(int)", "f<long unsigned int>", "f<unsigned long>"),
        ("A::{unnamed type#1}::f(int)", "A::{unnamed type}::f", "A::{unnamed type}::f"),
        ("A::operator B<int> const&() const", *2 * ["A::operator B<int> const&"]),
        ("void f<void (int)>()", "f<void (int)>", "f<void (int)>"),
        ("K::f(int) const::L::g()", "K::f()::L::g", "K::f::L::g"),
    ],
)
def test_both_spellings_have_one_bare_name(symbol, inlined, bare):
    assert (has_parameters(symbol), has_parameters(inlined)) == (True, False)
    assert without_signature(symbol) == without_signature(inlined) == bare
