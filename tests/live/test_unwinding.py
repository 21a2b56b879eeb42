"""record -g: stacks that are unwound while they are recorded."""

import gzip
import json
import os
import re
import signal
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support.programs import PRELUDE, THREE_CALLS, compile_program, perf_record
from support.recording import (
    QUICK,
    as_ordinary_user,
    assert_whole,
    cpu_seconds,
    parse_stacks,
    record,
    record_attached,
    records_of,
    running,
    running_recorder,
    sample_count,
    stacks,
    wait_until,
)
from support.stacks import in_function, named_stacks
from support.tools import REPERF, newest_perf, perf, refusal, reperf, run, tool
from support.traced import x86_only

from reperf.kernel import refusals, syscall
from reperf.kernel.refusals import kernel_setting
from reperf.kernel.targets import Target
from reperf.live import stacks as live_stacks
from reperf.live.stream import live_stream
from reperf.perfdata.constants import AttrFlag, RecordType
from reperf.perfdata.fields.unwound_chains import STOP_MASK, STOP_SHIFT
from reperf.record import existing
from reperf.record.options import CallGraph, RecordOptions
from reperf.unwind.outcome import StopReason

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.usefixtures("can_record"),
]  # only compiled code does it

SECRET = b"a secret on the stack"
# main > mid > leaf, where mid's frame takes up FRAME bytes.
DEEP = (
    PRELUDE
    + r"""
KEEP int leaf(void) {
    volatile char text[] = "a secret on the stack";
    spin_for(TIME);
    return *text;
}
KEEP int mid(void) {
    volatile char room[FRAME];
    for (int i = 0; i < FRAME; i++) room[i] = 1;
    return leaf() + *room;
}
int main(void) { sink = mid(); return 0; }
"""
)


def deep_program(folder, frame, milliseconds=100):
    return compile_program(folder / "deep", DEEP, f"-DFRAME={frame}", f"-DTIME={milliseconds}")


def stop_reasons(path):
    samples = (misc for kind, misc, _ in records_of(path) if kind == RecordType.SAMPLE)
    return Counter(StopReason(misc >> STOP_SHIFT & STOP_MASK) for misc in samples)


def share_of_whole(errors):
    return float(re.search(r"([\d.]+)% of stacks are whole", errors.splitlines()[-1])[1])


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    result = reperf("record", "-g", *QUICK, "-o", folder / "data", deep_program(folder, 40_000))
    return folder / "data", result.stderr


@pytest.mark.parametrize("reader", ["perf", "perf-new", "reperf"])
def test_each_reader_finds_whole_stacks_without_frame_pointers(deep, reader):
    found = stacks(deep[0], reader)
    assert_whole(found)
    assert found.total() == sample_count(deep[0])


def test_samply_finds_the_same_depth(deep, tmp_path):
    output = tmp_path / "profile.json.gz"
    run(tool("samply"), "import", "--save-only", "-o", output, deep[0])
    threads = json.loads(gzip.decompress(output.read_bytes()))["threads"]
    thread = max(threads, key=lambda each: each["samples"]["length"])

    def depth(stack):
        return 0 if stack is None else 1 + depth(thread["stackTable"]["prefix"][stack])

    usual, count = stacks(deep[0]).most_common(1)[0]
    assert Counter(map(depth, thread["samples"]["stack"]))[len(usual)] >= count


def test_the_file_has_stop_reasons_but_no_stack_memory(deep):
    data, errors = deep
    assert SECRET not in data.read_bytes()
    assert max(len(each) for kind, _, each in records_of(data) if kind == RecordType.SAMPLE) < 400
    assert stop_reasons(data)[StopReason.ROOT] > 0.9 * sample_count(data)
    assert share_of_whole(errors) > 90


def test_a_stack_past_the_largest_copy_is_marked_as_cut(data, tmp_path):
    errors = reperf("record", "-g", *QUICK, "-o", data, deep_program(tmp_path, 100_000)).stderr
    assert stop_reasons(data)[StopReason.STACK_TOO_SMALL] > 0.8 * sample_count(data)
    assert "are cut (stack copy too small)" in errors.splitlines()[-1]
    assert not any("main" in stack for stack in stacks(data) if stack[0] == "leaf")


def test_a_stack_size_leaves_the_call_graph_as_it_is(data, three_calls):
    record(data, "-g", "-e", "cpu-clock/stack-size=16384/u", three_calls)
    assert "STACK_USER" not in reperf("evlist", "-v", "-i", data).stdout
    assert_whole(stacks(data))
    record(data, "-e", "cpu-clock/stack-size=4096,call-graph=dwarf/u", "true")
    assert "sample_stack_user: 4096" in reperf("evlist", "-v", "-i", data).stdout
    flags = ("--call-graph", "fp", "-e", "cpu-clock/stack-size=4096/u")
    assert "fp takes no stack-size" in refusal("record", "-o", data, *flags, "true")


def test_the_stacks_equal_those_unwound_afterwards(data, tmp_path):
    """Two events sample one function, whose only stack has its callers at known addresses."""
    events = "task-clock/call-graph=auto/u,cpu-clock/stack-size=16384/u"
    record(data, "-e", events, "-F", 999, deep_program(tmp_path, 100))
    text = reperf("script", "-i", data, "-F", "event,ip,sym").stdout
    callers = {"task-clock": set(), "cpu-clock": set()}
    for event, leaf, *rest in (block.splitlines() for block in text.strip().split("\n\n")):
        if leaf.endswith((" leaf", " spin_for (inlined)")):
            outer = tuple(line for line in rest if not line.endswith(" leaf"))
            callers[event.strip().partition("/")[0]].add(outer)
    assert len(callers["task-clock"]) == 1
    assert callers["task-clock"] == callers["cpu-clock"]


def test_a_compressed_pipe_carries_the_stacks(three_calls):
    stream = reperf("record", "-g", "-z", *QUICK, "-o", "-", three_calls, text=False).stdout
    for reader in newest_perf, reperf:
        script = reader(
            "script", "-F", "ip,sym", "--no-inline", "-i", "-", input=stream, text=False
        )
        assert_whole(parse_stacks(script.stdout.decode()))


def test_a_running_process_is_unwound(endless, data):
    with running(endless) as process:
        record_attached(data, process.pid, "-g")
    assert_whole(stacks(data))


def test_the_whole_machine_is_unwound(endless, data, monkeypatch):
    """On a made-up machine, whose only process is ours."""
    with running(endless) as process:

        def open_event(attr, thread, *place, real=syscall.open_event):
            # Newer kernels ask this of an ordinary user, who could not watch a real machine.
            attr = attr._replace(flags=attr.flags | AttrFlag.EXCLUDE_CALLCHAIN_KERNEL)
            return real(attr, process.pid if thread == syscall.ANY else thread, *place)

        for module in syscall, refusals:
            monkeypatch.setattr(module, "open_event", open_event)
        monkeypatch.setattr(existing, "existing_threads", lambda _: {process.pid: [process.pid]})
        options = RecordOptions(
            target=Target(all_cpus=True), modifiers="u", call_graph=CallGraph.parse("auto")
        )
        with closing(live_stream(options)) as stream, data.open("wb") as file:
            while file.tell() < 30_000:
                file.write(next(stream))
    assert_whole(stacks(data, "reperf"))


def test_short_programs_at_one_address_keep_their_own_rules(data, tmp_path):
    """Each is unwound after it has ended, and after its process has run the next."""
    source = THREE_CALLS.replace("spin_for(100)", "spin_for(8)").replace(
        "int main(void) { sink = mid(); return 0; }",
        "int main(int n, char **v) { sink = mid(); return n > 1 && execv(v[1], v + 1); }",
    )
    source = "#include <unistd.h>\n" + source
    one = compile_program(tmp_path / "one", source, "-no-pie")
    two = compile_program(tmp_path / "two", source, "-no-pie", "-O0")
    record(data, "-g", *QUICK, *[one, two] * 8)
    found = stacks(data)
    assert_whole(found)
    assert all(stack[1:3] == ("mid", "main") for stack in found if stack[0] == "leaf")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it builds for i386")
def test_a_32_bit_program_is_unwound(data, tmp_path):
    record(data, "-g", *QUICK, compile_program(tmp_path / "app", THREE_CALLS, "-m32"))
    assert_whole(stacks(data))


def test_little_lockable_memory_costs_rate_and_not_stacks(three_calls, data, tmp_path):
    limited = ("sh", "-c", 'ulimit -l 64; exec "$@"', "sh", *REPERF)
    flags = ("-g", "-e", "cpu-clock:u", "-o", data, three_calls)
    result = as_ordinary_user(*limited, "record", *flags, user=54329, env={"HOME": tmp_path})
    assert re.search(r"sampling at \d+ Hz", result.stderr)
    assert_whole(stacks(data, "perf", "-f"))


def test_a_recorder_that_falls_behind_lowers_the_rate_of_children_too(endless, data):
    with running_recorder(data, "-g", "-e", "cpu-clock:u", "sh", "-c", f"{endless}; :") as recorder:
        wait_until(data.exists)
        child = recorder.pid
        for _ in range(2):
            child = int(Path(f"/proc/{child}/task/{child}/children").read_text())
        recorder.send_signal(signal.SIGSTOP)
        stopped_at = cpu_seconds(child)
        wait_until(lambda: cpu_seconds(child) > stopped_at + 0.2)
        recorder.send_signal(signal.SIGCONT)
        assert b"fell behind, so it now samples at" in recorder.stderr.readline()
        slowed_at = cpu_seconds(child)
        wait_until(lambda: cpu_seconds(child) > slowed_at + 0.1)
    lines = perf("script", "-i", data, "-G", "-F", "time,period").stdout.splitlines()
    samples = [(float(time[:-1]), int(period)) for time, period in map(str.split, lines)]
    slow = [(time, period) for time, period in samples if period > samples[0][1]]
    assert len(slow) >= 20
    assert sum(period for _, period in slow[1:]) / 1e9 < 1.2 * (slow[-1][0] - slow[0][0])


def test_waits_have_whole_stacks(data, tmp_path):
    if os.getuid():
        pytest.skip("it needs root")
    source = "#include <unistd.h>\n" + THREE_CALLS.replace("spin_for(100)", "usleep(50000)")
    record(data, "--off-cpu", compile_program(tmp_path / "app", source))
    (wait,) = [stack for stack in stacks(data) if "do_nanosleep" in stack and "schedule" in stack][
        :1
    ]
    assert " leaf mid main " in " ".join(wait)


@pytest.mark.parametrize(("mode", "fields"), [("fp", set()), ("dwarf", {"STACK_USER"})])
def test_a_named_mode_wins_over_g(mode, fields, data):
    record(data, "--call-graph", mode, "-g", *QUICK, "true")
    attribute = perf("evlist", "-v", "-i", data).stdout
    assert set(re.findall("STACK_USER", attribute)) == fields
    assert ("sample_stack_user" in attribute) == (mode == "dwarf")


def test_frame_pointer_chains_are_judged(three_calls, data):
    errors = reperf("record", *QUICK, "-o", data, "--call-graph", "fp", three_calls).stderr
    assert "are cut (no frame pointer): record with 'reperf record -g'" in errors.splitlines()[-1]


def test_small_copies_are_warned_of_with_a_size_that_is_enough(data, tmp_path):
    flags = ("record", *QUICK, "-o", data, "--call-graph")
    errors = reperf(*flags, "dwarf", deep_program(tmp_path, 20_000, 1200)).stderr.splitlines()
    size = re.search(r"of stacks do not fit their copy; .* (dwarf,\d+)", errors[0])[1]
    assert "are cut" in errors[-1]
    reperf(*flags, size, deep_program(tmp_path, 20_000))
    assert_whole(stacks(data))


def test_forgetting_in_every_round_costs_no_stack(data, tmp_path, monkeypatch):
    program = compile_program(tmp_path / "app", THREE_CALLS.replace("(100)", "(40)"))
    monkeypatch.setattr(live_stacks, "MOST_REMEMBERED", -(10**9))
    options = RecordOptions(
        command=("sh", "-c", f"for round in 1 2 3 4 5 6; do {program}; done"),
        modifiers="u",
        frequency=999,
        call_graph=CallGraph.parse("auto"),
    )
    data.write_bytes(b"".join(live_stream(options)))
    assert_whole(stacks(data, "reperf"))


def test_an_events_own_depth_is_kept_and_is_no_fault(three_calls, data):
    flags = ("-g", "-e", "cpu-clock/max-stack=2/u", "-F", 999, "-o", data, three_calls)
    assert "are cut" not in reperf("record", *flags).stderr
    assert stacks(data).most_common(1)[0][0] == ("leaf", "mid")
    assert "end early" not in reperf("report", "--stdio", "-i", data).stderr


FRAMED = ("-fno-omit-frame-pointer", "-w")
ON_ANOTHER_STACK = (
    "#include <signal.h>\n"
    + PRELUDE
    + r"""
static char other[1 << 16];
KEEP int leaf(void) { spin_for(100); return sink; }
KEEP void handler(int number) { sink = leaf(); }
KEEP int mid(void) {
    volatile char *room = __builtin_alloca(sink + 1); /* so that it has a frame */
    __asm__ volatile("int3");
    return *room;
}
int main(void) {
    sigaltstack(&(stack_t){other, 0, sizeof other}, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
    sink = mid();
    return 0;
}
"""
)


def test_frame_pointers_lead_past_the_largest_copy(data, tmp_path):
    program = compile_program(tmp_path / "app", DEEP, "-DFRAME=100000", "-DTIME=100", *FRAMED)
    assert share_of_whole(reperf("record", "-g", *QUICK, "-o", data, program).stderr) > 90
    assert_whole(stacks(data))


RECURSIVE = (
    PRELUDE
    + r"""
KEEP int down(int levels) {
    volatile char room[FRAME];
    for (int i = 0; i < FRAME; i++) room[i] = 1;
    if (levels) sink = down(levels - 1); else spin_for(100);
    return *room;
}
int main(void) { sink = down(600); return 0; }
"""
)


@pytest.mark.parametrize("frame", [200, 2000], ids=["inside the copy", "past the copy"])
def test_a_chain_that_the_kernel_gave_up_blames_no_compiler_flag(data, tmp_path, frame):
    if kernel_setting("perf_event_max_stack") > 600:
        pytest.skip("this kernel follows the whole chain")
    program = compile_program(tmp_path / "app", RECURSIVE, f"-DFRAME={frame}", *FRAMED)
    errors = reperf("record", "-g", *QUICK, "-o", data, program).stderr
    assert stop_reasons(data).most_common(1)[0][0] is StopReason.KERNEL_DEPTH_LIMIT
    assert "raise kernel.perf_event_max_stack" in errors.splitlines()[-1]


@pytest.mark.parametrize(
    "flags", [["-g", "--overwrite"], ["-g", "--switch-output=1s"], ["--off-cpu"]], ids=" ".join
)
def test_no_way_of_writing_lets_stack_memory_through(tmp_path, flags):
    program, folder = deep_program(tmp_path, 100), tmp_path / "written"
    folder.mkdir()
    reperf("record", *flags, *QUICK, "-o", folder / "data", program, env={"TMPDIR": folder})
    assert sum(map(sample_count, folder.iterdir()))
    assert not any(SECRET in path.read_bytes() for path in folder.iterdir())


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it traps by an x86 instruction")
def test_frame_pointers_lead_out_of_the_alternate_stack(data, tmp_path):
    program = compile_program(tmp_path / "app", ON_ANOTHER_STACK, *FRAMED)
    assert share_of_whole(reperf("record", "-g", *QUICK, "-o", data, program).stderr) > 90
    usual = stacks(data, "reperf").most_common(1)[0][0]
    assert (usual[:2], usual[3:5]) == (("leaf", "handler"), ("mid", "main"))


def test_a_frameless_function_under_the_alternate_stack_blames_no_rule(data, tmp_path):
    frameless = ON_ANOTHER_STACK.replace("__builtin_alloca(sink + 1)", "other")
    program = compile_program(tmp_path / "app", frameless, *FRAMED, "-momit-leaf-frame-pointer")
    notice = "may lack the caller of a function in app that a signal interrupted"
    assert notice in reperf("record", "-g", *QUICK, "-o", data, program).stderr
    assert notice in reperf("report", "--stdio", "-i", data).stderr


MANY_THREADS = r"""
#include <pthread.h>
void *task(void *unused) { return 0; }
int main(void) {
    pthread_t thread;
    for (int i = 0; i < 20000; i++) pthread_create(&thread, 0, task, 0), pthread_join(thread, 0);
}
"""


@x86_only
def test_both_sides_of_a_clone_have_whole_stacks(data, tmp_path):
    program = compile_program(tmp_path / "app", MANY_THREADS, "-pthread", "-static")
    record(data, "-g", "-e", "cpu-clock", "-F", 20000, program)
    in_clone = [each for each in named_stacks(data) if each.names and "clone3" in each.names[0]]
    assert {(each.stop, each.guessed) for each in in_clone} == {(StopReason.ROOT, ())}
    parents = [each for each in in_clone if "main" in each.names]
    assert parents
    assert {len(each.names) for each in in_clone if each not in parents} == {1}


WRITE_BARRIER = """package main
import ("runtime"; "time")
type node struct{ a, b *node }
var all []*node
//go:noinline
func link() { for i := 1; i < len(all); i++ { all[i].a = all[i-1]; all[i].b = all[i*7%len(all)] } }
func main() {
    for i := 0; i < 300000; i++ { all = append(all, &node{}) }
    go func() { for { runtime.GC() } }()
    for start := time.Now(); time.Since(start) < time.Second; { link() }
}
"""


def test_a_cut_in_gos_write_barrier_blames_no_c_code(data, tmp_path):
    (tmp_path / "app.go").write_text(WRITE_BARRIER)
    run(tool("go"), "build", "app.go", cwd=tmp_path, env={"GOTOOLCHAIN": "local", "GOFLAGS": ""})
    record(data, "-g", *QUICK, tmp_path / "app")
    flushing = [each for each in named_stacks(data) if "runtime.wbBufFlush1" in each.names]
    stops = {each.stop for each in flushing if "gcWriteBarrier" in each.names[-1]}
    assert stops == {StopReason.NO_FRAME_POINTER}
    assert "as in its write barrier" in reperf("report", "--stdio", "-i", data).stderr


UNTOUCHED = r"""
KEEP int leaf(void) { spin_for(TIME); return sink; }
KEEP int mid(void) { volatile char room[40000]; room[0] = 1; return leaf() + *room; }
KEEP int below(void) {  // past the pages that the loader has touched
    volatile char room[200000];
    room[0] = 1;
    return mid() + *room;
}
int main(void) { sink = below(); return 0; }
"""


def with_untouched_pages(folder, milliseconds):
    flags = "-fno-stack-clash-protection", f"-DTIME={milliseconds}"
    return compile_program(folder / "app", PRELUDE + UNTOUCHED, *flags)


@pytest.mark.parametrize("mode", ["auto", "dwarf,49152"])
def test_later_copies_pass_an_untouched_page(tmp_path, mode):
    program = with_untouched_pages(tmp_path, 1500)
    data = record(tmp_path / "data", "-e", "cpu-clock:u", "-F", 499, "--call-graph", mode, program)
    assert ("leaf", "mid", "below") in {each.names for each in named_stacks(data)}


def test_a_copy_that_ends_at_an_untouched_page_is_not_called_too_small(tmp_path):
    data = perf_record(
        tmp_path / "data", with_untouched_pages(tmp_path, 60), "--call-graph", "dwarf,32768"
    )
    (stack,) = in_function(named_stacks(data), "leaf")
    assert (stack.names, stack.stop) == (("leaf", "mid"), StopReason.PAGE_ABSENT)
    warning = reperf("report", "--stdio", "-i", data).stderr
    assert "(stack page not in memory)" in warning
    assert "-fno-omit-frame-pointer" in warning
