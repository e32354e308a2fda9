"""A problem at given parameter values: its losses, and what they come to on average."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from sgdtui.arrays import BLOCK, Array, Curve, Indices, blocks
from sgdtui.problem.crowd import FEWEST, Crowd, Quantity
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import Expr
from sgdtui.problem.formula import parse
from sgdtui.problem.linear import Linear
from sgdtui.problem.lowered import LoweredData, LoweredFormulas, named
from sgdtui.problem.lowering import Shape, lower, lower_fit
from sgdtui.problem.records import Records, records
from sgdtui.problem.spec import ProblemSpec

_MOST_VALUES = 1 << 22  # held at once


@dataclass(frozen=True)
class GradientsKey:
    """Equal for problems with the same gradients, so that a new step size finds what is cached."""

    identity: object
    problem: Problem = field(compare=False)


@dataclass(frozen=True, eq=False)
class Problem:
    """Losses f_i drawn with probabilities p_i, and the step x ← x − η g_i(x), g_i = f_i′.

    A loss of probability zero is left out, so row i need not be the user's i-th formula:
    `drawn[i]` is. Methods that take `rows` give one row of values per loss, for x of shape (m,)
    or, with its own points for each row, (len(rows), m). With several variables, x has shape
    (d, m), and only `losses`, `partials`, `mean_partials` and `curve` apply.

    With data there is one shape, whose table has a row for each record: a row of the data. Each is
    a loss, unless there are fixed minibatches: then a loss is the mean over a run of them.
    """

    spec: ProblemSpec
    parameters: Mapping[str, float]

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the definition crosses between processes: the rest is cached on either side."""
        return Problem, (self.spec, self.parameters)

    @property
    def eta(self) -> float:
        return self.parameters["eta"]

    @property
    def dimension(self) -> int:
        return len(self.spec.variables)

    @cached_property
    def size(self) -> int:
        return len(self.drawn)

    @cached_property
    def drawn(self) -> Indices:
        weights = self.spec.probabilities
        return np.flatnonzero(weights) if weights else np.arange(self.spec.count)

    @cached_property
    def probabilities(self) -> Array:
        if not self.spec.probabilities:
            return np.full(self.size, 1 / self.size)
        weights = np.array(self.spec.probabilities)[self.drawn]
        weights = weights / weights.max()
        return np.asarray(weights / weights.sum())

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        if self.spec.fit:
            return (lower_fit(self.spec.fit, self.size),)
        formulas = tuple(self.spec.formulas[row] for row in self.drawn)
        return lower(formulas, self.spec.variables, bool(self.spec.maps))

    @cached_property
    def tables(self) -> tuple[Array, ...]:
        """For each shape, its columns' values: a row per loss of that shape, or per record."""
        if self._data:
            return (self._data.table,)
        return tuple(
            np.array([[self._constant(cell) for cell in row] for row in shape.columns])
            for shape in self.shapes
        )

    @cached_property
    def gradients_key(self) -> GradientsKey:
        return GradientsKey((self.spec, *(table.tobytes() for table in self.tables)), self)

    @property
    def records(self) -> Indices:
        """For each row of a data problem's table, the row of the data that it is."""
        return self._data.order if self._data else self.drawn

    @property
    def starts(self) -> Indices | None:
        """With fixed minibatches, loss i is the mean of records starts[i] to starts[i + 1] − 1."""
        return self._data.starts if self._data else None

    @property
    def linear(self) -> Linear | None:
        """Where the weights enter a data problem only by a linear model and the penalty."""
        return self._data.linear if self._data else None

    @cached_property
    def shares(self) -> Array:
        """The weight of each record in F."""
        if self.starts is None:
            return self.probabilities
        sizes = np.diff(self.starts)
        return np.repeat(self.probabilities / sizes, sizes)

    @cached_property
    def distinct(self) -> tuple[Indices, Array]:
        """One of each set of equal rows of data, and the chance of drawing any of that set."""
        if self._data is None or self._data.equals is None:
            return np.arange(self.size), self.probabilities
        firsts, sets = self._data.equals
        return firsts, np.bincount(sets, self.probabilities).astype(float)

    @cached_property
    def crowd(self) -> Crowd | None:
        """Where one weight has many rows of data, the quick way to their statistics."""
        if self._data is None or self.dimension > 1 or len(self.records) < FEWEST:
            return None
        self._data.crowd = self._data.crowd or Crowd(self)
        return self._data.crowd

    @property
    def work(self) -> int:
        """About how many formulas it costs to find F′ at each of many points."""
        return 1 if self.crowd and not self.shapes[0].kinks else len(self.records)

    def by_loss(self, by_record: Array) -> Array:
        """The mean over each loss's records, along the first axis."""
        if self.starts is None:
            return by_record
        return np.asarray((np.add.reduceat(by_record, self.starts[:-1]).T / np.diff(self.starts)).T)

    def losses(self, x: Array, rows: Indices | None = None) -> Array:
        """f_i(x). NaN where the problem was given as maps."""
        return self._lowered.values(lambda shape: shape.loss or parse("0/0"), x, rows)

    def gradients(self, x: Array, rows: Indices | None = None) -> Array:
        """g_i(x). NaN where the loss is undefined."""
        return self._lowered.values(lambda shape: shape.gradient[0], x, rows)

    def curvatures(self, x: Array, rows: Indices | None = None) -> Array:
        """g_i′(x)."""
        return self._lowered.values(lambda shape: shape.curvature, x, rows)

    def partials(self, x: Array, rows: Indices | None = None) -> Array:
        """∇f_i at points x of shape (d, m), in any dimension: an array (d, rows, m)."""
        if (linear := self.linear) and rows is None:
            with np.errstate(all="ignore"):
                by_record = linear.design[:, :, None] * linear.link(x, 1)[:, None]
                by_loss = self.by_loss(by_record) + linear.penalty_gradient(x)
            return np.ascontiguousarray(by_loss.transpose(1, 0, 2))  # kernels take it as it lies
        points = x[0] if self.dimension == 1 else x
        picks = (partial(_partial, variable) for variable in range(self.dimension))
        return np.stack([self._lowered.values(pick, points, rows) for pick in picks])

    def mean_partials(self, x: Array) -> Array:
        """∇F at points x of shape (d, m), in the same shape."""
        if self.linear:
            return self.linear.mean_gradient(x, self.shares)
        parts = blocks(x.shape[1], _width(self.size * self.dimension, 1024))
        with np.errstate(all="ignore"):
            return np.hstack([self.probabilities @ self.partials(x[:, part]) for part in parts])

    def mean_loss(self, x: Array) -> Array:
        """F(x), for x of any shape, like the next four."""
        return self._statistic("loss", x)

    def mean_gradient(self, x: Array) -> Array:
        """F′(x)."""
        return self._statistic("gradient", x)

    def mean_curvature(self, x: Array) -> Array:
        """F″(x)."""
        return self._statistic("curvature", x)

    def noise(self, x: Array) -> Array:
        """D(x), the variance of the gradient of one batch."""
        return self._statistic("variance", x) / self.spec.batch

    def mean_square_gradient(self, x: Array) -> Array:
        """F′(x)² + D(x)."""
        return self.gradient_moments(x)[1]

    def gradient_moments(self, x: Array) -> tuple[Array, Array]:
        """The mean and the mean square of one batch's gradient, in one pass over the losses."""
        flat, batch = np.ravel(x), self.spec.batch
        mean, square = np.empty((2, len(flat)))
        with np.errstate(all="ignore"):
            if self.crowd:
                mean = self.mean_gradient(x)
                return mean, mean**2 + self.noise(x)
            for part in self.point_blocks(len(flat)):
                g = self.gradients(flat[part])
                mean[part], square[part] = self._mean(g), self.probabilities @ (g * g)
            if batch > 1:
                square = (square + (batch - 1) * mean**2) / batch
        return mean.reshape(np.shape(x)), square.reshape(np.shape(x))

    def curve(self, formula: str) -> Curve:
        """A formula in the variables and the parameters, as a function on arrays of points."""
        tree = parse(formula)

        def function(x: Array) -> Array:
            scope = {**self.parameters, **named(self.spec.variables, x)}
            shape = np.shape(x)[self.dimension > 1 :]
            return np.asarray(evaluate(tree, scope) + np.zeros(shape))

        return function

    def on_shape(self, index: int, tree: Expr, x: Array, members: Indices | slice) -> Any:
        """An expression of one shape, for some rows of its table. It broadcasts against x."""
        return self._lowered.on_shape(index, tree, x, members)

    def point_blocks(self, count: int) -> Iterator[slice]:
        """Slices of `count` points, few enough to hold a value for every loss at each."""
        return blocks(count, _width(self.size, 64))

    @cached_property
    def _data(self) -> Records | None:
        fit = self.spec.fit
        return records(fit, self.parameters, self.spec.probabilities) if fit else None

    @cached_property
    def _lowered(self) -> LoweredFormulas | LoweredData:
        parts = self.spec.variables, self.size, self.shapes, self.tables
        return LoweredData(*parts, self.starts) if self._data else LoweredFormulas(*parts)

    def _constant(self, tree: Expr) -> float:
        return tree.value if tree.op == "number" else float(evaluate(tree, self.parameters))

    def _mean(self, values: Array) -> Array:
        return np.asarray(np.einsum("i,ij->j", self.probabilities, values))

    def _variance(self, values: Array) -> Array:
        relative = values - values[0]  # exactly zero where all the losses agree
        return self._mean((relative - self._mean(relative)) ** 2)

    def _statistic(self, which: Quantity, x: Array) -> Array:
        flat = np.ravel(x)
        if self.crowd:
            return self.crowd.statistic(which, flat.astype(float)).reshape(np.shape(x))
        per_loss = {"loss": self.losses, "curvature": self.curvatures}.get(which, self.gradients)
        combine, result = self._variance if which == "variance" else self._mean, np.empty(len(flat))
        with np.errstate(all="ignore"):
            for part in self.point_blocks(len(flat)):
                result[part] = combine(per_loss(flat[part]))
        return result.reshape(np.shape(x))


def _width(values: int, cached: int) -> int:
    """Past `cached` values a point, long rows matter more than the cache, until memory does."""
    return max(min(values, cached), values * BLOCK // _MOST_VALUES)


def _partial(variable: int, shape: Shape) -> Expr:
    return shape.gradient[variable]
