"""The commands as a whole: help, completion, and what each one imports."""

import select
import signal
import subprocess
import sys
import tarfile

import pytest
from support.perfdata_builder import PerfDataBuilder
from support.tools import REPERF, refusal, reperf, run

from reperf import __version__
from reperf.cli.dispatch import COMMANDS, command_parser
from reperf.files import atomic_output, open_regular


def imported_by(*arguments):
    trace = run(sys.executable, "-X", "importtime", "-m", "reperf", *arguments).stderr
    return {line.rpartition("|")[2].strip() for line in trace.splitlines()}


def test_version_imports_next_to_nothing():
    assert reperf("version").stdout == f"reperf version {__version__}\n"
    assert not imported_by("version") & {"argparse", "logging", "reperf.cli.dispatch"}


@pytest.mark.parametrize("command", [["report", "--stdio"], ["script"]])
def test_plain_text_needs_no_heavy_library(tmp_path, command):
    path = PerfDataBuilder().sample(7, 1).write(tmp_path / "data")
    heavy = {"textual", "rich", "capstone", "pyarrow", "dask", "distributed", "numpy", "ctypes"}
    heavy.add("reperf.unwind.risc")  # x86 has no use for it
    assert not imported_by(*command, "-i", path) & heavy


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_examples(name):
    assert f"reperf {name}" in command_parser(name).format_help().partition("examples:")[2]


def test_an_unknown_command_is_refused_by_name():
    assert "'reprot' is not a reperf command" in refusal("reprot")
    assert "report" in reperf("--help").stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("reperf ev", "evlist"),
        ("reperf script --show-mm", "--show-mmap-events"),
        ("reperf report --unwind-style l", "libdw"),
    ],
)
def test_bash_completes(typed, offered):
    ask = f"COMP_WORDS=({typed}); COMP_CWORD={typed.count(' ')}; _reperf; echo ${{COMPREPLY[@]}}"
    assert run("bash", "-c", reperf("completion", "bash").stdout + ask).stdout == f"{offered}\n"


def test_closed_outputs_are_no_fault(tmp_path):
    path = PerfDataBuilder().sample(7, 1).write(tmp_path / "data")
    assert run("sh", "-c", '"$@" >&- 2>&-', "sh", *REPERF, "script", "-i", path).returncode == 0


@pytest.mark.parametrize("encoding", ["latin-1", "ascii:surrogateescape"])
def test_a_name_that_the_locale_cannot_spell_is_escaped(tmp_path, encoding):
    path = PerfDataBuilder().comm(7, "\u03bb").sample(7, 1).write(tmp_path / "data")
    assert "\\u03bb" in reperf("report", "-i", path, env={"PYTHONIOENCODING": encoding}).stdout


def test_a_pipe_is_never_passed_over_in_silence(tmp_path):
    piped = {"input": PerfDataBuilder(name="piped").build(pipe=True), "text": False}
    assert reperf("evlist", cwd=tmp_path, **piped).stdout == b"piped\n"
    PerfDataBuilder(name="stored").sample(7, 1).write(tmp_path / "perf.data")
    result = reperf("evlist", cwd=tmp_path, **piped)
    assert (result.stdout, b"-i - reads the pipe" in result.stderr) == (b"stored\n", True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_tidily_though_nobody_reads_its_output(tmp_path, number):
    data = PerfDataBuilder()
    for _ in range(3000):
        data.sample(7, 1)
    with tarfile.open(tmp_path / "bundle.tar", "w") as bundle:
        bundle.add(data.write(tmp_path / "data"), "perf.data")
    (scratch := tmp_path / "scratch").mkdir()
    command = ["env", "--default-signal", f"TMPDIR={scratch}", *REPERF, "script", "-i", bundle.name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        assert select.select([reader.stdout], [], [], 60)[0]
        assert list(scratch.iterdir())
        reader.send_signal(number)
        assert (reader.wait(60), reader.stderr.read()) == (-number, b"")
    assert not list(scratch.iterdir())


def test_a_signal_in_a_finalizer_is_not_dropped():
    script = """if True:
        import signal, sys, time
        from reperf.cli import dispatch
        class Doomed:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
        def command(arguments):
            Doomed()
            time.sleep(500)
        dispatch._run = command
        dispatch.dispatch([])
    """
    result = run(sys.executable, "-c", script, check=False)
    assert (result.returncode, result.stderr) == (-signal.SIGTERM, "")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("good")
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "out") as output:
        output.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "good")]


def test_a_device_is_not_opened_as_a_file():
    with pytest.raises(OSError, match="not a regular file"):
        open_regular("/dev/zero")
