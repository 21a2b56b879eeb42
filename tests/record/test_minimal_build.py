"""The one-file build, on the bare standard library."""

import ast
import os
import re
import shutil
import sys
import zipfile

import pytest
from support.programs import DWARF, THREE_CALLS, compile_program
from support.recording import assert_whole, parse_stacks
from support.tools import ROOT, reperf, run

pytestmark = pytest.mark.heavy  # it is interpreted in either build


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("minimal") / "reperf.pyz"
    reperf("minimal", "-o", path)
    return path


@pytest.fixture
def minimal(archive, tmp_path):
    def call(*arguments, **options):
        home = {"HOME": tmp_path / "home"}
        result = run(
            sys.executable, "-I", "-S", archive, *arguments, cwd=tmp_path, env=home, **options
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return call


def test_it_is_small_and_can_write_itself(archive, minimal, tmp_path):
    assert archive.stat().st_size < 1_000_000
    assert os.access(archive, os.X_OK)
    minimal("minimal", "-o", "copy.pyz")
    assert (tmp_path / "copy.pyz").read_bytes() == archive.read_bytes()


class WithoutAnnotations(ast.NodeTransformer):
    def visit_ClassDef(self, node):
        return node

    def visit_AnnAssign(self, node):
        return ast.Assign([node.target], node.value or ast.Constant(None), lineno=node.lineno)


def what_runs(source):
    """Each node with its line, but for docstrings and the annotations in functions."""
    for node in ast.walk(tree := ast.parse(source)):
        if isinstance(node, ast.arg | ast.FunctionDef):
            node.annotation = node.returns = None
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = None
        if isinstance(node, ast.FunctionDef):
            WithoutAnnotations().visit(node)
    return ast.dump(tree), [getattr(node, "lineno", 0) for node in ast.walk(tree)]


def test_it_has_every_module_and_each_line_keeps_its_number(archive):
    with zipfile.ZipFile(archive) as packed:
        for path in (ROOT / "src/reperf").rglob("*.py"):
            ours = packed.read(str(path.relative_to(ROOT / "src")))
            assert what_runs(ours) == what_runs(path.read_bytes()), path


def test_it_records_packs_and_reports(minimal, tmp_path, can_record):
    source = THREE_CALLS.replace("KEEP int leaf", "namespace deep { KEEP int leaf")
    source = source.replace("KEEP int mid", '} using deep::leaf; extern "C" KEEP int mid')
    program = compile_program(tmp_path / "app", source, compiler="g++", suffix=".cc")
    # Exec always takes some page faults in the kernel.
    minimal("record", "-e", "cpu-clock,page-faults/period=1/", "-F", 299, *DWARF, program)
    (digits,) = re.findall(rf"(\w+) +{program}", minimal("buildid-list").stdout)
    assert digits in minimal("buildid-cache", "-l").stdout
    minimal("archive", "perf.data", "-o", "bundle.tar.gz")
    program.unlink()
    shutil.rmtree(tmp_path / "home")
    script = minimal("script", "-i", "bundle.tar.gz", "-F", "ip,sym", "--no-inline")
    assert_whole(parse_stacks(script.stdout), ("_ZN4deep4leafEv", "mid", "main"))
    assert script.stderr.count("pycxxfilt") == 1
    report = minimal("report", "-i", "bundle.tar.gz", "--stdio").stdout
    assert "[.] _ZN4deep4leafEv" in report
    assert os.getuid() or re.search(r"\[k\] [a-z_]", report)


def test_it_says_that_g_means_frame_pointers(minimal, can_record):
    assert "so -g records frame pointers" in minimal("record", "-g", "true").stderr
    assert "STACK_USER" not in minimal("evlist", "-v").stdout


def test_it_says_which_library_a_flag_needs(minimal):
    if sys.version_info >= (3, 14):
        pytest.skip("zstd is in the standard library")
    result = minimal("record", "-z", "true", check=False)
    assert (result.returncode, "-z needs backports.zstd" in result.stderr) == (1, True)


def test_it_lists_the_features_that_it_lacks(minimal):
    text = minimal("version", "--build-options").stdout
    rows = re.findall(r"(\S+): \[ (on|OFF) +\]", text)
    bare = dict(rows)
    assert len(bare) == len(rows)
    assert {bare[name] for name in ("compiled", "demangle", "disassembly", "browser")} == {"OFF"}
    assert bare["ctypes"] == "on"


def test_check_passes_its_self_test_and_says_what_is_missing(minimal, tmp_path, can_record):
    text = minimal("check").stdout
    assert re.search(r"ok +own processes", text)
    assert re.search(r"NO +demangle .*pip install pycxxfilt", text)
    assert re.search(r"ok +record and unwind +[1-9]\d* of \d+ stacks", text)
    assert not (tmp_path / "home").exists()
