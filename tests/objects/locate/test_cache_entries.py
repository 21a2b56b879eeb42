"""The cache tells its size, and gives up entries only on request."""

import os

import pytest
from support.elf_builder import ElfBuilder
from support.tools import refusal, reperf

from reperf.objects.elf.file import ElfFile
from reperf.objects.fingerprint import take_fingerprint
from reperf.objects.locate.cache import COPIES, BuildIdCache


@pytest.fixture
def cache(tmp_path):
    """Holds `old` and `new` of 1 MB each, and one as large without a build id."""
    root = tmp_path / "cache"
    for name, build_id in [("old", b"12345678"), ("new", b"87654321"), ("plain", None)]:
        builder = ElfBuilder(build_id=build_id).section(".comment", bytes(10**6))
        path = builder.function(name, 0x1000).write(tmp_path / name)
        file = ElfFile.open(path)
        fingerprint = take_fingerprint(file, path.stat())
        BuildIdCache(str(root)).add_exact(file, f"/bin/{name}", fingerprint, lambda: None)
    return root


def manage(cache, *flags):
    return reperf("--buildid-dir", cache, "buildid-cache", *flags).stdout


def test_size_counts_each_file_once(cache):
    assert manage(cache, "--size") == f"3.0 MB in 3 builds, in {cache}\n"


def test_prune_removes_what_is_older(cache):
    for folder in (*cache.glob("bin/old/*"), *cache.glob(f"{COPIES}/*")):
        os.utime(folder, (0, folder.stat().st_mtime - 31 * 86400))
    assert len(manage(cache, "--prune", "5w", "-l").splitlines()) == 3
    assert manage(cache, "--prune", "30d", "-l") == f"{b'87654321'.hex()} /bin/new\n"
    assert "not '30'" in refusal("buildid-cache", "--prune", "30")


def test_purge_leaves_only_what_is_no_entry(cache):
    """perf keeps a second path with one id in a folder that no link leads to."""
    for path in (cache / "bin/twin" / b"12345678".hex() / "elf", cache / "notes.txt"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
    manage(cache, "-P")
    assert os.listdir(cache) == ["notes.txt"]


@pytest.mark.parametrize("flag", ["-r", "-p"])
def test_binary_without_an_id_can_be_removed(cache, tmp_path, flag):
    assert "plain" in manage(cache, "-l")
    listed = manage(cache, flag, tmp_path / "plain", "-l")
    assert "plain" not in listed and len(listed.splitlines()) == 2
