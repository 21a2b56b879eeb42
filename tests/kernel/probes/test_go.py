"""Go moves a stack that grows. A probe still fires once for each call, and does no harm."""

import re

import pytest
from support.breakpoints import plan
from support.inlining_programs import compile_go
from support.objects import open_object
from support.probes import add
from support.tools import refusal, reperf, run, tool
from support.tracefs import traced_reperf

pytestmark = pytest.mark.heavy

SOURCE = """package main

var sink int

//go:noinline
func deep(n int) int {
	var pad [40]int
	pad[n%40] = 1
	if n == 0 {
		return 1
	}
	return deep(n-1) + pad[n%40]
}

//go:noinline
func huge(n int) int {
	var pad [4000]int
	pad[n] = n
	return many(pad[sink], 2, 3, 4, 5, 6, 7, 8, 9, 10, n)
}

//go:noinline
func many(a, b, c, d, e, f, g, h, i, j, k int) int { return a + j + k }

//go:noinline
func spin(p *int) {
	for {
		if *p--; *p == 0 {
			return
		}
	}
}

func main() {
	done := make(chan int)
	for g := 0; g < 3; g++ {
		go func(g int) { done <- huge(g) }(g)
		<-done
		go func() { done <- deep(99) }()
		<-done
	}
	sink = 7
	spin(&sink)
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_go(tmp_path_factory.mktemp("go") / "app", SOURCE)


def values(program, group, folder, **points):
    """For each probe, its one value at each hit."""
    add(program, *(f"{group}:{name}={point}" for name, point in points.items()))
    traced_reperf("record", "-e", f"{group}:*", "-o", folder / "perf.data", program)
    text = reperf("script", "-i", folder / "perf.data", "-F", "event,trace").stdout
    return [[int(n) for n in re.findall(rf":{name}: .*=(\d+)", text)] for name in points]


def test_a_call_fires_once(program, group, tmp_path):
    points = {"deep": "main.deep n", "line": "app.go:6 n", "huge": "main.huge n"}
    found = values(program, group, tmp_path, **points, stacked="main.many k")
    assert found == [*[[*range(99, -1, -1)] * 3] * 2, [0, 1, 2], [0, 1, 2]]


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",)])
def test_a_return_fires_once_and_the_program_lives(group, tmp_path, flags):
    program = compile_go(tmp_path / "app", SOURCE, *flags)
    points = {"deep": "main.deep%return r=$retval:s64", "spin": "main.spin%return one=\\1:u8"}
    assert values(program, group, tmp_path, **points) == [[*range(1, 101)] * 3, [1]]


def test_a_loop_at_the_entry_is_refused(program):
    assert "on each turn" in refusal("probe", "-x", program, "-D", "main.spin")


def test_a_line_is_counted_from_the_functions_first_or_refused(program):
    assert reperf("probe", "-x", program, "-D", "main.deep:9", check=False).returncode != 0


def test_arm64_is_probed_where_gos_own_disassembler_says(tmp_path):
    program = compile_go(tmp_path / "app", SOURCE, machine="arm64")
    code = open_object(program)

    def addresses(point):
        return [code.link_address(int(each.split(":")[-1], 16)) for each in plan(program, point)]

    for name in ("main.deep", "main.huge"):
        listing = run(tool("go"), "tool", "objdump", "-s", f"^{name}$", program).stdout
        rows = [(int(at, 16), op) for at, op in re.findall(r"\t(0x\w+)\s+\w{8}\s+(\w+)", listing)]
        assert addresses(name) == [next(at + 4 for at, op in rows if op == "BLS")]
        assert addresses(f"{name}%return") == [at for at, op in rows if op == "RET"]
    assert plan(program, "main.many j")[0].endswith(" j=%x9:s64")


def test_a_return_that_cannot_be_found_is_refused(tmp_path):
    program = compile_go(tmp_path / "app", SOURCE, machine="riscv64")
    assert "would crash" in refusal("probe", "-x", program, "-D", "main.deep%return")
    assert "grows the stack" in reperf("probe", "-x", program, "-D", "main.deep").stderr
