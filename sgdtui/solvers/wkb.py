"""The small-step (WKB) expansion of SGD's stationary law, one density per trap.

    ρ ∝ √(−q/⟨g⟩) · exp ∫ (−q/η + q⟨g g′⟩ / (2⟨g⟩)) dx,    E e^(−qg) = 1,    ⟨h⟩ = E[h e^(−qg)]

It holds where the gradients differ in sign, which is the law's true support at small η.
"""

import math
from functools import partial

import numpy as np
from sgdtui_kernels.tilting import tilt

from sgdtui.arrays import Array, blocks
from sgdtui.law import Law
from sgdtui.problem.model import Problem
from sgdtui.result import Progress
from sgdtui.solvers.density import answers
from sgdtui.solvers.density.equation import interval_of
from sgdtui.solvers.density.quadrature import Profile, integrate
from sgdtui.solvers.task import NotApplicable, Solving, Task
from sgdtui.theory.survey import Survey
from sgdtui.theory.traps import Trap

_MOST_LOSSES = 20_000


def solve(task: Task) -> Solving:
    survey = task.survey
    if survey.obstacle:
        raise NotApplicable(survey.obstacle)
    if len(task.problem.distinct[0]) > _MOST_LOSSES:
        cause = f"Each point needs a root over the distinct rows; {_MOST_LOSSES:,} is the most"
        raise NotApplicable(f"{cause}. Use diffusion or ulam.")
    if not survey.traps:
        message = "SGD has no trap that holds a law, so there is none to expand. Try a smaller eta."
        raise NotApplicable(message)
    laws: dict[int, Law] = {}
    profiles: list[Profile] = []
    for index, trap in enumerate(survey.traps):
        if index:
            yield Progress("expanding", index / len(survey.traps))
        if trap.kind == "point":
            laws[index] = answers.point_law(task, trap.low)
        else:
            profiles.append(_profile(survey, trap))
            laws[index] = answers.profile_law(task, profiles[-1])
    yield answers.solution((yield from answers.weighted(survey, laws)), profiles)


def _profile(survey: Survey, trap: Trap) -> Profile:
    low, high = _support(survey, trap)
    profile = integrate(partial(_terms, survey.problem), interval_of(survey, low, high))
    if not (profile.integrable and math.isfinite(profile.error)):
        raise NotApplicable("The expansion's density is not integrable. Try a smaller eta.")
    return profile


def _support(survey: Survey, trap: Trap) -> tuple[float, float]:
    """The one run in the trap on which the gradients differ in sign, if its ends are tame."""
    land, problem = survey.land, survey.problem
    if trap.kind == "plateau":
        raise NotApplicable(
            "Every gradient vanishes on a whole stretch, where runs stop. Use ulam."
        )
    margin = max(1e-9 * land.scale, 1024 * math.ulp(land.centre))
    lows, highs = (
        np.concatenate([ends, land.fixed_points])
        for ends in (land.rightward[:, 1], land.leftward[:, 0])
    )
    lows = lows[(lows >= trap.low - margin) & (lows < trap.high - margin)]
    highs = highs[(highs > trap.low + margin) & (highs <= trap.high + margin)]
    low = float(lows.min() if len(lows) else trap.low)
    high = float(highs.max() if len(highs) else trap.high)
    inside = (land.x > low + margin) & (land.x < high - margin)
    others = np.concatenate([lows, highs])
    if (
        high - low <= margin
        or ((others > low + margin) & (others < high - margin)).any()
        or ((land.lowest[inside] > 0) | (land.highest[inside] < 0)).any()
    ):
        raise NotApplicable(
            "The expansion needs gradients that differ in sign all through a trap. Here the steps "
            "jump over places where they agree. Try a smaller eta, or use ulam."
        )
    for end, inward in ((low, 1), (high, -1)):
        if math.isfinite(end):
            x = end + inward * np.array([margin, 16 * margin])
            near, far = np.abs(problem.gradients(x)).T
            slopes = 1 - problem.eta * problem.curvatures(x)[near < far / 2, 0]
            if slopes.min(initial=1.0) <= 1e-12:
                raise NotApplicable(
                    f"The step that fixes the trap's end {end:.6g} has slope {slopes.min():.3g} "
                    "there, and the expansion needs a positive one. Try a smaller eta."
                )
    return low, high


def _terms(problem: Problem, x: Array) -> tuple[Array, Array]:
    """With S = −⟨g⟩/q, A = −(log S)/2 and B = −q/η − ⟨g g′⟩/(2S).

    A batch of k draws has k times the root of one draw, and each of its draws is tilted alike.
    """
    a, b = np.empty((2, len(x)))
    (rows, p), batch = problem.distinct, problem.spec.batch
    own = rows if len(rows) < problem.size else None
    for part in blocks(len(x), min(len(p), 64) + len(p) // 128):
        g, bends = problem.gradients(x[part], own), problem.curvatures(x[part], own)
        roots = np.empty((2, g.shape[1]))
        tilt(np.ascontiguousarray(g.T), p, roots)
        q, steepness = roots
        tilted = p[:, None] * np.exp(-q * g) * bends
        product = (tilted * g).sum(axis=0) - (batch - 1) * q * steepness * tilted.sum(axis=0)
        a[part] = -np.log(steepness) / 2
        b[part] = -batch * q / problem.eta - product / (2 * steepness)
    # Far out, rounding can take the last gradient of one sign to 0. No mass gets that far.
    beyond = ~np.isfinite(a + b)
    b[beyond] = -1e200 * np.sign(problem.mean_gradient(x[beyond]))
    a[beyond] = -math.inf
    return a, b
