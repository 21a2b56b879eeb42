"""One budget for the pages of debug sections, however many objects they come from."""

from collections import deque
from threading import RLock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reperf.dwarf.info.sections import Section

MAX_CACHED_PAGES = 512


class PageCache:
    def __init__(self) -> None:
        self.lock = RLock()  # reading one object's sections may take a page from another's
        self._held: deque[tuple[Section, int]] = deque()

    def admit(self, section: "Section", page_start: int) -> None:
        self._held.append((section, page_start))
        if len(self._held) > MAX_CACHED_PAGES:
            oldest, oldest_start = self._held.popleft()
            oldest.forget(oldest_start)
