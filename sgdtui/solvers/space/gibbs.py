"""The Gibbs law, ρ ∝ exp(−F/T): normal where F is quadratic, and otherwise on a planar grid."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from sgdtui.arrays import Array, blocks
from sgdtui.law import Marginal, Planar
from sgdtui.result import Progress, Solution
from sgdtui.solvers.density import cells
from sgdtui.solvers.planar import planar_law
from sgdtui.solvers.settings import DEFAULT_TOLERANCE
from sgdtui.solvers.slack import cdf_apart, faded
from sgdtui.solvers.space.normal import normal_law
from sgdtui.solvers.task import Solving, Task
from sgdtui.theory.space.growth import HIGHEST
from sgdtui.theory.space.survey import Space

_MOST_WELLS = 8
_REACH = 12.0  # the first grid spans sinh of this, in widths of each well
_TAIL = 1e-10  # the share of the mass that is left off the grid
_UNSEEN = 0.02
_MOST_FITS = 5
_COSTLY = 2000  # in single losses for each point
_GAUSS = 0.5 + np.array([-0.5, 0.5]) / math.sqrt(3)

Edges = tuple[Array, Array]


class Weighed(NamedTuple):
    planar: Planar
    rough: float  # the mass of the cells within which the density changes too much to be trusted


Weighing = Generator[Progress, None, Weighed]


def solve(task: Task[Space]) -> Solving:
    space, theory = task.survey, task.survey.theory
    if space.obstacle:
        yield Solution("not-applicable", space.obstacle)
    elif space.has_law is False:
        advice = "Add a penalty that confines every variable."
        yield Solution("no-law", f"exp(−F/T) is not integrable: {space.fate.why}. {advice}")
    elif theory.mean is not None and theory.covariance is not None:
        yield Solution(laws=(normal_law(task, theory.mean, theory.covariance),), detail="normal")
    elif task.problem.dimension > 2:
        message = "With more than two variables, gibbs needs quadratic losses. Use ula or sgld."
        yield Solution("not-applicable", message)
    else:
        yield from _on_cells(task)


def _on_cells(task: Task[Space]) -> Solving:
    costly = task.survey.terrain.cost > _COSTLY
    count = 48 if costly else 192
    first = _first_edges(task.survey, count)
    found, _ = yield from _weighed(task, first, False)
    domain = task.problem.spec.domain_by_variable(2)
    if not found.mass.sum() > 0:
        yield Solution("not-applicable", "F is not finite near the start. Set problem.domain.")
        return
    beyond, index = _tail(found, count) if domain is None else (0.0, math.inf)
    if beyond > 1e-3 and not 0 < index < math.inf:
        advice = "Lower temperature, or add a term that confines every variable."
        yield Solution("no-law", f"exp(−F/T) does not fall off fast enough to integrate. {advice}")
        return
    found = yield from _located(task, found, (32, 32) if costly else (128, 128))
    chosen = task.settings.cells_by_variable(2)
    sizes = [chosen] if chosen else [(64, 64)] if costly else [(256, 256), (512, 512), (1024, 1024)]
    for size in sizes:
        x, y = _fitted(found, size)
        coarse, _ = yield from _weighed(task, (_halved(x), _halved(y)), True)
        fine, rough = yield from _weighed(task, (x, y), True)
        # The slack is second order in the cells' width, so a third of the change is left.
        slack = [cdf_apart(fine.marginal(v), coarse.marginal(v)) for v in (0, 1)]
        # Two grids may well agree on a ridge that is too thin for both, or that both cut short.
        unseen = 10 * beyond + (rough + _cut(fine, first) > _UNSEEN)
        slack = [
            gap / 2 + faded(gap.max() / 4, fine.marginal(v)) + _TAIL + unseen
            for v, gap in enumerate(slack)
        ]
        if (met := max(gap.max() for gap in slack) < DEFAULT_TOLERANCE) or beyond > _TAIL:
            break
    support = np.tile([-math.inf, math.inf], (2, 1)) if domain is None else domain
    law = planar_law(task, fine, slack, support, index, coarse)
    message = "The law is cut off at problem.domain." * (domain is not None)
    # Near an index of 2, the variance comes from further out than any grid reaches.
    if cut := beyond > _TAIL or 2 < index < 2.7:
        message = "Some of the tail lies beyond the grid. Set problem.domain."
    elif cut := unseen >= 1:
        message = "The law lies along a ridge that is too thin for the cells. Use ula or sgld."
    elif not (met or chosen):
        message = f"The CDF may be off by {law.cdf_error:.1g}. Raise cells, or set problem.domain."
    settled = not cut and (met or chosen)
    detail = f"{size[0]} × {size[1]} cells"
    yield Solution("ok" if settled else "unconverged", message, (law,), detail)


def _located(
    task: Task[Space], found: Planar, size: tuple[int, int]
) -> Generator[Progress, None, Planar]:
    """The law on cells that fit it. Those of the first grid may have missed a thin arm."""
    first = found.edges
    for _ in range(_MOST_FITS):
        fitted, _ = yield from _weighed(task, _fitted(found, size), True)
        if _cut(fitted, first) < 1e3 * _TAIL:
            break
        x, y = map(np.union1d, first, fitted.edges, strict=True)
        found, _ = yield from _weighed(task, (x, y), True)
        ends = (found.marginal(v).cdf(fitted.edges[v][[0, -1]]) for v in (0, 1))
        if all(high - low > 1 - 100 * _TAIL for low, high in ends):
            break
    return fitted


def _cut(planar: Planar, first: Edges) -> float:
    """The most mass in the cells along one side, of the sides that lie within the first grid."""
    sides = ((v, end) for v in (0, 1) for end in (0, -1) if planar.edges[v][end] != first[v][end])
    return max((float(planar.mass.take(end, axis=v).sum()) for v, end in sides), default=0.0)


def _first_edges(space: Space, count: int) -> Edges:
    """Cells that are narrow in each of the deepest wells, and grow without limit away from them."""
    terrain, heat = space.terrain, space.dynamics.temperature
    wells = [(space.centres, space.scales)]
    for place in np.argsort(terrain.surface.loss(terrain.bottoms.T))[:_MOST_WELLS]:
        bowl = terrain.felt(terrain.bowls[place], 0.0, heat)
        widths = np.sqrt(np.abs(np.diag(bowl.spread(0.0, heat))))
        whole = bowl.regular and len(bowl.modes.rates) == 2
        wells.append((bowl.centre, widths if whole else np.maximum(widths, 1e-3 * widths.max())))
    stretch = np.sinh(np.linspace(-_REACH, _REACH, count + 1))
    domain = space.problem.spec.domain_by_variable(2)
    edges = []
    for v in (0, 1):
        far = wells[0][0][v] + max(widths[v] for _, widths in wells) * stretch
        near = [
            centre[v] + widths[v] * stretch[np.abs(stretch) < 30] for centre, widths in wells[1:]
        ]
        points = np.concatenate([far, *near])
        edges.append(np.unique(points if domain is None else points.clip(*domain[v])))
    return edges[0], edges[1]


def _tail(first: Planar, count: int) -> tuple[float, float]:
    """The mass at the first grid's rim, and the tail index.

    Its outer cells grow by a fixed factor, so a power law shows in the ratio of their masses. That
    is read well inside the rim, which cuts the other variable short.
    """
    sides = [first.marginal(v).mass[::way] for v in (0, 1) for way in (1, -1)]
    pairs = np.array([side[count // 5 :][:2] for side in sides])
    pairs = pairs[(pairs > 1e-200).all(axis=1)]
    index = float(np.log(pairs[:, 1] / pairs[:, 0]).min(initial=math.inf)) * count / _REACH / 2
    return float(max(side[0] for side in sides)), round(index, 1) if index < HIGHEST else math.inf


def _fitted(planar: Planar, size: tuple[int, ...]) -> Edges:
    return _spread(planar.marginal(0), size[0]), _spread(planar.marginal(1), size[1])


def _spread(marginal: Marginal, count: int) -> Array:
    """Cells whose width goes as density^(−1/3), over the stretch that holds the mass."""
    held = np.flatnonzero(marginal.tails > _TAIL / 10)
    first, last = max(held[0] - 1, 0), min(held[-1] + 2, len(marginal.mass))
    mass, widths = marginal.mass[first:last], marginal.widths[first:last]
    # A wide cell beside a dense one may have missed the flank of a well.
    density = np.pad(mass / widths, 1)
    shares = np.cbrt(np.maximum(density[1:-1], np.maximum(density[:-2], density[2:]) / 8)) * widths
    shares = shares / shares.sum() + 0.1 / len(shares)
    return cells.spread_evenly(marginal.edges[first : last + 1], shares, count)


def _halved(edges: Array) -> Array:
    return np.append(edges[:-1:2], edges[-1])


def _weighed(task: Task[Space], edges: Edges, by_gauss: bool) -> Weighing:
    """The mass of each cell, from its middle or from four Gauss points."""
    terrain, shares = task.survey.terrain, _GAUSS if by_gauss else np.array([0.5])
    x, y = ((each[:-1, None] + np.diff(each)[:, None] * shares).ravel() for each in edges)
    losses = np.empty((len(x), len(y)))
    for part in blocks(len(x), int(len(y) * terrain.cost) // 64):
        points = np.stack(np.meshgrid(x[part], y, indexing="ij")).reshape(2, -1)
        losses[part] = terrain.surface.loss(points).reshape(-1, len(y))
        yield Progress(f"{len(edges[0]) - 1} × {len(edges[1]) - 1} cells", part.start / len(x))
    with np.errstate(all="ignore"):
        losses = np.nan_to_num(losses, nan=np.inf, posinf=np.inf)
        density = np.nan_to_num(np.exp((losses.min() - losses) / task.dynamics.temperature))
    each = [density[i :: len(shares), j :: len(shares)] for i, j in np.ndindex(*[len(shares)] * 2)]
    total = np.sum(each, axis=0)
    mass = total * np.outer(np.diff(edges[0]), np.diff(edges[1]))
    mass /= mass.sum() or 1.0
    return Weighed(Planar(edges, mass), float(mass[np.min(each, axis=0) < 1e-3 * total].sum()))
