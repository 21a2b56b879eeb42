"""A thread's functions in the Firefox Profiler's format, with their libraries and strings."""

from __future__ import annotations

from collections.abc import Sequence

import cython

from reperf.profile.calls import Call
from reperf.profile.model import Profile
from reperf.text import printable

if not cython.compiled:
    from reperf.base.interner import Interner
    from reperf.base.lists import IntList, filled_ints
    from reperf.base.types import I32, I64
    from reperf.export.stream import Stream

_LIBRARY_RESOURCE = b"1"


def renumbered(values: IntList, numbers: Interner) -> IntList:
    """Each value's number, in the order that they are first seen. -1 stays."""
    found: IntList = filled_ints(values.count, -1)
    index: I64
    for index in range(values.count):
        value: I32 = values.items[index]
        if value >= 0:
            found.items[index] = numbers.intern(0, value)
    return found


class FunctionTables:
    """`files` has the source file of each of `calls`, or 0; `owners` has its object, or -1."""

    def __init__(
        self, profile: Profile, calls: Sequence[Call], files: IntList, owners: IntList
    ) -> None:
        texts: dict[str, int] = {}
        objects = [printable(ref.name) for ref in profile.objects]
        paths = [printable(path) for path in profile.names.files]
        self._names = IntList([texts.setdefault(call.name, len(texts)) for call in calls])
        self._libraries = owners
        self._library_names = IntList([texts.setdefault(name, len(texts)) for name in objects])
        known_paths = [texts.setdefault(path, len(texts)) if path else -1 for path in paths]
        self._paths = IntList(known_paths).picked(files)
        self._texts = list(texts)

    def add(self, stream: Stream, calls: IntList) -> None:
        """The thread's tables have one function for each of these."""
        strings: Interner = Interner()
        resources: Interner = Interner()
        stream.add(b',"funcTable":{"length":%d' % calls.count)
        stream.add_indexes(b"name", renumbered(self._names.picked(calls), strings))
        stream.add_indexes(
            b"resource", renumbered(self._libraries.picked(calls), resources), 0, b"-1"
        )
        stream.add_indexes(b"fileName", renumbered(self._paths.picked(calls), strings))
        for key in (b"isJS", b"relevantForJS"):
            stream.add_repeated(key, b"false", calls.count)
        for key in (b"lineNumber", b"columnNumber"):
            stream.add_repeated(key, b"null", calls.count)
        libraries = IntList(resources.keys)
        stream.add(b'},"resourceTable":{"length":%d' % len(libraries))
        stream.add_indexes(b"lib", libraries)
        stream.add_indexes(b"name", renumbered(self._library_names.picked(libraries), strings))
        stream.add_repeated(b"host", b"null", len(libraries))
        stream.add_repeated(b"type", _LIBRARY_RESOURCE, len(libraries))
        stream.add(b"}")
        stream.add_member(b"stringArray", list(map(self._texts.__getitem__, strings.keys)))
