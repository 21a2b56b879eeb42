"""record -g through the code of real JITs, which is sampled between its frames too."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.recording import QUICK, record
from support.stacks import named_stacks
from support.tools import reperf, run, tool
from support.traced import x86_only

from reperf.live.running_code import RunningCode
from reperf.live.stream import live_stream
from reperf.record.options import CallGraph, RecordOptions

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("can_record"), x86_only]

# The functions are so short that many samples fall in a prologue or an epilogue. Each program
# then waits, since only a running process's code can be read.
NODE = """
function leaf(x) { return (x * 31 + 7) | 0 }
function mid(x) { return (leaf(x) + leaf(x + 1)) | 0 }
function top(n) { let s = 0; for (let i = 0; i < n; i++) s = mid(s + i); return s }
for (let i = 0; i < 50000; i++) top(1000)
setTimeout(() => {}, 1000)
"""
JAVA = """
public class Calls {
    static int leaf(int x) { return x * 31 + 7; }
    static int mid(int x) { return leaf(x) + leaf(x + 1); }
    static int top(int n) { int s = 0; for (int i = 0; i < n; i++) s = mid(s + i); return s; }
    public static void main(String[] words) throws Exception {
        for (int i = 0; i < 100000; i++) top(1000);
        Thread.sleep(1000);
    }
}
"""
# `leaf` is left to the interpreter, which makes room on the stack for its variables. `top` calls
# `mid` through a dispatch stub.
MIXED_JAVA = """
public class Calls {
    static int leaf(int x) { int a = x * 31, b = a + 7, c = b ^ x, d = c * a; return d + b; }
    int mid(int x) { return leaf(x) + leaf(x + 1); }
    static class B extends Calls { int mid(int x) { return leaf(x) + 1; } }
    static class C extends Calls { int mid(int x) { return leaf(x) + 2; } }
    static Calls[] all = {new Calls(), new B(), new C()};
    static int top(int n) { int s = 0; while (n-- > 0) s = all[n % 3].mid(s); return s; }
    public static void main(String[] words) throws Exception {
        for (long end = System.nanoTime() + 1500000000; System.nanoTime() < end;) top(1000);
        Thread.sleep(1000);
    }
}
"""
WASMTIME = """
import sys, time, wasmtime
text = '''(module
  (func $leaf (param i32) (result i32) (i32.mul (local.get 0) (i32.const 31)))
  (func $tail (param i32) (result i32) (return_call $leaf (local.get 0)))
  (func $mid (param i32) (result i32)
    (i32.add (call $leaf (local.get 0)) (call $tail (local.get 0))))
  (func $top (export "top") (param i32)
    (loop
      (drop (call $mid (local.get 0)))
      (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))'''
engine = wasmtime.Engine()
if sys.argv[1] == "compile":
    open(sys.argv[2], "wb").write(wasmtime.Module(engine, text).serialize())
else:
    module, store = wasmtime.Module.deserialize_file(engine, sys.argv[2]), wasmtime.Store(engine)
    wasmtime.Instance(store, module, []).exports(store)["top"](store, 50_000_000)
"""
CHAIN = ("leaf", "mid", "top")


def assert_no_caller_is_skipped(data):
    chains = Counter()
    for stack, samples in named_stacks(data).items():
        found = (re.search(r"\b(leaf|tail|mid|top)\b", name) for name in stack.names[:3])
        names = tuple(name and name[1].replace("tail", "leaf") for name in found)
        if names[:1] in (("leaf",), ("mid",)):
            wanted = CHAIN[CHAIN.index(names[0]) :]
            chains[names[: len(wanted)] == wanted] += samples
    assert chains[True] > max(50, 0.99 * chains.total()), chains


def record_jit(data, *command, **options):
    record(data, "--jit", "-g", *QUICK, *command, **options)
    for pid in set(reperf("script", "-i", data, "-G", "-F", "pid").stdout.split()):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def test_node_code_keeps_its_caller_without_its_frame(data, tmp_path):
    record_jit(data, tool("node"), "--no-turbo-inlining", "-e", NODE, cwd=tmp_path)
    assert_no_caller_is_skipped(data)


@pytest.mark.parametrize("compiler", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"])
def test_jvm_code_keeps_its_caller_without_its_frame(data, tmp_path, compiler):
    (tmp_path / "Calls.java").write_text(JAVA)
    run(tool("javac"), tmp_path / "Calls.java")
    record_jit(data, tool("java"), compiler, "-Xbatch", "-XX:-Inline", "-cp", tmp_path, "Calls")
    assert_no_caller_is_skipped(data)


@pytest.mark.parametrize("pointers", "+-")
def test_a_jvms_interpreter_and_stubs_keep_their_compiled_callers(data, tmp_path, pointers):
    (tmp_path / "Calls.java").write_text(MIXED_JAVA)
    run(tool("javac"), tmp_path / "Calls.java")
    flags = ("-Xbatch", "-XX:-Inline", "-XX:CompileCommand=exclude,Calls::leaf", "-cp", tmp_path)
    record_jit(data, tool("java"), f"-XX:{pointers}PreserveFramePointer", *flags, "Calls")
    chains = Counter()
    for stack, samples in named_stacks(data).items():
        calls = re.findall(r"\.(mid|top)\(", " ".join(stack.names))
        if calls and stack.names[0] in ("Interpreter", "vtable chunks"):
            chains[stack.names[0], *calls] += samples
    right = chains["Interpreter", "mid", "top"] + chains["vtable chunks", "top"]
    assert right > max(500, 0.95 * chains.total()), chains


def test_wasmtimes_precompiled_code_has_names_and_rules(data, tmp_path):
    module = tmp_path / "calls.cwasm"
    run(sys.executable, "-c", WASMTIME, "compile", module)
    record(data, "-g", *QUICK, sys.executable, "-c", WASMTIME, "run", module)
    assert_no_caller_is_skipped(data)
    assert not any("wasm[" in name for stack in named_stacks(data) for name in stack.guessed)


@pytest.mark.parametrize(("mode", "reads"), [("dwarf", False), ("auto", True)])
def test_only_stacks_that_are_kept_get_help_from_the_process(monkeypatch, mode, reads):
    """The others are unwound for the summary, which must tell what a reader will find."""
    asked = []
    monkeypatch.setattr(RunningCode, "shape_at", lambda *place: asked.append(place))
    options = RecordOptions(
        command=(tool("node"), "--no-turbo-inlining", "-e", NODE),
        modifiers="u",
        frequency=999,
        call_graph=CallGraph.parse(mode),
    )
    assert sum(map(len, live_stream(options)))
    assert bool(asked) == reads
