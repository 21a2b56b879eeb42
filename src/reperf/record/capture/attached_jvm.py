"""Tells which lines of a running JVM's last perf map held all through a recording.

A map lists the code that is alive. Any of it may lie where other code ran earlier, unless the JVM
has freed none. Its counters, the file that `jstat` reads, show code that neither map lists.
"""

import os
import sys
from contextlib import suppress

from reperf.record.capture.descriptors import Descriptor, open_file
from reperf.tuples import NamedTuple

_COUNTERS_FOLDER = "hsperfdata_"
_MOST_COUNTER_BYTES = 2 << 20
_NAME_AT, _VALUE_OFFSET_AT = 20, 16  # in a counter's entry
_UNLISTED_SHARE = 0.05  # the JVM goes on compiling between its last map and our last reading


class JvmCounts(NamedTuple):
    compiled_methods: int
    unloaded_classes: int


class AttachedJvm:
    def __init__(self, own_pid: int, own_tmp: Descriptor, first_map: bytes) -> None:
        self._first_map = first_map
        self._counters = _open_counters(own_pid, own_tmp)
        self._first_counts = self._counts()

    def lasting_lines(self, last_map: bytes) -> bytes:
        return lasting_lines(self._first_map, last_map, self._first_counts, self._counts())

    def _counts(self) -> JvmCounts | None:
        return read_counts(self._counters.number) if self._counters else None


def _open_counters(own_pid: int, own_tmp: Descriptor) -> Descriptor | None:
    """They are in a folder that is named after the JVM's user, as its container knows them."""
    with suppress(OSError):
        for name in os.listdir(f"/proc/self/fd/{own_tmp.number}"):
            if name.startswith(_COUNTERS_FOLDER) and (
                file := open_file(f"{name}/{own_pid}", own_tmp, os.O_NOFOLLOW)
            ):
                return file
    return None


def read_counts(file: int) -> JvmCounts | None:
    data, values = os.pread(file, _MOST_COUNTER_BYTES, 0), []
    for name in (b"sun.ci.totalCompiles\0", b"java.cls.unloadedClasses\0"):
        if (entry := data.find(name) - _NAME_AT) < 0:
            return None
        offset = int.from_bytes(data[entry + _VALUE_OFFSET_AT : entry + _NAME_AT], sys.byteorder)
        values.append(int.from_bytes(data[entry + offset : entry + offset + 8], sys.byteorder))
    return JvmCounts(*values)


def lasting_lines(
    first_text: bytes, last_text: bytes, before: JvmCounts | None, after: JvmCounts | None
) -> bytes:
    """Of its maps at the start and at the end, which each have their counts if it keeps any."""
    first, last = set(first_text.splitlines()), last_text.splitlines()
    if before and after and _has_freed_no_method(first, set(last), before, after):
        from reperf.objects.perf_map.lines import MapLines

        both = MapLines(first_text + last_text)  # a stub or a buffer may still have gone
        kept = set(both.text_without(both.reused).splitlines())
    else:
        kept = first
    return b"".join(line + b"\n" for line in last if line and line in kept)


def _has_freed_no_method(
    first: set[bytes], last: set[bytes], before: JvmCounts, after: JvmCounts
) -> bool:
    if after.unloaded_classes != before.unloaded_classes or any(map(_is_method, first - last)):
        return False
    compiled = after.compiled_methods - before.compiled_methods
    listed = sum(map(_is_method, last - first))
    return compiled > 0 and listed >= compiled * (1 - _UNLISTED_SHARE)


def _is_method(line: bytes) -> bool:
    """Its name has a class and parameters."""
    return b"." in line and line.endswith(b")")
