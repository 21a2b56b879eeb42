"""The same code is one row in a comparison, however each run or build spells its name."""

import re

import pytest
from support.perfdata_builder import PerfDataBuilder
from support.programs import compile_program
from support.tools import reperf

import reperf as api

SPINS = """
volatile long sink;
static ATTRIBUTE void helper(long n) { for (long i = 0; i < n; i++) sink += i; }
int main(int count, char**) { helper(100000000L * count); }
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
def test_an_inlined_overload_is_not_the_one_with_a_symbol(tmp_path):
    sides = []
    for name, calls in ("old", "work(1.0);"), ("new", "work(1.0); work(1);"):
        (folder := tmp_path / name).mkdir()
        source = f"{OVERLOADS} int main() {{ {calls} }}"
        program = compile_program(folder / "app", source, compiler="g++", suffix=".cc")
        reperf("record", "-g", "-o", folder / "perf.data", program)
        sides.append(folder / "perf.data")
    text = reperf("diff", "--children", *sides).stdout
    assert re.search(r"new, cause +work$", text, re.M)
    assert "work(double)" in text


@pytest.mark.heavy
@pytest.mark.usefixtures("can_record")
def test_a_static_cpp_function_is_itself_when_inlined(tmp_path):
    sides = []
    for name in "always_inline", "noinline":
        (folder := tmp_path / name).mkdir()
        source = SPINS.replace("ATTRIBUTE", f"__attribute__(({name}))")
        program = compile_program(folder / "app", source, compiler="g++", suffix=".cc")
        reperf("record", "-g", "-o", folder / "perf.data", program)
        sides.append(folder / "perf.data")
    assert "helper" in {
        frame.name for each in api.open(sides[0]).samples() for frame in each.frames
    }
    rows = re.findall(r".*helper.*", reperf("diff", "--children", *sides).stdout)
    assert len(rows) == 1
    assert rows[0].endswith(" helper")
    assert not re.search(r"\b(new|gone)\b", rows[0])
