"""Opens a bundle, ours or that of `perf archive`, into a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from reperf.errors import CorruptInput
from reperf.files import is_recording, open_regular, read_head
from reperf.objects.bundle.layout import RECORDING
from reperf.objects.bundle.manifest import read_manifest
from reperf.tuples import NamedTuple

_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_TAR_MAGIC_AT = 257
_TAR_HEADER_SIZE = 512
_PERF_SYMBOLS = "perf.symbols.tar.bz2"  # inside what `perf archive --all` packs


class Input(NamedTuple):
    recording: str
    folder: str | None  # for `SymbolOptions.bundle`


def codec_of(path: str) -> str | None:
    """How a tar file is compressed: "" for not at all, and None if `path` is no tar file."""
    head = read_head(path, _TAR_HEADER_SIZE)
    for magic, codec in _CODECS.items():
        if head.startswith(magic):
            return codec
    return "" if is_tar(head) else None


def is_tar(head: bytes) -> bool:
    return head.startswith(b"ustar", _TAR_MAGIC_AT) and not is_recording(head)


def plain_head(path: str) -> bytes:
    """The first bytes of a file, decompressed. Nothing if it is too damaged to tell."""
    if not (codec := codec_of(path)):
        return read_head(path, _TAR_HEADER_SIZE)
    try:
        with open_regular(path) as file, import_module(codec).open(file) as stream:
            return bytes(stream.read(_TAR_HEADER_SIZE))
    except Exception:  # each codec has errors of its own, and a small Python may lack it
        return b""


@contextmanager
def opened(path: str) -> Iterator[Input]:
    """Opens a bundle into a folder that lasts as long as the block. A recording stays as it is."""
    if path == "-" or codec_of(path) is None:
        folder, name = os.path.split(os.path.abspath(path))
        is_unpacked = name == RECORDING and read_manifest(folder, path) is not None
        yield Input(path, folder if is_unpacked else None)
        return
    from tempfile import TemporaryDirectory

    from reperf.objects.bundle.unpack import unpack

    with TemporaryDirectory(prefix="reperf-") as top:
        folder = os.path.join(top, "bundle")
        unpack(path, codec_of(path) or "", folder, path)
        read_manifest(folder, path)  # so that its faults are told under the bundle's name
        recording = _recording_of(path, folder)
        inner = os.path.join(folder, _PERF_SYMBOLS)
        if os.path.isfile(inner):
            folder = os.path.join(top, "symbols")
            unpack(inner, "bz2", folder, path)
        yield Input(recording, folder)


def _recording_of(path: str, folder: str) -> str:
    """`perf archive` leaves the recording outside, and names its file after it."""
    names = sorted(os.listdir(folder), key=lambda name: (name != RECORDING, name))
    beside = path.rpartition(".tar")[0]
    for candidate in [*(os.path.join(folder, name) for name in names), beside]:
        if is_recording(read_head(candidate, 8)):
            return candidate
    hint = f", and there is none at {beside}" if beside else ""
    raise CorruptInput(f"{path}: this archive holds no recording{hint}")
