"""From the particles so far to a solution, with its status and its message."""

from dataclasses import replace
from operator import add
from typing import NamedTuple

from sgdtui.result import Solution
from sgdtui.solvers.particles.length import Plan
from sgdtui.solvers.particles.tally import Tally

_FEW = 1e-3  # a share of the runs that only adds to the errors


class Strays(NamedTuple):
    """The runs that do not stand for the law."""

    late: int = 0  # they have reached no trap
    leaked: int = 0  # they were lost in their second half, where no law is known to exist
    frozen: int = 0  # rounding has caught them on a point that repels

    def plus(self, other: Strays) -> Strays:
        return Strays(*map(add, self, other, strict=True))


def solution_of(tally: Tally, plan: Plan, count: int, strays: Strays, period: int = 1) -> Solution:
    late, leaked, frozen = strays
    diverged = (count - tally.size) / count
    solution = Solution(
        detail=detail(count, plan.steps), steps=round(plan.steps), diverged=diverged
    )
    if not tally.size:
        advice = "Lower eta, or move the start nearer to a trap or a minimiser."
        return replace(solution, status="no-law", message=f"Every run diverged. {advice}")
    shortfall = plan.shortfall
    if frozen > _FEW * count:
        shortfall = (
            f"Rounding has caught {frozen:,} of {count:,} particles on a point that every step "
            "keeps, which exact runs would leave again. Set fewer steps, or use ulam."
        )
    if late:
        shortfall = (
            f"{late:,} of {count:,} particles have not reached a trap. "
            "Move the start nearer to one, or set steps."
        )
    if leaked:
        shortfall = (
            f"Runs are still diverging: {leaked:,} of {count:,} in the last {plan.steps / 2:,.0f} "
            "steps. This is how the survivors lie, and may be no stationary law. Lower eta."
        )
    astray = leaked / (leaked + tally.size) + (late + frozen) / tally.size
    law = tally.law(1.0 if plan.shortfall else astray)
    solution = replace(solution, laws=(replace(law, weight=1 - diverged, period=period),))
    if shortfall:
        return replace(solution, status="unconverged", message=shortfall)
    if diverged:
        return replace(solution, message=f"{100 * diverged:.3g}% of the runs diverged.")
    return solution


def detail(count: int, steps: float) -> str:
    return f"{_short(count)} × {_short(steps)}"


def _short(number: float) -> str:
    rounded = float(f"{number:.3g}")
    for unit, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if rounded >= unit:
            return f"{rounded / unit:g}{letter}"
    return f"{rounded:g}"
