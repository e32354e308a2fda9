"""The Plane view: the joint law of two variables, one solver at a time."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures import joint
from sgdtui.figures.axes import hull, padded, place
from sgdtui.figures.contours import zero_lines
from sgdtui.figures.figure import Axis, Figure, Heat, Mark, NothingToDraw, Series, Span, Viewport
from sgdtui.figures.shown import label_of, mass_span, required_laws, samples, style, theory_of
from sgdtui.law import Law, Marginal
from sgdtui.result import Result, Solution

_QUIET_COUNT = 40  # draws in a typical cell
_FEWEST_CELLS = 12
_SMALL_SAMPLE = 10_000  # its span stops short of its far quantiles, which are noisy
_MOST_POINTS = 16  # a law of so few is drawn as rings
_SPIKY = 0.03  # a fifth of a normal law's mass lies where its density is below 0.2 of its peak
_WITHIN_RIM, _RIM_CELLS = 0.9, 48
_CRAMPED = 1 / 3  # a law that fills less of the shared axes gets its own


def solvers(result: Result) -> list[str]:
    """Those that have a joint law, with mere points last."""
    having = {x: each for x, each in result.solvers.items() if any(map(joint.is_joint, each.laws))}
    return sorted(having, key=lambda label: _points(having[label].laws) is not None)


def solver_at(result: Result, moment: float) -> str | None:
    able = solvers(result)
    return able[round(moment * (len(able) - 1))] if able else None


def plane(result: Result, port: Viewport, over: tuple[Series, ...] = ()) -> Figure:
    """Solvers share their axes where they can. `port.log` swaps the scale that suits the law.

    The series in `over` are drawn too, and the axes take them in.
    """
    names = result.theory.problem.spec.variables
    if len(names) < 2:
        raise NothingToDraw("A plane needs two variables. Try the example least-squares.")
    spans = [_span(result, replace(port, variable=each)) for each in port.pair]
    if (solver := solver_at(result, port.moment)) is None:
        raise NothingToDraw("No solver has a joint law. Turn on particles.")
    able, solution = solvers(result), result.solvers[solver]
    if port.span:
        spans = [port.span, _zoomed(result.solvers[able[0]].laws, port, *spans)]
    elif _points(solution.laws) is None:
        alone = replace(result, solvers={solver: solution})
        own = [_span(alone, replace(port, variable=each)) for each in port.pair]
        spans = own if (np.ptp(own, axis=1) < _CRAMPED * np.ptp(spans, axis=1)).any() else spans
    for each in () if port.span else over:
        ends = ((float(np.nanmin(x)), float(np.nanmax(x))) for x in (each.x, each.y))
        spans = [hull([span, padded(*more)]) for span, more in zip(spans, ends, strict=True)]
    across, up = (Axis(names[each], *span) for each, span in zip(port.pair, spans, strict=True))
    wells = theory_of(result, solver).minimisers[:, port.pair].tolist()
    marks = tuple(Mark("minimiser", x, y=y) for x, y in wells)
    page = f"{able.index(solver) + 1}/{len(able)}" if len(able) > 1 else ""
    figure = Figure(across, up, over, marks, title=label_of(solver, solution), page=page)
    if (points := _points(solution.laws)) is not None:
        x, y = points[list(port.pair)]
        rings = Series("", x, y, style(result, port, solver), "rings", solver)
        where = (place(v[0], (s[1] - s[0]) / 100) for v, s in zip((x, y), spans, strict=True))
        note = f"a point: ({', '.join(where)})" if len(x) == 1 else f"{len(x)} points"
        return replace(figure, series=(rings, *over), note=note)
    x, y, mass = _binned(solution, port, *spans)
    seen = float(mass.sum())
    notes = [f"{seen:.0%} in view"] * (seen < 0.99)
    notes += ["laws weighted from the start"] * _is_weighted(solution.laws)
    values = mass / max(mass.max(), 1e-300)
    heat = Heat(x, y, values, _scale(values, port.log), fades=True, is_mass=True, solver=solver)
    return replace(figure, heat=heat, note="; ".join(notes))


@lru_cache(maxsize=8)
def outline(result: Result, solver: str, pair: joint.Pair) -> Series | None:
    """The rim of the densest region that holds most of a solver's law; or else its points."""
    solution, port = result.solvers[solver], Viewport(_RIM_CELLS, rows=_RIM_CELLS, variable=pair[0])
    if solver not in solvers(result):
        return None
    if (points := _points(solution.laws)) is not None:
        return Series("", points[pair[0]], points[pair[1]], None, "rings")
    alone, port = replace(result, solvers={solver: solution}), replace(port, partner=pair[1])
    x, y, mass = _binned(solution, port, *(_span(alone, replace(port, variable=k)) for k in pair))
    falling = np.sort(mass, axis=None)[::-1]
    level = falling[min(falling.cumsum().searchsorted(_WITHIN_RIM), np.count_nonzero(mass) - 1)]
    # Empty cells all round close the lines, and a cell's value lies at its centre.
    rows, columns = zero_lines(np.pad(mass, 1) - 0.999 * level).T - 0.5
    across, up = x[0] + columns * (x[1] - x[0]), y[0] + rows * (y[1] - y[0])
    return Series(f"({_WITHIN_RIM:.0%})", across, up, None, "path") if len(rows) else None


def _span(result: Result, port: Viewport) -> Span:
    """Approximations are not drawn with the rest, so they take no room from a law with a width."""
    shown = required_laws(result, port)
    wide = [x for x in shown if not x.approximate and x.marginal.mass @ x.marginal.widths > 0]
    shown = [each for each in shown if not (wide and each.approximate)]
    span = mass_span(result, shown, replace(port, log=False))
    return padded(*span, 0.15) if min(each.samples for each in shown) < _SMALL_SAMPLE else span


def _zoomed(laws: tuple[Law, ...], port: Viewport, across: Span, up: Span) -> Span:
    """As much closer as the horizontal axis is, and about the mass that lies in that stretch."""
    assert port.span is not None
    half = (port.span[1] - port.span[0]) / (across[1] - across[0]) * (up[1] - up[0]) / 2
    while up[1] - up[0] > 2.001 * half and up[1] - up[0] > 1e-11 * max(map(abs, up)):
        edges = np.linspace(*up, 257)
        column = Marginal(edges, joint.mass_on(laws, port.pair, np.array(port.span), edges)[:, 0])
        # The median may lie in a gap.
        middle = float(column.quantile(np.array(0.45)) if column.mass.any() else edges[128])
        reach = max(half, (up[1] - up[0]) / 64)
        up = middle - reach, middle + reach
    return padded(sum(up) / 2 - half, sum(up) / 2 + half, 0.0)


def _points(laws: tuple[Law, ...]) -> Array | None:
    """As (d, points), where there is nothing else to the laws."""
    for law in laws:
        for each in law.marginals:
            if each.mass @ each.widths > 0 or each.is_atom.sum() > _MOST_POINTS:
                return None
    points = np.unique(np.hstack([joint.draws([law], 1024) for law in laws]), axis=1)
    return points if points.shape[1] <= _MOST_POINTS else None


def _is_weighted(laws: tuple[Law, ...]) -> bool:
    return len(laws) > 1 and sum(law.weight for law in laws) > 0


def _binned(solution: Solution, port: Viewport, across: Span, up: Span) -> tuple[Array, ...]:
    """Edges and masses. A sample's cells widen until its noise is small, which spares a line."""
    first = solution.laws[0]
    count = samples(solution)
    if first.planar is None and first.sample is not None:
        count = first.sample.shape[1]
    columns, rows = port.pixels, port.rows
    while True:
        x, y = np.linspace(*across, columns + 1), np.linspace(*up, rows + 1)
        mass = joint.mass_on(solution.laws, port.pair, x, y)
        if math.isinf(count) or max(columns, rows) <= _FEWEST_CELLS or not mass.any():
            return x, y, mass
        if (typical := count * float((mass**2).sum() / mass.sum())) >= _QUIET_COUNT:
            return x, y, mass
        cells = columns * rows * min(typical / _QUIET_COUNT, 0.7)
        rows = max(min(rows, round(math.sqrt(cells / 1.3))), _FEWEST_CELLS)
        columns = max(min(columns, round(cells / rows)), _FEWEST_CELLS)


def _scale(values: Array, swap: bool) -> Axis:
    """Logarithmic where a few spikes would hide most of the mass."""
    rising = np.sort(values, axis=None)
    below = np.cumsum(rising)
    faint, fifth = rising[np.searchsorted(below, below[-1] * np.array([2e-3, 0.2]))].tolist()
    if (fifth < _SPIKY) == swap:
        return Axis("density/peak", 0.0, 1.0)
    low = 10.0 ** math.floor(math.log10(min(max(faint, 1e-9), 1e-2)))
    return Axis("density/peak", low, 1.0, log=True)
