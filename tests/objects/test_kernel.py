import gzip
import lzma

import pytest
from support.elf_builder import NOTYPE, ElfBuilder
from support.objects import build_id_of, names_at, open_store
from support.programs import compile_program
from support.tools import unavailable

from reperf.errors import ReperfError, UsageError
from reperf.objects.build_id import BuildId
from reperf.objects.host import is_running_kernel
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.locate.cache import KERNEL_NAME, SYMBOLS, BuildIdCache, Part
from reperf.record.existing import kernel_code, read_kallsyms

LINKED, LOADED, MODULE_AT = 0xFFFFFFFF81000000, 0xFFFFFFFF9AE00000, 0xFFFFFFFFC0400000
ID = BuildId(b"k" * 20)
KERNEL = ObjectRef(ObjectKind.KERNEL, KERNEL_NAME, KERNEL_NAME, ID, "_text", LOADED)
MODULE = ObjectRef(ObjectKind.MODULE, "/lib/snd-pcm.ko", "[snd-pcm]", None, "", MODULE_AT)
KALLSYMS = """\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000100 T __memcpy
ffffffff81000100 t memcpy_alias
ffffffff81000180 t $x
ffffffff81000200 W schedule
ffffffff81000300 T _etext
ffffffffc0400080 t pcm_close\t[snd_pcm]
ffffffffc0500000 t other\t[snd]
ffffffffc0400000 T pcm_open\t[snd_pcm]
"""


def opened(ref, kernel=KERNEL, **options):
    return open_store(RecordedHost(kernel=kernel), **options).open(ref)


def saved(tmp_path, text=KALLSYMS):
    (tmp_path / "kallsyms").write_bytes(text.encode())
    return tmp_path / "kallsyms"


@pytest.mark.parametrize(
    "text",
    [
        KALLSYMS,
        "\ufeff" + KALLSYMS.replace("\n", "\r\n\r\n"),
        KALLSYMS.replace("ffff", "FFFF")[:-1],
        KALLSYMS.replace("\n", " \n"),
        KALLSYMS.replace("\n", "\r"),
    ],
    ids=["plain", "windows", "capitals", "trailing blanks", "bare CR"],
)
def test_kernel_and_module_names_after_kaslr(tmp_path, text):
    kernel = opened(KERNEL, kallsyms=saved(tmp_path, text))
    offsets = (LOADED - 1, LOADED + 0x190, LOADED + 0x2FF, LINKED + 0x200, MODULE_AT)
    assert names_at(kernel, *offsets) == [None, "memcpy_alias", "schedule", None, None]
    assert kernel.symbol_at(LOADED + 0x210) == ("schedule", LOADED + 0x200, 0x100)
    module = opened(MODULE, kallsyms=saved(tmp_path, text))
    assert module.symbol_at(0x7F) == ("pcm_open", 0, 0x80)
    assert names_at(module, 0x80) == ["pcm_close"]


def test_compressed_kallsyms(tmp_path):
    (tmp_path / "k.xz").write_bytes(lzma.compress(KALLSYMS.encode(), preset=0))
    assert names_at(opened(KERNEL, kallsyms=tmp_path / "k.xz"), LOADED) == ["_text"]


def test_kallsyms_of_another_boot_does_not_name_a_module(tmp_path):
    module = opened(MODULE._replace(anchor_address=MODULE_AT + 0x100000), kallsyms=saved(tmp_path))
    assert names_at(module, 0) == [None]
    assert "another boot" in module.problem


def test_cached_kallsyms_needs_to_know_where_the_kernel_lay(tmp_path):
    part = Part.of_bytes(KERNEL_NAME, ID, SYMBOLS, KALLSYMS.encode())
    BuildIdCache(str(tmp_path)).add(part, ID)
    assert names_at(opened(KERNEL, buildid_dir=tmp_path), LOADED + 0x200) == ["schedule"]
    hidden = opened(KERNEL._replace(anchor_address=0), buildid_dir=tmp_path)
    assert names_at(hidden, LINKED + 0x200) == [None]
    assert "kptr_restrict" in hidden.problem


@pytest.mark.parametrize("options", [{}, {"kallsyms": "/proc/kallsyms"}])
def test_running_kernel_never_names_another(options):
    kernel = opened(KERNEL, **options)
    assert names_at(kernel, LOADED + 0x1000) == [None]
    assert "--kallsyms or --vmlinux" in kernel.problem


def vmlinux(tmp_path, build_id):
    builder = ElfBuilder(build_id=build_id, base=LINKED - 0x1000)
    builder.function("_text", LINKED, 0, kind=NOTYPE).function("from_vmlinux", LINKED + 0x200)
    return builder.write(tmp_path / "vmlinux")


def test_vmlinux_comes_before_kallsyms(tmp_path):
    kernel = opened(KERNEL, vmlinux=vmlinux(tmp_path, ID.data), kallsyms=saved(tmp_path))
    assert kernel.symbol_at(LOADED + 0x204) == ("from_vmlinux", LOADED + 0x200, 16)
    assert kernel.link_address(LOADED + 4) == LINKED + 4
    assert kernel.code(LOADED + 0x200, 1) == b"\xcc"


def test_vmlinux_of_another_build_is_refused(tmp_path, caplog):
    kernel = opened(KERNEL, vmlinux=vmlinux(tmp_path, b"other id"), kallsyms=saved(tmp_path))
    assert names_at(kernel, LOADED + 0x204) == ["schedule"]
    assert kernel.code(LOADED + 0x200, 1) is None
    (warning,) = caplog.messages
    assert warning.startswith("--vmlinux is not used") and str(ID) in warning


@pytest.mark.parametrize(("suffix", "codec"), [("xz", lzma), ("gz", gzip)])
def test_module_file_comes_before_a_cached_kallsyms_that_may_be_stale(tmp_path, suffix, codec):
    source = "int rebuilt(int n) { return n + 1; }"
    module = compile_program(tmp_path / "m.ko", source, "-r", "-nostdlib", "-Wl,--build-id")
    (tmp_path / f"m.ko.{suffix}").write_bytes(codec.compress(module.read_bytes()))
    part = Part.of_bytes(KERNEL_NAME, ID, SYMBOLS, KALLSYMS.encode())
    BuildIdCache(str(tmp_path)).add(part, ID)
    ref = MODULE._replace(path=f"{module}.{suffix}", build_id=BuildId(build_id_of(module)))
    assert names_at(opened(ref, buildid_dir=tmp_path), 1) == ["rebuilt"]


def test_generated_code_is_named_by_the_recording():
    ref = ObjectRef(ObjectKind.GENERATED, "bpf_prog_1", "bpf_prog_1", None, "bpf_prog_1_filter")
    assert names_at(opened(ref), 0x123) == ["bpf_prog_1_filter"]


@pytest.mark.parametrize("flag", ["symfs", "kallsyms", "vmlinux"])
def test_flag_that_names_nothing_is_refused(tmp_path, flag):
    with pytest.raises(UsageError, match=f"--{flag} .*absent: no such"):
        open_store(**{flag: tmp_path / "absent"})


@pytest.mark.parametrize(
    ("loaded", "live_at", "name"),
    [(b"recorded", "c04", "pcm_new"), (b"recorded", "c09", "pcm_open"), (b"rebuilt!", "c04", None)],
    ids=["still loaded", "after a restart", "rebuilt since"],
)
def test_module_rebuilt_at_the_same_address(tmp_path, monkeypatch, loaded, live_at, name):
    BuildIdCache(str(tmp_path)).add(Part.of_bytes(KERNEL_NAME, ID, SYMBOLS, KALLSYMS.encode()), ID)
    live = saved(tmp_path, KALLSYMS.replace("pcm_open", "pcm_new").replace("c04", live_at))
    for module in ("kernel", "symbols.kallsyms"):
        monkeypatch.setattr(f"reperf.objects.{module}.KALLSYMS", str(live))
    monkeypatch.setattr("reperf.objects.host.running_kernel_id", lambda: ID)
    monkeypatch.setattr("reperf.objects.kernel.loaded_module_id", lambda _: BuildId(loaded))
    ref = MODULE._replace(build_id=BuildId(b"recorded"))
    assert names_at(opened(ref, buildid_dir=tmp_path), 1) == [name]


@pytest.mark.parametrize(("size", "name"), [(0x300, "schedule"), (0x2F0, None), (0x310, None)])
def test_named_kallsyms_must_have_the_recorded_extent(tmp_path, caplog, size, name):
    kernel = KERNEL._replace(text_size=size)
    code = opened(kernel, kernel, kallsyms=saved(tmp_path))
    assert names_at(code, LOADED + 0x210) == [name]
    assert ("another kernel's" in caplog.text) == (name is None)


def test_a_list_that_is_cut_short_is_said_to_be(tmp_path):
    listing = saved(tmp_path, KALLSYMS.replace("_etext", "other"))
    assert "cut short" in opened(KERNEL._replace(text_size=0x300), kallsyms=listing).problem


def test_named_kallsyms_gives_way_to_the_cached_one_that_it_contradicts(tmp_path, caplog):
    right = KALLSYMS + "ffffffff81000000 T _stext\n"
    BuildIdCache(str(tmp_path)).add(Part.of_bytes(KERNEL_NAME, ID, SYMBOLS, right.encode()), ID)
    wrong = saved(tmp_path, right.replace("81000100", "81000210"))
    code = opened(KERNEL, kallsyms=wrong, buildid_dir=tmp_path)
    assert names_at(code, LOADED + 0x210) == ["schedule"]
    assert "its functions lie elsewhere" in caplog.text


def test_recording_without_a_header_is_from_the_kernel_that_lies_where_it_says(can_record):
    """As that of a killed perf, which else would have no vdso."""
    try:
        _, start, size, anchor = kernel_code(read_kallsyms())[0]
    except ReperfError as cause:
        unavailable(str(cause))
    kernel = KERNEL._replace(build_id=None, anchor_symbol=anchor, anchor_address=start)
    assert is_running_kernel(RecordedHost(kernel=kernel._replace(text_size=size)))
    assert not is_running_kernel(RecordedHost(kernel=kernel._replace(text_size=size + 8)))
