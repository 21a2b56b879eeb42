"""Opening paths that we cannot trust, and writing files that never end up half-written."""

import errno
import os
import re
import stat
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_DESCRIPTOR_LINK = re.compile(r"/dev/std(in|out|err)|(/dev|/proc/[^/]+(/task/\d+)?)/fd/\d+")
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE = -100, 0x800, 256


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    """Open a path that a recording names. A FIFO or a device raises OSError, unopened."""
    return open(regular_descriptor(path), "rb")


def regular_descriptor(path: str | os.PathLike[str]) -> int:
    """As `open_regular`. The caller closes it."""
    if stat.S_ISREG(os.stat(path).st_mode):
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):  # it may have been swapped meanwhile
            return descriptor
        os.close(descriptor)
    raise OSError(errno.EINVAL, "not a regular file", os.fspath(path))


def read_head(path: str, size: int) -> bytes:
    """The first bytes of a regular file. Anything else, or one that we may not read, has none."""
    try:
        with open_regular(path) as file:
            return file.read(size)
    except OSError:
        return b""


def is_recording(head: bytes) -> bool:
    """By the first eight bytes: of either byte order, or of perf's first format."""
    return head.startswith((b"PERFILE2", b"2ELIFREP", b"PERFFILE"))


def is_same_file(one: str | int, other: str | int) -> bool:
    """Each is a path or a descriptor. What does not exist is the same as nothing."""
    try:
        return os.path.samestat(os.stat(one), os.stat(other))
    except OSError:
        return False


def birth_time(path: str) -> float | None:
    """When the file was created. None if the file system or the C library does not tell."""
    import ctypes

    answer = ctypes.create_string_buffer(_STATX_SIZE)
    statx = getattr(ctypes.CDLL(None), "statx", None)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer):
        return None
    given, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer.raw)
    return seconds + nanoseconds / 1e9 if given & _STATX_BTIME and seconds else None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a device, a FIFO or somebody's descriptor, which must never be replaced."""
    if _DESCRIPTOR_LINK.fullmatch(os.path.abspath(path)):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def replacing(path: str, keep_old: bool = False) -> Iterator[str]:
    """A free name beside `path`. What the block makes there takes its place, if all goes well.

    With `keep_old`, a file that was there becomes PATH.old. A link is replaced, not followed.
    """
    partial = os.path.join(os.path.dirname(path), f".reperf-{os.urandom(6).hex()}.part")
    try:
        yield partial
        if keep_old and os.path.exists(path) and os.path.getsize(path):
            os.replace(path, f"{path}.old")
        os.replace(partial, path)
    except OSError as error:
        if error.errno and error.filename in (None, partial):
            raise OSError(error.errno, error.strerror, path) from error
        raise
    finally:
        with suppress(OSError):  # it also stays if both names were links to one file
            os.unlink(partial)


def open_stream(path: str | os.PathLike[str]) -> BinaryIO:
    """/dev/stdout may lead to a log, so nothing is emptied, and our own offset in it is kept."""
    name = os.path.abspath(path)
    own = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", name)
    descriptor = int(own[1]) if own else {"/dev/stdout": 1, "/dev/stderr": 2}.get(name)
    return open(path, "ab") if descriptor is None else open(os.dup(descriptor), "wb")


@contextmanager
def atomic_output(
    path: str | os.PathLike[str], mode: int = 0o666, keep_old: bool = False
) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole. "-" is standard output."""
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = os.path.realpath(path)
    try:
        if is_stream(path):
            with open_stream(path) as stream:
                yield stream
            return
        with replacing(target, keep_old) as partial:
            descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
            with open(descriptor, "w+b") as output:
                yield output
    except OSError as error:
        if error.errno and error.filename in (None, target):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
