"""What theory can say of a problem's laws: how many, whether trapped, and with which moments."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sgdtui.problem.model import Problem
from sgdtui.result import Theory
from sgdtui.theory.space.survey import Space
from sgdtui.theory.survey import survey

_BLUR = 0.03  # of a tail index near 1 that was measured on products of matrices


class Kind(NamedTuple):
    """None where there is no law to say it of, or it is too near to call."""

    laws: int | None
    trapping: bool | None
    mean: bool | None
    variance: bool | None


def kind_at(problem: Problem) -> Kind | None:
    """None where theory cannot tell."""
    if problem.dimension == 1:
        return _on_a_line(survey(problem).theory)
    space = Space(problem)
    if space.parts and not space.obstacle:
        return _together([_on_a_line(part.theory) for part in space.parts])
    # Otherwise traps are sought by trial, and one that is not found may still be there.
    return _of_quadratics(space) if space.terrain.quadratic else None


def is_told(theory: Theory) -> bool:
    """Theory also finds no traps where it cannot list them, and then the regime is unknown."""
    return bool(len(theory.traps)) or theory.regime != "unknown"


def kind_of(traps: Sequence[Sequence[float]], tail_index: float) -> Kind:
    bounded = any(math.isfinite(high - low) for low, high in traps)
    moments = (None, None) if math.isnan(tail_index) else (tail_index > 1, tail_index > 2)
    return Kind(len(traps), bounded, *moments)


def _on_a_line(theory: Theory) -> Kind | None:
    return kind_of(theory.traps[:, 0].tolist(), theory.tail_index) if is_told(theory) else None


def _together(parts: list[Kind | None]) -> Kind | None:
    """Variables that move without regard to each other."""
    told = [part for part in parts if part]
    if any(part.laws == 0 for part in told):
        return kind_of((), math.nan)
    if len(told) < len(parts):
        return None
    laws, *rest = zip(*told, strict=True)
    return Kind(math.prod(laws), *(None if None in each else all(each) for each in rest))


def _of_quadratics(space: Space) -> Kind:
    if space.has_law is None:
        return Kind(None, False, None, None)
    index = space.fate.tail_index
    kind = kind_of([(trap.min(), trap.max()) for trap in space.traps], index)
    return kind._replace(mean=None) if abs(index - 1) < _BLUR else kind
