"""One line that names the kind of law."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sgdtui.result import Regime
from sgdtui.theory.spacing import lattice_spacing
from sgdtui.theory.traps import Trap

if TYPE_CHECKING:
    from sgdtui.theory.survey import Survey

_METASTABLE = math.log(1000)  # the barrier, in units of the noise, that makes a passage rare


def regime(survey: Survey) -> tuple[Regime, str]:
    traps = survey.traps
    if survey.obstacle:
        return "unknown", survey.obstacle
    if not traps:
        return "none", f"No stationary law: {_why_none(survey)}."
    if any(trap.kind == "plateau" for trap in traps):
        return (
            "many",
            "Every point of a plateau is at rest: where a run stops depends on its start.",
        )
    kinds = [_kind(survey, trap) for trap in traps]
    if len(traps) == 1:
        kind, text = kinds[0]
        return kind, f"{text[0].upper()}{text[1:]}."
    shared, *others = {text.split(":")[0] for _, text in kinds}
    return "many", f"{len(traps)} traps, each with its own law{'' if others else f': {shared}'}."


def _why_none(survey: Survey) -> str:
    if survey.lyapunov == 0:
        return "the Lyapunov exponent is 0, so runs never draw together"
    if not math.isnan(survey.lyapunov):
        return f"the Lyapunov exponent is {survey.lyapunov:+.4g}, so runs do not draw together"
    if np.isnan(survey.land.lowest).any():
        return "some steps leave the region where the losses are defined"
    return "no interval holds the runs, and they do not come back from far away"


def _kind(survey: Survey, trap: Trap) -> tuple[Regime, str]:
    if trap.kind == "point":
        return "atoms", f"an atom: every gradient vanishes at {trap.low:.6g}"
    if trap.kind == "ring":
        return "unknown", "a cycle: runs jump between several intervals"
    p, affine = survey.steps.weights, survey.steps.affine
    x = np.array([trap.low, trap.high]) if affine and trap.bounded else survey.points_in(trap)
    x = x[[0, -1]] if affine else x  # lines are known by their ends
    slopes = survey.steps.slopes(x)
    slopes[np.isnan(slopes)] = 1.0
    tail = f"heavy tail of index {trap.tail_index:.3g}"
    if (slopes == 0).all(axis=1).any():
        also = f", with a {tail}" if math.isfinite(trap.tail_index) else ""
        return "atoms", f"atoms{also}: a step of slope 0 forgets x"
    if math.isfinite(trap.tail_index):
        lacks = "no mean" if trap.tail_index <= 1 else "no variance" if trap.tail_index <= 2 else ""
        return "heavy-tail", f"{tail}: {lacks or 'moments below that order exist'}"
    if (slopes == 1).all():
        kind: Regime = "many" if lattice_spacing(survey, trap) else "unknown"  # a law to each phase
        return kind, "a random walk: no step draws runs together"
    if _barrier(survey, trap) > _METASTABLE:
        return "metastable", "metastable: one law, but runs rarely pass between its wells"
    if len(p) == 1:
        return "unknown", "deterministic: one map, with a cycle or chaos"
    if (total := np.abs(slopes).max(axis=1).sum()) < 1 - 1e-12:
        return "cantor", f"Cantor law: the slopes sum to {total:.3g} < 1, so the support has gaps"
    # Mass piles up at a map's fixed point unless the map spreads it faster than it is drawn.
    piles = np.abs(slopes[:, 1:]) <= p[:, None] + 1e-12
    if piles.any() and (affine or slopes.min() >= 0):  # otherwise it may be outside the support
        gradients = survey.steps.gradients(x)
        signs, sizes = np.sign(gradients), np.abs(gradients)
        fixes = signs[:, 1:] * signs[:, :-1] <= 0
        for end in (0, -1):
            fixes[:, end] |= sizes[:, end] < 1e-9 * sizes.max()
        if (fixes & piles).any():
            return "singular", "continuous density ruled out: a map has |slope| ≤ its probability"
    return "density", "continuous density possible"


def _barrier(survey: Survey, trap: Trap) -> float:
    """The hardest climb out of a well in the trap, towards a deeper one: (2/η) ∫ F′/E g²."""
    problem, wells = survey.problem, survey.wells_in(trap)
    if len(wells) < 2 or problem.size == 1:
        return 0.0
    x = np.linspace(wells[0], wells[-1], 1024)
    with np.errstate(all="ignore"):
        slope = np.nan_to_num(problem.mean_gradient(x) / problem.mean_square_gradient(x))
    height = np.cumsum(slope) * (x[1] - x[0]) * 2 / problem.eta
    deepest = int(height.argmin())
    climbs = (height[deepest:], height[deepest::-1])
    return max(float((np.maximum.accumulate(side) - side).max()) for side in climbs)
