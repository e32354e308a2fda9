"""The Loss, Maps and Basins views: what shapes the law."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.figures import joint
from sgdtui.figures.axes import fitted, hull, padded
from sgdtui.figures.figure import Axis, Figure, Mark, NothingToDraw, Series, Span, Viewport
from sgdtui.figures.shown import marks_of, mass_span, shown_laws, theory_of, x_axis
from sgdtui.problem.model import Problem
from sgdtui.result import Result
from sgdtui.theory.roots import touch_points

_NAMED = 5  # past this many, losses are drawn alike
_DRAWN = 8
_FEWEST_DOTS = 40
_FINE = 2049
_MOST_VALUES = 1 << 21  # of losses, in a section through several variables


def losses(result: Result, port: Viewport) -> Figure:
    if result.theory.problem.dimension > 1:
        return _section(result, port)
    problem, x = result.theory.problem, _points(result, port)
    if problem.spec.maps:
        raise NothingToDraw("The problem is given as maps, so it has no losses.")
    rows = _some_rows(problem)
    mean = Series("F", x, problem.mean_loss(x), 0)
    series = [mean, *_each(problem, "f", x, problem.losses(x, rows))]
    return replace(_figure(result, "loss", series, port.log), note=_share(problem, rows))


def _section(result: Result, port: Viewport) -> Figure:
    """The losses along one variable, with the others held still."""
    theory, problem = result.theory, result.theory.problem
    window = theory.windows[port.variable].tolist()
    count = min(max(_MOST_VALUES // len(problem.shares), 17), port.pixels)  # F is smooth by then
    x = np.linspace(*_span(result, port, (window[0], window[1])), count)
    laws = next((each.laws for each in result.solvers.values() if each.laws), None)
    if len(theory.minimisers):
        held, where = theory.minimisers[0], "a minimiser"
    elif laws:
        held, where = joint.medians(laws), "their medians"
    else:
        held, where = theory.start[0].mean(axis=1), "the start"
    points, rows = np.repeat(held[:, None], count, axis=1), _some_rows(problem)
    points[port.variable] = x
    with np.errstate(all="ignore"):
        if linear := problem.linear:
            mean = problem.shares @ linear.link(points, 0) + linear.penalty(points)
        else:
            mean = problem.probabilities @ problem.losses(points)
    series = [Series("F", x, mean, 0), *_each(problem, "f", x, problem.losses(points, rows))]
    figure = _figure(result, "loss", series, port.log, variable=port.variable)
    return replace(figure, title=f"other variables at {where}", note=_share(problem, rows))


def noise(result: Result, port: Viewport) -> Figure:
    problem, x = result.theory.problem, _points(result, port)
    series = [Series("D = Var g", x, problem.noise(x), 0)]
    figure = _figure(result, "noise", series, port.log, zero=True)
    note = "" if np.nan_to_num(series[0].y).any() else "there is no noise"
    return replace(figure, marks=figure.marks + _roots(problem, x), note=note)


def drift(result: Result, port: Viewport) -> Figure:
    problem, x = result.theory.problem, _points(result, port)
    series = [
        Series("U = F′(1 + ηF″/2)", x, _drift(problem, x), 0),
        Series("F′", x, problem.mean_gradient(x), 1),
        Series("", x, np.zeros_like(x), None),
    ]
    return _figure(result, "drift", series)


def potential(result: Result, port: Viewport) -> Figure:
    """V′ = (U + (η/2) D′)/D, so that the diffusion's density is exp(−2V/η)."""
    problem, coarse = result.theory.problem, _points(result, port)
    x = np.linspace(coarse[0], coarse[-1], _FINE)
    roots, spread = _roots(problem, x), problem.noise(x)
    with np.errstate(all="ignore"):
        slope = _drift(problem, x) / spread
        rises = (slope[1:] + slope[:-1]) / 2 * np.diff(x)
        rises += problem.eta / 2 * np.diff(np.log(spread))
    # V is infinite at a root of D, so each stretch between roots has its own zero.
    cells = np.searchsorted(x, [root.x for root in roots]) - 1
    rises[cells.clip(0, len(rises) - 1)] = np.nan
    known = np.isfinite(rises)
    if not known.any():
        raise NothingToDraw("There is no noise here (D = 0), so there is no effective potential.")
    height = np.full(_FINE, np.nan)
    for first, end in np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2):
        climb = np.cumsum(rises[first:end])
        height[first + 1 : end + 1] = climb - climb.min()
    series = [Series("V, with ρ ∝ exp(−2V/η)", x, height, 0)]
    figure = _figure(result, "potential", series, zero=True)
    top = min(figure.y.high, 8 * float(np.nanmedian(height)) or figure.y.high)
    return replace(figure, y=figure.y._replace(high=top), marks=figure.marks + roots)


def maps(result: Result, port: Viewport) -> Figure:
    problem, x = result.theory.problem, _points(result, port)
    rows = _some_rows(problem)
    images = x + _moves(problem, x, rows)
    series = [*_each(problem, "φ", x, images), Series("identity", x, x, None)]
    return replace(_figure(result, "next x", series), note=_share(problem, rows))


def moves(result: Result, port: Viewport) -> Figure:
    """The maps less the identity, which at small steps is all that tells them apart."""
    problem, x = result.theory.problem, _points(result, port)
    rows = _some_rows(problem)
    series = [*_each(problem, "φ", x, _moves(problem, x, rows)), Series("", x, 0 * x, None)]
    return replace(_figure(result, "next x − x", series), note=_share(problem, rows))


def basins(result: Result, port: Viewport) -> Figure:
    _require_a_line(result)
    found = [(label, each.basins) for label, each in result.solvers.items() if each.basins]
    if not found:
        single = len(result.theory.traps) == 1
        raise NothingToDraw(
            "There is one law, and basins tell several apart. Try the example two-laws."
            if single
            else f"No solver gives basins; ulam does, where there are laws. {result.theory.summary}"
        )
    solver, table = found[0]
    span = port.span or padded(float(table.x[0]), float(table.x[-1]), 0.0)
    x = np.linspace(*span, 2 * port.pixels)
    chances = [np.interp(x, table.x, row, left=np.nan, right=np.nan) for row in table.chances]
    series = [Series(f"law {k}", x, y, k, solver=solver) for k, y in enumerate(chances)]
    if np.any((lost := 1 - np.sum(chances, axis=0)) > 1e-6):
        series.append(Series("diverges", x, lost, None, solver=solver))
    label = "chance of ending in each law"
    axis = fitted(label, series, log=True) if port.log else Axis(label, 0.0, 1.0)
    return Figure(
        x_axis(result.theory, span), axis, tuple(series), marks_of([theory_of(result, solver)])
    )


def _require_a_line(result: Result) -> None:
    if (count := result.theory.problem.dimension) > 1:
        raise NothingToDraw(
            f"This view draws functions of one variable, and the problem has {count}. "
            "See the Plane view, or the Loss view's section."
        )


def _points(result: Result, port: Viewport) -> Array:
    _require_a_line(result)
    return np.linspace(*_span(result, port, result.theory.window), port.pixels)


def _span(result: Result, port: Viewport, window: Span) -> Span:
    laws = mass_span(result, shown_laws(result, port), replace(port, log=False))
    return port.span or hull([padded(*window, 0.1), laws])


def _figure(
    result: Result,
    label: str,
    series: list[Series],
    log: bool = False,
    zero: bool = False,
    variable: int = 0,
) -> Figure:
    span = hull([(float(each.x[0]), float(each.x[-1])) for each in series])
    axis = x_axis(result.theory, span, variable)
    y = fitted(label, series if log else map(_tamed, series), log, zero)
    return Figure(axis, y, tuple(series), marks_of([theory_of(result)], variable))


def _tamed(series: Series) -> Series:
    """The curve less its steepest ends and poles, which would flatten the rest of it."""
    known = series.y[np.abs(series.y) < 1e300]
    low, high = np.quantile(known, [0.1, 0.9]) if len(known) else (0.0, 0.0)
    reach = high - low or np.inf
    return replace(series, y=known.clip(low - reach, high + reach))


def _some_rows(problem: Problem) -> Indices:
    return np.linspace(0, problem.size - 1, min(problem.size, _DRAWN)).round().astype(np.intp)


def _share(problem: Problem, rows: Indices) -> str:
    return f"{len(rows)} of {problem.size:,} drawn" if len(rows) < problem.size else ""


def _each(problem: Problem, letter: str, x: Array, values: Array) -> Iterator[Series]:
    for row, y in enumerate(values):
        if problem.size <= _NAMED:
            yield Series(f"{letter}{problem.drawn[row] + 1}", x, y, row + 1)
        else:
            dense = np.linspace(x[0], x[-1], max(len(x), 2 * _FEWEST_DOTS))[::2]
            yield Series(f"each {letter}", dense, np.interp(dense, x, y), 1, "dots")


def _moves(problem: Problem, x: Array, rows: Indices) -> Array:
    with np.errstate(all="ignore"):
        return -problem.eta * problem.gradients(x, rows)


def _drift(problem: Problem, x: Array) -> Array:
    with np.errstate(all="ignore"):
        return problem.mean_gradient(x) * (1 + problem.eta * problem.mean_curvature(x) / 2)


def _roots(problem: Problem, seen: Array) -> tuple[Mark, ...]:
    def deviation(x: Array) -> Array:
        return np.sqrt(problem.noise(x))

    x = np.linspace(seen[0], seen[-1], _FINE)
    with np.errstate(all="ignore"):
        roots = touch_points(deviation, x, deviation(x), float(x[-1] - x[0]) / 10)
    return tuple(Mark("root of D", root) for root in roots.tolist())
