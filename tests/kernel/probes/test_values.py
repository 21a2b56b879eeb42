"""A probe fetches what the program itself sees. gdb stands in for the kernel."""

import pytest
from support.breakpoints import hits
from support.programs import compile_program
from support.tools import refusal, reperf, run, tool

pytestmark = pytest.mark.heavy

MARKED = r"""#include <stdio.h>
#include <sys/sdt.h>
%s int total = %d;
void *%s_total = &total;
__attribute__((noipa)) %s void mark_%s(void) {
    DTRACE_PROBE1(app, %s, total); printf("%%d ", total);
}
__attribute__((constructor)) void call_%s(void) { mark_%s(); }
"""
NAMES = ("one", "two", "three")


def namesakes(folder, storage, *flags):
    """Three files, each called util.c, and each with its own `total`."""
    sources = []
    for number, name in enumerate(NAMES, 1):
        (folder / name).mkdir()
        sources.append(folder / name / "util.c")
        kind = "static" if number < 3 else ""
        sources[-1].write_text(MARKED % (kind, 111 * number, name, storage, *[name] * 4))
    return compile_program(folder / "app", "int main(void) { return 0; }", *sources, *flags)


@pytest.mark.parametrize(
    ("storage", "flags"),
    [
        ("", "-g"),
        ("static", "-g0"),
        ("static", "-g0 -fvisibility=hidden"),
        ("static", "-g0 -fuse-ld=gold"),
    ],
)
def test_a_marker_reads_the_variable_of_its_own_file(tmp_path, storage, flags):
    program = namesakes(tmp_path, storage, *flags.split())
    printed = [[(int(word),)] for word in run(program).stdout.split()]
    assert hits(program, *(f"sdt_app:{name}" for name in NAMES)) == printed


@pytest.mark.parametrize("flags", ["-g0", "-g1", "-g0 -Wl,-x", "-Wl,-x"])
def test_a_markers_variable_that_could_be_another_files_is_left_out(tmp_path, flags):
    program = namesakes(tmp_path, "", *flags.split())
    result = reperf("probe", "-x", program, "-D", "sdt_app:two")
    assert "arg1" not in result.stdout
    assert "which 'total' it is" in result.stderr


SCOPES = r"""#include <cstdio>
#define SHOW(name) printf("%d ", (int)name);
int lim = 2, size = 999, shared = 998, based = 997, kind = 996, near = 995, taken = 994, only = 7;
namespace b { int taken = 12; }
namespace a {
int lim = 1;
namespace { int near = 11; }
using b::taken;
namespace inner { __attribute__((noinline)) void f() {
    SHOW(lim)
    SHOW(near)
    SHOW(taken)
    SHOW(only)
} } }
struct Base { long pad = 0; int based = 3; };
struct D : Base { int size = 5; static int shared; enum { kind = 8 }; void get(); };
int D::shared = 6;
__attribute__((noinline)) void D::get() {
    volatile int only = 40;
    SHOW(size)
    SHOW(based)
    SHOW(shared)
    based += kind;
    [lim = size + 30]() __attribute__((noinline)) {
        SHOW(lim)
    }();
}
int main() {
    a::inner::f();
    D().get();
    SHOW(lim)
    SHOW(shared)
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5", "-flto"])
def test_a_name_means_what_it_does_to_the_compiler(tmp_path, compiler, flag):
    program = compile_program(
        tmp_path / "app", SCOPES, "-O0", flag, compiler=compiler, suffix=".cc"
    )
    lines = enumerate(SCOPES.splitlines(), 1)
    probes = [f"app.cc:{n} {line.strip()[5:-1]}" for n, line in lines if "  SHOW" in line]
    assert hits(program, *probes) == [[(int(word),)] for word in run(program).stdout.split()]
    assert "cannot fetch" in refusal("probe", "-x", program, "-D", "app.cc:25 only")
    assert "enumeration" in refusal("probe", "-x", program, "-D", "D::get kind")


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_global_that_another_files_variable_hides_is_refused(tmp_path, compiler):
    (tmp_path / "other.cc").write_text("namespace a { int lim = 1; }")
    source = "int lim = 2; namespace a { extern int lim; int f() { return lim; } } int main() {}"
    program = compile_program(
        tmp_path / "app", source, tmp_path / "other.cc", compiler=compiler, suffix=".cc"
    )
    assert "cannot fetch" in refusal("probe", "-x", program, "-D", "a::f lim")


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_global_that_an_undescribed_class_may_hide_is_refused(tmp_path, compiler):
    source = """int size = 1; struct D { virtual void elsewhere(); int size; int get(); };
                int D::get() { return size + ::size; }"""
    flags = ("-shared", "-fPIC")
    library = compile_program(tmp_path / "lib.so", source, *flags, compiler=compiler, suffix=".cc")
    assert "may hide it" in refusal("probe", "-x", library, "-D", "D::get size")


ENTRIES = r"""struct pair { long a, b; };
volatile long sink;
void ints(int n, char c, short k) { do sink++; while (--n); }
void floats(int n, double d) { while (n--) sink++; }
void six(long a, long b, long c, long d, long e, int n) { for (;;) if (!n--) break; }
void pairs(int n, struct pair p) { do sink++; while (--n); }
int main(void) {
    ints(3, -4, -500); floats(4, 1.5); six(1, 2, 3, 4, 5, 6); pairs(3, (struct pair){7, 8});
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_a_function_that_begins_with_a_loop_fires_once(tmp_path, compiler, flag):
    program = compile_program(tmp_path / "app", ENTRIES, "-O0", flag, compiler=compiler)
    found = hits(program, "ints $params", "floats n", "six $params", "pairs n")
    assert found == [[(3, -4, -500)], [(4,)], [(1, 2, 3, 4, 5, 6)], [(3,)]]
    if reperf("probe", "-x", program, "-D", "pairs p.b", check=False).returncode == 0:
        assert hits(program, "pairs p.a p.b") == [[(7, 8)]]


PASSED = r"""#include <cstdio>
#include <cstring>
#define KEEP extern "C" __attribute__((noinline))
struct Owner { long size; ~Owner(); };
volatile long sink;
__attribute__((noinline)) Owner::~Owner() { sink = size; }
KEEP void stack(long a, long b, long c, long d, long e, long f, long g, int h) {
    sink = a + b + c + d + e + f; puts(""); sink = g + h;
}
KEEP void late(long a, long b, long c, long d, long e, long f, long g) {
    if (a < 0) return;
    sink = b + c + d + e + f; puts(""); sink = g;
}
KEEP void owner(int k, Owner o) { sink = o.size + k; }
KEEP void array(int n) { char text[n]; memset(text, 0, n); puts(text); }
KEEP void kept(register int n) { puts(""); sink = n; }
int main(int c, char **) {
    stack(c, c, c, c, c, c, c + 6, c + 7); late(c, c, c, c, c, c, c + 8);
    owner(c, Owner{c + 9}); array(c + 10); kept(c + 11);
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
def test_parameters_are_fetched_wherever_the_caller_put_them(tmp_path, compiler, flags):
    flags = ("-std=c++14", *flags.split())
    program = compile_program(tmp_path / "app", PASSED, *flags, compiler=compiler, suffix=".cc")
    found = hits(program, "stack g h", "owner o.size", "array n", "kept n")
    assert found == [[(7, 8)], [(10,)], [(11,)], [(12,)]]
    assert hits(program, "late g", "late:1 g", "late:2 g") == [[(9,)]] * 3


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5"])
def test_a_negative_value_keeps_its_sign_or_is_refused(tmp_path, compiler, flag):
    source = """struct s { unsigned low:3; int odd:5, whole:16; enum { DOWN = -2 } way; };
                void f(struct s *p) {}
                int main(void) { f(&(struct s){5, -3, -300, DOWN}); }"""
    program = compile_program(tmp_path / "app", source, "-O0", flag, compiler=compiler)
    assert hits(program, "f p->way p->whole p->odd:u p->low:u32") == [[(-2, -300, 29, 5)]]
    assert "no sign" in refusal("probe", "-x", program, "-D", "f p->odd")


def test_a_function_with_variable_arguments_has_its_parameters(tmp_path):
    source = """#include <stdarg.h>
    int first(int count, ...) { va_list all; va_start(all, count); return va_arg(all, int); }
    int main(void) { first(3, 0, 5, 6); }"""
    assert hits(compile_program(tmp_path / "app", source, "-O0"), "first count") == [[(3,)]]


def test_a_loop_may_begin_before_the_bodys_first_row(tmp_path):
    (tmp_path / "app.rs").write_text("""
    fn looped(mut n: i32, k: i32) {
        loop {
            println!("{}", std::hint::black_box(k));
            n -= 1;
            if n == 0 { break; }
        }
    }
    fn main() { looped(4, 9) }""")
    run(tool("rustc"), "-g", tmp_path / "app.rs", "-o", tmp_path / "app")
    assert hits(tmp_path / "app", "app::looped n k") == [[(4, 9)]]
