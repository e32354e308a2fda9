"""The user's own conjecture for the density, normalised."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from sgdtui.arrays import Array, Curve, Mask
from sgdtui.problem.calculus import kinks
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import Expr, walk
from sgdtui.problem.formula import parse
from sgdtui.solvers.density import answers
from sgdtui.solvers.density.quadrature import Interval, Profile, integrate
from sgdtui.solvers.task import NotApplicable, Solving, Task
from sgdtui.theory.roots import crossings

_DISTANCES = 2.0 ** np.arange(-80, 81)
_EITHER_WAY = np.concatenate([-_DISTANCES[::-1], [0.0], _DISTANCES])
_MOST_LANDMARKS = 16
_MOST_KINKS = 1000


def solve(task: Task) -> Solving:
    text = task.settings.density
    if text is None:
        example = 'density = "exp(-x^2/eta)"'
        raise NotApplicable(f"Give the conjecture as this solver's density, such as {example}.")
    traps = {
        index: (trap.low, trap.high)
        for index, trap in enumerate(task.survey.traps)
        if trap.high > trap.low and not task.settings.domain
    }
    whole = task.settings.domain or task.survey.land.domain
    with np.errstate(all="ignore"):
        found = {key: _profile(task, text, *ends) for key, ends in (traps or {0: whole}).items()}
    profiles = {key: profile for key, profile in found.items() if profile}
    if not profiles:
        message = "The density is 0, or too small for floating point, all over the domain."
        raise NotApplicable(f"{message} Rescale it, or set this solver's domain.")
    laws = {key: answers.profile_law(task, profile) for key, profile in profiles.items()}
    ordered = (yield from answers.weighted(task.survey, laws)) if traps else tuple(laws.values())
    yield answers.solution(ordered, list(profiles.values()))


def _profile(task: Task, text: str, low: float, high: float) -> Profile | None:
    """None where the density is 0 throughout."""
    density = task.problem.curve(text)
    breaks, landmarks = _features(task, parse(text), low, high)
    x = np.union1d(np.add.outer(landmarks, _EITHER_WAY), _even(low, high))
    x = np.union1d(x, (breaks[1:] + breaks[:-1]) / 2)
    special = np.concatenate([breaks, landmarks, [low, high]])
    x = x[_clear_of(x, special, task.survey.scale) & (x > low) & (x < high)]
    x, values = _without_overflow(x, density(x), low, high)
    positive, sizes = x[values > 0], values[(values > 0) & (values < math.inf)]
    rounding = 1e-12 * float(np.median(sizes)) if len(sizes) else 0.0
    _require_density(x, values, rounding)
    if not len(positive):
        return None
    # A density that stops at a kink has ended. One that fades to 0 has only underflowed.
    low = float(breaks[breaks < positive[0]].max(initial=low))
    high = float(breaks[breaks > positive[-1]].min(initial=high))

    def terms(at: Array) -> tuple[Array, Array]:
        heights = density(at)
        heights[np.isin(at, landmarks) & ~np.isfinite(heights)] = 0.0  # as for sin(x)/x at 0
        _require_density(at, heights, rounding)
        return np.log(np.where(heights < 1e-305, 0.0, heights)), np.zeros_like(at)

    interval = _interval(density, low, high, landmarks, task.survey.scale, (x[0], x[-1]))
    inner = breaks[(breaks > low) & (breaks < high)]
    profile = integrate(terms, replace(interval, marks=np.union1d(inner, interval.marks)))
    for end, limit in zip(profile.ends, (low, high), strict=True):
        if end.power == 0:
            raise _no_density(f"is not integrable {answers.place_name(limit)}")
    return profile


def _no_density(fault: str) -> NotApplicable:
    return NotApplicable(f"The density {fault}. Change it, or set this solver's domain.")


def _even(low: float, high: float) -> Array:
    return np.linspace(low, high, 1025) if math.isfinite(high - low) else np.empty(0)


def _clear_of(x: Array, points: Array, scale: float) -> Mask:
    """Where x is beyond the rounding of each point, at which the formula may be 0/0 or 1/0."""
    points = np.sort(points)
    after = np.searchsorted(points, x).clip(1, len(points) - 1)
    away = np.minimum(np.abs(x - points[after]), np.abs(x - points[after - 1]))
    return np.asarray(away > np.maximum(1024 * np.spacing(np.abs(x)), 1e-13 * scale))


def _features(task: Task, tree: Expr, low: float, high: float) -> tuple[Array, Array]:
    """The formula's kinks, and the points about which it may have detail of any width.

    A peak like exp(−(x − 1e6)²) is 0 at every point of a scan, but x − 1e6 changes sign at it.
    """
    problem, variable = task.problem, task.problem.spec.variables[0]
    scan = np.unique(np.concatenate([task.survey.land.x, _EITHER_WAY, _even(low, high)]))

    def values(part: Expr, x: Array) -> Array:
        return np.asarray(evaluate(part, {**problem.parameters, variable: x}) + 0 * x)

    def zeros(parts: list[Expr], most: int) -> Array:
        found = [crossings(partial(values, part), scan) for part in parts]
        points = np.unique(np.concatenate([np.empty(0), *found]))
        points = points[(points >= low) & (points <= high)]
        return np.sort(points[np.argsort(np.abs(points - task.survey.centre))[:most]])

    sums = [node for node in walk([tree]) if node.op in ("add", "sub") and variable in node.names]
    known = np.clip([0.0, task.survey.centre], low, high)
    landmarks = np.union1d(zeros(sums[:64], _MOST_LANDMARKS), known)
    return zeros(kinks(tree, variable), _MOST_KINKS), landmarks


def _without_overflow(x: Array, values: Array, low: float, high: float) -> tuple[Array, Array]:
    """The samples short of where a tail that has died away turns to ∞/∞, or one that grows to ∞."""
    finite = np.flatnonzero(np.isfinite(values))
    if not len(finite):
        return x, values
    sizes = np.abs(values[finite])
    spent = (sizes[[0, -1]] <= 1e-60 * sizes.max()) | (sizes[[0, -1]] > 1e60)
    first = finite[0] if math.isinf(low) and spent[0] else 0
    last = finite[-1] + 1 if math.isinf(high) and spent[1] else len(x)
    return x[first:last], values[first:last]


def _require_density(x: Array, values: Array, rounding: float) -> None:
    faults = {
        "undefined": np.isnan(values),
        "negative": values < -rounding,
        "too large for floating point": np.isinf(values),
    }
    for fault, where in faults.items():
        if where.any():
            raise _no_density(f"is {fault} at {x[where][np.count_nonzero(where) // 2]:.6g}")


def _interval(
    density: Curve,
    low: float,
    high: float,
    landmarks: Array,
    scale: float,
    reach: tuple[float, float],
) -> Interval:
    """The interval, with panels that close in on each landmark as far as the density varies."""
    marks, peaks = [np.empty(0)], []
    for point in landmarks[(landmarks >= low) & (landmarks <= high)].tolist() or [low]:
        marks.append(np.array([point]))
        for sign in (-1, 1):
            away = _DISTANCES[np.searchsorted(_DISTANCES, 2**20 * math.ulp(point)) :]
            x = point + sign * away
            inside = (x > max(low, reach[0])) & (x < min(high, reach[1]))
            away, x = away[inside], x[inside]
            values = np.nan_to_num(density(x))
            if len(x) < 9 or not values.any():
                continue
            masses = values * away
            if low < point < high and masses[0] >= 0.999 * masses[8] > 0 and away[8] < scale:
                raise _no_density(f"is not integrable at {point:.6g}")
            varied = (np.abs(values - values[0]) > 0.01 * values[0]) & (
                masses > 1e-13 * masses.max()
            )
            marks.append(x[np.argmax(varied) :: 2] if varied.any() else x[:0])
            if (falls := masses < 0.9 * np.maximum.accumulate(masses)).any():
                at = masses[: np.argmax(falls)].argmax()
                peaks.append((masses[at], point, away[at]))
    _, centre, width = max(peaks, default=(0.0, float(np.clip(landmarks[0], low, high)), scale))
    width = high - low if math.isfinite(high - low) else max(width, 1e-9 * abs(centre))
    far = 1e12 * max(width, *(abs(point - centre) for _, point, _ in peaks), 0.0)
    reach = (max(reach[0], centre - far), min(reach[1], centre + far))
    return Interval(low, high, centre, width, reach, np.concatenate(marks))
