"""Lowering: any list of formulas becomes a few shapes, each with a table of rows.

A part of a formula that holds no variable is cut out and becomes a column. Losses that differ
only in such parts share a shape, which is differentiated, evaluated and compiled once. New
parameter values change the table and nothing else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from sgdtui.problem.calculus import derivative, kinks, where_defined
from sgdtui.problem.expr import Expr, apply, name
from sgdtui.problem.fit import Fit
from sgdtui.problem.formula import parse


def column_name(index: int) -> str:
    """A name that no formula can contain."""
    return f"#{index}"


@dataclass(frozen=True)
class Shape:
    """Expressions in the variables and the columns, and the losses that they stand for.

    A data problem has one shape, and one entry in `columns`, in the data's columns too.
    """

    loss: Expr | None  # None where the user gave step maps
    gradient: tuple[Expr, ...]  # one entry per variable
    curvature: Expr  # the second derivative in the first variable
    kinks: tuple[Expr, ...]
    rows: Sequence[int]  # the positions of its losses in the user's list
    columns: tuple[tuple[Expr, ...], ...]  # for each of those, its columns in the parameters
    varying: tuple[bool, ...]  # for each column, whether its losses may differ there


@lru_cache(maxsize=64)
def lower(formulas: tuple[str, ...], variables: tuple[str, ...], maps: bool) -> tuple[Shape, ...]:
    """The shapes of a list of losses or, with `maps`, of step maps φ, as g = (x − φ)/η."""
    members: dict[Expr, dict[int, tuple[Expr, ...]]] = {}
    for row, text in enumerate(formulas):
        tree = parse(text)
        if maps:
            tree = apply("div", apply("sub", name(variables[0]), tree), name("eta"))
        template, columns = _cut_columns(tree, frozenset(variables))
        members.setdefault(template, {})[row] = columns
    return tuple(_shape(template, rows, variables, maps) for template, rows in members.items())


@lru_cache(maxsize=16)
def lower_fit(fit: Fit, count: int) -> Shape:
    """The one shape of a data problem with `count` losses."""
    data = frozenset(name for name, _ in fit.places)
    return replace(_lower_row(fit.loss, fit.variables, data), rows=range(count))


@lru_cache(maxsize=16)
def _lower_row(loss: Expr, variables: tuple[str, ...], data: frozenset[str]) -> Shape:
    template, cells = _cut_columns(loss, frozenset(variables))
    varying = tuple(not cell.names.isdisjoint(data) for cell in cells)
    return replace(_shape(template, {0: cells}, variables, False), varying=varying)


def _shape(
    template: Expr, rows: dict[int, tuple[Expr, ...]], variables: tuple[str, ...], maps: bool
) -> Shape:
    gradient = (
        (template,)
        if maps
        else tuple(where_defined(derivative(template, each), template) for each in variables)
    )
    return Shape(
        loss=None if maps else template,
        gradient=gradient,
        curvature=derivative(gradient[0], variables[0]),
        kinks=tuple(kinks(template, variables[0])),
        rows=tuple(rows),
        columns=tuple(rows.values()),
        varying=tuple(len(set(cells)) > 1 for cells in zip(*rows.values(), strict=True)),
    )


def _cut_columns(tree: Expr, variables: frozenset[str]) -> tuple[Expr, tuple[Expr, ...]]:
    columns: list[Expr] = []
    seen: dict[int, Expr] = {}  # by identity: equal numbers in one loss may differ in the next

    def cut(node: Expr) -> Expr:
        if id(node) not in seen:
            if not node.names & variables:
                seen[id(node)] = name(column_name(len(columns)))
                columns.append(node)
            elif node.op == "pow" and node.args[1].op == "number":
                seen[id(node)] = Expr("pow", (cut(node.args[0]), node.args[1]))
            else:
                seen[id(node)] = Expr(node.op, tuple(map(cut, node.args)), name=node.name)
        return seen[id(node)]

    return cut(tree), tuple(columns)
