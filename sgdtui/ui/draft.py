"""The session being edited: its file, what is saved of it, and its history."""

import hashlib
import os
import tomllib
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

import tomli_w

from sgdtui.atomic import replacing
from sgdtui.errors import InputError, printable
from sgdtui.session import Session, examples, load, to_toml
from sgdtui.session.files import VIEW, locate, read
from sgdtui.session.keys import Document
from sgdtui.session.model import validate
from sgdtui.session.wording import checked
from sgdtui.ui import store
from sgdtui.ui.outlook import Origin, Outlook

_HISTORY = 200


class Draft:
    def __init__(self, session: Session, name: str, path: Path | None) -> None:
        """`path` is None for an example."""
        self.session, self.name, self.path = session, name, path
        self.outlook: Outlook | None = None  # as its file had it
        self.remark = ""  # for the user, on opening
        self.autosave = store.Autosave(name)
        self._saved: Document | None = session.document
        self._on_disk = _digest(_content(path))
        self._past: deque[Document] = deque(maxlen=_HISTORY)
        self._future: deque[Document] = deque()

    @classmethod
    def open(cls, source: str | Path, changes: Mapping[str, Any] | None = None) -> Draft:
        """An example, a file, or an autosave as the session that it was. Raises InputError."""
        file = locate(source)
        is_file = file not in examples().values()
        draft = cls(load(file, **changes or {}), file.stem, file.absolute() if is_file else None)
        try:
            if os.path.isfile(file) and (table := read(file).get(VIEW)):
                draft.outlook = checked(Outlook, table, VIEW, {})
        except InputError as error:
            draft.remark = f"The saved view was left aside: {error}"
        if draft.outlook and draft.outlook.origin and store.holds(file):
            draft._continue(draft.outlook.origin, file)
        elif is_file:
            store.remember(file)
        return draft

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
        if not os.path.exists(path):
            return ""
        if self.path is None or path.resolve() != self.path.resolve():
            return f"{path} exists."
        if _digest(content := _content(path)) != self._on_disk:
            return f"{path} has changed on disk."
        return f"{path} has comments, which saving drops." if _has_comments(content) else ""

    def save(self, path: Path, outlook: Outlook) -> None:
        """Raises OSError."""
        content = self._text(path.parent, outlook)
        with replacing(path) as stream:
            stream.write(content)
        self.name, self.path = path.stem, path.absolute()
        self._saved, self._on_disk = self.session.document, _digest(content)
        store.remember(path)

    def keep(self, outlook: Outlook) -> None:
        """Bring the autosave up to date. Raises OSError."""
        if self.unsaved:
            self.autosave.keep(self._resumable(outlook))
        else:
            self.autosave.drop()

    def close(self, outlook: Outlook, chosen: bool) -> None:
        """Leave what `--resume` needs. `chosen` is whether the user was asked. Raises OSError."""
        if self.unsaved and not chosen:
            self.keep(outlook)
        else:
            self.autosave.drop()  # first, since it may have been resumed from the same file
            store.keep_last(self._resumable(outlook), chosen)

    def _continue(self, origin: Origin, file: Path) -> None:
        self.name, self._on_disk = origin.name.replace("/", "-"), origin.digest
        self.path = Path(os.fsdecode(unquote_to_bytes(origin.path))) if origin.path else None
        self._saved = None if origin.unsaved else self._saved
        self.autosave = store.Autosave(self.name, taken_from=file)
        self.remark = f"Resumed {self.name}{', with its unsaved edits' * origin.unsaved}."

    def _resumable(self, outlook: Outlook) -> bytes:
        origin = Origin(
            name=printable(self.name),
            path=quote(bytes(self.path.absolute())) if self.path else "",
            digest=self._on_disk,
            unsaved=self.unsaved,
        )
        return self._text(None, outlook.model_copy(update={"origin": origin}))

    def _text(self, folder: Path | None, outlook: Outlook) -> bytes:
        table = outlook.model_dump(exclude_defaults=True)
        view = "\n" + tomli_w.dumps({VIEW: table}) if table else ""
        return (to_toml(self.session, folder) + view).encode()

    def _travel(self, source: deque[Document], target: deque[Document]) -> bool:
        if not source:
            return False
        target.append(self.session.document)
        self.session = validate(source.pop())
        return True


def _content(path: Path | None) -> bytes:
    with suppress(OSError):
        if path and os.path.isfile(path):
            return path.read_bytes()
    return b""


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _has_comments(content: bytes) -> bool:
    """A # that is in no key or value starts a comment."""
    text = content.decode("utf-8-sig", errors="replace")
    try:
        return text.count("#") > repr(tomllib.loads(text)).count("#")
    except ValueError:
        return "#" in text
