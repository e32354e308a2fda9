"""From densities and atoms to Laws, and from Laws to a Solution."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal
from sgdtui.result import Progress, Solution
from sgdtui.solvers.density.cells import DEFAULT_CELLS, atoms_marginal, on_cells
from sgdtui.solvers.density.quadrature import Profile
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Task, loading
from sgdtui.theory.survey import Survey

ACCEPTED_ERROR = 1e-3


def profile_law(task: Task, profile: Profile, atoms: Sequence[tuple[float, float]] = ()) -> Law:
    """The Law of a density, with `atoms` (place, mass on the density's scale) at its ends."""
    count = max((task.settings.cells or DEFAULT_CELLS) - len(atoms), 1)
    marks = np.concatenate([task.survey.theory.barriers, profile.interval.marks])
    marginal, slack = on_cells(profile, count, marks)
    mean, variance = profile.moments()
    edges, mass, total = marginal.edges, marginal.mass, 1.0
    for place, size in atoms:
        shift, share = place - mean, size / (total + size)
        variance = (1 - share) * (variance + share * shift**2)
        mean, total = mean + share * shift, total + size
        side = int(place > edges[len(edges) // 2 - 1] and shift > 0)
        edges[-side] = place
        edges = np.insert(edges, side * len(edges), place)
        mass, slack = (
            np.insert(mass, side * len(mass), size),
            np.insert(slack, side * len(slack), 0),
        )
    support = (min(profile.interval.low, edges[0]), max(profile.interval.high, edges[-1]))
    law = grid_law(task, Marginal(edges, mass / total), slack, support, profile.tail_index)
    return with_moments(law, mean, variance)


def with_moments(law: Law, mean: float, variance: float) -> Law:
    return replace(law, mean=np.array([mean]), covariance=np.array([[variance]]))


def point_law(task: Task, place: float) -> Law:
    return grid_law(
        task, atoms_marginal(np.array([place]), np.ones(1)), np.zeros(1), (place, place)
    )


def ready_to_weigh(survey: Survey) -> Iterator[Progress]:
    """Load the kernels that `weighted` and `trap_weights` will need."""
    if len(survey.traps) > 1:
        yield from loading("sgdtui.solvers.ulam.chances")


def weighted(survey: Survey, laws: Mapping[int, Law]) -> list[Law]:
    """Laws by the index of their trap, each with the chance that SGD ends in that trap."""
    chances = trap_weights(survey)
    return [replace(law, weight=float(chances[index])) for index, law in laws.items()]


def trap_weights(survey: Survey) -> Array:
    if len(survey.traps) <= 1:
        return np.ones(1)
    from sgdtui.solvers.ulam.chances import trap_chances  # slow to load, and seldom needed

    return trap_chances(survey)


def solution(laws: Sequence[Law], profiles: Sequence[Profile], message: str = "") -> Solution:
    """The laws as an answer, which is unconverged if the quadrature of some density was."""
    detail = (
        f"{max(len(law.marginals[0].mass) for law in laws)} cells" if profiles else "no density"
    )
    for profile in profiles:
        if not profile.error < ACCEPTED_ERROR:
            message = (
                f"The density could not be resolved {_trouble(profile)}, so its CDF may be off by "
                f"{min(profile.error, 1):.1g}. Look there for a singularity or a fast oscillation."
            )
            return Solution("unconverged", message, tuple(laws), detail)
    return Solution("ok", message, tuple(laws), detail)


def _trouble(profile: Profile) -> str:
    """Where most of the quadrature's error comes from."""
    if profile.errors.sum() < profile.error / 2:
        side = int(np.argmax([end.mass * end.doubt for end in profile.ends]))
        return f"towards {(profile.interval.low, profile.interval.high)[side]:.6g}"
    return f"near {profile.edges[profile.errors.argmax()]:.6g}"
