"""The one widget that shows lines of text: every panel, bar and list is one."""

from collections.abc import Callable
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from sgdtui.ui.text import FAINT, Line, plain, width_of


class Sheet(NamedTuple):
    """What a panel shows, with the text on its upper and lower border."""

    lines: list[Line]
    title: Line | None = None
    subtitle: Line | None = None


class Scroll:
    """A position in more lines than fit."""

    def __init__(self) -> None:
        self.top = 0

    def move(self, rows: int) -> None:
        self.top = max(0, self.top + rows)

    def sheet(self, lines: list[Line], height: int, title: Line | None = None) -> Sheet:
        self.top = min(self.top, max(0, len(lines) - height))
        return Sheet(
            lines[self.top :][:height], title, more(self.top, len(lines) - self.top - height)
        )


def more(above: int, below: int) -> Line:
    counts = [f"{arrow} {count}" for arrow, count in (("↑", above), ("↓", below)) if count > 0]
    return [(f"{' '.join(counts)} more", FAINT)] if counts else []


class Panel(Widget):
    """Asks for its content when told to `paint`, and sends only the lines that changed."""

    def __init__(self, name: str, content: Callable[[int, int], Sheet], ascii_only: bool) -> None:
        super().__init__(id=name)
        self._content, self._ascii_only = content, ascii_only
        self.sheet = Sheet([])
        self._width = 0  # asking Textual for it on every line is slow

    def paint(self) -> None:
        width, height = self.content_size
        if not (width and height and self.display):
            return
        self._width = width
        old, self.sheet = self.sheet, self._content(width, height)
        if self.sheet.title != old.title:
            self.border_title = self._label(self.sheet.title)
        if self.sheet.subtitle != old.subtitle:
            self.border_subtitle = self._label(self.sheet.subtitle)
        rows = [y for y in range(height) if old.lines[y : y + 1] != self.sheet.lines[y : y + 1]]
        if rows:
            self.refresh(Region(0, rows[0], width, rows[-1] - rows[0] + 1))

    def on_resize(self) -> None:
        self.paint()

    def render_line(self, y: int) -> Strip:
        line = self.sheet.lines[y] if y < len(self.sheet.lines) else []
        strip = Strip(Segment(text, Style.parse(style)) for text, style in self._shown(line))
        return strip.adjust_cell_length(self._width or self.size.width, Style.null())

    def _shown(self, line: Line) -> Line:
        """In ASCII, symbols are spelt out if there is room; the app's filter takes the rest."""
        if not self._ascii_only:
            return line
        spelt = [(plain(text), style) for text, style in line]
        return spelt if width_of(spelt) <= self._width else line

    def _label(self, line: Line | None) -> Text | None:
        return Text.assemble(*self._shown(line)) if line else None
