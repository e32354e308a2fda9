"""The chance of ending in each planar law, found by stepping the start forward."""

import numpy as np

from sgdtui.arrays import Array, Mask
from sgdtui.solvers.ulam.grid import whole
from sgdtui.solvers.ulam.plane.level import Level, Solver
from sgdtui.solvers.ulam.plane.mesh import Mesh, assemble
from sgdtui.solvers.ulam.run import start_on
from sgdtui.solvers.ulam.work import Work
from sgdtui_kernels import transitions

_CELLS = 256
_UNDECIDED = 1e-4
_MOST_STEPS = 1 << 14
_STEPS_AT_ONCE = 16


def chances(solver: Solver, levels: list[Level], start: Array) -> Work[Array]:
    """NaN where runs take too long to decide."""
    boxes = np.array([[edges[[0, -1]] for edges in level.edges] for level in levels])
    everything = np.concatenate([boxes, start])
    low, high = everything[..., 0].min(axis=0), everything[..., 1].max(axis=0)
    margin = np.maximum(high - low, (high - low).max() / 8) / 4
    x, y = (
        np.linspace(*ends, _CELLS + 1) for ends in zip(low - margin, high + margin, strict=True)
    )
    mesh = Mesh((x, y), np.ones((_CELLS, _CELLS), bool))
    inside = np.array([_cells_of(level, mesh)[mesh.cells] for level in levels])
    by_cell = sum(
        np.outer(start_on(whole(x), box[:1]), start_on(whole(y), box[1:])) for box in start
    )
    mass, arrived = np.asarray(by_cell)[mesh.cells] / len(start), np.zeros(len(levels))
    inside &= inside.sum(axis=0) == 1
    chain, spare = None, np.zeros(len(mass))
    for _ in range(_MOST_STEPS // _STEPS_AT_ONCE):
        arrived += inside @ mass
        mass[inside.any(axis=0)] = 0.0
        if mass.sum() < _UNDECIDED:
            return arrived
        chain = chain or (yield from assemble(solver.steps, mesh, solver.threads))
        transitions.push(
            chain.starts, chain.targets, chain.entries, mass, spare, 0, len(mass), _STEPS_AT_ONCE
        )
        yield
    return np.full(len(levels), np.nan)


def _cells_of(level: Level, mesh: Mesh) -> Mask:
    """The cells of the mesh that hold some of the level's mass."""
    centres = [(edges[1:] + edges[:-1]) / 2 for edges in level.edges]
    places = [
        np.searchsorted(edges, x).clip(1, _CELLS) - 1
        for edges, x in zip(mesh.edges, centres, strict=True)
    ]
    columns, rows = np.nonzero(level.logs > -np.inf)
    held = np.zeros(mesh.active.shape, bool)
    held[places[0][columns], places[1][rows]] = True
    return held
