"""Copies files into the build-id cache on a thread, so that the rings never wait for a disk."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import BinaryIO

from reperf.errors import ReperfError
from reperf.objects.build_id import BuildId
from reperf.objects.elf.file import ElfFile
from reperf.objects.fingerprint import Fingerprint
from reperf.objects.locate.cache import BuildIdCache, copies_folder
from reperf.record.capture.kallsyms_copy import KallsymsCopy
from reperf.record.capture.running_files import Binary, check_unchanged, read_elf

log = logging.getLogger(__name__)


class CacheFiller:
    """It takes over each open file that it is given, and closes it."""

    def __init__(self, folder: str | None) -> None:
        self._cache = BuildIdCache(folder)
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._failure = ""

    def add_image(self, image: ElfFile, path: str) -> None:
        self._submit(lambda: self._cache.add_file(image, path))

    def add_binary(self, file: BinaryIO, binary: Binary, path: str) -> None:
        def add() -> None:
            with file:
                verify = partial(check_unchanged, binary, file, path)
                verify()
                elf = read_elf(file, binary.member, path)
                self._cache.add_exact(elf, path, binary.fingerprint, verify)

        self._submit(add)

    def add_content(self, content: bytes, binary: Binary, path: str) -> None:
        """For a binary that has been read already."""
        elf = ElfFile.from_bytes(content, path)
        self._submit(partial(self._cache.add_exact, elf, path, binary.fingerprint, lambda: None))

    def kallsyms(self, build_id: BuildId, read: Callable[[], bytes]) -> bytes:
        """Those of the running kernel: the cache's if they are current, or else `read`'s."""
        copy = KallsymsCopy(self._cache, build_id)
        if not (text := copy.read()):
            text = read()
            self._submit(partial(copy.update, text))
        return text

    def path_of_copy(self, path: str, fingerprint: Fingerprint) -> str:
        """Where a binary without a build id goes."""
        folder = os.path.join(self._cache.root, copies_folder(fingerprint))
        return os.path.abspath(os.path.join(folder, os.path.basename(path)))

    def wait(self) -> None:
        """Until all that was given so far is in the cache."""
        done = threading.Event()
        self._submit(done.set)
        done.wait()

    def close(self) -> None:
        if self._thread.is_alive():
            self._jobs.put(None)
            self._thread.join()
        if self._failure:
            log.warning("the build-id cache is incomplete: %s", self._failure)

    def _submit(self, job: Callable[[], object]) -> None:
        if not self._thread.is_alive():  # not sooner, since the recorder forks at its start
            self._thread.start()
        self._jobs.put(job)

    def _work(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        for job in iter(self._jobs.get, None):
            try:
                job()
            except OSError as error:
                self._failure = f"{error.filename or self._cache.root}: {error.strerror}"
            except ReperfError as error:
                self._failure = str(error)
