"""The diagrams of a study. Each is drawn from the points that have finished so far."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.figures.axes import fitted, padded
from sgdtui.figures.bifurcation import bifurcation, thresholds, wells
from sgdtui.figures.figure import Axis, Figure, Heat, NothingToDraw, Series, Viewport
from sgdtui.figures.lattice import Lattice
from sgdtui.figures.quantities import CLASSES, DISTANCES, Quantity
from sgdtui.solvers.table import METHODS
from sgdtui.study import MEASURES, Study

GALLERY = "gallery"


@dataclass(frozen=True, eq=False)
class Scene:
    """A study, and what the user has chosen to see of it."""

    study: Study
    lattice: Lattice
    quantity: Quantity
    boundaries: tuple[Series, ...] = ()


def phase(scene: Scene, port: Viewport) -> Figure:
    """`port.log` swaps the colour scale that suits the values for the other kind."""
    study, quantity, (across, up) = scene.study, scene.quantity, scene.lattice.sides
    values = quantity.values(study, scene.lattice.filled(study))
    if quantity.column == "regime":
        scale, classes, notes = Axis(quantity.label, 0, len(CLASSES)), CLASSES, []
    else:
        scale, classes = _scale(quantity.label, values, port.log), ()
        notes = ["blank: no value"] if np.isnan(values).any() else []
        notes += ["top colour: up to ∞"] if np.isposinf(values).any() else []
        notes += _doubts(study, [quantity.solver])
    heat = Heat(across.edges, up.edges, values, scale, classes)
    first, shown = (study.session.solvers[x] for x in (study.solvers[0], quantity.solver))
    same = first.dynamics == shown.dynamics
    same &= first.settings.parameters == shown.settings.parameters
    lines = scene.boundaries if same else ()  # they are the first solver's
    return Figure(across.axis, up.axis, lines, note="; ".join(notes), heat=heat)


def curves(scene: Scene, port: Viewport) -> Figure:
    """The chosen quantity against the key, for every solver that has it."""
    quantity = scene.quantity
    if quantity.column == "regime":
        quantity = Quantity("variance", "variance", "")
    series = _lines(scene, quantity)
    if not series:
        raise NothingToDraw(f"No point has a finite {quantity.name}.")
    log = _suits_log(np.concatenate([each.y for each in series])) != port.log
    axis = fitted(quantity.name, series, log)
    note = "".join(_doubts(scene.study, [each.solver for each in series]))
    return Figure(scene.lattice.sides[0].axis, axis, tuple(series), thresholds(scene.study), note)


def convergence(scene: Scene, _: Viewport) -> Figure:
    """Distances from the reference, log-log. Fitted lines span the points that were fitted."""
    study, (side,) = scene.study, scene.lattice.sides
    chosen = [scene.quantity.column] if scene.quantity.column in MEASURES else ["l1", "w1"]
    for measure in chosen:
        if series := _lines(scene, Quantity(measure, "", ""), positive=True):
            break
    else:
        raise NothingToDraw("No solver has that distance from the reference. Turn on another.")
    slopes = {each.solver: each for each in study.slopes if each.measure == measure}
    fits = []
    for place, each in enumerate(series):
        if fit := slopes.get(each.solver):
            error = f" ± {fit.error:.3f}" if fit.error >= 5e-4 else ""
            series[place] = replace(each, label=f"{each.label}: slope {fit.slope:.3f}{error}")
            x = np.array([fit.low, fit.high])
            fits.append(Series("fit", x, fit.factor * x**fit.slope, None))
    names = {row.reference for point in study.points.values() for row in point.rows} - {""}
    label = f"{DISTANCES[measure]} distance from {names.pop() if len(names) == 1 else 'reference'}"
    across = replace(side, log=bool(side.values[0] > 0)).axis
    note = "".join(_doubts(study, study.solvers))
    return Figure(across, fitted(label, series, log=True), (*series, *fits), note=note)


def _bifurcation(scene: Scene, port: Viewport) -> Figure:
    return bifurcation(scene.study, scene.lattice, scene.quantity.solver, port)


def _wells(scene: Scene, port: Viewport) -> Figure:
    return wells(scene.study, scene.lattice, scene.quantity.solver, port)


DIAGRAMS: dict[str, Callable[[Scene, Viewport], Figure]] = {
    "phase": phase,
    "bifurcation": _bifurcation,
    "wells": _wells,
    "convergence": convergence,
    "curve": curves,
}


def offered(study: Study, lattice: Lattice) -> list[str]:
    """The diagrams that suit a study, with the one that it is most likely for first."""
    if len(lattice.sides) != 1:
        return ["phase", GALLERY] if lattice.sides else [GALLERY]
    (side,), solvers = lattice.sides, study.session.solvers
    names = ["bifurcation", "curve", GALLERY]
    if any(len(point.minimisers) > 1 for point in study.points.values()):
        names.insert(1, "wells")
    refines = side.key.endswith((".cells", ".count"))
    rough = any(METHODS[solvers[label].settings.method].approximates for label in study.solvers)
    if refines or len(study.solvers) > 1:
        shrinks = side.key == "eta" and side.log and rough and "wells" not in names
        names.insert(0 if refines or shrinks else -1, "convergence")
    return names


def _lines(scene: Scene, quantity: Quantity, positive: bool = False) -> list[Series]:
    study, points = scene.study, scene.lattice.numbers[0]
    done = np.isin(points, list(study.points))
    x, series = scene.lattice.sides[0].values[done], []
    for style, solver in enumerate(study.session.solvers):
        y = quantity._replace(solver=solver).values(study, points[done])
        if (known := np.isfinite(y) & ((y > 0) | (not positive))).any():
            series.append(Series(solver, x, np.where(known, y, np.nan), style, solver=solver))
    return series


def _doubts(study: Study, solvers: list[str]) -> list[str]:
    count = sum(
        any(row.status == "unconverged" and row.solver in solvers for row in point.rows)
        for point in study.points.values()
    )
    return [f"{count:,} of {len(study.points):,} points unconverged"] if count else []


def _suits_log(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    positive = finite[finite > 0]
    if not len(positive) or finite.min() < 0 or len(positive) < 0.9 * len(finite):
        return False
    low, high = np.quantile(positive, [0.02, 0.98])
    return bool(high > 30 * low)


def _scale(label: str, values: Array, swap: bool) -> Axis:
    """Without values far beyond the rest, since many figures blow up along a curve."""
    finite = values[np.isfinite(values)]
    log = bool(_suits_log(values) != swap and (finite > 0).any())
    finite = finite[finite > 0] if log else finite
    if not len(finite):
        return Axis(label, 0.0, 1.0)
    scaled = np.log(finite) if log else finite
    low, lower, upper, high = np.quantile(scaled, [0, 0.1, 0.9, 1], method="nearest").tolist()
    reach = (upper - lower) / 2 or math.inf
    low, high = max(low, lower - reach), min(high, upper + reach)
    low, high = padded(low, high, 0.0)
    if log:
        low, high = math.exp(max(low, -690)), math.exp(min(high, 690))
    return Axis(label, low, high, log)
