"""The Paths view: single runs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.axes import fitted
from sgdtui.figures.figure import Axis, Figure, NothingToDraw, Series, Span, Viewport
from sgdtui.figures.shown import clock, followed, missing, style, theory_of
from sgdtui.result import Paths, Result, Theory
from sgdtui.solvers.table import METHODS

_MOST_COLOURED = 4  # losses
_PLAIN = 6  # the style that has no colour of its own


def paths(result: Result, port: Viewport) -> Figure:
    """One run in full, or a run of each solver, beside gradient descent or the gradient flow."""
    traced = {label: each.paths for label, each in result.solvers.items() if each.paths}
    if not traced:
        raise NothingToDraw(missing(result, "paths", "single runs"))
    every = stops(result)
    solvers, chosen = every[round(port.moment * (len(every) - 1))]
    variable, note = followed(result, port, {traced[label].variable for label in solvers})
    traced = {label: runs for label, runs in traced.items() if runs.variable == variable}
    solvers = [label for label in solvers if label in traced]
    unit, step_length = clock(result, traced)
    times = {label: runs.steps * step_length[label] for label, runs in traced.items()}
    span = port.span or (0.0, min(float(times[label][-1]) for label in solvers) or 1.0)

    def run(label: str, name: str) -> Series:
        x = traced[label].x[min(chosen, len(traced[label].x) - 1)]
        return Series(name, times[label], x, style(result, port, label), solver=label)

    first, runs = solvers[0], traced[solvers[0]]
    if len(solvers) > 1:
        series, title = [run(label, label) for label in solvers], ""
    else:
        series = list(_in_full(replace(run(first, "run"), style=0), runs, chosen))
        title = f"{first}, run {chosen + 1}/{len(runs.x)}"
    guides = [run(label, label) for label in traced if not _is_random(result, label)]
    guides = [each for each in guides if each.solver not in solvers]
    guides = [replace(x, style=_PLAIN - k % 2) for k, x in enumerate(guides)]
    on_a_line = result.theory.problem.dimension == 1
    if on_a_line and not guides and result.solvers[first].dynamics.kind == "process":
        flow = _flow(theory_of(result, first), float(runs.x[chosen, 0]), times[first])
        guides = [Series("gradient flow", times[first], flow, _PLAIN, solver=first)]
    series = [_within(each, span, port) for each in (*guides, *series)]
    axis = fitted(result.theory.problem.spec.variables[variable], series)
    return Figure(Axis(unit, *span), axis, tuple(series), note=note, title=title)


def stops(result: Result) -> list[tuple[list[str], int]]:
    """What there is to go through, as solvers and a run: all together, and then each run alone."""
    counts = {label: len(each.paths.x) for label, each in result.solvers.items() if each.paths}
    shown = [label for label in counts if _is_random(result, label)] or list(counts)
    alone = [([label], run) for label in shown for run in range(counts[label])]
    return [(shown, 0)] * (len(shown) > 1) + alone


def _is_random(result: Result, label: str) -> bool:
    return METHODS[result.solvers[label].method].sampled


def _in_full(run: Series, runs: Paths, chosen: int) -> Iterator[Series]:
    """Coloured by its active loss, where it has one; or else with every run's average."""
    if runs.active is None:
        yield replace(run, label="running average", y=runs.average[chosen], style=1)
        yield run
        for other in np.delete(runs.average, chosen, axis=0):
            yield replace(run, label="other averages", y=other, style=None)
        return
    active = runs.active[chosen]
    if runs.active.max() >= _MOST_COLOURED:
        yield run
        jumped = np.flatnonzero(np.diff(active)) + 1
        yield Series("new loss", run.x[jumped], run.y[jumped], 1, "rings", run.solver)
        return
    for loss in np.unique(runs.active).tolist():
        mine = active == loss
        mine[1:] |= mine[:-1]  # up to where the next stretch begins
        yield replace(run, label=f"f{loss + 1} active", y=np.where(mine, run.y, np.nan), style=loss)


def _within(series: Series, span: Span, port: Viewport) -> Series:
    seen = slice(*(np.searchsorted(series.x, span) + np.array([-1, 1])).clip(0))
    x, y = series.x[seen], series.y[seen]
    turns = np.count_nonzero(np.diff(np.sign(np.diff(y))) ** 2 == 4)
    if series.kind == "line" and series.style is not None and turns > port.pixels:
        every = max(len(x) // (2 * port.pixels), 1)  # a line through them all would be a wall
        return replace(series, x=x[::every], y=y[::every], kind="dots")
    return replace(series, x=x, y=y, solid=series.style != _PLAIN)


def _flow(theory: Theory, start: float, times: Array) -> Array:
    """On a line the flow only goes downhill, so its time is ∫ dx/|F′| towards the next well."""
    problem = theory.problem
    way = -float(np.sign(problem.mean_gradient(np.array([start]))[0]))
    ahead = (theory.minimisers[:, 0] - start) * way
    reach = ahead[ahead > 0].min(initial=1e9 * (theory.window[1] - theory.window[0]))
    near = np.geomspace(1e-12, 0.5, 2000)
    x = start + way * reach * np.concatenate([[0.0], near, 1 - near[-2::-1]])
    with np.errstate(all="ignore"):
        speed = -way * problem.mean_gradient(x[:-1] + np.diff(x) / 2)
        taken = np.cumsum(np.where(speed > 0, np.abs(np.diff(x)) / speed, 1e300))
    return np.asarray(np.interp(times, np.append(0.0, taken), x))
