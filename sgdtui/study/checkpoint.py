"""The finished points of an unfinished study, on disk.

Each run appends to a file of its own, so runs and shards never share one, and a record that a
kill has torn is always the last of its file. Nothing here is ever run as code when it is read.
"""

import hashlib
import json
import os
import struct
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydantic_core import from_json  # three times as quick as json.loads

from sgdtui.arrays import Mask
from sgdtui.atomic import replacing
from sgdtui.law import Marginal
from sgdtui.session import Session, to_toml
from sgdtui.session.files import identity
from sgdtui.study.records import SCALARS, Point, Row
from sgdtui.version import __version__

_PREFIX = "unfinished-study-"
_HEAD = struct.Struct("<III")  # the point's number, and the length of its text and of its arrays
_SUM = struct.Struct("<I")
_SMALL = 1 << 20  # bytes. A torn head may ask for far more than there is
_SYNC_SECONDS = 2.0  # what a power cut may cost; a killed process loses nothing that was written


def checkpoints(folder: Path) -> list[Path]:
    """Those in a folder, of whichever session."""
    return sorted(folder.glob(_PREFIX + "[0-9a-f]" * 16))


def place_of(session: Session, folder: Path) -> Path:
    """Named after all that decides the numbers, so that another session's points are never read."""
    document = {k: v for k, v in session.document.items() if k not in ("title", "notes")}
    text = f"{__version__} {Row._fields} {identity(replace(session, document=document))}"
    return folder / f"{_PREFIX}{hashlib.sha256(text.encode()).hexdigest()[:16]}"


class Checkpoint:
    """Only where each point lies is kept in memory."""

    def __init__(self, session: Session, folder: Path) -> None:
        assert session.study is not None
        self._session, self.place = session, place_of(session, folder)
        self._files: list[Path] = []
        self._where = np.full((session.study.size, 2), -1)  # the file, and the offset in it

    @property
    def finished(self) -> Mask:
        return np.asarray(self._where[:, 0] >= 0)

    def scan(self) -> None:
        """Find the points that earlier runs have left."""
        for file in sorted(self.place.glob("*.points")):
            with file.open("rb") as stream:
                offset = 0
                while (record := _read(stream)) and record[0] < len(self._where):
                    self._where[record[0]] = len(self._files), offset
                    offset = stream.tell()
            self._files.append(file)

    def discard(self, writer: str) -> None:
        for file in self.place.glob(f"{writer}.*.points"):
            file.unlink(missing_ok=True)

    @contextmanager
    def appending(self, writer: str) -> Iterator[Callable[[Iterable[Point]], None]]:
        """A function that stores points. Nothing is made on disk until the first one comes."""
        stream: BinaryIO | None = None
        synced = time.monotonic()

        def store(points: Iterable[Point]) -> None:
            nonlocal stream, synced
            for point in points:
                stream = stream or stack.enter_context(self._begin(writer))
                offset = stream.tell()
                stream.write(_encoded(point))
                self._where[point.number] = len(self._files) - 1, offset
            if stream:
                stream.flush()
            if stream and time.monotonic() > synced + _SYNC_SECONDS:
                os.fsync(stream.fileno())
                synced = time.monotonic()

        with ExitStack() as stack:
            yield store

    def __iter__(self) -> Iterator[Point]:
        return self.read(range(len(self._where)))

    def read(self, points: Iterable[int]) -> Iterator[Point]:
        """The points with these numbers, which must have finished."""
        with ExitStack() as stack:
            opened = -1
            for point in points:
                file, offset = self._where[point].tolist()
                if file != opened:
                    stack.close()
                    stream, opened = stack.enter_context(self._files[file].open("rb")), file
                stream.seek(offset)
                if not (record := _read(stream)):
                    raise OSError(f"{self._files[file]} changed while it was being read")
                yield _decoded(*record)

    def _begin(self, writer: str) -> BinaryIO:
        self.place.mkdir(exist_ok=True)
        with replacing(self.place / "session.toml") as stream:  # to show whose points these are
            stream.write(to_toml(self._session).encode())
        self._files.append(self.place / f"{writer}.{os.urandom(8).hex()}.points")
        return self._files[-1].open("xb")


def _encoded(point: Point) -> bytes:
    cells = [law and len(law.mass) for law in point.marginals]
    text = json.dumps([point.rows, cells, *point[3:]], separators=(",", ":")).encode()
    arrays = b"".join(
        each.astype("<f8").tobytes()
        for law in filter(None, point.marginals)
        for each in (law.edges, law.mass)
    )
    record = _HEAD.pack(point.number, len(text), len(arrays)) + text + arrays
    return record + _SUM.pack(zlib.crc32(record))


def _read(stream: BinaryIO) -> tuple[int, bytes, bytes] | None:
    """The next record, or None at the end of those that are whole."""
    head = stream.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    number, text, arrays = _HEAD.unpack(head)
    if text + arrays > _SMALL and text + arrays > os.fstat(stream.fileno()).st_size:
        return None
    body = stream.read(text + arrays)
    if stream.read(_SUM.size) != _SUM.pack(zlib.crc32(body, zlib.crc32(head))):
        return None
    return number, body[:text], body[text:]


def _decoded(number: int, text: bytes, arrays: bytes) -> Point:
    rows, cells, traps, minimisers, *rest = from_json(text)
    numbers = np.frombuffer(arrays, "<f8")
    marginals: list[Marginal | None] = []
    for count in cells:
        marginals.append(count and Marginal(numbers[: count + 1], numbers[count + 1 :][:count]))
        numbers = numbers[2 * count + 1 if count else 0 :]
    rows = tuple(Row._make([*row[:SCALARS], *map(tuple, row[SCALARS:])]) for row in rows)
    return Point(number, rows, tuple(marginals), tuple(map(tuple, traps)), tuple(minimisers), *rest)
