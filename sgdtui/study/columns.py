"""The columns of a study: the same in study.csv and in Python."""

import math
from collections.abc import Iterator
from typing import Any

from sgdtui.checks import HELP
from sgdtui.session import Session
from sgdtui.study.records import Point, Row

_SCALARS = Row._fields[: Row._fields.index("observables")]
_FIRST = _SCALARS.index("w1") + 1  # the observables come after these
_CHECKS = tuple(f"check.{name}" for name in HELP)
TEXT = frozenset(["solver", "status", "regime", "reference", "detail", "message", *_CHECKS])
WHOLE = frozenset(["laws", "traps", "point"])  # and never missing


def header(session: Session, wells: int) -> list[str]:
    """A name of the user's that is taken gets its table in front: `parameters.weight`."""
    assert session.study is not None
    more = [*_SCALARS[_FIRST:], *(f"well.{k}" for k in range(wells)), *_CHECKS, "point"]
    taken = {*_SCALARS, *more}
    keys = [f"parameters.{key}" if key in taken else key for key in session.study.keys]
    taken.update(keys)
    observables = [f"observables.{name}" if name in taken else name for name in session.observables]
    return [*keys, *_SCALARS[:_FIRST], *observables, *more]


def lines(session: Session, point: Point, wells: int) -> Iterator[tuple[Any, ...]]:
    """A point's rows, with a value for each name of the header."""
    assert session.study is not None
    changes = session.study.changes(point.number)
    keys = [changes.get(key, math.nan) for key in session.study.keys]
    for row in point.rows:
        yield (
            *keys,
            *row[:_FIRST],
            *(row.observables or [math.nan] * len(session.observables)),
            *row[_FIRST : len(_SCALARS)],
            *row.wells,
            *[math.nan] * (wells - len(row.wells)),
            *(row.checks or [""] * len(_CHECKS)),
            point.number,
        )


def wells_of(point: Point) -> int:
    return max(len(row.wells) for row in point.rows)
