"""Names follow what was mapped, and who was running, at the time of each sample."""

import hashlib
import os
import zipfile

import pytest
from support.elf_builder import ElfBuilder
from support.outputs import command_output
from support.perfdata_builder import BASIC, KERNEL_START, PerfDataBuilder
from support.programs import DWARF, PRELUDE, THREE_CALLS, compile_program, perf_record
from support.samples import read_samples
from support.tools import reperf, unshare

from reperf.objects.options import SymbolOptions
from reperf.perfdata.constants import (
    AttrFlag,
    BranchSampleType,
    CpuMode,
    Feature,
    Misc,
    RecordType,
    SampleType,
)
from reperf.perfdata.reader import Recording
from reperf.profile.sinks.needs import Needs
from reperf.session.session import ReadOptions, Session


@pytest.fixture
def binaries(tmp_path):
    """Each has a function of its own name at the offset 0x1100."""
    return {name: ElfBuilder().function(name, 0x1100, 32).write(tmp_path / name) for name in "ab"}


def leaves(data, folder, **options):
    samples = read_samples(data.write(folder / "data"), **options)
    return [(sample.comm, sample.functions[0]) for sample in samples]


def test_a_child_keeps_what_its_parent_had_mapped(tmp_path, binaries):
    data = PerfDataBuilder().comm(7, "sh").mmap(7, 0x5000, binaries["a"]).fork(7, 8)
    data.mmap(7, 0x5000, binaries["b"]).sample(7, 0x6108).exit(7).sample(8, 0x6108)
    assert leaves(data, tmp_path) == [("sh", "b"), ("sh", "a")]


def test_threads_share_mappings_but_not_names(tmp_path, binaries):
    data = PerfDataBuilder().comm(7, "app").fork(7, 7, tid=8).mmap(7, 0x5000, binaries["a"])
    data.sample(7, 0x6108, tid=8).comm(7, "worker", tid=8).sample(7, 0x6108, tid=8).sample(
        7, 0x6108
    )
    assert leaves(data, tmp_path) == [("app", "a"), ("worker", "a"), ("app", "a")]


def test_exec_forgets_the_old_program(tmp_path, binaries):
    data = PerfDataBuilder().comm(7, "a").mmap(7, 0x5000, binaries["a"]).sample(7, 0x6108)
    data.comm(7, "b", is_exec=True).sample(7, 0x6108)
    assert leaves(data, tmp_path) == [("a", "a"), ("b", "")]


def test_a_process_stays_one_when_another_thread_execs(tmp_path):
    data = PerfDataBuilder().comm(7, "a").fork(7, 7, tid=8).sample(7, 1, tid=8).exit(7)
    data.comm(7, "b", is_exec=True).sample(7, 1).exit(7).comm(7, "c", is_exec=True).sample(7, 1)
    with Session.open(str(data.write(tmp_path / "data")), ReadOptions()) as session:
        threads = [
            session.threads[each]
            for batch in session.batches(Needs(stacks=True))
            for each in batch.threads
        ]
    assert [thread.comm for thread in threads] == ["a", "b", "c"]
    assert threads[0].process_task == threads[1].process_task != threads[2].process_task


def map_inode(data, pid, path, inode, mode=CpuMode.USER, offset=0, size=0x2000):
    body = data.pack("iiQQQIIQQII", pid, pid, 0x5000, size, offset, *inode, 5, 2)
    name = bytes(path)
    return data.record(RecordType.MMAP2, body + name + bytes(8 - len(name) % 8), mode, pid)


@pytest.mark.parametrize(
    ("second", "first_exits", "first_name"),
    [
        pytest.param((8, 1, 51, 3), True, "", id="rebuilt"),
        pytest.param((8, 1, 50, 4), True, "", id="rebuilt in the same inode"),
        pytest.param((8, 1, 50, 3), True, "b", id="run again"),
        pytest.param((8, 1, 50, 0), True, "b", id="no generation"),
        pytest.param((8, 2, 51, 3), True, "b", id="another mount"),
        pytest.param((8, 1, 51, 3), False, "b", id="another container"),
    ],
)
def test_a_rebuilt_program_lends_no_names_to_its_former_self(
    tmp_path, binaries, caplog, second, first_exits, first_name
):
    data = map_inode(PerfDataBuilder(), 7, binaries["b"], (8, 1, 50, 3)).sample(7, 0x6108)
    if first_exits:
        data.exit(7)
    map_inode(data, 8, binaries["b"], second).sample(8, 0x6108)
    assert leaves(data, tmp_path) == [(":7", first_name), (":8", "b")]
    assert ("was replaced while recording" in caplog.text) == (not first_name)
    assert ("several files at once" in caplog.text) == (first_name == "b" and second[2] == 51)


@pytest.mark.parametrize("first_exits", [True, False])
@pytest.mark.parametrize("is_pipe", [False, True])
def test_a_replacement_lends_no_names_to_samples_printed_long_before(
    tmp_path, binaries, first_exits, is_pipe
):
    data = PerfDataBuilder(BASIC | SampleType.STACK_USER)
    for pid, inode in ((7, 50), (8, 51), (9, 50)):
        map_inode(data, pid, binaries["b"], (8, 1, inode, 3))
        for _ in range(300):
            data.sample(pid, 0x6108, stack=bytes(32768)).round()
        if first_exits:
            data.exit(pid)
    path = data.write(tmp_path / "data", pipe=is_pipe)
    status, text = command_output("script -F sym,ip --symfs /", path)
    early_name = b"[unknown]" if first_exits else b"b"
    assert (status, text.split()[1::2]) == (0, [early_name] * 600 + [b"b"] * 300)


def test_after_an_overlapping_restart_the_last_build_has_its_names(tmp_path, binaries, caplog):
    data = PerfDataBuilder()
    for pid, inode in ((7, 50), (8, 51)):
        map_inode(data, pid, binaries["b"], (8, 1, inode, 3)).sample(pid, 0x6108)
    map_inode(data.exit(7).exit(8), 9, binaries["b"], (8, 1, 51, 3)).sample(9, 0x6108)
    data.build_id(str(binaries["b"]), bytes(range(20)))
    ElfBuilder(build_id=bytes(range(20))).function("b", 0x1100, 32).write(binaries["b"])
    assert leaves(data, tmp_path) == [(":7", ""), (":8", "b"), (":9", "b")]
    assert ["was replaced" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("sizes", [(0x2000, 0x3000), (0x3000, 0x2000), (0x1000, 0x2000)])
@pytest.mark.parametrize("symfs", ["", "--symfs /"])
def test_a_build_of_another_size_borrows_no_names_from_its_namesake(tmp_path, sizes, symfs):
    program = ElfBuilder(build_id=bytes(range(20))).function("b", 0xF00, 0x220)
    path = program.write(tmp_path / "b")
    data = PerfDataBuilder(BASIC | SampleType.STACK_USER).build_id(str(path), bytes(range(20)))
    for pid, size in enumerate(sizes, 7):
        map_inode(data, pid, path, (8, 1, pid, 3), size=size)
        for _ in range(300):
            data.sample(pid, 0x5F08, stack=bytes(32768)).round()
    status, text = command_output(f"script -F sym,ip {symfs}", data.write(tmp_path / "data"))
    names = [b"b" if size == 0x2000 else b"[unknown]" for size in sizes for _ in range(300)]
    assert (status, text.split()[1::2]) == (0, names)


@pytest.fixture
def listed(tmp_path):
    """A recording with the id of `app`, whose code takes two pages."""
    build_id = hashlib.sha1(bytes(tmp_path)).digest()
    path = ElfBuilder(build_id=build_id).function("right", 0xF00, 0x220).write(tmp_path / "app")
    return PerfDataBuilder().build_id(str(path), build_id), path


def run_app(listed, pid, *sizes):
    data, path = listed
    for index, size in reversed(list(enumerate(sizes))):
        map_inode(data, pid, path, (8, 1, pid, 3), offset=sum(sizes[:index]), size=size)
    return data.sample(pid, 0x5F08)


def names_of(data, folder):
    status, text = command_output("script -F sym,ip", data.write(folder / "data"))
    assert status == 0
    return text.decode().split()[1::2]


def made_here(data):
    data.text_feature(Feature.HOSTNAME, os.uname().nodename)
    return data.text_feature(Feature.OSRELEASE, os.uname().release)


def test_a_later_build_of_another_size_has_no_names_and_may_be_a_replacement(
    tmp_path, listed, caplog
):
    """The listed id may be that of a third build, which never ran."""
    run_app(listed, 7, 0x2000).exit(7)
    assert names_of(run_app(listed, 8, 0x3000), tmp_path) == ["[unknown]"] * 2
    assert "another build" in caplog.text


def test_copies_that_run_in_turn_beside_another_build_keep_their_names(tmp_path, listed):
    run_app(listed, 7, 0x3000)
    run_app(listed, 8, 0x2000).exit(8)
    assert names_of(run_app(listed, 9, 0x2000), tmp_path) == ["[unknown]", "right", "right"]


@pytest.mark.parametrize(("size", "name"), [(0x2000, "right"), (0x3000, "[unknown]")])
def test_a_containers_build_that_runs_alone_is_not_taken_for_ours(tmp_path, listed, size, name):
    listed[0].now = 2**62  # after the file was written
    assert names_of(made_here(run_app(listed, 7, size)), tmp_path) == [name]


def test_a_build_of_another_size_between_two_of_one_size_hides_no_replacement(tmp_path, listed):
    for pid, size in ((7, 0x2000), (8, 0x3000), (9, 0x2000)):
        data = run_app(listed, pid, size).exit(pid)
    assert names_of(data, tmp_path) == ["[unknown]", "[unknown]", "right"]


def test_code_that_is_listed_in_pieces_counts_as_a_whole(tmp_path, listed):
    run_app(listed, 7, 0x1000, 0x1000)
    run_app(listed, 8, 0x1000, 0x1000, 0x1000)
    assert names_of(run_app(listed, 9, 0x2000), tmp_path) == ["right", "[unknown]", "right"]


def test_namesakes_with_no_file_at_hand_are_said_to_be_missing(tmp_path, listed, caplog):
    listed[1].unlink()
    run_app(listed, 7, 0x2000)
    assert names_of(run_app(listed, 8, 0x3000), tmp_path) == ["[unknown]"] * 2
    assert "not found" in caplog.text
    assert "another build" not in caplog.text


def test_a_page_that_is_mapped_anew_keeps_its_names_beside_a_namesake(tmp_path):
    path = ElfBuilder(build_id=bytes(range(20))).function("b", 0xF00, 0x220).write(tmp_path / "b")
    data = PerfDataBuilder().build_id(str(path), bytes(range(20)))
    for pid, size in ((7, 0x2000), (8, 0x2000), (8, 0x1000)):
        map_inode(data, pid, path, (8, 1, pid, 3), size=size).sample(pid, 0x5F08)
    assert leaves(data, tmp_path) == [(":7", "b"), (":8", "b"), (":8", "b")]


def test_our_own_file_borrows_no_names_from_a_container_whose_id_is_listed(tmp_path):
    ours = ElfBuilder(build_id=bytes(range(20))).function("ours", 0x1100).write(tmp_path / "b")
    os.utime(ours, (0, 0))  # before the recording, whose times count from this boot
    build_id = hashlib.sha1(bytes(tmp_path)).digest()
    theirs = ElfBuilder(build_id=build_id).function("theirs", 0x1100, 0x1000)
    reperf("buildid-cache", "-a", theirs.write(tmp_path / "theirs"))
    data = made_here(PerfDataBuilder().build_id(str(ours), build_id))
    for pid, inode, size in ((7, ours.stat().st_ino, 0x2000), (8, 1, 0x3000)):
        map_inode(data, pid, ours, (8, pid, inode, 0), size=size).sample(pid, 0x6108)
    assert names_of(data, tmp_path) == ["[unknown]", "theirs"]


SPINNER = """
#include <unistd.h>
volatile long turns;
void padding(void) { asm volatile(".fill " PADDING ",1,0x90"); }
int main(int count, char **words) {
    char byte;
    for (int i = 0; i < 100000000; i++) turns++;
    write(1, "x", 1);
    while (count > 1 && read(0, &byte, 1) > 0) {}
}
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    "link", ["-Wl,-z,separate-code,-z,max-page-size=0x10000", "-Wl,-z,noseparate-code", "-static"]
)
@pytest.mark.parametrize("is_same_build", [False, True])
def test_a_containers_program_has_names_only_if_it_could_be_the_listed_build(
    tmp_path, link, is_same_build
):
    program = compile_program(tmp_path / "app", SPINNER, link, '-DPADDING="20000"')
    other = compile_program(tmp_path / "other", SPINNER, link, '-DPADDING="1"')
    if is_same_build:
        other.write_bytes(program.read_bytes())
    os.mkfifo(gate := tmp_path / "gate")
    inside = f"{' '.join(unshare())} sh -c 'mount --bind {other} {program} && {program}'"
    command = f"{program} wait <{gate} | (head -c1; {inside}) 3>{gate}"
    path = perf_record(tmp_path / "perf.data", ["sh", "-c", command])
    _, text = command_output("script -F pid,ip,sym,dso", path)
    names = {}
    for pid, _, name, _ in (line.split() for line in text.splitlines() if b"/app)" in line):
        names.setdefault(int(pid), set()).add(name)
    outside, contained = (names[pid] for pid in sorted(names))
    assert b"main" in outside
    assert b"main" in contained if is_same_build else contained == {b"[unknown]"}


def test_a_guests_file_replaces_none_of_the_hosts(tmp_path, binaries):
    data = map_inode(PerfDataBuilder(), 7, binaries["b"], (8, 1, 50, 3)).sample(7, 0x6108).exit(7)
    map_inode(data, 8, binaries["b"], (8, 1, 51, 3), CpuMode.GUEST_USER)
    assert leaves(data, tmp_path) == [(":7", "b")]


def test_a_replaced_zip_file_lends_no_names_to_samples_printed_long_before(tmp_path, binaries):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("padding", bytes(4096 - 2 * 30 - len("padding") - len("lib.so")))
        archive.write(binaries["b"], "lib.so")
    data = PerfDataBuilder(BASIC | SampleType.STACK_USER)
    for pid, inode in ((7, 50), (8, 51)):
        map_inode(data, pid, tmp_path / "app.zip", (8, 1, inode, 3), offset=4096)
        for _ in range(300):
            data.sample(pid, 0x6108, stack=bytes(32768)).round()
        data.exit(pid)
    status, text = command_output("script -F sym,ip --symfs /", data.write(tmp_path / "data"))
    assert (status, text.split()[1::2]) == (0, [b"[unknown]"] * 300 + [b"b"] * 300)


@pytest.mark.heavy
@pytest.mark.parametrize(("is_replaced", "overlaps"), [(True, False), (True, True), (False, False)])
def test_a_recording_is_read_twice_only_if_a_file_is_not_the_one_that_ran(
    tmp_path, monkeypatch, is_replaced, overlaps
):
    program = compile_program(tmp_path / "app")
    other = compile_program(tmp_path / "other", THREE_CALLS, "-O1")
    between = f"mv {other} {program};" if is_replaced else ""
    is_running = f"[ /proc/$!/exe -ef {program} ]"
    wait = f"until {is_running}; do :; done; kill -STOP $!" if overlaps else "wait"
    resume = "kill -CONT $!; wait" if overlaps else ""
    command = ["sh", "-c", f"{program} & {wait}; {between} {program}; {resume}"]
    path = perf_record(tmp_path / "perf.data", command, "--call-graph", "dwarf,65528", "-F", 4999)
    readings, reopened = [], Recording.reopened
    monkeypatch.setattr(Recording, "reopened", lambda self: readings.append(1) or reopened(self))
    status, text = command_output("script -G -F pid,ip,sym,dso", path)
    names = {}
    for pid, _, name, _ in (line.split() for line in text.splitlines() if b"/app)" in line):
        names.setdefault(pid, set()).add(name)
    first, second = (names[pid] for pid in sorted(names, key=int))
    assert (status, len(readings)) == (0, is_replaced)
    assert (first == {b"[unknown]"}) == is_replaced
    assert second - {b"[unknown]"}


def test_processes_that_were_running_have_their_own_mappings(tmp_path, binaries):
    data = PerfDataBuilder().comm(1, "init", time=0).mmap(1, 0x90000, binaries["a"], time=0)
    for pid, name in [(7, "a"), (8, "b")]:
        data.fork(1, pid, misc=Misc.FORK_EXEC, time=0).comm(pid, name, time=0)
        data.mmap(pid, 0x5000, binaries[name], time=0)
    data.sample(8, 0x6108).sample(7, 0x6108).sample(7, 0x91108)
    assert leaves(data, tmp_path) == [("b", "b"), ("a", "a"), ("a", "")]


@pytest.mark.parametrize("saw_fork", [True, False])
def test_a_pid_that_is_used_again_is_another_process(tmp_path, binaries, saw_fork):
    data = PerfDataBuilder().comm(1, "init").fork(1, 7).comm(7, "a").mmap(7, 0x5000, binaries["a"])
    data.sample(7, 0x6108).exit(7)
    if saw_fork:
        data.fork(1, 7)
    data.comm(7, "b").mmap(7, 0x90000, binaries["b"]).sample(7, 0x91108).sample(7, 0x6108)
    assert leaves(data, tmp_path) == [("a", "a"), ("b", "b"), ("b", "")]


def test_a_mapping_in_the_middle_of_another_leaves_both_ends(tmp_path):
    app = ElfBuilder().function("low", 0x1000).function("high", 0x3000).write(tmp_path / "app")
    data = PerfDataBuilder().mmap(7, 0x10000, app).mmap(7, 0x12000, "//anon", size=0x1000)
    samples = read_samples(
        data.sample(7, 0x11000).sample(7, 0x12000).sample(7, 0x13000).write(tmp_path / "d")
    )
    assert [(sample.functions, sample.objects) for sample in samples] == [
        (["low"], ["app"]),
        ([""], ["[JIT] tid 7"]),
        (["high"], ["app"]),
    ]


def test_a_caller_is_named_after_its_call_not_after_what_follows(tmp_path):
    app = ElfBuilder().function("dies", 0x1000, 16).function("next", 0x1010).write(tmp_path / "app")
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).mmap(7, 0, app)
    (sample,) = read_samples(data.sample(7, 0x1010, callers=[0x1010]).write(tmp_path / "data"))
    assert sample.functions == ["next", "dies"]


def test_a_signal_handler_returns_to_the_start_of_its_trampoline(tmp_path):
    app = (
        ElfBuilder().function("f", 0x1000).function("__restore_rt", 0x1010).write(tmp_path / "app")
    )
    data = PerfDataBuilder(BASIC | SampleType.CALLCHAIN).mmap(7, 0, app)
    (sample,) = read_samples(data.sample(7, 0x1000, callers=[0x1010]).write(tmp_path / "data"))
    assert sample.functions == ["f", "__restore_rt"]


def test_the_kernel_has_modules_and_generated_code(tmp_path):
    module, program = KERNEL_START + 0x3000_0000, KERNEL_START + 0x3100_0000
    (tmp_path / "kallsyms").write_text(
        f"{KERNEL_START:x} T _text\n{KERNEL_START + 64:x} T schedule\n"
        f"{KERNEL_START + 4096:x} T _etext\n"
        f"{module:x} t send\t[my_net]\n{module + 256:x} t receive\t[my_net]\n"
    )
    data = PerfDataBuilder().kernel().kernel(module, 0x1000, "/lib/modules/my-net.ko.xz")
    for flags in (0, 1):  # loaded, then unloaded
        body = data.pack("QIHH16s", program, 64, 1, flags, b"bpf_prog_1")
        data.record(RecordType.KSYMBOL, body, CpuMode.KERNEL).sample(7, program + 4)
    data.sample(7, KERNEL_START + 70).sample(7, module + 8)
    options = SymbolOptions(kallsyms=str(tmp_path / "kallsyms"))
    samples = read_samples(data.write(tmp_path / "data"), symbols=options)
    assert [(*sample.functions, *sample.objects) for sample in samples] == [
        ("bpf_prog_1", "bpf_prog_1"),
        ("", "[unknown]"),
        ("schedule", "[kernel.kallsyms]"),
        ("send", "[my_net]"),
    ]


def test_lbr_call_stacks_serve_as_callchains(tmp_path):
    fields = BASIC | SampleType.CALLCHAIN | SampleType.BRANCH_STACK
    data = PerfDataBuilder(fields, branch_sample_type=BranchSampleType.CALL_STACK)
    data.sample(7, 0x10, callers=[0xBAD], branches=[(0x20, 0x8, 0), (0x30, 0x18, 0)])
    assert read_samples(data.write(tmp_path / "data"))[0].addresses == [0x10, 0x20, 0x30]


def test_a_switch_weighs_as_much_as_the_wait_after_it(tmp_path):
    flags = AttrFlag.SAMPLE_ID_ALL | AttrFlag.CONTEXT_SWITCH
    data = PerfDataBuilder(flags=flags).event("cs", config=3, sample_period=1)
    data.sample(7, 1, time=100, period=30).sample(7, 2, time=200, event=1, period=1)
    data.switch(7, out=True, time=201).switch(7, out=False, time=700)
    data.sample(7, 2, time=800, event=1, period=1).sample(9, 1, time=850, period=30)
    with Session.open(str(data.write(tmp_path / "data")), ReadOptions()) as session:
        profile = session.profile()
    totals = {e.name: c.period for e, c in zip(profile.events, profile.counts, strict=True)}
    assert totals == {"cpu-clock": 60, "cs": 2, "offcpu-time": 550, "wall-clock": 610}


def chains(path, leaf):
    samples = read_samples(path, inline=False)
    found = [(s.comm, s.functions) for s in samples if s.functions[0] == leaf]
    assert found
    return found


@pytest.mark.heavy
def test_a_child_that_outlives_its_parent_has_full_stacks(tmp_path):
    source = "#include <unistd.h>\n" + THREE_CALLS.replace(
        "sink = mid();", "if (!fork()) sink = mid();"
    )
    program = compile_program(tmp_path / "app", source)
    path = perf_record(tmp_path / "data", ["sh", "-c", f"{program} | cat"], *DWARF)
    for _, functions in chains(path, "leaf"):
        assert (functions[:3], functions[-1]) == (["leaf", "mid", "main"], "_start")


@pytest.mark.heavy
def test_two_programs_at_one_address_keep_their_names_across_exec(tmp_path):
    second = compile_program(tmp_path / "second", THREE_CALLS.replace("leaf", "other"), "-no-pie")
    source = THREE_CALLS.replace("return 0;", f'return execl("{second}", "second", NULL);')
    first = compile_program(tmp_path / "first", "#include <unistd.h>\n" + source, "-no-pie")
    path = perf_record(tmp_path / "data", first, *DWARF)
    for leaf, program in [("leaf", "first"), ("other", "second")]:
        found = {(comm, *functions[1:3]) for comm, functions in chains(path, leaf)}
        assert found == {(program, "mid", "main")}


PLUGIN = "KEEP int NAME() { volatile char pad[SIZE]; pad[0] = 1; spin_for(40); return pad[0]; }"
HOST = r"""
#include <dlfcn.h>
int main(int count, char **words) {
    for (int i = 1; i < count; i += 2) {
        void *plugin = dlopen(words[i], RTLD_NOW);
        ((int (*)(void))dlsym(plugin, words[i + 1]))();
        dlclose(plugin);
    }
    return 0;
}
"""


@pytest.mark.heavy
def test_a_plugin_in_the_place_of_another_has_its_own_names_and_rules(tmp_path):
    for name, size in [("a", 200), ("b", 900)]:
        flags = ("-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}")
        compile_program(tmp_path / f"{name}.so", PRELUDE + PLUGIN, *flags)
    turns = [word for name in "aba" for word in (tmp_path / f"{name}.so", name)]
    path = perf_record(
        tmp_path / "data", [compile_program(tmp_path / "host", HOST), *turns], *DWARF
    )
    inside = [s for s in read_samples(path, inline=False) if s.functions[0] in ("a", "b")]
    assert {(s.functions[0], s.objects[0], s.functions[1]) for s in inside} == {
        ("a", "a.so", "main"),
        ("b", "b.so", "main"),
    }
    assert inside[0].functions[0] == inside[-1].functions[0] == "a"
