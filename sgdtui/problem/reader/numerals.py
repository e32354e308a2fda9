"""Columns of text as numbers, with either decimal mark. What could be read two ways is refused."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sgdtui.arrays import Array, Mask
from sgdtui.problem.data import Column, Fault, not_a_number

_OTHER = {".": ",", ",": "."}
_SPACES = " '’\u00a0\u202f\u2009"  # these only ever group thousands
_TWO_WAYS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


class _Text(NamedTuple):
    cells: Any
    values: dict[str, Array]  # by decimal mark; NaN where a cell is no number with that mark
    doubtful: Mask  # such as 1,234


def columns(names: list[str], cells: list[Any], delimiter: str) -> tuple[Column, ...]:
    """The columns of a file, from Arrow arrays of trimmed text."""
    plain = [_plain(each) if delimiter == "," else None for each in cells]
    texts = {n: _both_ways(each) for n, each in enumerate(cells) if plain[n] is None}
    shown = {mark for text in texts.values() for mark in _marks_shown(text)}
    if delimiter == ",":  # commas that part the cells leave the point to mark decimals
        shown = shown or {"."}
    return tuple(
        Column(name, {None: values}) if values is not None else _column(name, texts[n], shown)
        for n, (name, values) in enumerate(zip(names, plain, strict=True))
    )


def _plain(cells: Any) -> Array | None:
    try:
        values: Array = np.array(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def _both_ways(cells: Any) -> _Text:
    signed = pc.replace_substring(cells, "−", "-")
    values = {mark: _read(signed, mark) for mark in _OTHER}
    return _Text(cells, values, np.array(pc.match_substring_regex(signed, _TWO_WAYS)))


def _read(cells: Any, mark: str) -> Array:
    if mark == "," and pc.any(pc.match_substring(cells, ".")).as_py():
        quick = None
    else:
        quick = _plain(pc.replace_substring(cells, ",", ".") if mark == "," else cells)
    if quick is not None:
        return quick
    between = f"[{_OTHER[mark]}{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({between}\d{{3}})+)"
    pattern = rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    valid = pc.match_substring_regex(cells, pattern)
    bare = pc.replace_substring_regex(cells.filter(valid), between, "")
    values = np.full(len(cells), np.nan)
    values[np.array(valid)] = pc.cast(pc.replace_substring(bare, ",", "."), pa.float64())
    return np.where(np.isfinite(values), values, np.nan)


def _marks_shown(text: _Text) -> set[str]:
    """The decimal mark of a column of numbers, if some cell can be read with that mark alone."""
    valid = {mark: np.isfinite(values) for mark, values in text.values.items()}
    return {mark for mark in valid if valid[mark].all() and not valid[_OTHER[mark]].all()}


def _column(name: str, text: _Text, shown: set[str]) -> Column:
    readings: dict[str | None, Array | Fault] = {mark: _with(text, mark) for mark in _OTHER}
    readings[None] = _unaided(text, shown)
    if not isinstance(readings[None], Fault):
        return Column(name, readings)
    empty = np.flatnonzero(np.array(pc.equal(text.cells, "")))
    codes = np.array(pc.dictionary_encode(text.cells).indices, np.intp)
    return Column(name, readings, not_a_number(int(empty[0]), "") if len(empty) else codes)


def _with(text: _Text, mark: str) -> Array | Fault:
    """The column read with one decimal mark."""
    for row in np.flatnonzero(np.isnan(text.values[mark]))[:1].tolist():
        cell = text.cells[row].as_py()
        if np.isnan(text.values[_OTHER[mark]][row]):
            return not_a_number(row, cell)
        return Fault(row, f"{cell!r} does not have the decimal mark {mark!r}; use one throughout")
    return text.values[mark]


def _unaided(text: _Text, shown: set[str]) -> Array | Fault:
    """The column where the session does not say which mark it has. `shown` are the file's."""
    failures = {mark: np.count_nonzero(np.isnan(each)) for mark, each in text.values.items()}
    mark = min(failures, key=failures.__getitem__)
    if failures[mark] or not text.doubtful.any():
        return _with(text, mark)
    marks = _marks_shown(text) or shown
    if len(marks) == 1:
        (mark,) = marks
        # Among decimal points, 1,234 may be a slip of the hand, unless some 1,234.5 vouches for it.
        grouped = np.array(pc.match_substring(text.cells, _OTHER[mark]))
        if not grouped.any() or (grouped & ~text.doubtful).any():
            return text.values[mark]
    row = int(np.argmax(text.doubtful & grouped if len(marks) == 1 else text.doubtful))
    ways = (f'{text.values[each][row]:g} (set problem.decimal = "{each}")' for each in _OTHER)
    return Fault(row, f"{text.cells[row].as_py()!r} could be {' or '.join(ways)}")
