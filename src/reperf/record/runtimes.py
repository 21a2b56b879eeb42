"""`record --jit`: has each runtime write the names of the code that it generates."""

import logging
import os
import re
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from reperf.files import read_head
from reperf.kernel.pmus import read_setting
from reperf.kernel.refusals import status_field
from reperf.objects.host import FILE_TIME_STEP, own_pid, process_start
from reperf.objects.identity import perf_map_path
from reperf.unwind.languages import Language, language_of_files

log = logging.getLogger(__name__)

# V8 reuses code memory. Only its jitdump has times, and only its perf map is written at once.
_NODE_FLAGS = "--perf-basic-prof --perf-prof --interpreted-frames-native-stack"
_FRAME_POINTER_FLAG = "-XX:+PreserveFramePointer"
_UNLOCK_FLAG = "-XX:+UnlockDiagnosticVMOptions"
_SWITCHES = {
    "PYTHONPERFSUPPORT": "1",
    "DOTNET_PerfMapEnabled": "3",  # the map, without a jitdump
}
_FLAG_LISTS = {
    "NODE_OPTIONS": _NODE_FLAGS,
    "JAVA_TOOL_OPTIONS": f"-XX:+IgnoreUnrecognizedVMOptions {_UNLOCK_FLAG} {_FRAME_POINTER_FLAG}",
    # The flag dates from Java 16. Java 8 ignores an unknown one only here, in a later list.
    "_JAVA_OPTIONS": f"{_UNLOCK_FLAG} -XX:+DumpPerfMapAtExit",
}
# The commands match no method, and so leave the compilers' reasoning out of the log. The JVM
# heeds `log` only beside a command of another kind.
_COMPILATION_LOG_FLAGS = (
    "-XX:+LogCompilation -XX:CompileCommand=quiet -XX:CompileCommand=log,no::method "
    "-XX:CompileCommand=exclude,no::method -XX:LogFile="
)
_OWN_LOG_FLAG = re.compile(r"-XX:([-+]LogCompilation|\+LogVMOutput|LogFile=)")
_FLAG_FILE = re.compile(r"(?<!\S)(?:@|-XX:VMOptionsFile=)(\S+)")
_FLAG_FILE_SIZE = 1 << 20
_COMMENT = re.compile(r"#.*")
# What to do about a runtime that cannot be asked once it runs.
_ADVICE = {
    Language.OLD_PYTHON: "that needs Python 3.12 or later",
    Language.PYTHON: "start it with -X perf, or call sys.activate_stack_trampoline('perf')",
    Language.NODE: f"start it with {_NODE_FLAGS}",
    Language.DOTNET: "start it with DOTNET_PerfMapEnabled=3",
}
_JVM_LIBRARY = "libjvm.so"
_JCMD_SECONDS = 20


def switch_on_perf_support(command: Sequence[str], compilation_log: str | None) -> None:
    """For a command that is about to start. The user's own settings come last, and so prevail."""
    for name, value in _SWITCHES.items():
        os.environ.setdefault(name, value)
    lists = dict(_FLAG_LISTS)
    # A JVM has one log, and the user's must not go to our file.
    if compilation_log and not any(map(_OWN_LOG_FLAG.search, _settings(command))):
        lists["JAVA_TOOL_OPTIONS"] += f" {_COMPILATION_LOG_FLAGS}{compilation_log}"
    for name, flags in lists.items():
        os.environ[name] = f"{flags} {os.environ.get(name, '')}".rstrip()


def _settings(command: Sequence[str]) -> Iterator[str]:
    """All in which a JVM's flags can be seen before it starts."""
    for text in (*command, *os.environ.values()):
        yield text
        for path in _FLAG_FILE.findall(text):
            yield _COMMENT.sub("", os.fsdecode(read_head(path, _FLAG_FILE_SIZE)))


def advise(pids: Iterable[int]) -> None:
    """Says what to do about processes that were started without their perf support."""
    for pid in pids:
        files = set(_mapped_files(pid))
        if _JVM_LIBRARY in files:
            settings = read_setting(f"/proc/{pid}/cmdline") + read_setting(f"/proc/{pid}/environ")
            if _FRAME_POINTER_FLAG not in settings:
                log.warning(
                    "process %d: its stacks may be cut; start it with %s", pid, _FRAME_POINTER_FLAG
                )
        elif (advice := _ADVICE.get(language_of_files(files))) and not _writes_names(pid, files):
            log.warning("process %d: its own functions will have no names; %s", pid, advice)


def ask_for_perf_maps(pids: Iterable[int]) -> list[int]:
    """A JVM writes its map only when it is asked, or as it exits. Returns those that did."""
    asked = []
    for pid in pids:
        if _JVM_LIBRARY not in _mapped_files(pid):
            continue
        if failure := _ask_jvm(pid):
            log.warning("process %d: its own functions may have no names: %s", pid, failure)
        else:
            asked.append(pid)
    return asked


def _ask_jvm(pid: int) -> str:
    """Returns what went wrong, if anything."""
    caught = int(status_field(pid, "SigCgt") or "0", 16)
    if not caught & (1 << (signal.SIGQUIT - 1)):  # jcmd knocks with it
        return "jcmd's signal could kill this JVM, so it was not asked"
    command = ["jcmd", str(pid), "Compiler.perfmap"]
    try:
        subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_JCMD_SECONDS,
            check=True,
        )
    except FileNotFoundError:
        return "jcmd is not on the PATH"
    except subprocess.SubprocessError:
        return f"'{' '.join(command)}' failed" if os.path.exists(f"/proc/{pid}/exe") else ""
    return ""


def _mapped_files(pid: int) -> Iterator[str]:
    for line in read_setting(f"/proc/{pid}/maps").splitlines():
        yield line.rpartition("/")[2].removesuffix(" (deleted)")


def _writes_names(pid: int, files: set[str]) -> bool:
    """A map that is older than the process was left by another with its id."""
    own_id = own_pid(pid)
    with suppress(OSError):
        written_at = os.path.getmtime(f"/proc/{pid}/root{perf_map_path(own_id)}")
        if written_at >= (process_start(pid) or 0) - FILE_TIME_STEP:
            return True
    return f"jit-{own_id}.dump" in files
