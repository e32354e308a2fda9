"""The actions that open, save, export and quit. None loses anything unasked."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from sgdtui import export
from sgdtui.errors import InputError
from sgdtui.session import examples, load
from sgdtui.session.files import locate
from sgdtui.ui.dialog import Ask, Choice, Confirm, matching
from sgdtui.ui.draft import Draft, rescue_folder
from sgdtui.ui.text import BAD
from sgdtui.ui.worker import Export, refusal

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

Then = Callable[[], None]


def save(shell: "Shell", then: Then = lambda: None) -> None:
    if shell.draft.path is None:
        save_as(shell, then)
    else:
        _save(shell, shell.draft.path, then)


def save_as(shell: "Shell", then: Then = lambda: None) -> None:
    def submit(text: str) -> None:
        path = _path(text)
        if os.path.isdir(path):
            raise InputError("", f"{path} is a folder; add a file's name")
        _save(shell, path if path.suffix else path.with_suffix(".toml"), then)

    name = str(shell.draft.path or f"{shell.draft.name}.toml")
    shell.dialog.open(Ask("Save as", submit, name, f"A file, from {os.getcwd()}"))


def open_session(shell: "Shell", start: str = "") -> None:
    built_in = [Choice(name, load(file).title) for name, file in examples().items()]
    folder = rescue_folder()
    rescued = [Choice(f"{folder}/", "unsaved edits, rescued")] if os.path.isdir(folder) else []
    known = matching(built_in + rescued)

    def choices(text: str) -> list[Choice]:
        found = _files(text) if "/" in text else known(text) + _files(text)
        return sorted(found, key=lambda choice: choice.value != text.strip())

    def submit(text: str) -> None:
        if text.endswith("/") and os.path.isdir(_path(text)):
            open_session(shell, text)
            return
        file = locate(text.strip())
        draft = Draft(load(file), file.stem, None if file in examples().values() else file)
        _leave(shell, "Open", "y", lambda: shell.adopt(draft))

    advice = "An example, or the path of a session file. Tab completes."
    shell.dialog.open(Ask("Open", submit, start, advice, choices, replaces=False))


def export_results(shell: "Shell", pictures: bool = False) -> None:
    if shell.exporting:
        raise InputError("", "An export is running; Esc cancels it.")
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
        folder = _path(text)
        found = export.existing(folder, session, formats)
        if not found:
            start(folder, force=False)
            return
        names = ", ".join(file.name for file in found[:6]) + " and more" * (len(found) > 6)
        answers = {"y": ("replace them", lambda: start(folder, force=True))}
        shell.dialog.open(Confirm("Replace?", f"{folder} already holds {names}.", answers))

    what = "CSV, NPZ, PNG, PDF" if pictures else "CSV, NPZ"
    advice = f"A folder for the {'study’s ' * bool(session.study)}{what} and summary files"
    advice += f", from {os.getcwd()}" + "\nE in place of e adds pictures." * (not pictures)
    shell.dialog.open(Ask("Export to", submit, f"{shell.draft.name}-results", advice))


def quit_app(shell: "Shell") -> None:
    def leave() -> None:
        _leave(shell, "Quit", "qy", shell.exit)

    if shell.exporting:
        shell.dialog.open(Confirm("Quit?", "An export is running.", {"qy": ("abandon it", leave)}))
    else:
        leave()


def _leave(shell: "Shell", verb: str, keys: str, then: Then) -> None:
    if not shell.draft.unsaved:
        then()
        return
    answers = {
        keys: (f"{verb.lower()} without saving", then),
        "s": ("save first", lambda: save(shell, then)),
    }
    shell.dialog.open(Confirm(f"{verb}?", f"{shell.draft.name} has unsaved changes.", answers))


def _save(shell: "Shell", path: Path, then: Then) -> None:
    def write() -> None:
        try:
            shell.draft.save(path)
        except OSError as error:
            shell.say(f"Not saved: {path}: {error.strerror}. S saves elsewhere.", BAD)
        else:
            shell.say(f"Saved {path}")
            then()

    if loss := shell.draft.loss_on_saving(path):
        answers = {"y": ("overwrite it", write), "s": ("save as", lambda: save_as(shell, then))}
        shell.dialog.open(Confirm("Overwrite?", loss, answers))
    else:
        write()


def _path(text: str) -> Path:
    if not text.strip():
        raise InputError("", "type a name")
    return Path(os.path.expanduser(text.strip()))


def _files(text: str) -> list[Choice]:
    """The session files and folders that the text could be the start of."""
    folder, stem = os.path.split(text.strip())
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:
            found = [
                (entry.is_dir(), os.path.join(folder, entry.name))
                for entry in entries
                if entry.name.startswith(stem)
                and (stem or not entry.name.startswith("."))
                and (entry.is_dir() or entry.name.endswith(".toml") or entry.name == stem)
            ]
    except OSError:
        return []
    return [
        Choice(f"{x}/", "folder") if is_dir else Choice(x, "file") for is_dir, x in sorted(found)
    ]
