"""Which file gives an object its names."""

import os
import shutil

import pytest
from support.elf_builder import ElfBuilder
from support.objects import build_id_of, linker_flags, names_at, open_object, split_debug
from support.profiles import bare_profile
from support.programs import THREE_CALLS, compile_program
from support.tools import run, tool

from reperf.base.lists import WordList
from reperf.objects.elf.file import ElfFile
from reperf.objects.host import running_kernel_id, running_vdso
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.locate.cache import BuildIdCache
from reperf.profile.quality.missing_names import missing_names_notices
from reperf.profile.quality.summary import MissingNames, Quality

ID = b"12345678"
ELSEWHERE = RecordedHost("board", "0.1")


def app(path, name="right", build_id=ID):
    return ElfBuilder(build_id=build_id).function(name, at=0x1000).write(path)


def test_file_with_another_id_is_never_used(tmp_path, caplog):
    caplog.set_level("DEBUG", "reperf")
    code = open_object(app(tmp_path / "app", "wrong", b"87654321"), ID)
    assert names_at(code, 0x1000) == [None]
    assert code.binary() is None
    reason = f"has build id {b'87654321'.hex()}, but the recording needs {ID.hex()}"
    assert reason in code.problem
    assert f"app: skipped {tmp_path}/app: it {reason}" in caplog.messages


def test_cache_comes_before_the_recorded_path(tmp_path):
    cache = tmp_path / "cache"
    BuildIdCache(str(cache)).add_file(ElfFile.open(app(tmp_path / "app")), "/elsewhere")
    code = open_object(app(tmp_path / "app", "wrong", b"87654321"), ID, buildid_dir=cache)
    assert names_at(code, 0x1000) == ["right"]


@pytest.mark.parametrize(
    "host",
    [
        ELSEWHERE,
        RecordedHost("a-container", os.uname().release),
        RecordedHost(os.uname().nodename, "0.1"),
        RecordedHost(ended_at=1e9),
    ],
    ids=["board", "container", "updated since", "rebuilt since"],
)
def test_file_without_an_id_serves_only_a_recording_from_here(tmp_path, host):
    path = app(tmp_path / "app", build_id=None)
    assert names_at(open_object(path), 0x1000) == ["right"]
    foreign = open_object(path, host=host)
    assert names_at(foreign, 0x1000) == [None]
    assert "--symfs" in foreign.problem
    assert names_at(open_object(path, host=host, symfs="/"), 0x1000) == ["right"]


def test_file_without_an_id_that_a_bundle_lacks_is_not_taken_from_here(tmp_path):
    (tmp_path / "bundle/.reperf").mkdir(parents=True)
    (tmp_path / "bundle/.reperf/manifest.json").write_text('{"version": 1}')
    path = app(tmp_path / "app", "wrong", build_id=None)
    assert names_at(open_object(path, bundle=tmp_path / "bundle"), 0x1000) == [None]


def test_symfs_in_both_layouts_and_through_absolute_links(tmp_path):
    app(tmp_path / "root/usr/lib/lib.so")
    (tmp_path / "root/lib").symlink_to("/usr/lib")
    for symfs in (tmp_path / "root", f"{tmp_path}/root/usr/lib,flat"):
        assert names_at(open_object("/lib/lib.so", symfs=symfs), 0x1000) == ["right"]


def test_nothing_outside_symfs_is_read(tmp_path):
    outside, root = app(tmp_path / "outside"), tmp_path / "root"
    root.mkdir()
    (root / "up").symlink_to("..")
    (root / "direct").symlink_to(outside)
    (root / "loop").symlink_to("loop")
    for path in (outside, "/../outside", "../outside", "/up/outside", "/direct", "/loop"):
        assert open_object(path, ID, symfs=root).binary() is None


@pytest.mark.parametrize("kind", [ObjectKind.FILE, ObjectKind.ANONYMOUS, ObjectKind.JITDUMP])
def test_fifo_or_folder_is_never_opened(tmp_path, kind):
    os.mkfifo(tmp_path / "fifo")
    for path in (tmp_path / "fifo", tmp_path):
        code = open_object(path, kind=kind)
        assert names_at(code, 0x1000) == [None]
        assert code.problem


def test_damaged_symbol_table_costs_only_its_own_names(tmp_path, caplog):
    builder = ElfBuilder().function("hidden", 0x1000).function("exported", 0x1010, dynamic=True)
    data = bytearray(builder.build())
    names = [section.name for section in ElfFile.from_bytes(data, "").sections]
    data[len(data) - 64 * (len(names) - names.index(".symtab")) + 40] = 99  # sh_link
    (tmp_path / "app").write_bytes(data)
    assert names_at(open_object(tmp_path / "app"), 0x1000, 0x1010) == [None, "exported"]
    (warning,) = caplog.messages
    assert ".symtab links to no section" in warning


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = compile_program(tmp_path_factory.mktemp("program") / "app")
    return path, build_id_of(path), open_object(path).find_symbols("leaf")[0].offset


@pytest.mark.parametrize(
    "place",
    [
        "bin/app.dbg",
        "bin/.debug/app",
        "usr/lib/debug/bin/app",
        "usr/lib/debug/.build-id/{}/{}.debug",
    ],
)
def test_debug_file_is_found_in_each_usual_place(tmp_path, program, place):
    original, build_id, leaf = program
    (tmp_path / "bin").mkdir()
    debug = tmp_path / place.format(build_id.hex()[:2], build_id.hex()[2:])
    split_debug(shutil.copy(original, tmp_path / "bin/app"), debug)
    code = open_object("/bin/app", build_id, symfs=tmp_path)
    assert names_at(code, leaf) == ["leaf"]
    assert code.debug_file().path == str(debug)


def test_debug_link_without_ids_is_judged_by_its_checksum(tmp_path):
    path = compile_program(tmp_path / "app", THREE_CALLS, "-Wl,--build-id=none")
    split_debug(path, tmp_path / "app.dbg")
    assert open_object(path).find_symbols("leaf")
    with open(tmp_path / "app.dbg", "ab") as file:
        file.write(b"changed")
    assert not open_object(path).find_symbols("leaf")


@pytest.mark.heavy
@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_debug_file_alone_gives_names(tmp_path, linker, layout):
    flags = ("-Wl,--build-id", layout, *linker_flags(linker))
    path = compile_program(tmp_path / "app", THREE_CALLS, *flags)
    build_id, (leaf,) = build_id_of(path), open_object(path).find_symbols("leaf")
    split_debug(path, tmp_path / "app.debug")
    path.unlink()
    assert open_object(path, build_id).symbol_at(leaf.offset) == leaf


INLINED = """
static inline __attribute__((always_inline)) int inner(volatile int *p) { return *p * 3 + *p; }
__attribute__((noinline)) int outer(volatile int *p) { return inner(p) + 1; }
int main(int count, char **words) { return outer(&count); }
"""


def inlined_names(code):
    (outer,) = code.find_symbols("outer")
    sites = code.inline_chains(WordList(range(outer.offset, outer.offset + outer.size)), False)
    return {sites.strings[name] for name in sites.names if name >= 0}


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["dwo", "dwp", "dwz"])
def test_companions_are_found_beside_a_moved_binary_and_are_packed(tmp_path, form):
    built = tmp_path / "built"
    built.mkdir()
    flags = () if form == "dwz" else ("-gsplit-dwarf", "-gdwarf-4")
    path = compile_program(built / "app", INLINED, *flags)
    if form == "dwp":
        run(tool("llvm-dwp-19"), "-e", path, "-o", built / "app.dwp")
        next(built.glob("*.dwo")).unlink()
    elif form == "dwz":
        run(tool("dwz"), "-m", built / "common.dwz", path, shutil.copy(path, built / "twin"))
    code = open_object(built.rename(tmp_path / "moved") / "app")
    assert inlined_names(code) == {"inner", "outer"}
    assert [part.path[-3:] for part in code.parts()] == ["app", form]


def test_running_vdso_serves_only_the_same_kernel():
    vdso, kernel = running_vdso(), ObjectRef(ObjectKind.KERNEL, "", "", running_kernel_id())
    here = RecordedHost(os.uname().nodename, os.uname().release, kernel=kernel)

    def found(build_id, host, path="[vdso]"):
        return open_object(path, build_id, kind=ObjectKind.VDSO, host=host).binary() is not None

    assert found(vdso.build_id.data, ELSEWHERE)
    assert found(None, here)
    assert not found(ID, here)
    assert not found(None, ELSEWHERE)
    assert not found(None, here, "[vdso32]")


def test_one_summary_says_where_names_are_missing_and_what_to_do(tmp_path):
    stripped = open_object(ElfBuilder().write(tmp_path / "stripped"))
    gone = [open_object(f"{tmp_path}/lib{number}.so") for number in range(5)]

    def summary(*objects):
        missing = [
            MissingNames(number, code.problem, code.is_missing, samples)
            for number, (code, samples) in enumerate(objects)
        ]
        quality = Quality(samples=10_000, missing_names=missing)
        profile = bare_profile(objects=[code.ref for code, _ in objects], quality=quality)
        return "".join(missing_names_notices(profile))

    assert not summary((stripped, 10))
    assert "lib0.so (callers only)" in summary((gone[0], 0))
    text = summary((stripped, 2500), *((code, 1) for code in gone))
    assert text == (
        "names are missing in stripped (25.0% of samples): stripped: install the debug package, "
        "or set DEBUGINFOD_URLS; and in lib0.so (under 0.1% of samples), lib1.so (under 0.1%), "
        "lib2.so (under 0.1%) and 2 more: not found: pass --symfs, or run 'reperf archive' where "
        "it was recorded (-v shows each file that was tried)"
    )
