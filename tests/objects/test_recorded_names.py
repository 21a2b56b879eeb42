"""Real programs, recorded by real perf, and named by our commands."""

import lzma
import os
import re
import sys
from bisect import bisect_right

import pytest
from support.objects import (
    BRIEF,
    linker_flags,
    mostly,
    record_in_turn,
    script,
    split_debug,
    stacks_by_program,
    stacks_in,
    stacks_of,
)
from support.programs import DWARF, PRELUDE, THREE_CALLS, compile_program, perf_record
from support.tools import newest_perf, reperf, run, shared, tool, unavailable

from reperf.objects.elf.file import ElfFile
from reperf.objects.host import running_kernel_id

pytestmark = pytest.mark.heavy

FULL_STACK = ("leaf", "mid", "main")


def recorded(program, *flags, **options):
    """Leaves the cache alone."""
    return perf_record(f"{program}.data", program, "-N", *flags, **options)


def test_every_linker_gives_the_full_stack(tmp_path):
    programs = [
        compile_program(tmp_path / f"{linker}{layout}", BRIEF, layout, *linker_flags(linker))
        for linker in ("bfd", "gold", "lld", "mold")
        for layout in ("-pie", "-no-pie", "-static")
    ]
    stacks = stacks_by_program(record_in_turn(tmp_path / "perf.data", programs, *DWARF))
    for program in programs:
        ends = [stack[:3] + stack[-1:] for stack in stacks[program.name]]
        assert mostly(ends, *FULL_STACK, "_start"), program.name


def test_large_program_at_a_fixed_address_agrees_with_nm(tmp_path):
    functions = "".join(
        f".type f{n},@function\nf{n}: mov $40000,%ecx\n1: dec %ecx\njnz 1b\nret\n"
        f".skip 1500\n.size f{n},.-f{n}\n"
        for n in range(3000)
    )
    calls = "".join(f"call f{n}\n" for n in range(3000))
    main = f".globl main\n.type main,@function\nmain:\n{calls * 3}xor %eax,%eax\nret\n"
    program = compile_program(tmp_path / "app", functions + main, "-no-pie", suffix=".s")
    rows = [
        line.split()
        for line in run(tool("nm"), "-n", "--defined-only", program).stdout.splitlines()
    ]
    starts = [int(row[0], 16) for row in rows]
    lines = script(recorded(program), fields="ip,sym,dso").stdout.splitlines()
    ours = [line.split()[:2] for line in lines if str(program) in line]
    assert len({name for _, name in ours}) > 10
    for address, name in ours:
        assert name == rows[bisect_right(starts, int(address, 16)) - 1][2]


def test_time_in_a_stub_has_its_name_and_caller(tmp_path):
    library = compile_program(tmp_path / "libf.so", "void f(void) {}", "-shared", "-fPIC")
    loop = "while (clock() < 200000) for (int i = 0; i < 1000000; i++) f();"
    source = f"#include <time.h>\nvoid f(void);\nint main(void) {{ {loop} return 0; }}"
    builds = {"lazy": [], "now": ["-Wl,-z,now"], "ibt": ["-fcf-protection", "-Wl,-z,ibtplt"]}
    programs = [compile_program(tmp_path / name, source, library, *builds[name]) for name in builds]
    stacks = stacks_by_program(record_in_turn(tmp_path / "perf.data", programs, *DWARF))
    for name in builds:
        assert {stack[1] for stack in stacks[name] if stack[0] == "f@plt"} == {"main"}, name


def test_debug_file_wins_over_a_stripped_binary(tmp_path):
    program = compile_program(tmp_path / "app", BRIEF)
    split_debug(program, tmp_path / ".debug" / "app")
    data = perf_record(tmp_path / "perf.data", program, *DWARF)
    result = script(data, "--no-inline", "-v")
    assert mostly(stacks_in(result.stdout), *FULL_STACK)
    assert f"app: code from {program}" in result.stderr
    assert f"app: symbols from {tmp_path}/.debug/app" in result.stderr


def test_mini_debug_info_adds_to_the_dynamic_symbols(tmp_path):
    program = compile_program(
        tmp_path / "app", BRIEF.replace("KEEP int leaf", "static KEEP int leaf"), "-rdynamic"
    )
    objcopy, mini = tool("objcopy"), tmp_path / "mini"
    run(objcopy, "--only-keep-debug", program, mini)
    run(objcopy, "--strip-all", "--keep-symbol=leaf", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes(), preset=0))
    run(objcopy, "--strip-all", f"--add-section=.gnu_debugdata={mini}", program)
    assert mostly(stacks_of(recorded(program, *DWARF)), *FULL_STACK)


def test_compressed_debug_sections_give_the_same_lines(tmp_path):
    build_id = "-Wl,--build-id=0x3c91e07ad5b2486f"
    data = recorded(compile_program(tmp_path / "app", BRIEF, build_id), *DWARF)
    plain = script(data, fields="ip,sym,srcline").stdout
    assert "spin_for" in plain and "app.c:" in plain
    for codec in ("zlib", "zlib-gnu", "zstd"):
        compile_program(tmp_path / "app", BRIEF, build_id, f"-Wl,--compress-debug-sections={codec}")
        assert script(data, fields="ip,sym,srcline").stdout == plain
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules['backports.zstd'] = sys.modules['compression.zstd'] = None"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    bare = script(data, "--inline", env={"PYTHONPATH": path})
    assert mostly(stacks_in(bare.stdout), *FULL_STACK)
    assert bare.stderr.count("reading zstd data needs backports.zstd") == 1


def test_sections_that_are_inflated_early_give_the_same_report_or_warning(tmp_path):
    app = compile_program(tmp_path / "app", BRIEF, "-Wl,--compress-debug-sections=zlib")
    command = ("report", "--stdio", "--sort", "srcline", "-i", recorded(app, "-N"))

    def report():
        alone, early = (reperf(*command, env={"REPERF_THREADS": count}) for count in "12")
        assert (alone.stdout, alone.stderr) == (early.stdout, early.stderr)
        return early

    assert "app.c:" in report().stdout
    with open(app, "r+b") as file:
        file.seek(ElfFile.open(str(app)).section(".debug_info").offset + 30)
        file.write(bytes(32))
    assert report().stderr.count(".debug_info: ") == 1


RUST = """
#![no_std]
use core::hint::black_box;
#[panic_handler] fn halt(_: &core::panic::PanicInfo) -> ! { loop {} }
#[inline(never)] fn repeat<T, F: Fn(T) -> T>(mut value: T, step: F) -> T {
    for _ in 0..black_box(50_000_000u32) { value = step(value); }
    value
}
#[no_mangle] pub extern "C" fn main() -> i32 { (repeat(1u8, |n| black_box(n ^ 3)) > 99) as i32 }
"""


def test_rust_frames_are_demangled_whether_real_or_inlined(tmp_path):
    (tmp_path / "app.rs").write_text(RUST)
    flags = ("-O", "-g", "-Csymbol-mangling-version=v0", "-Cpanic=abort", "--crate-type=lib")
    run(tool("rustc"), *flags, "--emit=obj", "app.rs", cwd=tmp_path)
    run(tool("gcc"), "app.o", "-o", "app", cwd=tmp_path)
    stacks = stacks_in(script(recorded(tmp_path / "app", *DWARF)).stdout)
    names = {name for stack in stacks for name in stack}
    assert "app::repeat::<u8, app::main::{closure#0}>" in names
    assert any(name.startswith(("<core::", "core::")) and "(inlined)" in name for name in names)
    assert not any(name.startswith("_R") for name in names)


def test_cpp_and_libc_names_are_those_of_the_newest_perf(tmp_path):
    source = """
        #include <map>
        #include <string>
        int main() {
            std::map<std::string, int> counts;
            auto add = [&](int n) __attribute__((noinline)) { counts[std::to_string(n)]++; };
            for (int n = 0; n < 300000; n++) add(n);
        }"""
    data = recorded(compile_program(tmp_path / "app", source, compiler="g++", suffix=".cc"))
    theirs = newest_perf("script", "-i", data, "--no-inline", "-F", "ip,sym,symoff").stdout
    pairs = zip(
        theirs.splitlines(), script(data, fields="ip,sym,symoff").stdout.splitlines(), strict=True
    )
    # perf gives an ifunc's resolver the name of the function that it chooses.
    differs_by_design = re.compile(r"@plt|_ifunc\+").search
    assert [pair for pair in pairs if pair[0] != pair[1] and not differs_by_design(pair[1])] == []


JIT = (
    PRELUDE
    + r"""
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static const unsigned char loop[] = {0xb9, 0, 0, 0, 1, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
static int dump;
static void emit(char *code, char *name, uint64_t index) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t size = 56 + 2 + sizeof loop, at = (uint64_t)code;
    uint64_t record[] = {size << 32, now.tv_sec * 1000000000ull + now.tv_nsec,
                         getpid() * 0x100000001ull, at, at, sizeof loop, index};
    memcpy(code, loop, sizeof loop);
    sink = write(dump, record, 56) + write(dump, name, 2) + write(dump, loop, sizeof loop);
}
static void call(char *code) {
    for (clock_t end = clock() + 30000; clock() < end;) ((void (*)(void))code)();
}
int main(void) {
    char path[40];
    uint32_t header[10] = {0x4A695444, 1, 40, 62, 0, getpid()};
    sprintf(path, "jit-%d.dump", getpid());
    dump = open(path, O_CREAT | O_RDWR, 0600);
    sink = write(dump, header, 40);
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0);
    char *code = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    emit(code, "A", 1);
    mprotect(code, 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
    call(code);
    emit(code, "B", 2);
    call(code);
    return 0;
}
"""
)


def test_jit_code_is_named_by_its_load_time_here_and_from_a_bundle(tmp_path):
    data = recorded(compile_program(tmp_path / "app", JIT), "-k", "1", cwd=tmp_path)
    names = "".join(stack[0] for stack in stacks_of(data) if stack[0] in ("A", "B", "[unknown]"))
    assert re.fullmatch("A+B+", names.removeprefix("[unknown]"))
    before = script(data).stdout
    reperf("archive", data, "-o", tmp_path / "b.tar")
    next(tmp_path.glob("jit-*.dump")).unlink()
    assert script(tmp_path / "b.tar").stdout == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (
            [
                "node",
                "--perf-basic-prof",
                "-e",
                "function hot() { let s = 0; for (let i = 0; i < 1e6; i++) s ^= i; return s }\n"
                "for (let n = 0; n < 200; n++) hot()",
            ],
            r"\S+:\W?hot ",
        ),
        (
            ["python3.13", "-S", "-Xperf", "-c", "def hot(): pass\nfor _ in range(500000): hot()"],
            "py::hot:",
        ),
    ],
    ids=["node", "python"],
)
def test_perf_map_of_a_real_jit(tmp_path, command, name):
    data = perf_record(
        tmp_path / "perf.data", [tool(command[0]), *command[1:]], "-N", *DWARF, cwd=tmp_path
    )
    text = script(data, "--no-inline", fields="ip,sym,dso").stdout
    (perf_map,) = set(re.findall(r"\((/tmp/perf-\d+\.map)\)", text))
    os.unlink(perf_map)
    assert re.search(name, text)


def test_rebuilt_program_gives_addresses_and_the_mismatch(tmp_path):
    data = recorded(compile_program(tmp_path / "app", BRIEF))
    compile_program(tmp_path / "app", BRIEF.replace("leaf", "impostor"))
    result = reperf("report", "-i", data, "--stdio")
    assert not re.search("leaf|impostor", result.stdout)
    assert re.search(r"app +\[\.\] 0x0000", result.stdout)
    assert re.search(r"app \(\d+\.\d% of samples\): .* but the recording needs", result.stderr)


def test_program_without_an_id_that_was_rebuilt_gives_addresses(tmp_path):
    data = recorded(compile_program(tmp_path / "app", BRIEF, "-Wl,--build-id=none"))
    assert mostly(stacks_of(data), "leaf")
    compile_program(tmp_path / "app", BRIEF.replace("leaf", "impostor"), "-Wl,--build-id=none")
    result = reperf("report", "-i", data, "--stdio")
    assert not re.search("leaf|impostor", result.stdout)
    assert re.search("app has (changed|been replaced) since the recording", result.stderr)


@pytest.fixture(scope="module")
def kernel_recording(tmp_path_factory):
    source = THREE_CALLS.replace("spin_for(100);", "while (clock() < 80000);")
    program = compile_program(tmp_path_factory.mktemp("kernel") / "app", source)
    data = recorded(program, *DWARF, event="cpu-clock")
    if not any("do_syscall_64" in stack for stack in stacks_of(data)):
        unavailable("this kernel does not show us its addresses")
    return data


def test_kernel_of_another_build_gives_addresses_and_the_mismatch(tmp_path, kernel_recording):
    altered = tmp_path / "perf.data"
    altered.write_bytes(kernel_recording.read_bytes().replace(running_kernel_id().data, b"x" * 20))
    result = reperf("report", "-i", altered, "--stdio", "-g", "none")
    assert {name[:6] for name in re.findall(r"\[k\] (\S+)", result.stdout)} == {"0xffff"}
    assert f"but the recording needs {'78' * 20}" in result.stderr


def test_kallsyms_of_zeros_gives_one_hint_and_spares_user_frames(tmp_path, kernel_recording):
    zeros = tmp_path / "kallsyms"
    zeros.write_text("".join(f"{0:016} T {name}\n" for name in ("_text", "_stext", "schedule")))
    result = reperf("report", "-i", kernel_recording, "--stdio", "-g", "none", "--kallsyms", zeros)
    assert len(re.findall(r"\[k\] ", result.stdout)) == 1
    assert all(f"[.] {name}" in result.stdout for name in FULL_STACK)
    (hint,) = result.stderr.splitlines()
    assert "kernel.kptr_restrict" in hint


@pytest.mark.parametrize("name", ["arm64/fp", "armhf/exidx", "riscv64/fp", "s390x/dwarf"])
def test_foreign_recording_has_the_names_that_its_own_perf_gave(name):
    data = shared(f"recordings/foreign/{name}.data")
    flags = ("--symfs", data.parent / "symfs", "--kallsyms", data.parent / "kallsyms.xz")
    ours = {name for stack in stacks_of(data, "-f", *flags) for name in stack}
    theirs = set(re.findall(r" ([\w.]+)\+0x", data.with_suffix(".script.txt").read_text()))
    assert len(theirs) > 10 and theirs <= ours
    assert not any(name.startswith("$") for name in ours)
