"""The laws at a few points of a study."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from sgdtui.figures.axes import number
from sgdtui.figures.figure import Axis, Figure, Mark, Viewport
from sgdtui.figures.lattice import Lattice, name_of
from sgdtui.figures.laws import density_of
from sgdtui.figures.shown import HEAVY, Shown, span_around
from sgdtui.problem.dynamics import SGD
from sgdtui.session import Plan
from sgdtui.solvers.table import METHODS
from sgdtui.study import Point, Study

MOST_PICKS = 9


def spread_out(study: Study, lattice: Lattice, count: int) -> list[int]:
    """About `count` points that stand for the study, until some are picked. Laws are preferred."""
    lawful = [n for n, point in study.points.items() if point.rows[0].laws] if study.final else []
    if len(lawful) > count:
        lattice = replace(
            lattice, numbers=np.where(np.isin(lattice.numbers, lawful), lattice.numbers, -1)
        )
    if (lattice.numbers >= 0).sum() <= count:
        return [n for n in lattice.numbers.ravel().tolist() if n >= 0]
    if len(lattice.sides) < 2:
        places = [(0.0, right) for right in np.linspace(0, 1, count).tolist()]
    else:
        places = [
            (up, (k + 0.3) / (count // 2 + 0.5)) for up in (0.6, 0.2) for k in range(count // 2)
        ]
    return list(dict.fromkeys(lattice.nearest(*place) for place in places))


def caption(plan: Plan, point: int) -> str:
    changes = plan.changes(point)
    shown = [key for key in plan.moving or plan.keys if key in changes]
    return ", ".join(f"{name_of(key)} = {number(changes[key], 5)}" for key in shown)


def laws_at(study: Study, point: int, solvers: Collection[str]) -> list[Shown]:
    found, shown = study.points[point], []
    for row, law in zip(found.rows, found.marginals, strict=True):
        if law is not None and row.solver in solvers:
            settings = study.session.solvers[row.solver].settings
            method, style = METHODS[settings.method], list(study.session.solvers).index(row.solver)
            each = Shown(
                row.solver, row.solver, style, law, method.approximates, row.tail_index < HEAVY
            )
            if method.sampled:
                count = study.plan.changes(point).get(f"solvers.{row.solver}.count", settings.count)
                each = replace(each, samples=count)
            if not method.approximates and settings.steps is None and settings.time is None:
                each = replace(each, regime=row.regime)  # joined cells hide the small atoms
            shown.append(each)
    return shown


def trap_ends(study: Study, point: Point, solver: str) -> list[float]:
    """Those of the solver's own dynamics and parameters."""
    own = study.session.solvers[solver]
    moved = any(key.startswith(f"solvers.{solver}.") for key in study.plan.keys)
    if own.dynamics == SGD and not (own.settings.parameters or moved):
        return [end for trap in point.traps for end in trap]
    return [end for r in point.rows if r.solver == solver for end in (r.trap_low, r.trap_high)]


def exhibit(study: Study, point: int, port: Viewport) -> Figure:
    """Every solver's laws at a point. Where there are none, the note says why."""
    variable, title = study.session.problem.spec.variables[0], caption(study.plan, point)
    found = study.points.get(point)
    if found is None or not (shown := laws_at(study, point, study.solvers)):
        note = found.rows[0].message if found else "Not computed yet."
        return Figure(Axis(variable, 0, 1), Axis("density", 0, 1), (), note=note, title=title)
    ends = {end for solver in study.solvers for end in trap_ends(study, found, solver)}
    marks = (
        *(Mark("trap", end) for end in ends if math.isfinite(end)),
        *(Mark("minimiser", x) for x in found.minimisers),
    )
    middle = float(shown[0].marginal.quantile(np.array(0.5)))
    span = span_around(shown, marks, (middle - 1, middle + 1), port.log)
    figure = density_of(shown, Axis(variable, *span), marks, port)
    amiss = {f"{row.solver}: {row.status}": None for row in found.rows if row.status != "ok"}
    return replace(figure, title=title, note="; ".join(filter(None, [*amiss, figure.note])))
