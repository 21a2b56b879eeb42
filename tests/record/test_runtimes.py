"""record --jit, with real runtimes."""

import os
import re
import sys
from pathlib import Path

import pytest
from support.recording import QUICK, piped, record, record_attached, running
from support.tools import reperf, run, tool, unshare

from reperf.record.capture.compilation_log import CompilationLog

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("can_record")]

PYTHON = "def hot_spot():\n    for _ in range(4_000_000): pass\nhot_spot()"
NODE = "function hotSpot() { let s = 0; for (let i = 0; i < 1e8; i++) s += i; return s }; hotSpot()"
NODE_PHASES = """
const cpuTime = () => { const used = process.cpuUsage(); return used.user + used.system }
for (let p = 0; p < 40; p++) {
    const body = "let s = 0; for (let i = 0; i < 1e5; i++) s = (s * 31 + i) | 0; return s"
    let f = new Function(`return function phase${p}() { ${body} }`)()
    for (const start = cpuTime(); cpuTime() - start < 30000; ) f()
    f = null; gc(); gc()
}
"""
JAVA = """
public class Spin {
    static volatile long sink;
    static void hotSpot() { for (int i = 0; i < 1000000; i++) sink += i; }
    public static void main(String[] words) throws Exception {
        for (int i = 0; i < 30; i++) hotSpot();
        System.out.println();
        if (words.length > 0) new Thread(() -> { for (;;) hotSpot(); }).start();
        if (words.length > 0) System.in.read();
        for (int i = 0; i < Integer.getInteger("patience", 0) && hasLog(); i++) Thread.sleep(100);
        System.exit(0);
    }
    static boolean hasLog() {
        return String.join("/", new java.io.File("/tmp").list()).contains("%p");
    }
}
"""
# Each phase has a class of its own, which is then unloaded. All methods have one size.
JAVA_PHASES = """
import java.net.*;
public class Phases {
    public static void main(String[] words) throws Exception {
        URL[] path = {new java.io.File(words[0]).toURI().toURL()};
        for (int n = 0; n < 40; n++) {
            run(new URLClassLoader(path, null).loadClass("Phase" + n).newInstance());
            System.gc();
        }
    }
    static void run(Object phase) {
        for (int i = 0; i < 20000; i++) phase.hashCode();
    }
}
"""
JAVA_PHASE = """
public class Phase%d {
    int sum;
    public int hashCode() { for (int i = 0; i < 1000; i++) sum = sum * 31 + i; return sum; }
}
"""


def script(data):
    """The perf maps go once they are read."""
    text = reperf("script", "-i", data, "--no-inline", "-F", "pid,ip,sym").stdout
    remove_perf_maps(text)
    return text


def remove_perf_maps(script):
    for pid in set(re.findall(r"^ *(\d+) *$", script, re.M)):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    (folder / "Spin.java").write_text(JAVA)
    run(tool("javac"), folder / "Spin.java")
    return tool("java"), "-cp", folder, "Spin"


def test_python_names_its_functions(data):
    record(data, "--jit", "-g", *QUICK, tool("python3.13", "python3.12"), "-c", PYTHON)
    assert script(data).count("py::hot_spot") > 10


def test_node_names_its_functions_and_keeps_its_options(data, tmp_path):
    command = (tool("node"), "-p", f"{NODE}, process.title")
    options = {"cwd": tmp_path, "env": {"NODE_OPTIONS": "--title=mine"}}
    assert (
        reperf("record", "-o", data, "--jit", *QUICK, "-g", *command, **options).stdout == "mine\n"
    )
    assert script(data).count("hotSpot") > 10


def test_a_killed_node_has_the_names_that_its_dump_lacks(data, tmp_path):
    program = f"{NODE_PHASES}; process.kill(process.pid, 'SIGKILL')"
    command = (tool("node"), "--expose-gc", "-e", program)
    reperf("record", "-o", data, "--jit", *QUICK, "-g", *command, cwd=tmp_path, check=False)
    assert re.findall(r"JS:.phase(\d+)", script(data))[-1] == "39"


def test_node_code_keeps_its_name_when_its_memory_is_reused(data, tmp_path):
    command = (tool("node"), "--expose-gc", "-e", NODE_PHASES)
    reperf("record", "-o", data, "--jit", *QUICK, "-g", *command, cwd=tmp_path)
    seen = [int(number) for number in re.findall(r"JS:.phase(\d+)", script(data))]
    assert seen == sorted(seen)
    assert len(set(seen)) > 6


def test_node_code_keeps_its_name_in_a_pipe(tmp_path):
    command = ("--jit", "-g", tool("node"), "--expose-gc", "-e", NODE_PHASES)
    text = piped(command, "script", "--no-inline", "-F", "pid,ip,sym", cwd=tmp_path).stdout
    remove_perf_maps(text)
    seen = [int(number) for number in re.findall(r"JS:.phase(\d+)", text)]
    assert seen == sorted(seen)
    assert len(set(seen)) > 6


def test_a_jvm_in_a_pipe_has_names_for_a_reader_that_waits_for_the_end(java):
    assert "Spin.hotSpot" in piped(("--jit", *java), "report", "--stdio").stdout


def test_a_running_jvms_listing_does_not_name_a_pipes_samples(java):
    tool("jcmd")
    with running(*java, "forever") as process:
        result = piped(("--jit", "-p", process.pid, "sleep", "1"), "script", "-F", "ip,sym")
    os.unlink(f"/tmp/perf-{process.pid}.map")
    assert "Spin" not in result.stdout
    assert "record to a file" in result.stderr


def test_a_jvm_names_its_methods(java, data):
    record(data, "--jit", "-g", *QUICK, *java)
    assert script(data).count("Spin.hotSpot") > 10


def test_jvm_code_keeps_its_name_when_its_memory_is_reused(data, tmp_path):
    (tmp_path / "Phases.java").write_text(JAVA_PHASES)
    (tmp_path / "phases").mkdir()
    for number in range(40):
        (tmp_path / f"phases/Phase{number}.java").write_text(JAVA_PHASE % number)
    run(tool("javac"), *tmp_path.rglob("*.java"))
    flags = ("-XX:TieredStopAtLevel=1", "-Xbatch", "-XX:ReservedCodeCacheSize=3m")
    command = (tool("java"), *flags, "-cp", tmp_path, "Phases", tmp_path / "phases")
    record(data, "--jit", "-g", *QUICK, *command)
    found = re.findall(r"([0-9a-f]+) int Phase(\d+).hashCode\(\)", script(data))
    seen = [int(number) for _, number in found]
    assert seen == sorted(seen)
    assert len(set(seen)) > 30
    assert len(set(found)) > len(dict(found)), "no address had two names"


def test_the_jvms_log_gives_the_names_of_its_map(java, tmp_path):
    flags = "+UnlockDiagnosticVMOptions +LogCompilation +DumpPerfMapAtExit TieredStopAtLevel=1"
    options = [f"-XX:{flag}" for flag in [*flags.split(), "LogFile=%p"]]
    run(java[0], *options, "-Xcomp", *java[1:], cwd=tmp_path)
    (path,) = tmp_path.iterdir()
    perf_map = Path(f"/tmp/perf-{path.name.removeprefix('pid')}.map")
    listed = re.findall(rb"^(\w+) \w+ (\S+ \S+\.\S+\(.*\))$", perf_map.read_bytes(), re.M)
    perf_map.unlink()
    log = CompilationLog(path.open("rb"), 0)
    log.catch_up()
    assert len(listed) > 100
    logged = {(method.start, method.name) for method in log.methods}
    assert {(int(start, 16), name) for start, name in listed} <= logged


def test_a_killed_jvm_has_names_and_leaves_no_log(java, data):
    logs = f"/var/tmp/reperf-jvm-{os.geteuid()}"
    killer = 'coproc { exec "$@" forever; }; p=$!; read <&$COPROC; kill -9 $p; echo $p; env'
    # The log's last buffer is lost. With these flags, println's methods push hotSpot out of it.
    flags = ("-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-Inline")
    command = ("bash", "-c", killer, "-", java[0], *flags, *java[1:])
    result = reperf("record", "-o", data, "--jit", *QUICK, "-g", *command)
    assert "Spin.hotSpot" in script(data)
    secret = re.search(f"LogFile={logs}/%p(\\S+)", result.stdout)[1]
    assert not [name for name in os.listdir(logs) if name.endswith(secret)]
    assert not list(Path("/tmp").glob(f"hs_c*_pid{result.stdout.split()[0]}.log"))
    assert not os.stat(logs).st_mode & 0o044


def in_sandbox(java, data, *hidden):
    """Returns what the JVM printed, and then the logs that are in its /tmp.

    The recorder can reach that only while the JVM lives, so the JVM waits for its log to go.
    """
    mounts = "".join(f"mount -t tmpfs none {folder}; " for folder in hidden)
    jvm = '"$0" -Dpatience=300 -cp /proc/self/cwd Spin'
    sandbox = f'cd "$1"; {mounts} {jvm}; ls /tmp | grep log$; true'
    command = (*unshare("-Urm"), "sh", "-c", sandbox, java[0], java[2])
    return reperf("record", "-o", data, "--jit", "-g", *QUICK, *command).stdout


def test_a_jvm_with_a_tmp_of_its_own_prints_and_leaves_nothing(java, data):
    assert in_sandbox(java, data, "/tmp") == "\n"
    assert "Spin.hotSpot" in script(data)


def test_a_jvm_that_cannot_see_the_folder_leaves_no_log(java, data):
    assert in_sandbox(java, data, "/tmp", "/var/tmp").endswith(".log\n\n")
    assert "Spin.hotSpot" in script(data)


def test_the_last_recorder_removes_the_logs_of_late_jvms():
    """In a /var/tmp of its own, which no other test's recorder holds."""
    program = """if True:
        from pathlib import Path
        from reperf.record.capture.compilation_log import CompilationLogs
        ended, running = CompilationLogs(), CompilationLogs()
        ended.close()
        paths = [Path(each.pattern.replace("%p", "pid7")) for each in (ended, running)]
        for path in paths: path.touch()
        CompilationLogs().close()
        print([path.exists() for path in paths])
        running.close()
        print([path.exists() for path in paths])
    """
    sandbox = 'mount -t tmpfs none /var/tmp; "$0" -c "$1"'
    output = run(*unshare("-Urm"), "sh", "-c", sandbox, sys.executable, program).stdout
    assert output == "[True, True]\n[False, False]\n"


def test_a_compilation_log_that_went_astray_is_reported(java, data, tmp_path):
    (tmp_path / "start").write_text('"$1" -XX:+LogCompilation "$2" "$3" "$4"')
    command = ("sh", tmp_path / "start", *java)
    assert "own compilation log" in reperf("record", "-o", data, "--jit", *QUICK, *command).stderr
    assert "Spin.hotSpot" in script(data)


@pytest.mark.parametrize("flag", ["-XX:+LogCompilation", "@flags", "-XX:VMOptionsFile=flags"])
def test_a_users_own_compilation_log_is_whole(java, data, tmp_path, flag):
    (tmp_path / "flags").write_text("-XX:+LogCompilation")
    record(data, "--jit", "-g", *QUICK, java[0], flag, *java[1:], cwd=tmp_path)
    assert "Spin.hotSpot" in script(data)
    assert "<parse " in next(tmp_path.glob("hotspot_*.log")).read_text()


def test_a_comment_in_a_file_of_flags_asks_for_no_log(data, tmp_path):
    (tmp_path / "flags").write_text("-Xss1m # -XX:+LogCompilation")
    command = ("sh", "-c", "echo $JAVA_TOOL_OPTIONS", f"@{tmp_path}/flags")
    assert "LogFile=" in reperf("record", "-o", data, "--jit", *QUICK, *command).stdout


def test_a_running_jvm_is_asked(java, data):
    tool("jcmd")
    with running(*java, "forever") as process:
        record_attached(data, process.pid, "--jit", "-g")
    assert re.search(r"Spin\.(hotSpot|lambda)", script(data))


def test_a_runtime_that_cannot_be_asked_gets_advice(data):
    waits = "console.log(); process.stdin.resume()"
    with running(tool("node"), "-e", waits, env={"PATH": os.environ["PATH"]}) as process:
        leftover = Path(f"/tmp/perf-{process.pid}.map")  # of an earlier process with this id
        leftover.touch()
        os.utime(leftover, (10**9, 10**9))
        errors = reperf("record", "-o", data, "--jit", *QUICK, "-p", process.pid, "true").stderr
        leftover.unlink()
    assert "start it with --perf-basic-prof" in errors
