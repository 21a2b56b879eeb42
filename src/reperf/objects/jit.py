"""Code that a JIT made: named by a perf-PID.map, or held in a jitdump file."""

from __future__ import annotations

import logging
import math
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from reperf.base.lists import IntList, WordList
from reperf.errors import ReperfError
from reperf.objects.code import CodeObject
from reperf.objects.host import is_in_container, own_pid, process_start
from reperf.objects.identity import ObjectKind, ObjectRef, perf_map_object, perf_map_path
from reperf.objects.jit_files import STILL_RUNNING, CapturedFile, JitFiles, LoadTimes
from reperf.objects.jitdump import CodeLoad, JitDump, SourceLine
from reperf.objects.locate.cache import BINARY, Part
from reperf.objects.locate.search_paths import SearchPaths, inside, plain_lines, read_whole
from reperf.objects.reused_code import MapLoad, ReusedCode, without_reuse
from reperf.objects.symbols.named import (
    UP_TO_LINE_END,
    Demangle,
    NamedRange,
    Symbols,
    checked_lines,
)
from reperf.objects.symbols.sources import read_perf_map
from reperf.parallel import Once
from reperf.tuples import NamedTuple

if TYPE_CHECKING:
    from reperf.dwarf.info.source import InlineChains

log = logging.getLogger(__name__)

T = TypeVar("T")

_EXIT_SECONDS = 1.0  # allows for the error of clocks
_AFTERWARDS_SECONDS = 3600.0  # how long a process that outlived the recording may have run on


class JitSources(NamedTuple):
    """Where a JIT's file comes from: --symfs, the recording, or else its path."""

    files: JitFiles
    search_paths: SearchPaths
    ended_at: float | None  # of the recording

    def read(
        self, ref: ObjectRef, from_path: Callable[[str], T], from_copy: Callable[[CapturedFile], T]
    ) -> T | None:
        """These files have no build id, so only their place and time speak for them."""
        captured = self.files.captured(ref)
        own_path = ref.path if self.search_paths.symfs is None else None
        for path in self.search_paths.recorded(ref.path, verifiable=False):
            if path == own_path:
                path = self._own_path(ref)
                # A JVM that still runs may be asked for its map afterwards.
                is_settled = captured and (captured.pieces or captured.until != STILL_RUNNING)
                if is_settled or self.objection(ref):
                    continue
            if (found := _attempt(ref, path, partial(from_path, path))) is not None:
                return found
        if captured and captured.pieces:
            return _attempt(ref, "the recording's copy", partial(from_copy, captured))
        return None

    def objection(self, ref: ObjectRef) -> str | None:
        """Why the file that is at the path now is another process's."""
        try:
            written_at = os.path.getmtime(self._own_path(ref))
        except OSError:
            return None
        if ref.life is None:
            return None
        if written_at < ref.life.started_at:
            return f"{ref.path} is older than the process, so it is another's"
        if (exited_at := self.files.ended_at.get(ref.life)) is not None:
            is_newer = written_at > exited_at + _EXIT_SECONDS
        elif self.ended_at is None or written_at <= self.ended_at + _EXIT_SECONDS:
            is_newer = False
        elif (started_at := process_start(ref.life.pid)) is not None:
            is_newer = started_at > self.ended_at
        else:
            is_newer = written_at > self.ended_at + _AFTERWARDS_SECONDS
        return f"{ref.path} is newer than the process, so it is another's" if is_newer else None

    def _own_path(self, ref: ObjectRef) -> str:
        """A process that still runs in a container has its files there, under its id there."""
        life = ref.life
        if life is None or life in self.files.ended_at or not is_in_container(life.pid):
            return ref.path
        started_at = process_start(life.pid)
        if started_at is None or started_at > (self.ended_at or math.inf):
            return ref.path
        path = perf_map_path(own_pid(life.pid)) if ref.kind is ObjectKind.ANONYMOUS else ref.path
        return inside(f"/proc/{life.pid}/root", path) or ref.path


def _attempt(ref: ObjectRef, origin: str, read: Callable[[], T]) -> T | None:
    try:
        return read()
    except OSError as error:
        log.debug("%s: skipped %s: %s", ref.name, origin, error.strerror)
    except ReperfError as error:
        log.warning("no names for %s: %s", ref.name, error)
    return None


class PerfMapObject(CodeObject):
    """The anonymous code of one process. Its own lines hide those that it inherited."""

    def __init__(
        self,
        ref: ObjectRef,
        demangle: Demangle,
        sources: JitSources,
        open_object: Callable[[ObjectRef], CodeObject],
    ) -> None:
        super().__init__(ref, demangle)
        self._sources = sources
        self._open_object = open_object
        self._is_in_recording = False
        self._text = Once(lambda: sources.read(ref, read_whole, self._read_copy))
        self._reused = Once(self._find_reuse)

    def parts(self) -> Iterator[Part]:
        for code, _ in self._lineage():
            if (text := code._text()) and not code._is_in_recording:
                yield Part.of_bytes(code.ref.path, None, BINARY, text)

    @property
    def why_nameless(self) -> str | None:
        if self.problem:
            return self.problem
        if self._lacks_times() and self._reused().has_overlaps:
            return (
                "its JIT reused that memory, or never listed it; a perf map has no times, "
                "so use 'reperf record' or a jitdump"
            )
        return "its perf map lacks that code, which the JIT replaced or never listed"

    def map_loads(self, dumped: Sequence[CodeLoad] = ()) -> list[MapLoad]:
        if self.problem:
            return []
        if dumped:
            last = dumped[-1].address, dumped[-1].size
            count = sum((load.address, load.size) == last for load in dumped)
            loads = self._reused().loads_after(*last, count)
        else:
            loads = self._reused().loads()
        captured = self._sources.files.captured(self.ref)
        # The recorder may have seen a line only after an exec, whose program must not get it.
        return [load for load in loads if not captured or load.time < captured.until]

    def _find_reuse(self) -> ReusedCode:
        return ReusedCode(checked_lines(self._text() or b"", self.ref.path), self._load_times())

    def _load_times(self) -> list[LoadTimes]:
        """They fit only the recording's own copy of the map."""
        is_copy = self._text() and self._is_in_recording
        return self._sources.files.load_times(self.ref) if is_copy else []

    def _read_copy(self, captured: CapturedFile) -> bytes:
        self._is_in_recording = True
        return b"".join(captured.pieces)

    def _lineage(self) -> Iterator[tuple[PerfMapObject, int | None]]:
        """Its own map and those of its ancestors, each with how much of it counts, if not all."""
        code, size = self, None
        while True:
            yield code, size
            if code.ref.life is None or code.ref.life.parent is None:
                return
            captured = self._sources.files.captured(code.ref)
            size = captured.inherited_size if captured else None
            code = cast(PerfMapObject, self._open_object(perf_map_object(code.ref.life.parent)))

    def _read_symbols(self) -> Symbols | None:
        text = checked_lines(b"\n".join(reversed(list(self._texts()))), self.ref.path)
        return Symbols(read_perf_map(text), [text], UP_TO_LINE_END) if text else None

    def _texts(self) -> Iterator[bytes]:
        """Its own lines first."""
        if self.ref.layer:
            whole = cast(PerfMapObject, self._open_object(self.ref._replace(layer=0)))
            yield whole._reused().text_of(self.ref.layer)
            return
        for code, size in self._lineage():
            text = checked_lines(code._text() or b"", code.ref.path)
            if code is self and self._load_times():
                yield self._reused().text_of(0)
            elif self._lacks_times() if code is self else size is None:
                yield without_reuse(text)  # nothing tells which line held at a sample, or the fork
            else:
                yield plain_lines(text[:size])

    def _lacks_times(self) -> bool:
        """Whether any line may have held for a while in the recording, and we cannot tell when.

        In a process that is older than the recording, or in a live view, the last one is likely.
        """
        is_recorded_whole = self.ref.life and self.ref.life.since and self._sources.ended_at
        return bool(is_recorded_whole) and not self._load_times()

    def _explain(self) -> str | None:
        if self._symbols() or self._reused().has_lines:
            return None
        if self._text() is not None:
            return f"{self.ref.path} has no lines of START SIZE NAME"
        if not self._sources.search_paths.trusts_own_paths and os.path.exists(self.ref.path):
            return f"recorded elsewhere: pass --symfs / if {self.ref.path} here is its perf map"
        return self._sources.objection(self.ref) or (
            "no perf map: record with --jit, which has the runtime write one"
        )


class JitDumpObject(CodeObject):
    """A link address is the same as an offset: the place of the code in the dump file."""

    def __init__(self, ref: ObjectRef, demangle: Demangle, sources: JitSources) -> None:
        super().__init__(ref, demangle)
        self._sources = sources
        self._dump = Once(lambda: sources.read(ref, JitDump, partial(JitDump, ref.path)))
        self._files: dict[str, int] = {}
        self._strings: list[str] = []

    def jitdump(self) -> JitDump | None:
        return self._dump()

    def code(self, offset: int, size: int) -> bytes | None:
        dump = self._dump()
        return (dump.read(offset, size) or None) if dump else None

    def inline_chains(self, offsets: WordList, lines: bool) -> InlineChains | None:
        dump = self._dump()
        if dump is None or not lines:
            return None
        from reperf.dwarf.info.source import InlineChains

        chains = InlineChains(
            IntList([0]), IntList(), IntList(), IntList(), IntList(), self._strings
        )
        tables: dict[int, list[SourceLine]] = {}
        for offset, function in zip(offsets, self.symbol_indexes(offsets), strict=True):
            if function not in tables:
                tables[function] = dump.lines(offset)
            if after := bisect_right(tables[function], offset, key=lambda line: line.offset):
                _, file, line, discriminator = tables[function][after - 1]
                chains.names.append(-1)
                chains.files.append(self._file_number(file) if file else -1)
                chains.lines.append(line % 2**31)
                chains.discriminators.append(discriminator % 2**31)
            chains.starts.append(len(chains.names))
        return chains

    @property
    def is_missing(self) -> bool:
        return self._dump() is None

    def parts(self) -> Iterator[Part]:
        if (dump := self._dump()) and not dump.is_in_recording:
            yield Part.of_path(self.ref.path, None, BINARY, dump.path)

    def _file_number(self, file: str) -> int:
        if file not in self._files:
            self._files[file] = len(self._strings)
            self._strings.append(file)
        return self._files[file]

    def _read_symbols(self) -> Symbols | None:
        dump = self._dump()
        loads = dump.functions() if dump else ()
        return Symbols.of(NamedRange(load.name, load.offset, load.size) for load in loads)

    def _explain(self) -> str | None:
        if self._dump():
            return None
        return self._sources.objection(self.ref) or (
            f"{os.path.basename(self.ref.path)} was not found: keep it where the JIT wrote it"
        )
