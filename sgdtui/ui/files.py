"""The actions that open, save and quit. None loses anything unasked."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sgdtui.errors import InputError
from sgdtui.session import examples, load
from sgdtui.session.files import read
from sgdtui.ui import edits, store
from sgdtui.ui.dialog import Ask, Choice, Confirm, matching
from sgdtui.ui.draft import Draft
from sgdtui.ui.places import shortest, typed_path, working_folder
from sgdtui.ui.text import BAD

if TYPE_CHECKING:
    from sgdtui.ui.shell import Shell

Then = Callable[[], None]


def save(shell: Shell, then: Then = lambda: None) -> None:
    if shell.draft.path is None:
        save_as(shell, then)
    else:
        _save(shell, shell.draft.path, then)


def save_as(shell: Shell, then: Then = lambda: None) -> None:
    def submit(text: str) -> None:
        path = typed_path(text)
        if os.path.isdir(path):
            raise InputError("", f"{path} is a folder; add a file's name")
        _save(shell, path if path.suffix else path.with_suffix(".toml"), then)

    name = shortest(shell.draft.path) if shell.draft.path else f"{shell.draft.name}.toml"
    shell.dialog.open(Ask("Save as", submit, name, f"A file, from {working_folder()}"))


def open_session(shell: Shell, start: str = "") -> None:
    rescued = [x for x in store.unsaved() if x != shell.draft.autosave.file]
    kept = {f"unsaved: {file.stem}": file for file in rescued}
    known = matching(
        [
            *(Choice(x, f"edited {_when(file)}", _notes(file)) for x, file in kept.items()),
            *(Choice(shortest(file), "recent", _notes(file)) for file in store.recent()),
            *(Choice(x, _text(file, "title"), _notes(file)) for x, file in examples().items()),
        ]
    )

    def choices(text: str) -> list[Choice]:
        found = _files(text) + known(text) if "/" in text else known(text) + _files(text)
        once = {choice.value: choice for choice in found}.values()
        return sorted(once, key=lambda choice: choice.value != text.strip())

    def submit(text: str) -> None:
        if os.path.isdir(typed_path(text)) and text.strip() not in examples():
            open_session(shell, os.path.join(text.strip(), ""))
            return
        draft = Draft.open(kept.get(text, text.strip()))
        _leave(shell, "Open", "y", lambda: shell.adopt(draft))

    advice = "An example, a recent file or a path. Tab completes."
    shell.dialog.open(Ask("Open", submit, start, advice, choices, replaces=False))


def new_session(shell: Shell) -> None:
    def submit(text: str) -> None:
        losses = [each.strip() for each in text.split(";") if each.strip()]
        if not losses:
            raise InputError("", "type at least one loss")
        blank = load({"problem": {"losses": ["x^2"]}, "parameters": {"eta": 0.1}})
        draft = Draft(blank, "untitled", None)
        draft.edit(edits.with_losses(blank, losses))
        _leave(shell, "Start", "y", lambda: shell.adopt(draft))

    advice = "Its losses, as formulas in x with ; between them. A new name becomes a parameter."
    shell.dialog.open(
        Ask("New session", submit, "(x^2-1)^2/4 + 0.3*x; (x^2-1)^2/4 - 0.3*x", advice)
    )


def quit_app(shell: Shell) -> None:
    def leave() -> None:
        _leave(shell, "Quit", "qy", shell.window.leave)

    if shell.exporting:
        shell.dialog.open(Confirm("Quit?", "An export is running.", {"qy": ("abandon it", leave)}))
    else:
        leave()


def _leave(shell: Shell, verb: str, keys: str, then: Then) -> None:
    if not shell.draft.unsaved:
        then()
        return
    answers = {
        keys: (f"{verb.lower()} without saving", then),
        "s": ("save first", lambda: save(shell, then)),
    }
    shell.dialog.open(Confirm(f"{verb}?", f"{shell.draft.name} has unsaved changes.", answers))


def _save(shell: Shell, path: Path, then: Then) -> None:
    def write() -> None:
        try:
            shell.draft.save(path, shell.outlook)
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


def _when(file: Path) -> str:
    return time.strftime("%a %d %b %H:%M", time.localtime(store.changed_at(file)))


def _text(file: Path, key: str) -> str:
    try:
        return str(read(file).get(key, "")) if os.path.isfile(file) else ""
    except InputError as error:
        return error.cause


def _notes(file: Path) -> Callable[[], str]:
    return partial(_text, file, "notes")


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
        Choice(f"{x}/", "folder") if is_dir else Choice(x, "file", _notes(typed_path(x)))
        for is_dir, x in sorted(found + [(True, os.path.join(folder, ".."))] * (not stem))
    ]
