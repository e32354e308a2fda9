"""The Fit view: the data, and what the model predicts under each solver's law."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.figures import joint
from sgdtui.figures.axes import hull, padded, shares
from sgdtui.figures.figure import Axis, Figure, NothingToDraw, Series, Span, Viewport
from sgdtui.figures.shown import label_of, required_laws, style, theory_of
from sgdtui.law import mixture
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.fit import MODEL, Fit, Parameters
from sgdtui.problem.model import Problem
from sgdtui.result import Result

_LEVELS = np.array([0.05, 0.5, 0.95])
_BAND = "median and 5–95% band"
_FEW_ROWS = 128  # so many stay in the order of the file
_MOST_DOTS = 4  # for each pixel across, so that dots do not make a wall
_MOST_MINIMISERS = 4
_MOST_BARS = 6  # places; with more, a line through them is easier to read

Inputs = Callable[[Parameters], dict[str, Array]]


def fit(result: Result, port: Viewport) -> Figure:
    """Against the model's input if it has just one, or else row by row."""
    problem = result.theory.problem
    if (model := problem.spec.fit) is None:
        raise NothingToDraw("Only a problem with data has a fit. Try the example hermite.")
    target, notes = model.on_rows(model.target, problem.parameters), []
    lay_out = _by_input if len(model.inputs) == 1 else _by_row
    across, x, grid, inputs = lay_out(result, model, port)
    curves = []
    for solver, solution in result.solvers.items():
        if solution.laws and all(map(joint.is_joint, solution.laws)):
            own = {**problem.parameters, **theory_of(result, solver).problem.parameters}
            weights = joint.draws(solution.laws, min(12 * port.pixels, 8192))
            levels = _levels(_predicted(model, weights, own, inputs(own)))
            curves.append(_banded(result, port, solver, grid, levels))
    curves = _arranged([*curves, *_best(result, port, model, grid, inputs, curves)], across)
    seen = np.flatnonzero((x >= across.low) & (x <= across.high))
    alike = _is_on_target(problem, model, target)
    name = model.heading(model.target.name) if model.target.name in dict(model.places) else "target"
    height = _height(target[seen] if len(seen) else target, curves, alike, across.whole)
    up = Axis(name if alike else "model", *height)
    dots = _thinned(seen, shares(across, x), shares(up, target), port)
    data = Series("data" if alike else name, x[dots], target[dots], None, "rings")
    data = data if len(seen) <= port.pixels // 3 else replace(data, kind="dots")
    notes += [_BAND] * any(map(_has_band, curves))
    notes += [f"{len(dots):,} of {len(seen):,} rows"] * (len(dots) < len(seen))
    return Figure(across, up, (*curves, data), note="; ".join(notes))


def weights(result: Result, port: Viewport) -> Figure:
    """Every variable's marginal at once. Where the weights are a signal, this is its picture."""
    required_laws(result, replace(port, variable=0))
    count = result.theory.problem.dimension
    x, curves = np.arange(count, dtype=float), []
    for solver, solution in result.solvers.items():
        if solution.laws:
            levels = [mixture(solution.laws, each).quantile(_LEVELS) for each in range(count)]
            curves.append(_banded(result, port, solver, x, np.transpose(levels)))
    if not curves:
        raise NothingToDraw(theory_of(result).summary)
    # The narrowest sets the scale, since an unregularised fit may be a thousand times larger.
    spreads = [each.band or (each.y,) for each in curves]
    ranges = [(float(np.min(each)), float(np.max(each))) for each in spreads]
    low, high = min(ranges, key=lambda ends: ends[1] - ends[0] or np.inf)
    reach = 2 * (high - low) or np.inf
    span = padded(max(hull(ranges)[0], low - reach), min(hull(ranges)[1], high + reach))
    across = Axis("index", *(port.span or (-0.5, count - 0.5)), whole=True)
    note = _BAND * any(map(_has_band, curves))
    return Figure(across, Axis("weight", *span), tuple(_arranged(curves, across)), note=note)


def _by_input(result: Result, model: Fit, port: Viewport) -> tuple[Axis, Array, Array, Inputs]:
    """The axis, each row's place on it, the places of the predictions, and the inputs there."""
    (name,) = model.inputs
    x = model.columns(result.theory.problem.parameters)[name]
    span = port.span or padded(float(x.min()), float(x.max()))
    grid = np.linspace(*span, port.pixels)
    return Axis(model.heading(name), *span), x, grid, lambda _: {name: grid}


def _by_row(result: Result, model: Fit, port: Viewport) -> tuple[Axis, Array, Array, Inputs]:
    """Many rows go in the order of their predictions, so that those make a curve."""
    count, label = model.data.rows, "row"
    order, x = np.arange(count), np.arange(1.0, count + 1)
    laws = next((each.laws for each in result.solvers.values() if each.laws), None)
    if count > _FEW_ROWS and laws:
        predicted = model.predictions(joint.medians(laws)[None], result.theory.problem.parameters)
        order, label = np.argsort(predicted[0]), "rank"
        x[order] = x.copy()
    span = port.span or (0.5, count + 0.5)
    ends = np.clip([np.floor(span[0]), np.ceil(span[1])], 1, count)
    grid = np.unique(np.linspace(ends[0], ends[1], max(port.pixels, _FEW_ROWS)).round())
    rows = order[grid.astype(np.intp) - 1]

    def inputs(parameters: Parameters) -> dict[str, Array]:
        return {"#row": grid} | {k: v[rows] for k, v in model.columns(parameters).items()}

    return Axis(label, *span, whole=True), x, grid, inputs


def _best(
    result: Result, port: Viewport, model: Fit, grid: Array, inputs: Inputs, curves: list[Series]
) -> list[Series]:
    """The fit at each minimiser of F, unless a solver has come to rest there."""
    problem, wells = result.theory.problem, result.theory.minimisers[:_MOST_MINIMISERS].T
    at = dict(zip(model.variables, wells, strict=True))
    is_plain = not (
        problem.spec.loss or np.any(evaluate(model.penalty, {**problem.parameters, **at}))
    )
    label, look = "least squares" if is_plain else "minimiser", len(port.styles or result.solvers)
    points = [each.y for each in curves if not _has_band(each)]
    return [
        Series(label, grid, y, look)
        for y in _predicted(model, wells, problem.parameters, inputs(problem.parameters)).T
        if not any(np.allclose(y, other, 0, 1e-4 * np.abs(y).max()) for other in points)
    ]


def _arranged(curves: list[Series], across: Axis) -> list[Series]:
    """Lone lines go on top, where dashes let others show. A few places get bars, side by side."""
    if across.whole and curves and len(curves[0].x) <= _MOST_BARS:
        shifts = np.arange(1, len(curves) + 1) * 0.4 / max(len(curves), 4)
        curves = [
            replace(each, x=each.x + shift, kind="rings")
            for each, shift in zip(curves, shifts, strict=True)
        ]
    return sorted(curves, key=_has_band)


def _predicted(model: Fit, draws: Array, parameters: Parameters, inputs: dict[str, Array]) -> Array:
    """As (places, draws)."""
    draws = draws[:, :1] if (draws == draws[:, :1]).all() else np.ascontiguousarray(draws)
    with np.errstate(all="ignore"):
        if linear := model.design(parameters, inputs):
            # Not by BLAS, whose threads stall a frame while the solvers have the cores.
            return np.asarray(np.einsum("md,dk->mk", linear[0], draws) + linear[1][:, None])
        return np.ascontiguousarray(model.predictions(draws.T, parameters, inputs).T)


def _levels(predicted: Array) -> Array:
    rising = np.sort(predicted, axis=1)
    levels = rising[:, (_LEVELS * rising.shape[1]).astype(np.intp)].T
    return np.where(np.isfinite(levels).all(axis=0), levels, np.nan)


def _banded(result: Result, port: Viewport, solver: str, x: Array, levels: Array) -> Series:
    low, middle, high = levels
    band = (low, high) if (high - low > 1e-9 * np.abs(middle)).any() else None
    label, look = label_of(solver, result.solvers[solver]), style(result, port, solver)
    return Series(label, x, middle, look, solver=solver, band=band)


def _has_band(series: Series) -> bool:
    return series.band is not None


def _is_on_target(problem: Problem, model: Fit, target: Array) -> bool:
    """Whether a row's loss is least where the model equals the target. A logit's is not."""
    some = slice(None, None, len(target) // 64 + 1)
    scope = {name: values[some] for name, values in model.columns(problem.parameters).items()}
    moved = target[some] + 0.01 * (np.ptp(target) or 1.0) * np.array([[0.0], [-1.0], [1.0]])
    with np.errstate(all="ignore"):
        at = dict.fromkeys(model.variables, 0.0) | {MODEL: moved}
        loss = evaluate(model.link, {**problem.parameters, **scope, **at})
        return bool(np.mean(loss[1:] < loss[0]) < 0.25)


def _height(target: Array, curves: list[Series], alike: bool, by_row: bool) -> Span:
    """The data's and a little more, so that a curve that swings between rows leaves the plot."""
    low, high = float(target.min()), float(target.max())
    drawn = np.concatenate([target[:1], *(y for each in curves for y in each.band or (each.y,))])
    drawn = drawn[np.abs(drawn) < 1e300]
    if not alike:
        lower, upper = np.quantile(drawn, [0.1, 0.9]).tolist()
        low, high = min(low, lower), max(high, upper)
    reach = (high - low) * (2.0 if by_row else 0.5) or np.inf
    lowest, highest = hull([(low, high), (float(drawn.min()), float(drawn.max()))])
    return padded(max(lowest, low - reach), min(highest, high + reach))


def _thinned(rows: Indices, across: Array, up: Array, port: Viewport) -> Indices:
    """A seeded sample of many rows, with one from each patch of the plot so that outliers show."""
    most = _MOST_DOTS * port.pixels
    if len(rows) <= most:
        return rows
    side = 16
    patch = (across[rows] * side).astype(np.intp) * (side + 1) + (up[rows] * side).astype(np.intp)
    one_each = np.full((side + 1) ** 2, -1)
    one_each[patch] = rows
    some = np.random.default_rng(0).choice(rows, most, replace=False)
    return np.union1d(some, one_each[one_each >= 0])
