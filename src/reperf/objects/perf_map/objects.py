"""The objects that a process's anonymous code is mapped to."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from reperf.objects.code import CodeObject
from reperf.objects.file_marks import FileMark, GrowingFile
from reperf.objects.identity import (
    FIRST_NAMED,
    LASTING,
    SKIPPED,
    UNREAD,
    ObjectRef,
    perf_map_object,
)
from reperf.objects.jit_files import BUFFER_SIZE, CapturedFile, LoadTimes
from reperf.objects.jit_sources import JitSources
from reperf.objects.locate.cache import BINARY, Part
from reperf.objects.locate.search_paths import read_whole, whole_lines
from reperf.objects.perf_map.lines import MapLines, symbols_of
from reperf.objects.perf_map.reuse import Layers, MapLoad
from reperf.objects.symbols.named import Demangle, Symbols, checked_lines
from reperf.parallel import Once

if TYPE_CHECKING:
    from reperf.objects.jitdump import CodeLoad

OpenObject = Callable[[ObjectRef], CodeObject]

_WHY_UNREAD = "its JIT had not yet written all its names: record to a file, until it exits"


class PerfMapObject(CodeObject):
    """The lasting code of one process. Its own lines hide those that it inherited."""

    def __init__(
        self, ref: ObjectRef, demangle: Demangle, sources: JitSources, open_object: OpenObject
    ) -> None:
        super().__init__(ref, demangle)
        self._sources = sources
        self._open_object = open_object
        self._is_in_recording = self._has_given_loads = False
        self._times: list[LoadTimes] = []  # known once the text is
        self._growing: GrowingFile | None = None
        self._text = Once(self._read_text)
        self._lines = Once(self._make_lines)
        self._layers = Once(self._make_layers)

    def parts(self) -> Iterator[Part]:
        for code in self._lineage():
            if (text := code._text()) and not code._is_in_recording:
                yield Part.of_bytes(code.ref.path, None, BINARY, text)

    @property
    def why_nameless(self) -> str | None:
        if self.problem:
            return self.problem
        if self._may_be_outdated():
            return _WHY_UNREAD
        if self._layers().of_lines and not self._has_given_loads:
            return "its JIT reused that memory, and a pipe has the times too late: record to a file"
        if any(code._lacks_times() and code._unsure_lines() for code in self._lineage()):
            return (
                "its JIT reused that memory, or never listed it; a perf map has no times, "
                "so use 'reperf record' or a jitdump"
            )
        return (
            "its perf map lacks that code, which the JIT replaced or never listed, "
            "or which an attached JVM compiled while it may have been freeing other code"
        )

    def map_loads(self, dumped: Sequence[CodeLoad] = ()) -> list[MapLoad]:
        self._has_given_loads = True  # first, since `problem` reads the symbols
        if self.problem:
            return []
        layers = self._layers()
        loads = layers.all_loads_from(self._line_after(dumped)) if dumped else layers.loads()
        if not (loads and self._may_be_outdated()):
            return loads
        end = self._times[-1].earliest if self._times else 0
        unread = (MapLoad(end, *each, UNREAD) for each in dict.fromkeys(self._lines().ranges))
        return [*(load for load in loads if load.time < end), *unread]

    def is_whole_map(self) -> bool:
        return bool(self._text()) and not self._is_cut()

    def newer_code(self) -> list[tuple[int, int]]:
        if self._growing is None or (text := self._growing.read_rest()) == b"":
            return []
        if text is None:
            self._growing = None
            return [each for code in self._lineage() for each in code._lines().ranges]
        if not (text := whole_lines(text)):
            return []
        self._growing.take(text)
        newer = MapLines(text)
        if self._sources.files.is_streamed:
            # Only what they replace, since `top` reads the map afresh and can then name the rest.
            replacing = newer.overlapping(code._lines() for code in self._lineage())
            return [newer.ranges[line] for line in sorted(replacing)]
        return newer.ranges

    def text_of_layer(self, layer: int) -> bytes:
        return self._lines().text_of(self._layers().members.get(layer, ()))

    def _line_after(self, dumped: Sequence[CodeLoad]) -> int:
        """The first that the dump lacks. Its last load may not be the first with that range."""
        last, ranges = dumped[-1], self._lines().ranges
        count = sum((load.address, load.size) == (last.address, last.size) for load in dumped)
        wanted = last.address, last.address + last.size
        places = [line for line, each in enumerate(ranges) if each == wanted]
        return places[count - 1] + 1 if count <= len(places) else len(ranges)

    def _read_text(self) -> bytes | None:
        """Times fit only the recording's own copy, so with them it beats one under --symfs."""
        self._times = self._sources.files.load_times(self.ref)
        if self._times and (captured := self._sources.files.captured(self.ref)):
            return self._read_copy(captured)
        return self._sources.read(self.ref, self._read_path, self._read_copy)

    def _read_path(self, path: str) -> bytes:
        text = read_whole(path)
        self._growing = GrowingFile(path, FileMark().after(whole_lines(text)))
        return text

    def _read_copy(self, captured: CapturedFile) -> bytes:
        self._is_in_recording = True
        return b"".join(captured.pieces)

    def _is_cut(self) -> bool:
        """Whether its JIT has not written its last buffer."""
        text = self._text()
        return bool(text and len(text) % BUFFER_SIZE == 0 and not text.endswith(b"\n"))

    def _may_be_outdated(self) -> bool:
        return self._is_cut() and bool(self._lines().reused)

    def _make_lines(self) -> MapLines:
        text = self._text() or b""
        return MapLines(checked_lines(whole_lines(text) if self._is_cut() else text, self.ref.path))

    def _make_layers(self) -> Layers:
        return Layers(self._lines(), self._times, self._inherited_lines())

    def _inherited_lines(self) -> list[MapLines]:
        return [code._lines() for code, _ in self._ancestors()]

    def _lineage(self) -> list[PerfMapObject]:
        return [self, *(ancestor for ancestor, _ in self._ancestors())]

    def _ancestors(self) -> Iterator[tuple[PerfMapObject, int | None]]:
        """Their maps, the parent's first, each with its size at the fork if that is known."""
        ref = self.ref
        while ref.life and ref.life.parent:
            captured = self._sources.files.captured(ref)
            ref = perf_map_object(ref.life.parent)
            yield _open_map(self._open_object, ref), captured.inherited_size if captured else None

    def _read_symbols(self) -> Symbols | None:
        texts = [self._lines().text_without(self._unsure_lines()), *self._inherited_texts()]
        text = checked_lines(b"\n".join(reversed(texts)), self.ref.path)
        if not text:
            return None
        return self._lines().symbols if text == self._lines().text else symbols_of(text)

    def _unsure_lines(self) -> set[int]:
        """Those that a layer has, or that may not have held all along."""
        lines = self._lines()
        if self._may_be_outdated() and not self._is_layered():
            return set(range(len(lines)))
        if self._lacks_times():
            return lines.reused | lines.overlapping(self._inherited_lines())
        return set(self._layers().of_lines)

    def _inherited_texts(self) -> Iterator[bytes]:
        """The parent's first. A child has its parent's layers as they are."""
        heirs = [self]
        for ancestor, size_at_fork in self._ancestors():
            lines, left_out = ancestor._lines(), ancestor._unsure_lines()
            if size_at_fork is None:  # nothing tells which line held then
                left_out |= lines.reused
            left_out |= lines.overlapping(heir._lines() for heir in heirs if not heir._is_layered())
            yield lines.text_without(left_out, size_at_fork)
            heirs.append(ancestor)

    def _is_layered(self) -> bool:
        """Whether the machine has mapped a layer over any code that this process replaced."""
        return self._has_given_loads and bool(self._text() and self._times)

    def _lacks_times(self) -> bool:
        """Whether all of its lines date from the recording, and nothing tells from when.

        In a process that is older than the recording, the last one is likely.
        """
        is_new_process = self.ref.life is not None and self.ref.life.since > 0
        return is_new_process and bool(self._text()) and not self._times

    def _explain(self) -> str | None:
        if self._symbols() or self._lines():
            return None
        if self._text() is not None:
            return f"{self.ref.path} has no lines of START SIZE NAME"
        if self._sources.files.is_withheld(self.ref):
            return "a pipe has these names only at its end: record to a file"
        if self._sources.files.has_unfinished_dump(self.ref):
            return "its jitdump may lack the JIT's last buffer: read this here once it has exited"
        if not self._sources.search_paths.trusts_own_paths and os.path.exists(self.ref.path):
            return f"recorded elsewhere: pass --symfs / if {self.ref.path} here is its perf map"
        return self._sources.objection(self.ref) or (
            "no perf map: record with --jit, which has CPython, node, Java and .NET write one; "
            "other JITs need a flag of their own"
        )


class LayerObject(CodeObject):
    """Some of the code that lay in reused memory, or that a stream told of."""

    def __init__(self, ref: ObjectRef, demangle: Demangle, open_object: OpenObject) -> None:
        super().__init__(ref, demangle)
        self._open_object = open_object

    @property
    def why_nameless(self) -> str | None:
        if self.ref.layer == SKIPPED:
            return "its perf map grew by too much at once, or was written anew, so lines were lost"
        if self.ref.layer == UNREAD:
            return _WHY_UNREAD
        return "its JIT reused that memory, and the time is not known well enough"

    def _read_symbols(self) -> Symbols | None:
        if self.ref.lines or self.ref.layer < FIRST_NAMED:
            return symbols_of(self.ref.lines)
        whole = _open_map(self._open_object, self.ref._replace(layer=LASTING))
        return symbols_of(whole.text_of_layer(self.ref.layer))


def _open_map(open_object: OpenObject, ref: ObjectRef) -> PerfMapObject:
    code = open_object(ref)
    assert isinstance(code, PerfMapObject)
    return code
