"""Opens the objects that a recording names."""

import os
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from threading import Lock

from reperf.dwarf.info.page_cache import PageCache
from reperf.errors import UsageError
from reperf.objects.code import CodeObject
from reperf.objects.elf_object import ElfObject
from reperf.objects.identity import ObjectKind, ObjectRef, RecordedHost
from reperf.objects.jit_files import JitFiles
from reperf.objects.kernel import GeneratedObject, KernelObject, ModuleObject
from reperf.objects.locate.finder import Finder
from reperf.objects.locate.fixed_addresses import FixedAddresses
from reperf.objects.locate.search_paths import SearchPaths
from reperf.objects.options import SymbolOptions
from reperf.objects.symbols.demangle import Demangler
from reperf.objects.symbols.kallsyms import KallsymsFiles
from reperf.objects.symbols.named import Demangle
from reperf.parallel import start_helper

__all__ = ["ObjectStore", "SymbolOptions"]

PARALLEL_FETCHES = 8


class ObjectStore:
    """Threads may share it. A flag that names nothing raises UsageError at once."""

    def __init__(
        self, options: SymbolOptions, host: RecordedHost, jit_files: JitFiles | None = None
    ) -> None:
        for flag, path in (("--kallsyms", options.kallsyms), ("--vmlinux", options.vmlinux)):
            if path and not os.path.exists(path):
                raise UsageError(f"{flag} {path}: no such file")
        debuginfod = None
        if options.download and (urls := os.environ.get("DEBUGINFOD_URLS", "").strip()):
            from reperf.objects.locate.debuginfod import Debuginfod

            debuginfod = Debuginfod(urls)
        self._options = options
        self._jit_files = jit_files or JitFiles()
        self.fixed_addresses = FixedAddresses()
        self._finder = Finder(
            SearchPaths(options, host), host, options.vmlinux, debuginfod, self.fixed_addresses
        )
        self._kallsyms = KallsymsFiles(options.kallsyms, self._finder.search_paths, host)
        self._demangle: Demangle = Demangler() if options.demangle else str
        self._pages = PageCache()
        self._objects: dict[ObjectRef, CodeObject] = {}
        self._fetched: set[ObjectRef] = set()
        self._lock = Lock()

    def __len__(self) -> int:
        """How many objects are open."""
        return len(self._objects)

    @property
    def downloads(self) -> bool:
        return self._finder.debuginfod is not None

    @property
    def search_paths(self) -> SearchPaths:
        return self._finder.search_paths

    def learn_host(self, host: RecordedHost) -> None:
        """For a stream, which describes its machine bit by bit. Open objects do not change."""
        if host != self._finder.host:
            self._finder = self._finder._replace(
                search_paths=SearchPaths(self._options, host), host=host
            )
            self._kallsyms = KallsymsFiles(self._options.kallsyms, self._finder.search_paths, host)

    def open(self, ref: ObjectRef) -> CodeObject:
        """The same object for the same `ref`. Reads nothing yet."""
        with self._lock:
            if ref not in self._objects:
                self._objects[ref] = self._make(ref)
            return self._objects[ref]

    def keep_only(self, refs: Iterable[ObjectRef]) -> None:
        """Frees what was read of all other objects."""
        kept = set(refs)
        with self._lock:
            self._objects = {ref: code for ref, code in self._objects.items() if ref in kept}
        self._fetched &= kept

    def prefetch(self, refs: Iterable[ObjectRef]) -> None:
        """Downloads what these objects lack, side by side. Does nothing without debuginfod."""
        if not self.downloads:
            return
        fresh = [ref for ref in dict.fromkeys(refs) if ref not in self._fetched]
        self._fetched.update(fresh)
        pending = deque(map(self.open, fresh))

        def work() -> None:
            with suppress(IndexError):
                while True:
                    pending.popleft().fetch()

        # Daemons, so that Ctrl-C need not wait for a server.
        count = min(PARALLEL_FETCHES, len(pending))
        for thread in filter(None, [start_helper(work, "fetch") for _ in range(count)]):
            thread.join()

    def _make(self, ref: ObjectRef) -> CodeObject:
        if ref.kind in (ObjectKind.FILE, ObjectKind.VDSO):
            return ElfObject(ref, self._demangle, self._finder, self._pages)
        if ref.kind is ObjectKind.GENERATED:
            return GeneratedObject(ref, str)
        if ref.in_kernel:
            kind = KernelObject if ref.kind is ObjectKind.KERNEL else ModuleObject
            return kind(ref, self._finder, self._pages, self._kallsyms)
        if ref.kind is ObjectKind.UNKNOWN:
            return CodeObject(ref, str)
        return self._make_jit_code(ref)

    def _make_jit_code(self, ref: ObjectRef) -> CodeObject:
        from reperf.objects.jit_sources import JitSources
        from reperf.objects.jitdump_object import JitDumpObject
        from reperf.objects.perf_map.objects import LayerObject, PerfMapObject

        sources = JitSources(self._jit_files, self.search_paths, self._finder.host.ended_at)
        if ref.kind is ObjectKind.JITDUMP:
            return JitDumpObject(ref, self._demangle, sources)
        if ref.layer:
            return LayerObject(ref, self._demangle, self.open)
        return PerfMapObject(ref, self._demangle, sources, self.open)
