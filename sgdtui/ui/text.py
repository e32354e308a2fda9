"""Lines of styled text. They are never markup, so a user's text stays text."""

import textwrap
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, groupby
from operator import itemgetter

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter

from sgdtui.errors import printable
from sgdtui.plain_text import in_ascii

Line = list[tuple[str, str]]  # pieces of text, each with a Rich style

FAINT, KEY, BAD, GOOD, WARY = "bright_black", "bold cyan", "bold red", "green", "yellow"

_TONES: dict[int | None, Style] = {
    ansi: Style(color=f"color({tone})") for ansi, tone in {2: 34, 3: 172, 6: 37, 8: 244}.items()
}

_LOOKALIKES = {"-": "─", "=": "━", "|": "│┃", ":": "┊╎", "+": "┤┬└╭╮╰╯✓", "#": "┏┓┗┛◆", "^": "▲↑"}
_LOOKALIKES |= {"o": "◇•○", "@": "●", ">": "▸→", "<": "←", "v": "↓", "X": "✗✚", "!": "≠", ".": "·"}
_LOOKALIKES |= {"~": "…±∝", "phi": "φ", "rho": "ρ", "'": "’"}
_SYMBOLS = {ord(symbol): text for text, symbols in _LOOKALIKES.items() for symbol in symbols}


def plain(text: str) -> str:
    """The text in ASCII. It may grow a little."""
    text = text.translate(_SYMBOLS)
    return text if text.isascii() else in_ascii(text)


class ToneFilter(LineFilter):
    """With 256 colours, tones that show on any ground stand in for those that a palette may lose.

    Plain yellow, cyan and green fade on white, and some dark palettes have bright black as ground.
    """

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            Segment(text, _toned(style) if style else style, code) for text, style, code in segments
        ]


@lru_cache(maxsize=4096)
def _toned(style: Style) -> Style:
    tone = _TONES.get(style.color.number) if style.color else None
    return style + tone if tone else style


class AsciiFilter(LineFilter):
    """Catches what Textual draws by itself, such as borders, and keeps each piece's width."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            each if each.text.isascii() else each._replace(text="".join(map(_cell, each.text)))
            for each in segments
        ]


@lru_cache(maxsize=1024)
def _cell(char: str) -> str:
    return set_cell_size(plain(char), cell_len(char))


def width_of(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def fit(text: str, width: int) -> str:
    """The text padded or cut to a width."""
    text, width = printable(text[: width + 1]), max(width, 1)
    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, width - 1) + "…"
    )


def wrap(text: str, width: int, style: str = "", hang: int = 0) -> list[Line]:
    """Paragraphs as lines; all but the first line of each is indented by `hang`."""
    return [[(line, style)] for line in _wrapped(text, width, hang)]


@lru_cache(maxsize=256)
def _wrapped(text: str, width: int, hang: int) -> list[str]:
    wrapper = textwrap.TextWrapper(
        max(width, hang + 4), subsequent_indent=" " * hang, break_on_hyphens=False
    )
    return [line for each in text.splitlines() for line in wrapper.wrap(printable(each)) or [""]]


def notice(text: str, width: int, height: int, style: str = "") -> list[Line]:
    lines = wrap(text, min(width - 4, 80), style)
    margin = " " * ((width - max(map(width_of, lines), default=0)) // 2)
    return [[] for _ in range((height - len(lines)) // 2)] + [[(margin, ""), *x] for x in lines]


def flow(items: Iterable[Line], width: int) -> list[Line]:
    """Items side by side, on as many lines as they need."""
    lines: list[Line] = []
    for item in items:
        if lines and width_of(lines[-1]) + 2 + width_of(item) <= width:
            lines[-1] += [("  ", ""), *item]
        else:
            lines.append(list(item))
    return lines


def cropped(line: Line, width: int) -> Line:
    """The line padded or cut to a width."""
    result: Line = []
    for text, style in line:
        if (size := cell_len(text)) > width:
            return [*result, (set_cell_size(text, width), style)]
        result.append((text, style))
        width -= size
    return [*result, (" " * width, "")]


def block(lines: list[Line], width: int, height: int) -> list[Line]:
    """The lines padded or cut to a rectangle."""
    return [cropped(line, width) for line in (lines + [[]] * height)[:height]]


def beside(blocks: list[list[Line]], width: int, height: int) -> list[Line]:
    """Side by side, each in a column of that width."""
    columns = [block(each, width, height) for each in blocks]
    return [list(chain(*row)) for row in zip(*columns, strict=True)]


def joined(pieces: Line) -> Line:
    """Neighbours of one style become one piece."""
    runs = groupby(pieces, itemgetter(1))
    return [("".join([text for text, _ in run]), style) for style, run in runs]
