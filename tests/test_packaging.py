"""What an install holds, away from the checkout."""

import shutil
import sys
import tarfile
import zipfile

import pytest
from support.tools import ROOT, reperf, run

pytestmark = pytest.mark.heavy
BUILD = (sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check")


@pytest.fixture
def project(tmp_path):
    unwanted = shutil.ignore_patterns("*.so", "__pycache__", "*.egg-info")
    shutil.copytree(ROOT / "src", tmp_path / "project/src", ignore=unwanted)
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "project")
    return tmp_path / "project"


def source_files(project):
    return {str(path.relative_to(project / "src")) for path in project.glob("src/reperf/**/*.*")}


def test_the_sdist_holds_all_that_compiling_needs(project):
    run(*BUILD, "--sdist", project)
    with tarfile.open(next(project.glob("dist/*.tar.gz"))) as sdist:
        assert source_files(project) <= {name.partition("/src/")[2] for name in sdist.getnames()}


def test_the_minimal_wheel_reports_with_the_standard_library_alone(project, tmp_path):
    run(*BUILD, "--wheel", project, env={"REPERF_MINIMAL": 1})
    with zipfile.ZipFile(next(project.glob("dist/*-none-any.whl"))) as wheel:
        assert {name for name in source_files(project) if not name.endswith(".pxd")} <= set(
            wheel.namelist()
        )
        wheel.extractall(tmp_path / "site")
    demo = ("report", "--stdio", "-i", ROOT / "examples/demo.tar.gz")
    installed = run(
        sys.executable, "-S", "-m", "reperf", *demo, env={"PYTHONPATH": tmp_path / "site"}
    )
    assert installed.stdout == reperf(*demo).stdout


def test_without_a_compiler_the_install_fails_and_says_why(project):
    result = run(*BUILD, "--wheel", project, env={"CC": "/no/such/cc"}, check=False)
    assert result.returncode
    assert "It needs a C compiler" in result.stdout + result.stderr


def test_modules_work_together_where_workers_do_not_fork_by_default(project):
    """As from Python 3.14 on. One module and the shared runtime are enough to show it."""
    for declarations in project.glob("src/**/*.pxd"):
        if declarations.stem not in ("lists", "types"):
            declarations.unlink()
    build = (
        "import multiprocessing, runpy; multiprocessing.set_start_method('forkserver');"
        "runpy.run_path('setup.py', run_name='__main__')"
    )
    run(sys.executable, "-c", build, "build_ext", "--inplace", cwd=project)
    use = "from reperf.base import lists; print(lists.__file__, *lists.WordList([1, 2]))"
    used = run(sys.executable, "-c", use, env={"PYTHONPATH": project / "src"})
    assert used.stdout.split() == [str(next(project.glob("src/reperf/*.so"))), "1", "2"]


def test_the_committed_recording_has_whole_stacks():
    result = reperf("export", "--format", "folded", "-i", ROOT / "examples/demo.tar.gz")
    assert "_start;main;solve;count_primes;is_prime" in result.stdout
    assert result.stderr == ""
