"""The laws of a one-key study as a heat map, and the masses of their wells."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.axes import fitted, hull, number, padded
from sgdtui.figures.figure import Axis, Figure, Heat, Mark, NothingToDraw, Series, Span, Viewport
from sgdtui.figures.gallery import laws_at, trap_ends
from sgdtui.figures.lattice import Lattice
from sgdtui.figures.shown import bulk
from sgdtui.study import Point, Study, Threshold

_FAINTEST = 1e-3
_MOST_BRANCHES = 12


def bifurcation(study: Study, lattice: Lattice, solver: str, port: Viewport) -> Figure:
    """Each law is scaled to its own peak, so that wide laws show beside narrow ones."""
    (side,) = lattice.sides
    every = math.ceil(len(side.values) / (2 * port.pixels))
    sources = lattice.filled(study)[0, ::every].tolist()
    laws = {n: laws_at(study, n, [solver]) for n in sources if n >= 0}
    spans = [hull([bulk(law, 1e-3) for law in each]) for each in laws.values() if each]
    if not spans:
        raise NothingToDraw(f"{solver} has no law at any point.")
    low, high = _span(np.array(spans))
    edges = np.linspace(low, high, port.rows + 1)
    values = np.full((port.rows, len(sources)), np.nan)
    for column, source in enumerate(sources):
        for law in laws.get(source, ()):
            mass = np.diff(law.marginal.cdf(edges))
            values[:, column] = np.fmax(values[:, column], mass / max(mass.max(), 1e-300))
    log = not port.log  # by default, since the spikes of a singular law would hide the rest
    scale = Axis(f"density/peak of {solver}", _FAINTEST * log, 1.0, log)
    heat = Heat(np.append(side.edges[:-1:every], side.edges[-1]), edges, values, scale, fades=True)
    x, points = _finished(study, lattice, every)
    found: dict[str, Sequence[Sequence[float]]] = {
        "mean": [[r.mean for r in p.rows if r.solver == solver and r.laws] for p in points],
        "minimiser": [p.minimisers for p in points],
        "trap": [trap_ends(study, p, solver) for p in points],
    }
    series = [
        Series(label, x, y, style)
        for style, (label, each) in enumerate(found.items(), 1)
        for y in _branches(each)
    ]
    up = Axis(study.session.problem.spec.variables[0], low, high)
    return Figure(side.axis, up, tuple(series), thresholds(study), heat=heat)


def wells(study: Study, lattice: Lattice, solver: str, port: Viewport) -> Figure:
    """Of several laws, each counts by its chance from the start, given that a run stays finite."""
    x, points = _finished(study, lattice, 1)
    count = max((len(row.wells) for point in points for row in point.rows), default=0)
    masses = np.full((count, len(points)), np.nan)
    for column, point in enumerate(points):
        if rows := [row for row in point.rows if row.solver == solver and row.wells]:
            weights = [row.weight for row in rows]
            each = np.average([x.wells for x in rows], 0, weights if sum(weights) > 0 else None)
            masses[: len(each), column] = each
    if not np.isfinite(masses).any():
        raise NothingToDraw(f"{solver} has no law with wells at any point.")
    series = [Series(f"well {k}", x, y, k) for k, y in enumerate(masses[:_MOST_BRANCHES])]
    label = f"well mass of {solver}"
    axis = fitted(label, series, log=True) if port.log else Axis(label, *padded(0.0, 1.0))
    note = "laws are weighted from the start" * any(r.laws > 1 for p in points for r in p.rows)
    return Figure(lattice.sides[0].axis, axis, tuple(series), thresholds(study), note)


def thresholds(study: Study) -> tuple[Mark, ...]:
    return tuple(
        Mark("threshold", value, f"{number(value, 6)}: {', '.join(map(_change, found))}")
        for value, found in groupby(study.thresholds, lambda each: each.value)
    )


def _change(threshold: Threshold) -> str:
    if threshold.what == "laws":
        return f"laws {threshold.below} → {threshold.above}"
    return f"{threshold.what} {'begins' if threshold.above else 'ends'}"


def _finished(study: Study, lattice: Lattice, every: int) -> tuple[Array, list[Point]]:
    numbers = lattice.numbers[0, ::every]
    done = np.isin(numbers, list(study.points))
    return lattice.sides[0].values[::every][done], [study.points[n] for n in numbers[done].tolist()]


def _span(spans: Array) -> Span:
    """All the laws, short of a few that have spread so far as to flatten the rest."""
    low, high = float(np.quantile(spans[:, 0], 0.25)), float(np.quantile(spans[:, 1], 0.75))
    reach = (high - low) / 2 or math.inf
    return padded(max(spans.min(), low - reach), min(spans.max(), high + reach), 0.06)


def _branches(values: Sequence[Sequence[float]]) -> Iterator[Array]:
    """The k-th value of each point, joined only between points that have as many values."""
    counts = np.array([len(each) for each in values])
    for count in np.unique(counts[counts <= _MOST_BRANCHES]).tolist():
        for k in range(count):
            y = np.array([each[k] if len(each) == count else math.nan for each in values])
            if np.isfinite(y).any():
                yield np.where(np.isfinite(y), y, np.nan)
