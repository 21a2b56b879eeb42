"""Code whose place another may have taken: after lost records, or under anonymous memory."""

import pytest
from support.perfdata_builder import PerfDataBuilder
from support.programs import compile_program
from support.recording import QUICK, as_ordinary_user
from support.samples import read_samples
from support.tools import REPERF, reperf, tool

from reperf.objects.elf.file import ElfFile
from reperf.perfdata.constants import CpuMode, Feature, Misc, RecordType
from reperf.perfdata.encoding import Encoder
from reperf.perfdata.notes import encode_shared_rings
from reperf.perfdata.reader import Recording

PLACES = {"program": 0x100000, "needed": 0x200000, "plugin": 0x300000}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A program, a library that it needs, and one that it does not. Each starts at its function."""
    folder, found = tmp_path_factory.mktemp("files"), {}
    for name in ("needed", "plugin", "program"):
        flags = ("-Wl,--no-as-needed", found["needed"]) if name == "program" else ("-shared",)
        source = f"void {name}(void) {{}}"
        found[name] = compile_program(folder / name, source, "-nostdlib", f"-Wl,-e,{name}", *flags)
    return found


def with_all_mapped(files):
    data = PerfDataBuilder()
    for name, start in PLACES.items():
        data.mmap(7, start, files[name])
    return data


def names_in_each(data, files, tmp_path):
    for name, start in PLACES.items():
        elf = ElfFile.open(files[name])
        data.sample(7, start + elf.file_offset(elf.entry))
    return [sample.functions[0] for sample in read_samples(data.write(tmp_path / "data"))]


def lose_side_band(data):
    return data.record(RecordType.LOST, data.pack("QQ", 100, 0), Misc.LOST_SIDE_BAND)


def test_lost_samples_cost_no_name(files, tmp_path):
    data = with_all_mapped(files).lost(5)
    assert names_in_each(data, files, tmp_path) == ["program", "needed", "plugin"]


@pytest.mark.parametrize("cause", ["burst", "swap", "marked"])
def test_a_plugin_is_in_doubt_after_lost_mappings(files, tmp_path, caplog, cause):
    data = with_all_mapped(files)
    if cause == "burst":
        for _ in range(100):
            data.mmap(7, 0x900000, files["program"])
    elif cause == "swap":
        data.mmap(7, 0x900000, files["needed"]).mmap(7, 0x900000, files["plugin"])
    data = lose_side_band(data) if cause == "marked" else data.lost(5)
    assert names_in_each(data, files, tmp_path) == ["program", "needed", ""]
    assert "records of mappings were lost" in caplog.text


@pytest.mark.parametrize("shares_rings", [False, True])
def test_our_lost_samples_cost_a_name_only_in_shared_rings(files, tmp_path, shares_rings):
    data = with_all_mapped(files).text_feature(Feature.VERSION, "reperf 0.1")
    data.records += [encode_shared_rings(Encoder(False))] * shares_rings
    data.mmap(7, 0x900000, files["needed"]).mmap(7, 0x900000, files["plugin"]).lost(5)
    assert names_in_each(data, files, tmp_path)[2] == ("" if shares_rings else "plugin")


@pytest.mark.parametrize("descriptors", [250, 1024])
def test_a_recorder_that_is_short_of_descriptors_says_that_it_shares_rings(tmp_path, descriptors):
    limit = tool("prlimit"), f"--nofile={descriptors}"
    as_ordinary_user(*limit, *REPERF, "record", *QUICK, "-N", "-o", tmp_path / "data", "true")
    with Recording.open(str(tmp_path / "data"), force=True) as recording:
        list(recording.windows())
        assert recording.shares_rings == (descriptors == 250)
    assert "EVENT_UPDATE" in reperf("report", "-D", "-f", "-i", tmp_path / "data").stdout


def test_a_plugin_that_is_mapped_again_has_its_names(files, tmp_path):
    data = lose_side_band(with_all_mapped(files)).mmap(7, PLACES["plugin"], files["plugin"])
    assert names_in_each(data, files, tmp_path) == ["program", "needed", "plugin"]


def test_anonymous_code_is_a_files_only_where_that_cannot_be_unloaded(files, tmp_path):
    data = with_all_mapped(files)
    for start in PLACES.values():
        data.mmap(7, start, "//anon", prot=3).mmap(7, start, "/anon_hugepage (deleted)")
    assert names_in_each(data, files, tmp_path) == ["program", "needed", ""]


def test_a_second_load_of_a_needed_library_can_be_unloaded(files, tmp_path):
    data = with_all_mapped(files).mmap(7, 0x900000, files["needed"])
    data.mmap(7, PLACES["needed"], "//anon", prot=7)
    assert names_in_each(data, files, tmp_path) == ["program", "", "plugin"]


def test_a_library_that_can_be_run_is_not_the_program(files, tmp_path):
    source = 'const char loader[] __attribute__((section(".interp"))) = "/ld"; void plugin(void) {}'
    flags = "-nostdlib", "-shared", "-Wl,-e,plugin,-soname,libcap.so.2"
    files = files | {"plugin": compile_program(tmp_path / "plugin", source, *flags)}
    data = with_all_mapped(files).mmap(7, PLACES["plugin"], "//anon", prot=7)
    assert names_in_each(data, files, tmp_path) == ["program", "needed", ""]


@pytest.mark.parametrize(
    ("size", "protection", "name"),
    [(2 << 20, 5, "plugin"), (2 << 20, 7, ""), (0x10000, 5, "")],
    ids=["copy", "writable", "by page"],
)
def test_a_plugin_on_huge_pages_is_told_from_a_jits_chunk(files, tmp_path, size, protection, name):
    start, elf = 0x400000, ElfFile.open(files["plugin"])
    data = PerfDataBuilder().mmap(7, start, files["plugin"], size=2 << 20)
    data.mmap(7, start, "//anon", size=2 << 20, prot=3)
    data.mmap(7, start, "//anon", size=size, prot=protection)
    data.sample(7, start + elf.file_offset(elf.entry))
    (sample,) = read_samples(data.write(tmp_path / "data"))
    assert sample.functions[0] == name


@pytest.mark.parametrize(
    ("path", "protection", "flags"),
    [
        (b"/mnt/huge/code", 5, 0x40002),
        (b"/dev/shm/code", 5, 1),
        (b"/memfd:doublemapper (deleted)", 5, 2),
        (b"//anon", 0x4000, 2),
    ],
    ids=["huge pages", "shared", "memfd", "simpleperf"],
)
def test_memory_with_a_name_holds_jit_code(tmp_path, path, protection, flags):
    data = PerfDataBuilder()
    body = data.pack("iiQQQ24xII32s", 7, 7, 0x5000, 0x1000, 0x3000, protection, flags, path)
    data.record(RecordType.MMAP2, body, CpuMode.USER, 7).sample(7, 0x5008)
    (sample,) = read_samples(data.write(tmp_path / "data"))
    assert sample.objects == ["[JIT] tid 7"]
