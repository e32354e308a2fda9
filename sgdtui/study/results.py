"""A study in memory, for the app, the figures and Python."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sgdtui.arrays import Array
from sgdtui.law import Marginal, mix
from sgdtui.session import Plan, Session
from sgdtui.study.columns import TEXT, WHOLE, header, lines, wells_of
from sgdtui.study.records import Point, Row, Slope, Threshold, Update


@dataclass(frozen=True, eq=False)
class Study:
    """The points that have finished so far. Begin with `Study(session)`, and add each update."""

    session: Session
    points: Mapping[int, Point] = field(default_factory=dict)  # by number
    thresholds: tuple[Threshold, ...] = ()
    slopes: tuple[Slope, ...] = ()
    final: bool = False
    picked: tuple[int, ...] = ()  # the points chosen for the gallery

    @property
    def plan(self) -> Plan:
        assert self.session.study is not None
        return self.session.study

    @property
    def solvers(self) -> list[str]:
        return list(self.session.enabled)

    def updated(self, update: Update) -> Study:
        points = {**self.points, **{point.number: point for point in update.points}}
        return Study(
            self.session, points, update.thresholds, update.slopes, update.final, self.picked
        )

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns of study.csv, with a row per point, solver and law."""
        wells = max(map(wells_of, self.points.values()), default=0)
        names = header(self.session, wells)
        rows = [
            line for n in sorted(self.points) for line in lines(self.session, self.points[n], wells)
        ]
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        return {
            name: np.array(column, np.str_ if name in TEXT else int if name in WHOLE else float)
            for name, column in zip(names, columns, strict=True)
        }

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    def row(self, point: int, solver: str) -> Row | None:
        """The solver's row at a point: of several laws, the likeliest. None until it finishes."""
        rows = self.points[point].rows if point in self.points else ()
        return max((r for r in rows if r.solver == solver), key=lambda r: r.weight, default=None)

    def values(self, column: str, solver: str | None = None) -> Array:
        """A numeric column in the plan's shape: the likeliest law's value, or NaN.

        The solver is by default the first.
        """
        own = np.flatnonzero(self["solver"] == (solver or self.solvers[0]))
        own = own[np.lexsort((-self["weight"][own], self["point"][own]))]
        points, first = np.unique(self["point"][own], return_index=True)
        values = np.full(self.plan.size, math.nan)
        values[points] = self[column][own[first]]
        return values.reshape(self.plan.shape)

    def law(self, point: int, solver: str | None = None) -> Marginal | None:
        """The solver's laws at a point, mixed by weight. None where it has none, or none yet."""
        solver, found = solver or self.solvers[0], self.points.get(point)
        pairs = zip(found.rows, found.marginals, strict=True) if found else ()
        laws = [(row.weight, law) for row, law in pairs if row.solver == solver and law]
        if not laws:
            return None
        weights = np.array([weight for weight, _ in laws])
        weights = weights if weights.sum() > 0 else np.ones(len(laws))
        return mix([law for _, law in laws], weights / weights.sum())
