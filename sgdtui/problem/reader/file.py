"""A file of delimited text as Data. Only blank rows and lines above the header are left out."""

import re
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings
from pyarrow import csv

from sgdtui.arrays import Indices
from sgdtui.errors import shortened
from sgdtui.problem.data import Data, require_size
from sgdtui.problem.reader.layout import Layout, layout
from sgdtui.problem.reader.numerals import columns

MAX_BYTES = 1 << 30

_SUMMARY = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|mean|average):?", re.IGNORECASE)


def read(path: Path, written: str) -> Data:
    """Raises OSError, or ValueError with the rest of a sentence about the file."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"may be at most {MAX_BYTES >> 30} GB")
    content = path.read_bytes()
    # Stray bytes can only be in text, where spelling them out keeps different labels apart.
    text, _ = webencodings.decode(content, "utf-8", errors="backslashreplace")
    if "\0" in text:
        raise ValueError("is not plain text; save the table as CSV, in UTF-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found = layout(text)
    require_size(0, found.width)
    cells, lines = _cells(text.split("\n", found.line)[-1], found)
    require_size(len(lines), found.width)
    _refuse_summary(cells, lines)
    names = found.names + [""] * (found.width - len(found.names))
    return Data(
        columns=columns(names, cells, found.delimiter),
        rows=len(lines),
        digest=blake2b(content, digest_size=16).hexdigest(),
        path=path,
        written=written,
        lines=np.append(found.line, lines),
        content=content,
    )


def _cells(body: str, found: Layout) -> tuple[list[Any], Indices]:
    """The trimmed text of each column, and the line of each row."""
    ragged: list[Any] = []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "error" if row.text.replace(found.delimiter, "").strip() else "skip"

    names = [str(place) for place in range(found.width)]
    try:
        table = csv.read_csv(
            pa.py_buffer(body.encode()),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            csv.ParseOptions(
                delimiter=found.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(_uneven(ragged[-1], body, found) if ragged else str(error)) from None
    cells = [column.combine_chunks() for column in table.columns]
    skipped = [row.number - 1 for row in ragged]
    lines = found.line + 1 + np.delete(np.arange(len(table) + len(skipped)), skipped)
    if '"' in body:
        breaks = sum(np.array(pc.count_substring(each, "\n")) for each in cells)
        lines += np.cumsum(breaks) - breaks
        _refuse_open_quotes(cells, lines, np.flatnonzero(breaks), found)
    cells = [pc.utf8_trim_whitespace(each) for each in cells]
    filled = sum(np.array(pc.binary_length(each)) for each in cells) > 0
    return cells if np.all(filled) else [each.filter(filled) for each in cells], lines[filled]


def _uneven(row: Any, body: str, found: Layout) -> str:
    line = found.line + f"\n{body}".count("\n", 0, f"\n{body}\n".find(f"\n{row.text}\n") + 1)
    count = f"{row.actual_columns} value{'s' * (row.actual_columns != 1)}"
    has_commas = found.delimiter == "," and row.actual_columns > found.width
    fix = "put values that hold commas in quotes" if has_commas else "complete it or remove it"
    return f"has {count} in place of {found.width} on line {line}, {shortened(row.text)!r}; {fix}"


def _refuse_open_quotes(cells: list[Any], lines: Indices, rows: Indices, found: Layout) -> None:
    """A stray quote would swallow the rows after it, as part of one cell."""
    whole_row = rf"\n([^\n{found.delimiter}]*{found.delimiter}){{{min(found.width - 1, 1000)}}}"
    for each in cells:
        swallowed = np.array(pc.match_substring_regex(each.take(rows), whole_row))
        for row in rows[swallowed][:1]:
            raise ValueError(f'has a quote (") on line {lines[row]} that takes in later rows')


def _refuse_summary(cells: list[Any], lines: Indices) -> None:
    """A spreadsheet's last row of totals would pass for data."""
    for each in cells:
        last = each[-1].as_py()
        if _SUMMARY.fullmatch(last) and pc.sum(pc.equal(each, last)).as_py() == 1:
            fix = "remove that row or, if it is data, rename it"
            raise ValueError(f"seems to end in a summary, {last!r}, on line {lines[-1]}; {fix}")
