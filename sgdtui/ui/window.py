"""The Textual app: the terminal, its signals and its frames.

It needs no NumPy, so it is on screen while the session and the code that shows it still load.
"""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.app import App, ComposeResult
from textual.filter import LineFilter

from sgdtui.ui.dialog import Dialog
from sgdtui.ui.layout import Layout, Wishes, unfilled
from sgdtui.ui.panel import Sheet
from sgdtui.ui.terminal import Pace, PacedDriver
from sgdtui.ui.text import AsciiFilter, ToneFilter

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

Start = Callable[["Window"], "Shell"]

_LOOK_AGAIN = 0.01
_WRITING = 0.001  # seconds for which the thread that writes a frame has the interpreter to itself
_LAST_WORDS = 5  # seconds that a stalled terminal may hold up the end
_ASCII, _TONES = AsciiFilter(), ToneFilter()


class Window(App[None], inherit_bindings=False):
    CSS_PATH = "shell.tcss"
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, load: Callable[[], Start], ascii_only: bool = False) -> None:
        """`load` does the slow work on a thread. If it raises, the app ends with a `refusal`."""
        self.ascii_only, self.pace = ascii_only, Pace()
        super().__init__(driver_class=PacedDriver, ansi_color=True)  # or NO_COLOR is all black
        self.theme = "ansi-dark"  # the terminal's own ground and text, be it light or dark
        self._toned = self.console.color_system in ("256", "truecolor") and not self.no_color
        self.colourful = self._toned and not ascii_only
        self.layout, self.dialog = Layout(self._sheet, ascii_only), Dialog(ascii_only)
        self.shell: Shell | None = None
        self.refusal: BaseException | None = None
        self.painting = False
        self._load = load
        self._early: list[events.Key | events.Paste] = []  # typed before there was a shell
        self._calls: dict[str, asyncio.TimerHandle] = {}
        self._due: set[str] = set()  # the panels to paint next
        self._put_off = False  # whether some of them were due in the last frame

    def compose(self) -> ComposeResult:
        yield from self.layout.compose()
        yield self.dialog

    def get_line_filters(self) -> Sequence[LineFilter]:
        ours = [_ASCII] * self.ascii_only + [_TONES] * self._toned
        return [*super().get_line_filters(), *ours]

    def on_mount(self) -> None:
        self.layout.arrange(Wishes(), *self.size)
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self._end, number)
            self._watch_terminal()

    def on_ready(self) -> None:
        """Any sooner, the thread would take the interpreter from the first frame."""
        self.call_after_refresh(threading.Thread(target=self._open, daemon=True).start)

    def on_unmount(self) -> None:
        if self.shell:
            self.shell.close()
        for call in self._calls.values():
            call.cancel()

    def on_resize(self) -> None:
        self.call_later(self.dialog.paint)
        self.repaint()

    async def on_event(self, event: events.Event) -> None:
        """Keys are acted on here and at once, so that they can never overtake one another."""
        if isinstance(event, events.CursorPosition):
            self.pace.answered()
        elif not isinstance(event, events.Key | events.Paste):
            await super().on_event(event)
        elif self.shell is None:
            self._early.append(event)
            if isinstance(event, events.Key) and event.key == "ctrl+c":
                self._end(signal.SIGINT)
        elif isinstance(event, events.Paste):
            self.dialog.paste(event.text)
        else:  # until the terminal is ours, it turns Enter into a line feed
            await self.shell.press(events.Key("enter", "\r") if event.key == "ctrl+j" else event)

    def leave(self) -> None:
        """Quit, once the terminal owes no answer."""
        if self.pace.awaited:
            self.after("leave", _LOOK_AGAIN, self.leave)
        else:
            self.exit()

    def repaint(self, *panels: str) -> None:
        """Paint once the keys that are waiting have been dealt with; by default, everything."""
        if not self.painting:
            self.painting = self.call_later(self._paint)
        self._due.update(panels or self.layout.panels)

    def after(self, name: str, seconds: float, then: Callable[[], object]) -> None:
        """Call `then` later, in place of any earlier call of that name."""

        def due() -> None:
            del self._calls[name]
            then()

        self.call_off(name)
        self._calls[name] = asyncio.get_running_loop().call_later(seconds, due)

    def awaits(self, name: str) -> bool:
        return name in self._calls

    def call_off(self, name: str) -> bool:
        """Whether there was such a call to cancel."""
        if call := self._calls.pop(name, None):
            call.cancel()
        return call is not None

    def _open(self) -> None:
        then: Callable[[], object]
        try:
            then = partial(self._begin, self._load())
        except BaseException as error:
            self.refusal, then = error, self.exit
        with suppress(RuntimeError):  # the app has ended meanwhile
            self.call_later(then)

    async def _begin(self, start: Start) -> None:
        self.shell = start(self)
        self.repaint()
        while self._early and self.return_code is None:
            await self.on_event(self._early.pop(0))

    def _sheet(self, panel: str, width: int, height: int) -> Sheet:
        if self.shell:
            return self.shell.board.sheet(panel, width, height)
        return unfilled(panel, width, height, self.ascii_only)

    def _paint(self) -> None:
        if not self.pace.ready:  # keys and answers go on, and the next frame shows the newest
            self._paint_in(_LOOK_AGAIN)
            return
        # While a key is held the plot does not wait for the tables, which are in the next frame.
        hurried = self.shell and self.shell.camera.held and "plot" in self._due
        due = {"plot"} if hurried and not self._put_off else self._due
        self._due = self._due - due
        self._put_off = bool(self._due)
        self.layout.paint(due, self.shell.focus_on if self.shell else Wishes().focus)
        self.layout.arrange(self.shell.board.wishes() if self.shell else Wishes(), *self.size)
        self.call_after_refresh(self._painted)

    def _painted(self) -> None:
        """One frame reaches the terminal before the next is begun, however fast answers come."""
        if self._driver and self.return_code is None and (question := self.pace.question()):
            self._driver.write(question)
        self.painting = bool(self._due)
        if self.painting:
            self._paint_in(_WRITING)

    def _paint_in(self, seconds: float) -> None:
        self.after("pace", seconds, lambda: self.call_later(self._paint))

    def _watch_terminal(self) -> None:
        """A terminal can vanish without a signal, and Textual then spins."""
        if os.isatty(0):
            self.after("terminal", 1.0, self._watch_terminal)
        else:
            self._end(signal.SIGHUP)

    def _end(self, number: int) -> None:
        """Save first: restoring a terminal that has stalled never ends, and the alarm then does."""
        with suppress(OSError):
            if self.shell:
                self.shell.draft.close(self.shell.outlook, chosen=False)
        signal.alarm(_LAST_WORDS)
        self.exit(return_code=128 + number)
