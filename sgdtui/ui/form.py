"""A list of fields with a cursor, and how each kind of field is drawn."""

import math
from collections.abc import Callable

from sgdtui.figures.axes import number
from sgdtui.result import Solution
from sgdtui.ui.fields import Field, as_typed
from sgdtui.ui.panel import Sheet, more
from sgdtui.ui.text import BAD, FAINT, WARY, Line, cropped, fit, wrap

_NAME = 8
_UNSET = dict.fromkeys(("steps", "time"), "stationary")
_UNSET |= dict.fromkeys(("max_seconds", "focus", "schedule", "density"), "none")
_SLIDER = (-4.0, 0.5)  # the powers of ten that the step size's slider spans


class Form:
    """Only the fields in sight are drawn, so thousands cost no more than ten."""

    def __init__(self, fields: list[Field], key: str = "") -> None:
        self.fields, self.cursor = fields, 0
        self.error = ""  # the cause of the last refused edit of the current field
        self.cursor_line = 0
        self.ahead = 5  # fields after the cursor to bring into sight, once
        self._top = self._height = 0
        self.select(key)

    @property
    def field(self) -> Field:
        return self.fields[self.cursor]

    def update(self, fields: list[Field]) -> None:
        key, self.fields = self.field.key, fields
        self.move(0)
        self.select(key)

    def select(self, key: str) -> None:
        self.cursor = next((i for i, x in enumerate(self.fields) if x.key == key), self.cursor)

    def move(self, rows: int) -> None:
        self.cursor = min(max(self.cursor + rows, 0), len(self.fields) - 1)

    def sheet(
        self, draw: Callable[[Field, int], list[Line]], focused: bool, width: int, height: int
    ) -> Sheet:
        def row(index: int) -> list[Line]:
            first, *rest = draw(self.fields[index], width - 1)
            if index == self.cursor and focused:
                first = [(text, "reverse") for text, _ in cropped([("▸", ""), *first], width)]
                rest = rest + wrap(self.error, width - 1, BAD)
            else:
                first = [(" ", ""), *first]
            return [first, *([(" ", ""), *line] for line in rest)]

        last, self.ahead = min(self.cursor + self.ahead, len(self.fields) - 1), 0
        last -= last > self.cursor and self.fields[last].kind == "notes"
        lowest, used = last, len(row(last))
        while lowest > 0 and (used := used + len(row(lowest - 1))) <= height:
            lowest -= 1
        # A panel that has grown shows more of the top, not blank rows.
        full = max(len(self.fields) - height, 0) if self._height != height else self._top
        self._top, self._height = min(max(min(self._top, full), lowest), self.cursor), height
        lines: list[Line] = []
        index = self._top
        while index < len(self.fields) and len(lines) < height:
            self.cursor_line = len(lines) if index == self.cursor else self.cursor_line
            lines += row(index)
            index += 1
        if len(lines) > height and self.fields[index - 1].kind == "notes":
            lines[height - 1] = [(" … n shows all the notes", FAINT)]
        return Sheet(lines[:height], None, more(self._top, len(self.fields) - index))


def formula_row(field: Field, width: int, chance: float, few: bool) -> list[Line]:
    share = f"1/{round(1 / chance)}" if 0 < chance < 1 and _is_whole(1 / chance) else ""
    share = number(chance, 3) if len(number(chance, 3)) <= 4 or not share else share
    head = f"{field.name} ", f"{share:<4} "
    indent = len("".join(head))
    text = as_typed(field.value)
    lines = wrap(text, width - indent) if few else [[(fit(text, width - indent), "")]]
    if len(lines) > 3:
        lines[2:] = [[(fit(lines[2][0][0] + " " * width + ".", width - indent), "")]]
    margin: Line = [(" " * indent, "")]
    return [[(head[0], "bold"), (head[1], FAINT), *lines[0]], *(margin + x for x in lines[1:])]


def value_row(field: Field, width: int) -> list[Line]:
    if field.kind == "notes":
        return [[(field.name, "bold")], *wrap(field.value[:4000], width - 1, "italic")]
    nested = field.key.startswith("solvers.")
    name = f"  {field.name:<11} " if nested else f"{field.name:<{_NAME - 1}} "
    room = width - len(name)
    if field.value is None:
        unset = as_typed(field.default) or _UNSET.get(field.name, "auto")
        return [[(name, ""), (fit(unset, room), FAINT)]]
    text = as_typed(field.value)
    if isinstance(field.value, float) and len(text) > room:  # a cut could hide the exponent
        text = f"~{number(field.value, max(room - 7, 3))}"
    if field.key.startswith("parameters.") and isinstance(field.value, str):
        worked = f"{text} = {number(field.default)}"
        text = worked if len(worked) <= room else text
    if field.key == "parameters.eta" and not isinstance(field.value, str) and len(text) < 8:
        return [[(name, "bold"), (f"{text:<8}", "bold"), *_slider(field.value, room - 9)]]
    return [[(name, "bold" if field.kind == "parameter" else ""), (fit(text, room), "")]]


def solver_row(field: Field, width: int, colour: str, solution: Solution | None) -> list[Line]:
    if not field.value:
        return [[("[ ] ", FAINT), (fit(field.name, width - 4), "")]]
    status = solution.status if solution else "ok"
    name = f"{fit(field.name, width - 5).rstrip():<9} "
    room = width - 4 - len(name)
    text = _work(solution.detail if solution else "", room) if status == "ok" else status
    style = {"ok": FAINT, "not-applicable": FAINT, "failed": BAD}.get(status, WARY)
    return [[("[x] ", ""), (name, colour), (fit(text, room), style)]]


def _work(detail: str, room: int) -> str:
    """A count is shortened to fit, or else left out: if cut, it would read as another count."""
    if not detail[:1].isdigit():
        return detail
    bare = detail.removesuffix(" cells")
    return next((x for x in (detail, bare, bare.replace(" × ", "×")) if len(x) <= room), "")


def _is_whole(value: float) -> bool:
    return value < 1e6 and math.isclose(value, round(value), rel_tol=1e-9)


def _slider(value: float, width: int) -> Line:
    share = (math.log10(value) - _SLIDER[0]) / (_SLIDER[1] - _SLIDER[0])
    place = round(min(max(share, 0), 1) * (width - 1))
    return [("─" * place, FAINT), ("●", ""), ("─" * (width - 1 - place), FAINT)]
