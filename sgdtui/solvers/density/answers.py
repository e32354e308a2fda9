"""From densities and atoms to Laws, and from Laws to a Solution."""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sgdtui.arrays import Array
from sgdtui.law import Law, Marginal, mix
from sgdtui.result import Progress, Solution
from sgdtui.solvers.density.cells import DEFAULT_CELLS, on_cells
from sgdtui.solvers.density.quadrature import Profile
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.starts import shares_within
from sgdtui.solvers.task import Task, loading
from sgdtui.theory.survey import Survey
lazy from sgdtui.solvers.ulam.chances import trap_chances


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
        mass = np.insert(mass, side * len(mass), size)
        slack = np.insert(slack, side * len(slack), 0)
    support = (min(profile.interval.low, edges[0]), max(profile.interval.high, edges[-1]))
    law = grid_law(task, Marginal(edges, mass / total), slack, support, profile.tail_index)
    return with_moments(law, mean, variance)


def with_moments(law: Law, mean: float, variance: float) -> Law:
    return replace(law, mean=np.array([mean]), covariance=np.array([[variance]]))


def atoms_law(task: Task, places: Array, missed: float = 0.0) -> Law:
    """Equally likely atoms, which may be out of place by `missed`."""
    marginal = Marginal.of_atoms(places)
    return grid_law(task, marginal, np.zeros(len(marginal.mass)), marginal.hull, missed=missed)


def point_law(task: Task, place: float) -> Law:
    return atoms_law(task, np.array([place]))


def resting_law(task: Task, stretch: tuple[float, float], arrivals: Iterable[float]) -> Law:
    """On a flat stretch runs stay where they start, or at the end where they arrive.

    `arrivals` are the chances of arriving at the low end and at the high.
    """
    start = task.survey.start
    ends = [pair for pair in zip(stretch, arrivals, strict=True) if math.isfinite(pair[0])]
    parts = np.vstack([*([end, end] for end, _ in ends), start.clip(*stretch)])
    shares = np.append([chance for _, chance in ends], shares_within(start, *stretch) / len(start))
    if not shares.any():  # no run gets here, so the ends stand for it
        shares[: len(ends)] = 1.0
    used = np.flatnonzero(shares)
    marginal = mix([Marginal(parts[k], np.ones(1)) for k in used], shares[used] / shares.sum())
    return grid_law(task, marginal, np.zeros(len(marginal.mass)), stretch)


def trap_weights(survey: Survey) -> Generator[Progress, None, Array]:
    """The chance that SGD ends in each trap."""
    if len(survey.traps) <= 1:
        return np.ones(1)
    yield from loading("sgdtui.solvers.ulam.chances")
    return trap_chances(survey)


def weighted(survey: Survey, laws: Mapping[int, Law]) -> Generator[Progress, None, tuple[Law, ...]]:
    """Laws by the index of their trap, each with that trap's weight."""
    chances = yield from trap_weights(survey)
    return tuple(replace(law, weight=float(chances[index])) for index, law in laws.items())


def place_name(x: float) -> str:
    """For a message: "at 0.5", or "towards +∞"."""
    return f"at {x:.6g}" if math.isfinite(x) else f"towards {'+' if x > 0 else '−'}∞"


def solution(laws: Sequence[Law], profiles: Sequence[Profile], message: str = "") -> Solution:
    """The laws as an answer, which is unconverged if the quadrature of some density was."""
    detail = (
        f"{max(len(law.marginals[0].mass) for law in laws)} cells" if profiles else "no density"
    )
    for profile in profiles:
        if not profile.error < DEFAULT_TOLERANCE:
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
        return place_name(profile.interval.limits[side])
    return f"near {profile.edges[profile.errors.argmax()]:.6g}"
