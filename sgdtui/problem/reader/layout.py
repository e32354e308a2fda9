"""Where a file's table begins, and what separates its cells, judged from its first lines."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

_RECORDS = 400
_NUMERAL = re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?")
_MISSING = frozenset(["na", "n/a", "#n/a", "nan", "null", "none", "-", "?"])


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    line: int  # on which the header ends, counting from 1
    width: int  # of the rows below it


def layout(text: str) -> Layout:
    """Commas come last, since they also occur within numbers. Raises ValueError."""
    heads = {delimiter: _head(text, delimiter) for delimiter in "\t;,"}
    widths = {delimiter: _width(head) for delimiter, head in heads.items()}
    choices = [delimiter for delimiter, width in widths.items() if width > 1]
    for delimiter in [*choices, "\t"]:  # the last stands for a single column
        found = _header(heads[delimiter], widths[delimiter]) if widths[delimiter] else None
        # A single column's header that holds a delimiter is really several.
        if found and (widths[delimiter] > 1 or not re.search("[,;]", found[1][0])):
            return Layout(delimiter, found[1], found[0], widths[delimiter])
    head = heads[max(widths, key=widths.__getitem__)]
    numeric = [(line, cells) for line, cells in head if any(map(_NUMERAL.fullmatch, cells))]
    if not numeric:
        raise ValueError("has no rows of numbers, separated by commas, semicolons or tabs")
    line, cells = numeric[0]
    raise ValueError(
        f"needs a header above line {line} that names each of its {len(cells)} columns; "
        "if commas mark decimals, separate the columns with semicolons"
    )


def _head(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The first records that are not blank, each with its last line."""
    reader = csv.reader(io.StringIO(text[: 1 << 22]), delimiter=delimiter, skipinitialspace=True)
    records = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    try:
        return list(islice((record for record in records if any(record[1])), _RECORDS))
    except csv.Error:  # a cell of absurd length, so this is not the delimiter
        return []


def _width(head: list[tuple[int, list[str]]]) -> int:
    """That of most rows with numbers; in a tie, that of the later ones."""
    widths = Counter(len(cells) for _, cells in head[::-1] if any(map(_NUMERAL.fullmatch, cells)))
    return widths.most_common(1)[0][0] if widths else 0


def _header(head: list[tuple[int, list[str]]], width: int) -> tuple[int, list[str]] | None:
    """The last of the fullest rows of words above the numbers; or else the first with a word."""
    header = fallback = None
    ends_bare = all(not cells[-1] for _, cells in head if len(cells) == width)
    most = max(min(width - ends_bare, 2), 1)
    for line, cells in head:
        numerals = sum(bool(_NUMERAL.fullmatch(cell)) for cell in cells)
        words = sum(bool(cell) and cell.lower() not in _MISSING for cell in cells) - numerals
        if numerals and header:
            return header
        if len(cells) < width - ends_bare or any(cells[width:]):
            continue
        if not numerals and words >= most:
            header, most = (line, cells[:width]), words
        elif words and words + numerals >= width - 1 and not fallback:
            fallback = line, cells[:width]
    return fallback if fallback and fallback != head[-1] else None
