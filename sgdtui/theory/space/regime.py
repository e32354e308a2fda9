"""One line that names the kind of law, with several variables."""

import math
from typing import TYPE_CHECKING

import numpy as np

from sgdtui.result import Regime

if TYPE_CHECKING:
    from sgdtui.theory.space.survey import Space


def regime(space: Space) -> tuple[Regime, str]:
    if space.obstacle:
        return "unknown", space.obstacle
    if space.dynamics.schedule:
        return "unknown", "No stationary law under a schedule: as the step falls, runs close in."
    if space.has_law is False:
        return "none", f"No stationary law: {space.fate.why}."
    if space.has_law is None:
        why = space.fate.why or f"no trap was found, and {_wells(space)}"
        return "unknown", f"Theory cannot tell whether a law exists: {why}."
    kind, text = _kind(space)
    if space.terrain.wells.flat:
        return "many", f"{_sentence(_wells(space))} Where a run ends depends on its start."
    if len(space.traps) > 1:
        return "many", f"{len(space.traps)} traps, each with its own law."
    return kind, _sentence(text)


def _kind(space: Space) -> tuple[Regime, str]:
    index, own = space.fate.tail_index, space.terrain.quadratic
    if math.isfinite(index):
        lacks = "no mean" if index <= 1 else "no variance" if index <= 2 else ""
        about = "" if space.parts else "about "
        return "heavy-tail", (
            f"heavy tail of index {about}{index:.3g}: {lacks or 'moments below that order exist'}"
        )
    if own and space.fate.covariance is not None and not space.fate.covariance.any():
        return "atoms", "an atom: runs come to rest at the minimiser"
    for name, part in zip(space.problem.spec.variables, space.parts, strict=False):
        if part.theory.regime == "metastable":
            return "metastable", f"metastable: runs rarely pass between the wells in {name}"
    if space.ball:
        bound = f"within {space.ball.radius:.4g} of the minimiser"
    else:
        bound = "in a trapping box" if np.isfinite(space.traps).all() else "with no known bound"
    if own:
        return "unknown", f"one law with a finite variance, {bound}"
    return "unknown", f"a law exists, {bound}; {_wells(space)}"


def _wells(space: Space) -> str:
    wells = space.terrain.wells
    if not space.terrain.is_searched:
        return "the problem is too large to search for minimisers"
    if wells.flat:
        directions = "1 direction" if wells.flat == 1 else f"{wells.flat} directions"
        return f"the minimisers form a continuum: F is flat there in {directions}"
    count = len(wells.points)
    return f"the search found {count or 'no'} minimiser{'s' * (count > 1)}"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
