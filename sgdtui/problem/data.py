"""A table of data, as it stood when it was read. A session holds it in place of its path."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.errors import shortened
from sgdtui.problem.fields import to_number

MAX_ROWS = 10_000_000
MAX_COLUMNS = 4096
MAX_VALUES = 100_000_000


@dataclass(frozen=True)
class Fault:
    """Why a column cannot be used. It stops nothing until a formula names that column."""

    row: int
    cause: str


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    readings: Mapping[str | None, Array | Fault]  # by decimal mark, where that matters; else None
    labels: Indices | Fault | None = None  # equal for equal text; None where it holds only numbers
    texts: Mapping[int, str] = field(default_factory=dict)  # inline cells that may be formulas


@dataclass(frozen=True, eq=False)
class Data:
    """Equal where the contents and their source are. Methods raise ValueError, naming the cell."""

    columns: tuple[Column, ...]
    rows: int
    digest: str
    path: Path | None = None  # absolute; None for an inline table
    written: str = ""  # the path as it was typed
    lines: Indices | None = None  # in the file: of the header, and then of each row
    content: bytes = b""  # of the file, for an export to copy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and (self.digest, self.path) == (other.digest, other.path)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Data({self.written!r}, {self.rows} rows, digest {self.digest})"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns if column.name]

    @property
    def typed(self) -> str | dict[str, list[float | str]]:
        """What a session file says: the path, or the table itself."""
        return self.written or {column.name: _cells(column) for column in self.columns}

    def find(self, name: str) -> int | None:
        """The column that a name means: the one spelt so, or else the one spelt nearly so."""
        near = self._by_key.get(identifier(name).casefold(), [])
        found = [place for place in near if self.columns[place].name == name] or near
        if len(found) > 1:
            which = " and ".join(f"{n + 1} ({self.columns[n].name!r})" for n in found[:2])
            raise ValueError(f"{name!r} could mean columns {which}; rename one of them")
        return found[0] if found else None

    def numbers(self, place: int, decimal: str | None, parameters: Mapping[str, float]) -> Array:
        column = self.columns[place]
        values = column.readings.get(decimal, column.readings[None])
        if isinstance(values, Fault):
            raise self._error(column, values)
        values = values.copy() if column.texts else values
        for row, text in column.texts.items():
            try:
                values[row] = to_number(text, parameters)
            except ValueError:
                raise self._error(column, not_a_number(row, text)) from None
        return values

    def groups(self, place: int) -> Indices:
        """For each row, a number for its value there. They count up in order of appearance."""
        column = self.columns[place]
        labels = column.readings[None] if column.labels is None else column.labels
        if isinstance(labels, Fault):
            raise self._error(column, labels)
        _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[codes]

    def where(self, row: int) -> str:
        if self.lines is None:
            return f"row {row + 1}"
        return f"{self.path.name if self.path else ''}, line {self.lines[row + 1]} (row {row + 1})"

    def _error(self, column: Column, fault: Fault) -> ValueError:
        name = shortened(column.name)
        return ValueError(f"{self.where(fault.row)}, column {name!r}: {fault.cause}")

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, column in enumerate(self.columns):
            places.setdefault(identifier(column.name).casefold(), []).append(place)
        return places | {"": []}


def identifier(name: str) -> str:
    """A column's name as a formula can spell it: `Petal width (cm)` is `Petal_width_cm`."""
    plain = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name)))
    return f"_{plain}" if plain[:1].isdigit() else plain


def not_a_number(row: int, text: str) -> Fault:
    if not text.strip():
        return Fault(row, "the value is missing; fill it in, or remove the row")
    return Fault(row, f"{shortened(text)!r} is not a finite number; correct it, or remove the row")


def require_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise ValueError(f"may have at most {limit:,} {what}, not {count:,}")


def inline(table: Mapping[Any, Any]) -> Data:
    """The data in a table of lists or arrays, one for each column. Raises ValueError."""
    for name, cells in table.items():
        is_list = isinstance(cells, list | tuple | range) or getattr(cells, "ndim", 0) == 1
        if not is_list:
            raise ValueError(f"column {shortened(str(name))!r} must be a list, as in [1, 2, 3]")
    lengths = {len(cells): shortened(str(name)) for name, cells in table.items()}
    if len(lengths) > 1:
        counts = [f"{name!r} has {count:,}" for count, name in lengths.items()]
        raise ValueError(f"columns must have equally many values; {' and '.join(counts[:2])}")
    if not (rows := max(lengths, default=0)):
        raise ValueError("has no rows; write columns, as in { t = [0, 1], y = [1, 3] }")
    require_size(rows, len(table))
    columns = tuple(_inline_column(str(name), cells) for name, cells in table.items())
    digest = blake2b(digest_size=16)
    for column in columns:
        digest.update(ascii((column.name, column.texts)).encode())
        digest.update(np.asarray(column.readings[None]).tobytes())
    return Data(columns, rows, digest.hexdigest())


def _inline_column(name: str, cells: Any) -> Column:
    if getattr(getattr(cells, "dtype", None), "kind", "O") in "biuf":
        values = np.array(cells, float)
    else:
        values = np.array([_plain_number(cell) for cell in cells])
    odd = np.flatnonzero(~np.isfinite(values)).tolist()
    cells = list(cells) if odd else cells
    texts = {row: "" if cells[row] is None else str(cells[row]) for row in odd}
    if not texts:
        return Column(name, {None: values})
    words = [texts.get(row, repr(value)).strip() for row, value in enumerate(values.tolist())]
    missing = [row for row, text in texts.items() if text.strip() in ("", "nan")]
    labels = not_a_number(missing[0], "") if missing else np.unique(words, return_inverse=True)[1]
    return Column(name, {None: values}, labels, texts)


def _plain_number(cell: Any) -> float:
    is_number = isinstance(cell, int | float | np.integer | np.floating)
    return float(cell) if is_number and abs(cell) < 1e308 else np.nan


def _cells(column: Column) -> list[float | str]:
    values = np.asarray(column.readings[None]).tolist()
    whole = all(abs(value) < 1e15 and value.is_integer() for value in values)
    return [column.texts.get(row, int(x) if whole else x) for row, x in enumerate(values)]
