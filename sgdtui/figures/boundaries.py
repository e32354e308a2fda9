"""The curves across a two-key study at which affine maps change the kind of their law."""

import numpy as np

from sgdtui.arrays import Array
from sgdtui.errors import InputError
from sgdtui.figures.contours import zero_lines
from sgdtui.figures.figure import Series
from sgdtui.figures.lattice import Lattice, Side
from sgdtui.problem.dynamics import SGD
from sgdtui.problem.steps import Steps
from sgdtui.session import Session
from sgdtui.session.keys import is_whole

_NODES = 25  # along each key; slopes and probabilities are smooth, so they are interpolated
_FINE = 400
_MOST_MAPS = 32
_MOST_RESPAWNS = 8


def boundaries(session: Session) -> tuple[Series, ...]:
    """For the first solver's maps x ← s·x + c, drawn with probabilities p. Empty if not affine.

    respawn     some s is 0                 trapping    the largest |s| is 1
    continuity  the least |s| − p is 0      existence   E log|s| is 0
    """
    assert session.study is not None
    sides = Lattice.of(session.study).sides
    if len(sides) != 2 or any(is_whole(side.key) for side in sides):
        return ()
    if (nodes := _maps_at_nodes(session, *sides)) is None:
        return ()
    across, up = sides
    slopes, p = _refined(_refined(nodes, across).swapaxes(-1, -2), up).swapaxes(-1, -2)
    sizes = np.abs(slopes)
    growth = (p * np.log(np.maximum(sizes, 1e-300))).sum(axis=0)
    has_law = np.where(growth < 0, 1.0, np.nan)
    fields = {
        "respawn": slopes if len(slopes) <= _MOST_RESPAWNS else (),
        "continuity": [(sizes - p).min(axis=0) * has_law],
        "trapping": [sizes.max(axis=0) - 1],
        "existence": [growth],
    }
    series, places = [], np.arange(_FINE)
    for style, (label, each) in enumerate(fields.items(), 1):
        # A field that is 0 along a whole edge of the diagram must not flicker with rounding.
        lines = [zero_lines(field - 1e-12) for field in each]
        rows, columns = np.concatenate([np.empty((0, 2)), *lines]).T
        x = np.interp(columns, places, across.spread(_FINE))
        y = np.interp(rows, places, up.spread(_FINE))
        series += [Series(label, x, y, style, "path")] if len(x) else []
    return tuple(series)


def _maps_at_nodes(session: Session, across: Side, up: Side) -> Array | None:
    """Slopes and probabilities, as (2, map, row, column). NaN at a node that has other maps."""
    assert session.study is not None
    label = next(iter(session.enabled))
    plain, fixed = session.at({}), session.study.changes(0)
    found = {}
    for row, y in enumerate(up.spread(_NODES).tolist()):
        for column, x in enumerate(across.spread(_NODES).tolist()):
            try:
                solver = plain.at(fixed | {across.key: x, up.key: y}).solvers[label]
            except InputError:
                continue
            steps = Steps(solver.problem, 0.0, solver.problem.spec.batch)
            if steps.count > _MOST_MAPS or len(solver.problem.spec.variables) > 1:
                return None
            if solver.dynamics == SGD and steps.affine is not None:
                found[row, column] = np.stack([steps.affine[0], steps.weights])
        if not found and row:
            return None
    count = max(each.shape[1] for each in found.values())
    nodes = np.full((2, count, _NODES, _NODES), np.nan)
    for (row, column), each in found.items():
        nodes[..., row, column] = each if each.shape[1] == count else np.nan
    return nodes


def _refined(nodes: Array, side: Side) -> Array:
    """Along the last axis, and linear in the key itself, as slopes are in the step size."""
    places = np.interp(side.spread(_FINE), side.spread(_NODES), np.arange(_NODES))
    left = np.minimum(places.astype(np.intp), _NODES - 2)
    return np.asarray(
        nodes[..., left] + (nodes[..., left + 1] - nodes[..., left]) * (places - left)
    )
