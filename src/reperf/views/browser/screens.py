"""Full-screen lists. Only the visible lines are drawn, and never as markup."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import ComposeResult
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from reperf.text import printable
from reperf.tuples import NamedTuple

PLAIN = Style()
DIM = Style(dim=True)

_BAR = Style(color="bright_white", bgcolor="blue")
_HEADER = Style(bold=True)
_CURSOR = Style(reverse=True)
_HOT, _WARM = Style(color="red"), Style(color="green")
_HOT_PERCENT, _WARM_PERCENT = 5, 0.5
_LINES_ABOVE, _LINES_BELOW = 2, 1
_SIDEWAYS_STEP = 16


class Key(NamedTuple):
    names: str  # as Textual spells them, or the character; with spaces between
    action: str  # a method of the screen
    help: str


class _Prompt(NamedTuple):
    label: str
    accept: Callable[[str], None]
    text: str = ""


def heat(percent: float) -> Style:
    return _HOT if percent >= _HOT_PERCENT else _WARM if percent >= _WARM_PERCENT else PLAIN


class _Canvas(Widget):
    def __init__(self, draw: Callable[[int], Strip]) -> None:
        super().__init__()
        self._draw = draw

    def render_line(self, y: int) -> Strip:
        return self._draw(y)


class ListScreen(Screen[None], inherit_bindings=False):
    """A title, a header, lines with a cursor, and a status line that also takes typing."""

    KEYS: ClassVar[Sequence[Key]] = (Key("q escape left", "close", "Go back"),)
    HINT: ClassVar[str] = "Press '?' for the keys"

    def __init__(self) -> None:
        super().__init__()
        self.cursor = 0
        self.status = ""
        self.failure: Exception | None = None  # for the caller to raise, once the terminal is back
        self.is_working = False  # on a key, where a KeyboardInterrupt may cut in
        self._was_interrupted = False  # its lines may then be half made
        self._top = 0
        self._left = 0
        self._prompt: _Prompt | None = None
        self._canvas = _Canvas(self._draw)

    def heading(self) -> tuple[str, str]:
        """The title and the header."""
        raise NotImplementedError

    def line_count(self) -> int:
        raise NotImplementedError

    def line(self, index: int) -> tuple[str, Style]:
        raise NotImplementedError

    def hint(self) -> str:
        """What the status line says when there is no news."""
        return self.HINT

    def compose(self) -> ComposeResult:
        yield self._canvas

    def on_resize(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        if self._was_interrupted:
            return
        try:
            self.is_working = True
            self._press(event)
            self.redraw()
        except KeyboardInterrupt:
            self._was_interrupted = True
        finally:
            self.is_working = False

    def _press(self, event: events.Key) -> None:
        name = event.character if event.is_printable and event.key != "space" else event.key
        self.status = ""
        if name == "ctrl+c":
            self.app.exit()
        elif self._prompt:
            self._type(self._prompt, event)
        elif key := next((key for key in self.KEYS if name in key.names.split()), None):
            getattr(self, key.action)()
        elif name in ("?", "h", "f1"):
            self.app.push_screen(TextScreen("Keys", _help_lines(self.KEYS)))
        else:
            self._move(name)

    def redraw(self) -> None:
        count, height = self.line_count(), self._height
        self.cursor = max(min(self.cursor, count - 1), 0)
        self._top = max(min(self._top, self.cursor, count - height), self.cursor - height + 1, 0)
        self._canvas.refresh()

    def centre_on(self, index: int) -> None:
        self.cursor, self._top = index, index - self._height // 2

    def ask(self, label: str, accept: Callable[[str], None]) -> None:
        self._prompt = _Prompt(label, accept)

    def close(self) -> None:
        """Keys that were typed ahead reach a screen that has closed, and close the next."""
        if len(self.app.screen_stack) == 1:
            self.app.exit()
        else:
            self.app.pop_screen()

    @property
    def _height(self) -> int:
        return max(self.app.size.height - _LINES_ABOVE - _LINES_BELOW, 1)

    def _move(self, name: str | None) -> None:
        page, count = self._height, self.line_count()
        pages = {"pageup": -page, "pagedown": page, "space": page}.get(name or "", 0)
        lines = {"up": -1, "down": 1, "home": -count, "end": count}.get(name or "", 0)
        columns = {"left": -_SIDEWAYS_STEP, "right": _SIDEWAYS_STEP}.get(name or "", 0)
        self.cursor += pages + lines
        self._top += pages
        self._left = max(self._left + columns, 0)

    def _type(self, prompt: _Prompt, event: events.Key) -> None:
        if event.key in ("enter", "escape"):
            self._prompt = None
            if event.key == "enter":
                prompt.accept(prompt.text)
        elif event.key == "backspace":
            self._prompt = prompt._replace(text=prompt.text[:-1])
        elif event.is_printable and event.character:
            self._prompt = prompt._replace(text=prompt.text + event.character)

    def _draw(self, y: int) -> Strip:
        index, left = self._top + y - _LINES_ABOVE, self._left
        if y == 0:
            text, style, left = self.heading()[0], _BAR, 0
        elif y == 1:
            text, style = self.heading()[1], _HEADER
        elif y >= _LINES_ABOVE + self._height:
            typed = self._prompt and f"{self._prompt.label}: {self._prompt.text}_"
            text, style, left = typed or self.status or self.hint(), _BAR, 0
        elif index < self.line_count() and not self._was_interrupted:
            text, style = self.line(index)
            style = style + _CURSOR if index == self.cursor else style
        else:
            text, style = "", PLAIN
        right = left + self.app.size.width
        return Strip([Segment(printable(text), style)]).crop_extend(left, right, style)


class TextScreen(ListScreen):
    HINT = "Press 'q' to go back"

    def __init__(self, title: str, lines: Sequence[str]) -> None:
        super().__init__()
        self._caption = title
        self._lines = lines

    def heading(self) -> tuple[str, str]:
        return self._caption, ""

    def line_count(self) -> int:
        return len(self._lines)

    def line(self, index: int) -> tuple[str, Style]:
        return f"  {self._lines[index]}", PLAIN


class MenuScreen(TextScreen):
    KEYS = (Key("enter right", "choose", "Choose"), *ListScreen.KEYS)
    HINT = "Press Enter to choose, or 'q' to go back"

    def __init__(self, choices: Sequence[tuple[str, Callable[[], None]]]) -> None:
        super().__init__("Menu", [text for text, _ in choices])
        self._choices = choices

    def choose(self) -> None:
        self.close()
        self._choices[self.cursor][1]()


def _help_lines(keys: Sequence[Key]) -> list[str]:
    rows = [
        ("up down pageup pagedown space home end", "Move"),
        ("left right", "Scroll sideways"),
        *((key.names, key.help) for key in keys),
        ("ctrl+c", "Quit"),
    ]
    width = max(len(names) for names, _ in rows)
    return [f"{names:{width}}  {meaning}" for names, meaning in rows]
