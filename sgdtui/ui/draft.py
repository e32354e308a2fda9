"""The session being edited: its file, what is saved of it, and its history."""

import os
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from sgdtui.atomic import replacing
from sgdtui.session import Session, to_toml
from sgdtui.session.keys import Document
from sgdtui.session.schema import validate

_HISTORY = 200


class Draft:
    def __init__(self, session: Session, name: str, path: Path | None) -> None:
        self.session, self.name, self.path = session, name, path
        self._saved = session.document
        self._on_disk = _content(path)
        self._past: deque[Document] = deque(maxlen=_HISTORY)
        self._future: deque[Document] = deque()

    @property
    def unsaved(self) -> bool:
        return self.session.document != self._saved

    def edit(self, changes: Mapping[str, Any], merge: bool = False) -> None:
        """Raises InputError, and then nothing changes. With `merge`, it joins the last edit."""
        before, self.session = self.session, self.session.edit(changes)
        if not merge:
            self._past.append(before.document)
        self._future.clear()

    def undo(self) -> bool:
        return self._travel(self._past, self._future)

    def redo(self) -> bool:
        return self._travel(self._future, self._past)

    def loss_on_saving(self, path: Path) -> str:
        """What saving there would destroy, if anything."""
        content = _content(path)
        if not os.path.exists(path) or content == to_toml(self.session, path.parent).encode():
            return ""
        if self.path is None or path.resolve() != self.path.resolve():
            return f"{path} exists."
        if content != self._on_disk:
            return f"{path} has changed on disk."
        comments = (content or b"").count(b"#") > repr(self._saved).count("#")
        return f"{path} has comments, which saving drops." if comments else ""

    def save(self, path: Path) -> None:
        """Raises OSError."""
        content = to_toml(self.session, path.parent).encode()
        with replacing(path) as stream:
            stream.write(content)
        self.name, self.path = path.stem, path
        self._saved, self._on_disk = self.session.document, content

    def rescue(self) -> Path:
        """Save where nothing can be overwritten, and return the file. Raises OSError."""
        rescue_folder().mkdir(parents=True, exist_ok=True)
        file = (
            rescue_folder()
            / f"{self.name[:40]}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.toml"
        )
        self.save(file)
        return file

    def _travel(self, source: deque[Document], target: deque[Document]) -> bool:
        if not source:
            return False
        target.append(self.session.document)
        self.session = validate(source.pop())
        return True


def rescue_folder() -> Path:
    return user_state_path("sgdtui") / "unsaved"


def _content(path: Path | None) -> bytes | None:
    try:
        return path.read_bytes() if path and os.path.isfile(path) else None
    except OSError:
        return None
