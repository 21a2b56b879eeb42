"""The Textual application, which lends the terminal to the browser's screens."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from textual.app import App

from reperf.errors import ReperfError
from reperf.views.browser.rows_screen import RowsScreen
from reperf.views.browser.screens import ListScreen

_MOST_HELD_MESSAGES = 100


class _HeldMessages(logging.Handler):
    """A warning printed now would wreck the screen, so it waits, and shows in the status line."""

    def __init__(self, browser: "Browser") -> None:
        super().__init__()
        self.records: list[logging.LogRecord] = []
        self._browser = browser

    def emit(self, record: logging.LogRecord) -> None:
        if len(self.records) < _MOST_HELD_MESSAGES:
            self.records.append(record)
        if record.levelno >= logging.INFO:
            self._browser.first_screen.status = record.getMessage()


class Browser(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, first_screen: RowsScreen) -> None:
        super().__init__(ansi_color=True)  # the terminal's own colours, light or dark
        self.first_screen = first_screen

    def get_default_screen(self) -> ListScreen:
        return self.first_screen

    def show(self) -> None:
        """Returns when the user quits. The mouse stays the terminal's, for selecting text."""
        with self._messages_held():
            self.run(mouse=False)
        if self.first_screen.failure:
            raise self.first_screen.failure
        if self.return_code:  # Textual has printed why
            raise ReperfError("the browser failed")

    def on_mount(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # to restore the terminal
            asyncio.get_running_loop().add_signal_handler(number, self.exit)

    @contextmanager
    def _messages_held(self) -> Iterator[None]:
        logger, held = logging.getLogger("reperf"), _HeldMessages(self)
        usual, logger.handlers = logger.handlers, [held]
        try:
            yield
        finally:
            logger.handlers = usual
            for record in held.records:
                logger.handle(record)
