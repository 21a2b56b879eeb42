"""A probe fires as often as its function or line runs. gdb counts the hits."""

import pytest
from support.breakpoints import hits
from support.programs import compile_program
from support.tools import refusal, reperf, run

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
    program = compile_program(tmp_path / "app", RECURSION, "-O3")
    assert len(hits(program, "walk")[0]) == int(run(program).stdout)


def test_recursion_that_looks_like_a_part_is_refused(tmp_path):
    program = compile_program(tmp_path / "app", RECURSION, "-O3", "-gno-column-info")
    assert "inlined into itself" in refusal("probe", "-x", program, "-D", "walk")


LOOPS = r"""#include <stdio.h>
#define KEEP __attribute__((noinline))
#define CHECK(x) do { if (__builtin_expect(!(x), 0)) note(); sink++; } while (0)
volatile long sink;
KEEP void note(void) { sink--; }
KEEP void unswitched(int n, int flag) {
    for (int i = 0; i < n; i++) {
        sink += i;
        if (flag) sink ^= 3;
    }
}
static inline int square(int z) {
    sink = z;
    return z * z;
}
KEEP void unrolled(int n) { for (int i = 0; i < n; i++) sink = square(n + i); }
KEEP void checked(int n) {
    CHECK(n & 1);
}
KEEP void four(void) {
    for (int i = 0; i < 4; i++) {
        note();
        sink = 1;
    }
}
int main(int c, char **_) {
    unswitched(c + 4, c); unswitched(c + 5, c - 1); unrolled(c + 8); checked(c); checked(c + 1);
    four();
    return 0;
}
"""


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        *(("gcc", flags) for flags in ("-O0", "-O1", "-O2", "-O3", "-O3 -funroll-loops")),
        *(("clang-19", flags) for flags in ("-O0", "-O1", "-O2", "-O3 -fno-unroll-loops")),
    ],
)
def test_a_line_fires_once_each_time_it_runs(tmp_path, compiler, flags):
    program = compile_program(tmp_path / "app", LOOPS, *flags.split(), compiler=compiler)
    found = hits(program, "app.c:8", "square", "square:1", "checked:1")
    assert list(map(len, found)) == [11, 9, 9, 2]


def test_each_copy_fetches_its_own_values(tmp_path):
    program = compile_program(tmp_path / "app", LOOPS, "-O3")
    assert hits(program, "app.c:8 i") == [[(i,) for i in (*range(5), *range(6))]]


def test_a_loop_that_is_wholly_unrolled_is_counted_or_refused(tmp_path):
    assert len(hits(compile_program(tmp_path / "app", LOOPS, "-O3"), "four:2")[0]) == 4
    program = compile_program(tmp_path / "app", LOOPS, compiler="clang-19")
    assert "code is repeated" in refusal("probe", "-x", program, "-D", "four:2")


@pytest.mark.parametrize("point", ["spin", "spin%return", "spin:0"])
def test_an_entry_that_is_a_loops_head_is_refused(tmp_path, point):
    source = "void spin(volatile int *p) { do *p -= 1; while (*p); }"
    library = compile_program(tmp_path / "lib.so", source, "-shared", "-Os")
    assert "on each turn" in refusal("probe", "-x", library, "-D", point)


INLINED = r"""#include <stdio.h>
#include <stdlib.h>
int calls;
static int step(int i, const char *s) {
    calls++;
    if (i & 1)
        return printf("odd %s", s);
    return i * 2654435761u >> 7;
}
__attribute__((noinline)) int steps(int n, const char *s) {
    int total = 0;
    for (int i = 0; i < n; i++)
        if (i != 2) total += step(i, s);
    return total;
}
static char *make(int kind) {
    char *text = calloc(1, 32);
    if (!text) abort();
    snprintf(text, 8, "n%d", kind);
    return text;
}
__attribute__((noinline)) char *either(int n) {
    if (n & 1)
        return make(puts("odd"));
    return make(n);
}
int main(int c, char **_) { steps(c + 5, "s"); puts(either(c)); puts(either(c + 1)); }
"""


@pytest.mark.parametrize("flag", ["-O1", "-Os"])
def test_an_inlined_call_is_probed_where_it_is_entered(tmp_path, flag):
    """clang puts the end of `step` before its start, and shares the end of two calls of `make`."""
    source = INLINED.replace("static ", "static __attribute__((always_inline)) ")
    program = compile_program(tmp_path / "app", source, flag, compiler="clang-19")
    assert list(map(len, hits(program, "step", "make"))) == [5, 2]


def test_rows_are_no_statements_where_gcc_did_not_mark_them(tmp_path):
    source = """#include <stdio.h>
    __attribute__((noinline)) void show(long a, long b, long c, long d) {
        char text[64] __attribute__((aligned(64)));
        snprintf(text, 64, "%ld", a + b + c + d + 14);
        puts(text);
    }
    int main(int c, char **_) { show(c, c, c, c); }"""
    program = compile_program(tmp_path / "app", source, "-gno-statement-frontiers")
    assert hits(program, "app.c:4") == [[()]]


def test_an_inlined_copy_that_begins_with_a_loop_gets_a_warning(tmp_path):
    source = """volatile int left = 3;
    static inline void drain(void) { do left--; while (left); }
    int main(void) { drain(); }"""
    program = compile_program(tmp_path / "app", source, "-Os", compiler="clang-19")
    assert "on each turn" in reperf("probe", "-x", program, "-D", "drain").stderr


def test_an_inlined_call_may_be_all_of_its_callers_loop(tmp_path):
    source = """volatile int left = 3;
    __attribute__((noinline)) void next(void) { left--; }
    static inline int accept(void) { if (left) { next(); return 1; } return 0; }
    int main(void) { left = 3; while (accept()) {} }"""
    assert hits(compile_program(tmp_path / "app", source), "accept") == [[()] * 4]


def test_an_entry_that_clang_hoists_out_of_two_calls_is_probed(tmp_path):
    source = """volatile int sink;
    static inline int step(int n) { sink = 7; sink = n; return sink; }
    __attribute__((noinline)) int pick(int n) {
        if (n & 1)
            return step(1) * 3;
        return step(2) + 5;
    }
    int main(void) { for (int n = 0; n < 4; n++) pick(n); }"""
    assert hits(compile_program(tmp_path / "app", source, compiler="clang-19"), "step") == [
        [()] * 4
    ]


def test_a_line_that_a_copy_lacks_gets_a_warning(tmp_path):
    source = """#include <stdio.h>
    int show(int n) {
        int size = printf("%d", n);
        return size * 7;
    }
    int main(int c, char **_) { show(c); }"""
    program = compile_program(tmp_path / "app", source, compiler="clang-19")
    assert "no code in 1 of" in reperf("probe", "-x", program, "-D", "app.c:4").stderr
    assert not reperf("probe", "-x", program, "-D", "app.c:3").stderr
    program = compile_program(tmp_path / "app", PARTS)
    assert not reperf("probe", "-x", program, "-D", "app.c:4").stderr


def test_an_ifunc_is_refused_and_what_it_picks_is_probed(tmp_path):
    source = """static void real(void) {}
    static void *pick(void) { return real; }
    void chosen(void) __attribute__((ifunc("pick")));
    int main(void) { chosen(); chosen(); }"""
    program = compile_program(tmp_path / "app", source, "-O0")
    assert "IFUNC" in refusal("probe", "-x", program, "-D", "chosen")
    assert hits(program, "real") == [[(), ()]]


def test_functions_that_share_their_code_get_a_warning(tmp_path):
    source = "int one(int n) { return n * 9; } int two(int n) { return n * 9; } int main() {}"
    flags = ("-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all")
    program = compile_program(tmp_path / "app", source, *flags, compiler="clang-19")
    assert "same code as two" in reperf("probe", "-x", program, "-D", "one").stderr
