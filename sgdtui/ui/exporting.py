"""The actions that hand work out: the results, the plot on screen, and the command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sgdtui import export
from sgdtui.errors import InputError
from sgdtui.extras import require_extra
from sgdtui.figures.diagrams import GALLERY
from sgdtui.figures.figure import Figure, NothingToDraw
from sgdtui.figures.views import solver_styles
from sgdtui.ui.command import export_command
from sgdtui.ui.dialog import Ask, Confirm, Page
from sgdtui.ui.messages import Export, Picture, refusal
from sgdtui.ui.places import shortest, typed_path, working_folder
from sgdtui.ui.text import BAD, wrap

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

_SIZE = (700, 500)  # of a picture, in points that can be told apart


def show_command(shell: Shell) -> None:
    draft = shell.draft
    source = shortest(draft.path, home=False) if draft.path else draft.name
    shell.command = command = export_command(shell.session, source, f"{draft.name}-results")
    shell.window.copy_to_clipboard(command)
    advice = (
        "Add --format csv,npz,png,pdf for pictures. The command has gone to the clipboard, "
        "if the terminal allows that, and is printed when you quit."
    )
    shell.dialog.open(
        Page("Redo this", lambda width: [*wrap(command, width, "bold"), [], *wrap(advice, width)])
    )


def export_results(shell: Shell, pictures: bool = False) -> None:
    _require_idle(shell)
    session, formats = shell.session, (*export.FORMATS, *export.PICTURES * pictures)

    def start(folder: Path, force: bool) -> None:
        job = Export(session, folder.absolute(), force, formats)
        if session.study is None:
            shell.link.export(job)
            return
        try:  # now, and not after a long study
            export.prepare(session, folder, formats, force)
        except (InputError, OSError) as error:
            shell.say(refusal(error).message, BAD)
        else:
            picked = shell.explorer.picked if shell.studies.holds(session) else ()
            shell.studies.export(job._replace(picked=tuple(picked)))

    def submit(text: str) -> None:
        folder = typed_path(text)
        found = export.existing(folder, session, formats)
        if not found:
            start(folder, force=False)
            return
        names = ", ".join(file.name for file in found[:6]) + " and more" * (len(found) > 6)
        answers = {"y": ("replace them", lambda: start(folder, force=True))}
        shell.dialog.open(Confirm("Replace?", f"{folder} already holds {names}.", answers))

    what = "CSV, NPZ, PNG, PDF" if pictures else "CSV, NPZ"
    advice = f"A folder for the {'study’s ' * bool(session.study)}{what} and summary files"
    advice += f", from {working_folder()}" + "\nE in place of e adds pictures." * (not pictures)
    shell.dialog.open(Ask("Export to", submit, f"{shell.draft.name}-results", advice))


def save_picture(shell: Shell) -> None:
    require_extra("plot", "A picture")
    _require_idle(shell)

    def submit(text: str) -> None:
        file = typed_path(text)
        if file.suffix[1:] not in export.PICTURES:
            raise InputError("", "the name must end in .pdf or .png")
        try:
            job = Picture(_figure(shell), file.absolute())
        except NothingToDraw as reason:
            raise InputError("", str(reason)) from None
        if os.path.exists(file):
            answers = {"y": ("overwrite it", lambda: shell.link.export(job))}
            shell.dialog.open(Confirm("Overwrite?", f"{file} exists.", answers))
        else:
            shell.link.export(job)

    name = f"{shell.draft.name}-{shell.camera.view.name.lower()}.pdf"
    advice = f"A PDF or PNG file, from {working_folder()}"
    shell.dialog.open(Ask("Save this plot as", submit, name, advice))


def _require_idle(shell: Shell) -> None:
    if shell.exporting:
        raise InputError("", "An export is running; Esc cancels it.")


def _figure(shell: Shell) -> Figure:
    """Never of an answer that is still on its way: a picture could not show that."""
    if shell.studying:
        scene, explorer = shell.scene, shell.explorer
        if not (scene and scene.study.final and shell.studies.holds(shell.session)):
            raise NothingToDraw("there is no finished study yet")
        if (name := explorer.diagram(scene)) == GALLERY:
            raise NothingToDraw("E exports the gallery")
        return explorer.figure(scene, name, *_SIZE, name in explorer.logs)
    live, camera = shell.live, shell.camera
    if live.fault or not (live.finished and live.result):
        raise NothingToDraw(live.fault or "not solved yet; press Enter again when it is")
    return camera.figure(camera.plots[0], live.result, _SIZE, solver_styles(shell.session))
