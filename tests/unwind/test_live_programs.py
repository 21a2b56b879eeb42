"""Programs whose call chains we know, recorded by perf."""

import os
import re

import pytest
from support.programs import DWARF, PRELUDE, THREE_CALLS, compile_program, perf_record
from support.stacks import in_function, named_stacks, share
from support.tools import reperf, run, tool

from reperf.objects.elf.file import ElfFile
from reperf.unwind.outcome import StopReason

FULL = ("leaf", "mid", "main")


def recorded(folder, source, *flags, call_graph="dwarf,4096", **options):
    program = compile_program(folder / "app", source, *flags, **options)
    return perf_record(folder / "perf.data", program, "--call-graph", call_graph)


def assert_whole(stacks, *innermost, root="_start"):
    for stack in in_function(stacks, innermost[0]):
        assert stack.names[: len(innermost)] == innermost
        assert (stack.names[-1], stack.stop, stack.guessed) == (root, StopReason.ROOT, ())


DEEP = (
    PRELUDE
    + r"""
KEEP int leaf(void) { spin_for(40); return sink; }
KEEP int deep(int n) {
    volatile char locals[1024];
    locals[0] = n;
    return (n ? deep(n - 1) : leaf()) + locals[0];
}
KEEP int first_root(void) { return deep(39) + 1; }
KEEP int second_root(void) { return deep(39) + 2; }
int main(void) { sink = first_root(); sink = second_root(); return 0; }
"""
)


@pytest.mark.heavy
def test_a_small_stack_copy_is_reported_and_no_root_is_invented(tmp_path):
    data = recorded(tmp_path, DEEP, call_graph="dwarf,8192")
    for stack in in_function(named_stacks(data), "leaf"):
        assert (set(stack.names), stack.stop) == ({"leaf", "deep"}, StopReason.STACK_TOO_SMALL)
    warning = reperf("report", "--stdio", "-i", data).stderr
    assert re.search(r"% of stacks end early \(stack copy too small\).* dwarf,32768", warning)
    table = reperf("report", "--unwind-stats", "-i", data).stdout
    assert re.search(r"stack copy too small +\(all\)\n +[\d.]+% +\d+ +app\n", table)
    assert "stack copy too small" in reperf("script", "-F", "+unwind", "-i", data).stdout
    assert "stack copy" not in reperf("script", "-i", data).stdout


@pytest.mark.heavy
def test_a_large_stack_copy_tells_two_roots_apart(tmp_path):
    stacks = named_stacks(recorded(tmp_path, DEEP, call_graph="dwarf,65528"))
    assert_whole(stacks, "leaf", *["deep"] * 40)
    assert {stack.names[41] for stack in in_function(stacks, "leaf")} == {
        "first_root",
        "second_root",
    }


SIGNALS = (
    PRELUDE
    + r"""
#include <signal.h>
#include <unistd.h>
void before(void), faulting(void);
__asm__(".text; .type before, @function; before: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16;"
        "hlt; .cfi_endproc; .size before, .-before;"
        ".type faulting, @function; faulting: .cfi_startproc; ud2; .cfi_endproc;"
        ".size faulting, 2");
KEEP void handler(int number) { spin_for(60); _exit(0); }
static char other_stack[1 << 16];
int main(void) {
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, 0);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = handler, .sa_flags = FLAGS}, 0);
    faulting();
    return 1;
}
"""
)
SIGNAL_STACK = "dwarf,16384"  # the kernel's frame holds all the vector registers


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.heavy
def test_a_signal_at_a_first_instruction_names_that_function(tmp_path, flags):
    data = recorded(tmp_path, SIGNALS, "-DFLAGS=0", *flags, call_graph=SIGNAL_STACK)
    assert_whole(named_stacks(data), "handler", "__restore_rt", "faulting", "main")


@pytest.mark.heavy
def test_a_handler_on_the_alternate_stack_ends_with_a_marked_stop(tmp_path):
    data = recorded(tmp_path, SIGNALS, "-DFLAGS=SA_ONSTACK", call_graph=SIGNAL_STACK)
    (stack,) = in_function(named_stacks(data), "handler")
    assert stack == (("handler", "__restore_rt", "faulting"), StopReason.OTHER_STACK, ())


RAISING = (
    PRELUDE
    + r"""
#include <signal.h>
KEEP void handler(int number) { spin_for(30); }
int main(void) {
    for (int flags = 0; flags <= SA_SIGINFO; flags += SA_SIGINFO) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
        raise(SIGUSR1);
    }
}
"""
)


def test_both_signal_frames_of_a_32_bit_process(tmp_path):
    stacks = named_stacks(recorded(tmp_path, RAISING, "-m32", call_graph=SIGNAL_STACK))
    assert_whole(stacks, "handler")
    trampolines = {stack.names[1] for stack in in_function(stacks, "handler")}
    assert trampolines == {"__kernel_sigreturn", "__kernel_rt_sigreturn"}


CLOCK = (
    PRELUDE
    + r"""
KEEP int ask(void) { struct timespec now; return clock_gettime(CLOCK_MONOTONIC, &now) + 1; }
int main(void) {
    while (clock() < CLOCKS_PER_SEC / 10) for (int i = 0; i < 10000; i++) sink += ask();
    return 0;
}
"""
)


@pytest.mark.heavy
def test_samples_in_the_vdso_reach_main_from_a_bundle(tmp_path):
    data, bundle = recorded(tmp_path, CLOCK), tmp_path / "bundle.tar.gz"
    reperf("archive", data, "-o", bundle)
    (tmp_path / "app").unlink()
    script = reperf(
        "script", "--no-inline", "-F", "ip,sym,dso", "-i", bundle, env={"HOME": tmp_path}
    )
    in_vdso = [stack for stack in script.stdout.split("\n\n") if "([vdso])" in stack]
    assert in_vdso
    assert all(" main (" in stack and " _start (" in stack for stack in in_vdso)


def test_eh_frame_without_a_search_table(tmp_path):
    assert_whole(named_stacks(recorded(tmp_path, THREE_CALLS, "-Wl,--no-eh-frame-hdr")), *FULL)


def patch(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.heavy
def test_a_search_table_with_no_encoding(tmp_path):
    program = compile_program(tmp_path / "app")
    patch(program, ElfFile.open(program).section(".eh_frame_hdr").offset + 3, b"\xff")
    assert_whole(named_stacks(perf_record(tmp_path / "perf.data", program, *DWARF)), *FULL)


def test_eh_frame_without_section_headers(tmp_path):
    program = compile_program(tmp_path / "app")
    patch(program, 0x28, bytes(8))
    stacks = named_stacks(perf_record(tmp_path / "perf.data", program, *DWARF))
    commonest = stacks.most_common(1)[0][0]
    assert (commonest.names[:4], commonest.stop) == (
        ("", "", "", "__libc_start_call_main"),
        StopReason.ROOT,
    )


@pytest.mark.parametrize("separate", [False, True], ids=["in the binary", "in a debug file"])
@pytest.mark.heavy
def test_rules_from_debug_frame(tmp_path, separate):
    """The start files still bring an .eh_frame."""
    program = compile_program(tmp_path / "app", THREE_CALLS, "-fno-asynchronous-unwind-tables")
    if separate:
        run(tool("objcopy"), "--only-keep-debug", program, tmp_path / "app.debug")
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", program)
    data = perf_record(tmp_path / "perf.data", program, *DWARF)
    for style in ("native", "libdw"):
        assert_whole(named_stacks(data, style), *FULL)


GO = """package main
import "runtime"
var sink int
//go:noinline
func leaf() { for i := 0; i < 100000000; i++ { sink += i } }
//go:noinline
func mid() { leaf(); sink++ }
func main() { mid(); for i := 0; i < 300; i++ { runtime.GC() } }
"""


@pytest.mark.heavy
@pytest.mark.parametrize("link_flags", ["", "-s -w"], ids=["plain", "stripped"])
def test_a_go_program(tmp_path, link_flags):
    (tmp_path / "app.go").write_text(GO)
    run(
        tool("go"),
        "build",
        "-ldflags",
        link_flags,
        "app.go",
        cwd=tmp_path,
        env={"GOTOOLCHAIN": "local", "GOFLAGS": ""},
    )
    stacks = named_stacks(perf_record(tmp_path / "perf.data", tmp_path / "app", *DWARF))
    (stack,) = in_function(stacks, "main.leaf")
    assert stack.names[:4] == ("main.leaf", "main.mid", "main.main", "runtime.main")
    assert (stack.stop, stack.guessed) == (StopReason.ROOT, ())
    switch = "runtime.systemstack" if link_flags else "runtime.systemstack.abi0"
    switched = [stack for stack in stacks if switch in stack.names]
    assert {(stack.names[-1], stack.stop) for stack in switched} == {
        (switch, StopReason.OTHER_STACK)
    }


ASSEMBLY = (
    PRELUDE
    + r"""
void leaf(void);
__asm__(".text; .type leaf, @function; leaf: push %rbp;" SET_RBP "; mov $100000000, %ecx;"
        "1: dec %ecx; jnz 1b; pop %rbp; ret; .size leaf, .-leaf");
KEEP int mid(void) { leaf(); return sink; }
int main(void) { sink = mid(); return 0; }
"""
)
UNREADABLE_ASSEMBLY = ASSEMBLY.replace("ret;", "pop %rax; jmp *%rax;").replace(
    '"1: dec', '"lea 1f(%rip), %rax; jmp *%rax; 1: dec'
)


@pytest.mark.parametrize(
    ("source", "set_rbp"),
    [
        (UNREADABLE_ASSEMBLY, "mov %rsp, %rbp"),
        (ASSEMBLY, "xor %ebp, %ebp"),
        (
            ASSEMBLY.replace(
                "leaf: push", "leaf: .cfi_startproc; lea main(%rip), %r8; push %r8; push"
            ).replace("ret;", "pop %r8; ret; .cfi_endproc;"),
            "nop",
        ),
        (  # as in OpenBLAS's kernels, which are long too
            ASSEMBLY.replace(
                "pop %rbp;", ".fill 6000, 1, 0x90; mov %rbx, %rsp; pop %rbx; pop %rbp;"
            ),
            "push %rbx; mov %rsp, %rbx; sub $300, %rsp; and $-256, %rsp; xor %ebp, %ebp",
        ),
    ],
    ids=["by its frame pointer", "by its code", "against its rule", "by another register"],
)
@pytest.mark.heavy
def test_assembly_gives_its_true_caller_as_a_marked_guess(tmp_path, source, set_rbp):
    stacks = named_stacks(recorded(tmp_path, source, f'-DSET_RBP="{set_rbp}"'))
    stack = in_function(stacks, "leaf").most_common(1)[0][0]
    assert (stack.names[:3], stack.stop, stack.guessed) == (FULL, StopReason.ROOT, ("mid",))


NESTED_ASSEMBLY = (
    PRELUDE
    + r"""
void outer(void);
__asm__(".text; .type leaf, @function; leaf: " ENTER "; push %rbx; lea 56(%rsp), %rbx;"
        "mov $100000000, %ecx; 1: dec %ecx; jnz 1b; pop %rbx; " LEAVE ";"
        ".type outer, @function; outer: push %rbp; mov %rsp, %rbp; push %rbx; mov %rsp, %rbx;"
        "sub $264, %rsp; and $-16, %rsp; call leaf; mov %rbx, %rsp; pop %rbx; pop %rbp; ret");
KEEP void finished(int depth) { if (depth) finished(depth - 1); sink++; }
KEEP int mid(void) { finished(100); outer(); return sink; }
int main(void) { sink = mid(); return 0; }
"""
)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("enter", "leave"),
    [("nop", "ret"), ("push %rbp; mov %rsp, %rbp", "pop %rbp; pop %rax; jmp *%rax")],
    ids=["by its code", "by its frame pointer"],
)
def test_a_guess_does_not_rest_on_a_register_that_a_callee_changed(tmp_path, enter, leave):
    data = recorded(tmp_path, NESTED_ASSEMBLY, f'-DENTER="{enter}"', f'-DLEAVE="{leave}"')
    stack = in_function(named_stacks(data), "leaf").most_common(1)[0][0]
    assert stack.names[:4] == ("leaf", "outer", "mid", "main")


STRUCTURES = (
    PRELUDE
    + r"""
struct three { int a, b, c; };
KEEP struct three leaf(int n) { for (int i = 0; i < 999; i++) sink++; return (struct three){n}; }
KEEP int inner(int n) { return leaf(n).a + leaf(n + 1).b; }
KEEP int mid(int n) { return inner(n) + (clock() < 0); }
int main(void) { for (int i = 0; i < 30000; i++) sink = mid(i); return 0; }
"""
)


@pytest.mark.heavy
def test_a_32_bit_program_without_tables_has_no_false_caller(tmp_path):
    data = recorded(tmp_path, STRUCTURES, "-m32", "-g0", "-fno-asynchronous-unwind-tables")
    found = {stack[:2] for stack in in_function(named_stacks(data), "leaf")}
    assert found == {(("leaf", "inner"), StopReason.NO_RULE)}


@pytest.mark.heavy
def test_assembly_may_call_without_a_frame(tmp_path):
    """As x264's does. Its symbols have no sizes."""
    source = ASSEMBLY.replace("{ leaf();", "{ outer();").replace(
        "void leaf(void);",
        """void outer(void);
        __asm__(".text; .type outer, @function; outer: nop; call leaf; call leaf; nop; ret");""",
    )
    stacks = named_stacks(recorded(tmp_path, source, '-DSET_RBP="nop"'))
    ((stack, _),) = in_function(stacks, "leaf").most_common()
    assert (stack.names[:4], stack.stop) == (("leaf", "outer", "mid", "main"), StopReason.ROOT)
    assert stack.guessed == ("outer", "mid")


@pytest.mark.heavy
def test_assembly_that_keeps_data_in_rbp_stops_with_the_reason(tmp_path):
    """Indirect jumps lead to its loop and from it, so its code tells nothing either."""
    data = recorded(tmp_path, UNREADABLE_ASSEMBLY, '-DSET_RBP="lea 8(%rsp), %rbp"')
    stack = in_function(named_stacks(data), "leaf").most_common(1)[0][0]
    assert stack == (("leaf",), StopReason.NO_RULE, ())
    assert "end early (no rule): build app with" in reperf("report", "--stdio", "-i", data).stderr


@pytest.mark.heavy
def test_script_blames_the_code_where_a_raw_chain_is_cut_and_not_its_junk(tmp_path):
    set_rbp = '-DSET_RBP="push %rsp; push %rsp; mov %rsp, %rbp; add $16, %rsp"'
    data = recorded(tmp_path, UNREADABLE_ASSEMBLY, set_rbp, call_graph="fp")
    warning = reperf("script", "-i", data).stderr
    assert re.search(r"end early \(no frame pointer\).* build app", warning)
    assert warning == reperf("script", "-F", "+unwind", "-i", data).stderr


@pytest.mark.heavy
def test_script_warns_of_skipped_callers_in_the_raw_chains_that_it_prints(tmp_path):
    source = ASSEMBLY.replace("push %rbp;", ".cfi_startproc;").replace("pop %rbp; ret", "ret")
    source = source.replace(".size leaf", ".cfi_endproc; .size leaf")
    data = recorded(tmp_path, source, '-DSET_RBP=""', "-fno-omit-frame-pointer", call_graph="fp")
    result = reperf("script", "-i", data)
    assert "skip a caller (no frame pointer in app)" in result.stderr
    assert result.stdout == reperf("script", "--unwind-style", "none", "-i", data).stdout


PYTHON = """
def inner():
    total = 0
    for number in range(3_000_000):
        total += number
def middle(): inner()
def outer(): middle()
outer()
"""


@pytest.mark.heavy
def test_python_functions_appear_between_the_c_frames(tmp_path):
    (tmp_path / "app.py").write_text(PYTHON)
    command = [tool("python3.13"), "-S", "-X", "perf_jit", tmp_path / "app.py"]
    data = perf_record(tmp_path / "perf.data", command, "--call-graph", "dwarf,16384", "-k", "1")
    stacks = named_stacks(data)
    (dump,) = set(re.findall(rb"/tmp/jit-\d+\.dump", data.read_bytes()))
    os.unlink(dump)
    inside = [stack for stack in stacks if any(n.startswith("py::inner:") for n in stack.names)]
    assert inside
    for stack in inside:
        functions = [name.split(":")[2] for name in stack.names if name.startswith("py::")]
        assert functions == ["inner", "middle", "outer", "<module>"]
        assert (stack.names[-1], stack.stop, stack.guessed) == ("_start", StopReason.ROOT, ())


@pytest.mark.heavy
def test_python_trampolines_without_unwinding_data_are_crossed_by_a_built_in_rule(tmp_path):
    (tmp_path / "app.py").write_text(
        PYTHON + "import os; print(os.getpid(), file=open('pid', 'w'))"
    )
    command = [tool("env"), "-C", tmp_path, tool("python3.13"), "-S", "-X", "perf", "app.py"]
    stacks = named_stacks(
        perf_record(tmp_path / "perf.data", command, "--call-graph", "dwarf,16384")
    )
    os.unlink(f"/tmp/perf-{int((tmp_path / 'pid').read_text())}.map")
    stack = next(s for s, _ in stacks.most_common() if any("py::inner:" in n for n in s.names))
    functions = [name.split(":")[2] for name in stack.names if name.startswith("py::")]
    assert functions == ["inner", "middle", "outer", "<module>"]
    assert (stack.names[-1], stack.stop, stack.guessed) == ("_start", StopReason.ROOT, ())


SORTING = (
    PRELUDE
    + r"""
#include <stdlib.h>
KEEP int compare(const void *a, const void *b) { spin_for(5); return *(int *)a - *(int *)b; }
KEEP int sort(void) { int v[] = {5, 3, 1, 2, 6, 4}; qsort(v, 6, sizeof *v, compare); return *v; }
int main(void) { sink = sort(); return 0; }
"""
)


@pytest.mark.parametrize("flags", [(), ("-m32",)], ids=["x86-64", "i386"])
def test_a_chain_through_a_qsort_callback(tmp_path, flags):
    stacks = named_stacks(recorded(tmp_path, SORTING, *flags))
    assert_whole(stacks, "compare")
    for stack in in_function(stacks, "compare"):
        assert stack.names[stack.names.index("sort") + 1] == "main"
        assert "qsort" in stack.names[stack.names.index("sort") - 1]


REALIGNED = (
    PRELUDE
    + r"""
KEEP int leaf(volatile char *a, volatile char *b) { spin_for(60); return *a + *b; }
KEEP int mid(int n, int b, int c, int d, int e, int f, int on_stack) {
    volatile char aligned[64] __attribute__((aligned(64))), sized[n];
    return leaf(aligned, sized) + on_stack;
}
int main(int n, char **words) { sink = mid(n, n, n, n, n, n, n); return 0; }
"""
)


@pytest.mark.parametrize(("compiler", "flags"), [("gcc", ()), ("gcc", ("-m32",)), ("clang-19", ())])
@pytest.mark.heavy
def test_a_realigned_stack(tmp_path, compiler, flags):
    assert_whole(named_stacks(recorded(tmp_path, REALIGNED, *flags, compiler=compiler)), *FULL)


STUBS = (
    PRELUDE
    + r"""
#include <ctype.h>
KEEP void calls(void) { for (int i = 0; i < 1000000; i++) sink = (toascii)(i); }
int main(void) { while (clock() < CLOCKS_PER_SEC / 5) calls(); return 0; }
"""
)


@pytest.mark.parametrize("linker", ["bfd", "lld"])  # lld writes no rules for its stubs
@pytest.mark.heavy
def test_every_instruction_of_a_call_through_a_stub_unwinds(tmp_path, linker):
    data = recorded(tmp_path, STUBS, "-fno-builtin", f"-fuse-ld={linker}", compiler="clang-19")
    stacks = named_stacks(data)
    for leaf in {stack.names[0] for stack in stacks} & {"toascii@plt", "toascii"}:
        assert_whole(stacks, leaf, "calls", "main")
    assert share(stacks, lambda stack: stack.stop is StopReason.ROOT) > 0.95


@pytest.mark.heavy
def test_threads_reach_their_root_and_nothing_is_warned_of(tmp_path):
    source = THREE_CALLS.replace(
        "int main(void) { sink = mid(); return 0; }", "#include <pthread.h>"
    )
    source += """void *work(void *p) { sink = mid(); return p; }
    int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }"""
    data = recorded(tmp_path, source, call_graph="dwarf,32768")  # the loader's frames are large
    (stack,) = in_function(named_stacks(data), "leaf")
    assert (stack.names[:4], stack.stop) == (
        ("leaf", "mid", "work", "start_thread"),
        StopReason.ROOT,
    )
    assert "end early" not in reperf("report", "--stdio", "-i", data).stderr


@pytest.mark.heavy
def test_the_two_unwinders_are_compared(tmp_path):
    data = recorded(tmp_path, SORTING)
    assert re.search(r"\d+  same\n", reperf("report", "--unwind-compare", "-i", data).stdout)
    ours, theirs = (
        in_function(named_stacks(data, style), "compare") for style in ("native", "libdw")
    )
    assert ours == theirs
    assert all(len(stack.names) == 1 for stack in named_stacks(data, "none"))


@pytest.mark.heavy
def test_a_comparison_shows_where_the_stacks_part(tmp_path):
    source = UNREADABLE_ASSEMBLY.replace(
        "SET_RBP", '"lea main(%rip), %rax; push %rax; push %rax; mov %rsp, %rbp"'
    )
    data = recorded(tmp_path, source.replace("pop %rbp", "add $16, %rsp; pop %rbp"))
    text = reperf("report", "--unwind-compare", "-i", data).stdout
    assert re.search(r"\d+  libdw goes further +libdw guessed\n", text)
    assert re.search(r"both  \w+ leaf\+0x\w+ \(app\)\n +native  \[no rule\]\n +libdw  \w+ ", text)


FIBER = (
    PRELUDE
    + r"""
#include <ucontext.h>
static ucontext_t home, fiber;
static void *stack[4096];
KEEP int leaf(void) { spin_for(40); return sink; }
KEEP void first(void) { sink = leaf(); }
int main(void) {
    for (int i = 0; i < 4096; i++) stack[i] = __builtin_return_address(0);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack - 256};
    fiber.uc_link = &home;
    makecontext(&fiber, first, 0);
    return swapcontext(&home, &fiber);
}
"""
)


@pytest.mark.heavy
@pytest.mark.parametrize(("flags", "start"), [((), "__start_context"), (("-m32",), "makecontext")])
def test_a_fiber_ends_at_its_start(tmp_path, flags, start):
    (stack,) = in_function(named_stacks(recorded(tmp_path, FIBER, *flags)), "leaf")
    assert stack == (("leaf", "first", start), StopReason.ROOT, ())


@pytest.mark.heavy
def test_luajits_helpers_have_their_true_callers(tmp_path):
    """They share the interpreter's rule, which is wrong for them."""
    command = [tool("luajit"), "-joff", "-e", "x = 0 for i = 1, 1e7 do x = (x + i) % 7 end"]
    stacks = named_stacks(perf_record(tmp_path / "perf.data", command, *DWARF))
    assert share(stacks, lambda stack: "lua_pcall" in stack.names) > 0.9
    for stack in stacks:
        assert stack.stop is not StopReason.ROOT or stack.names[-1] in ("_start", "_dl_start_user")
