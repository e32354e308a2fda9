"""The columns of a study: the same in study.csv and in Python."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from sgdtui.checks import HELP
from sgdtui.session import Session
from sgdtui.study.records import BY_VARIABLE, SCALARS, Point, Row

_SCALARS = Row._fields[:SCALARS]
_FIRST = _SCALARS.index("w1") + 1  # the observables come after these
_CHECKS = tuple(f"check.{name}" for name in HELP)
TEXT = frozenset(["solver", "status", "regime", "reference", "detail", "message", *_CHECKS])
WHOLE = frozenset(["laws", "traps", "point"])  # and never missing


def header(session: Session, wells: int) -> list[str]:
    """A name of the user's that is taken gets its table in front: `parameters.weight`."""
    assert session.study is not None
    variables = session.problem.spec.variables
    first, more = (
        [f"{name}.{x}" if x else name for name in names for x in _suffixes(name, variables)]
        for names in (_SCALARS[:_FIRST], _SCALARS[_FIRST:])
    )
    more += [*(f"well.{k}" for k in range(wells)), *_CHECKS, "point"]
    taken = {*_SCALARS, *more}
    keys = [f"parameters.{key}" if key in taken else key for key in session.study.keys]
    taken.update(keys)
    observables = [f"observables.{name}" if name in taken else name for name in session.observables]
    return [*keys, *first, *observables, *more]


def lines(session: Session, point: Point, wells: int) -> Iterator[tuple[Any, ...]]:
    """A point's rows, with a value for each name of the header."""
    assert session.study is not None
    changes, others = session.study.changes(point.number), len(session.problem.spec.variables) - 1
    keys = [changes.get(key, math.nan) for key in session.study.keys]
    for row in point.rows:
        yield (
            *keys,
            *_figures(row, slice(_FIRST), others),
            *(row.observables or [math.nan] * len(session.observables)),
            *_figures(row, slice(_FIRST, len(_SCALARS)), others),
            *row.wells,
            *[math.nan] * (wells - len(row.wells)),
            *(row.checks or [""] * len(_CHECKS)),
            point.number,
        )


def wells_of(point: Point) -> int:
    return max(len(row.wells) for row in point.rows)


def _suffixes(name: str, variables: tuple[str, ...]) -> tuple[str, ...]:
    return variables if len(variables) > 1 and name in BY_VARIABLE else ("",)


def _figures(row: Row, part: slice, others: int) -> Sequence[Any]:
    if not others:
        return tuple(row)[part]
    figures = []
    for name in _SCALARS[part]:
        figures.append(getattr(row, name))
        if name in BY_VARIABLE:
            figures += (
                row.others[BY_VARIABLE.index(name) :: len(BY_VARIABLE)] or [math.nan] * others
            )
    return figures
