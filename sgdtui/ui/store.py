"""What the app keeps between runs: each instance's unsaved work, and the recent files."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from sgdtui.atomic import replacing
from sgdtui.errors import InputError

_RECENT = 8


class Autosave:
    """One draft's own file. Its name is random, since nodes that share a home reuse process ids."""

    def __init__(self, name: str, taken_from: Path | None = None) -> None:
        stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"
        self.file = _home() / "unsaved" / f"{name[:40]}-{stamp}.toml"
        self._taken_from = taken_from
        self._written: bytes | None = None

    def keep(self, content: bytes) -> None:
        """Raises OSError."""
        if content != self._written or not self.file.exists():
            _write(self.file, content)
            self._written = content
            self._let_go()

    def drop(self) -> None:
        """Raises OSError."""
        if self._written:
            self.file.unlink(missing_ok=True)
        self._written = None
        self._let_go()

    def _let_go(self) -> None:
        if self._taken_from:
            self._taken_from.unlink(missing_ok=True)
            self._taken_from = None


def keep_last(content: bytes, chosen: bool) -> None:
    """A session that ended with nothing to lose: by choice, or cut off. Raises OSError."""
    _write(_home() / ("closed.toml" if chosen else "cut-off.toml"), content)


def unsaved() -> list[Path]:
    return _newest_first(list(_home().glob("unsaved/*.toml")))


def holds(file: Path) -> bool:
    return _home().resolve() in file.resolve().parents


def to_resume() -> Path:
    """The newest work that was cut off, or else the last that was closed.

    Its app may still run: a server can take hours to notice that a connection has dropped.
    """
    for files in ([*unsaved(), _home() / "cut-off.toml"], [_home() / "closed.toml"]):
        if found := _newest_first(files):
            return found[0]
    raise InputError("--resume", "there is no session to resume")


def remember(file: Path) -> None:
    """A link for each file, so that instances never rewrite one another's list."""
    target = file.resolve()
    link = _home() / "recent" / hashlib.sha256(bytes(target)).hexdigest()[:16]
    with suppress(OSError):  # the list is only a convenience
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        for old in _recent_links()[_RECENT:]:
            old.unlink()


def recent() -> list[Path]:
    return [link.resolve() for link in _recent_links() if os.path.isfile(link)]


def changed_at(file: Path) -> float:
    """0 for a file that has gone, as another instance's may at any moment."""
    try:
        return file.lstat().st_mtime
    except OSError:
        return 0.0


def _recent_links() -> list[Path]:
    return _newest_first(list(_home().glob("recent/*")))


def _newest_first(files: list[Path]) -> list[Path]:
    return sorted(filter(changed_at, files), key=changed_at, reverse=True)


def _write(file: Path, content: bytes) -> None:
    _home().mkdir(mode=0o700, parents=True, exist_ok=True)
    file.parent.mkdir(exist_ok=True)
    with replacing(file) as stream:
        stream.write(content)


def _home() -> Path:
    return user_state_path("sgdtui")
