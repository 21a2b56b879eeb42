"""Opens the browser. This module is cheap to import: Textual comes only when it is needed."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

from reperf.optional import TEXTUAL
from reperf.parallel import start_helper
from reperf.report.request import Report
from reperf.session.session import Session
from reperf.views.browser.messages import Messages
from reperf.views.browser.pages import profile_tabs, table_tab
from reperf.views.report.table_text import TableStyle


def is_wanted() -> bool:
    """Textual reads standard input and draws on standard error."""
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
    return on_terminal and os.environ.get("TERM") != "dumb" and bool(find_spec(TEXTUAL.module))


def prepare() -> None:
    """Call it before reading, which seldom holds the GIL: Textual is imported meanwhile.

    The warnings from now on are also kept for the browser.
    """
    Messages.listening()

    def load() -> None:
        with suppress(ImportError):  # the real import will report it
            import_module("reperf.views.browser.app")

    start_helper(load, "import")


def browse(report: Report, session: Session | None, style: TableStyle) -> bool:
    """False if there is nothing to show. Merged recordings have no session to annotate through."""
    from reperf.views.browser.app import Browser
    from reperf.views.browser.rows_screen import RowsScreen

    if report.samples:
        tabs = profile_tabs(session.machine.store if session else None, *report.samples)
    else:
        tabs = [table_tab(table, report.profile) for table in report.tables()]
    if tabs:
        Browser(RowsScreen(tabs, style)).show()
    return bool(tabs)
