"""The plot on screen as a picture for a paper, with its zoom, scales and pins."""

import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from sgdtui.errors import InputError
from sgdtui.export import PICTURES
from sgdtui.extras import require_extra
from sgdtui.figures.diagrams import GALLERY
from sgdtui.figures.figure import Figure, NothingToDraw
from sgdtui.ui.dialog import Ask, Confirm
from sgdtui.ui.files import typed_path
from sgdtui.ui.messages import Picture
from sgdtui.ui.plots import solver_styles

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

_SIZE = (700, 500)


def save_picture(shell: "Shell") -> None:
    require_extra("plot", "A picture")
    if shell.exporting:
        raise InputError("", "An export is running; Esc cancels it.")

    def submit(text: str) -> None:
        file = typed_path(text)
        if file.suffix[1:] not in PICTURES:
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
    advice = f"A PDF or PNG file, from {os.getcwd()}"
    shell.dialog.open(Ask("Save this plot as", submit, name, advice))


def _figure(shell: "Shell") -> Figure:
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
    figure = camera.figure(camera.plots[0], live.result, _SIZE, solver_styles(shell.session))
    return replace(figure, title=re.sub(r", \d+/\d+$", "", figure.title))  # paper has no next
