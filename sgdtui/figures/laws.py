"""The Density, CDF, Error and Tail views."""

import math
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.figures import pixels
from sgdtui.figures.axes import fitted, number
from sgdtui.figures.figure import Axis, Figure, Mark, NothingToDraw, Series, Span, Viewport
from sgdtui.figures.shown import (
    Shown,
    landmarks,
    marks_of,
    mass_span,
    required_laws,
    samples,
    style,
    theory_of,
    x_axis,
)
from sgdtui.law import Marginal, cdf_gap, mixture
from sgdtui.result import Result

_FAINTEST_TAIL = 1e-12
_MOST_PARTS = 6


def density(result: Result, port: Viewport) -> Figure:
    shown = required_laws(result, port)
    span = port.span or mass_span(result, shown, port)
    figure = density_of(
        shown, x_axis(result.theory, span, port.variable), landmarks(result, port.variable), port
    )
    return replace(figure, note=figure.note or _mixing_note(shown))


def density_of(shown: list[Shown], across: Axis, marks: tuple[Mark, ...], port: Viewport) -> Figure:
    """Curves for the laws' densities, and stems for their atoms."""
    curves, atoms, span = [], [], (across.low, across.high)
    for each in shown:
        law = each.marginal
        points = _atoms(each)
        if points.any():
            x, mass = pixels.stems(law.centres[points], law.mass[points], span, port.pixels // 2)
            atoms.append(Series(each.label, x, mass, each.style, "stems", each.solver))
        if law.mass[points].sum() < 0.999:
            spread = Marginal(law.edges, np.where(points, 0.0, law.mass)) if points.any() else law
            edges = pixels.bin_edges(spread, span, port.pixels, each.samples)
            y = pixels.bin_density(spread, edges, port.log)
            x, noisy = pixels.centres(edges), math.isfinite(each.samples)
            y = np.where(y > 0, y, np.nan) if noisy and port.log else _lifted(y)
            curves.append(Series(each.label, x, y, each.style, solver=each.solver, solid=noisy))
    masses = fitted("mass", atoms, port.log, zero=True)
    order = [each.solver for each in shown]
    series = tuple(sorted([*atoms, *curves], key=lambda each: order.index(each.solver)))
    figure = Figure(across, masses, series, marks)
    if not curves:
        return figure
    tallest = max((float(each.y.max(initial=0.0)) for each in atoms), default=0.0)
    note = f"tallest atom: mass {number(tallest)}" if tallest else ""
    y_axis = _density_axis(curves, port.log)
    return replace(figure, y=y_axis, stems=masses if atoms else None, note=note)


def by_loss(result: Result, port: Viewport) -> Figure:
    """The density of the process, and the part of it in which each loss is active."""
    whole = [x for x in required_laws(result, port) if result.solvers[x.solver].laws]
    whole = [x for x in whole if result.solvers[x.solver].laws[0].by_loss is not None]
    if not whole:
        raise NothingToDraw("Only process-grid splits its law by the active loss.")
    solver, parts = whole[0].solver, []
    whole = [replace(each, style=0) for each in whole if each.solver == solver]
    problem = theory_of(result, solver).problem
    for law in result.solvers[solver].laws:
        for row, mass in enumerate(() if law.by_loss is None else law.by_loss[:_MOST_PARTS]):
            part = Marginal(law.marginals[0].edges, mass)
            parts += [Shown(solver, f"f{row + 1} active", row + 1, part)] if mass.any() else []
    span = port.span or mass_span(result, whole, port)
    marks = marks_of([theory_of(result, solver)])
    figure = density_of(whole + parts, x_axis(result.theory, span, port.variable), marks, port)
    many = problem.size > _MOST_PARTS
    return replace(figure, note=f"{_MOST_PARTS} of {problem.size} drawn") if many else figure


def cdf(result: Result, port: Viewport) -> Figure:
    shown = required_laws(result, port)
    span = port.span or mass_span(result, shown, port)
    x = np.linspace(*span, 2 * port.pixels)
    series = tuple(
        Series(each.label, x, each.marginal.cdf(x), each.style, solver=each.solver)
        for each in shown
    )
    y = fitted("CDF", series, port.log) if port.span or port.log else Axis("CDF", 0.0, 1.0)
    if y.log:
        y = y._replace(low=max(y.low, min(y.high, 1.0) * _FAINTEST_TAIL))
    marks = landmarks(result, port.variable)
    return Figure(x_axis(result.theory, span, port.variable), y, series, marks, _mixing_note(shown))


def cdf_error(result: Result, port: Viewport) -> Figure:
    """Each pixel shows the largest difference within it, so the peak is the KS distance."""
    reference, others, span = _compared(result, port)
    edges, series = np.linspace(*span, port.pixels + 1), []
    for solver, law in others.items():
        points, start, _ = cdf_gap(law, reference)
        gap = law.cdf(pixels.centres(edges)) - reference.cdf(pixels.centres(edges))
        seen = np.diff(points) > 1e-9 * (span[1] - span[0])  # atoms may differ by rounding
        seen &= (points[:-1] >= span[0]) & (points[:-1] < span[1])
        pixel = np.searchsorted(edges, points[:-1][seen], "right") - 1
        lowest, highest = gap.copy(), gap.copy()
        np.minimum.at(lowest, pixel, start[seen])
        np.maximum.at(highest, pixel, start[seen])
        series.append((solver, edges, np.where(highest > -lowest, highest, lowest)))
    return _differences(result, port, span, "CDF", series)


def density_error(result: Result, port: Viewport) -> Figure:
    reference, others, span = _compared(result, port)
    if any(law.is_atom.any() for law in (reference, *others.values())):
        raise NothingToDraw("A law with atoms has no density. Compare the CDFs instead.")
    series = []
    for solver, law in others.items():
        size = min(samples(result.solvers[each]) for each in (solver, str(result.reference)))
        edges = pixels.bin_edges(law, span, port.pixels, size / 4)
        gap = pixels.bin_density(law, edges) - pixels.bin_density(reference, edges)
        series.append((solver, edges, gap))
    return _differences(result, port, span, "density", series)


def tail(result: Result, port: Viewport) -> Figure:
    """P(|X − m| > r) about the median m, with the slope that the tail index predicts."""
    shown = required_laws(result, port)
    theories = [theory_of(result, each.solver) for each in shown]
    ends = [x.traps[:, port.variable] for x in theories]
    unbounded = [
        x for x, at in zip(theories, ends, strict=True) if not at.size or np.isinf(at).any()
    ]
    if not unbounded:
        raise NothingToDraw("Every trap is bounded, so the law has no tail.")
    theory = unbounded[0]
    shown.insert(0, shown.pop(theories.index(theory)))
    first = shown[0].marginal
    lower, middle, upper = first.quantile(np.array([0.25, 0.5, 0.75])).tolist()
    spread = upper - lower or float(np.ptp(theory.windows[port.variable]))
    far = np.geomspace(spread, spread * 1e12, 241)
    reach = far[_beyond(first, middle, far) > _FAINTEST_TAIL].max(initial=2 * spread)
    span = port.span or (spread / 10, 2 * float(reach))
    r = np.geomspace(*span, port.pixels)
    series = []
    for each in shown:
        y = _beyond(each.marginal, middle, r)
        series.append(
            Series(each.label, r, np.where(y > 0, y, np.nan), each.style, solver=each.solver)
        )
    names = theory.problem.spec.variables
    name = names[port.variable] if len(names) > 1 else "X"
    axis = fitted(
        f"P(|{name} {'+' if middle < 0 else '−'} {number(abs(middle))}| > r)", series, log=True
    )
    axis = axis._replace(low=max(axis.low, min(axis.high, 1.0) * _FAINTEST_TAIL))
    index, drawn = theory.tail_index, np.flatnonzero(series[0].y > axis.low)
    note = "" if math.isfinite(index) else "theory predicts no power law"
    if math.isfinite(index) and len(drawn):
        at = drawn[len(drawn) * 2 // 3]
        with np.errstate(over="ignore"):  # lifted clear of the curve that it is held against
            y = 5 * series[0].y[at] * (r / r[at]) ** -index
        series.append(Series(f"predicted slope −{number(index)}", r, y, None))
    return Figure(Axis("r", *span, log=True), axis, tuple(series), note=note)


def _mixing_note(shown: list[Shown]) -> str:
    several = len({each.solver for each in shown}) < len(shown)
    sampled = any(math.isfinite(each.samples) for each in shown)
    return "each law has mass 1; a sample mixes them" if several and sampled else ""


def _atoms(shown: Shown) -> Mask:
    """A sample alone cannot tell: rounding makes ties, and bins smear small atoms. Theory can."""
    if shown.regime == "atoms":
        return shown.marginal.mass > 0
    return shown.marginal.is_atom & (shown.regime not in ("cantor", "singular", "density"))


def _beyond(law: Marginal, middle: float, r: Array) -> Array:
    return law.survival(middle + r) + law.cdf(middle - r, "left")


def _lifted(y: Array) -> Array:
    """The curve without its stretches of zero, along which it would hide other curves."""
    empty = np.pad(y <= 0, 1, constant_values=True)
    return np.where(empty[:-2] & empty[1:-1] & empty[2:], np.nan, y)


def _density_axis(curves: list[Series], log: bool) -> Axis:
    """The first solver sets the scale, so that another's spike cannot flatten it."""
    axis = fitted("density", curves, log, zero=True)
    first = np.nan_to_num(np.concatenate([c.y for c in curves if c.solver == curves[0].solver]))
    if not first.any():
        return axis
    if not axis.log:
        return axis._replace(high=min(axis.high, 3 * float(first.max())))
    inner = first[1:-1]
    peaks = inner[(inner > first[:-2]) & (inner >= first[2:])]
    floor = min(1e-9 * first.max(), 1e-6 * peaks.min(initial=math.inf))  # every well shows
    return axis._replace(low=max(axis.low, float(floor)))


def _compared(result: Result, port: Viewport) -> tuple[Marginal, dict[str, Marginal], Span]:
    shown = required_laws(result, port)
    laws = {x: mixture(each.laws, port.variable) for x, each in result.solvers.items() if each.laws}
    if result.reference is None or result.reference not in laws or len(laws) < 2:
        raise NothingToDraw("An error needs two solvers that each give a law. Turn on another.")
    return (
        laws.pop(result.reference),
        laws,
        port.span or mass_span(result, shown, replace(port, log=False)),
    )


def _differences(
    result: Result, port: Viewport, span: Span, what: str, gaps: list[tuple[str, Array, Array]]
) -> Figure:
    series = []
    for solver, edges, gap in gaps:
        y, look = np.abs(gap) if port.log else gap, style(result, port, solver)
        noisy = math.isfinite(samples(result.solvers[solver]))
        series.append(Series(solver, pixels.centres(edges), y, look, solver=solver, solid=noisy))
    label = f"{what} − {result.reference}'s"
    axis = fitted(f"|{label}|" if port.log else label, series, port.log, zero=True)
    if axis.log:
        axis = axis._replace(low=max(axis.low, axis.high * 1e-8))
    series.append(Series("", np.array(span), np.zeros(2), None))
    return Figure(
        x_axis(result.theory, span, port.variable),
        axis,
        tuple(series),
        landmarks(result, port.variable),
    )
