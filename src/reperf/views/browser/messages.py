"""Keeps what is logged for the browser, whose screen hides the terminal's own text."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_KEPT = 100

_logger = logging.getLogger("reperf")


class Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._records: list[logging.LogRecord] = []

    @classmethod
    def listening(cls) -> "Messages":
        """The one that listens to our log. The first call starts it."""
        found = next((each for each in _logger.handlers if isinstance(each, cls)), None) or cls()
        _logger.addHandler(found)
        return found

    @property
    def warnings(self) -> list[str]:
        return [each.getMessage() for each in self._records if each.levelno >= logging.WARNING]

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._records) < _MOST_KEPT:
            self._records.append(record)

    @contextmanager
    def held(self) -> Iterator[None]:
        """A message printed now would wreck the screen, so it waits. Listening ends afterwards."""
        printed = len(self._records)
        printers = [each for each in _logger.handlers if each is not self]
        _logger.handlers = [self]
        try:
            yield
        finally:
            _logger.handlers = printers
            for record in self._records[printed:]:
                _logger.handle(record)
