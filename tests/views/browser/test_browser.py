import asyncio
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from support.namesakes import namesakes
from support.perfdata_builder import PerfDataBuilder
from support.profiles import bare_profile
from support.programs import DWARF, PRELUDE, compile_program, perf_record
from support.tools import REPERF, reperf, tool

from reperf.perfdata.attr import EventAttr
from reperf.perfdata.events import Event
from reperf.profile.measures import measures
from reperf.profile.model import EventCounts
from reperf.report.layout import KeyChoice
from reperf.report.options import DEFAULT_KEYS, RowOptions
from reperf.report.sort_keys import SORT_KEYS
from reperf.report.table import KeyColumn, Table, Weights
from reperf.report.tabulator import Tabulator
from reperf.session.options import ReadOptions
from reperf.session.session import Session
from reperf.views.browser.app import Browser
from reperf.views.browser.pages import profile_tabs, table_tab
from reperf.views.browser.rows_screen import RowsScreen
from reperf.views.report.table_text import TableStyle

pytestmark = pytest.mark.heavy

HEIGHT = 30
HOSTILE = "[red]\\x1b[2J[/]"
SOURCE = (
    PRELUDE
    + r"""
#include <sys/prctl.h>
KEEP int hot(void) { spin_for(90); return sink; }
KEEP int cool(void) { spin_for(30); return sink; }
KEEP int mid(void) { return hot() + cool(); }
KEEP int renamed(void) { prctl(PR_SET_NAME, "[red]\033[2J[/]"); spin_for(20); return sink; }
int main(void) { sink = mid(); sink = renamed(); return 0; }
"""
)


def style(keys=DEFAULT_KEYS):
    return TableStyle(KeyChoice(tuple(SORT_KEYS), keys).layout(None, None))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    program = compile_program(folder / "app", SOURCE)
    return perf_record(folder / "perf.data", program, *DWARF, "-e", "page-faults/period=1/u")


@pytest.fixture(scope="module")
def tabs(recording):
    with Session.open(str(recording), ReadOptions(inline=False)) as session:
        profile = session.profile()
        yield profile_tabs(
            session.machine.store, Tabulator(profile, RowOptions()), measures(profile)
        )


def screens(tabs, *steps, keys=DEFAULT_KEYS):
    """The lines on the screen after each step. A step is keys with spaces between."""

    async def drive():
        app = Browser(RowsScreen(tabs, style(keys)))
        seen = []
        async with app.run_test(size=(140, HEIGHT)) as pilot:
            for step in steps:
                await pilot.press(*step.split())
                (canvas,) = app.screen.children
                lines = (canvas.render_line(y).text.rstrip() for y in range(HEIGHT))
                seen.append([line for line in lines if line])
        return seen

    return asyncio.run(drive())


def search(text):
    return f"/ {' '.join(text)} enter"


def calls(screen):
    """The lines under the first row, with only a sign for each share."""
    return [re.sub(r"[\d.]+% ", "% ", line[3:]) for line in screen[3:-1]]


def test_the_first_screen_has_the_rows_of_the_text_report(recording, tabs):
    text = reperf("report", "-i", recording, "--no-inline", "-g", "none", "-q").stdout
    (screen,) = screens(tabs, "")
    assert "of event 'cpu-clock:u' (1 of 2)" in screen[0]
    assert screen[1].split() == ["Children", "Self", "Command", "Shared", "Object", "Symbol"]
    shown, printed = (
        [line[1:].split() for line in lines[:6]] for lines in (screen[2:], text.splitlines())
    )
    assert sorted(shown) == sorted(printed)


def test_callees_and_callers_open_and_close(tabs):
    callees, callers, closed = screens(tabs, search("mid") + " o o enter", "o o", "down c")
    assert [line[2:] for line in calls(callees)] == ["% hot", "% cool"]
    assert [line.strip() for line in calls(callers)][::3] == ["main", "_start"]
    assert (closed[2][0], calls(closed)) == ("+", [])


def test_whole_trees_open_and_stay_open_through_a_search(tabs):
    opened, searched, closed = screens(tabs, "E", search("mid") + " end", "escape C home")
    assert opened[2].startswith("-")
    assert any(re.search(r"% hot$", line) for line in searched)
    assert all(line.startswith("+") for line in closed[2:-1])


def test_functions_of_one_name_open_singly_and_keep_the_cursor(tmp_path):
    data, address = namesakes(tmp_path)
    for pid, period in ((7, 3), (8, 1)):
        data.sample(pid, address, callers=[0x10], period=period)
    with Session.open(str(data.write(tmp_path / "perf.data")), ReadOptions()) as session:
        profile = session.profile()
    options = RowOptions(keys=("symbol",), children=False)
    tabs = profile_tabs(None, Tabulator(profile, options), measures(profile))
    (screen,) = screens(tabs, "down " + search("main") + " enter", keys=options.keys)
    assert [line[0] for line in screen if "[.] main" in line] == ["+", "-"]


def test_zooming_into_a_thread_and_an_object_and_out_again(tabs):
    steps = ("", search("renamed") + " t escape", "d", "escape escape home")
    before, thread, both, after = screens(tabs, *steps)
    assert f"comm: {HOSTILE}" in thread[0]
    assert all(f"  {HOSTILE}  " in line for line in thread[2:-1])
    assert {line.split()[4] for line in thread[2:-1]} > {line.split()[4] for line in both[2:-1]}
    assert after == before


def test_events_are_switched_by_key_and_by_menu(tabs):
    second, menu, first = screens(tabs, "tab", "m", "end up enter")
    assert "of event 'page-faults" in second[0]
    assert "Show cpu-clock:u" in menu[-3]
    assert "of event 'cpu-clock:u'" in first[0]


def test_a_function_is_annotated_from_its_row_and_from_a_call(tabs):
    steps = (search("hot") + " a", "s", "q " + search("mid") + " o o + down down a")
    with_source, without, from_call = screens(tabs, *steps)
    assert " in hot, " in with_source[0]
    assert any("sink += i" in line for line in with_source)
    assert not any("sink += i" in line for line in without)
    assert " in cool, " in from_call[0]


def test_a_jump_shows_its_target_and_a_call_is_followed(tabs):
    steps = (search("hot") + " a s " + search("jne"), "enter", "backspace j")
    at_jump, at_target, back = screens(tabs, *steps)
    (jump,) = [line for line in at_jump if line.startswith("└──")]
    (target,) = [line for line in at_jump if line.startswith("┌─→")]
    assert f" {jump.split()[-1]}: " in target
    assert not any(line.startswith(("└", "┌")) for line in (*at_target, *back))
    steps = (search("mid") + " a " + search("cool") + " enter", "backspace")
    callee, caller = screens(tabs, *steps)
    assert " in cool, " in callee[0]
    assert " in mid, " in caller[0]


def test_help_lists_the_keys(tabs):
    listing, back = screens(tabs, "?", "q")
    assert any(re.fullmatch(r" +a +Annotate this function", line) for line in listing)
    assert back[0].startswith("Samples:")


def test_a_search_with_no_match_leaves_every_key_harmless(tabs):
    (screen,) = screens(tabs, search("[/]") + " + e c E C o a t d down end m q L x enter")
    assert screen[-1] == "'x' is no percentage from 0 to 100"


def test_the_lines_can_be_saved(tabs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "perf.hist.0").write_text("earlier")
    (screen,) = screens(tabs, "L 5 0 enter P")
    assert [
        line.rstrip() for line in (tmp_path / "perf.hist.1").read_text().splitlines()
    ] == screen[:-1]


def test_of_50000_rows_only_the_visible_ones_are_drawn():
    drawn = set()

    class Names(list):
        def __getitem__(self, row):
            drawn.add(row)
            return super().__getitem__(row)

    rows = range(50_000)
    names = KeyColumn("Symbol", Names(f"[.] f{row}" for row in rows), rows, 10)
    table = Table([Weights("[b]\x1b[31m", sum(rows), len(rows), rows, rows)], {"symbol": names})
    profile = bare_profile(events=[Event("e", EventAttr())], counts=[EventCounts(50_000, 1, 3)])
    top, bottom = screens([table_tab(table, profile)], "", "end a", keys=("symbol",))
    assert bottom[-1].endswith("cannot be annotated")
    assert r"event '[b]\x1b[31m', Lost: 3" in top[0]
    assert (top[2].split()[-1], bottom[-2].split()[-1]) == ("f49999", "f0")
    assert len(drawn) <= 2 * HEIGHT


class Terminal:
    """A command on a terminal of its own, where Ctrl-C is a signal as it is for users."""

    def __init__(self, *command):
        self._ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(
            [tool("setsid"), "--ctty", *command], env={**os.environ, "TERM": "xterm"}, **streams
        )
        os.close(theirs)
        self.shown = b""

    def wait_for(self, text):
        while text not in self.shown:
            self.shown += os.read(self._ours, 1 << 16)

    def type(self, keys):
        os.write(self._ours, keys)

    def expect_a_clean_end(self):
        with suppress(OSError):  # which is how a terminal ends
            self.wait_for(b"\0never")
        os.close(self._ours)
        assert self.process.wait() == 0
        assert self.shown.rfind(b"\x1b[?1049l") > self.shown.rfind(b"\x1b[?1049h") >= 0


@pytest.mark.parametrize("ending", [b"q", b"\x03", signal.SIGTERM])
def test_report_opens_the_browser_on_a_terminal_and_gives_the_terminal_back(recording, ending):
    terminal = Terminal(*REPERF, "report", "-i", recording)
    terminal.wait_for(b"for the keys")
    if isinstance(ending, bytes):
        terminal.type(ending)
    else:
        terminal.process.send_signal(ending)
    terminal.expect_a_clean_end()
    assert HOSTILE.encode() in terminal.shown


def test_ctrl_c_cuts_a_slow_key_short(recording):
    script = """if True:
        import os, time
        from reperf.cli.main import main
        from reperf.views.browser.outline import Outline
        Outline.open_all = lambda self: (os.write(2, b"stuck"), time.sleep(3600))
        raise SystemExit(main())"""
    terminal = Terminal(sys.executable, "-c", script, "report", "-i", recording)
    terminal.wait_for(b"for the keys")
    terminal.type(b"EE")
    terminal.wait_for(b"stuck")
    terminal.type(b"\x03")
    terminal.expect_a_clean_end()


def test_warnings_from_reading_are_shown_in_the_browser_and_printed_once(tmp_path):
    data = PerfDataBuilder().mmap(7, 0x1000, str(tmp_path / "gone")).sample(7, 0x1010)
    data.write(recording := tmp_path / "perf.data")
    terminal = Terminal(*REPERF, "report", "-i", recording)
    terminal.wait_for(b"'w' for ")
    terminal.type(b"w")
    terminal.wait_for(b"Press 'q' to go back")
    assert b"names are missing" in terminal.shown.partition(b"Warnings")[2]
    terminal.type(b"\x03")
    terminal.expect_a_clean_end()
    assert terminal.shown.count(b"reperf: warning: names are missing") == 1


@pytest.mark.parametrize("arguments", [["--tui", "renamed"], []], ids=["one", "all"])
def test_annotate_opens_on_a_terminal(recording, arguments):
    terminal = Terminal(*REPERF, "annotate", "-i", recording, *arguments)
    terminal.wait_for(b"Press ")
    if b"Functions with samples" in terminal.shown:
        terminal.type(b"\r")
    terminal.wait_for(b"Percent")
    terminal.type(b"qq")
    terminal.expect_a_clean_end()
