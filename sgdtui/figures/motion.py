"""The Time view: the way from the start."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sgdtui.figures.axes import fitted, hull, number
from sgdtui.figures.figure import Axis, Figure, Mark, NothingToDraw, Series, Viewport
from sgdtui.figures.laws import density_of
from sgdtui.figures.shown import (
    Shown,
    clock,
    followed,
    landmarks,
    mass_span,
    missing,
    samples,
    shown_laws,
    style,
    theory_of,
    x_axis,
)
from sgdtui.law import mixture
from sgdtui.result import Frame, Result


def laws(result: Result, port: Viewport) -> Figure:
    """The laws at one moment, on axes that suit the whole film."""
    films = _films(result, port)
    solver, film = next(iter(films.items()))
    variable, note = followed(result, port, [film[0].variable])
    port = replace(port, variable=variable)
    now, (unit, step_length) = _now(result, port), clock(result, films)
    theory = theory_of(result, solver)
    shown = []
    for label, frames in films.items():
        at = np.array([frame.steps for frame in frames]) * step_length[label]
        nearest = int(np.abs(at - now * step_length[solver]).argmin())
        frame, name = frames[nearest], label
        if not np.isclose(at[nearest], now * step_length[solver], atol=0):
            name += f" ({unit} {number(at[nearest], 6 if unit == 'step' else 3)})"
        size = samples(result.solvers[label])
        shown.append(Shown(label, name, style(result, port, label), frame.marginal, samples=size))
    solution, limits = result.solvers[solver], []
    if solution.laws and solution.moment is None:
        heavy = any(each.heavy for each in shown_laws(result, port))
        limits = [replace(shown[0], marginal=mixture(solution.laws, variable), heavy=heavy)]
    # With no limit the law may spread without bound, and the axes must follow it.
    some: Sequence[Frame | Shown] = film[:: max(1, len(film) // 6)] if limits else [shown[0]]
    passed = [replace(shown[0], marginal=each.marginal, heavy=True) for each in some]
    plain = replace(port, log=False)
    span = port.span or hull(
        [mass_span(result, each, plain) for each in (passed, limits or passed)]
    )
    figure = density_of(shown, x_axis(theory, span, variable), landmarks(result, variable), port)
    steps = "" if solution.dynamics.continuous else f"step {now:,.0f} of {film[-1].steps:,.0f}, "
    title = f"{steps}t = {number(now * theory.problem.eta)}"
    figure = replace(figure, title=title, note=note or figure.note)
    final = density_of(limits, figure.x, (), port)
    if final.y.label != "density" or figure.y.label != "density" or final.stems:
        return figure
    guides = [replace(each, label="stationary", style=None, solid=False) for each in final.series]
    y = final.y._replace(high=final.y.high * 1.4)
    return replace(figure, y=y, series=(*figure.series, *guides))


def distance(result: Result, port: Viewport) -> Figure:
    why = "There is no stationary law to measure the distance from."
    figure = _history(result, port, lambda f: f.distance, "W1 to the stationary law", True, why)
    unit, step_length = clock(result, _films(result, port))
    curves, fits = [], []
    for each in figure.series:
        eta = theory_of(result, each.solver).problem.eta
        rate, label = result.solvers[each.solver].rate * eta / step_length[each.solver], each.label
        if rate > 0:
            label += f": rate {number(rate)} per {'step' if unit == 'step' else 'unit t'}"
            fits.append(_slope(each, rate))
        curves.append(replace(each, label=label))
    return replace(figure, series=(*curves, *fits[:1]))


def _slope(curve: Series, rate: float) -> Series:
    """A decay at that rate, lifted clear of the curve from where that is half way down."""
    with np.errstate(all="ignore"):
        height = np.log(np.where(curve.y > 0, curve.y, np.nan))
        at = np.nanargmin(np.abs(height - (np.nanmax(height) + np.nanmin(height)) / 2))
        y = 2 * curve.y[at] * np.exp(-rate * (curve.x - curve.x[at]))
    return Series("fitted slope", curve.x, y, None)


def free_energy(result: Result, port: Viewport) -> Figure:
    why = "Only a diffusion with D > 0 has a free energy. Turn on diffusion or diffusion-model."
    return _history(result, port, lambda f: f.free_energy, "free energy", False, why)


def frame_count(result: Result) -> int:
    return next((len(each.frames) for each in result.solvers.values() if each.frames), 0)


def _films(result: Result, port: Viewport) -> dict[str, tuple[Frame, ...]]:
    films = {label: each.frames for label, each in result.solvers.items() if each.frames}
    if not films:
        raise NothingToDraw(missing(result, "frames", "the law in time"))
    variable, _ = followed(result, port, {film[0].variable for film in films.values()})
    return {label: film for label, film in films.items() if film[0].variable == variable}


def _now(result: Result, port: Viewport) -> float:
    film = next(iter(_films(result, port).values()))
    return film[round(port.moment * (len(film) - 1))].steps


def _history(
    result: Result, port: Viewport, of: Callable[[Frame], float], label: str, log: bool, why: str
) -> Figure:
    films, series = _films(result, port), []
    unit, step_length = clock(result, films)
    for solver, frames in films.items():
        steps, values = np.array([(frame.steps, of(frame)) for frame in frames], float).T
        if np.isfinite(values).any():
            look = style(result, port, solver)
            series.append(Series(solver, steps * step_length[solver], values, look, solver=solver))
    if not series:
        raise NothingToDraw(why)
    span = port.span or (0.0, max(float(each.x[-1]) for each in series) or 1.0)
    names = result.theory.problem.spec.variables
    label += f", in {names[next(iter(films.values()))[0].variable]}" * (len(names) > 1)
    now = Mark("now", _now(result, port) * step_length[next(iter(films))])
    return Figure(Axis(unit, *span), fitted(label, series, log), tuple(series), (now,))
