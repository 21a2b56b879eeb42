"""Writes a bundle."""

import math
import os
import tarfile
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import count
from typing import BinaryIO

from reperf.errors import MissingLibrary, ReperfError
from reperf.files import atomic_output
from reperf.objects.bundle.layout import FILES, MANIFEST, RECORDING, files_folder
from reperf.objects.bundle.manifest import Gap, Misfit, encode_manifest
from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectKind, ObjectRef
from reperf.objects.locate.cache import (
    BINARY,
    DEBUG,
    Part,
    confined,
    copies_folder,
    entry_folder,
    entry_links,
    exact_name,
)
from reperf.tuples import NamedTuple

_QUICKEST = 1  # gzip's level: a recording is large, and higher levels gain little on it


class Packed(NamedTuple):
    files: int
    size: int
    gaps: list[Gap]


def write_bundle(
    output: str, recording: str, objects: Iterable[CodeObject], misfits: Mapping[Misfit, int]
) -> Packed:
    """The name of `output` chooses between .tar and, for any other, .tar.gz."""
    members: dict[str, Part] = {}
    links: dict[str, str] = {}
    gaps = []
    for code in objects:
        for part in code.parts():
            _place(part, code.ref, members, links)
        if gap := _gap(code):
            gaps.append(gap)
    # Files are judged by when the recording ended, which its time tells.
    ended_ns = os.stat(recording).st_mtime_ns
    members = {
        MANIFEST: Part.of_bytes(MANIFEST, None, "", encode_manifest(gaps, misfits)),
        RECORDING: Part.of_path(recording, None, "", recording)._replace(modified_ns=ended_ns),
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
    if part.role not in (BINARY, DEBUG) or _is_same(first, part):
        return
    # Another build has taken the usual place, since it has the same id or path.
    if part.role == DEBUG and part.build_id is None:
        for copy in count(2):
            name = os.path.join(files_folder(copy), confined(part.path))
            if _is_same(members.setdefault(name, part), part):
                break
    elif ref.fingerprint:
        folder = os.path.dirname(name) if part.build_id else copies_folder(ref.fingerprint)
        members.setdefault(os.path.join(folder, exact_name(ref.fingerprint, part.role)), part)
    elif part.build_id:
        members.setdefault(os.path.join(entry_folder(part.path, part.build_id), part.role), part)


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
