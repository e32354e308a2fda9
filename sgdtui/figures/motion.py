"""The Time and Paths views: the way from the start."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sgdtui.figures.axes import fitted, hull, number
from sgdtui.figures.figure import Axis, Figure, Mark, NothingToDraw, Series, Viewport
from sgdtui.figures.laws import density_of
from sgdtui.figures.shown import Shown, landmarks, mass_span, shown_laws, style, x_axis
from sgdtui.law import mixture
from sgdtui.result import Frame, Result
from sgdtui.solvers.table import METHODS


def laws(result: Result, port: Viewport) -> Figure:
    """The laws at one moment, on axes that suit the whole film."""
    films, theory = _films(result), result.theory
    solver, film = next(iter(films.items()))
    now = _now(result, port)
    shown = []
    for label, frames in films.items():
        frame = min(frames, key=lambda each: abs(each.steps - now))
        name = label if frame.steps == now else f"{label} (step {number(frame.steps, 6)})"
        shown.append(Shown(label, name, style(result, port, label), frame.marginal))
    solution, limits = result.solvers[solver], []
    if solution.laws and solution.moment is None:
        heavy = any(each.heavy for each in shown_laws(result, port))
        limits = [replace(shown[0], marginal=mixture(solution.laws), heavy=heavy)]
    # With no limit the law may spread without bound, and the axes must follow it.
    some: Sequence[Frame | Shown] = film[:: max(1, len(film) // 6)] if limits else [shown[0]]
    passed = [replace(shown[0], marginal=each.marginal, heavy=True) for each in some]
    span = port.span or hull([mass_span(theory, each) for each in (passed, limits or passed)])
    figure = density_of(shown, x_axis(theory, span), landmarks(theory), port)
    figure = replace(figure, title=f"step {number(now, 6)}, t = {number(now * theory.problem.eta)}")
    final = density_of(limits, figure.x, (), port)
    if final.y.label != "density" or figure.y.label != "density" or final.stems:
        return figure
    guides = [replace(each, label="stationary", style=None) for each in final.series]
    y = final.y._replace(high=final.y.high * 1.4)
    return replace(figure, y=y, series=(*figure.series, *guides))


def distance(result: Result, port: Viewport) -> Figure:
    why = "There is no stationary law to measure the distance from."
    return _history(result, port, lambda f: f.distance, "W1 to the stationary law", True, why)


def free_energy(result: Result, port: Viewport) -> Figure:
    why = "Only a diffusion with D > 0 has a free energy. Turn on diffusion or diffusion-model."
    return _history(result, port, lambda f: f.free_energy, "free energy", False, why)


def paths(result: Result, port: Viewport) -> Figure:
    """One run in full, and the running average of every run."""
    found = [(label, each.paths) for label, each in result.solvers.items() if each.paths]
    if not found:
        raise NothingToDraw(_missing(result, "paths", "single runs"))
    solver, runs = found[0]
    steps = np.asarray(runs.steps, float)
    span = port.span or (0.0, max(float(steps[-1]), 1.0))
    seen = slice(*(np.searchsorted(steps, span) + np.array([-1, 1])).clip(0))
    chosen = round(port.moment * (len(runs.x) - 1))
    x, average = runs.x[chosen, seen], runs.average[chosen, seen]
    run = Series(f"run {chosen + 1}/{len(runs.x)}", steps[seen], x, 0, solver=solver)
    if every := len(x) // (2 * port.pixels):  # a line through them all would be a wall
        run = replace(run, x=run.x[::every], y=x[::every], kind="dots")
    series = [Series("its average", steps[seen], average, 1, solver=solver), run]
    series += [
        Series("others'", steps[seen], other[seen], None, solver=solver)
        for index, other in enumerate(runs.average)
        if index != chosen
    ]
    axis = fitted(result.theory.problem.spec.variables[0], series)
    return Figure(Axis("step", *span), axis, tuple(series))


def stops(result: Result, setting: str) -> int:
    """How many frames or runs there are to step through."""
    for solution in result.solvers.values():
        if setting == "frames" and solution.frames:
            return len(solution.frames)
        if setting == "paths" and solution.paths:
            return len(solution.paths.x)
    return 0


def _missing(result: Result, setting: str, what: str) -> str:
    able = [name for name, method in METHODS.items() if setting in method.settings]
    reasons = [
        f"{label}: {solution.message}"
        for label, solution in result.solvers.items()
        if solution.method in able and solution.message
    ]
    return "\n".join(reasons) or f"No solver gives {what}. Turn on {' or '.join(able)}."


def _films(result: Result) -> dict[str, tuple[Frame, ...]]:
    films = {label: each.frames for label, each in result.solvers.items() if each.frames}
    if not films:
        raise NothingToDraw(_missing(result, "frames", "the law in time"))
    return films


def _now(result: Result, port: Viewport) -> float:
    film = next(iter(_films(result).values()))
    return film[round(port.moment * (len(film) - 1))].steps


def _history(
    result: Result, port: Viewport, of: Callable[[Frame], float], label: str, log: bool, why: str
) -> Figure:
    series = []
    for solver, frames in _films(result).items():
        steps, values = np.array([(frame.steps, of(frame)) for frame in frames], float).T
        if np.isfinite(values).any():
            series.append(Series(solver, steps, values, style(result, port, solver), solver=solver))
    if not series:
        raise NothingToDraw(why)
    span = port.span or (0.0, max(1.0, *(float(each.x[-1]) for each in series)))
    now = Mark("now", _now(result, port))
    return Figure(Axis("step", *span), fitted(label, series, log), tuple(series), (now,))
