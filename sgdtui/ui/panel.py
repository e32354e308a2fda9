"""The one widget that shows lines of text: every panel, bar and list is one."""

from collections.abc import Callable
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.color import TRANSPARENT
from textual.geometry import Region
from textual.messages import Update
from textual.strip import Strip
from textual.widget import Widget

from sgdtui.ui.text import FAINT, Line, cropped, plain, width_of

ALL_THE_WAY = 10**6  # rows to move by, for Home and End
_PLAIN = Style.null()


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
    """Asks for its content when told to `paint`, and sends only the lines that changed.

    It draws its own box, since Textual's borders cost more than all else in a frame.
    """

    def __init__(
        self, name: str, content: Callable[[int, int], Sheet], ascii_only: bool, boxed: bool = False
    ) -> None:
        super().__init__(id=name)
        self.styles.padding = int(boxed)
        self.sheet, self.chosen = Sheet([]), False
        self._content, self._ascii_only, self._boxed = content, ascii_only, boxed
        self._lines: list[Line] = []  # with the box
        self._strips: dict[int, Strip] = {}

    def paint(self) -> None:
        width, height = self.content_size
        if not (width and height and self.display):
            return
        self.sheet = self._content(width, height)
        lines = [
            cropped(self._shown(line, width), width)
            for line in (self.sheet.lines + [[]] * height)[:height]
        ]
        old, self._lines = self._lines, self._in_box(lines, width) if self._boxed else lines
        for y, line in enumerate(self._lines):
            if old[y : y + 1] != [line]:
                self._strips.pop(y, None)
        if rows := [y for y in range(len(self._lines)) if y not in self._strips]:
            rim = self._boxed  # a region counts from inside the padding
            self.refresh(Region(-rim, rows[0] - rim, width + 2 * rim, rows[-1] - rows[0] + 1))
            # Textual would tell the screen later, after what was meant to wait for this frame.
            self.screen.post_message(Update(self))

    def on_resize(self) -> None:
        self.paint()

    def render_lines(self, crop: Region) -> list[Strip]:
        return [self._strip(y).crop_extend(*crop.column_span, _PLAIN) for y in crop.line_range]

    def _strip(self, y: int) -> Strip:
        if y not in self._strips:
            line = self._lines[y] if y < len(self._lines) else []
            segments = [Segment(text, Style.parse(style)) for text, style in line if text]
            for each in self.app.get_line_filters():
                segments = each.apply(segments, TRANSPARENT)
            self._strips[y] = Strip(segments)
        return self._strips[y]

    def _in_box(self, lines: list[Line], width: int) -> list[Line]:
        box, colour = ("┏┓┗┛━┃", "cyan") if self.chosen else ("╭╮╰╯─│", FAINT)

        def edge(corners: str, label: Line | None, at_left: bool) -> Line:
            label = self._shown(label or [], width - 4)
            if width_of(label) > width - 4:
                label = [*cropped(label, max(width - 5, 0)), ("…", "")]
            label = [(" ", ""), *label, (" ", "")] if label and width > 4 else []
            before = 1 if at_left else width - width_of(label) - 1
            rules = box[4] * before, box[4] * (width - width_of(label) - before)
            return [(corners[0] + rules[0], colour), *label, (rules[1] + corners[1], colour)]

        look = "bold cyan" * self.chosen
        title = [(text, f"{look} {style}".strip()) for text, style in self.sheet.title or []]
        side = box[5], colour
        return [
            edge(box[:2], title, at_left=True),
            *([side, *line, side] for line in lines),
            edge(box[2:4], self.sheet.subtitle, at_left=False),
        ]

    def _shown(self, line: Line, width: int) -> Line:
        """In ASCII, symbols are spelt out if there is room; the app's filter takes the rest."""
        if not self._ascii_only:
            return line
        spelt = [(plain(text), style) for text, style in line]
        return spelt if width_of(spelt) <= width else line
