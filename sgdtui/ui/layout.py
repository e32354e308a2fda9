"""Where the four panels and the two bars lie, and what they show before a session is open."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from sgdtui.ui.actions import PANELS, Focus, footer
from sgdtui.ui.panel import Panel, Sheet
from sgdtui.ui.text import FAINT, WARY, Line, fit, notice


class Wishes(NamedTuple):
    """What the layout depends on. Heights count the rows inside a panel."""

    focus: Focus = "problem"
    maximised: bool = False
    solvers: int = 18
    checks: int | None = 5  # None if they make way for the plot
    footer: int = 1


class Layout:
    def __init__(self, content: Callable[[str, int, int], Sheet], ascii_only: bool) -> None:
        """`content` is given a panel's name, width and height."""
        names = "header", *PANELS, "footer"
        self.panels = {
            name: Panel(name, partial(content, name), ascii_only, boxed=name in PANELS)
            for name in names
        }
        self.panels[Wishes().focus].chosen = True
        self._left = Vertical(self.panels["problem"], self.panels["solvers"])
        self._right = Vertical(self.panels["plot"], self.panels["checks"])
        self._arranged: tuple[object, ...] = ()

    def compose(self) -> ComposeResult:
        yield self.panels["header"]
        yield Horizontal(self._left, self._right, id="panels")
        yield self.panels["footer"]

    def paint(self, names: Iterable[str], focus: Focus) -> None:
        for name in names:
            self.panels[name].chosen = name == focus
            self.panels[name].paint()

    def arrange(self, wishes: Wishes, width: int, height: int) -> None:
        focus, maximised, room = wishes.focus, wishes.maximised, height - 1 - wishes.footer
        most = room * 2 // 3 if focus == "solvers" else max(room * 2 // 5, 3)
        solvers = min(wishes.solvers + 2, most)
        if focus == "checks":
            checks = room * 3 // 5
        elif wishes.checks is None:
            checks = 3
        else:
            checks = max(min(wishes.checks + 2, room * 5 // 12), room // 4, min(7, room // 3))
        wanted = (width, focus, maximised, solvers, checks, wishes.footer)
        if wanted == self._arranged:
            return
        self._arranged = wanted
        for name in PANELS:
            self.panels[name].display = name == focus or not maximised
        self._left.display = focus in PANELS[:2] or not maximised
        self._right.display = focus in PANELS[2:] or not maximised
        self._left.styles.width = "1fr" if maximised else min(max(width // 4 + 8, 28), 50)
        self.panels["solvers"].styles.height = "1fr" if maximised else solvers
        self.panels["checks"].styles.height = "1fr" if maximised else checks
        self.panels["footer"].styles.height = wishes.footer


def header(name: str, title: str, status: str, idle: bool, width: int) -> Sheet:
    status = fit(status, width - len(name) - 11).rstrip()
    title = fit(f"  {title}", width - len(name) - len(status) - 11)
    left: Line = [(" sgdtui ", "bold reverse"), (f" {name}", "bold"), (title, FAINT)]
    return Sheet([[*left, (f" {status}", FAINT if idle else WARY)]])


def heading(panel: str) -> Line:
    return [(f"{PANELS.index(panel) + 1} {panel.title()}", "")]


def unfilled(panel: str, width: int, height: int, ascii_only: bool) -> Sheet:
    if panel == "header":
        return header("", "", "opening the session…", False, width)
    if panel == "footer":
        return Sheet([footer("problem", False, width, ascii_only)])
    return Sheet(notice("starting…", width, height) if panel == "plot" else [], heading(panel))
