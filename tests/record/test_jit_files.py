"""The recorder takes perf maps and jitdump files into the recording."""

import os
import shutil
import subprocess
from collections import Counter
from itertools import groupby, islice

import pytest
from support.programs import PRELUDE, compile_program, perf_record
from support.recording import QUICK, piped, record
from support.tools import REPERF, reperf, run, tool, unshare

pytestmark = [
    pytest.mark.heavy,  # none of this is compiled
    pytest.mark.skipif(os.uname().machine != "x86_64", reason="the JIT makes x86-64 code"),
]

# Each argument is a step. A slot is a digit, and a name is the rest of the argument.
JIT = (
    "#define _GNU_SOURCE\n"
    + PRELUDE
    + r"""
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>
static const char LOOP[] = "\x48\xff\xcf\x75\xfb\xc3"; /* dec rdi; jnz; ret */
int main(int count, char **steps) {
    char map[64], dump_path[64], *code = 0;
    int dump = -1, in_ticks = 0;
    for (int n = 1; n < count; n++) {
        char *step = steps[n], *slot = step[1] ? code + 64 * (step[1] - '0') : 0;
        sprintf(map, "/tmp/perf-%d.map", getpid());
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t time = in_ticks ? __builtin_ia32_rdtsc() : now.tv_sec * 1000000000ul + now.tv_nsec;
        if (*step == 'A' || *step == 'M') { /* anonymous memory, or a memfd */
            int file = *step == 'M' ? memfd_create("code", 0) : -1;
            if (file >= 0 && ftruncate(file, 4096)) return 1;
            int flags = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
            code = mmap((void *)0x20000000, 4096, 7, flags | MAP_FIXED, file, 0);
            for (int at = 0; at < 640; at += 64) memcpy(code + at, LOOP, 6);
            /* A container's /tmp ends with it, and a busy recorder needs time to open it. */
            if (n == 1 && getpid() == 1 && *steps[0] != 'E') usleep(250000);
        } else if (*step == 'D' || *step == 'T') { /* a jitdump, timed by the clock or in ticks */
            sprintf(dump_path, "jit-%d.dump", getpid());
            dump = open(dump_path, O_CREAT | O_RDWR, 0600), in_ticks = *step == 'T';
            uint32_t header[10] = {0x4A695444, 1, 40, 62, 0, getpid(), 0, 0, in_ticks};
            if (write(dump, header, 40) < 0) return 1;
            mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0);
        } else if (*step == 'n' && dump >= 0) {
            uint64_t size = 56 + strlen(step + 2) + 1 + 6, at = (uint64_t)slot;
            uint64_t load[7] = {size << 32, time, getpid(), at, at, 6, n};
            if (write(dump, load, 56) < 0) return 1;
            dprintf(dump, "%s%c%s", step + 2, 0, LOOP);
        } else if (*step == 'n') {
            dprintf(open(map, O_CREAT | O_WRONLY | O_APPEND, 0600), "%p 6 %s\n", slot, step + 2);
        } else if (*step == 'r') {
            clock_t end = clock() + CLOCKS_PER_SEC / 25;
            while (clock() < end) ((void (*)(long))slot)(2000000);
        } else if (*step == 'w') { /* runs until there is input */
            while (!poll(&(struct pollfd){0, POLLIN}, 1, 0)) ((void (*)(long))slot)(2000000);
            if (getchar() == EOF) return 0;
        } else if (*step == 'F' && fork()) { /* the parent goes on after the child's X */
            wait(0);
            for (int forks = 1; forks;) n++, forks += (*steps[n] == 'F') - (*steps[n] == 'X');
        } else if (*step == 'E') { /* the other steps are a new program's */
            execv("/proc/self/exe", steps + n);
        } else if (*step == 'X') {
            return 0;
        } else if (*step == 'O') {
            utime(map, &(struct utimbuf){1000000000, 1000000000});
        } else if (*step == 'P') {
            printf("%s\n", map);
        }
    }
}
"""
)


@pytest.fixture(scope="module")
def jit(tmp_path_factory, can_record):
    return compile_program(tmp_path_factory.mktemp("jit") / "jit", JIT)


def in_container(program, steps, before="true"):
    """With its own ids and /tmp, both of which end with it."""
    script = f"exec 3<{program}; mount -t tmpfs none /tmp; {before}; exec /dev/fd/3 {steps}"
    return *unshare("-Urmpf"), "sh", "-c", script


def jit_names(data):
    """Each name of JIT code, with its share of the samples there."""
    lines = reperf("script", "-i", data, "-F", "ip,sym").stdout.splitlines()
    found = Counter(name for ip, name, *_ in map(str.split, lines) if ip.startswith("20000"))
    return {name: count / found.total() for name, count in found.items()}


def names_in_turn(data, *flags):
    return in_turn(reperf("script", "-i", data, "-G", "-F", "ip,sym", *flags).stdout)


def in_turn(script):
    """The names of the first slot. Around a new line, it may have none."""
    lines = script.splitlines()
    names = [name for ip, name, *_ in map(str.split, lines) if ip.startswith("2000000")]
    named = [name for name in names if name != "[unknown]"]
    assert len(named) > len(names) / 3
    return [name for name, _ in groupby(named)]


def assert_even(data, *names):
    shares = jit_names(data)
    assert set(shares) == set(names)
    assert min(shares.values()) > 0.4 / len(names), shares


@pytest.mark.parametrize(("memory", "flags"), [("A", []), ("M", ["-z"])], ids=["plain", "memfd"])
def test_a_containers_map_outlasts_it(jit, data, memory, flags):
    record(data, *QUICK, *flags, *in_container(jit, f"{memory} n0inside r0"))
    assert_even(data, "inside")
    for reader in ("perf", "perf-new"):
        assert run("unshare", "-Urm", tool(reader), "script", "-i", data, "-F", "ip").stdout
        run("unshare", "-Urm", tool(reader), "inject", "-i", data, "-o", f"{data}.{reader}")


def test_a_map_from_before_the_process_names_nothing(jit, data):
    record(data, *QUICK, *in_container(jit, "A n0stale O r0"))
    assert_even(data, "[unknown]")


def test_a_child_has_its_own_lines_and_those_from_before_its_fork(jit, data):
    steps = "A n0inherited n1hidden F n1own r0 r1 r2 X n0later n2later"
    record(data, *QUICK, *in_container(jit, steps))
    assert_even(data, "inherited", "own", "[unknown]")


@pytest.mark.parametrize("flags", [[], ["-k", "raw"], ["--call-graph", "dwarf"]])
def test_a_map_names_one_address_in_turn(jit, data, flags):
    steps = "A n0early r1 r1 r1 r0 r0 n0late r0 A r0 n0early r0 r0 n0last r0 r0"
    record(data, *QUICK, *flags, *in_container(jit, steps))
    assert names_in_turn(data) == ["early", "late", "early", "last"]


def test_a_child_inherits_the_name_that_held_at_its_fork(jit, data):
    steps = "A n0gone r1 r1 r1 n0inherited r1 F r0 r0 r0 r0 r0 n0own r0 r0 r0 X n0later"
    record(data, *QUICK, *in_container(jit, steps))
    assert names_in_turn(data) == ["inherited", "own"]


def test_a_childs_line_replaces_an_inherited_one_in_its_turn(jit, data):
    steps = "A n0inherited F r0 r0 r0 r0 r0 n0own r0 r0 r0 n0last r0 r0 X"
    record(data, *QUICK, *in_container(jit, steps))
    assert names_in_turn(data) == ["inherited", "own", "last"]


def test_reused_memory_keeps_its_names_in_a_sum_of_recordings(jit, data, tmp_path):
    record(data, *QUICK, *in_container(jit, "A n0early r0 r0 r0 r0 n0late r0 r0 r0 r0"))
    other = record(tmp_path / "other", *QUICK, *in_container(jit, "A n0other r0"))
    report = reperf("report", "--stdio", "-i", data, "-i", other).stdout
    assert {"early", "late", "other"} <= set(report.split())


def test_the_times_hold_under_symfs_and_in_a_bundle(jit, data, tmp_path):
    steps = "A n0early r0 r0 r0 r0 n0late r0 r0 r0 P"
    path = reperf("record", "-o", data, *QUICK, jit, *steps.split()).stdout.strip()
    try:
        assert names_in_turn(data, "--symfs", "/") == ["early", "late"]
    finally:
        os.unlink(path)
    reperf("archive", data, "-o", tmp_path / "bundle.tar")
    assert names_in_turn(tmp_path / "bundle.tar") == ["early", "late"]


@pytest.mark.parametrize("clock", ["D", "T"], ids=["monotonic", "ticks"])
def test_a_dump_names_one_address_in_turn_once_it_is_gone(jit, data, tmp_path, clock):
    record(data, *QUICK, jit, "A", clock, "n0early", "r0", "n0late", "r0", cwd=tmp_path)
    next(tmp_path.glob("jit-*.dump")).unlink()
    assert_even(data, "early", "late")


def test_a_saved_pipe_keeps_the_dump_through_inject_and_archive(jit, data, tmp_path):
    command = [*REPERF, "record", "-q", *QUICK, "-o", "-", jit, "A", "D", "n0piped", "r0"]
    with open(tmp_path / "pipe", "wb") as pipe:
        subprocess.run(command, stdout=pipe, check=True, cwd=tmp_path)
    next(tmp_path.glob("jit-*.dump")).unlink()
    reperf("inject", "-i", tmp_path / "pipe", "-o", data)
    reperf("archive", data, "-o", tmp_path / "bundle.tar")
    assert_even(tmp_path / "bundle.tar", "piped")


def test_perfs_recording_takes_a_map_only_from_the_life_of_its_process(jit, data, tmp_path):
    perf_record(data, ["sh", "-c", f"{jit} A n0named r0 P >{tmp_path}/path"], "-k", "mono")
    path = (tmp_path / "path").read_text().strip()
    try:
        assert_even(data, "named")
        for shift in (-3600, 7200):
            os.utime(path, (0, os.path.getmtime(path) + shift))
            assert_even(data, "[unknown]")
    finally:
        os.unlink(path)


@pytest.mark.parametrize(
    "steps",
    [
        "A n0early r0 n0late n1other r1 P",
        "A n0early n1other F r0 n0late r1 P X P",
        "A n0early n1other F F r0 X n0late r1 P X P",
    ],
    ids=["its own", "inherited", "replaced by its parent"],
)
def test_perfs_recording_gives_reused_memory_no_name(jit, data, tmp_path, steps):
    perf_record(data, ["sh", "-c", f"{jit} {steps} >{tmp_path}/path"], "-k", "mono")
    try:
        assert_even(data, "[unknown]", "other")
        assert "use 'reperf record'" in reperf("report", "--stdio", "-i", data).stderr
    finally:
        for path in (tmp_path / "path").read_text().split():
            os.unlink(path)


@pytest.mark.parametrize(
    ("steps", "names"),
    [
        ("A n0early r0 r0 r0 r0 r0 n0late r0 r0 A r0 n0early r0 r0 r0", "early late early"),
        ("A n0inherited F r0 r0 r0 r0 r0 n0own r0 r0 r0 X n0later", "inherited own"),
        ("A n0before r0 r0 r0 E A r1 r0 n0after r0 r0 r0", "before after"),
        ("A n0brief r0", "brief"),
    ],
    ids=["reuse", "fork", "exec", "brief"],
)
@pytest.mark.parametrize("flags", [[], ["-z", "-g"]], ids=["plain", "compressed"])
def test_a_pipe_names_one_address_in_turn(jit, steps, names, flags):
    result = piped([*flags, *in_container(jit, steps)], "script", "-G", "-F", "ip,sym")
    assert in_turn(result.stdout) == names.split()


def test_a_report_on_a_pipe_names_reused_memory(jit):
    steps = "A n0early r0 r0 r0 r0 n0late r0 r0 r0 r0"
    report = piped(in_container(jit, steps), "report", "--stdio").stdout
    assert {"early", "late"} <= set(report.split())


def test_a_pipe_keeps_its_names_through_inject_and_for_a_late_reader(jit, data, tmp_path):
    steps = "A n0early r0 r0 r0 r0 n0late r0 r0 r0 r0"
    command = [*REPERF, "record", "-q", *QUICK, "-o", "-", *in_container(jit, steps)]
    stream = subprocess.check_output(command)
    subprocess.run([*REPERF, "inject", "-i", "-", "-o", data], input=stream, check=True)
    assert names_in_turn(data) == ["early", "late"]
    stream = subprocess.check_output([*REPERF, "inject", "-i", "-", "-o", "-"], input=stream)
    script = subprocess.check_output([*REPERF, "script", "-i", "-", "-F", "ip,sym"], input=stream)
    assert in_turn(script.decode()) == ["early", "late"]


def test_top_follows_the_reuse_of_an_address(jit):
    with subprocess.Popen([jit, "A", "n0early", "w0", "n0late", "w0"], stdin=subprocess.PIPE) as it:
        command = [*REPERF, "top", "--stdio", "-d", "0.1", *QUICK, "-p", str(it.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
            assert any("early" in line.split() for line in top.stdout)
            os.write(it.stdin.fileno(), b"\n")
            assert any("late" in line.split() for line in islice(top.stdout, 1000))
            it.stdin.close()
            top.stdout.read()
    os.unlink(f"/tmp/perf-{it.pid}.map")


@pytest.mark.parametrize("recorder", ["perf", "reperf"])
def test_inject_jit_gives_a_recording_that_holds_its_jitdump(jit, data, tmp_path, recorder):
    command = ("env", "-C", tmp_path, jit, *"A D n0first r0 n0second r0".split())  # noqa: SIM905
    if recorder == "perf":
        run(tool("perf"), "record", "--no-bpf-event", "-k", "mono", *QUICK, "-o", data, *command)
    else:
        record(data, *QUICK, *command)
    errors = reperf("inject", "--jit", "-i", data, "-o", tmp_path / "injected").stderr
    assert "for perf, run 'perf inject --jit'" in errors
    next(tmp_path.glob("jit-*.dump")).unlink()
    assert_even(tmp_path / "injected", "first", "second")
    assert run(tool("perf"), "script", "-i", tmp_path / "injected", "-F", "ip").stdout


@pytest.mark.parametrize("umask", [0o022, 0o077])
@pytest.mark.parametrize("injector", ["perf", "perf-new"])
def test_the_files_of_perfs_inject_jit_name_the_code(jit, data, tmp_path, injector, umask):
    def inject(output, *names):
        steps = ["A", "D", f"n0{names[0]}", "r0", f"n0{names[1]}", "r0"]
        command = ("env", "-C", tmp_path, *unshare("-Urpf"), jit, *steps)
        flags = ("--no-bpf-event", "-k", "mono", *QUICK, "-o", data)
        run(tool("perf"), "record", *flags, *command)
        run(*unshare(), tool(injector), "inject", "--jit", "-i", data, "-o", output, umask=umask)

    inject(tmp_path / "injected", "first", "second")
    assert_even(tmp_path / "injected", "first", "second")
    assert_even(shutil.copy(tmp_path / "injected", tmp_path / "copy"), "first", "second")
    inject(tmp_path / "later", "third", "fourth")  # the same pid gives its files the same names
    for path in (tmp_path / "injected", shutil.copy(tmp_path / "injected", tmp_path / "copy")):
        assert not {"third", "fourth"} & set(jit_names(path))


def test_a_map_from_before_an_exec_names_nothing_after_it(jit, data):
    record(data, *QUICK, *in_container(jit, "A n0before r0 r0 E A r0 r0"))
    assert_even(data, "before", "[unknown]")
