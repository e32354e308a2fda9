"""A model fitted to data: one loss for each row, or for each fixed minibatch of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sgdtui.arrays import Array, Indices
from sgdtui.errors import printable
from sgdtui.problem.calculus import derivative, kinks
from sgdtui.problem.data import Data
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import Expr, apply, substitute
from sgdtui.problem.formula import parse

MODEL = "#model"  # no formula can contain this name

Parameters = Mapping[str, float]


@dataclass(frozen=True)
class Fit:
    """The formulas of a data problem, in its variables, its parameters and the data's columns.

    Arrays have an entry for each row of the data, in the order of the file.
    """

    data: Data
    decimal: str | None
    variables: tuple[str, ...]
    places: tuple[tuple[str, int], ...]  # each column in use: its name in formulas, and its place
    model: Expr
    target: Expr
    link: Expr  # the loss of one row in terms of MODEL, without the penalty
    penalty: Expr
    batches: int | None  # the place of the column of fixed minibatches

    @cached_property
    def loss(self) -> Expr:
        """Of one row, with the model and the penalty written out."""
        return apply("add", substitute(self.link, {MODEL: self.model}), self.penalty)

    @cached_property
    def names(self) -> frozenset[str]:
        """All that the losses depend on, through formulas in an inline table too."""
        texts = {text for _, n in self.places for text in self.data.columns[n].texts.values()}
        return self.loss.names.union(self.model.names, *(parse(text).names for text in texts))

    @property
    def inputs(self) -> list[str]:
        """The columns that the model uses."""
        return [name for name, _ in self.places if name in self.model.names]

    @property
    def groups(self) -> Indices | None:
        """The fixed minibatch of each row, if there are any."""
        return None if self.batches is None else _groups(self.data, self.batches)

    @cached_property
    def count(self) -> int:
        """Of the losses."""
        return self.data.rows if self.groups is None else int(self.groups.max()) + 1

    def heading(self, name: str) -> str:
        """What the table itself calls the column that formulas call `name`, fit to be shown."""
        return printable(self.data.columns[dict(self.places)[name]].name)

    def columns(self, parameters: Parameters) -> dict[str, Array]:
        return {name: self.data.numbers(n, self.decimal, parameters) for name, n in self.places}

    def require_values(self, parameters: Parameters) -> None:
        """Raise ValueError, naming the cell, unless every column in use can be read."""
        self.columns(parameters)
        if self.batches is not None:
            _groups(self.data, self.batches)

    def on_rows(self, tree: Expr, parameters: Parameters) -> Array:
        """A formula in the columns and the parameters, such as `target`."""
        values = evaluate(tree, {**parameters, **self.columns(parameters)})
        return np.broadcast_to(values, self.data.rows)

    def predictions(
        self, weights: Array, parameters: Parameters, inputs: Mapping[str, Any] | None = None
    ) -> Array:
        """The model for weights of shape (k, d) at m values of its `inputs`, as an array (k, m).

        By default the inputs are the data's own.
        """
        scope, count = self._scope(parameters, inputs)
        at = dict(zip(self.variables, weights.T[:, :, None], strict=True))
        return np.asarray(evaluate(self.model, scope | at) + np.zeros((len(weights), count)))

    def design(
        self, parameters: Parameters, inputs: Mapping[str, Any] | None = None
    ) -> tuple[Array, Array] | None:
        """A of shape (m, d) and b with model = A w + b; None unless it is linear in the weights."""
        slopes = _slopes(self.model, self.variables)
        if slopes is None:
            return None
        scope, count = self._scope(parameters, inputs)
        matrix = np.stack([evaluate(slope, scope) + np.zeros(count) for slope in slopes], axis=1)
        return matrix, self.predictions(np.zeros((1, len(slopes))), parameters, inputs)[0]

    def _scope(
        self, parameters: Parameters, inputs: Mapping[str, Any] | None
    ) -> tuple[dict[str, Any], int]:
        if inputs is None:
            return {**parameters, **self.columns(parameters)}, self.data.rows
        return {**parameters, **inputs}, max(map(np.size, inputs.values()), default=1)


@lru_cache(maxsize=4)
def _groups(data: Data, place: int) -> Indices:
    return data.groups(place)


@lru_cache(maxsize=16)
def _slopes(model: Expr, variables: tuple[str, ...]) -> tuple[Expr, ...] | None:
    """The model's derivatives, if they are constant. A jump has none, so it must have no kinks."""
    slopes = tuple(derivative(model, variable) for variable in variables)
    if any(not slope.names.isdisjoint(variables) for slope in slopes):
        return None
    return None if any(kinks(model, variable) for variable in variables) else slopes
