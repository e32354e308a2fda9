"""Shapes with their tables filled in: one expression, evaluated for many losses at once.

Points x have shape (m,) or, with its own points for each loss, (losses, m). With several
variables they have shape (d, m). The values have shape (losses, m).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sgdtui.arrays import BLOCK, Array, Indices, blocks
from sgdtui.problem.evaluate import evaluate
from sgdtui.problem.expr import Expr
from sgdtui.problem.lowering import Shape, column_name

Pick = Callable[[Shape], Expr]
"""Which of each shape's expressions is wanted."""


def named(variables: tuple[str, ...], x: Array) -> dict[str, Array]:
    """Points as a scope for `evaluate`."""
    return dict(zip(variables, [x] if len(variables) == 1 else x, strict=True))


@dataclass(frozen=True, eq=False)
class _Lowered:
    variables: tuple[str, ...]
    size: int  # the number of losses
    shapes: tuple[Shape, ...]
    tables: tuple[Array, ...]

    def on_shape(self, index: int, tree: Expr, x: Array, members: Indices | slice) -> Any:
        scope = {name: column[members] for name, column in self._scopes[index].items()}
        return evaluate(tree, scope | named(self.variables, x))

    def _is_shared(self, x: Array) -> bool:
        """Whether every loss is wanted at the same points."""
        return x.ndim == 1 or len(self.variables) > 1

    @cached_property
    def _scopes(self) -> list[dict[str, Array]]:
        return [
            {column_name(j): table[:, j, None] for j in range(table.shape[1])}
            for table in self.tables
        ]


class LoweredFormulas(_Lowered):
    """Typed losses: each is one row of one shape's table."""

    def values(self, pick: Pick, x: Array, rows: Indices | None) -> Array:
        shared = self._is_shared(x)
        if rows is None and shared and self.size * x.shape[-1] <= BLOCK:
            values, at = np.empty((self.size, x.shape[-1])), named(self.variables, x)
            for shape, own, scope in zip(self.shapes, self._rows, self._scopes, strict=True):
                values[own] = evaluate(pick(shape), scope | at)
            return values
        shapes, members = self._places if rows is None else self._places[:, rows]
        values = np.empty((len(shapes), x.shape[-1]))
        for index, shape in enumerate(self.shapes):
            chosen = np.flatnonzero(shapes == index)
            for part in blocks(len(chosen), x.shape[-1]):
                some = chosen[part]
                points = x if shared else x[some]
                values[some] = self.on_shape(index, pick(shape), points, members[some])
        return values

    @cached_property
    def _rows(self) -> list[Indices | int]:
        """Each shape's losses. A lone one is an int, which is the quicker index."""
        return [np.array(rows) if rows[1:] else rows[0] for rows in (s.rows for s in self.shapes)]

    @cached_property
    def _places(self) -> Indices:
        """For each loss, its shape and its row in that shape's table."""
        places = np.empty((2, self.size), np.intp)
        for index, shape in enumerate(self.shapes):
            places[0, shape.rows] = index
            places[1, shape.rows] = range(len(shape.rows))
        return places


@dataclass(frozen=True, eq=False)
class LoweredData(_Lowered):
    """One shape, with a row of its table for each record."""

    starts: Indices | None  # as in `Records`

    def values(self, pick: Pick, x: Array, rows: Indices | None) -> Array:
        tree, shared = pick(self.shapes[0]), self._is_shared(x)
        if self.starts is not None:
            return self._means(tree, x, self.starts, np.arange(self.size) if rows is None else rows)
        values = np.empty((self.size if rows is None else len(rows), x.shape[-1]))
        for part in blocks(*values.shape):
            members = part if rows is None else rows[part]
            values[part] = self.on_shape(0, tree, x if shared else x[part], members)
        return values

    def _means(self, tree: Expr, x: Array, starts: Indices, rows: Indices) -> Array:
        """Over the records of each fixed minibatch, which a block of records may end amid."""
        sizes, shared = np.diff(starts)[rows], self._is_shared(x)
        owners = np.repeat(np.arange(len(rows)), sizes)
        records = np.arange(len(owners)) + (starts[rows] + sizes - np.cumsum(sizes))[owners]
        totals = np.zeros((len(rows), x.shape[-1]))
        for part in blocks(len(owners), x.shape[-1]):
            own = owners[part]
            found = self.on_shape(0, tree, x if shared else x[own], records[part])
            firsts = np.flatnonzero(np.diff(own, prepend=-1))
            with np.errstate(all="ignore"):
                found = np.broadcast_to(found, (len(own), x.shape[-1]))
                totals[own[firsts]] += np.add.reduceat(found, firsts)
        return np.asarray(totals / sizes[:, None])
