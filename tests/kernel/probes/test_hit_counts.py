"""A probe fires as often as its function or line runs. gdb counts the hits."""

import pytest
from support.breakpoints import hits
from support.programs import compile_program
from support.tools import refusal, run

pytestmark = pytest.mark.heavy

PARTS = r"""#include <stdio.h>
static int split(int x) {
    if (x < 5) return 0;
    printf("a %d\n", x); printf("b %d\n", x); printf("c %d\n", x); printf("d %d\n", x);
    return 1;
}
__attribute__((noinline)) int u(int x) { return split(x) + 1; }
__attribute__((noinline)) int v(int x) { return split(x) + 2; }
int main(int c, char **_) { u(c); u(c + 10); v(c + 20); return 0; }
"""

RECURSION = r"""#include <stdio.h>
volatile int calls;
static inline int walk(int n) { calls++; if (n) { walk(n - 1); walk(n - 1); } return calls; }
int main(int c, char **_) { walk(c + 3); printf("%d", calls); }
"""


@pytest.mark.parametrize("flag", ["-O2", "-O3", "-gno-column-info", "-fno-inline-functions"])
def test_a_part_of_a_function_is_no_entry(tmp_path, flag):
    program = compile_program(tmp_path / "app", PARTS, flag)
    assert hits(program, "split x", "split:0", "app.c:2") == [[(1,), (11,), (21,)], *[[()] * 3] * 2]


def test_a_recursive_call_that_was_inlined_is_an_entry(tmp_path):
    program = compile_program(
        tmp_path / "app",
        RECURSION,
        "-O3",
        "-fno-thread-jumps",
        "--param=max-inline-recursive-depth=1",
    )
    assert len(hits(program, "walk")[0]) == int(run(program).stdout)


def test_recursion_that_looks_like_a_part_is_refused(tmp_path):
    program = compile_program(tmp_path / "app", RECURSION, "-O3", "-gno-column-info")
    assert "inlined into itself" in refusal("probe", "-x", program, "-D", "walk")
