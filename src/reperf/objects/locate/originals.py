"""Whether the file at a recorded path is still the one that was mapped from there."""

import fcntl
import os
import struct
from contextlib import suppress

from reperf.files import open_regular
from reperf.objects.identity import MappedFile, ObjectRef
from reperf.objects.locate.cache import is_recorders_copy
from reperf.objects.zip_members import file_on_disk

_FS_IOC_GETVERSION = 0x8000_7601 | struct.calcsize("l") << 16
_STORING_SECONDS = 2.0


def is_same_inode(recorded: int, status: os.stat_result) -> bool:
    """On btrfs and overlayfs, `stat` differs from the mapping in device and in high bits."""
    return (status.st_ino - recorded) % 2**32 == 0


def change_of(
    ref: ObjectRef, ended_at: float | None, has_id: bool = False, link: str | None = None
) -> str | None:
    """What shows that it is not. `ended_at` is the end of the recording.

    `has_id` says that the file has a build id, though the recording may lack it. With `link`, that
    path is judged instead.
    """
    mapped = ref.mapped or MappedFile()
    try:
        with open_regular(link or file_on_disk(ref.path)) as file:
            status = os.fstat(file.fileno())
            generation = _generation(file.fileno()) if mapped.generation else 0
    except OSError:
        return "cannot be read"
    if ref.fingerprint:
        return None if ref.fingerprint.is_stamp_of(status) else "has changed since the recording"
    if _is_another(mapped, status, generation):
        return "has been replaced since the recording"
    # `cp -p` hides a write from all but the change time. perf's cache moves that, with its link.
    may_be_cached = ref.build_id or (has_id and status.st_nlink > 1)
    written_at = status.st_mtime if may_be_cached or not mapped.inode else status.st_ctime
    if written_at > mapped.mapped_at or (
        ended_at and written_at > ended_at and not mapped.is_injected
    ):
        return "has changed since the recording"
    return None


def is_another_file(path: str, inode: int, generation: int) -> bool:
    """Whether the path leads to another inode than a mapping had. Raises OSError."""
    with open_regular(path) as file:
        found = _generation(file.fileno()) if generation else 0
        return _is_another(MappedFile(inode, generation), os.fstat(file.fileno()), found)


def _is_another(mapped: MappedFile, status: os.stat_result, generation: int) -> bool:
    is_same = not mapped.inode or is_same_inode(mapped.inode, status)
    return not is_same or generation not in (0, mapped.generation)


def open_route(ref: ObjectRef) -> str | None:
    """The recorder's descriptor, unless its number or the recorder's has been used again."""
    if ref.fingerprint and ref.mapped and ref.mapped.route:
        with suppress(OSError):
            if ref.fingerprint.is_stamp_of(os.stat(ref.mapped.route)):
                return ref.mapped.route
    return None


def was_cached_then(ref: ObjectRef, entry: str, ended_at: float | None) -> bool:
    """Whether an entry of perf's cache is the file that ran, by its inode or by when it was stored.

    perf links or copies a file as a recording ends, unless there is an entry already.
    """
    mapped = ref.mapped or MappedFile()
    if mapped.inode and not change_of(ref, ended_at, link=entry):
        return True
    if is_recorders_copy(entry):
        return False
    try:
        written_at, stored_at = os.path.getmtime(entry), os.path.getmtime(os.path.dirname(entry))
    except OSError:
        return False
    return max(written_at, mapped.mapped_at) <= stored_at <= (ended_at or 0) + _STORING_SECONDS


def _generation(descriptor: int) -> int:
    """0 on a file system that does not tell."""
    try:
        answer = fcntl.ioctl(descriptor, _FS_IOC_GETVERSION, bytes(8))
    except OSError:
        return 0
    return int(struct.unpack_from("I", answer)[0])
