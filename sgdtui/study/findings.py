"""What a one-key study shows as a whole: its thresholds, and its rates of convergence."""

import math
from array import array
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator

import numpy as np

from sgdtui.result import Progress
from sgdtui.session import Session
from sgdtui.session.keys import path
from sgdtui.study.kinds import Kind, kind_of
from sgdtui.study.records import MEASURES, Point, Row, Slope, Threshold
from sgdtui.study.thresholds import Look, owner, thresholds

Findings = tuple[tuple[Threshold, ...], tuple[Slope, ...]]

_CLEAR = 4  # a distance is fitted if it is this many times the CDF errors that blur it


def findings(session: Session, points: Iterable[Point]) -> Generator[Progress, None, Findings]:
    """`points` is read once, and only for a one-key study."""
    plan = session.study
    assert plan is not None
    if len(plan.moving) != 1:
        return (), ()
    (key,) = plan.moving
    values, converging = plan.values(key), fitted_solvers(session)
    kinds: dict[Kind | None, int] = {}
    codes = np.zeros(plan.size, np.int32)
    errors: dict[str, array[float]] = defaultdict(lambda: array("d"))
    for point in points:
        kind = kind_of(point.traps, point.tail_index) if point.surveyed else None
        codes[point.number] = kinds.setdefault(kind, len(kinds))
        for row in point.rows:
            if row.solver in converging and _is_clear(row, key):
                errors[row.solver].extend([values[point.number], row.l1, row.linf, row.ks, row.w1])
    fitted = [label for label in converging if label in errors]
    slopes = tuple(slope for label in fitted for slope in _slopes(key, label, errors[label]))
    if owner(key) is None:
        return (), slopes
    values, firsts = np.unique(values, return_index=True)
    values, codes = values[~np.isnan(values)], codes[firsts][~np.isnan(values)]
    # Only the ends, and the points on either side of a change, tell the search anything.
    changes = np.flatnonzero(np.diff(codes))
    telling = np.unique([0, len(values) - 1, *changes, *changes + 1])
    by_code = list(kinds)
    known: list[Look] = [(float(values[n]), by_code[codes[n]]) for n in telling]
    return (yield from thresholds(session, key, known)), slopes


def fitted_solvers(session: Session) -> list[str]:
    """Those whose distance from the reference may be a power of the study's one key."""
    assert session.study is not None
    match [path(key) for key in session.study.moving]:
        case [["parameters", "eta"]]:
            return list(session.solvers)
        case [["solvers", label, "cells" | "count"] | ["solvers", label, "parameters", "eta"]]:
            return [label]
    return []


def _is_clear(row: Row, key: str) -> bool:
    # Against cells or particles, the solver's own error is the very thing that is measured.
    blur = row.reference_error + (row.cdf_error if key.endswith("eta") else 0.0)
    return row.law == 0 and row.status == "ok" and row.ks > max(_CLEAR * blur, 1e-12)


def _slopes(key: str, label: str, errors: array[float]) -> Iterator[Slope]:
    """Least squares on the logarithms."""
    table = np.array(errors).reshape(-1, 1 + len(MEASURES))
    table = table[np.unique(table[:, 0], return_index=True)[1]]
    for measure, column in zip(MEASURES, table.T[1:], strict=True):
        usable = np.isfinite(column) & (column > 0) & (table[:, 0] > 0)
        keys = table[usable, 0]
        if len(keys) < 2:
            continue
        x, y = np.log(keys), np.log(column[usable])
        centred = x - x.mean()
        slope = float((centred * y).sum() / (centred**2).sum())
        misfit = float(((y - y.mean() - slope * centred) ** 2).sum() / (centred**2).sum())
        error = math.sqrt(misfit / (len(x) - 2)) if len(x) > 2 else math.nan
        factor = math.exp(min(y.mean() - slope * x.mean(), 700))
        yield Slope(key, label, measure, slope, factor, error, len(x), *keys[[0, -1]].tolist())
