"""Writes a bundle."""

import json
import math
import os
import tarfile
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import BinaryIO

from reperf import __version__
from reperf.errors import MissingLibrary, ReperfError
from reperf.files import atomic_output
from reperf.objects.bundle.layout import FILES, MANIFEST, RECORDING, VERSION
from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.locate.cache import (
    BINARY,
    Part,
    confined,
    copies_folder,
    entry_folder,
    entry_links,
    exact_name,
)
from reperf.tuples import NamedTuple

_QUICKEST = 1  # gzip's level: a recording is large, and higher levels gain little on it


class Gap(NamedTuple):
    """An object whose files are not all in the bundle."""

    path: str
    cause: str
    is_missing: bool  # a program or library itself, rather than what names its code


class Packed(NamedTuple):
    files: int
    size: int
    gaps: list[Gap]


def write_bundle(output: str, recording: str, objects: Iterable[CodeObject]) -> Packed:
    """The name of `output` chooses between .tar and, for any other, .tar.gz."""
    members: dict[str, Part] = {}
    links: dict[str, str] = {}
    gaps = []
    for code in objects:
        for part in code.parts():
            _place(part, code.ref, members, links)
        if gap := _gap(code):
            gaps.append(gap)
    manifest = {
        "version": VERSION,
        "writer": f"reperf {__version__}",
        "missing": [gap._asdict() for gap in gaps],
    }
    text = json.dumps(manifest, indent=2).encode() + b"\n"
    members = {
        MANIFEST: Part.of_bytes(MANIFEST, None, "", text),
        RECORDING: Part.of_path(recording, None, "", recording),
        **members,
    }
    # The recording holds stack memory, and kallsyms gives away the kernel's addresses.
    with atomic_output(output, 0o600, keep_old=True) as file:
        if output.endswith(".tar"):
            _write_tar(file, members, links)
        else:
            with _compressor(file) as stream:
                _write_tar(stream, members, links)
    return Packed(len(members) - 2, sum(part.size for part in members.values()), gaps)


def _gap(code: CodeObject) -> Gap | None:
    is_binary = code.ref.kind is ObjectKind.FILE
    cause = code.problem
    if cause is None and is_binary and code.is_missing:
        cause = "only its debug file was found"
    elif cause is None and is_binary and code.debug_file() is None:
        cause = "no debug file, so no lines or inline frames"
    return Gap(code.ref.path, cause, is_binary and code.is_missing) if cause else None


def _place(part: Part, ref: ObjectRef, members: dict[str, Part], links: dict[str, str]) -> None:
    if part.build_id is None:
        name = os.path.join(FILES, confined(part.path))
    else:
        # One file may have run under two paths. Its id leads to the first.
        for link, target in entry_links(part.path, part.build_id).items():
            folder = links.setdefault(link, target).removeprefix("../../")
        name = os.path.join(folder, part.role)
    first = members.setdefault(name, part)
    if part.role != BINARY or _is_same(first, part):
        return
    # Another build has taken the usual place, since it has the same id or path.
    if ref.fingerprint:
        folder = os.path.dirname(name) if part.build_id else copies_folder(ref.fingerprint)
        members.setdefault(os.path.join(folder, exact_name(ref.fingerprint)), part)
    elif part.build_id:
        members.setdefault(os.path.join(entry_folder(part.path, part.build_id), BINARY), part)


def _is_same(one: Part, other: Part) -> bool:
    if one is other or one.size != other.size:
        return one is other
    return all(map(bytes.__eq__, one.chunks(), other.chunks()))


def _compressor(file: BinaryIO) -> AbstractContextManager[BinaryIO]:
    try:
        from reperf.base.gzip_writer import gzipped
    except ImportError as error:
        raise MissingLibrary("this Python cannot compress: name the output NAME.tar") from error
    return gzipped(file, _QUICKEST)


def _write_tar(stream: BinaryIO, members: dict[str, Part], links: dict[str, str]) -> None:
    for name, part in members.items():
        stream.write(_header(name, part.size, modified_ns=part.modified_ns))
        if sum(stream.write(chunk) for chunk in part.chunks()) != part.size:
            raise ReperfError(f"{part.path}: the file changed while it was being packed")
        stream.write(bytes(-part.size % tarfile.BLOCKSIZE))
    for name, target in links.items():
        stream.write(_header(name, 0, target))
    stream.write(bytes(2 * tarfile.BLOCKSIZE))


def _header(name: str, size: int, target: str = "", modified_ns: int = 0) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = size, 0o600
    entry.mtime = math.ceil(modified_ns / 1e9 if modified_ns > 0 else time.time())
    if target:
        entry.type, entry.linkname = tarfile.SYMTYPE, target
    return entry.tobuf(tarfile.GNU_FORMAT)
