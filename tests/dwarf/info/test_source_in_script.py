"""Inline frames from a real recording, through `reperf script`."""

import os
import re
from collections import Counter

import pytest
from support import symbolizers
from support.inlining_programs import CPP
from support.outputs import command_output
from support.programs import DWARF, PRELUDE, compile_program, perf_record
from support.tools import REPERF, reperf, run, tool

from reperf.objects.elf_object import ElfObject

pytestmark = pytest.mark.heavy

HEADER = PRELUDE + (
    "static inline __attribute__((always_inline)) void wait_a_bit(void) { spin_for(60); }\n"
)
LEAF = """#include "spin.h"
KEEP int leaf(void) {
    wait_a_bit();
    return sink;
}
"""
MAIN = """#include "spin.h"
int leaf(void);
int main(void) {
    wait_a_bit();
    return leaf() == 7;
}
"""
IN_LEAF = ("spin_for", "wait_a_bit", "leaf", "main")
IN_MAIN = ("spin_for", "wait_a_bit", "main")


def build(folder, *flags, leaf_flags=(), name="app", **options):
    (folder / "spin.h").write_text(HEADER)
    leaf = compile_program(folder / f"{name}-leaf.o", LEAF, "-c", *flags, *leaf_flags, **options)
    return compile_program(folder / name, MAIN, leaf, *flags, **options)


def record(app, *flags):
    return perf_record(app.with_suffix(".data"), app, "-N", *(flags or DWARF))


def script(recording, *flags, fields="ip,sym", **options):
    """Each sample's frames up to `main`, and the warnings."""
    result = reperf("script", "-i", recording, "-F", fields, *flags, **options)
    stacks = Counter()
    for sample in result.stdout.split("\n\n"):
        names = re.findall(r"^\t +\w+ (.*?)(?: \(inlined\))?$", sample, re.M)
        if "main" in names:
            stacks[tuple(names[: names.index("main") + 1])] += 1
    return stacks, result.stderr.splitlines()


def test_inline_frames_need_no_child_process(tmp_path):
    app = compile_program(tmp_path / "app", CPP, compiler="g++", suffix=".cc")
    recording = record(app)
    trace = tmp_path / "trace"
    tracer = (tool("strace"), "-fqq", "-e", "trace=execve", "-e", "signal=none", "-o", trace)
    text = run(*tracer, *REPERF, "script", "-i", recording).stdout
    assert len(trace.read_text().splitlines()) == 1
    assert re.search(r" std::.*::.*\(inlined\)", text)


@pytest.mark.parametrize("command", ["report --stdio", "script", "script -G"])
def test_no_dwarf_is_read_where_no_chain_is_shown(tmp_path, monkeypatch, command):
    recording = record(build(tmp_path), *(DWARF if "-G" in command else ["-T"]))
    opened = []
    monkeypatch.setattr(ElfObject, "_open_source", lambda code: opened.append(code.ref.name))
    assert b"leaf" in command_output(command, recording)[1]
    assert "app" not in opened


OPERATORS = (
    PRELUDE
    + r"""
#define CALLABLE struct Work { __attribute__((always_inline)) void operator()() { spin_for(40); } };
namespace red { CALLABLE }
namespace blue { CALLABLE }
namespace green { namespace { CALLABLE } }
extern "C" void plain(void);
int main() { red::Work()(); blue::Work()(); green::Work()(); plain(); return 0; }
"""
)


def test_inlined_operators_keep_their_namespaces_in_frame_pointer_stacks(tmp_path):
    source = PRELUDE + "void plain(void) { spin_for(40); }"
    flags = ["-fno-omit-frame-pointer"]
    library = compile_program(tmp_path / "libplain.so", source, "-shared", "-fPIC", "-g0", *flags)
    app = compile_program(
        tmp_path / "app", OPERATORS, library, *flags, compiler="g++", suffix=".cc"
    )
    recording = record(app, "-g")
    stacks, warnings = script(recording)
    assert {stack[1] for stack in stacks if stack[0] == "spin_for"} == {
        "red::Work::operator()()",
        "blue::Work::operator()()",
        "green::(anonymous namespace)::Work::operator()",
    }
    assert not warnings
    _, notes = script(recording, "-v")
    about_library = [note for note in notes if "libplain" in note]
    assert len(about_library) == len(set(about_library))


def test_inline_names_come_from_the_dwz_file(tmp_path):
    app, twin = build(tmp_path), build(tmp_path, "-Dleaf=other", name="twin")
    run(tool("dwz"), "-m", "common.debug", app.name, twin.name, cwd=tmp_path)
    recording = record(app)
    stacks, warnings = script(recording)
    assert {IN_LEAF, IN_MAIN} <= set(stacks)
    assert not warnings

    (tmp_path / "common.debug").unlink()
    stacks, (warning,) = script(recording)
    assert {("leaf", "main"), ("main",)} <= set(stacks)
    assert all(all(stack) and "[unknown]" not in stack[-2:] for stack in stacks)
    assert "common.debug" in warning


@pytest.mark.parametrize(
    "version, compiler, packer", [(4, "gcc", "dwp"), (5, "clang-19", "llvm-dwp-19")]
)
def test_inline_frames_survive_split_dwarf(tmp_path, version, compiler, packer):
    """Dwp knows no DWARF 5, and llvm-dwp can hang on gcc's."""
    app = build(tmp_path, "-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    recording = record(app)
    stacks, warnings = script(recording)
    assert {IN_LEAF, IN_MAIN} <= set(stacks)
    assert not warnings

    pieces = list(tmp_path.glob("*.dwo"))
    run(tool(packer), *pieces, "-o", f"{app}.dwp", timeout=20)
    for piece in pieces:
        piece.unlink()
    assert script(recording) == (stacks, [])


def test_lines_of_mixed_dwarf_versions_equal_llvm_symbolizers(tmp_path):
    app = build(tmp_path, "-no-pie", "-ffunction-sections", "-gdwarf-5", leaf_flags=["-gdwarf-2"])
    text = reperf("script", "-i", record(app), "-F", "ip,sym,srcline").stdout
    ours = {}
    for sample in text.strip("\n").split("\n\n\n"):
        frames = re.findall(r"^\t +(\w+) .*\n  ([^:\n]+):(\d+)", sample, re.M)
        if frames and frames[0][1] == "spin.h":
            locations = [(file, int(line)) for at, file, line in frames if at == frames[0][0]]
            ours[int(frames[0][0], 16)] = locations
    theirs = symbolizers.llvm_chains(app, ours)
    assert list(ours.values()) == [
        [(os.path.basename(level.file), level.line) for level in chain] for chain in theirs
    ]
    assert {locations[-1] for locations in ours.values()} == {("app-leaf.o.c", 3), ("app.c", 4)}


def test_damage_costs_one_object_its_inline_frames_and_one_warning(tmp_path):
    app = build(tmp_path)
    (tmp_path / "junk").write_bytes(b"\x01\x11\x01\x03\x7e" * 20)
    run(tool("objcopy"), f"--update-section=.debug_abbrev={tmp_path / 'junk'}", app)
    stacks, (warning,) = script(record(app))
    assert {("leaf", "main"), ("main",)} <= set(stacks)
    assert ".debug_abbrev" in warning
