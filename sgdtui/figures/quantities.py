"""The figures of a study's rows that a diagram can show."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, get_args

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.result import Regime
from sgdtui.session import Session
from sgdtui.study import MEASURES, Row, Study
from sgdtui.study.records import BY_VARIABLE

DISTANCES = {"w1": "W1", "ks": "KS", "l1": "L1", "linf": "Linf"}
_REGIMES = (*get_args(Regime), "failed")
CLASSES = tuple("no law" if name == "none" else name for name in _REGIMES)

_COLUMNS = {
    "regime": "regime",
    "variance": "variance",
    "tail_index": "tail index",
    "gap": "gap",
    "mean": "mean",
    "bias": "mean − minimiser",
    "laws": "number of laws",
    "lyapunov": "Lyapunov exponent",
    "mixing_time": "mixing time",
    "escape_rate": "escape rate",
    "error": "W1 error",
    "cdf_error": "CDF error",
    "seconds": "seconds",
}


class Quantity(NamedTuple):
    column: str  # a field of a row, "observables" or "others"
    name: str
    solver: str
    place: int = 0  # of an observable, among the session's, or of a figure in `others`

    @property
    def label(self) -> str:
        return self.name if self.column == "regime" else f"{self.name} of {self.solver}"

    def of(self, row: Row | None) -> float:
        if row is None:
            return math.nan
        if self.column == "regime":
            failed = row.status == "failed" and row.regime == "unknown"
            return _REGIMES.index("failed" if failed else row.regime)
        if self.column == "others":
            return row.others[self.place] if row.others else math.nan
        if self.column == "observables":
            return row.observables[self.place] if row.observables else math.nan
        return math.nan if row.status == "failed" else float(getattr(row, self.column))

    def values(self, study: Study, points: Indices) -> Array:
        """At some points; of several laws, the likeliest's."""
        unique, back = np.unique(points, return_inverse=True)
        return np.array([self.of(study.row(n, self.solver)) for n in unique.tolist()], float)[back]


def quantities(session: Session) -> Iterator[Quantity]:
    solvers = list(session.enabled)
    first, *others = session.problem.spec.variables
    for solver in solvers:
        for column, name in _COLUMNS.items():
            if column != "regime" or solver == solvers[0]:
                which = f" in {first}" * bool(others and column in BY_VARIABLE)
                yield Quantity(column, name + which, solver)
        for measure in MEASURES:
            yield Quantity(measure, f"{DISTANCES[measure]} distance", solver)
        for place, name in enumerate(session.observables):
            yield Quantity("observables", f"E {name}", solver, place)
        for place, (variable, column) in enumerate(product(others, BY_VARIABLE)):
            if column in _COLUMNS:
                yield Quantity("others", f"{_COLUMNS[column]} in {variable}", solver, place)
