"""The one box that opens over the panels: to type a value, choose, confirm or read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import Input

from sgdtui.errors import InputError, cause_of, printable
from sgdtui.ui.panel import ALL_THE_WAY, Panel, Scroll, Sheet
from sgdtui.ui.text import BAD, FAINT, KEY, Line, cropped, fit, flow, wrap

_WIDEST = 110
_LIST = 12
_NOTES = 5
_EDITING = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}


class Choice(NamedTuple):
    value: str
    about: str = ""
    notes: Callable[[], str] | None = None  # read when it is under the cursor


@dataclass(frozen=True)
class Ask:
    """A line of text. `submit` may raise InputError, which keeps the box open with the cause."""

    title: str
    submit: Callable[[str], None]
    text: str = ""
    help: str = ""
    choices: Callable[[str], list[Choice]] | None = None  # for the text so far
    row: int = 2  # of the screen
    key: str = ""  # what is being edited, which a cause need not name
    replaces: bool = True  # whether typing replaces `text`


@dataclass(frozen=True)
class Confirm:
    """Each answer is a string of keys, with its meaning and its effect. Escape declines."""

    title: str
    question: str
    answers: Mapping[str, tuple[str, Callable[[], None]]]


@dataclass(frozen=True)
class Page:
    title: str
    lines: Callable[[int], list[Line]]  # for a width


Prompt = Ask | Confirm | Page


def matching(choices: list[Choice]) -> Callable[[str], list[Choice]]:
    """A filter that puts exact values first, then values that hold the text, then descriptions."""

    def found(text: str) -> list[Choice]:
        word = text.strip().lower()
        hits = [each for each in choices if word in f"{each.value} {each.about}".lower()]
        return sorted(hits, key=lambda x: (x.value.lower() != word, word not in x.value.lower()))

    return found


def one_of(
    title: str,
    options: Mapping[str, str],
    then: Callable[[str], None],
    help: str = "",
    row: int = 2,
) -> Ask:
    """A choice among names, each with its description. Anything else that is typed is refused."""

    def submit(name: str) -> None:
        if name not in options:
            raise InputError("", "nothing in the list matches that")
        then(name)

    choices = matching([Choice(*each) for each in options.items()])
    return Ask(title, submit, help=help, choices=choices, row=row)


class Dialog(Vertical):
    """It is handed each key in turn, so what is typed ahead over a slow link is never lost."""

    def __init__(self, ascii_only: bool) -> None:
        super().__init__(id="dialog")
        self.prompt: Prompt | None = None
        self.input = Input(compact=True, select_on_focus=False)
        self.input.cursor_blink = False  # an idle app sends nothing
        self.body = Panel("body", lambda *_: self._sheet, ascii_only)
        self._sheet = Sheet([])
        self._scroll = Scroll()
        self._choices: list[Choice] = []
        self._chosen = 0
        self._error = ""

    def compose(self) -> ComposeResult:
        yield self.input
        yield self.body

    def open(self, prompt: Prompt) -> None:
        self.prompt, self._scroll, self._error = prompt, Scroll(), ""
        self.border_title = Text(printable(prompt.title))
        self.display, self.input.display = True, isinstance(prompt, Ask)
        if isinstance(prompt, Ask):
            self._fill(prompt.text)
            self.screen.set_focus(self.input)
            if prompt.replaces:
                self.input.select_all()
        self._filter()
        self.paint()

    def close(self) -> None:
        self.prompt, self.display = None, False
        self.screen.set_focus(None)

    def paste(self, text: str) -> None:
        if isinstance(self.prompt, Ask):
            self.input.replace(printable(" ".join(text.split())), *self.input.selection)
            self._filter()
            self.paint()

    async def press(self, event: events.Key) -> None:
        prompt, page = self.prompt, max(self.body.size.height - 1, 1)
        moves = {"up": -1, "down": 1, "pageup": -page, "pagedown": page}
        scrolls = moves | {"home": -ALL_THE_WAY, "end": ALL_THE_WAY, "space": page, "j": 1, "k": -1}
        if event.key in ("escape", "ctrl+c"):
            self.close()
        elif isinstance(prompt, Ask) and event.key in moves:
            self._chosen = min(max(self._chosen + moves[event.key], 0), len(self._choices) - 1)
        elif isinstance(prompt, Ask):
            await self._type(prompt, event)
        elif isinstance(prompt, Confirm):
            for keys, (_, effect) in {**prompt.answers, "n": ("", lambda: None)}.items():
                if event.key in list(keys):
                    self.close()
                    effect()
        elif event.key in scrolls:
            self._scroll.move(scrolls[event.key])
        else:
            self.close()
        self.paint()

    def paint(self) -> None:
        prompt, (columns, rows) = self.prompt, self.app.size
        if prompt is None:
            return
        width = min(columns, _WIDEST)
        lines = self._lines(prompt, width - 4)
        extra = 3 if isinstance(prompt, Ask) else 2
        height = max(min(len(lines), rows - extra), 1)
        self._sheet = self._scroll.sheet(lines, height)
        top = prompt.row if isinstance(prompt, Ask) else (rows - height - extra) // 2
        left = 0 if isinstance(prompt, Ask) else (columns - width) // 2
        self.styles.width, self.styles.height = width, height + extra
        self.styles.offset = (left, max(min(top, rows - height - extra), 0))
        keys = {Ask: "Enter accepts, Esc cancels", Page: "Esc closes", Confirm: ""}[type(prompt)]
        self.border_subtitle = Text(
            "  ".join([*(x for x, _ in self._sheet.subtitle or []), keys]).strip()
        )
        self.body.paint()

    async def _type(self, prompt: Ask, event: events.Key) -> None:
        chosen = self._choices[self._chosen].value if self._choices else self.input.value
        before = self.input.value
        if event.key == "enter":
            try:
                prompt.submit(chosen)
            except InputError as error:
                self._error = error.cause if error.key == prompt.key else str(error)
            except OSError as error:
                self._error = cause_of(error)
            else:
                if self.prompt is prompt:  # or else it has led to another
                    self.close()
            return
        if event.key == "tab":
            self._fill(chosen)
        elif event.is_printable and event.character:
            self.input.replace(event.character, *self.input.selection)
        elif event.key in _EDITING:
            await self.input.run_action(_EDITING[event.key])
        if self.input.value != before:
            self._filter()

    def _fill(self, text: str) -> None:
        self.input.value = printable(text)
        self.input.cursor_position = len(self.input.value)

    def _filter(self) -> None:
        choices = self.prompt.choices if isinstance(self.prompt, Ask) else None
        self._choices, self._chosen = choices(self.input.value) if choices else [], 0

    def _lines(self, prompt: Prompt, width: int) -> list[Line]:
        if isinstance(prompt, Page):
            return prompt.lines(width)
        if isinstance(prompt, Confirm):
            answers = [(" ".join(keys), meaning) for keys, (meaning, _) in prompt.answers.items()]
            hints = (
                [(keys, KEY), (f" {text}", "")] for keys, text in [*answers, ("n Esc", "go back")]
            )
            return [*wrap(prompt.question, width), [], *flow(hints, width)]
        lines = wrap(self._error, width, BAD) + wrap(prompt.help, width, FAINT)
        notes: list[Line] = []
        if any(each.notes for each in self._choices):
            read = self._choices[self._chosen].notes
            text = " ".join(read()[:2000].split()) if read else ""
            notes = [[], *wrap(text, width, "italic"), *[[]] * _NOTES][: _NOTES + 1]
        room = min(max(self.app.size.height - 6 - len(lines) - len(notes), 1), _LIST)
        first = max(0, self._chosen - room + 1)
        column = min(
            max((len(each.value) for each in self._choices), default=0) + 2, width * 2 // 3
        )
        for index, (value, about, _) in enumerate(self._choices[first : first + room], first):
            line = [(fit(value, column), ""), (fit(about, width - column - 1), FAINT)]
            if index == self._chosen:
                lines.append([(text, "reverse") for text, _ in cropped([("▸", ""), *line], width)])
            else:
                lines.append([(" ", ""), *line])
        hidden = len(self._choices) - first - room
        return lines + [[(f" ↓ {hidden} more", FAINT)]] * (hidden > 0) + notes
