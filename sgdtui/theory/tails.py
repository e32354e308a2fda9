"""Whether runs come back from far away, and how heavy a tail that leaves."""

import math

import numpy as np

from sgdtui.arrays import Array
from sgdtui.problem.steps import Steps
from sgdtui.theory.landscape import Landscape
from sgdtui.theory.roots import crossings

_NEGLIGIBLE = 40.0  # e-folds of mass
_MOST_STEPS = 8000  # the longest tail that cells narrower than a step can cover
_ORDERS = np.logspace(-6, 9, 76)


def moment_limit(weights: Array, slopes: Array) -> float:
    """The order below which moments of |x| shrink under x ← s·x; 0 if none does.

    `slopes[0]` act on x < 0 and `slopes[1]` on x > 0. With equal rows this is the positive root
    of E|s|^κ = 1. Otherwise a negative slope changes sides, and a 2×2 spectral radius takes over.
    """

    if np.array_equal(*slopes) and np.isfinite(slopes).all():
        return _positive_root(weights, slopes[0])

    def shrinkage(orders: Array) -> Array:
        powers = np.abs(slopes) ** orders[..., None, None]
        stay = np.where(slopes > 0, powers, 0.0) @ weights
        cross = np.where(slopes < 0, powers, 0.0) @ weights
        mean, half = stay.mean(axis=-1), (stay[..., 0] - stay[..., 1]) / 2
        coupling = np.where(cross.all(axis=-1), cross.prod(axis=-1), 0.0)
        radius = mean + np.sqrt(half**2 + coupling)
        return np.asarray(1 - 2e-15 - np.where(np.isnan(radius), np.inf, radius))

    with np.errstate(all="ignore"):
        shrinks = np.flatnonzero(shrinkage(_ORDERS) >= 0)
    if not len(shrinks):
        return 0.0
    if shrinks[-1] == len(_ORDERS) - 1:
        return math.inf
    return float(f"{crossings(shrinkage, _ORDERS[shrinks[-1] :][:2])[0]:.13g}")


def _positive_root(weights: Array, slopes: Array) -> float:
    """log E|s|^κ is convex, so Newton's method comes down to its root from any order beyond it."""
    moving = slopes != 0
    p, logs = weights[moving], np.log(np.abs(slopes[moving]))
    if moving.all() and p @ logs > -1e-15:
        return 0.0
    if not (logs > 0).any():
        return math.inf
    order = float((-np.log(p[logs > 0]) / logs[logs > 0]).min())  # here one term alone is 1
    for _ in range(100):
        terms = p * np.expm1(order * logs)
        excess = terms.sum() - weights[~moving].sum()
        step = math.log1p(excess) * (1 + excess) / float((terms + p) @ logs)
        order -= step
        if step < 1e-14 * order:
            break
    return float(f"{order:.13g}")


def tail_index(steps: Steps, land: Landscape, low: float, high: float) -> float:
    """The tail index of the law in the trap [low, high]; 0 if runs drift away and leave none."""
    slopes, index = np.zeros((2, len(steps.weights))), math.inf
    for side, end in enumerate((low, high)):
        if math.isinf(end):
            far = land.x[-side]
            slopes[side] = far_slopes(steps, land, far)
            if (slopes[side] == 1).all():
                slopes[side], index = 0.0, min(index, _index_of_a_walk(steps, land, far))
    if steps.affine is not None and slopes.any():
        slopes[:] = steps.affine[0]
    return min(index, moment_limit(steps.weights, slopes)) if slopes.any() else index


def far_slopes(steps: Steps, land: Landscape, far: float) -> Array:
    """The limit of φ(x)/x in the direction of `far`: infinite where a gradient outgrows x."""
    if steps.affine is not None:
        return steps.affine[0]
    distance = far - land.centre
    probes = land.centre + distance * np.outer([1, 1 / 16], np.linspace(0.5, 1, 8)).ravel()
    gradients = steps.gradients(probes)
    with np.errstate(all="ignore"):
        outer, inner = np.abs(gradients).reshape(-1, 2, 8).max(axis=2).T
        power = np.log(outer / inner) / np.log(16)
        slopes = np.round(1 - steps.problem.eta * gradients[:, 7] / distance, 10)
    return np.where(power > 1.05, np.copysign(np.inf, slopes), np.where(power > 0.95, slopes, 1.0))


def _index_of_a_walk(steps: Steps, land: Landscape, far: float) -> float:
    """Where steps stay short beside x, the drift must beat the noise: ρ ~ x^(−2xF′/(η E g²))."""
    problem, distance = steps.problem, (far - land.centre) * np.linspace(0.5, 1, 256)
    x = land.centre + distance
    with np.errstate(all="ignore"):
        size = np.sqrt(problem.mean_square_gradient(x))
        inward = (np.sign(distance) * problem.mean_gradient(x) / size)[size > 0]
        # A drift that rounding, or a ripple that averages out, could explain is none.
        if len(inward) < 8 or not inward.mean() > 1e-14 + 0.2 * inward.std():
            return 0.0
        powers = 2 * inward * np.abs(distance / size)[size > 0] / problem.eta
    # A power that is still growing this far out is no power law's.
    near, further = (float(half.mean()) for half in np.array_split(powers, 2))
    return math.inf if further > 1.02 * near else max(further - 1, 0.0)


def walk_reach(steps: Steps, land: Landscape, origin: float, way: int) -> float:
    """How far a law goes from `origin`, where runs walk: where steps stay short beside x.

    Cells that are wider than the steps would carry mass far beyond this. By Bennett's inequality,
    the tail thins at a rate of at least log(1 + F′M/E g²)/(ηM); ηM is the longest outward step.
    """
    problem, beyond = steps.problem, way * (land.x - origin) > 0
    x, outward = land.x[beyond][::way], (-land.lowest if way > 0 else land.highest)[beyond][::way]
    if len(x) < 2:
        return float(land.x[-1 if way > 0 else 0])
    with np.errstate(all="ignore"):
        square, longest = problem.mean_square_gradient(x), np.maximum(outward, 1e-300)
        pull = np.nan_to_num(np.maximum(way * problem.mean_gradient(x), 0) / square, posinf=1e300)
        rate = np.log1p(pull * longest) / longest / problem.eta
        lengths, step = np.abs(np.diff(x)), problem.eta * np.sqrt(square)
        thinning = np.cumsum(np.minimum(rate[1:], rate[:-1]) * lengths)
        # Runs linger where steps are short, and far mass counts for more in the moments.
        against = np.log(np.nanmax(square) / square[1:]) + 5 * np.log1p(
            abs(x[1:] - origin) / land.scale
        )
        crossed = np.cumsum(lengths / step[1:])
    ends = np.flatnonzero((thinning > _NEGLIGIBLE + against) | (crossed > _MOST_STEPS))
    last = ends[0] + 1 if len(ends) else len(x) - 1
    leap = float(np.nanmax(way * x[: last + 1] + problem.eta * np.maximum(outward[: last + 1], 0)))
    return way * max(way * float(x[last]), leap)
