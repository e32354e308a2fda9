"""From a law on a planar grid to its moments, expectations and error bars."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from sgdtui.arrays import Array, Curve
from sgdtui.law import Estimate, Law, Planar
from sgdtui.solvers.task import Task
from sgdtui.theory.space.survey import Space

_BLOCKS = 128  # each way: functions are evaluated at four points in each block of cells
_ROUNDING = 8 * math.ulp(1.0)


def planar_law(
    task: Task[Space],
    planar: Planar,
    slack: Sequence[Array],
    support: Array,
    tail_index: float = math.inf,
    coarser: Planar | None = None,
) -> Law:
    """The Law for a grid whose marginal CDFs are off by at most `slack[variable][cell]`.

    Marginals cannot show an error in how the variables go together, so an expectation's error
    also counts its change from the same law on a `coarser` grid.
    """
    marginals = (planar.marginal(0), planar.marginal(1))
    mean, covariance = moments(planar)
    errors = np.array([gap @ each.widths for gap, each in zip(slack, marginals, strict=True)])
    errors += _ROUNDING * (np.abs(mean) + np.sqrt(np.diag(covariance)))
    points = cache(_points)
    expectations = {
        key: _expectation(function, points(planar), points(coarser) if coarser else None, errors)
        if _growth(function, planar, tail_index) < tail_index
        else Estimate(math.nan, math.nan)
        for key, function in task.functions.items()
    }
    return Law(
        marginals=marginals,
        mean=mean if tail_index > 1 else np.full(2, math.nan),
        covariance=covariance if tail_index > 2 else np.full((2, 2), math.nan),
        support=support,
        error=float(errors.sum()) if tail_index > 1 else math.nan,
        cdf_error=min(1.0, max(float(gap.max()) for gap in slack) + _ROUNDING),
        expectations=expectations,
        tail_index=tail_index,
        planar=planar,
    )


def moments(planar: Planar) -> tuple[Array, Array]:
    """The mean and the covariance."""
    marginals = (planar.marginal(0), planar.marginal(1))
    mean = np.array([each.mass @ each.centres for each in marginals])
    x, y = (each.centres - centre for each, centre in zip(marginals, mean, strict=True))
    covariance = np.full((2, 2), x @ planar.mass @ y)
    for variable, (each, offsets) in enumerate(zip(marginals, (x, y), strict=True)):
        covariance[variable, variable] = each.mass @ (offsets**2 + each.widths**2 / 12)
    return mean, covariance


def _points(planar: Planar) -> tuple[Array, Array]:
    """Each block's mass, and five points: its mean, and four that also have its covariance."""
    powers, origins = [], []
    for edges in planar.edges:
        widths, size = np.diff(edges), -(-(len(edges) - 1) // _BLOCKS)
        origins.append(edges[:-1:size])
        offsets = edges[:-1] + widths / 2 - np.repeat(origins[-1], size)[: len(widths)]
        powers.append(
            (np.arange(0, len(widths), size), (1.0, offsets, offsets**2 + widths**2 / 12))
        )
    by_x = [
        np.add.reduceat(planar.mass.T * power, powers[0][0], axis=1).T for power in powers[0][1]
    ]

    def total(i: int, j: int) -> Array:
        return np.add.reduceat(by_x[i] * powers[1][1][j], powers[1][0], axis=1)

    held = total(0, 0) > 1e-30
    mass, x, y, xx, xy, yy = (
        total(*at)[held] for at in ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))
    )
    x, y = x / mass, y / mass
    across = np.sqrt(np.maximum(xx / mass - x**2, 0.0))
    shear = np.divide(xy / mass - x * y, across, out=np.zeros_like(x), where=across > 0)
    up = np.sqrt(np.maximum(yy / mass - y**2 - shear**2, 0.0))
    a, b = np.array([[0, 1, 1, -1, -1], [0, 1, -1, 1, -1]])[:, :, None]
    columns, rows = np.nonzero(held)
    return mass, np.stack(
        [origins[0][columns] + x + a * across, origins[1][rows] + y + a * shear + b * up]
    )


def _expectation(
    function: Curve, points: tuple[Array, Array], before: tuple[Array, Array] | None, errors: Array
) -> Estimate:
    mass, x = points
    with np.errstate(all="ignore"):
        values = function(x.reshape(2, -1)).reshape(5, -1)
        means = values[1:].mean(axis=0)
        value, error = float(mass @ means), float(mass @ np.abs(means - values[0]))
        # A jump that falls between the points of two blocks shows when they are moved by a block.
        for shift in (0.5 * (x[:, 1] - x[:, 4]), 0.5 * (x[:, 2] - x[:, 3])):
            ahead, behind = function(x[:, 0] + 2 * shift), function(x[:, 0] - 2 * shift)
            error += float(mass @ np.abs(ahead - 2 * values[0] + behind)) / 8
        for shift in np.diag(errors):  # what moving the law by its Wasserstein error could do
            error += float(mass @ np.abs(function(x[:, 0] + shift[:, None]) - values[0]))
        if before is not None:
            earlier = function(before[1][:, 1:].reshape(2, -1)).reshape(4, -1).mean(axis=0)
            error += abs(float(before[0] @ earlier) - value)
    error += _ROUNDING * float(mass @ np.abs(means))
    return Estimate(value, error) if math.isfinite(value) else Estimate(math.nan, math.nan)


def _growth(function: Curve, planar: Planar, tail_index: float) -> float:
    """The power of the distance that a function grows like, where the tail is heavy."""
    if math.isinf(tail_index):
        return 0.0
    ends = np.array([planar.marginal(v).quantile(np.array([0.25, 0.75])) for v in (0, 1)])
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False) + 0.1
    circle = np.diff(ends) * [np.cos(angles), np.sin(angles)]
    with np.errstate(all="ignore"):
        near, far = (np.abs(function(ends[:, :1] + size * circle)).max() for size in (1e6, 1e12))
        power = 0.0 if far <= near < math.inf else np.log10(far / near) / 6
    return round(float(power), 4) if math.isfinite(power) else math.inf
