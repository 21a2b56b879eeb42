"""A bundle, or inject's copy, names each sample as the recording does where it was made."""

import os
import shutil
import time

import pytest
from support.objects import build_id_of, script, split_debug
from support.perfdata_builder import PerfDataBuilder
from support.programs import compile_program, perf_record
from support.tools import perf, reperf, run, tool

from reperf.perfdata.reader import Recording

pytestmark = pytest.mark.heavy

STAMP = "-Wl,--build-id=0x1122334455667788"
SOURCE = """
#include <time.h>
#include <unistd.h>
static inline __attribute__((always_inline)) void NAME_inlined(void) {
    for (volatile int i = 0; i < 100000; i++);
}
__attribute__((noinline)) void NAME_leaf(void) { NAME_inlined(); }
int main(int count, char **arguments) {
    if (count > 1) sleep(1);
    while (clock() < 40000) NAME_leaf();
    return 0;
}
"""


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "work"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def build(path, name, *flags):
    return compile_program(path, SOURCE.replace("NAME", name), *flags)


def by_perf(data, commands, *flags):
    return perf_record(data, ["sh", "-c", commands], "-g", "-N", *flags)


def by_reperf(data, commands, *flags):
    reperf("record", "-g", "-e", "cpu-clock:u", "-o", data, *flags, "--", "sh", "-c", commands)
    return data


def names(recording):
    return script(recording, fields="tid,ip,sym,srcline").stdout


def bundled(data):
    reperf("archive", data, "-o", f"{data}.tar", check=False)
    return f"{data}.tar"


def test_overwritten_program_stays_nameless(work, tmp_path):
    build(work / "app", "old"), build(work / "next", "new")
    data = by_perf(tmp_path / "data", "./app; sleep 0.2; cp next app; ./app", "-k", "mono")
    before = names(data)
    assert "new_leaf" not in before.split("\n\n")[5] and "new_leaf" in before
    bundle = bundled(bundled(data))
    shutil.rmtree(work)
    assert names(bundle) == before


@pytest.mark.parametrize("flag", ["-b", "-B"])
@pytest.mark.parametrize("change", ["cp next app", "rm app; cp next app", "mv next app"])
def test_inject_gives_no_earlier_file_the_last_ones_id(work, tmp_path, flag, change):
    build(work / "app", "old"), build(work / "next", "new")
    data = by_reperf(tmp_path / "data", f"./app; sleep 0.2; {change}; ./app", "-B")
    reperf("inject", flag, "-i", data, "-o", tmp_path / "copy")
    reperf("buildid-cache", "-a", "app")
    before = names(data)
    assert "new_leaf" in before and names(tmp_path / "copy") == before
    os.remove("app")
    assert names(tmp_path / "copy").count("new_leaf") == before.count("new_leaf") * (flag == "-B")


@pytest.mark.parametrize("record", [by_perf, by_reperf])
def test_builds_with_one_id_keep_their_debug_files(work, tmp_path, record):
    for name in ("one", "two"):
        split_debug(build(work / name, name, STAMP), work / f"{name}.debug")
    data = record(tmp_path / "data", "./one; ./two")
    before, bundle = names(data), bundled(data)
    assert "one_leaf" in before and "two_leaf" in before
    shutil.rmtree(work)
    assert names(bundle) == before


def test_dwo_files_with_one_path_stay_apart(work, tmp_path):
    for name in ("one", "two", "six"):
        (folder := work / name).mkdir()
        (folder / "main.c").write_text(SOURCE.replace("NAME", name))
        flags = ("-O1", "-g", "-gsplit-dwarf", f"-ffile-prefix-map={folder}=.")
        run(tool("gcc"), *flags, "main.c", "-o", "app", cwd=folder)
    data = by_reperf(tmp_path / "data", "one/app; two/app; six/app")
    before, bundle = names(data), bundled(data)
    assert all(f"{name}_inlined" in before for name in ("one", "two", "six"))
    shutil.rmtree(work)
    assert names(bundle) == before


def test_rebuilt_program_lends_no_names_nor_does_another_with_its_id(work, tmp_path):
    build(work / "app", "old", STAMP), build(work / "other", "its", STAMP)
    data = by_perf(tmp_path / "data", "./app; ./other")
    os.replace(build(work / "next", "new", STAMP), work / "app")
    before = names(data)
    assert "its_leaf" in before and "new_leaf" not in before
    assert names(bundled(data)) == before


def test_later_debug_file_with_the_id_lends_no_names(work, tmp_path):
    split_debug(build(work / "app", "old", STAMP), work / "app.debug")
    data = by_reperf(tmp_path / "data", "./app")
    split_debug(build(work / "next", "new", STAMP), work / "app.debug")
    os.utime(work / "app.debug", (time.time() + 2,) * 2)
    assert "new_leaf" not in names(data) + names(bundled(data))


@pytest.mark.parametrize("flag", ["-b", "-B"])
def test_inject_takes_back_an_id_once_another_file_turns_up(work, tmp_path, flag):
    build(work / "app", "old"), build(work / "next", "new")
    data = by_perf(tmp_path / "data", "./app late & sleep 0.3; mv next app; ./app; wait", "-B")
    reperf("inject", flag, "-i", data, "-o", tmp_path / "copy")
    with Recording.open(str(tmp_path / "copy")) as copy:
        assert str(work / "app") not in copy.build_ids
    assert names(tmp_path / "copy") == names(data)


def test_inject_knows_a_file_from_proc_when_it_is_mapped_again(work, tmp_path):
    app = build(work / "app", "its")
    data = PerfDataBuilder()
    for pid, generation in ((7, 0), (8, 5)):
        data.mmap(pid, 0x5000, str(app), inode=(app.stat().st_ino, generation)).sample(pid, 0x5000)
    reperf(
        "inject", "-B", "--symfs", "/", "-i", data.write(tmp_path / "data"), "-o", tmp_path / "copy"
    )
    shown = perf("script", "-i", tmp_path / "copy", "--show-mmap-events").stdout
    assert shown.count(build_id_of(app).hex()) == 2
