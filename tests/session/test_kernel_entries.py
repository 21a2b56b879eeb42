"""The user address under a kernel stack: past a system call, and in a program that exec ended."""

import re
from collections import Counter

import pytest
from support.outputs import command_output
from support.perfdata_builder import BASIC, KERNEL, KERNEL_START, USER, PerfDataBuilder
from support.programs import compile_program, perf_record
from support.recording import record
from support.samples import read_samples
from support.tools import reperf, run, tool
from support.trace_builder import TraceBuilder
from support.traced import x86_only
from support.wait_builder import WaitBuilder

from reperf.objects.elf.file import ElfFile
from reperf.objects.symbols.named import symbol_address
from reperf.perfdata.constants import SampleType

BASE = 0x40_0000
RECORDERS = ["reperf -g", "reperf --call-graph dwarf", "perf -g", "perf --call-graph dwarf"]


def assemble(path, *functions, target="x86_64"):
    """Each function is a name and its code. Returns the file offset of each."""
    source, unlinked = path.with_suffix(".s"), path.with_suffix(".o")
    text = ".type {0}, %function\n{0}: {1}\n.size {0}, .-{0}\n"
    source.write_text("".join(text.format(*function) for function in functions))
    run(tool("llvm-mc-19"), f"-triple={target}-linux", "-filetype=obj", source, "-o", unlinked)
    run(tool("ld.lld-19"), "-shared", unlinked, "-o", path)
    file = ElfFile.open(path)
    return {name: file.file_offset(symbol_address(file, name) & ~1) for name, _ in functions}


def with_chains(fields=0):
    return PerfDataBuilder(BASIC | SampleType.CALLCHAIN | fields).kernel()


def in_kernel(data, user_address):
    return data.sample(7, KERNEL_START, chain=[KERNEL, KERNEL_START, USER, user_address])


def user_names(data, folder, **options):
    samples = read_samples(data.write(folder / "perf.data"), **options)
    return [sample.functions[-1] for sample in samples]


def recorded(folder, recorder, *command):
    """Each process has a timer of its own, so a short one is sampled only at a high rate."""
    program, *flags = *recorder.split(), "-F", "9999"
    if program == "perf":
        return perf_record(folder / "perf.data", command, *flags, event="cpu-clock:k")
    return record(folder / "perf.data", "-e", "cpu-clock:k", *flags, *command)


def callers_of_the_kernel(path):
    """How often each function, inlined or not, comes right after the kernel's frames."""
    found = Counter()
    for sample in reperf("script", "-i", path, "-F", "ip,sym").stdout.split("\n\n"):
        frames = [line.split() for line in sample.splitlines() if line.strip()]
        own = [name for address, name, *_ in frames if len(address) < 16]
        if own and len(own) < len(frames):
            found[own[0]] += 1
    return found


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("x86_64", "syscall"),
        ("x86_64", "int $0x80"),
        ("i386", "int $0x80"),
        ("aarch64", "svc #0"),
        ("armv7", "svc #0"),
        ("thumbv7", "svc #0"),
        ("riscv64", "ecall"),
        ("s390x", "svc 3"),
    ],
)
def test_a_system_call_belongs_to_its_instruction(tmp_path, target, call):
    nop = "nopr %r0" if target == "s390x" else "nop"
    functions = ("asks", call), ("follows", f"{nop}; {nop}"), ("faults", nop)
    at = assemble(tmp_path / "app", *functions, target=target)
    data = with_chains().mmap(7, BASE, tmp_path / "app", size=1 << 20)
    in_kernel(in_kernel(data, BASE + at["follows"]), BASE + at["faults"])
    data.sample(7, BASE + at["follows"])
    for style in ("native", "none"):
        assert user_names(data, tmp_path, unwind_style=style) == ["asks", "faults", "follows"]


def test_a_wait_belongs_to_its_system_call(tmp_path):
    data = WaitBuilder(tmp_path)
    at = assemble(tmp_path / "app", ("asks", "syscall"), ("follows", "nop"))
    data.addresses["follows"] = BASE + at["follows"] - 8
    path = data.sleep(7, 10, 60, "do_nanosleep follows").save()
    for flags in ("-g none --no-children", "--children"):
        _, text = command_output(f"report --stdio {flags}", path, *map(str, data.symbol_flags))
        assert b"[.] asks" in text
        assert b"follows" not in text
    pytest.importorskip("capstone")
    flags = map(str, data.symbol_flags)
    assert re.search(rb"100.00 .* syscall", command_output("annotate --stdio", path, *flags)[1])


def test_only_a_system_calls_tracepoint_lies_in_the_call(tmp_path):
    address = BASE + assemble(tmp_path / "app", ("asks", "syscall"), ("follows", "nop"))["follows"]
    data = TraceBuilder("syscalls:sys_enter_openat", "sched:sched_waking")
    data.events[0] = ("renamed", *data.events[0][1:])
    data.mmap(7, BASE, tmp_path / "app").trace("syscalls:sys_enter_openat", 7, 0, 0, "", ip=address)
    assert user_names(data.wake(7, 8, ip=address), tmp_path) == ["asks", "follows"]


INLINED_CALL = r"""
#include <fcntl.h>
static char buffer[1 << 20];
static volatile long count;
static inline void raw_read(long file) {
    long number = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(file), "S"(buffer), "d"(sizeof buffer)
                     : "rcx", "r11", "memory");
}
static inline void count_it(void) { count++; }
int main(void) {
    long file = open("/dev/zero", O_RDONLY);
    while (count < 10000) raw_read(file), count_it();
}
"""


@x86_only
@pytest.mark.parametrize("recorder", RECORDERS)
def test_an_inlined_system_call_is_not_the_next_inlined_calls(tmp_path, recorder):
    path = recorded(tmp_path, recorder, compile_program(tmp_path / "app", INLINED_CALL))
    paths = [path]
    if "dwarf" in recorder:
        paths.append(tmp_path / "converted.data")
        reperf("inject", "--convert-callchain", "-i", path, "-o", paths[1])
    for callers in map(callers_of_the_kernel, paths):
        assert callers["raw_read"] >= 10
        assert callers["count_it"] <= callers["raw_read"] / 10  # an interrupt may land in it


@pytest.fixture
def programs(tmp_path):
    """An old and a new one that overlap, and the address of each function."""
    old = assemble(tmp_path / "old", ("execve", "nop; nop; syscall"), ("failed", "nop"))
    new = assemble(tmp_path / "new", ("start", "nop; nop"), ("unused", "nop; nop; nop; nop"))
    assert new["unused"] < old["failed"] < new["unused"] + 4
    return {name: BASE + offset for name, offset in (old | new).items()}


def after_exec(folder, old, new, fields=0):
    data = with_chains(fields).mmap(7, BASE, folder / old)
    return data.comm(7, new, is_exec=True).mmap(7, BASE, folder / new)


@pytest.mark.parametrize("old", ["old", "missing"])
def test_the_new_program_does_not_name_the_call_of_execve(tmp_path, programs, old):
    data = after_exec(tmp_path, old, "new")
    in_kernel(in_kernel(data, programs["failed"]), programs["failed"])
    in_kernel(data.sample(7, programs["start"]), programs["failed"])
    assert user_names(data, tmp_path) == ["", "", "start", "unused"]


def test_nor_does_it_after_a_lost_fork(tmp_path, programs):
    data = with_chains(0).comm(8, "new", is_exec=True).mmap(8, BASE, tmp_path / "new")
    data.sample(8, KERNEL_START, chain=[KERNEL, KERNEL_START, USER, programs["failed"]])
    assert user_names(data, tmp_path) == [""]


def test_a_missing_old_program_casts_doubt_only_briefly(tmp_path, programs):
    data = in_kernel(after_exec(tmp_path, "missing", "new"), programs["failed"])
    data.now += 10**7
    assert user_names(in_kernel(data, programs["failed"]), tmp_path) == ["", "unused"]


def test_data_that_execve_touches_is_the_new_programs(tmp_path, programs):
    data = after_exec(tmp_path, "old", "new", SampleType.ADDR)
    chain = [KERNEL, KERNEL_START, USER, programs["failed"]]
    path = data.sample(7, KERNEL_START, chain=chain, addr=BASE + 8).write(tmp_path / "perf.data")
    _, text = command_output("report --stdio -q -g none -s dso_daddr --symfs /", path)
    assert text.split()[2] == b"new"


def test_a_page_fault_shows_that_the_new_program_runs(tmp_path, programs):
    data = in_kernel(after_exec(tmp_path, "old", "new"), programs["start"])
    assert user_names(in_kernel(data, programs["failed"]), tmp_path) == ["start", "unused"]


def test_a_program_that_runs_itself_keeps_its_names(tmp_path, programs):
    data = in_kernel(after_exec(tmp_path, "old", "old"), programs["failed"])
    assert user_names(data, tmp_path) == ["execve"]


STARTER = r"""
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    for (int i = 0; i < 500; i++) {
        if (!fork()) _exit(execl(words[1], words[1], NULL));
        wait(NULL);
    }
}
"""
IDLE_CODE = r"""
__asm__(".text; .type unused, %function; unused: .fill 1 << 20, 1, 0x90; .size unused, .-unused");
int main(void) {}
"""


@pytest.mark.parametrize("recorder", RECORDERS)
def test_no_function_of_a_new_program_calls_execve(tmp_path, recorder):
    starter = compile_program(tmp_path / "starter", STARTER, "-static")
    idle = compile_program(tmp_path / "idle", IDLE_CODE, "-no-pie")
    callers = callers_of_the_kernel(recorded(tmp_path, recorder, starter, idle))
    assert callers["[unknown]"]
    assert not callers["unused"]
