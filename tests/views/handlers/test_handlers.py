"""`script -s`, `-g` and `script report`, with perf's own scripts as the consumers."""

import json
import os
import re
import struct
import time
from pathlib import Path

import pytest
from support.memory_accesses import memory_recording
from support.perfdata_builder import BASIC, PerfDataBuilder, S
from support.tools import newest_perf, reperf, shared, tool, unavailable
from support.tracefs import format_file, tracing_data, with_tracefs

from reperf.cli.main import main
from reperf.perfdata.constants import EventType, Feature
from reperf.tracing.syscalls.abis import abis_of

FIELDS = [
    ("unsigned char common_flags", 2, 1, 0),
    ("int common_pid", 4, 4, 1),
    ("char name[4]", 8, 4, 0),
    ("int state", 12, 4, 1),
    ("int class", 16, 4, 1),
    ("u8 bytes[2]", 20, 2, 0),
]
PRINT_FORMAT = (
    '"%s %s", __print_flags(REC->state, "|", {1, "A"}, {1 << 2, "C"}), '
    '__print_symbolic(REC->class, {-2, "LOW"}, {3, "HIGH"})'
)
# perf knows a symbol's binding, leaves out empty registers, and has holes in `values`.
PRINT_DICTS = """
def show(key, value):
    if isinstance(value, dict):
        for name in sorted(set(value) - {"binding", "iregs", "uregs", "values"}):
            show(f"{key}.{name}", value[name])
    elif isinstance(value, list):
        for each in value:
            show(key, each)
    else:
        print(key, value)

def process_event(sample):
    show("", sample)
"""
# It prints each sample and switch with the rows that they refer to in place of their ids.
TABLES = """
perf_db_export_mode = perf_db_export_callchains = True
perf_db_export_calls = False
events, threads, comms, dsos, symbols, paths = ({0: None} for _ in range(6))

def evsel_table(id, name): events[id] = name
def thread_table(id, machine, process, pid, tid): threads[id] = pid, tid
def comm_table(id, name, thread, time, is_exec): comms[id] = name, threads[thread], is_exec
def dso_table(id, machine, name, path, build_id): dsos[id] = name
def symbol_table(id, dso, start, end, binding, name): symbols[id] = dsos[dso], start
def call_path_table(id, parent, symbol, ip): paths[id] = symbols[symbol], paths[parent]

def sample_table(id, event, machine, thread, comm, dso, symbol, offset, *rest):
    who = events[event], threads[thread], comms[comm], dsos[dso]
    print(("sample", *who, *rest[:3], *rest[7:11], len(rest), paths[rest[13]] is not None))

def context_switch_table(id, machine, time, cpu, out, out_comm, into, in_comm, flags):
    print(("switch", time, threads[out], comms[out_comm], threads[into], comms[in_comm], flags))
"""


@pytest.fixture
def traced(tmp_path):
    data = PerfDataBuilder(BASIC | S.RAW, name="test:fired", type=EventType.TRACEPOINT, config=7)
    data.features[Feature.TRACING_DATA] = tracing_data(
        format_file(PRINT_FORMAT, *FIELDS, name="fired")
    )
    raw = struct.pack("<2xBxi4sii2B6x", 9, 7, b"ab", 5, 3, 1, 2)
    data.comm(7, "app").sample(7, 1, raw=raw, time=2 * 10**9 + 5, cpu=1)
    return data.switch(7, out=True, time=3 * 10**9).write(tmp_path / "perf.data")


@pytest.fixture
def script(tmp_path):
    def write(source):
        (tmp_path / "script.py").write_text(source)
        return tmp_path / "script.py"

    return write


@pytest.fixture(scope="module")
def perfs_own():
    """What the newest perf needs to run its Python, and to find its scripts."""
    folder = Path(tool("perf-new")).parents[1]
    if not (folder / "perf-core/scripts").is_dir():
        unavailable("perf's scripts are not installed")
    return {"PYTHONHOME": folder / "unstable/usr", "PERF_EXEC_PATH": folder / "perf-core"}


def test_a_tracepoints_handler_gets_its_fields_and_perfs_modules(traced, script, command):
    path = script(
        "import sys\nfrom Core import *\nfrom Util import *\nfrom perf_trace_context import *\n"
        "def trace_begin(): print(sys.argv[1:])\n"
        "def test__fired(event, context, cpu, s, ns, pid, comm, chain, name, state, kind, data):\n"
        "    print(cpu, nsecs_str(nsecs(s, ns)), pid, comm, chain, name, data)\n"
        "    print(flag_str(event, 'state', state), symbol_str(event, 'class', kind))\n"
        "    print(common_flags(context), strerror(-2))\n"
        "def context_switch(time, cpu, pid, tid, np, nt, machine, out, preempt): print(time, out)\n"
        "def trace_end(): print('end')\n"
    )
    assert command("script", "-i", traced, "-s", f"python:{path}", "--", "-x", "y").out.split(
        "\n"
    ) == [
        "['-x', 'y']",
        "1     2.000000005 7 app [] ab bytearray(b'\\x01\\x02')",
        "A | C HIGH",
        "9 ENOENT",
        "3000000000 True",
        "end",
        "",
    ]


def test_the_switches_of_other_cpus_call_no_handler(traced, script, command):
    path = script("def context_switch(time, cpu): print(cpu)")
    outputs = [command("script", "-i", traced, "-s", path, "--cpu", cpu).out for cpu in (0, 1)]
    assert outputs == ["0\n", ""]


def test_a_tracepoint_without_a_handler_is_unhandled(traced, script, command):
    path = script(
        "def trace_unhandled(e, c, f, all): print(e, f['common_s'], f['state'], all['comm'])"
    )
    assert command("script", "-i", traced, "-s", path).out == "test__fired 2 5 app\n"


def test_a_field_past_the_end_of_its_record_is_none(script, command, tmp_path):
    data = PerfDataBuilder(BASIC | S.RAW, name="test:fired", type=EventType.TRACEPOINT, config=7)
    data.features[Feature.TRACING_DATA] = tracing_data(
        format_file(PRINT_FORMAT, *FIELDS, name="fired")
    )
    data.sample(7, 1, raw=struct.pack("<4xi4sii", 7, b"ab", -5, 3)).sample(7, 1, raw=bytes(4))
    path = script("def test__fired(e, c, cpu, s, ns, pid, comm, chain, *own): print(pid, own)")
    shown = command("script", "-i", data.write(tmp_path / "perf.data"), "-s", path).out
    assert shown.splitlines() == ["7 ('ab', -5, 3, None)", "-1 (None, None, None, None)"]


def test_a_script_may_change_the_callchain_that_it_is_given(script, command, tmp_path):
    data = PerfDataBuilder(BASIC | S.CALLCHAIN).sample(7, 16).sample(7, 16)
    path = script("def process_event(sample): print(sample['callchain'][0].pop('ip'))")
    shown = command("script", "-i", data.write(tmp_path / "perf.data"), "-s", path).out
    assert shown.split() == ["16", "16"]


def test_a_generated_script_runs_though_a_field_is_a_keyword(traced, command, tmp_path):
    command("script", "-i", traced, "-g", tmp_path / "made.py")
    text = command("script", "-i", traced, "-s", tmp_path / "made.py").out
    assert "test__fired 2.000000005 app 7 name=ab state=A | C class=HIGH" in text


def test_json_has_a_tracepoints_fields(traced, command):
    (sample,) = json.loads(command("data", "convert", "-i", traced, "--to-json", "-").out)[
        "samples"
    ]
    assert (sample["name"], sample["state"], sample["bytes"]) == ("ab", "5", [1, 2])


def test_process_event_gets_stacks_and_source_lines(program, script, command, tmp_path):
    data = program.add(program.recording(), "main mid other")
    # It ran just now, and so after its source was last changed.
    data.features[Feature.CLOCK_DATA] = data.pack("IIQQ", 1, 1, time.time_ns(), 0)
    data = data.write(tmp_path / "data")
    path = script(
        "from perf_trace_context import *\n"
        "def process_event(sample):\n"
        "    print(*(frame['sym']['name'] for frame in sample['callchain']), sample['symoff'])\n"
        "    print(perf_sample_srccode(perf_script_context)[1:])\n"
    )
    assert command("script", "-i", data, "--symfs", "/", "-s", path).out == (
        "other mid main 2\n(6, 'KEEP void other(void) { sink = 3; sink = 4; }')\n"
    )


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (
            "def trace_end():\n    1 / 0\n",
            r'(?s)script.py", line 2.*ZeroDivisionError.*script failed',
        ),
        ("def broken(", r"(?s)SyntaxError.*script failed"),
        ("def trace_begin(a): pass", r"trace_begin\(\) wants 1 arguments"),
    ],
)
def test_a_scripts_failure_shows_only_its_own_lines(traced, script, capsys, source, said):
    assert main(["script", "-i", str(traced), "-s", str(script(source))])
    errors = capsys.readouterr().err
    assert re.search(said, errors)
    assert "handlers/" not in errors


@pytest.mark.parametrize(
    ("name", "output"), [("flamegraph", "flamegraph.html"), ("gecko", "gecko_profile.json")]
)
def test_our_commands_stand_in_for_two_scripts(
    program, command, tmp_path, monkeypatch, name, output
):
    monkeypatch.chdir(tmp_path)
    program.add(program.recording(), "main mid other").write("app.data")
    command("script", "report", name, "-i", "app.data")
    assert ("<canvas" if name == "flamegraph" else '"other"') in Path(output).read_text()


@pytest.mark.heavy
def test_a_script_by_name_records_and_reports(tmp_path):
    loop = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
    reperf("script", "gecko", "-F", 999, "sh", "-c", loop, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["gecko_profile.json"]
    assert json.loads((tmp_path / "gecko_profile.json").read_text())["threads"]


@pytest.mark.heavy
def test_an_interrupted_recording_is_still_drawn(tmp_path):
    """The shell's parent is reperf."""
    loop = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; kill -INT $PPID; exec sleep 60"
    reperf("script", "flamegraph", "sh", "-c", loop, cwd=tmp_path)
    assert (tmp_path / "flamegraph.html").exists()


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["chains", "memory", "branches"])
def test_the_dictionary_is_perfs(program, script, command, perfs_own, tmp_path, kind):
    source = PRINT_DICTS
    if kind == "branches":
        path = shared("recordings/public/perf_data_converter/perf.data.branch-4.14")
        source = "def process_event(sample): print(sample['brstack'])"
    else:
        data = program.random_recording() if kind == "chains" else memory_recording(program)
        path = data.write(tmp_path / "data")
    arguments = ("script", "-f", "-i", path, "-s", script(source))
    theirs = newest_perf(*arguments, env=perfs_own).stdout
    assert command(*arguments).out.split("\n") == theirs.split("\n") != [""]


@pytest.fixture(scope="module")
def system_calls(tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "perf.data"
    events = "raw_syscalls:sys_enter,raw_syscalls:sys_exit,sched:sched_switch"
    with_tracefs(tool("perf-new"), "record", "-e", events, "-o", path, "sleep", "0.01")
    return path


@pytest.mark.heavy
@pytest.mark.parametrize(
    "line",
    [
        "syscall-counts",
        "syscall-counts-by-pid sleep",
        "failed-syscalls-by-pid",
        "task-analyzer --ns",
        "stackcollapse --include-tid",
    ],
)
def test_perfs_scripts_print_what_they_do_under_perf(
    program, system_calls, perfs_own, tmp_path, line
):
    name, *words = line.split()
    path = system_calls
    if name == "stackcollapse":
        path = program.random_recording().write(tmp_path / "data")
    script = perfs_own["PERF_EXEC_PATH"] / f"scripts/python/{name}.py"
    # perf takes the names of system calls from this package, which we do without.
    calls = abis_of(os.uname().machine)[0].calls
    (tmp_path / "audit.py").write_text(
        f"def audit_syscall_to_name(number, machine): return {calls}[number]\n"
        "def __getattr__(name): return 0\n"
    )
    arguments = ("script", "-i", path, "-s", script, "--", *words)
    theirs = newest_perf(*arguments, env={**perfs_own, "PYTHONPATH": tmp_path}).stdout
    found = {"PERF_EXEC_PATH": perfs_own["PERF_EXEC_PATH"]}
    ours = reperf("script", "-i", path, "report", name, *words, env=found).stdout
    assert ours == theirs != ""


def test_a_file_that_the_script_leaves_open_is_written_whole(tmp_path):
    (tmp_path / "script.py").write_text(
        "out = open('out', 'w')\ndef trace_end():\n    out.write('done')\n"
    )
    PerfDataBuilder().sample(7, 1).write(tmp_path / "perf.data")
    reperf("script", "-s", "script.py", cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "done"


@pytest.mark.heavy
def test_the_rows_of_the_database_tables_are_perfs(tmp_path, perfs_own):
    path, script = tmp_path / "data", tmp_path / "tables.py"
    script.write_text(TABLES)
    flags = "-e", "faults:u", "-c", 5, "--call-graph", "fp", "--switch-events"
    newest_perf("record", *flags, "-o", path, "sh", "-c", "sleep 0.01; true")
    ours = reperf("script", "-i", path, "-s", script).stdout.splitlines()
    theirs = newest_perf("script", "-i", path, "-s", script, env=perfs_own).stdout.splitlines()
    assert ours == theirs
    assert {line.split("'")[1] for line in ours} == {"sample", "switch"}


def test_all_cpus_reaches_the_recording_of_a_script(monkeypatch):
    commands = []
    monkeypatch.setattr("reperf.cli.scripts.run_command", lambda *call: commands.append(call[:2]))
    main(["script", "-a", "record", "flamegraph", "true"])
    assert commands == [("record", ["-g", "-a", "true"])]
