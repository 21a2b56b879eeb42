"""Our exports and text, through the tools that really consume them."""

import os
import re
import shlex

import pytest
from support.branch_data import (
    EMPTY,
    LEAF,
    MAIN,
    PID,
    RARE,
    branch_recording,
)
from support.guided_builds import (
    DEBUG_FLAGS,
    bolt_profile,
    bolted,
    build_scanner,
    export,
    llvm_profile,
    perf2bolt,
)
from support.objects import with_code_moved
from support.programs import compile_program
from support.tools import REPERF, refusal, reperf, run, tool
from support.traced import UNTIL_TRACED, trace, x86_only

from reperf.perfdata.constants import BranchSampleType
from reperf.perfdata.fields.branch_flags import SPECULATION_SHIFT

HOT = {"checksum", "classify"}


@pytest.fixture
def small_recording(tmp_path):
    branches = [
        (EMPTY + 1, MAIN + 0x15, 0),
        (MAIN + 0x10, EMPTY, 0),
        (MAIN + 0x20, MAIN + 4, 1),
        (LEAF + 2, MAIN + 0x18, 0),
    ]
    data = branch_recording(tmp_path).sample(PID, MAIN + 0x16, branches=branches)
    return data.write(tmp_path / "perf.data")


def test_autofdo_text_adds_up_recordings(small_recording, tmp_path):
    second = tmp_path / "second.data"
    second.write_bytes(small_recording.read_bytes())
    output = export("autofdo", tmp_path / "app", tmp_path / "out", small_recording, second)
    assert output.read_text().split() == [
        *("2", "1004-1010:2", "1018-1020:2"),
        *("1", "1016:2"),
        *("2", "1020->1004:2", "1302->1018:2"),
    ]


def test_branches_on_a_wrong_path_are_left_out(tmp_path):
    wrong, right = 1 << SPECULATION_SHIFT, 3 << SPECULATION_SHIFT
    branches = [(MAIN + 0x20, LEAF, right), (MAIN + 0x30, RARE, wrong), (MAIN, MAIN + 0x18, right)]
    data = branch_recording(tmp_path).sample(PID, LEAF, branches=branches)
    output = export("bolt", tmp_path / "app", tmp_path / "out", data.write(tmp_path / "data"))
    assert output.read_text().splitlines() == [
        *("B 1000 1018 1 0", "B 1020 1300 1 0", "F 1018 1020 1")
    ]


def test_bolt_text_tells_where_control_came_from(small_recording, tmp_path):
    output = export("bolt", tmp_path / "app", tmp_path / "out", small_recording)
    assert output.read_text().splitlines() == [
        *("B 0 1015 1 0", "B 1010 0 1 0", "B 1020 1004 1 1", "B 1302 1018 1 0"),
        *("F 1004 1010 1", "f 1018 1020 1"),
    ]


def test_no_range_spans_a_branch_that_the_filter_dropped(tmp_path):
    inside = [(MAIN + 0x40, MAIN, 0), (MAIN + 0x30, MAIN + 0x38, 0), (LEAF, MAIN + 4, 0)]
    outside = [(EMPTY + 1, MAIN + 0x28, 0), (MAIN + 0x10, EMPTY, 0)]
    data = branch_recording(tmp_path).sample(PID, MAIN, branches=inside[:2] + outside + inside[2:])
    arguments = ("--format", "bolt", "--binary", tmp_path / "app", "-o", tmp_path / "out")
    reperf("export", "-i", data.write(tmp_path / "perf.data"), *arguments, "--branch-dso", "app")
    lines = (tmp_path / "out").read_text().splitlines()
    assert [line for line in lines if line[0] != "B"] == ["F 1038 1040 1"]


def test_a_binary_that_never_ran_is_refused(small_recording, tmp_path):
    other = compile_program(tmp_path / "other")
    arguments = ("--format", "bolt", "--binary", other, "-o", tmp_path / "out")
    result = reperf("export", "-i", small_recording, *arguments, check=False)
    assert result.returncode and "no recorded branch" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_recording_of_calls_alone_is_refused(tmp_path):
    data = branch_recording(tmp_path, kinds=BranchSampleType.ANY_CALL)
    data.sample(PID, LEAF, branches=[(MAIN + 0x20, LEAF, 0), (LEAF + 9, MAIN, 0)])
    arguments = ("--format", "autofdo", "--binary", tmp_path / "app", "-o", tmp_path / "out")
    assert "-j any" in refusal("export", "-i", data.write(tmp_path / "perf.data"), *arguments)


@pytest.fixture(scope="module")
def scanner(tmp_path_factory):
    return build_scanner(tmp_path_factory.mktemp("guided") / "scanner")


@pytest.fixture(scope="module")
def recording(scanner):
    return trace(scanner.with_name("perf.data"), scanner)


def llvm_totals(profile):
    return {name: int(n) for name, n in re.findall(r"^(\w+):(\d+):", profile.read_text(), re.M)}


def assert_hot(totals):
    assert max(totals, key=totals.get) in HOT and not totals.get("complain")


def bolt_totals(profile):
    totals = {}
    for words in map(str.split, profile.read_text().splitlines()):
        totals[words[4]] = totals.get(words[4], 0) + int(words[-1])
    return totals


@x86_only
@pytest.mark.heavy
class TestRealConsumers:
    """The real consumers accept what we write, on a machine without LBR."""

    def test_autofdo_end_to_end(self, scanner, recording, tmp_path):
        profile = llvm_profile(scanner, recording)
        assert_hot(llvm_totals(profile))
        guided = build_scanner(tmp_path / "guided", f"-fprofile-sample-use={profile}")
        assert run(guided, 3).stdout == run(scanner, 3).stdout
        inlined = [
            not re.search(r"call.*<classify>", run(tool("objdump"), "-d", build).stdout)
            for build in (scanner, guided)
        ]
        assert inlined == [False, True]

    def test_gcc_gets_a_profile_too(self, scanner, recording, tmp_path):
        counts = export("autofdo", scanner, tmp_path / "counts", recording)
        flags = (f"--binary={scanner}", f"--profile={counts}", f"--gcov={tmp_path / 'gcov'}")
        run(tool("create_gcov"), "--profiler=text", "--gcov_version=1", *flags)
        assert b"checksum" in (tmp_path / "gcov").read_bytes()

    def test_bolt_end_to_end(self, scanner, recording):
        profile, said = bolt_profile(scanner, recording)
        assert "mismatching disassembled function contents: 0 " in said
        assert_hot(bolt_totals(profile))
        assert run(bolted(scanner, profile), 3).stdout == run(scanner, 3).stdout

    def test_llvm_profgen_reads_script(self, scanner, recording, tmp_path):
        text = reperf("script", "-i", recording, "--show-mmap-events", "-F", "ip,brstack").stdout
        (tmp_path / "script").write_text(text)
        flags = (f"--binary={scanner}", f"--perfscript={tmp_path / 'script'}", "--format=text")
        run(tool("llvm-profgen-19"), *flags, f"--output={tmp_path / 'profile'}")
        assert_hot(llvm_totals(tmp_path / "profile"))

    def test_perf2bolt_runs_us_in_place_of_perf(self, scanner, recording, tmp_path):
        (tmp_path / "perf").write_text(f'#!/bin/sh\nexec {shlex.join(REPERF)} "$@"\n')
        (tmp_path / "perf").chmod(0o755)
        path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
        profile = tmp_path / "profile"
        said = perf2bolt("-p", recording, "-o", profile, scanner, env={"PATH": path})
        assert "matched build-id and file name" in said
        assert_hot(bolt_totals(profile))

    def test_a_rebuilt_binary_is_refused(self, recording, tmp_path):
        rebuilt = build_scanner(tmp_path / "scanner", "-O1")
        arguments = ("--format", "autofdo", "--binary", rebuilt, "-o", tmp_path / "out")
        assert "build id" in refusal("export", "-i", recording, *arguments)

    @pytest.mark.parametrize("build_id", ["none", "0x" + "ab" * 20])
    def test_a_rebuild_is_refused_when_no_id_tells(self, tmp_path, build_id):
        """All that BOLT makes of one program has one id, too."""
        flag = f"-Wl,--build-id={build_id}"
        program = build_scanner(tmp_path / "scanner", flag)
        recording = trace(tmp_path / "perf.data", program)
        arguments = ("-i", recording, "--format", "bolt", "--binary", program)
        assert "name alone" not in reperf("export", *arguments).stderr
        build_scanner(program, flag, "-O1")
        assert "another build" in refusal("export", *arguments)

    def test_a_debug_file_is_refused_as_such(self, scanner, recording, tmp_path):
        run(tool("objcopy"), "--only-keep-debug", scanner, tmp_path / "scanner.debug")
        arguments = ("--format", "bolt", "--binary", tmp_path / "scanner.debug")
        assert "only debug information" in refusal("export", "-i", recording, *arguments)

    def test_a_copy_whose_code_lies_further_into_the_file(self, tmp_path):
        """patchelf moves the code of a program that is not position-independent by a page."""
        program = build_scanner(tmp_path / "scanner", "-no-pie")
        patched = with_code_moved(program, tmp_path / "patched")
        arguments = ("-i", trace(tmp_path / "perf.data", patched), "--format", "bolt", "--binary")
        assert reperf("export", *arguments, program).stdout == (
            reperf("export", *arguments, patched).stdout
        )
        (tmp_path / "empty").mkdir()
        without_it = ("--buildid-dir", tmp_path / "empty", "export", *arguments, program)
        patched.unlink()
        assert "another offset" in refusal(*without_it)

    def test_a_shared_library_from_lld(self, tmp_path):
        """lld's link addresses are not its file offsets."""
        source = "int idle(int x) { return x * 7; }\nint busy(int x) {\n return x + 1;\n}"
        flags = (*DEBUG_FLAGS, "-shared", "-fPIC", "-fuse-ld=lld-19", "-Wl,--build-id")
        library = compile_program(tmp_path / "libbusy.so", source, *flags, compiler="clang-19")
        loop = "while (wants_steps(500)) for (int i = 0; i < 200000; i++) sink = busy(sink);"
        source = f"{UNTIL_TRACED} int busy(int); int main(void) {{ {loop} }}"
        recording = trace(tmp_path / "perf.data", compile_program(tmp_path / "a", source, library))
        assert set(llvm_totals(llvm_profile(library, recording))) == {"busy"}
        assert "busy" in bolt_totals(bolt_profile(library, recording)[0])
        listing = run(tool("objdump"), "-dF", library).stdout
        address, offset = re.search(r"0+(\w+) <busy> \(File Offset: 0x(\w+)", listing).groups()
        assert address != offset
        assert f"\n{offset}-" in export("autofdo", library, tmp_path / "out", recording).read_text()
