"""What each of the four panels and the two bars shows of the session."""

from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

from sgdtui.errors import printable
from sgdtui.figures.views import solver_styles
from sgdtui.ui import verdicts
from sgdtui.ui.actions import Focus, footer
from sgdtui.ui.fields import Field, probabilities
from sgdtui.ui.form import formula_row, solver_row, value_row
from sgdtui.ui.layout import Wishes, header, heading
from sgdtui.ui.panel import Scroll, Sheet
from sgdtui.ui.plots import plot_sheet
from sgdtui.ui.strokes import pen
from sgdtui.ui.study_plots import study_sheet
from sgdtui.ui.text import FAINT, Line, block, fit, wrap

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

_ADVICE = 6  # rows under the solvers, for a sentence on the one at the cursor
_TALL = 36  # on a lower screen, the checks make way for the cursor's readings
_FEW = 6  # up to this many formulas are shown in full


class Board:
    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        self.scroll = Scroll()  # of the checks
        self.panels = shell.window.layout.panels
        self._overview = Wishes().checks  # the rows that should be seen without scrolling
        self._contents: dict[str, Callable[[int, int], Sheet]] = {
            "header": self._header,
            "problem": self._problem,
            "solvers": self._solvers,
            "plot": self._plot,
            "checks": self._checks,
            "footer": self._footer,
        }

    def sheet(self, panel: str, width: int, height: int) -> Sheet:
        return self._contents[panel](width, height)

    def wishes(self) -> Wishes:
        shell, (width, height) = self.shell, self.shell.window.size
        reading = shell.camera.cursor is not None and height < _TALL
        return Wishes(
            shell.focus_on,
            shell.maximised,
            solvers=len(shell.forms["solvers"].fields) + _ADVICE * (shell.focus_on == "solvers"),
            checks=None if shell.studying or reading else self._overview,
            footer=len(wrap(shell.notice[0], width - 1)[:3]) or 1,
        )

    def _header(self, width: int, _: int) -> Sheet:
        shell, live = self.shell, self.shell.live
        idle = live.finished and not shell.link.exporting
        status = f"exporting: {live.working}" if shell.link.exporting else live.status
        if (studies := shell.studies).busy or (shell.studying and shell.scene):
            idle = not studies.busy
            status = studies.headline
            status += ", Esc cancels" * (studies.busy and shell.studying)
        name = fit(shell.draft.name, width // 3).rstrip() + "*" * shell.draft.unsaved
        return header(name, shell.session.title, status, idle, width)

    def _footer(self, width: int, _: int) -> Sheet:
        shell, (text, style) = self.shell, self.shell.notice
        lines = [[(" ", ""), *line] for line in wrap(printable(text), width - 1, style)]
        return Sheet(lines or [footer(shell.focus_on, shell.studying, width, shell.ascii_only)])

    def _problem(self, width: int, height: int) -> Sheet:
        chances = probabilities(self.shell.session)

        def row(field: Field, width: int) -> list[Line]:
            if field.kind != "formula":
                return value_row(field, width)
            return formula_row(field, width, chances[field.row], len(chances) <= _FEW)

        return self._form("problem", row, width, height)

    def _solvers(self, width: int, height: int) -> Sheet:
        live, styles = self.shell.live, solver_styles(self.shell.session)

        def row(field: Field, width: int) -> list[Line]:
            if field.kind != "solver":
                return value_row(field, width)
            solution = live.result.solvers.get(field.name) if live.result else None
            colour = pen(styles.get(field.name), self.shell.ascii_only).colour
            return solver_row(
                field, width, colour, None if field.name in live.stale_solvers else solution
            )

        if self.shell.focus_on != "solvers" or height < 2 * _ADVICE:
            return self._form("solvers", row, width, height)
        sheet = self._form("solvers", row, width, height - _ADVICE)
        advice = wrap(self.shell.form.field.help, width, "italic")
        if len(advice) >= _ADVICE:
            advice[_ADVICE - 2 :] = [[("… ? has the rest", FAINT)]]
        rows = block(sheet.lines, width, height - _ADVICE)
        return sheet._replace(lines=[*rows, [("─" * width, FAINT)], *advice])

    def _form(
        self, name: Focus, row: Callable[[Field, int], list[Line]], width: int, height: int
    ) -> Sheet:
        sheet = self.shell.forms[name].sheet(row, self.shell.focus_on == name, width, height)
        return sheet._replace(title=heading(name))

    def _plot(self, width: int, height: int) -> Sheet:
        shell = self.shell
        if shell.studying:
            return study_sheet(shell, width, height)
        return plot_sheet(
            shell.camera,
            shell.live,
            shell.session,
            shell.ascii_only,
            width,
            height,
            shell.colourful,
        )

    def _checks(self, width: int, height: int) -> Sheet:
        shell, live = self.shell, self.shell.live
        if live.result is None:
            return Sheet([], heading("checks"))
        stale = set() if live.stale else live.stale_solvers
        variable = shell.camera.pair_in(live.result)[0]
        lines = verdicts.overview(live.result, stale, width, variable)
        if live.finished and not shell.camera.held:  # the plot must not jump while it moves
            self._overview = len(lines)
        room = None if shell.focus_on == "checks" else max(height - len(lines), 0)
        lines += islice(verdicts.details(live.result, stale, width, variable), room)
        if live.stale:
            lines = [[(text, FAINT) for text, _ in line] for line in lines]
        title = heading("checks") + [(" of the live problem", "")] * shell.studying
        sheet = self.scroll.sheet(lines, height, title)
        if shell.focus_on == "checks":
            return sheet
        return sheet._replace(subtitle=[("4 for more", FAINT)])
