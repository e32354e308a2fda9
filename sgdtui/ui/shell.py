"""The app's state. It hands each key to an action, and has the window repaint."""

from contextlib import suppress

from textual import events

from sgdtui.errors import InputError, cause_of
from sgdtui.figures.diagrams import Scene
from sgdtui.figures.views import STUDY, extras, opening
from sgdtui.session import Session
from sgdtui.ui import actions, animation, store
from sgdtui.ui.actions import PANELS, Focus
from sgdtui.ui.board import Board
from sgdtui.ui.camera import Camera
from sgdtui.ui.compute import Compute
from sgdtui.ui.draft import Draft
from sgdtui.ui.edits import Changes
from sgdtui.ui.explorer import Explorer
from sgdtui.ui.fields import methods_on, problem_fields, solver_fields
from sgdtui.ui.form import Form
from sgdtui.ui.link import Link
from sgdtui.ui.live import GRACE, Live
from sgdtui.ui.outlook import Outlook
from sgdtui.ui.study_link import StudyLink
from sgdtui.ui.text import BAD, WARY
from sgdtui.ui.window import Window

_RELEASE = 0.7  # seconds without a nudge; longer than the pause before a held key repeats
_QUICK = 0.03  # seconds for which a nudged value waits to be shown with its plot
_FRAME = 0.1
_AUTOSAVE = 0.8  # seconds after the last key, so never while one is held


class Shell:
    def __init__(self, draft: Draft, compute: Compute, window: Window) -> None:
        """`compute` must have been given the draft's session already."""
        self.window, self.dialog = window, window.dialog
        self.ascii_only, self.colourful = window.ascii_only, window.colourful
        self.after, self.repaint = window.after, window.repaint
        self.live = Live()
        self.link = Link(compute, self.live, draft.session, self.say, self._heard)
        self.studies = StudyLink(compute.threads, self.say, self._heard_of_study)
        self.board = Board(self)
        self.maximised = False
        self.notice = ("", "")  # shown in place of the footer until the next key
        self.command = ""  # the last that was shown; it is printed at the end, to be copied
        self._autosaves = True
        self._begin(draft)
        self.link.listen()
        self._request()
        if not (window.is_headless or self.notice[0]) and store.unsaved():
            self.say("Another run has unsaved edits: o lists them.")

    def _begin(self, draft: Draft) -> None:
        self.draft = draft
        self.camera: Camera = Camera()
        self.explorer = Explorer()
        self.camera.show(opening(draft.session))
        if draft.outlook:
            self.camera.restore(draft.outlook)
            self.explorer.chosen = draft.outlook.diagram
        self.focus_on: Focus = "plot" if self.studying else "problem"
        self.notice = (draft.remark, "")
        self.opened = ""  # the solver whose settings are unfolded
        self._on_top = methods_on(draft.session)
        self.floors: dict[str, float] = {}  # each value's size when it was first nudged
        self.forms = {
            "problem": Form(problem_fields(draft.session), "parameters.eta"),
            "solvers": Form(solver_fields(draft.session, self.opened, self._on_top)),
        }

    @property
    def session(self) -> Session:
        return self.draft.session

    @property
    def outlook(self) -> Outlook:
        """The view that the session opens on anyway is left unsaid."""
        name = "" if self.camera.view is opening(self.session) else self.camera.view.name
        changes = {"name": name, "diagram": self.explorer.chosen}
        return self.camera.outlook.model_copy(update=changes)

    @property
    def studying(self) -> bool:
        return self.camera.view is STUDY

    @property
    def scene(self) -> Scene | None:
        study = self.studies.study if self.session.study else None
        return self.explorer.scene(study, self.studies.boundaries) if study else None

    @property
    def exporting(self) -> bool:
        return self.link.exporting or self.studies.exporting is not None

    @property
    def form(self) -> Form:
        return self.forms[self.focus_on]

    @property
    def cursor_row(self) -> int:
        """The row of the screen just under the current field."""
        return self.board.panels[self.focus_on].content_region.y + self.form.cursor_line + 1

    @property
    def playing(self) -> bool:
        return self.window.awaits("frame")

    def close(self) -> None:
        self.link.hang_up()
        self.studies.close()

    def apply(self, changes: Changes, nudge: bool = False) -> None:
        """Raises InputError, and then the session and the plot stay as they were."""
        self.draft.edit(changes, merge=nudge and self.camera.held)
        if not nudge:
            self.floors.clear()
        self.changed(held=nudge)
        if nudge:
            self.after("release", _RELEASE, self._release)

    def changed(self, held: bool = False) -> None:
        self.camera.held = held
        self.live.edited()
        self._request()  # before anything is drawn, so that the two processes work at once
        self.forms["problem"].update(problem_fields(self.session))
        self.forms["solvers"].update(solver_fields(self.session, self.opened, self._on_top))
        self.after("stale", 1.1 * GRACE, self.repaint)

    def adopt(self, draft: Draft) -> None:
        self.play(False)
        with suppress(OSError):
            self.draft.autosave.drop()  # the user has been asked
        self._begin(draft)
        self.live.forget()
        self.studies.forget()
        self.changed()

    def say(self, text: str, style: str = "") -> None:
        self.notice = (text, style)
        self.repaint("footer", "header")

    def unfold(self, label: str, opened: bool) -> None:
        form, self.opened = self.forms["solvers"], label if opened else ""
        form.update(solver_fields(self.session, self.opened, self._on_top))
        form.select(f"solvers.{label}")
        form.ahead = sum(field.kind != "solver" for field in form.fields)

    def move(self, rows: int, pages: bool = False) -> None:
        rows *= max(self.board.panels[self.focus_on].content_size.height - 1, 1) if pages else 1
        (self.board.scroll if self.focus_on == "checks" else self.form).move(rows)

    def focus_panel(self, panel: Focus) -> None:
        self.focus_on, self.board.scroll.top = panel, 0
        if self.opened and panel != "solvers":
            self.unfold(self.opened, False)
        # Few rows are in sight, so those that are on rise; but never from under the cursor.
        if panel != "solvers" and self._on_top != (on := methods_on(self.session)):
            self._on_top, self.forms["solvers"] = on, Form(solver_fields(self.session, "", on))

    def turn_focus(self, direction: int) -> None:
        self.focus_panel(PANELS[(PANELS.index(self.focus_on) + direction) % len(PANELS)])

    def maximise(self) -> None:
        self.maximised = not self.maximised

    def back(self) -> None:
        if self.link.exporting:
            self.link.cancel_export()
        elif self.studies.exporting or (self.studying and self.studies.busy):
            self.studies.cancel()
        else:
            self.maximised = False
            self.focus_panel("problem")

    def play(self, on: bool) -> None:
        if on:
            self.after("frame", _FRAME, self._next_frame)
        else:
            self.window.call_off("frame")

    async def press(self, event: events.Key) -> None:
        before, self.notice = self.live.revision, ("", "")
        for form in self.forms.values():
            form.error = ""
        key = event.character if event.is_printable and event.key != "space" else event.key
        self.after("autosave", _AUTOSAVE, self._keep)
        if self.window.call_off(animation.TIMER):
            self.say("The animation has stopped; u goes back to before it.")
        elif self.dialog.prompt:
            await self.dialog.press(event)
        elif run := actions.find(key or "", self.focus_on, self.studying):
            try:
                run(self)
            except InputError as error:
                self._refuse(error)
            except OSError as error:
                self.say(cause_of(error), BAD)
        self._request()
        if not (self.camera.held and self.live.revision > before):
            self.repaint()
        elif not self.window.awaits("nudged"):  # a quick answer repaints all, and is not held up
            self.after("nudged", _QUICK, lambda: self.repaint("header", "footer", self.focus_on))

    def _refuse(self, error: InputError) -> None:
        if error.key and self.focus_on in self.forms:
            self.form.error = error.cause if error.key == self.form.field.key else str(error)
        else:
            self.say(error.cause, WARY)

    def _request(self) -> None:
        view, self.camera.methods = self.camera.view, methods_on(self.session)
        self.camera.dimension = self.session.problem.dimension
        wanted = extras(self.session, view, self.camera.zoom, self.camera.pair[0])
        self.link.want(self.session, wanted, view.needs)
        if self.session.study is None:
            self.studies.forget()
        elif self.studying and not self.camera.held:  # so that other views keep all the cores
            self.studies.want(self.session)

    def _heard_of_study(self) -> None:
        self._request()
        self.repaint("header", *["plot"] * self.studying)

    def _heard(self, answered: bool) -> None:
        if answered or not self.camera.has_drawn:  # the plot panel then shows the progress
            self.repaint()
        else:
            self.repaint("header")

    def _keep(self) -> None:
        try:
            self.draft.keep(self.outlook)
        except OSError as error:
            if self._autosaves:  # once, or it would hide every other message
                self.say(f"Autosave failed: {cause_of(error)}. s saves.", BAD)
            self._autosaves = False
        else:
            self._autosaves = True

    def _release(self) -> None:
        self.camera.held = False
        self._request()
        self.repaint()

    def _next_frame(self) -> None:
        result = self.live.result
        self.play(bool(result and self.camera.step(1, result)) or not self.live.finished)
        self.repaint("plot")
