"""The table of a data problem. A record is a row of the data; a loss is the mean of its records."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.problem.crowd import Crowd
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.fit import Fit
from sgdtui.problem.linear import Linear
from sgdtui.problem.lowering import lower_fit


@dataclass(eq=False)
class Records:
    """It outlives a change of any parameter that the losses do not use, the step size above all."""

    fit: Fit
    parameters: Mapping[str, float]
    order: Indices  # the row of the data that each record is
    starts: Indices | None  # loss i has the records from starts[i] to starts[i + 1]; None: just i
    crowd: Crowd | None = None  # made by the first problem that needs it

    @cached_property
    def table(self) -> Array:
        scope = {**self.parameters, **self._columns}
        cells = lower_fit(self.fit, 0).columns[0]
        table = np.empty((len(self.order), len(cells)), order="F")
        for place, cell in enumerate(cells):
            table[:, place] = evaluate(cell, scope)
        return table

    @cached_property
    def equals(self) -> tuple[Indices, Indices] | None:
        """The first of each set of equal records, and each record's set; None if all differ."""
        if self.starts is not None or not self.table.size:
            return None
        order = np.lexsort(self.table.T)
        ordered = self.table[order]
        is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
        sets = np.empty_like(order)
        sets[order] = np.cumsum(is_new) - 1
        return None if is_new.all() else (order[is_new], sets)

    @cached_property
    def linear(self) -> Linear | None:
        fit = self.fit
        if not fit.link.names.isdisjoint(fit.variables):
            return None
        found = fit.design(self.parameters, self._columns or {"": self.order})  # gives the length
        columns = {name: self._columns[name] for name in fit.link.names & self._columns.keys()}
        return found and Linear(fit, self.parameters, *found, columns)

    @cached_property
    def _columns(self) -> dict[str, Array]:
        columns = self.fit.columns(self.parameters)
        if self.starts is None and len(self.order) == self.fit.data.rows:
            return columns
        return {name: values[self.order] for name, values in columns.items()}


def records(
    fit: Fit, parameters: Mapping[str, float], weights: tuple[float, ...] | None
) -> Records:
    """Losses of weight zero are left out."""
    used = tuple((name, parameters[name]) for name in sorted(fit.names & parameters.keys()))
    return _records(fit, used, weights)


@lru_cache(maxsize=4)
def _records(
    fit: Fit, parameters: tuple[tuple[str, float], ...], weights: tuple[float, ...] | None
) -> Records:
    drawn = np.ones(fit.count, bool) if weights is None else np.array(weights) > 0
    if fit.groups is None:
        return Records(fit, dict(parameters), np.flatnonzero(drawn), None)
    order = np.argsort(fit.groups, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(fit.groups)[drawn]))
    return Records(fit, dict(parameters), order[drawn[fit.groups[order]]], starts)
