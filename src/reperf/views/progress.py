"""A progress bar, for work that takes long enough to need one."""

import sys
import time

_DELAY = 1.0
_INTERVAL = 0.1
_WIDTH = 30


class ProgressBar:
    """Draws on standard error, which must be a terminal."""

    def __init__(self) -> None:
        self._next_drawing = time.monotonic() + _DELAY
        self._is_shown = False

    def __call__(self, progress: tuple[int, int] | None) -> None:
        """Takes the bytes read and the bytes in all, or None to clear the bar."""
        if progress is None:
            if self._is_shown:
                self._draw("")
        elif time.monotonic() >= self._next_drawing:
            self._next_drawing = time.monotonic() + _INTERVAL
            done, total = progress
            bar = (
                f"[{'#' * (_WIDTH * done // total):{_WIDTH}}] {done / total:4.0%} " if total else ""
            )
            self._draw(f"{bar}{done / 1e6:,.0f} MB read")

    def _draw(self, text: str) -> None:
        # The cursor goes back to the margin, so that a warning writes over the bar.
        print(f"\r\x1b[K{text}\r", end="", file=sys.stderr, flush=True)
        self._is_shown = bool(text)
