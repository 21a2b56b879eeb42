"""The binaries of a recording can be found again, whatever became of them."""

import mmap
import os
import shutil
from pathlib import Path

import pytest
from support.programs import DWARF, THREE_CALLS, compile_program
from support.recording import (
    ENDLESS,
    QUICK,
    assert_whole,
    record,
    record_attached,
    running,
    stacks,
)
from support.tools import perf, reperf, unshare

from reperf.kernel.event_names import parse_events
from reperf.objects.elf.file import ElfFile
from reperf.record.binaries import Binaries
from reperf.record.events import fallbacks
from reperf.record.options import BuildIdOptions, CallGraph, RecordOptions
from reperf.record.output.saving import save_recording
from reperf.record.side_band import Mapping

pytestmark = pytest.mark.heavy  # none of this is compiled

WITH_AND_WITHOUT_ID = pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, can_record):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".debug"


def listed_ids(data):
    lines = perf("buildid-list", "-i", data).stdout.splitlines()
    return {Path(path).name: digits for digits, path in (line.split(None, 1) for line in lines)}


def with_private_tmpfs(folder, script):
    return (*unshare(), "sh", "-c", f"mount -t tmpfs none {folder} && {script}")


def test_each_of_many_libraries_is_listed_and_cached(data, tmp_path, cache):
    """One library is seen only as a caller, and the others not at all."""
    count = 200
    source = "int NEXT(void); int step(void) { return NEXT() + 1; }"
    template = compile_program(
        tmp_path / "lib", source, "-shared", "-fPIC", "-DNEXT=leaf"
    ).read_bytes()
    build_id = ElfFile.from_bytes(template, "").build_id.data
    for number in range(count):
        image = template.replace(build_id, number.to_bytes(20, "little"))
        (tmp_path / f"lib{number}.so").write_bytes(image)
    source = THREE_CALLS.replace("return leaf() + 1", "int step(void); return step() + 1")
    libraries = [tmp_path / f"lib{number}.so" for number in range(count)]
    program = compile_program(tmp_path / "many", source, "-Wl,--no-as-needed", *libraries)
    record(data, *QUICK, *DWARF, program)
    ids = listed_ids(data)
    for number, library in enumerate(libraries):
        assert ids[library.name] == number.to_bytes(20, "little").hex()
        assert (cache / str(library)[1:] / ids[library.name] / "elf").exists()
        library.unlink()
    assert_whole(stacks(data), ("leaf", "step", "mid", "main"))
    assert (cache / "[vdso]" / ids["[vdso]"] / "vdso").exists()


@pytest.mark.parametrize("digits", ["0123456789abcd00", "22" * 32])
def test_a_build_id_keeps_its_size(digits, data, tmp_path):
    program = compile_program(tmp_path / "app", THREE_CALLS, f"-Wl,--build-id=0x{digits}")
    record(data, *QUICK, *DWARF, program)
    program.unlink()
    assert listed_ids(data)["app"] == digits[:40]
    assert_whole(stacks(data, "reperf"))


@pytest.mark.parametrize(("flag", "listed"), [("-N", True), ("-B", False)])
def test_the_cache_can_be_left_alone(flag, listed, data, cache):
    record(data, *QUICK, flag, "true")
    header = perf("report", "--header-only", "-i", data).stdout
    assert ("BUILD_ID" not in header.partition("missing features")[2]) == listed
    assert not cache.exists()


@WITH_AND_WITHOUT_ID
def test_a_container_is_read_from_its_own_files(link, data, tmp_path):
    inside = tmp_path / "bin"
    inside.mkdir()
    compile_program(inside / "app", ENDLESS, link, "-DLEAF=decoy")
    real = compile_program(tmp_path / "real", ENDLESS, link)
    with running(
        *with_private_tmpfs(inside, f"mv {real} {inside}/app && exec {inside}/app")
    ) as process:
        record_attached(data, process.pid, *DWARF)
    assert_whole(stacks(data, "reperf"))


@WITH_AND_WITHOUT_ID
def test_a_replaced_binary_keeps_the_names_of_the_running_build(link, data, tmp_path):
    program = compile_program(tmp_path / "app", ENDLESS, link)
    with running(program) as process:
        compile_program(tmp_path / "new", ENDLESS, link, "-DLEAF=decoy").rename(program)
        record_attached(data, process.pid, *DWARF)
    assert_whole(stacks(data, "reperf"))


@pytest.mark.parametrize("kernel_reads_ids", [True, False])
def test_two_builds_at_one_path_keep_their_own_names(kernel_reads_ids, data, tmp_path, monkeypatch):
    if not kernel_reads_ids:
        monkeypatch.setattr(fallbacks, "kernel_reads_build_ids", lambda: False)
    first = compile_program(tmp_path / "first", THREE_CALLS)
    second = compile_program(tmp_path / "second", THREE_CALLS.replace("leaf", "rebuilt"))
    program = shutil.copy(first, tmp_path / "app")
    # Each build stays until the recorder has it, however busy the machine is.
    cached = f"until [ $(ls {tmp_path}/.debug{program} | wc -l) = $1 ]; do sleep 0.01; done"
    script = f"go() {{ {program}; {cached}; rm {program}; }}; go 1; mv {second} {program}; go 2"
    options = RecordOptions(
        command=("sh", "-c", script),
        events=tuple(parse_events("cpu-clock:u")),
        frequency=999,
        call_graph=CallGraph.parse("dwarf"),
    )
    assert save_recording(options, str(data)).status == 0
    found = stacks(data, "reperf")
    assert_whole(found)
    assert_whole(found, ("rebuilt", "mid", "main"))


def test_a_file_that_got_away_is_not_confused_with_its_successor(tmp_path):
    decoy = compile_program(tmp_path / "app", THREE_CALLS)
    gone = Mapping(2**22, 2**22, 0x1000, 0x1000, 0, mmap.PROT_EXEC, 0, str(decoy), b"")
    binaries = Binaries(BuildIdOptions(cache=False))
    described = binaries.describe(gone._replace(inode=decoy.stat().st_ino + 1))
    assert (described.path, binaries.table()) == (f"{decoy} (deleted)", b"")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it builds for i386")
def test_a_32_bit_process_brings_its_own_vdso(data, tmp_path, cache):
    with running(compile_program(tmp_path / "app", ENDLESS, "-m32")) as process:
        record_attached(data, process.pid, *DWARF)
    (vdso,) = cache.glob("*vdso32*/*/vdso")
    assert ElfFile.open(vdso).bits == 32
    assert_whole(stacks(data, "reperf"))


def test_a_cache_that_cannot_be_written_costs_one_warning(three_calls, data):
    result = reperf(
        "--buildid-dir", "/dev/null/cache", "record", *QUICK, *DWARF, "-o", data, three_calls
    )
    assert result.stderr.count("the build-id cache is incomplete") == 1
    assert_whole(stacks(data, "reperf"))
