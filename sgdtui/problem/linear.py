"""Data problems whose model is linear in the weights, which matrix products evaluate."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sgdtui.arrays import Array, blocks
from sgdtui.problem.calculus import derivative, where_defined
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import Expr
from sgdtui.problem.fit import MODEL, Fit


@dataclass(frozen=True, eq=False)
class Linear:
    """Record r has the loss ℓ_r(design[r] · w + offset[r]) + penalty(w).

    Points w have shape (d, m). Records are in the order of the problem's table.
    """

    fit: Fit
    parameters: Mapping[str, float]
    design: Array  # (records, d)
    offset: Array
    columns: Mapping[str, Array]  # those that ℓ uses

    def link(self, w: Array, order: int = 0, records: Any = slice(None)) -> Array:
        """ℓ_r, or its derivative of that order, at the model's values: an array (records, m)."""
        model = self.design[records] @ w + self.offset[records, None]
        scope = {name: values[records, None] for name, values in self.columns.items()}
        tree = _derivative(self.fit.link, (MODEL,) * order)
        values = evaluate(tree, {**self.parameters, **scope, MODEL: model})
        return np.broadcast_to(values, model.shape)

    def penalty(self, w: Array, *along: int) -> Array:
        """The penalty, or its derivative along the variables with those places."""
        variables = self.fit.variables
        tree = _derivative(self.fit.penalty, tuple(variables[place] for place in along))
        scope = {**self.parameters, **dict(zip(variables, w, strict=True))}
        return np.broadcast_to(evaluate(tree, scope), w.shape[1])

    def penalty_gradient(self, w: Array) -> Array:
        return np.stack([self.penalty(w, place) for place in range(len(w))])

    def mean_gradient(self, w: Array, shares: Array) -> Array:
        """Of the records' losses, each weighted by its share."""
        with np.errstate(all="ignore"):
            total = self.penalty_gradient(w)
            for part in blocks(len(shares), w.shape[1] // 8):
                total += self.design[part].T @ (shares[part, None] * self.link(w, 1, part))
        return total


@lru_cache(maxsize=4096)
def _derivative(tree: Expr, variables: tuple[str, ...]) -> Expr:
    if not variables:
        return tree
    lower = _derivative(tree, variables[:-1])
    return where_defined(derivative(lower, variables[-1]), lower if variables[1:] else tree)
