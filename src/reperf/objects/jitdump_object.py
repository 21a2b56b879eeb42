"""Code that a JIT made, and put into a jitdump file."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterator
from typing import TYPE_CHECKING

from reperf.base.lists import IntList, WordList
from reperf.objects.code import CodeObject
from reperf.objects.identity import ObjectRef
from reperf.objects.jit_files import CapturedFile
from reperf.objects.jit_sources import JitSources
from reperf.objects.jitdump import JitDump, SourceLine
from reperf.objects.locate.cache import BINARY, Part
from reperf.objects.symbols.named import Demangle, NamedRange, Symbols
from reperf.parallel import Once

if TYPE_CHECKING:
    from reperf.dwarf.info.source import InlineChains


class JitDumpObject(CodeObject):
    """A link address is the same as an offset: the place of the code in the dump file."""

    def __init__(self, ref: ObjectRef, demangle: Demangle, sources: JitSources) -> None:
        super().__init__(ref, demangle)
        self._sources = sources
        self._dump = Once(lambda: sources.read(ref, JitDump, self._read_copy))
        self._has_grown = False  # since the recording took its copy
        self._files: dict[str, int] = {}
        self._strings: list[str] = []

    def jitdump(self) -> JitDump | None:
        return self._dump()

    def newer_code(self) -> list[tuple[int, int]]:
        dump = self._dump()
        return dump.newer_code() if dump else []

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
        elif dump and self._has_grown:
            yield Part.of_bytes(self.ref.path, None, BINARY, dump.read(0, dump.size))

    def _read_copy(self, captured: CapturedFile) -> JitDump:
        rest = self._sources.rest_of(self.ref, captured)
        self._has_grown = bool(rest)
        return JitDump(self.ref.path, captured._replace(pieces=[*captured.pieces, rest]))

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
