"""A recording keeps the names of the very files that ran, whatever is built or recorded later."""

import os
import shutil
import signal
import subprocess
import zipfile
from functools import partial

import pytest
from support.objects import split_debug, with_code_moved
from support.programs import DWARF, PRELUDE, THREE_CALLS, compile_program, perf_record
from support.recording import (
    ENDLESS,
    QUICK,
    assert_whole,
    record,
    record_attached,
    running,
    stacks,
    wait_until,
)
from support.tools import REPERF, reperf, run, tool, unavailable

from reperf.objects.elf.file import ElfFile

pytestmark = pytest.mark.heavy  # none of this is compiled

LINKS = {"constant id": "-Wl,--build-id=0x" + "5a" * 20, "no id": "-Wl,--build-id=none"}
BRIEF = THREE_CALLS.replace("spin_for(100)", "spin_for(40)")
TWIG = ("twig", "mid", "main")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, can_record):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".debug"


@pytest.fixture(scope="module", params=LINKS)
def builds(request, tmp_path_factory):
    """Two programs that differ only in the name of a function."""
    folder, link = tmp_path_factory.mktemp("builds"), LINKS[request.param]
    return [
        compile_program(folder / name, BRIEF.replace("leaf", name), link)
        for name in ("leaf", "twig")
    ]


def names(data, *flags, **options):
    return {name for stack in stacks(data, "reperf", *flags, **options) for name in stack}


def test_a_later_build_and_recording_rename_nothing(builds, tmp_path):
    app = shutil.copy(builds[0], tmp_path / "app")
    first = record(tmp_path / "first", *QUICK, *DWARF, app)
    shutil.copy2(builds[1], app)
    second = record(tmp_path / "second", *QUICK, *DWARF, app)
    assert_whole(stacks(shutil.copy(first, tmp_path / "copy"), "reperf"))
    app.unlink()
    assert_whole(stacks(second, "reperf"), TWIG)


def test_a_later_builds_debug_file_renames_nothing(builds, data, tmp_path):
    app, debug = tmp_path / "app", tmp_path / "app.debug"
    split_debug(shutil.copy(builds[0], app), debug)
    record(data, *QUICK, "-g", app)
    debug.touch()
    assert "leaf" in names(data)
    app.unlink()
    split_debug(shutil.copy(builds[1], app), debug)
    assert not {"leaf", "twig"} & names(data)


@pytest.mark.parametrize("recorder", ["perf", "reperf"])
def test_a_later_debug_file_with_a_constant_id_and_no_link(recorder, data, tmp_path):
    def install(name):
        whole = compile_program(tmp_path / name, BRIEF.replace("leaf", name), LINKS["constant id"])
        run(tool("objcopy"), "--only-keep-debug", whole, debug)
        app.unlink(missing_ok=True)
        run(tool("objcopy"), "--strip-all", whole, app)

    app, debug = tmp_path / "app", tmp_path / "app.debug"
    install("leaf")
    if recorder == "perf":
        perf_record(data, app, "-g", "-k", "mono")  # a bundle has its end only to a second
    else:
        record(data, *QUICK, "-g", app)
    own = debug.rename(tmp_path / "own.debug")
    shutil.copy(own, debug)  # as if it were fetched only now
    assert "leaf" in names(data)
    install("twig")
    reperf("archive", data, "-o", tmp_path / "bundle.tar")
    assert not {"leaf", "twig"} & (names(data) | names(tmp_path / "bundle.tar"))
    assert "came with a later build" in reperf("script", "-i", data).stderr
    reperf("buildid-cache", "-a", own)
    assert "leaf" in names(data)


def test_without_the_cache_only_the_same_content_gives_names(builds, data, tmp_path):
    app = shutil.copy(builds[0], tmp_path / "app")
    record(data, *QUICK, "-N", app)
    shutil.copy(builds[1], app)
    result = reperf("script", "-i", data, "-F", "ip,sym")
    assert "twig" not in result.stdout
    assert "app is of another build" in result.stderr
    shutil.copy(builds[0], app)
    assert "leaf" in reperf("script", "-i", data, "-F", "ip,sym").stdout


def test_two_builds_in_one_recording_stay_apart_in_every_form(builds, data, tmp_path, cache):
    """The second overwrites the first in place, once that is in the cache."""
    app = shutil.copy(builds[0], tmp_path / "app")
    size = f"-size {app.stat().st_size}c"
    cached = f"until find {cache} -name 'elf.*' {size} | grep -q .; do sleep 0.01; done"
    script = f"{app}; {cached}; cp {builds[1]} {app}; {app}"
    command = [*REPERF, "record", "-q", *QUICK, *DWARF, "-o", "-", "sh", "-c", script]
    with open(tmp_path / "pipe", "wb") as pipe:
        subprocess.run(command, stdout=pipe, check=True)
    app.unlink()
    reperf("inject", "-i", tmp_path / "pipe", "-o", data)
    reperf("archive", data, "-o", tmp_path / "bundle.tar")
    for reader in ("perf", "perf-new"):
        for path in (data, tmp_path / "pipe"):
            assert run("unshare", "-Urm", tool(reader), "script", "-i", path, "-F", "ip").stdout
    from_pipe = stacks(tmp_path / "pipe", "reperf")
    shutil.rmtree(cache)
    for found in (from_pipe, stacks(tmp_path / "bundle.tar", "reperf")):
        assert_whole(found)
        assert_whole(found, TWIG)


def test_a_program_that_is_overwritten_before_its_samples_are_read(builds, data, tmp_path):
    """The recorder sees the mapping, and is then held up. The first sample takes 10 ms."""
    source = "#include <stdio.h>\n" + BRIEF.replace("main(void) {", "main(void) { getchar();")
    app = compile_program(tmp_path / "app", source, LINKS["constant id"])
    script = f"./app; cp {builds[1]} app; touch done"
    line = [*REPERF, "record", "-o", data, "-e", "cpu-clock:u", "-c", 10**7, "sh", "-c", script]
    with subprocess.Popen(list(map(str, line)), stdin=subprocess.PIPE, cwd=tmp_path) as recorder:
        wait_until(lambda: data.exists() and str(app).encode() in data.read_bytes())
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdin.close()
        wait_until((tmp_path / "done").exists)
        recorder.send_signal(signal.SIGCONT)
    words = reperf("script", "-i", data, "-F", "ip,sym").stdout.split()
    assert {"leaf", "twig"} & set(words) == {"leaf"}


def test_a_program_that_got_away_takes_no_names_from_its_successor(builds, data, tmp_path):
    """It is gone before the recorder sees its mapping."""
    app = shutil.copy(builds[0], tmp_path / "app")
    unseen = "kill -STOP $PPID; ./app; rm app; kill -CONT $PPID"
    seen = f"until grep -qa {app} {data}; do sleep 0.01; done"
    script = f"{unseen}; {seen}; cp {builds[1]} app; ./app"
    record(data, *QUICK, "sh", "-c", script, cwd=tmp_path)
    reperf("archive", data, "-o", tmp_path / "bundle.tar", check=False)
    for path in (data, tmp_path / "bundle.tar"):
        lines = reperf("script", "-i", path, "-F", "pid,ip,sym").stdout.splitlines()
        assert len({line.split()[0] for line in lines if line.endswith(" twig")}) == 1


@pytest.mark.parametrize("recorder", ["perf", "reperf"])
@pytest.mark.parametrize("supplied", ["the original", "its debug file"])
def test_a_program_that_patchelf_has_moved_in_its_file(recorder, supplied, data, tmp_path, cache):
    padded = f'{BRIEF}\nvoid never(void) {{ __asm__(".fill 20000, 1, 0x90"); }}'
    original = compile_program(tmp_path / "original", padded, "-no-pie", "-Wl,--build-id")
    app = with_code_moved(original, tmp_path / "app")
    if recorder == "perf":
        perf_record(data, app, "-N", *DWARF)
    else:
        record(data, *QUICK, *DWARF, app)
    assert_whole(stacks(data, "reperf"))
    app.unlink()
    shutil.rmtree(cache, ignore_errors=True)
    if supplied == "its debug file":
        run(tool("objcopy"), "--only-keep-debug", original)
    reperf("buildid-cache", "-a", original)
    ((leaf, *callers), _), *_ = stacks(data, "reperf").most_common()
    assert leaf == "leaf"
    assert callers[:2] in ([], ["mid", "main"])


def test_a_damaged_copy_is_replaced(builds, data, tmp_path, cache):
    record(data, *QUICK, builds[0])
    original = builds[0].read_bytes()
    copies = [each for each in cache.rglob("*") if each.is_file() and each.read_bytes() == original]
    assert len(copies) == 2  # under perf's name, and under its key
    copies[0].write_bytes(original[:-3000] + bytes(500) + original[-2500:])
    record(data, *QUICK, builds[0])
    assert [copy.read_bytes() == original for copy in copies] == [True, True]


@pytest.mark.parametrize("damage", ["empty", "folder", "dangling link"])
def test_each_kind_of_entry_is_replaced_when_damaged(damage, data, tmp_path, cache):
    """It is static, since a library's key changes whenever perf links to it in another test."""
    app = compile_program(tmp_path / "app", BRIEF, "-static")
    record(data, "-F", 999, app)
    entries = {each: each.stat().st_size for each in cache.rglob("*") if each.is_file()}
    for entry in entries:
        entry.unlink()
        {"empty": entry.touch, "folder": entry.mkdir}.get(damage, partial(entry.symlink_to, "x"))()
    record(data, "-F", 999, app)
    assert {each: each.stat().st_size for each in entries if each.is_file()} == entries


def test_kallsyms_is_read_again_only_if_the_copy_may_be_wrong(data, cache):
    def copy_after_recording():
        record(data, "-F", 99, "true")
        copies = list(cache.rglob("kallsyms")) or unavailable("the kernel hides its addresses")
        return copies[0], copies[0].stat().st_ino

    copy, inode = copy_after_recording()
    assert copy_after_recording()[1] == inode
    text = copy.read_bytes()
    copy.write_bytes(text.replace(b" _stext", b" _other"))
    assert b" _stext" in copy_after_recording()[0].read_bytes()
    inode = copy.stat().st_ino
    copy.with_name("boot").write_bytes(bytes(8) + copy.with_name("boot").read_bytes()[8:])
    assert copy_after_recording()[1] != inode


def test_only_sampled_processes_fill_the_cache(data, tmp_path, cache):
    """Samples come only after 30 ms of a process's time."""
    idle = compile_program(tmp_path / "idle", "int main(void) { return 0; }")
    busy = compile_program(tmp_path / "busy")
    record(data, "-e", "cpu-clock:u", "-c", 30_000_000, "sh", "-c", f"{idle}; {busy}; true")
    listed = reperf("buildid-cache", "-l").stdout
    assert f" {busy}\n" in listed
    assert f" {idle}\n" not in listed


@pytest.mark.parametrize("flags", [(), ("-k", "mono")], ids=["perf's clock", "clock data"])
def test_a_copy_of_perfs_recording_is_not_named_from_a_later_file(flags, data, tmp_path):
    app = compile_program(tmp_path / "app", BRIEF, LINKS["no id"])
    other = compile_program(tmp_path / "other", BRIEF.replace("leaf", "twig"), LINKS["no id"])
    perf_record(data, app, "-g", *flags)
    assert "leaf" in names(shutil.copy(data, tmp_path / "copy"))
    if flags:
        shutil.copy2(other, app)  # in place, and with an earlier time
    else:
        other.rename(app)
    assert not {"leaf", "twig"} & names(shutil.copy(data, tmp_path / "copy"))


def test_a_later_link_into_perfs_cache_is_no_change(data, tmp_path):
    app = compile_program(tmp_path / "app", BRIEF)
    perf_record(data, app, "-g", "-B", "-k", "mono")
    os.link(app, tmp_path / "cached")
    assert "leaf" in names(data)


def test_perfs_recordings_of_two_programs_with_one_id(tmp_path):
    """perf's cache leads from the id to the first alone."""
    programs = [
        compile_program(tmp_path / name, BRIEF.replace("leaf", name), LINKS["constant id"])
        for name in ("leaf", "twig")
    ]
    data = perf_record(tmp_path / "data", ["sh", "-c", "; ".join(map(str, programs))], "-g")
    for program in programs:
        program.unlink()
    reperf("archive", data, "-o", tmp_path / "bundle.tar")
    assert {"leaf", "twig"} <= names(data)
    assert {"leaf", "twig"} <= names(tmp_path / "bundle.tar", env={"HOME": tmp_path / "none"})


def test_perfs_id_of_a_later_build_names_no_earlier_run(data, tmp_path):
    """perf reads the id when it stops, and an overwritten file keeps its inode."""
    app = compile_program(tmp_path / "app", BRIEF)
    other = compile_program(tmp_path / "other", BRIEF.replace("leaf", "twig"))
    perf_record(data, ["sh", "-c", f"{app}; cp {other} {app}; {app}"], "-k", "mono")
    lines = reperf("script", "-i", data, "-F", "pid,ip,sym").stdout.splitlines()
    assert len({line.split()[0] for line in lines if line.endswith(" twig")}) == 1


ZIP_LOADER = r"""
#include <fcntl.h>
#include <sys/mman.h>
int main(int count, char **words) {
    char *base = mmap(0, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(words[1], O_RDONLY), 65536);
    return ((int (*)(void))(base + ENTRY))() == 7;
}
"""
ZIPPED = """
static __attribute__((noinline)) int leaf(void) {
    volatile int sum = 0;
    for (int i = 0; i < 60000000; i++) sum += i;
    return sum;
}
int mid(void) { return leaf() + 1; }
"""


@pytest.mark.parametrize("recorder", ["reperf", "perf"])
def test_a_library_in_a_zip_file_has_names_and_rules(recorder, data, tmp_path):
    flags = ("-shared", "-nostdlib", "-fPIC", "-Wl,-e,mid,-z,noseparate-code")
    library = compile_program(tmp_path / "libapp.so", ZIPPED, *flags)
    entry = zipfile.ZipInfo("lib/libapp.so")
    padding = 65536 - 30 - len(entry.filename) - 4
    entry.extra = b"\x35\xd9" + padding.to_bytes(2, "little") + bytes(padding)
    with zipfile.ZipFile(apk := tmp_path / "base.apk", "w") as archive:
        archive.writestr(entry, library.read_bytes())
    sizes = f"-DSIZE={library.stat().st_size}", f"-DENTRY={ElfFile.open(library).entry}"
    command = [compile_program(tmp_path / "loader", ZIP_LOADER, *sizes), apk]
    if recorder == "perf":
        perf_record(data, command, *DWARF)
    else:
        record(data, *QUICK, *DWARF, *command)
        apk.unlink()
    assert_whole(stacks(data, "reperf"))


REMAPPER = ENDLESS.replace(
    "int main(void) {",
    r"""
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
extern char __start_hot[];
static char copy[4096];
int main(void) {
    memcpy(copy, __start_hot, 4096);
    int file = IN_MEMFD ? syscall(SYS_memfd_create, "text", 0) : -1;
    if (IN_MEMFD && ftruncate(file, 4096)) return 1;
    int flags = MAP_PRIVATE | MAP_FIXED | (IN_MEMFD ? 0 : MAP_ANONYMOUS);
    mmap(__start_hot, 4096, PROT_READ | PROT_WRITE, flags, file, 0);
    mprotect(memcpy(__start_hot, copy, 4096), 4096, PROT_READ | PROT_EXEC);
    sink = mid();
    sink = mid();
""",
).replace("KEEP int", '__attribute__((noinline, section("hot"), aligned(64))) int')


@pytest.mark.skipif(os.sysconf("SC_PAGESIZE") != 4096, reason="it moves one page of 4 KiB")
@pytest.mark.parametrize("attaches", [False, True], ids=["launched", "attached"])
@pytest.mark.parametrize("in_memfd", [0, 1], ids=["anonymous", "memfd"])
def test_code_that_is_copied_over_itself_keeps_its_file(attaches, in_memfd, data, tmp_path):
    source = '__asm__(".section hot,\\"ax\\"\\n.balign 4096\\n.text");\n' + REMAPPER
    program = compile_program(tmp_path / "app", source, "-Wl,-z,now", f"-DIN_MEMFD={in_memfd}")
    if attaches:
        with running(program) as process:
            record_attached(data, process.pid, *DWARF)
    else:
        record(data, *QUICK, *DWARF, program, input="")
    assert_whole(stacks(data, "reperf"))


NEIGHBOUR = r"""
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
extern char __ehdr_start[];
int main(void) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    printf("%p\n", mmap(__ehdr_start - 4096, 4096, PROT_READ | PROT_EXEC, flags, -1, 0));
    fflush(stdout);
    while (!poll(&(struct pollfd){0, POLLIN}, 1, 0)) for (volatile int n = 0; n < 99999; n++) {}
}
"""


@pytest.mark.skipif(os.sysconf("SC_PAGESIZE") != 4096, reason="it maps one page of 4 KiB")
def test_a_jits_page_below_a_file_whose_segments_share_a_page_is_no_copy(data, tmp_path):
    program = compile_program(tmp_path / "app", NEIGHBOUR, "-fuse-ld=lld", compiler="clang-19")
    with running(program) as process:
        record_attached(data, process.pid)
    mappings = reperf("script", "-i", data, "--show-mmap-events", "-F", "pid").stdout.splitlines()
    assert sum(" r-xp " in line and line.endswith(str(program)) for line in mappings) == 1
    assert any(line.endswith("r-xp //anon") for line in mappings)


def test_a_source_that_was_swapped_for_an_older_one_is_not_shown(data, tmp_path):
    older = tmp_path / "app.c.orig"
    older.write_text("another version\n" * 20)
    app = compile_program(tmp_path / "app", PRELUDE + "int main(void) { spin_for(40); }")
    record(data, *QUICK, app)
    reperf("evlist", "-i", data)  # the times of files lag by a tick
    older.rename(tmp_path / "app.c")
    assert "another version" not in reperf("annotate", "-i", data, "main").stdout


def test_a_source_that_was_edited_since_is_not_shown(data, tmp_path):
    app = compile_program(tmp_path / "app", PRELUDE + "int main(void) { spin_for(40); }")
    record(data, *QUICK, app)
    assert "sink += i" in reperf("annotate", "-i", data, "main").stdout
    reperf("archive", data, "-o", tmp_path / "bundle.tar")
    (tmp_path / "app.c").write_text("another version\n" * 20)
    app.touch()
    for path in (data, tmp_path / "bundle.tar"):
        result = reperf("annotate", "-i", path, "main")
        assert "another version" not in result.stdout
        assert "app.c is newer than its binary" in result.stderr


def test_a_program_that_is_upgraded_before_its_first_sample_keeps_its_stacks(data, tmp_path):
    idle = 'if (write(1, "\\n", 1) != 1 || getchar() != EOF) return 1;'
    source = "#include <stdio.h>\n#include <unistd.h>\n" + BRIEF.replace(
        "main(void) {", f"main(void) {{ {idle}"
    )
    app = compile_program(tmp_path / "app", source)
    with running(app) as server:
        line = [*REPERF, "record", "-g", "-o", data, *QUICK, "-p", server.pid]
        with subprocess.Popen(list(map(str, line))):
            wait_until(lambda: data.exists() and str(app).encode() in data.read_bytes())
            os.replace(compile_program(tmp_path / "next", BRIEF), app)
            server.stdin.close()
    assert_whole(stacks(data, "reperf"))
