"""What one weight's many losses add up to, without a value for every loss at every point.

Polynomial gradients reduce to their coefficients. Others take one pass over the distinct rows for
each point, which is remembered, and smooth means are interpolated between such points.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import NDArray

from sgdtui.arrays import Array, Curve, Indices, blocks
from sgdtui.problem.envelope import Envelope, envelope
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import ZERO, Expr
from sgdtui.problem.lowering import column_name
from sgdtui.problem.panels import by_panels
from sgdtui.problem.polynomial import expansion

if TYPE_CHECKING:
    from sgdtui.problem.model import Problem

FEWEST = 128  # records. With fewer, it is quicker to go through them

Quantity = Literal["loss", "gradient", "curvature", "variance"]

_REMEMBERED = 1 << 17  # points
_DEAR = 1024  # distinct records, from which interpolating pays
_MEAN, _VARIANCE, _LOW, _HIGH, _LOWEST, _HIGHEST = range(6)


@dataclass(frozen=True, eq=False)
class Crowd:
    """Points are flat arrays. Nothing here depends on the batch size."""

    problem: Problem
    _passes: dict[Expr | str, dict[float, Any]] = field(default_factory=dict)

    def statistic(self, which: Quantity, x: Array) -> Array:
        """The mean loss, gradient or curvature, or the variance of the gradients."""
        with np.errstate(all="ignore"):
            return self._curves[which](x)

    def extremes(self, x: Array) -> Array:
        """The least, the greatest and the mean gradient, stacked."""
        with np.errstate(all="ignore"):
            if self._terms is None:
                return self._summary(x)[[_LOW, _HIGH, _MEAN]]
            # The coefficients only say which losses to evaluate, so the values are the formula's.
            outer = self.problem.gradients(np.tile(x, 2)[:, None], self.outer(x).ravel())
            low, high = outer.reshape(2, -1)
            return np.stack([low, high, np.clip(self.statistic("gradient", x), low, high)])

    def outer(self, x: Array) -> Indices:
        """The losses with the least and with the greatest gradient at each point."""
        if self._terms is None:
            return self._rows[self._summary(x)[[_LOWEST, _HIGHEST]].astype(np.intp)]
        centre, terms = self._terms
        if self._envelopes:
            return self._rows[np.stack([each.highest(x - centre) for each in self._envelopes])]
        found, by_power = np.empty((2, len(x)), np.intp), np.ascontiguousarray(terms.T)
        for part in blocks(len(x), len(terms) // 16):
            g = polynomial.polyvander(x[part] - centre, len(by_power) - 1) @ by_power
            found[:, part] = g.argmin(axis=1), g.argmax(axis=1)
        return self._rows[found]

    @cached_property
    def coefficients(self) -> Callable[[float], Array | None]:
        """Those of the gradients about a centre. Every new step size asks for them again."""
        return lru_cache(maxsize=2)(partial(expansion, self.problem))

    @property
    def work(self) -> int:
        """How many formulas one point costs. Coefficients cost next to nothing."""
        return self._count if self._terms is None else 1

    @property
    def _rows(self) -> Indices:
        return self.problem.distinct[0]

    @property
    def _count(self) -> int:
        """Of the records that a pass goes through."""
        return len(self._rows if self.problem.starts is None else self.problem.records)

    @cached_property
    def _terms(self) -> tuple[float, Array] | None:
        """The mean of the roots of F′, and the distinct losses' coefficients about it."""
        terms = self.coefficients(0.0)
        if terms is None or self.problem.shapes[0].kinks or not np.isfinite(terms).all():
            return None
        mean = np.trim_zeros(self.problem.probabilities @ terms, "b")
        centre = float(-mean[-2] / mean[-1] / (len(mean) - 1)) if len(mean) > 1 else 0.0
        # Far from every loss's own roots, an expansion would lose digits.
        with np.errstate(all="ignore"):
            about = expansion(self.problem, centre)
            assert about is not None
            is_nearer = np.abs(about[:, 0]).mean() <= 4 * np.abs(terms[:, 0]).mean()
        return (centre, about[self._rows]) if is_nearer else (0.0, terms[self._rows])

    @cached_property
    def _envelopes(self) -> tuple[Envelope, ...]:
        if self._terms is None or self._terms[1][:, 2:].any():
            return ()
        return tuple(envelope(*(sign * self._terms[1][:, :2].T)) for sign in (-1, 1))

    @cached_property
    def _curves(self) -> dict[Quantity, Curve]:
        shape = self.problem.shapes[0]
        curves: dict[Quantity, Curve] = {
            "loss": partial(self._mean, shape.loss or ZERO),
            "gradient": lambda x: self._summary(x)[_MEAN],
            "curvature": partial(self._mean, shape.curvature),
            "variance": lambda x: self._summary(x)[_VARIANCE],
        }
        if self._terms is not None:
            centre, terms = self._terms
            level = float(curves["loss"](np.array([centre]))[0])
            return _polynomials(centre, terms, self.problem.distinct[1], level)
        if shape.kinks or self._count < _DEAR:
            return curves
        return {which: by_panels(curve) for which, curve in curves.items()}

    @cached_property
    def _columns(self) -> dict[str, Array]:
        table, varies = self.problem.tables[0], self.problem.shapes[0].varying
        kept = self._rows if self.problem.starts is None else slice(None)
        return {column_name(j): table[kept if each else 0, j] for j, each in enumerate(varies)}

    def _over_losses(self, tree: Expr, x: Array, reduce: Callable[[Array], Array]) -> Array:
        """`reduce` of the values (points, losses). Each row is long, so that NumPy is quick."""
        problem, count = self.problem, self._count
        found = []
        for part in blocks(max(len(x), 1), count):
            values = np.empty((len(x[part]), count))
            for some in blocks(count, 2):
                own = {name: c[some] if c.ndim else c for name, c in self._columns.items()}
                values[:, some] = evaluate(tree, own | {problem.spec.variables[0]: x[part, None]})
            found.append(reduce(problem.by_loss(values.T).T))
        return np.concatenate(found, axis=-1)

    def _mean(self, tree: Expr, x: Array) -> Array:
        return np.asarray(self._remembered(tree, tree, x, self._average, 1)[0])

    def _average(self, values: Array) -> Array:
        return np.asarray(np.einsum("ij,j->i", values, self.problem.distinct[1]))

    def _summary(self, x: Array) -> Array:
        def reduce(g: Array) -> Array:
            places = np.stack([g.argmin(axis=1), g.argmax(axis=1)])
            low, high = g[np.arange(len(g)), places]
            mean = np.clip(self._average(g), low, high)
            return np.stack([mean, self._average((g - mean[:, None]) ** 2), low, high, *places])

        return self._remembered("summary", self.problem.shapes[0].gradient[0], x, reduce, 6)

    def _remembered(
        self, what: Expr | str, tree: Expr, x: Array, reduce: Callable[[Array], Array], rows: int
    ) -> Array:
        if len(self._passes.setdefault(what, {})) > _REMEMBERED:
            self._passes[what] = {}
        known, points = self._passes[what], x.tolist()
        new = [point for point in dict.fromkeys(points) if point not in known]
        known.update(
            zip(new, self._over_losses(tree, np.array(new), reduce).T.tolist(), strict=True)
        )
        return np.array([known[point] for point in points]).reshape(-1, rows).T.copy()


def _polynomials(centre: float, terms: Array, p: Array, level: float) -> dict[Quantity, Curve]:
    def curve(coefficients: NDArray[np.floating]) -> Curve:
        return lambda x: np.asarray(polynomial.polyval(x - centre, coefficients))

    mean, relative = (terms.T * p).sum(axis=1), terms - terms[0]
    # As a sum of squares, the variance is never negative and keeps its digits near a zero.
    deviations = np.sqrt(p)[:, None] * (relative - p @ relative)
    root = curve(np.asarray(np.linalg.qr(deviations, mode="r")).T)
    return {
        "loss": curve(polynomial.polyint(mean, k=[level])),
        "gradient": curve(mean),
        "curvature": curve(polynomial.polyder(mean)),
        "variance": lambda x: np.asarray((root(x) ** 2).sum(axis=0)),
    }
