"""Paths as the user types and reads them."""

import os
from pathlib import Path

from sgdtui.errors import InputError


def working_folder() -> Path:
    """If it has been removed under the app, the home folder takes its place."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        os.chdir(Path.home())
        return Path.cwd()


def typed_path(text: str) -> Path:
    if not text.strip():
        raise InputError("", "type a name")
    return Path(os.path.expanduser(text.strip()))


def shortest(file: Path, home: bool = True) -> str:
    """From the working folder or, with `home`, from ~, if the file lies under it."""
    for base, lead in ((working_folder(), ""), *[(Path.home(), "~/")] * home):
        if file.is_relative_to(base):
            return lead + str(file.relative_to(base))
    return str(file)
